"""JUnit XML. A batch has a test case for each run, and for each skip."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal
from xml.etree.ElementTree import Element, SubElement, tostring
from xml.sax.saxutils import quoteattr

from safari.masking import DEFAULT_MASK, Mask
from safari.reports.files import Report
from safari.reports.summary.batch import Entry
from safari.reports.summary.model import Item
from safari.reports.wording import dotted, inert, whose
from safari.text.excerpts import head_and_tail, one_line

_LONGEST_BODY = 100_000
_DIRECTIVE = re.compile(r"\[(?=\[\w+\|)")  # Jenkins and GitLab obey [[ATTACHMENT|path]] in a case's output


Tag = Literal["failure", "error", "skipped", "system-out"]


@dataclass(frozen=True)
class JUnitCase:
    name: str
    tag: Tag  # "system-out" for a case that passed
    body: str = ""
    message: str = ""  # by default the body's first line
    kind: str | None = None  # of the failure or the error

    def xml(self, title: str) -> str:
        case = Element("testcase", classname=title.replace(" ", "."), name=_safe(self.name))
        inner = SubElement(case, self.tag)
        inner.text = _safe(head_and_tail(self.body, _LONGEST_BODY))
        if self.tag != "system-out":
            inner.set("message", _safe(one_line(self.message or self.body.partition("\n")[0], 500)))
        if self.kind:
            inner.set("type", self.kind)
        return f"    {tostring(case, encoding='unicode')}\n"


def junit_document(title: str, tags: Counter[Tag], cases_xml: Iterable[str]) -> Iterator[str]:
    """`tags` counts the cases, which need not all be in memory."""
    problems = f'failures="{tags["failure"]}" errors="{tags["error"]}"'
    totals = f'name={quoteattr(title)} tests="{tags.total()}" {problems}'
    yield f'<?xml version="1.0" encoding="UTF-8"?>\n<testsuites {totals}>\n'
    yield f'  <testsuite {totals} skipped="{tags["skipped"]}">\n'
    yield from cases_xml
    yield "  </testsuite>\n</testsuites>\n"


class JUnitReport(Report):
    def __init__(self, command: str, mask: Mask = DEFAULT_MASK) -> None:
        super().__init__(command, mask)
        self._tags: Counter[Tag] = Counter()

    def _render_run(self, entry: Entry) -> None:
        self._keep_case(_case_of(entry))

    def _render_skip(self, name: str, reason: str) -> None:
        self._keep_case(JUnitCase(name, "skipped", message=reason))

    def _keep_case(self, case: JUnitCase) -> None:
        self._tags[case.tag] += 1
        self._keep("case", case.xml(self.title))

    def _render(self) -> Iterator[str]:
        return junit_document(self.title, self._tags, self._kept("case"))


def _case_of(entry: Entry) -> JUnitCase:
    outcome, message, body = entry.outcome, entry.summary.line, "\n".join(_lines(entry))
    if outcome.gate_tripped:
        return JUnitCase(entry.name, "failure", body, f"The gate tripped: {message}", "gate")
    if outcome.status in ("error", "inconclusive"):
        kind = outcome.failure.kind if outcome.failure else outcome.status
        return JUnitCase(entry.name, "error", body, message, kind)
    if outcome.gate_undecided:
        return JUnitCase(entry.name, "error", body, f"The gate is undecided: {message}", "inconclusive")
    if entry.summary.is_dry_run:
        return JUnitCase(entry.name, "skipped", message=message)
    return JUnitCase(entry.name, "system-out", body)


def _safe(text: str) -> str:
    return _DIRECTIVE.sub("[ ", inert(text))


def _lines(entry: Entry) -> Iterator[str]:
    summary = entry.summary
    yield from filter(
        None, [dotted(entry.name, entry.details), summary.line, entry.outcome_note, summary.caveat]
    )
    for title, items in summary.sections.items():
        yield f"\n{title}"
        for item in items:
            yield from _item(item)
    yield ""
    yield from (f"{name}: {value}" for name, value in summary.facts.items())
    yield from (f"Warning: {warning}" for warning in entry.outcome.warnings)


def _item(item: Item) -> Iterator[str]:
    if heading := dotted(item.heading, whose(item.party)):
        yield f"{item.label:>3}  {one_line(heading, 1000)}"
    quotes = [f'step {quote.step}: "{one_line(quote.quote, 500)}"' for quote in item.quotes_in_order()]
    quotes += [f'grader: "{one_line(quote.quote, 500)}"' for quote in item.grader_quotes]
    led_to = " → ".join(item.chain())
    showed = f"Showed at step {item.showed_at}" if item.showed_later else ""
    lines = [item.text, *quotes, showed, led_to and f"Led to: {led_to}", item.fix and f"Fix: {item.fix}"]
    yield from (f"     {one_line(line, 2000)}" for line in lines if line)
