"""Asking the teacher for a critique and a repair."""

import json
from dataclasses import dataclass
from typing import Any

from safari.learning.critiques.checking import calls_of
from safari.learning.critiques.context import Context
from safari.llm.client import Client
from safari.llm.fence import log_prompt
from safari.llm.messages import Request, UserTurn
from safari.llm.structured import Unusable
from safari.readers.bytes.parsing import embedded
from safari.readers.messages.providers import chat_message, read_call
from safari.readers.values import Json, as_dict, first
from safari.text.excerpts import head_and_tail
from safari.toolbox.view import widest_fit

_CALLS = ("tool_calls", "calls", "tool_call", "function_call")
_NAMES = ("name", "function", "tool", "tool_name")
_ARGUMENTS = {"arguments", "args", "input", "parameters", "function"}
_REPLY_ROOM = 2048  # tokens, whatever the budget, so that a rerun with a larger one finds the cached replies
_NARROWEST = 1000  # characters. With less room than this for the conversation, the teacher would be guessing


@dataclass(frozen=True)
class Lesson:
    critique: str
    repair: Json | None  # an assistant's message; None if the teacher sees no flaw


def request_for(context: Context, client: Client, rejected: tuple[Json, str] | None) -> tuple[Request, bool]:
    """The request, and whether it is shortened to fit. `rejected` is an earlier repair with its fault."""
    system, room = log_prompt("critiques/system"), min(_REPLY_ROOM, client.window // 4)
    texts = list(map(_shown, context.seen))
    opening = next(
        (n + 1 for n, message in enumerate(context.seen) if message["role"] != "system"), len(texts)
    )

    def render(width: int | None) -> str:
        shown = texts if width is None else _shortened(texts, opening, max(width, _NARROWEST))
        return log_prompt(
            "critiques/request",
            tools="\n".join(json.dumps(tool["function"], ensure_ascii=False) for tool in context.tools),
            seen="\n\n".join(shown),
            flawed=_shown(context.flawed),
            rejected=rejected and f"{_shown(rejected[0])}\n\n{rejected[1]}",
        )

    tokens, whole = client.window - room - client.size(Request(system, (UserTurn(),))), render(None)
    text = whole if client.count(whole) <= tokens else widest_fit(render, tokens, client.count)[0]
    return Request(system, (UserTurn(text),), max_output_tokens=room), text != whole


def _shown(message: Json) -> str:
    calls = (f"[call] {json.dumps(call, ensure_ascii=False)}" for call in calls_of(message))
    role = "agent" if message["role"] == "assistant" else message["role"]
    return "\n".join(filter(None, (f"[{role}]", message["content"], *calls)))


def _shortened(texts: list[str], opening: int, width: int) -> list[str]:
    """The instructions and the task in half of `width` at most, and then the latest messages that fit."""
    kept = [head_and_tail("\n\n".join(texts[:opening]), width // 2)]
    width -= len(kept[0])
    latest: list[str] = []
    longest = width // 4
    for text in reversed(texts[opening:]):
        if (width := width - len(text := head_and_tail(text, longest))) < 0:
            break
        latest.append(text)
    left_out = len(texts) - opening - len(latest)
    return [*kept, *([f"[… {left_out:,} messages left out …]"] if left_out else []), *reversed(latest)]


def read_lesson(record: dict[str, Any], step: int, *, has_tools: bool = True) -> Lesson | Unusable:
    """The repair may be text, a call, a list of calls, or a message in any provider's shape."""
    record = {key.lower(): value for key, value in record.items()}
    critique = record.get("critique")
    if not isinstance(critique, str) or not critique.strip() or "repair" not in record:
        return Unusable('The reply needs a "critique", as text, and a "repair".')
    if (given := record["repair"]) in (None, "null"):
        return Lesson(critique.strip(), None)
    # JSON inside a string. An agent with no tools may really write its calls as text.
    parsed = embedded(given)
    if "tool_calls" in as_dict(parsed) or (has_tools and _are_whole_calls(parsed)):
        given = parsed
    if isinstance(given, list) or _is_call(given):
        given = {"tool_calls": given}
    given = {"content": given} if isinstance(given, str) else as_dict(given)
    listed = first(given, *_CALLS) or first(record, *_CALLS) or []
    listed = listed if isinstance(listed, list) else [listed]
    message = chat_message({"role": "assistant", "content": first(given, "content", "text", "message") or ""})
    if not all(map(_is_call, listed)) or not (listed or message.calls or message.text.strip()):
        return Unusable('The "repair" needs "content", or "tool_calls" with a "name" and "arguments" each.')
    repair: Json = {"role": "assistant", "content": message.text.strip()}
    for number, call in enumerate([*message.calls, *map(read_call, listed)]):
        function = {"name": call.name, "arguments": call.arguments}
        made = {"id": f"call_{step}_{number}", "type": "function", "function": function}
        repair.setdefault("tool_calls", []).append(made)
    return Lesson(critique.strip(), repair)


def _are_whole_calls(value: Any) -> bool:
    """With arguments too, unlike a record that merely has a name."""
    calls = value if isinstance(value, list) else [value]
    return bool(calls) and all(_is_call(call) and _ARGUMENTS & {*call} for call in calls)


def _is_call(value: Any) -> bool:
    return isinstance(value, dict) and bool(first(value, *_NAMES)) and not {"content", *_CALLS} & {*value}
