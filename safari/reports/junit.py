"""JUnit XML, with a test case for each run, and for each skip."""

import re
from collections import Counter
from collections.abc import Iterator
from xml.etree.ElementTree import Element, SubElement, tostring
from xml.sax.saxutils import quoteattr

from safari.masking import DEFAULT_MASK, Mask
from safari.reports.files import Report
from safari.reports.summary.batch import Entry
from safari.reports.summary.model import Item
from safari.reports.wording import dotted, inert
from safari.text.excerpts import head_and_tail, one_line

_LONGEST_BODY = 100_000
_DIRECTIVE = re.compile(r"\[(?=\[\w+\|)")  # Jenkins and GitLab obey [[ATTACHMENT|path]] in a case's output


class JUnitReport(Report):
    def __init__(self, command: str, mask: Mask = DEFAULT_MASK) -> None:
        super().__init__(command, mask)
        self._tags: Counter[str] = Counter()

    def _render_run(self, entry: Entry) -> None:
        outcome = entry.outcome
        case = self._case(entry.name)
        body = _safe(head_and_tail("\n".join(_lines(entry)), _LONGEST_BODY))
        message = _safe(one_line(entry.summary.line, 500))
        if outcome.gate_tripped:
            SubElement(case, "failure", message=f"The gate tripped: {message}", type="gate").text = body
        elif outcome.status in ("error", "inconclusive"):
            kind = outcome.failure.kind if outcome.failure else outcome.status
            SubElement(case, "error", message=message, type=kind).text = body
        elif entry.summary.is_dry_run:
            SubElement(case, "skipped", message=message)
        else:
            SubElement(case, "system-out").text = body
        self._keep_case(case)

    def _render_skip(self, name: str, reason: str) -> None:
        case = self._case(name)
        SubElement(case, "skipped", message=_safe(one_line(reason, 500)))
        self._keep_case(case)

    def _case(self, name: str) -> Element:
        return Element("testcase", classname=self.title.replace(" ", "."), name=inert(name))

    def _keep_case(self, case: Element) -> None:
        self._tags[case[0].tag] += 1
        self._keep("case", f"    {tostring(case, encoding='unicode')}\n")

    def _render(self) -> Iterator[str]:
        problems = f'failures="{self._tags["failure"]}" errors="{self._tags["error"]}"'
        totals = f'name={quoteattr(self.title)} tests="{self._tags.total()}" {problems}'
        yield f'<?xml version="1.0" encoding="UTF-8"?>\n<testsuites {totals}>\n'
        yield f'  <testsuite {totals} skipped="{self._tags["skipped"]}">\n'
        yield from self._kept("case")
        yield "  </testsuite>\n</testsuites>\n"


def _safe(text: str) -> str:
    return _DIRECTIVE.sub("[ ", inert(text))


def _lines(entry: Entry) -> Iterator[str]:
    summary = entry.summary
    yield from filter(None, [dotted(entry.name, entry.details), summary.line, summary.caveat])
    for title, items in summary.sections.items():
        yield f"\n{title}"
        for item in items:
            yield from _item(item)
    yield ""
    yield from (f"{name}: {value}" for name, value in summary.facts.items())
    yield from (f"Warning: {warning}" for warning in entry.outcome.warnings)


def _item(item: Item) -> Iterator[str]:
    if item.heading:
        yield f"{item.label:>3}  {one_line(item.heading, 1000)}"
    quotes = [f'step {quote.step}: "{one_line(quote.quote, 500)}"' for quote in item.quotes_in_order()]
    led_to = " → ".join(item.chain())
    lines = [item.text, *quotes, led_to and f"Led to: {led_to}", item.fix and f"Fix: {item.fix}"]
    yield from (f"     {one_line(line, 2000)}" for line in lines if line)
