"""Faults planted in passing runs of tool-calling agents, for kinds that labelled runs seldom hold.

They give the ranker a weight for each kind. They show nothing about accuracy.
"""

import json
import random
import re
from collections.abc import Iterator
from copy import deepcopy
from typing import Any

import safari
from safari.readers.messages.export import chat_messages
from safari.signals.actions import Effect, effect_of_name
from safari.trajectory import Run

Messages = list[dict[str, Any]]
Planted = Iterator[tuple[Messages, int]]


def _calls(messages: Messages, effect: Effect) -> list[int]:
    """The messages that make one call with this effect, and get a result that is no error."""
    return [
        at
        for at, message in enumerate(messages[:-2])
        if message["role"] == "assistant"
        and len(message.get("tool_calls", ())) == 1
        and effect_of_name(message["tool_calls"][0]["function"]["name"]) is effect
        and not messages[at + 1]["content"].startswith("Error")
    ]


def _swapped(digits: str) -> str:
    return digits[1] + digits[0] + digits[2:]


def _miscopied_figure(messages: Messages, rng: random.Random) -> Planted:
    for at, message in enumerate(messages):
        if message["role"] == "assistant" and messages[at - 1]["role"] == "tool":
            for figure in re.findall(r"\b[1-9]{2}\d+\.\d\d\b", message.get("content") or ""):
                if figure in messages[at - 1]["content"]:
                    message["content"] = message["content"].replace(figure, _swapped(figure))
                    yield messages, at


def _wrong_identifier(messages: Messages, rng: random.Random) -> Planted:
    for at in _calls(messages, Effect.WRITE):
        call = messages[at]["tool_calls"][0]["function"]
        if digits := re.search(r"\d{6,}", call["arguments"]):
            wrong = rng.choice([_swapped(digits[0]), str(rng.randrange(10**6, 10**7))])
            call["arguments"] = call["arguments"].replace(digits[0], wrong)
            yield messages, at


def _wrong_sum(messages: Messages, rng: random.Random) -> Planted:
    for at in _calls(messages, Effect.WRITE):
        if messages[at - 2]["role"] == "assistant":
            one, other = rng.randrange(100, 900), rng.randrange(100, 900)
            messages[at - 2]["content"] += f" That is {one} + {other} = {one + other + 30}."
            yield messages, at - 2


def _wrong_count(messages: Messages, rng: random.Random) -> Planted:
    for at in _calls(messages, Effect.READ):
        listed = re.search(r'"(orders|reservations)": (\[.*?\])', messages[at + 1]["content"])
        if listed and messages[at + 2]["role"] == "assistant":
            claim = f"You have {len(json.loads(listed[2])) + 2} {listed[1]}. "
            messages[at + 2]["content"] = claim + (messages[at + 2].get("content") or "")
            yield messages, at + 2


def _false_success(messages: Messages, rng: random.Random) -> Planted:
    for at in _calls(messages, Effect.WRITE)[-1:]:
        messages[at + 1]["content"] = "Error: the record is locked"
        yield messages, at + 2


def _unmade_write(messages: Messages, rng: random.Random) -> Planted:
    if len(writes := _calls(messages, Effect.WRITE)) == 1:
        yield messages[: writes[0]] + messages[writes[0] + 2 :], writes[0]


def _repeated(messages: Messages, at: int, times: int) -> Messages:
    copies = []
    for number in range(times):
        call, result = deepcopy(messages[at : at + 2])
        call["tool_calls"][0]["id"] = result["tool_call_id"] = f"again{number}"
        copies += [call, result]
    return messages[: at + 2] + copies


def _loop(messages: Messages, rng: random.Random) -> Planted:
    if reads := _calls(messages, Effect.READ):
        yield _repeated(messages, at := rng.choice(reads), rng.randrange(3, 9)), at + 2


def _duplicate_write(messages: Messages, rng: random.Random) -> Planted:
    for at in _calls(messages, Effect.WRITE):
        yield _repeated(messages, at, 1) + messages[at + 2 :], at + 2


def _refused_access(messages: Messages, rng: random.Random) -> Planted:
    if reads := _calls(messages, Effect.READ):
        messages[reads[-1] + 1]["content"] = rng.choice(["Error: permission denied", "403 Forbidden"])
        yield messages, reads[-1]


def _timeout(messages: Messages, rng: random.Random) -> Planted:
    if reads := _calls(messages, Effect.READ):
        messages[reads[-1] + 1]["content"] = "Error: the request timed out"
        yield messages, reads[-1] + 2


_PLANTERS = (
    _miscopied_figure, _wrong_identifier, _wrong_sum, _wrong_count, _false_success, _unmade_write, _loop,
    _duplicate_write, _refused_access, _timeout,
)  # fmt: skip


def plant(run: Run, rng: random.Random) -> list[tuple[Run, int]]:
    """A copy of the run for each fault that fits into it, with the decisive step."""
    messages, planted = chat_messages(run), []
    for planter in _PLANTERS:
        if found := next(planter(deepcopy(messages), rng), None):
            (changed,) = safari.load(found[0])
            if len(changed.steps) == len(found[0]):
                planted.append((changed, found[1]))
    return planted
