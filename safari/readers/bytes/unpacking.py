"""From the bytes on disk to seekable UTF-8: pipes, gzip, zstd, byte order marks and UTF-16."""

import codecs
import io
import re
import zlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from typing import IO

from safari.readers.bytes import limits
from safari.readers.bytes.source import STDIN, Source

CHUNK = 2**20
_HELD_IN_MEMORY = 32 * 2**20
_GZIP, _ZSTD, _ZIP = b"\x1f\x8b", b"\x28\xb5\x2f\xfd", b"PK\x03\x04"
_CONTROL_BYTES = re.compile(rb"[\x00-\x06\x0e-\x1a]")


def chunks(stream: IO[bytes]) -> Iterator[bytes]:
    return iter(lambda: stream.read(CHUNK), b"")


def peek(stream: IO[bytes], count: int) -> bytes:
    start = stream.tell()
    head = stream.read(count)
    stream.seek(start)
    return head


def size(stream: IO[bytes]) -> int:
    start, end = stream.tell(), stream.seek(0, io.SEEK_END)
    stream.seek(start)
    return end


def spool(source: Source, pieces: Iterable[bytes], stack: ExitStack, most: int, verb: str = "is") -> None:
    """Make `pieces` the source's stream, in memory if they are few and in a temporary file if not."""
    copy: IO[bytes] = io.BytesIO()
    total = 0
    for piece in pieces:
        total += len(piece)
        if total > most:
            raise source.error(f"it {verb} more than the limit of {limits.megabytes(most)}")
        if total > _HELD_IN_MEMORY and isinstance(copy, io.BytesIO):
            from tempfile import TemporaryFile

            held, copy = copy, stack.enter_context(TemporaryFile(buffering=CHUNK))  # noqa: SIM115
            copy.write(held.getvalue())
        copy.write(piece)
    copy.seek(0)
    source.stream = copy


def make_seekable(source: Source, stack: ExitStack) -> None:
    if source.name == STDIN or not source.stream.seekable():
        spool(source, chunks(source.stream), stack, limits.MAX_BYTES)


def check_size(source: Source) -> None:
    if size(source.stream) > limits.MAX_BYTES:
        raise source.error(f"it is more than the limit of {limits.megabytes(limits.MAX_BYTES)}")


def unpack(source: Source, stack: ExitStack) -> None:
    most = limits.unpacked_limit(size(source.stream))
    for _ in range(2):  # a download is sometimes packed again on its way
        magic = peek(source.stream, 4)
        if magic.startswith(_GZIP):
            spool(source, _gunzip(source), stack, most, "unpacks to")
        elif magic == _ZSTD:
            spool(source, unzstd(source, source.stream), stack, most, "unpacks to")


def is_zip(source: Source) -> bool:
    return peek(source.stream, 4) == _ZIP


def _gunzip(source: Source) -> Iterator[bytes]:
    import gzip

    try:
        with gzip.GzipFile(fileobj=source.stream, mode="rb") as unpacked:
            yield from iter(lambda: unpacked.read1(CHUNK), b"")
    except EOFError:
        source.loss("the gzip data is cut short")
    except (gzip.BadGzipFile, zlib.error) as error:
        raise source.error(f"damaged gzip data ({error})") from error


def unzstd(source: Source, packed: IO[bytes]) -> Iterator[bytes]:
    import zstandard

    try:
        reader = zstandard.ZstdDecompressor().stream_reader(packed, read_across_frames=True, closefd=False)
        yield from iter(lambda: reader.read(CHUNK), b"")
    except zstandard.ZstdError as error:
        raise source.error(f"damaged zstd data ({error})") from error


def to_utf8(source: Source, stack: ExitStack) -> None:
    """Leave the stream at the start of UTF-8 text whose lines end in \\n, or refuse it as binary."""
    head = peek(source.stream, 2**16)
    if encoding := _wide_encoding(head):
        text = codecs.iterdecode(chunks(source.stream), encoding, "replace")
        spool(source, (piece.encode() for piece in text), stack, limits.MAX_BYTES)
        head = peek(source.stream, 2**16)
    if (
        not head.startswith((b'{"', b"[{"))
        and len(_CONTROL_BYTES.findall(head, 0, 256)) > len(head[:256]) // 32
    ):
        raise source.unreadable("this is a binary file, not a log")
    if b"\r" in head[:-1] and b"\n" not in head:
        lines = (piece.replace(b"\r", b"\n") for piece in chunks(source.stream))
        spool(source, lines, stack, limits.MAX_BYTES)
    while peek(source.stream, 3) == codecs.BOM_UTF8:
        source.stream.read(3)


def _wide_encoding(head: bytes) -> str | None:
    for encoding in ("utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be"):
        # With no byte order mark, a log's first characters are still ASCII.
        start = head[:8].decode(encoding, "replace")
        if start.startswith("\ufeff") or (len(start) > 1 and start.isascii() and "\0" not in start):
            return encoding
    return None


def _as_windows_1252(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    return error.object[error.start : error.end].decode("cp1252", "replace"), error.end


codecs.register_error("safari.windows-1252", _as_windows_1252)


def decode(data: bytes) -> tuple[str, int | None]:
    """The text, and the count of lines before the first byte that is not UTF-8, if there is one."""
    try:
        return data.decode(), None
    except UnicodeDecodeError as error:
        return data.decode("utf-8", "safari.windows-1252"), data.count(b"\n", 0, error.start)


NOT_UTF8 = "bytes that are not UTF-8 were read as Windows-1252"
