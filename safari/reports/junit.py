"""JUnit XML, with a test case for each run."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Any, TextIO
from xml.etree.ElementTree import Element, SubElement, tostring
from xml.sax.saxutils import quoteattr

from safari.reports.spool import Spool
from safari.reports.summary.batch import Entry, Tally
from safari.reports.summary.model import Item, chain, dotted
from safari.reports.terminal.console import inert
from safari.results import Outcome
from safari.text.excerpts import head_and_tail, one_line

_LONGEST_BODY = 100_000
_DIRECTIVE = re.compile(r"\[(?=\[\w+\|)")  # Jenkins and GitLab obey [[ATTACHMENT|path]] in a case's output


class JUnitReport:
    def __init__(self, command: str, redact: bool = True) -> None:
        self._tally, self._spool = Tally(command, redact), Spool()
        self._problems: Counter[str] = Counter()

    def add(self, outcome: Outcome[Any]) -> None:
        entry = self._tally.add(outcome)
        case = Element("testcase", classname=self._tally.title.replace(" ", "."), name=inert(entry.name))
        body = _safe(head_and_tail("\n".join(_lines(entry)), _LONGEST_BODY))
        message = _safe(one_line(entry.brief.summary, 500))
        if outcome.gate_tripped:
            SubElement(case, "failure", message=f"The gate tripped: {message}", type="gate").text = body
        elif outcome.status in ("error", "inconclusive"):
            kind = outcome.failure.kind if outcome.failure else outcome.status
            SubElement(case, "error", message=message, type=kind).text = body
        elif getattr(outcome.result, "estimate", None):
            SubElement(case, "skipped", message=message)  # a dry run has not passed
        else:
            SubElement(case, "system-out").text = body
        self._problems[case[0].tag] += 1
        self._spool.add("case", f"    {tostring(case, encoding='unicode')}\n")

    def write(self, file: TextIO) -> None:
        totals = (
            f'name={quoteattr(self._tally.title)} tests="{self._tally.runs}" '
            f'failures="{self._problems["failure"]}" errors="{self._problems["error"]}"'
        )
        file.write(f'<?xml version="1.0" encoding="UTF-8"?>\n<testsuites {totals}>\n')
        file.write(f'  <testsuite {totals} skipped="{self._problems["skipped"]}">\n')
        file.writelines(self._spool.read("case"))
        file.write("  </testsuite>\n</testsuites>\n")

    def close(self) -> None:
        self._spool.close()


def _safe(text: str) -> str:
    return _DIRECTIVE.sub("[ ", inert(text))


def _lines(entry: Entry) -> Iterator[str]:
    brief = entry.brief
    yield from filter(None, [dotted(entry.name, entry.details), brief.summary, brief.caveat])
    for section in brief.sections:
        if not section.is_aside:
            yield f"\n{section.title}"
            for item in section.items:
                yield from _item(item)
    yield ""
    yield from (f"{name}: {value}" for name, value in brief.facts)
    yield from (f"Warning: {warning}" for warning in entry.warnings)


def _item(item: Item) -> Iterator[str]:
    if item.heading:
        yield f"{item.label:>3}  {one_line(item.heading, 1000)}"
    lines = [
        item.text,
        *(f'step {quote.step}: "{one_line(quote.quote, 500)}"' for quote in item.quotes),
        item.led_to and "Led to: " + " → ".join("…" if s is None else str(s) for s in chain(item.led_to, 8)),
        item.fix and f"Fix: {item.fix}",
    ]
    yield from (f"     {one_line(str(line), 2000)}" for line in lines if line)
