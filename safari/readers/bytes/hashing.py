"""A file's SHA-256. A large file is hashed on another core while it is parsed."""

import hashlib
import io
import os
import threading
from collections.abc import Callable

from safari.readers.bytes.source import Source
from safari.readers.bytes.unpacking import chunks, size

_PIECE = 8 * 2**20  # large, since the thread waits for the interpreter's lock after each one


def start_hashing(source: Source) -> Callable[[], str]:
    """Returns a function that waits for the digest."""
    digest, stream = hashlib.sha256(), source.stream
    total = size(stream)
    if total < _PIECE or isinstance(stream, io.BytesIO) or not hasattr(os, "pread"):
        for chunk in chunks(stream):
            digest.update(chunk)
        stream.seek(0)
        return digest.hexdigest
    descriptor = os.dup(stream.fileno())  # the reader may close its own first
    failures: list[OSError] = []

    def hash_pieces() -> None:
        try:
            for offset in range(0, total, _PIECE):
                digest.update(os.pread(descriptor, min(_PIECE, total - offset), offset))
        except OSError as error:
            failures.append(error)
        finally:
            os.close(descriptor)

    def result() -> str:
        thread.join()
        if failures:
            raise failures[0]
        return digest.hexdigest()

    thread = threading.Thread(target=hash_pieces, daemon=True)
    thread.start()
    return result
