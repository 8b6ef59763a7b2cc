"""CSV as spreadsheets save it: any common delimiter, a title above the header, loose column names."""

import csv
import io
import re
from collections import deque
from collections.abc import Callable, Iterator
from typing import Literal

from safari.readers.bytes.source import Source
from safari.readers.bytes.unpacking import peek
from safari.text.decoding import decode_utf8

Row = tuple[int, dict[str, str]]  # the line that it starts on, and its cells by column name

_DELIMITERS = ",;\t|"
_HEADER_WITHIN = 10


def find_header(source: Source, is_header: Callable[[list[str]], bool]) -> tuple[int, str] | None:
    """The count of lines before the header, and the delimiter."""
    lines = decode_utf8(peek(source.stream, 2**16))[0].split("\n")
    for before, line in enumerate(lines[:_HEADER_WITHIN]):
        for delimiter in _DELIMITERS:
            if is_header([_column(cell) for cell in line.split(delimiter)]):
                return before, delimiter
    return None


def column_names(source: Source) -> list[str]:
    """The names in the first line that has several, for a table whose header was not found."""
    lines = decode_utf8(peek(source.stream, 2**16))[0].split("\n")[:_HEADER_WITHIN]
    rows = [re.split(f"[{_DELIMITERS}]", line) for line in lines if line.strip()]
    return [_column(cell) for cell in next((row for row in rows if len(row) > 1), rows[0] if rows else [])]


def read_rows(source: Source, before: int, delimiter: str) -> Iterator[Row]:
    """The rows under the header. Cells beyond its columns are gathered under the name ""."""
    for _ in range(before):
        source.stream.readline()
    text = source.decode(source.stream.read(), before + 1)
    csv.field_size_limit(max(csv.field_size_limit(), min(len(text), 2**31 - 1)))
    lines = io.StringIO(text, newline=None)
    is_tabbed = delimiter == "\t"
    # Without `strict`, a stray quote would swallow rows. Tab-separated files often have bare quotes.
    quoting: Literal[0, 3] = csv.QUOTE_NONE if is_tabbed and not _is_quoted(text) else csv.QUOTE_MINIMAL
    reader = csv.reader(
        lines, delimiter=delimiter, skipinitialspace=not is_tabbed, quoting=quoting, strict=True
    )
    line = before + 1
    try:
        header = [_column(cell) for cell in next(reader)]
        if twice := next((name for name in header if name and header.count(name) > 1), None):
            raise source.error(f"the column {twice!r} appears twice", line)
        line = before + reader.line_num + 1
        for cells in reader:
            if "".join(cells).strip() not in ("", "```") and [_column(cell) for cell in cells] != header:
                row = dict(zip(header, cells, strict=False))
                yield line, {**row, "": "".join(cells[len(header) :]).strip()}
            line = before + reader.line_num + 1
    except csv.Error as error:
        is_open = "end of data" in str(error)
        cause = (
            "a quote is never closed" if is_open else f"not valid CSV, perhaps for a stray quote ({error})"
        )
        raise source.error(cause, line) from error


def _is_quoted(tabbed: str) -> bool:
    try:
        deque(csv.reader(io.StringIO(tabbed, newline=None), delimiter="\t", strict=True), maxlen=0)
    except csv.Error:
        return False
    return True


def _column(cell: str) -> str:
    return re.sub(r"[\s-]+", "_", cell.strip().strip("\"'\ufeff").strip().lower())
