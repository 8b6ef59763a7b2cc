"""From the bytes on disk to a seekable stream of UTF-8, through pipes, gzip and zstd."""

import codecs
import io
import re
import sys
import zlib
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from importlib import import_module
from pathlib import Path
from typing import IO

from safari.readers.bytes import limits
from safari.readers.bytes.source import STDIN, ReadOptions, Source
from safari.text.decoding import code_page, decode_utf8, recoded, wide_encoding

ZSTD_MODULE = "compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd"
_PACKINGS = {b"\x1f\x8b": ("gzip", "gzip"), b"\x28\xb5\x2f\xfd": ("zstd", ZSTD_MODULE)}  # by first bytes
_CHUNK = 2**20
_HELD_IN_MEMORY = 32 * 2**20
_CONTROL_BYTES = re.compile(rb"[\x00-\x06\x0e-\x1a]")


@contextmanager
def open_source(name: str, options: ReadOptions, content: bytes | None = None) -> Iterator[Source]:
    """A file, standard input or the given content, still packed. Any OSError becomes an InputError."""
    source = Source(name, io.BytesIO(content or b""), options, on_disk=content is None and name != STDIN)
    try:
        with closing(source):
            if source.on_disk:
                source.stream = Path(name).open("rb", buffering=_CHUNK)  # noqa: SIM115
            elif content is None:
                _spool(source, _chunks(sys.stdin.buffer))
            if not source.stream.seekable():
                _spool(source, _chunks(source.stream))
            if size(source.stream) > limits.MAX_BYTES:
                raise source.error(f"it is more than the limit of {limits.megabytes(limits.MAX_BYTES)}")
            yield source
    except OSError as error:
        raise source.error(f"cannot be read: {error.strerror or error}") from error


@contextmanager
def open_text(name: str, options: ReadOptions) -> Iterator[Source]:
    with open_source(name, options) as source:
        unpack(source)
        to_utf8(source)
        yield source


def peek(stream: IO[bytes], count: int) -> bytes:
    start = stream.tell()
    head = stream.read(count)
    stream.seek(start)
    return head


def size(stream: IO[bytes]) -> int:
    start, end = stream.tell(), stream.seek(0, io.SEEK_END)
    stream.seek(start)
    return end


def _chunks(stream: IO[bytes]) -> Iterator[bytes]:
    return iter(lambda: stream.read(_CHUNK), b"")


def _spool(source: Source, pieces: Iterable[bytes], most: int | None = None, verb: str = "is") -> None:
    """Make `pieces` the source's stream, in memory if they are few and in a temporary file if not."""
    from tempfile import SpooledTemporaryFile

    most, copy = most or limits.MAX_BYTES, SpooledTemporaryFile(_HELD_IN_MEMORY, buffering=_CHUNK)  # noqa: SIM115
    with source.stream:
        source.stream = copy
        for piece in pieces:
            if copy.tell() + len(piece) > most:
                raise source.error(f"it {verb} more than the limit of {limits.megabytes(most)}")
            copy.write(piece)
    copy.seek(0)


def unpack(source: Source) -> None:
    most = limits.unpacked_limit(size(source.stream))
    for _ in range(2):  # a download is sometimes packed again on its way
        if packing := _packing_of(source.stream):
            _spool(source, _unpacked(source, source.stream, *packing), most, "unpacks to")


def _packing_of(stream: IO[bytes]) -> tuple[str, str] | None:
    magic = peek(stream, 4)
    return _PACKINGS.get(magic) or _PACKINGS.get(magic[:2])


def _unpacked(source: Source, packed: IO[bytes], name: str, module: str) -> Iterator[bytes]:
    library = import_module(module)
    damaged = library.BadGzipFile if name == "gzip" else library.ZstdError
    try:
        with library.open(packed) as file:
            yield from iter(lambda: file.read1(_CHUNK), b"")
    except EOFError:
        source.lose_record(f"the {name} data is cut short")
    except (damaged, zlib.error) as error:
        raise source.error(f"damaged {name} data ({error})") from error


def to_utf8(source: Source) -> None:
    """Leave the stream at the start of UTF-8 text whose lines end in \\n, or refuse it as binary."""
    if encoding := wide_encoding(peek(source.stream, 8)):
        _spool(source, recoded(_chunks(source.stream), encoding))
    head = peek(source.stream, 2**16)
    controls = len(_CONTROL_BYTES.findall(head, 0, 256))
    if controls > len(head[:256]) // 32 and not head.startswith((b'{"', b"[{")):
        raise source.unreadable("this is a binary file, not a log")
    sample = peek(source.stream, _CHUNK)
    if encoding := code_page(sample):
        lines_before = decode_utf8(sample)[1] or 0
        source.damage(f"it is not UTF-8, and was read as {encoding}", lines_before + 1)
        _spool(source, recoded(_chunks(source.stream), encoding))
    if b"\r" in head[:-1] and b"\n" not in head:
        _spool(source, (piece.replace(b"\r", b"\n") for piece in _chunks(source.stream)))
    while peek(source.stream, 3) == codecs.BOM_UTF8:
        source.stream.read(3)
