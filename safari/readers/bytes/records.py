"""A file as a stream of JSON records: JSON lines, one document, or several in a row."""

import re
from collections.abc import Iterator
from itertools import chain, islice
from json import JSONDecodeError
from typing import Any, Final

from safari.readers.bytes import limits
from safari.readers.bytes.parsing import NOT_EXACT, exact, lenient
from safari.readers.bytes.source import JSON_SUFFIXES, Source
from safari.readers.bytes.unpacking import peek
from safari.text.decoding import NOT_UTF8, decode_utf8

DAMAGED: Final = object()  # the value of a record that could not be parsed; it has been reported
Record = tuple[int | None, Any]  # its line, where it has one of its own, and its value

_JSON_START = re.compile(rb'\s*\x1e?(?:\{|\[\s*(?:[\[{"]|\]\s*$|$|[-\d.]+\s*(?:,|\]\s*$)))')
_SPEAKER = re.compile(rb"\W*(?:user|human|assistant|ai|system)\W*[:\]]", re.IGNORECASE)
_FRAGMENT = re.compile(
    rb'"\s*:\s*["\[{\d]|"[\]}]+\s*$|^\W*[\]}]{2}\s*$|\x00'
)  # the rest of a line whose start is lost
_MOST_TITLE_LINES = 8
_PEEKED = 2**16
_RECORDS_SNIFFED, _BYTES_SNIFFED = 200, 4 * 2**20
TOO_DEEP = f"the JSON is nested more than {limits.MAX_NESTING} levels deep"
_COMMENTS = (b"#", b"//", b"```")


def looks_like_json(source: Source) -> bool:
    head = peek(source.stream, _PEEKED)
    lines = [line for line in head.split(b"\n") if line.strip()]
    if len(lines) == 1 and re.fullmatch(rb'\s*(?:null|true|false|-?\d+(?:\.\d+)?|"[^"]*")\s*', lines[0]):
        return True
    for count, line in enumerate(lines[: _MOST_TITLE_LINES + 1]):
        if source.suffix not in JSON_SUFFIXES and re.match(rb"\s*\{[\w{%]", line):  # a prompt's template
            return False
        if _JSON_START.match(line):  # unless it is something that a transcript's speaker said
            return (
                not any(map(_SPEAKER.match, lines[:count])) or sum(map(bool, map(_SPEAKER.match, lines))) < 2
            )
    return not lines and len(head) == _PEEKED


def read_records(source: Source) -> Iterator[Record]:
    """The file's values in order. A file that is one array gives that array's elements."""
    values = _Scanner(source).values()
    head = list(islice(values, 2))
    if len(head) == 1 and isinstance(elements := head[0][1], list):
        return ((None, element) for element in drain(elements))
    return chain(drain(head), values)


def take_head(records: Iterator[Record], source: Source) -> list[Record]:
    """The first records, which tell the format: many if they are small, and few if they are whole runs."""
    head: list[Record] = []
    sound = 0
    for line, value in records:
        head.append((line, value))
        sound += value is not DAMAGED
        if sound >= _RECORDS_SNIFFED or (sound >= 8 and line and source.stream.tell() > _BYTES_SNIFFED):
            break
    return head


def drain(items: list[Any]) -> Iterator[Any]:
    """Empty a list from its front, so that each item's memory is free once it has been used."""
    items.reverse()
    while items:
        yield items.pop()


