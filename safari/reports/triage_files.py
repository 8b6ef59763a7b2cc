"""The JUnit, Markdown and HTML files of `causes` and `compare`."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from safari.reports import markdown_text
from safari.reports.junit import _safe
from safari.reports.summary import causes, compare
from safari.reports.templates import environment
from safari.storage import write_atomically
from safari.triage.compare_result import VersionComparison
from safari.triage.result import Causes

Case = tuple[str, str, str]  # its name, the tag inside it, and its text


def write_reports(
    result: Causes | VersionComparison, junit: Path | None, markdown: Path | None, html: Path | None
) -> None:
    if junit:
        write_atomically(junit, _junit(result))
    if markdown:
        template = environment("safari.reports", "").get_template(f"{result.safari}.md.jinja")
        helpers = {name: getattr(markdown_text, name) for name in ("code", "prose", "row")}
        write_atomically(markdown, template.render(result=result, causes=causes, compare=compare, **helpers))
    if html:
        from safari.reports.html.triage_pages import triage_page

        write_atomically(html, triage_page(result))


def _junit(result: Causes | VersionComparison) -> str:
    cases = [
        *(_cause_cases(result) if isinstance(result, Causes) else _comparison_cases(result)),
        *((error.path, "error", error.line) for error in result.errors),
        *([("conclusive", "error", result.reason)] if result.reason else []),
    ]
    tags = Counter(tag for _, tag, _ in cases)
    totals = {"tests": len(cases), "failures": tags["failure"], "errors": tags["error"]}
    attributes = {"name": f"safari {result.safari}"} | {key: str(value) for key, value in totals.items()}
    root = Element("testsuites", attributes)
    suite = SubElement(root, "testsuite", attributes)
    for name, tag, text in cases:
        case = SubElement(suite, "testcase", classname=f"safari.{result.safari}", name=_safe(name))
        message = {} if tag == "system-out" else {"message": _safe(text.partition("\n")[0])}
        SubElement(case, tag, message).text = _safe(text)
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, encoding="unicode")}\n'


def _cause_cases(result: Causes) -> Iterator[Case]:
    yield "summary", "system-out", f"{causes.headline(result)}\n{causes.run_totals(result)}"
    for cause in result.causes:
        counts = (
            f"{causes.column_title(s)}: {causes.fraction(getattr(cause, s))}" for s in causes.columns(result)
        )
        lines = [cause.name, *counts, *map(causes.place, cause.examples), f"Try: {cause.fix}"]
        yield cause.id, "failure" if result.gate_tripped and cause.is_new else "system-out", "\n".join(lines)


def _comparison_cases(result: VersionComparison) -> Iterator[Case]:
    """A regressed task fails only with the gate, as a few are to be expected by chance."""
    tag = "failure" if result.gate_tripped else "system-out"
    figures = (f"{name}: {line}" for name, line in compare.figures(result).items())
    yield "pass rate", tag, "\n".join([compare.headline(result)[0], *figures])
    for task in result.tasks:
        sides = (f"{side}: {compare.place(each)}: {each.did}" for side, each in compare.parting(task).items())
        lines = [f"{task.verdict} {compare.trials(task)}".strip(), *sides]
        yield task.task, tag if task.verdict == "regressed" else "system-out", "\n".join(lines)
