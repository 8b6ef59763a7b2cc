"""Pieces of a report, kept on disk until the batch ends so that memory stays flat."""

import sqlite3
from collections.abc import Iterator

from safari.errors import SafariError


class Spool:
    def __init__(self) -> None:
        self._store = sqlite3.connect("")  # a private temporary file, gone even after a kill
        self._store.execute("CREATE TABLE pieces (part TEXT, urgency REAL, text BLOB)")
        self._store.execute("CREATE INDEX listing ON pieces (part, urgency DESC)")

    def add(self, part: str, text: str, urgency: float = 0) -> None:
        try:
            row = (part, urgency, text.encode(errors="replace"))
            self._store.execute("INSERT INTO pieces VALUES (?, ?, ?)", row)
        except sqlite3.Error as error:
            raise SafariError(f"cannot keep the report in the temporary folder: {error}") from error

    def read(self, part: str) -> Iterator[str]:
        """The most urgent first, and otherwise in the order of arrival."""
        query = "SELECT text FROM pieces WHERE part = ? ORDER BY urgency DESC, rowid"
        return (text.decode() for (text,) in self._store.execute(query, (part,)))

    def close(self) -> None:
        self._store.close()