class _Scanner:
    def __init__(self, source: Source) -> None:
        self.source = source
        self.damaged = 0
        self.warned_of_encoding = False

    def values(self) -> Iterator[Record]:
        first = self._skip_titles()
        stream = self.source.stream
        start = stream.tell()
        if self._opens_a_document():
            try:
                yield from drain(self._parse([stream.read()], first))
                return
            except JSONDecodeError as error:
                line, cause = first + error.lineno - 1, _cause(error)
            stream.seek(start)
            if not self._is_many_records():
                if not (records := self._before_footer(first, line)):
                    raise self.source.error(cause, line)
                self.source.damage("skipped the text after the JSON", line)
                yield from drain(records)
                return
        yield from self._lines(first)

    def _skip_titles(self) -> int:
        """Move to the first line of JSON, and return its number."""
        stream, number = self.source.stream, 1
        while line := stream.readline(_PEEKED):
            if not line.isspace():
                if _JSON_START.match(line) or _FRAGMENT.search(line) or not peek(stream, 1):
                    stream.seek(-len(line), 1)
                    break
                self.source.damage("skipped a line that is not JSON", number)
            number += line.endswith(b"\n")
        return number

    def _opens_a_document(self) -> bool:
        line, newline, _ = peek(self.source.stream, _PEEKED).partition(b"\n")
        if not newline:
            return False
        try:
            list(lenient(decode_utf8(line)[0]))
        except JSONDecodeError:
            return True
        return False

    def _is_many_records(self) -> bool:
        """Whether a file that does not parse whole is a row of records, some of them damaged."""
        stream = self.source.stream
        start = stream.tell()
        # In a cut array with an element to a line, only the last one lacks its comma.
        needed = 2 if stream.readline().rstrip().endswith(b"[") else 1
        whole = (
            line for line in stream if line.startswith((b"{", b"[")) and not line.rstrip().endswith(b",")
        )
        many = len(list(islice(whole, needed))) == needed
        stream.seek(start)
        return many

    def _before_footer(self, first: int, footer: int) -> list[Record]:
        """The document, if the line `footer` and those after it are only words that follow it."""
        stream = self.source.stream
        start = stream.tell()
        document = list(islice(stream, footer - first))
        try:
            records = [] if any(b'"' in line for line in stream) else self._parse(document, first)
        except JSONDecodeError:
            records = []
        stream.seek(start)
        return records

    def _lines(self, first: int) -> Iterator[Record]:
        block: list[bytes] = []  # a line that is not one valid value, and the lines that may continue it
        for number, line in enumerate(self.source.stream, first):
            if block:
                if not line.startswith((b"{", b"[")) and not self._stands_alone(block, line):
                    block.append(line)
                    continue
                yield from self._block(block, number - len(block))
                block = []
            if line.isspace():
                continue
            try:
                value = exact(line)
            except NOT_EXACT:
                block = [line]
                continue
            finally:
                del line  # it may be the whole file
            yield number, value
        if block:
            yield from self._block(block, number + 1 - len(block))

    @staticmethod
    def _stands_alone(block: list[bytes], line: bytes) -> bool:
        """Whether an indented line is a record of its own, and no part of a pretty-printed one."""
        return line.lstrip().startswith(b'{"') and not block[0].rstrip().endswith((b"{", b"[", b","))

    def _block(self, block: list[bytes], first: int) -> Iterator[Record]:
        if block[0].isspace():
            return
        try:
            yield from drain(self._parse(block, first))
            return
        except JSONDecodeError as error:
            line, cause = first + error.lineno - 1, _cause(error)
        if len(block) > 1 and block[0].strip() not in (b"{", b"["):
            for number, text in enumerate(block, first):
                yield from self._block([text], number)
        elif block[0].lstrip().startswith(_COMMENTS):
            self.source.damage("skipped a line that is not JSON", first)
        else:
            self.damaged += 1
            if self.damaged > limits.MAX_DAMAGED_LINES:
                raise self.source.error(f"more than {limits.MAX_DAMAGED_LINES:,} damaged lines", first)
            remains = b"".join(block)[:_PEEKED].decode(errors="replace")
            self.source.lose_record(cause, min(line, first + len(block) - 1), first, remains)
            yield first, DAMAGED

    def _parse(self, block: list[bytes], first: int) -> list[Record]:
        data = b"".join(block)
        try:
            return [(first, exact(data))]
        except NOT_EXACT:
            text, bad_line = decode_utf8(data)
        try:
            records: list[Record] = [(first + lines, value) for lines, value in lenient(text.rstrip())]
        except RecursionError:
            raise self.source.error(TOO_DEEP, first) from None
        if bad_line is not None and not self.warned_of_encoding:
            self.warned_of_encoding = True
            self.source.damage(NOT_UTF8, first + bad_line)
        return records


def _cause(error: JSONDecodeError) -> str:
    rest = error.doc[error.pos : error.pos + 8]  # at most a part of `false` or of an escape, if it is cut
    if error.msg.startswith("Unterminated") or (error.pos and re.fullmatch(r"[-\w.]{0,6}", rest)):
        return "the JSON is cut short"
    return f"not valid JSON ({error.msg.removesuffix(' at').lower()} at column {error.colno})"
