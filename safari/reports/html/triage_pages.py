"""The pages of `causes` and `compare`: an overview of the result, in front of the viewer with its runs."""

import re
from collections import Counter
from contextlib import closing
from difflib import SequenceMatcher
from pathlib import Path

from safari.reports.html.report import HtmlReport
from safari.reports.html.run_links import RunLinks, Topic
from safari.reports.summary import causes, compare
from safari.reports.summary.model import Item, Tone
from safari.triage.collection import Collection
from safari.triage.compare_result import TaskChange, VersionComparison
from safari.triage.result import Causes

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
    """Shared faults are labelled S1 and on, the agent's own causes C1, and leads L1."""
    own_title = "Behaviours counted" if result.method == "counts" else "Causes"
    parts = [("S", title, faults) for title, faults in causes.sections(result)]
    parts += [
        ("L" if title else "C", title or own_title, list(part)) for title, part in causes.ranked(result)
    ]
    topics, named = [], list(result.unexplained_runs)
    counted: Counter[str] = Counter()
    for letter, section, behaviours in parts:
        for each in behaviours:
            counted[letter] += 1
            label, fix = f"{letter}{counted[letter]}", each.fix if causes.is_told_in_full(each) else ""
            tone: Tone = "doubt" if each.doubt else "bad"
            topics.append(Topic(each.id, label, section, each.name, tone, fix, each.party))
            named += [example.run for example in each.examples]
    links = RunLinks(runs, topics, named)
    for number in runs.unexplained:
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
