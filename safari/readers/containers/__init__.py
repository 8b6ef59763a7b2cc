"""A file's records, whether it is JSON, Parquet, CSV, SQLite or server-sent events."""

import re
from collections.abc import Iterator

from safari.readers.bytes.records import Record, looks_like_json, read_records
from safari.readers.bytes.source import Source
from safari.readers.bytes.unpacking import peek, to_utf8

_SERVER_EVENT = re.compile(rb'\s*(?:(?:event|id|retry)?:.*\n\s*+){0,4}data: ?\{\s*"')


def records_in(source: Source, chosen: str | None) -> Iterator[Record] | None:
    """The records of an unpacked file. None for a transcript or a table of pairs, which are read as text."""
    magic = peek(source.stream, 16)
    if magic.startswith(b"PAR1") and (source.suffix == ".parquet" or magic[4:5] == b"\x15"):
        from safari.readers.containers.parquet import read_parquet

        return read_parquet(source)
    if magic == b"SQLite format 3\0":
        from safari.readers.containers.sqlite import read_sqlite

        return read_sqlite(source)
    to_utf8(source)
    if chosen == "text":
        return None
    if _SERVER_EVENT.match(peek(source.stream, 256)):
        from safari.readers.containers.server_events import read_server_events

        return read_server_events(source)
    if looks_like_json(source):
        return read_records(source)
    from safari.readers.containers.csv_logs import read_csv

    return None if chosen == "pairs" else read_csv(source)
