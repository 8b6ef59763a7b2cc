"""The pages of `causes` and `compare`: an overview of the result, in front of the viewer with its runs."""

import re
from collections.abc import Iterable
from contextlib import closing
from difflib import SequenceMatcher
from pathlib import Path

from safari.reports.html.report import HtmlReport
from safari.reports.html.run_links import RunLinks, Topic
from safari.reports.summary import causes, compare
from safari.reports.summary.model import Item, Tone
from safari.triage.collection import Collection
from safari.triage.compare_result import TaskChange, VersionComparison
from safari.triage.result import Behaviour, Causes

_WORD_OR_SIGN = re.compile(r"[\w.-]+|.")


def write_triage_page(path: Path, result: Causes | VersionComparison, runs: Collection) -> None:
    links = _cause_links(result, runs) if isinstance(result, Causes) else _comparison_links(result, runs)
    with closing(HtmlReport(result.safari, runs.mask)) as page:
        links.add_runs_to(page)
        page.open_with(
            f"{result.safari}.html",
            "Runs, the failed ones first",
            result=result,
            links=links,
            of_task=runs.of_task,
            task_keys=_task_keys(runs),
            causes=causes,
            compare=compare,
            differences=_differences,
        )
        page.write(path)


def _cause_links(result: Causes, runs: Collection) -> RunLinks:
    def topics(behaviours: Iterable[Behaviour], letter: str, section: str, tone: Tone) -> list[Topic]:
        return [
            Topic(each.id, f"{letter}{n}", section, each.name, tone, each.fix * causes.is_told_in_full(each))
            for n, each in enumerate(behaviours, 1)
        ]

    is_counted = result.method == "counts"
    told = topics(result.causes, "C", "Behaviours counted" if is_counted else "Causes", "bad")
    leads = topics(result.leads, "L", "Leads, not shown to be causes", "doubt")
    examples = [example.run for each in (*result.causes, *result.leads) for example in each.examples]
    links = RunLinks(runs, [*told, *leads], [*examples, *result.unexplained_runs])
    unexplained = runs.failed
    for cause in result.causes:
        unexplained = unexplained & ~runs.found_in[cause.id].runs
    for number in unexplained.nonzero()[0].tolist():
        links.notes[number].lists["unexplained"] = None
    return links


def _comparison_links(result: VersionComparison, runs: Collection) -> RunLinks:
    kinds: list[tuple[str, str, Tone]] = [
        ("causes", "C", "bad"),
        ("findings", "F", "bad"),
        ("habits", "H", "doubt"),
    ]
    topics = {
        change.id: Topic(change.id, f"{letter}{n}", kind.capitalize(), change.name, tone)
        for kind, letter, tone in kinds
        for n, change in enumerate(getattr(result, kind), 1)
    }
    parted = [action.run for task in result.tasks for action in compare.parting(task).values()]
    links = RunLinks(runs, list(topics.values()), parted)
    verdicts = dict.fromkeys(result.unpaired, "unpaired") | {task.task: task.verdict for task in result.tasks}
    keys = _task_keys(runs)
    for task, key in keys.items():
        for version, numbers in zip(("old", "new"), runs.of_task[task], strict=True):
            for number in numbers:
                links.notes[number].figure = f"{version} version"
                links.notes[number].lists |= dict.fromkeys([key, verdicts.get(task, "unchanged")])
    for change in result.tasks:
        _note_parting(change, links, keys[change.task])
    return links


def _task_keys(runs: Collection) -> dict[str, str]:
    return {task: f"T{n}" for n, task in enumerate(runs.of_task, 1)}


def _note_parting(task: TaskChange, links: RunLinks, key: str) -> None:
    sides = compare.parting(task)
    for (version, action), (other, its_action) in zip(sides.items(), reversed(sides.items()), strict=True):
        notes = links.notes[links.number_of(action.run)]
        notes.lists |= {key: action.step, task.verdict: action.step}
        title = f"Parts from the {other} version's run"
        tone: Tone = "bad" if version == "new" else "good"
        text = f"There: {its_action.did}"
        notes.sections[f"Task {task.task}"] = [Item(text, "parts", tone, action.step, title=title)]


def _differences(text: str, other: str) -> list[tuple[str, bool]]:
    """`text` in pieces, each with whether `other` lacks it. Unlike texts have nothing worth marking."""
    words = _WORD_OR_SIGN.findall(text)
    matcher = SequenceMatcher(None, words, _WORD_OR_SIGN.findall(other), autojunk=False)
    if matcher.ratio() < 0.6:
        return [(text, False)]
    changes = matcher.get_opcodes()
    return [("".join(words[start:end]), kind != "equal") for kind, start, end, _, _ in changes if start < end]
