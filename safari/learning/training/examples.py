"""Rows as tokens that fit the window. A prompt may be shortened; an answer never is."""

import json
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass

from safari.errors import InputError
from safari.learning.rows import Row
from safari.learning.training.chat import Chat, Unusable, standard
from safari.learning.training.options import TrainingSettings
from safari.learning.training.result import LeftOutRow
from safari.learning.training.sources import Material
from safari.readers.values import Json
from safari.resources import prompt as filled_in
from safari.text.excerpts import head_and_tail

# Characters that a message may keep: before old turns are dropped, and after.
_WIDE, _NARROW = (32_000, 16_000, 8000, 4000, 2000), (1000, 400)
_FEWEST_PROMPT_TOKENS = 16


@dataclass(frozen=True)
class Example:
    prompt: list[int]
    answer: list[int]  # empty where the student writes its own
    where: str
    is_shortened: bool


def examples_of(
    material: Material, chat: Chat, settings: TrainingSettings, limit: int
) -> tuple[list[Example], list[LeftOutRow]]:
    examples: list[Example] = []
    left_out = list(material.left_out)
    for row in material.rows:
        try:
            examples += [_fitted(row, *turn, chat, settings, limit) for turn in _turns(row, settings)]
        except Unusable as error:
            left_out.append(LeftOutRow(row.where, str(error)))
    if not examples:
        raise InputError(f"no row can be trained on. {left_out[0].where}: {left_out[0].reason}")
    return examples, left_out


def _turns(row: Row, settings: TrainingSettings) -> Iterator[tuple[list[Json], Json | None]]:
    """Each of the assistant's messages in the completion, so that no loss falls on a tool's result."""
    prompt = [*map(standard, row.prompt if settings.method == "cgd" else row.plain_prompt)]
    if settings.is_on_policy:
        yield prompt, None
        return
    if row.is_undesirable:
        raise Unusable("its 'label' is false, so its answer must not be imitated")
    completion = [*map(standard, row.completion)]
    places = [
        at
        for at, message in enumerate(completion)
        if message["role"] == "assistant" and (message["content"].strip() or "tool_calls" in message)
    ]
    if not places:
        raise Unusable(f"it has no answer by the assistant, which {settings.method} needs")
    for at in places:
        yield prompt + completion[:at], completion[at]


def _fitted(
    row: Row, prompt: list[Json], answer: Json | None, chat: Chat, settings: TrainingSettings, limit: int
) -> Example:
    # The flawed step and its critique are what CGD learns from, so they are the last to be cut.
    border = len(row.plain_prompt) if row.is_cgd and settings.method == "cgd" else len(prompt)
    context, correction = prompt[:border], prompt[border:]

    def encode(messages: list[Json]) -> tuple[list[int], list[int]]:
        if answer is None:
            return chat.prompt_ids(messages, row.tools), []
        return chat.turn_ids(_with_correction(messages, correction), answer, row.tools)

    def length(ids: tuple[list[int], list[int]]) -> int:
        return len(ids[0]) + (len(ids[1]) or settings.max_new_tokens)

    if length(whole := encode(context)) <= limit:
        return Example(*whole, row.where, is_shortened=False)
    cuts = _cuts(context)
    first = bisect_left(cuts, True, key=lambda cut: length(encode(_shortened(context, *cut))) <= limit)
    shortest, answered = encode(_shortened(context, *cuts[min(first, len(cuts) - 1)]))
    needed = len(answered) or settings.max_new_tokens
    if (room := limit - needed) < min(len(shortest), _FEWEST_PROMPT_TOKENS):
        raise Unusable(
            f"{'its answer' if answer else '--max-new-tokens'} ({needed:,} tokens) leaves no room "
            f"for a prompt within the limit of {limit:,}, which --max-length or the model's window sets"
        )
    if len(shortest) > room:  # most of the room goes to the end, which holds the question or the critique
        shortest = shortest[: room // 4] + shortest[room // 4 - room :]
    return Example(shortest, answered, row.where, is_shortened=True)


def _with_correction(context: list[Json], correction: list[Json]) -> list[Json]:
    """The flawed step and its critique go into the user's message, as in the code of CGD's authors.

    As turns of their own they would teach a second reply, and only a first is asked for at inference.
    """
    if not correction:
        return context
    if len(correction) < 2:
        raise Unusable("a CGD row's 'prompt' must end with a flawed reply and its critique")
    flawed, critique, *later = correction
    calls = [json.dumps(call["function"], ensure_ascii=False) for call in flawed.get("tool_calls", [])]
    is_asked = bool(context) and context[-1]["role"] == "user"  # not so after a tool's result
    text = filled_in(
        "train/revise",
        asked=context[-1]["content"] if is_asked else "",
        flawed="\n".join([flawed["content"], *calls]).strip(),
        critique=critique["content"],
    )
    return [*(context[:-1] if is_asked else context), {"role": "user", "content": text}, *later]


def _turn_starts(messages: list[Json]) -> list[int]:
    return [at for at, message in enumerate(messages) if message["role"] == "assistant"]


def _cuts(messages: list[Json]) -> list[tuple[int, int]]:
    """Turns to drop and characters for a message to keep, mildest first. The last turn always stays."""
    most = max(len(_turn_starts(messages)) - 1, 0)
    return [
        *((0, width) for width in _WIDE),
        *((dropped, _WIDE[-1]) for dropped in range(1, most + 1)),
        *((most, width) for width in _NARROW),
    ]


def _shortened(messages: list[Json], dropped: int, width: int) -> list[Json]:
    """Without the oldest turns after the task, and without the middles of long messages but the system's."""
    if dropped:
        starts = _turn_starts(messages)
        messages = messages[: starts[0]] + messages[starts[dropped] :]
    return [
        each if each["role"] == "system" else each | {"content": head_and_tail(each["content"], width)}
        for each in messages
    ]
