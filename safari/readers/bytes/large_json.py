"""One very large JSON document, parsed through a window. Parsing it whole would take five times its size."""

import codecs
import re
from json import JSONDecodeError
from typing import IO, Any

from safari.readers.bytes.parsing import LENIENT, without_surrogates

_WINDOW = 2**21
_SPACE = re.compile(r"\s*")


def parse_large(stream: IO[bytes]) -> Any:
    """The one value in the rest of the stream. Raises ValueError for anything else."""
    window = _Window(stream)
    value = window.value()
    if window.next_character():
        raise ValueError("more follows the first value")
    return value


class _Window:
    def __init__(self, stream: IO[bytes]) -> None:
        self._stream, self._decode = stream, codecs.getincrementaldecoder("utf-8")().decode
        self._text, self._at, self._ended = "", 0, False

    def value(self) -> Any:
        opening = self.next_character()
        if len(self._text) - self._at < _WINDOW // 8:
            self._extend(_WINDOW)
        while True:
            try:
                value, self._at = LENIENT.raw_decode(self._text, self._at)
                return value
            except JSONDecodeError:  # it runs past the window, or it is damaged
                if opening in ("[", "{"):
                    return self._container(opening)
                if opening != '"' or self._ended:
                    raise
                self._extend(len(self._text))

    def next_character(self) -> str:
        """Move past white space. Empty at the end."""
        while True:
            space = _SPACE.match(self._text, self._at)
            self._at = space.end() if space else self._at
            if self._at < len(self._text) or self._ended:
                return self._text[self._at : self._at + 1]
            self._extend(_WINDOW)

    def _container(self, opening: str) -> Any:
        closing, items = "]" if opening == "[" else "}", []
        self._at += 1
        while self.next_character() != closing:
            item = self.value()
            if opening == "{":
                if not isinstance(item, str) or self.next_character() != ":":
                    raise ValueError("a member has no name")
                self._at += 1
                item = (item, self.value())
            items.append(item)
            if (after := self.next_character()) not in (",", closing):
                raise ValueError("a comma is missing")
            self._at += after == ","
        self._at += 1
        return items if opening == "[" else dict(items)

    def _extend(self, count: int) -> None:
        pieces = [b"" if self._ended else self._stream.read(count)]
        while b"\\" in pieces[-1][-12:]:  # never split an escape, or a pair of them
            pieces.append(self._stream.read(4096))
        self._ended = not pieces[-1]
        more = without_surrogates(self._decode(b"".join(pieces), self._ended))
        self._text, self._at = self._text[self._at :] + more, 0
