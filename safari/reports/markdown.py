"""A job summary in GitHub's Markdown, which never outgrows what GitHub accepts."""

from collections.abc import Iterable, Iterator
from typing import Any

from safari.reports.files import Report
from safari.reports.markdown_text import code, prose, row
from safari.reports.summary.batch import Entry
from safari.reports.templates import environment

# In bytes. With the tables of causes, whose rows are few and short, these stay under GitHub's 1 MiB.
_ROOM_FOR_ROWS = 300_000
_ROOM_FOR_DETAILS = 550_000
_ROOM_FOR_ONE_RUN = 50_000
_ROOM_FOR_SKIPS = 30_000

_templates = environment("safari.reports", "")
_templates.globals.update(code=code, prose=prose, row=row)
_macros: Any = _templates.get_template("markdown.jinja").module


class MarkdownReport(Report):
    def _render_run(self, entry: Entry) -> None:
        details = _macros.run_details(entry)
        kept = "".join(_within(details.splitlines(keepends=True), _ROOM_FOR_ONE_RUN))
        self._keep("row", _macros.run_row(entry), entry.urgency)
        self._keep("details", kept if kept == details else kept + _macros.cut_short(), entry.urgency)

    def _render_skip(self, name: str, reason: str) -> None:
        self._keep("skip", row(code(name), prose(reason, 200)))

    def _render(self) -> Iterator[str]:
        rows = list(_within(self._kept("row"), _ROOM_FOR_ROWS))
        details = list(_within(self._kept("details"), _ROOM_FOR_DETAILS))
        yield _macros.report(self.title, self.batch, rows, details)
        if self.batch.skipped:
            yield _macros.skips(self.batch.skipped, list(_within(self._kept("skip"), _ROOM_FOR_SKIPS)))


def _within(pieces: Iterable[str], room: int) -> Iterator[str]:
    for piece in pieces:
        room -= len(piece.encode())
        if room < 0:
            return
        yield piece
