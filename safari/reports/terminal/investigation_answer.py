"""One run's findings and faults in the terminal."""

from collections import Counter
from collections.abc import Iterator

from rich.console import RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from safari.reports.summary.investigation import (
    AGAINST,
    ANSWER,
    FINDINGS,
    GUESSES,
    LEAD,
    NO_FINDING,
    PROOF,
    RULE,
    SUCCESS,
    WORK,
    either,
)
from safari.reports.summary.model import Item, RunSummary
from safari.reports.terminal.console import plain, styled_line
from safari.reports.terminal.layout import hanging, inconclusive, joined
from safari.reports.wording import count

_FINDINGS_SHOWN, _NOTES_SHOWN = 10, 3
_LIKELY = 0.03  # a fault of lower confidence is only named, on the "Unlikely" line
_DRAWN_APART = (ANSWER, FINDINGS, GUESSES, PROOF, RULE, WORK)


def answer_of(status: str, summary: RunSummary) -> Iterator[RenderableType]:
    """Its blocks, with a blank line between them."""
    sections, request = summary.sections, summary.facts.get("Request")
    blocks: list[list[RenderableType]] = [
        [hanging([("Request", styled_line(request, 300))])] if request else [],
        [styled_line(answer.text, 2000, "bold") for answer in sections.get(ANSWER, [])],
        list(_findings(sections[FINDINGS])) if FINDINGS in sections else [],
        [*_conclusion(status, summary), *_ranking(status, summary), *_notes(summary)],
        [_section(WORK, sections[WORK])] if WORK in sections else [],
    ]
    for number, block in enumerate(filter(None, blocks)):
        yield from [Text(), *block] if number else block


def _conclusion(status: str, summary: RunSummary) -> Iterator[RenderableType]:
    has_findings, guesses = FINDINGS in summary.sections, summary.sections.get(GUESSES, [])
    if status == "suspects" and not has_findings:
        hint = f" If it failed, look first at {either(guesses)}, or add a model." if guesses else ""
        yield Text.assemble((NO_FINDING, "bold"), hint)
    elif status == "suspects" and guesses:
        yield hanging([("Guesses  ", Text(f"If that does not explain it, look at {either(guesses)}."))])
    elif status == "no_fault":
        yield Text(summary.caveat, "bold") if has_findings else Text(summary.headline, "bold green")
    elif status == "not_the_agent":
        yield joined(Text("Not the agent's doing", "bold yellow"), Text("evidence checked", "green"))
        yield from (styled_line(summary.headline, 1000), _quotes(summary.sections[PROOF][0]))
    elif status == "inconclusive":
        yield inconclusive(summary.headline)
        if summary.ranked:
            yield Text(f"{LEAD}:", "yellow")
    elif status == "attributed" and has_findings:
        yield Text("The model's answer", "bold")


def _ranking(status: str, summary: RunSummary) -> Iterator[RenderableType]:
    faults, rule = summary.ranked, "".join(item.text for item in summary.sections.get(RULE, []))
    likely = [fault for fault in faults if fault.position == 1 or fault.confidence >= _LIKELY]
    yield from (_fault(rank, fault, rule) for rank, fault in enumerate(likely, 1))
    guesses = [] if status == "suspects" else summary.sections.get(GUESSES, [])
    if unlikely := [*faults[len(likely) :], *guesses]:
        yield hanging([("Unlikely ", Text(", ".join(fault.place for fault in unlikely), "dim"))])


def _notes(summary: RunSummary) -> Iterator[RenderableType]:
    for title, items in summary.sections.items():
        if title not in _DRAWN_APART and not items[0].position:
            yield _section(title, items)
    if votes := summary.facts.get("Votes"):
        yield hanging([("Votes    ", plain(votes))])


def _findings(findings: list[Item]) -> Iterator[RenderableType]:
    yield Text(count(len(findings), "finding"), "bold")
    fixes: set[str] = set()  # each is said once
    for number, finding in enumerate(findings[:_FINDINGS_SHOWN]):
        body: list[RenderableType] = [styled_line(finding.text, 1000)]
        if finding.quotes or finding.grader_quotes:
            body.append(_quotes(finding, 4))
        if finding.fix and finding.fix not in fixes:
            body.append(hanging([("Fix", styled_line(finding.fix, 1000))]))
        fixes.add(finding.fix)
        if number:
            yield Text()
        heading = [Text(finding.place, "bold red"), styled_line(finding.title, style="bold")]
        if finding.party not in (None, "agent"):
            heading.append(Text(f"the {finding.party}'s fault", "yellow"))
        yield Text("  ") + joined(*heading)
        yield from (Padding(part, (0, 0, 0, 4)) for part in body)
    if rest := findings[_FINDINGS_SHOWN:]:
        kinds = ", ".join(f"{title} ({n:,})" for title, n in Counter(one.title for one in rest).most_common())
        yield plain(f"\n  and {len(rest):,} more, which --json lists: {kinds}", "dim")


def _fault(rank: int, fault: Item, rule: str) -> Table:
    title = joined(
        Text(fault.place, "bold red" if rank == 1 else "bold"),
        styled_line(fault.agent, 60, "cyan"),
        Text(fault.title),
        Text(fault.remark, "dim"),
        Text("evidence checked", "green") if fault.tone == "bad" else Text("unchecked", "yellow"),
    )
    rows: list[tuple[str, RenderableType]] = [(str(rank), title), ("", styled_line(fault.text, 1000))]
    if fault.quotes or fault.grader_quotes:
        rows.append(("", _quotes(fault, None if rank == 1 else 2)))
    showed = "" if fault.showed_at in (None, fault.step) else f"at step {fault.showed_at}"
    after = {"Rule": rule, "Showed": showed, "Led to": " → ".join(fault.chain()), "Fix": fault.fix}
    if rank == 1 and any(after.values()):
        rows.append(("", hanging((name, styled_line(text, 1000)) for name, text in after.items() if text)))
    return hanging(rows)


def _quotes(item: Item, most: int | None = None) -> Table:
    places = [(str(quote.step), quote.quote or "(empty)") for quote in item.quotes_in_order(most)]
    places += [("grader", quote.quote) for quote in item.grader_quotes[:most]]
    rows = (
        (f"  {place}", Text.assemble('"', styled_line(quote, 240), '"', style="green"))
        for place, quote in places
    )
    return hanging(rows, right=True)


def _section(title: str, items: list[Item]) -> Table:
    """A section other than the faults. By default it is a short list, as "Ruled out" is."""
    if title == SUCCESS:
        return _quotes(items[0])
    if title == AGAINST:
        sides = [(side.title, styled_line(side.text, 400)) for side in items[1:]]
        return hanging([(title, styled_line(items[0].text)), *([("", hanging(sides))] if sides else [])])
    lines = [
        styled_line(": ".join(filter(None, [item.heading, item.text])), 400) for item in items[:_NOTES_SHOWN]
    ]
    if rest := items[_NOTES_SHOWN:]:
        lines.append(Text(f"and {len(rest)} more", "dim"))
    return hanging([(title, Text("\n").join(lines))])
