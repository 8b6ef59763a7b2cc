"""Lists of messages in any dialect: bare, in a wrapper, or many to a file."""

from collections.abc import Iterable, Iterator

from safari.readers.building import RunBuilder, placeholder
from safari.readers.dialects import is_message, read_message
from safari.readers.records import DAMAGED, Record
from safari.readers.source import Source
from safari.trajectory import LabelledRun


def read_messages(records: Iterable[Record]) -> RunBuilder:
    return RunBuilder(
        placeholder(line) if value is DAMAGED else read_message(value) for line, value in records
    )


def read(records: Iterator[Record], source: Source) -> Iterator[LabelledRun]:
    listed = list(records)
    if any(is_message(value) for _, value in listed):
        yield read_messages(listed).finish()
        return
    for _, value in listed:
        messages = value.get("messages") if isinstance(value, dict) else value
        if isinstance(messages, list) and any(map(is_message, messages)):
            yield RunBuilder(map(read_message, messages)).finish()
