"""From bytes to text. Every file that safari reads is decoded here."""

import codecs
import json
import re
from collections.abc import Iterable, Iterator

NOT_UTF8 = "bytes that are not UTF-8 were replaced with \ufffd"
_CODE_PAGES = (
    "cp1252",
    "gb18030",
    "big5",
    "cp932",
    "euc-jp",
    "cp949",
    "cp1251",
    "cp1253",
    "cp1255",
    "cp1256",
)


def decode(data: bytes) -> str:
    """UTF-8, UTF-16 or UTF-32, with or without a byte order mark. Raises UnicodeDecodeError."""
    return data.decode(json.detect_encoding(data))


def wide_encoding(head: bytes) -> str | None:
    """The name of UTF-16 or UTF-32, if a file that starts with `head` is in one of them."""
    encoding = json.detect_encoding(head)
    is_unmarked = encoding.endswith(("-le", "-be"))  # guessed from zero bytes, which a video starts with too
    if encoding.startswith("utf-8") or (is_unmarked and not head[:8].decode(encoding, "replace").isascii()):
        return None
    return encoding


def code_page(head: bytes) -> str | None:
    """Such as Windows-1252 or GBK. None for UTF-8 with a few stray bytes, which chardet would garble."""
    if head.isascii():
        return None
    as_utf8 = head.decode(errors="ignore")
    stray_bytes = len(head) - len(as_utf8.encode())
    sound_letters = len(as_utf8) - len(as_utf8.encode("ascii", "ignore"))
    if stray_bytes <= sound_letters:
        return None
    import chardet

    sample = b"\n".join(line for line in head.split(b"\n") if not line.isascii())
    return chardet.detect(sample, include_encodings=_CODE_PAGES, compat_names=False)["encoding"]


def recoded(pieces: Iterable[bytes], encoding: str) -> Iterator[bytes]:
    """The pieces of a file as UTF-8."""
    return (text.encode() for text in codecs.iterdecode(pieces, encoding, "replace"))


def decode_utf8(data: bytes) -> tuple[str, int | None]:
    """The text, and the count of lines before the first byte that had to be replaced, if there is one."""
    try:
        return data.decode(), None
    except UnicodeDecodeError as error:
        return data.decode(errors="replace"), data.count(b"\n", 0, error.start)


def without_surrogates(text: str) -> str:
    """Each lone surrogate, which no output can encode, as U+FFFD. Offsets into the text still hold."""
    try:
        text.encode()
    except UnicodeEncodeError:
        return re.sub("[\ud800-\udfff]", "\ufffd", text)
    return text
