"""The JUnit and Markdown files of `causes` and `compare`."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from safari.reports import markdown_text
from safari.reports.junit import JUnitCase, Tag, junit_document
from safari.reports.summary import causes, compare
from safari.reports.templates import environment
from safari.reports.wording import dotted, whose
from safari.storage import write_atomically
from safari.triage.compare_result import VersionComparison
from safari.triage.result import Causes


def write_reports(result: Causes | VersionComparison, junit: Path | None, markdown: Path | None) -> None:
    if junit:
        write_atomically(junit, _junit(result))
    if markdown:
        template = environment("safari.reports", "").get_template(f"{result.safari}.md.jinja")
        helpers = {name: getattr(markdown_text, name) for name in ("code", "prose", "row")}
        write_atomically(markdown, template.render(result=result, causes=causes, compare=compare, **helpers))


def _junit(result: Causes | VersionComparison) -> str:
    cases = list(_cause_cases(result) if isinstance(result, Causes) else _comparison_cases(result))
    cases += [JUnitCase(error.path, "error", error.line, kind=error.kind) for error in result.errors]
    if result.reason:
        cases.append(JUnitCase("conclusive", "error", result.reason, kind="inconclusive"))
    title, tags = f"safari {result.safari}", Counter(case.tag for case in cases)
    return "".join(junit_document(title, tags, (case.xml(title) for case in cases)))


def _tag(has_failed: bool | None) -> Tag:
    return "failure" if has_failed else "system-out"


def _cause_cases(result: Causes) -> Iterator[JUnitCase]:
    yield JUnitCase("summary", "system-out", f"{causes.headline(result)}\n{causes.run_totals(result)}")
    new_causes = {cause.id for cause in result.causes if cause.is_new}
    for cause in causes.all_but_leads(result):
        lines = [dotted(cause.name, whose(cause.party))]
        for side in causes.columns(result):
            lines.append(f"{causes.column_title(side)}: {causes.fraction(getattr(cause, side))}")
        if cause.not_graded.count:
            lines.append(f"not graded: {causes.fraction(cause.not_graded)}")
        for example in cause.examples:
            lines += [
                causes.place(example),
                *(f'  grader: "{each.quote}"' for each in example.grader_evidence),
            ]
        lines.append(f"Try: {cause.fix}")
        if check := causes.check_in_words(cause):
            lines.append(f"Check: {check}")
        yield JUnitCase(cause.id, _tag(result.gate_tripped and cause.id in new_causes), "\n".join(lines))


def _comparison_cases(result: VersionComparison) -> Iterator[JUnitCase]:
    """A regressed task fails only with the gate, as a few are to be expected by chance."""
    headline, _ = compare.headline(result)
    figures = (f"{name}: {line}" for name, line in compare.figures(result).items())
    notes = compare.closing_lines(result)
    yield JUnitCase("pass rate", _tag(result.gate_tripped), "\n".join([headline, *figures, *notes]))
    for task in result.tasks:
        sides = (f"{side}: {compare.place(each)}: {each.did}" for side, each in compare.parting(task).items())
        lines = [f"{task.verdict} {compare.trials(task)}".strip(), *sides]
        yield JUnitCase(
            task.task, _tag(result.gate_tripped and task.verdict == "regressed"), "\n".join(lines)
        )
