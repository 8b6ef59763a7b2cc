"""One self-contained HTML file. Its findings are markup; its script adds the timeline, steps and search."""

import base64
import hashlib
from importlib.resources import files
from string import Template
from typing import Any, TextIO

from safari import __version__
from safari.reports.html.markup import markup, run_article, run_row, summary
from safari.reports.html.run_data import page_data, unpack
from safari.reports.spool import Spool
from safari.reports.summary.batch import Tally
from safari.results import SCHEMA_VERSION, Outcome

__all__ = ["HtmlReport", "page_data"]

_STYLES = ("page.css", "page_run.css")
_SCRIPTS = ("page_data.js", "page_timeline.js", "page_steps.js", "page_run.js", "page.js")
_PIECES = "<!-- pieces -->"  # where the rows go in page.html, and then the articles


class HtmlReport:
    def __init__(self, command: str, redact: bool = True) -> None:
        self._tally, self._spool = Tally(command, redact), Spool()

    def add(self, outcome: Outcome[Any]) -> None:
        entry = self._tally.add(outcome)
        spark, packed = unpack(outcome.attachment)
        self._spool.add("row", run_row(entry, self._tally.groups_of(entry), spark) + "\n", entry.urgency)
        self._spool.add("article", run_article(entry, packed), entry.urgency)

    def write(self, file: TextIO) -> None:
        style, script = _read(*_STYLES), _read(*_SCRIPTS)
        values = {
            "title": markup(self._tally.title),
            "version": __version__,
            "schema_version": SCHEMA_VERSION,
            "style": style,
            "style_hash": _digest(style),
            "script": script,
            "script_hash": _digest(script),
            "summary": markup(summary(self._tally)),
        }
        top, middle, end = (Template(part).substitute(values) for part in _read("page.html").split(_PIECES))
        file.write(top)
        file.writelines(self._spool.read("row"))
        file.write(middle)
        file.writelines(self._spool.read("article"))
        file.write(end)

    def close(self) -> None:
        self._spool.close()


def _read(*names: str) -> str:
    return "\n".join(
        files("safari.reports.html").joinpath("assets", name).read_text(encoding="utf-8") for name in names
    )


def _digest(source: str) -> str:
    return "sha256-" + base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()
