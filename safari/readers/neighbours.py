"""Files that a log refers to, such as a subagent's own log."""

from pathlib import Path

from safari.errors import InputError
from safari.readers.bytes import unpacking
from safari.readers.bytes.records import Record, read_records
from safari.readers.bytes.source import STDIN, Source


def read_beside(source: Source, relative: str) -> list[Record] | None:
    """The records of a file in or under the log's own folder, or None. A log can name no other file."""
    if not source.on_disk:
        return None
    folder = Path(source.name).parent
    try:
        path = (folder / relative).resolve()
        if not (path.is_relative_to(folder.resolve()) and path.is_file()) or str(folder / relative) == STDIN:
            return None
    except (OSError, ValueError, RuntimeError):
        return None
    try:
        with unpacking.open_text(str(folder / relative), source.options) as neighbour:
            records = list(read_records(neighbour))
    except InputError as error:
        source.damage(f"left out a file that it refers to ({error})")
        return None
    for warning in neighbour.take_warnings():
        source.warn(f"in {warning}")
    return records
