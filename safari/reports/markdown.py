"""A job summary in GitHub's Markdown, which never outgrows what GitHub accepts."""

from collections.abc import Iterable, Iterator
from typing import Any, TextIO

from safari.reports.markdown_text import code, prose, row
from safari.reports.spool import Spool
from safari.reports.summary.batch import Entry, Tally, ThemeGroup
from safari.reports.summary.model import Item, chain, dotted
from safari.reports.terminal.console import count
from safari.results import Outcome

# In bytes. With the tables of causes, whose rows are few and short, these stay under GitHub's 1 MiB.
_ROOM_FOR_ROWS = 300_000
_ROOM_FOR_DETAILS = 550_000
_ROOM_FOR_ONE_RUN = 50_000
_MOST_GROUPS = 20
_MOST_UNFOLDED = 25
_ELSEWHERE = "`--json` and `--html` have everything."


class MarkdownReport:
    def __init__(self, command: str, redact: bool = True) -> None:
        self._tally, self._spool = Tally(command, redact), Spool()

    def add(self, outcome: Outcome[Any]) -> None:
        entry = self._tally.add(outcome)
        brief = entry.brief
        cells = row(_status(entry), code(entry.name), prose(dotted(brief.figure, brief.headline), 240))
        blocks = list(_details(entry))
        kept = list(_within(blocks, _ROOM_FOR_ONE_RUN))
        if len(kept) < len(blocks):
            kept.append(f"\n*The rest of this run is left out, for length.* {_ELSEWHERE}\n\n")
        self._spool.add("row", cells, entry.urgency)
        self._spool.add("details", "".join(kept), entry.urgency)

    def write(self, file: TextIO) -> None:
        tally = self._tally
        file.write(f"## {tally.title}\n\n")
        if tally.runs == 1:
            file.writelines(self._spool.read("details"))
            return
        counts = [f"{status}: {runs:,}" for status, _, runs in tally.statuses()]
        gate = f"**{tally.tripped:,} tripped the gate**" if tally.tripped else None
        file.write(dotted(f"**{count(tally.runs, 'run')}**", gate, *counts, prose(tally.spent)) + "\n\n")
        for kind, groups in tally.tables().items():
            file.writelines(_groups(kind, groups, tally.ungrouped))
        if tally.runs:
            file.writelines(self._runs())

    def close(self) -> None:
        self._spool.close()

    def _runs(self) -> Iterator[str]:
        runs = self._tally.runs
        rows = list(_within(self._spool.read("row"), _ROOM_FOR_ROWS))
        details = list(_within(self._spool.read("details"), _ROOM_FOR_DETAILS))
        header = [row("Result", "Run", "Summary"), row("---", "---", "---")]
        yield from ["### Runs, the most urgent first\n\n", *header, *rows[:_MOST_UNFOLDED], "\n"]
        if rest := rows[_MOST_UNFOLDED:]:
            yield from _folded(count(len(rest), "more run"), [*header, *rest])
        yield from _folded(f"Details of {count(len(details), 'run')}", details)
        missing = {"the rows": runs - len(rows), "the details": runs - len(details)}
        if left_out := [f"{what} of {count(n, 'less urgent run')}" for what, n in missing.items() if n]:
            yield f"**Left out, to stay within GitHub's 1 MiB:** {', and '.join(left_out)}. {_ELSEWHERE}\n"


def _within(pieces: Iterable[str], room: int) -> Iterator[str]:
    for piece in pieces:
        room -= len(piece.encode())
        if room < 0:
            return
        yield piece


def _folded(summary: str, pieces: list[str]) -> list[str]:
    return [f"<details><summary>{summary}</summary>\n\n", *pieces, "\n</details>\n\n"]


def _status(entry: Entry) -> str:
    status = f"**{entry.brief.status}**" if entry.brief.tone in ("bad", "open") else entry.brief.status
    return dotted("❌ **Gate tripped**" if entry.gate_tripped else None, status)


def _groups(kind: str, groups: list[ThemeGroup], ungrouped: int) -> Iterator[str]:
    yield f"### {kind}\n\n" + row("Runs", "What", "Example") + row("--:", "---", "---")
    for group in groups[:_MOST_GROUPS]:
        theme = group.theme
        where = code(group.run_name, 200) + ("" if theme.step is None else f" step {theme.step}")
        name = dotted("**New**" if theme.is_new else None, prose(theme.name, 200))
        yield row(f"{group.runs:,}", name, dotted(where, prose(theme.example, 200)))
    if rest := groups[_MOST_GROUPS:]:
        others = f"*{'over ' * bool(ungrouped)}{count(len(rest), 'other')}*"
        yield row(f"{sum(group.runs for group in rest) + ungrouped:,}", others, "")
    yield "\n"


def _details(entry: Entry) -> Iterator[str]:
    brief = entry.brief
    yield f"#### {dotted(code(entry.name), prose(entry.details))}\n\n"
    yield dotted(_status(entry), brief.figure, prose(brief.headline)) + "\n\n"
    if brief.caveat:
        yield f"> {prose(brief.caveat)}\n\n"
    for section in brief.sections:
        if not section.is_aside:
            yield f"**{section.title}**\n\n"
            yield from map(_item, section.items)
            yield "\n"
    if brief.facts:
        yield "<br>".join(f"**{name}:** {prose(value)}" for name, value in brief.facts) + "\n\n"
    yield from (f"> **Warning:** {prose(warning)}\n\n" for warning in entry.warnings)


def _item(item: Item) -> str:
    label = item.label and f"**{item.label}**"
    opening = "<br>".join(filter(None, [dotted(label, prose(item.heading)), prose(item.text)]))
    lines = [f"step {quote.step}: {code(quote.quote)}" for quote in item.quotes]
    if item.led_to:
        lines.append("Led to " + " → ".join("…" if s is None else str(s) for s in chain(item.led_to, 8)))
    if item.fix:
        lines.append(f"Fix: {prose(item.fix)}")
    indent = "  " if opening else ""
    return (opening and f"- {opening}\n") + "".join(f"{indent}- {line}\n" for line in lines)
