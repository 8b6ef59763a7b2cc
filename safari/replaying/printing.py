"""Keeping the end of what a command prints, while it is shown as usual."""

import asyncio
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress

_KEPT_BYTES = 200_000
_LAST_READS = 64  # what the command has left running may print for ever


class Printed:
    def __init__(self) -> None:
        self._kept = bytearray()
        self._readers: dict[int, int | None] = {}  # each with the file on which it is shown

    @property
    def text(self) -> str:
        return self._kept.decode(errors="replace")

    @contextmanager
    def channel(self, shown_on: int | None, *, as_terminal: bool = False) -> Iterator[int]:
        """A file for the command to print to. It is read until the block ends."""
        reader, writer = _terminal_like(shown_on) if as_terminal and shown_on else os.pipe()
        os.set_blocking(reader, False)
        self._readers[reader] = shown_on
        loop = asyncio.get_running_loop()
        loop.add_reader(reader, self._read, reader, shown_on)
        try:
            yield writer
        finally:
            loop.remove_reader(reader)
            os.close(reader)
            os.close(writer)

    def catch_up(self) -> None:
        """Read what a command printed just before it ended."""
        for reader, shown_on in self._readers.items():
            for _ in range(_LAST_READS):
                if not self._read(reader, shown_on):
                    break

    def _read(self, reader: int, shown_on: int | None) -> bool:
        try:
            chunk = os.read(reader, 2**16)
        except OSError:
            return False
        self._kept += chunk
        del self._kept[:-_KEPT_BYTES]
        if shown_on is not None:
            with suppress(OSError), open(shown_on, "wb", closefd=False) as shown:
                shown.write(chunk)
        return bool(chunk)


def _terminal_like(shown_on: int) -> tuple[int, int]:
    """A command that would have printed to a terminal must still find one."""
    import termios
    import tty

    if not os.isatty(shown_on):
        return os.pipe()
    reader, writer = os.openpty()
    tty.setraw(writer)
    termios.tcsetwinsize(writer, termios.tcgetwinsize(shown_on))
    return reader, writer
