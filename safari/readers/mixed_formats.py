"""A file in which some records are of another format, as when two programs write to one stream.

Most of the first records decide the format. The others are reported, as its reader would pass over them.
"""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from safari.readers import registry
from safari.readers.bytes.records import Record
from safari.readers.bytes.source import Source
from safari.readers.discovery import find_conversations, is_bare_message, is_conversation
from safari.readers.messages.exchanges import is_exchange, is_response
from safari.readers.scalars import counted
from safari.readers.values import dicts

_CHAT, _OTEL, _PAIRS = "chat", "otel-genai", "pairs"
_TAKE_ANY_RECORD = (_CHAT, _PAIRS, "safari-recording")
_PLACES_AN_EVENT = re.compile(r"trace|span|parent|time|type", re.IGNORECASE)


def format_of_most(head: list[Record]) -> str:
    """The format of a file's first records, whatever a stray one among them shows."""
    name = registry.recognise(head)
    if name in _TAKE_ANY_RECORD:
        return name
    objects = [value for _, value in head if isinstance(value, dict)]
    rest: list[Any] = [record for record in objects if not registry.named(name).recognises(record)]
    own = len(objects) - len(rest)
    rest += [value for _, value in head if _is_list_of_messages(value, name)]
    if own >= len(rest):
        return name
    if registry.named(name).has_whole_runs:
        # These may be its own runs with no grade yet. Read as chats, the graded ones would lose theirs.
        rest = [record for record in rest if _format_of(record) != _CHAT or not _is_whole_chat(record)]
    others = Counter(other for record in rest if (other := _other_format(record, name)))
    return next((other for other, count in others.most_common(1) if count > own), name)


def without_other_formats(records: Iterator[Record], name: str, source: Source) -> Iterator[Record]:
    """The records that are for the reader of `name`."""
    if name in _TAKE_ANY_RECORD or registry.named(name).has_whole_runs:  # these report what they cannot read
        return records
    return _own_records(records, name, source)


def _own_records(records: Iterator[Record], name: str, source: Source) -> Iterator[Record]:
    """Each whole run of another format is reported. Of its events the first is, and the rest are counted."""
    own_shapes: set[tuple[str, ...]] = set()  # keys and type, which spare most records the test
    unreported: dict[str, int] = {}
    for position, (line, value) in enumerate(records):
        if _is_list_of_messages(value, name):
            source.skip(position, line, _cause(_CHAT, name), value)
        elif not isinstance(value, dict) or (shape := (*value, str(value.get("type")))) in own_shapes:
            yield line, value
        elif registry.named(name).recognises(value) or not (other := _other_format(value, name)):
            own_shapes.add(shape)
            yield line, value
        elif other not in unreported or registry.named(other).has_whole_runs or _is_whole_chat(value):
            unreported.setdefault(other, 0)
            source.skip(position, line, _cause(other, name), value)
        else:
            unreported[other] += 1
    for other, count in unreported.items():
        if count:
            source.warn(f"skipped {counted(count, 'more record')} in the {other} format")


def _cause(other: str, name: str) -> str:
    return f"is in the {other} format, while the file is {name}; give each format a file of its own"


def _is_list_of_messages(record: Any, name: str) -> bool:
    """A whole run on one line, unless it is a list of the records of `name`."""
    if not isinstance(record, list) or not is_conversation(record):
        return False
    return not any(registry.named(name).recognises(item) for item in dicts(record)[:3])


def _format_of(record: Any) -> str | None:
    """The log format that this record alone shows, if any."""
    if not isinstance(record, dict):
        return _CHAT if isinstance(record, list) and is_conversation(record) else None
    name = registry.first_to_recognise(record)
    if name and (name != _PAIRS or not any(map(_PLACES_AN_EVENT.search, record))):  # events have outputs too
        return name
    return _CHAT if is_bare_message(record) or is_response(record) or find_conversations(record) else None


def _other_format(record: Any, name: str) -> str | None:
    """For a record that the format `name` does not recognise. None if it may belong to it all the same."""
    other = _format_of(record)
    if isinstance(record, list):
        return other
    if other in (_CHAT, _OTEL) and registry.named(name).may_be_own(record):
        return None
    if other != _CHAT or name == _OTEL or registry.named(name).has_whole_runs:
        return other
    # A conversation deeper inside may be an event's or a span's own.
    return other if is_bare_message(record) or _is_whole_chat(record) else None


def _is_whole_chat(record: Any) -> bool:
    """A request, a response or a saved conversation."""
    if isinstance(record, list) or is_response(record) or is_exchange(record):
        return True
    has_list = any(isinstance(record.get(key), list) for key in ("messages", "conversations"))
    return has_list and bool(find_conversations(record))
