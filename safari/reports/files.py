"""What the JUnit, Markdown and HTML reports have in common."""

import sqlite3
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from safari.errors import SafariError
from safari.masking import DEFAULT_MASK, Mask
from safari.reports.destinations import check_destinations as check_destinations
from safari.reports.summary.batch import BatchSummary, Entry
from safari.results import Outcome, Skip
from safari.storage import replacing


class Report(ABC):
    """A file about a batch. Each run's pieces wait on disk until the end, so that memory stays flat."""

    def __init__(self, command: str, mask: Mask = DEFAULT_MASK) -> None:
        self.title, self.batch, self._mask = f"safari {command}", BatchSummary(), mask
        self._store = sqlite3.connect("")  # a private temporary file, gone even after a kill
        self._store.execute("CREATE TABLE pieces (part TEXT, urgency REAL, text BLOB)")
        self._store.execute("CREATE INDEX listing ON pieces (part, urgency DESC)")

    @abstractmethod
    def _render_run(self, entry: Entry) -> None:
        """Pass the run's pieces to `_keep`."""

    @abstractmethod
    def _render(self) -> Iterable[str]:
        """The whole file, with the pieces from `_kept`."""

    def add(self, outcome: Outcome[Any]) -> None:
        self._render_run(self.batch.add(outcome, self._mask(outcome.run.name)))

    def skip(self, skip: Skip) -> None:
        self.batch.skipped += 1
        self._render_skip(self._mask(skip.run.name), skip.reason)

    def _render_skip(self, name: str, reason: str) -> None:  # noqa: B027 (a count is enough for some)
        """As `_render_run`, for a file or a run that was left out on purpose."""

    def write(self, path: Path) -> None:
        with replacing(path) as file:
            file.writelines(self._render())

    def close(self) -> None:
        self._store.close()

    def _keep(self, part: str, text: str, urgency: float = 0) -> None:
        try:
            row = (part, urgency, text.encode(errors="replace"))
            self._store.execute("INSERT INTO pieces VALUES (?, ?, ?)", row)
        except sqlite3.Error as error:
            raise SafariError(f"cannot keep the report in the temporary folder: {error}") from error

    def _kept(self, part: str) -> Iterator[str]:
        """The most urgent first, and otherwise in the order of arrival."""
        query = "SELECT text FROM pieces WHERE part = ? ORDER BY urgency DESC, rowid"
        return (text.decode() for (text,) in self._store.execute(query, (part,)))
