"""What the JUnit, Markdown and HTML reports have in common."""

from typing import Any, Protocol, TextIO

from safari.results import Outcome


class Document(Protocol):
    """A report on a whole batch. It is built with the command's name, and keeps memory flat."""

    def add(self, outcome: Outcome[Any]) -> None: ...

    def write(self, file: TextIO) -> None: ...

    def close(self) -> None:
        """Let go of any temporary file, whether or not the report was written."""
