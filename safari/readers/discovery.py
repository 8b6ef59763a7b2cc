"""JSON of no known format: finding its list of messages, or saying what is there instead."""

import shlex
from collections import deque
from collections.abc import Iterator
from typing import Any

from safari.readers.label_fields import ANSWER_KEYS
from safari.readers.messages.dialects import is_message, turn_fields
from safari.readers.values import Json, as_dict, dicts

KeyPath = tuple[str | int, ...]
# AutoGen's saved team state has the whole thread once, and a part of it for each agent.
_USUAL_KEYS = ("message_thread", "messages", "chat_history", "history", "traj", "trajectory", "conversation")
_SAID = ("content", "parts", "text", "message", "value", "tool_calls", "function_call")
_DEEPEST, _SAMPLED, _KEYS_LISTED = 6, 50, 8


def is_turn(value: Any) -> bool:
    """Whether this is a message. `{"name": "Ada", "role": "admin"}` is not: it says nothing."""
    if is_message(value):
        return "role" not in value or not value.keys().isdisjoint(_SAID)
    return turn_fields(value) is not None


def is_bare_message(record: Json) -> bool:
    """A message with nothing around it."""
    return is_message(record) and is_turn(record)


def find_conversations(document: Any) -> list[tuple[str, Json, list[Any]]]:
    """Each list of messages, with a name for it and the object that holds it."""
    found = all_conversations(document)
    for key in _USUAL_KEYS:
        if usual := [each for each in found if each[0][-1:] == (key,)]:
            depth = len(usual[0][0])
            found = [(path[:-1], holder, items) for path, holder, items in usual if len(path) == depth]
            break
    wrapper = as_dict(document) if len(found) == 1 else {}
    return [(str(path[-1]) if path else "", wrapper or holder, items) for path, holder, items in found]


def all_conversations(document: Any) -> list[tuple[KeyPath, Json, list[Any]]]:
    return [each for each in _lists(document) if is_conversation(each[2]) and ANSWER_KEYS.isdisjoint(each[0])]


def is_conversation(items: list[Any]) -> bool:
    sample = items[:_SAMPLED]
    return 2 * sum(map(is_turn, sample)) >= len(sample) > 0


def _lists(document: Any) -> Iterator[tuple[KeyPath, Json, list[Any]]]:
    """The lists in a document, the shallowest first. Messages are not looked into."""
    pending: deque[tuple[KeyPath, Json, Any]] = deque([((), {}, document)])
    while pending:
        path, holder, value = pending.popleft()
        if isinstance(value, list):
            yield path, holder, value
            if is_conversation(value) or not any(dicts(item) for item in value[:_SAMPLED]):
                continue
        if isinstance(value, dict | list) and len(path) < _DEEPEST:
            for key, item in value.items() if isinstance(value, dict) else enumerate(value):
                if isinstance(item, dict | list):
                    pending.append(((*path, key), as_dict(value), item))


def explain(values: list[Any], is_array: bool) -> str:
    """What a file's first records hold, and the --map that is most likely to read them."""
    is_many = is_array or len(values) != 1
    document = values if is_many else values[0]
    objects = dicts(document)
    if objects:
        keys = ", ".join(key[:30] for key in list(objects[0])[:_KEYS_LISTED])
        seen = f"{'objects' if is_many else 'an object'} with " + (f"the keys {keys}" if keys else "no keys")
    else:
        seen = "an empty list" if document == [] else "JSON with no objects in it"
    lists = [(path, dicts(items[:_SAMPLED])) for path, _, items in _lists(objects[0] if objects else None)]
    candidates = [(path, items) for path, items in [((), objects if is_many else []), *lists[:200]] if items]
    suggestion = "steps=LIST,agent=FIELD,text=FIELD"
    if candidates:
        path, items = max(candidates, key=lambda each: sum(map(len, _text_fields(each[1]).values())))
        suggestion = _suggest(path, items) or suggestion
    rows = " Rows to judge need the keys input and output." if is_many and objects else ""
    if objects and {"input", "output"} <= objects[0].keys():
        rows = " For rows to judge, give --format pairs."
    advice = f"If this is a log, name its fields, as in --map {shlex.quote(suggestion)}"
    return f"no runs found: saw {seen}.{rows} {advice}"


def _text_fields(items: list[Json]) -> dict[str, list[str]]:
    fields: dict[str, list[str]] = {}
    for item in items:
        nested = [(f"{key}.{inner}", value) for key in item for inner, value in as_dict(item[key]).items()]
        for key, value in (*item.items(), *nested):
            if isinstance(value, str) and len(key) < 60:
                fields.setdefault(key, []).append(value)
    return fields


def _suggest(path: KeyPath, items: list[Json]) -> str | None:
    fields = _text_fields(items)
    if not fields:
        return None
    text = max(fields, key=lambda key: sum(value.count(" ") * 20 + len(value) for value in fields[key]))
    names = [
        key for key in fields if key != text and all(v[:1].isalpha() and len(v) < 40 for v in fields[key])
    ]
    agent = min(names, key=lambda key: (len(set(fields[key])) < 2, len(set(fields[key]))), default=None)
    steps = ".".join(map(str, path)) or "."
    return f"steps={steps},agent={agent},text={text}" if agent else f"steps={steps},text={text}"
