"""From bytes to text. Every file that safari reads is decoded here."""

import codecs
import json
import re
from collections.abc import Iterable, Iterator

NOT_UTF8 = "bytes that are not UTF-8 were read as Windows-1252"
# Python's "surrogateescape" gives each byte that is not UTF-8 as U+DC00 plus its value.
_WINDOWS_1252 = {0xDC00 + byte: bytes([byte]).decode("cp1252", "replace") for byte in range(128, 256)}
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


def as_utf8(head: bytes, pieces: Iterable[bytes]) -> Iterator[bytes] | None:
    """The pieces of a file that starts with `head`, recoded, if it is UTF-16 or UTF-32."""
    encoding = json.detect_encoding(head)
    is_unmarked = encoding.endswith("e")  # guessed from zero bytes, which a video starts with too
    if encoding.startswith("utf-8") or (is_unmarked and not head[:8].decode(encoding, "replace").isascii()):
        return None
    return recoded(pieces, encoding)


def legacy_encoding(head: bytes) -> str | None:
    """The code page of a file in a script other than Latin, such as GBK. None leaves it to `decode_utf8`.

    chardet is asked only if bad bytes come in rows and outnumber the sound letters outside ASCII, since it
    misreads short Western text, and UTF-8 with one bad byte.
    """
    text = head.decode(errors="surrogateescape")
    if without_surrogates(text) is text or not re.search("[\udc80-\udcff]{2}", text):
        return None
    if len(re.findall("[\udc80-\udcff]", text)) <= len(re.findall("[^\x00-\x7f\udc80-\udcff]", text)):
        return None
    import chardet

    sample = b"\n".join(line for line in head.split(b"\n") if not line.isascii())
    found = chardet.detect(sample, include_encodings=_CODE_PAGES, compat_names=False)["encoding"]
    return None if found == "cp1252" else found


def recoded(pieces: Iterable[bytes], encoding: str) -> Iterator[bytes]:
    """The pieces of a file as UTF-8."""
    return (text.encode() for text in codecs.iterdecode(pieces, encoding, "replace"))


def decode_utf8(data: bytes) -> tuple[str, int | None]:
    """The text, and the count of lines before the first byte that is not UTF-8, if there is one.

    Only such bytes are read as Windows-1252. An encoding detector would take the whole of a UTF-8 log
    with one bad byte for Windows-1252, and garble every other letter outside ASCII.
    """
    try:
        return data.decode(), None
    except UnicodeDecodeError as error:
        text = data.decode(errors="surrogateescape").translate(_WINDOWS_1252)
        return text, data.count(b"\n", 0, error.start)


def without_surrogates(text: str) -> str:
    """Each lone surrogate, which no output can encode, as U+FFFD. Offsets into the text still hold."""
    try:
        text.encode()
    except UnicodeEncodeError:
        return re.sub("[\ud800-\udfff]", "\ufffd", text)
    return text
