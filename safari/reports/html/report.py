"""One self-contained HTML file. Its findings are markup; its script adds the timeline, steps and search."""

import base64
import hashlib
import re
from collections.abc import Iterator, Mapping
from importlib.resources import files
from typing import Any

from safari import __version__
from safari.reports.files import Report
from safari.reports.html.shown_text import as_shown
from safari.reports.summary.batch import Entry
from safari.reports.summary.model import RunSummary
from safari.reports.templates import environment
from safari.results import SCHEMA_VERSION
from safari.text.excerpts import head_and_tail, one_line

_STYLES = ("page.css", "page_run.css", "triage.css", "replay.css")
_SCRIPTS = (
    "page_data.js",
    "page_search.js",
    "page_timeline.js",
    "page_passage.js",
    "page_work.js",
    "page_steps.js",
    "page_run.js",
    "page_list.js",
    "page.js",
)
_PLACE = re.compile(r"\bsteps? (\d{1,9})(?:–\d+)?\b|(?:(?<=\d, )|(?<=\d or ))(\d{1,9})\b")


def _inert_text(value: object) -> object:
    """The filter on every value that a template prints. Markup is a subclass of str, and passes."""
    return as_shown(value) if type(value) is str else value


def _name_tail(name: str, width: int = 44) -> str:
    """The end of a long path, which is where runs differ."""
    tail = name[-width:]
    return name if tail == name else "…" + tail[max(tail.find("/"), 0) :]


def _linked_headline(summary: RunSummary) -> list[tuple[str, int | None]]:
    """The headline in pieces. Each step that it names is a link, if the result is about that step."""
    headline = head_and_tail(summary.headline, 2000)
    steps = {item.step for item in [*summary.items, *(key.example for key in summary.group_keys)]}
    pieces: list[tuple[str, int | None]] = []
    end = 0
    for named in _PLACE.finditer(headline):
        step, goes_on_a_list = int(named[1] or named[2]), named[1] is None
        if step in steps and (
            not goes_on_a_list or (pieces and headline[end : named.start()] in (", ", " or "))
        ):
            pieces += [(headline[end : named.start()], None), (named[0], step)]
            end = named.end()
    return [*pieces, (headline[end:], None)]


def _headline_step(summary: RunSummary) -> int | None:
    """Where a run's page opens: at the step that its headline names, or else at its first fault."""
    steps = [step for _, step in _linked_headline(summary)] + [item.step for item in summary.ranked]
    return next((step for step in steps if step is not None), None)


def _sha256(source: str) -> str:
    return "sha256-" + base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()


_templates = environment("safari.reports.html", "assets", autoescape=True, finalize=_inert_text)
_templates.filters.update(one_line=one_line, head_and_tail=head_and_tail, tail=_name_tail, sha256=_sha256)
_templates.filters.update(linked_headline=_linked_headline, headline_step=_headline_step)
_macros: Any = _templates.get_template("run.html").module


class HtmlReport(Report):
    """The viewer. A command that gives one result for all its runs puts its own overview in front."""

    _overview: Mapping[str, Any] = {"overview": "overview.html", "list_title": "Runs, the most urgent first"}

    def add_entry(self, entry: Entry) -> None:
        self._render_run(entry)

    def open_with(self, template: str, list_title: str, **values: Any) -> None:
        self._overview = {"overview": template, "list_title": list_title, **values}

    def _render_run(self, entry: Entry) -> None:
        sparkline, description, packed = (entry.outcome.attachment or b"\n\n").decode("ascii").split("\n")
        self._keep("row", _macros.row(entry, sparkline, description), entry.urgency)
        self._keep("article", _macros.article(entry, packed), entry.urgency)

    def _render(self) -> Iterator[str]:
        return _templates.get_template("page.html").generate(
            title=self.title,
            version=__version__,
            schema_version=SCHEMA_VERSION,
            style=_read(*_STYLES),
            script=_read(*_SCRIPTS),
            batch=self.batch,
            rows=self._kept("row"),
            articles=self._kept("article"),
            **self._overview,
        )


def _read(*names: str) -> str:
    assets = files("safari.reports.html") / "assets"
    return "\n".join((assets / name).read_text(encoding="utf-8") for name in names)
