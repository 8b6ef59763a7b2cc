"""A file's SHA-256. A large file is hashed on another core while it is parsed."""

import hashlib
import io
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from safari.readers.bytes.source import Source
from safari.readers.bytes.unpacking import size

_PIECE = 8 * 2**20  # large, since the thread waits for the interpreter's lock after each one


def start_hashing(source: Source) -> Callable[[], str]:
    """Returns a function that waits for the digest."""
    stream, total = source.stream, size(source.stream)
    if total < _PIECE or isinstance(stream, io.BytesIO) or not hasattr(os, "pread"):
        digest = hashlib.file_digest(stream, "sha256")  # type: ignore[call-overload]
        stream.seek(0)
        return lambda: str(digest.hexdigest())
    pool = ThreadPoolExecutor(1)
    hashing = pool.submit(_hash_pieces, os.dup(stream.fileno()), total)
    pool.shutdown(wait=False)
    return hashing.result


def _hash_pieces(descriptor: int, total: int) -> str:
    """The descriptor is a copy, as the reader may close its own first. `pread` leaves its position alone."""
    digest = hashlib.sha256()
    try:
        for offset in range(0, total, _PIECE):
            digest.update(os.pread(descriptor, min(_PIECE, total - offset), offset))
    finally:
        os.close(descriptor)
    return digest.hexdigest()
