"""Server-sent events as `curl` saves them, from ADK's `/run_sse` or a provider's streamed reply."""

from collections.abc import Iterator

from safari.readers.bytes.parsing import embedded
from safari.readers.bytes.records import DAMAGED, Record
from safari.readers.bytes.source import Source


def read_server_events(source: Source) -> Iterator[Record]:
    for number, line in enumerate(source.stream, 1):
        field, _, data = source.decode(line, number).strip().partition(":")
        if field in ("", "event", "id", "retry") or data.strip() == "[DONE]":
            continue
        if field == "data" and not isinstance(value := embedded(data), str):
            yield number, value
        else:
            source.lose_record("the event is cut short, or is not JSON", number, text=data)
            yield number, DAMAGED
