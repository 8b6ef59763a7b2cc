"""Refusing an edit before it costs a run: one that teaches a single task, or makes the prompt too long."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

from safari.fixing.edits import Edit, Edits, Prompt, edited
from safari.masking import Mask
from safari.suites.suite import Task
from safari.text.words import words
from safari.trajectory import LabelledRun

_TOKEN = re.compile(r"\w+(?:[-.,:/@]\w+)*")
_NAME = re.compile(r"(?<=[a-z,] )[A-Z][a-z]+\b")  # inside a sentence
_ANSWER = re.compile(r"(?i)\b(?:expected|answer|wanted)(?: is| was)?[\s:=\"'$]+(\d[\d.,]*\d|\d)")
_SHORTEST_VALUE = 4  # characters; a shorter number, such as a limit of 30 days, is as likely a rule's
_QUOTED_WORDS = 7


class Vetting:
    def __init__(self, prompt: Prompt, cap: int, mask: Mask, material: Mapping[Task, Iterable[LabelledRun]]):
        """`material` has each task of the suite, with any runs of it."""
        self._prompt, self._cap, self._mask = prompt, cap, mask
        self._tasks = list(material)
        self._holders: dict[str, set[str]] = defaultdict(set)  # the ids of the tasks, by value
        self._answers: set[str] = set()
        for task, runs in material.items():
            texts = [task.input]
            for each in runs:
                texts += [step.text for step in each.run.steps if step.role != "system"]
                texts.append(graded := each.labels.grader_log or "")
                self._answers.update(_ANSWER.findall(graded))
            for value in {task.id, *_TOKEN.findall("\n".join(texts)), *_phrases(task.input)}:
                self._holders[value].add(task.id)

    def objection(self, edit: Edit, accepted: Edits) -> str | None:
        current = edited(self._prompt.text, accepted)
        if edit.replaces and (not self._prompt.path or current.count(edit.replaces) != 1):
            return "the passage that it replaces does not stand exactly once in the prompt"
        if edit.text == edit.replaces or (not edit.replaces and edit.text in current):
            return "the prompt says that already"
        if self._mask(edit.text) != edit.text:
            return "it holds a secret"
        if own := next(self._own_values(edit.text), None):
            return own
        if (length := len(edited(current, [edit]))) > self._cap:
            return f"it would take the prompt to {length:,} characters, and --max-length is {self._cap:,}"
        return None

    def _own_values(self, text: str) -> Iterator[str]:
        for task in self._tasks:
            if re.search(rf"(?i)\btask(?: id)?(?: is)?[\s:=#\"'“`]+{re.escape(task.id)}(?![\w-])", text):
                yield f"it names the task {task.id}"
        values = [each for each in _TOKEN.findall(text) if _is_particular(each) or each in self._answers]
        for value in [*values, *_NAME.findall(text), *_phrases(text)]:
            holders = self._holders.get(value, set())
            if len(holders) == 1 and value not in self._prompt.text:
                yield f"it holds “{value}”, which belongs to the task {min(holders)} alone"


def _is_particular(token: str) -> bool:
    """Such as an id, an amount, a date or an address."""
    if token.isdecimal():
        return len(token) >= _SHORTEST_VALUE
    return bool(re.search(r"[\d@]", token))


def _phrases(text: str) -> list[str]:
    said = words(text)
    return [" ".join(said[at : at + _QUOTED_WORDS]) for at in range(len(said) - _QUOTED_WORDS + 1)]
