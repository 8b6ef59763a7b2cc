"""Having the judge count behaviours in a sample of runs."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from heapq import nsmallest
from itertools import zip_longest

import numpy as np

from safari.judging import engine
from safari.judging.rubric import Question, Rubric
from safari.judging.verdicts import MAX_UNKNOWN, Answer, Judgement
from safari.llm.client import Client
from safari.masking import Mask
from safari.trajectory import Run
from safari.triage.cause_list import KnownCause
from safari.triage.collection import Collection, FoundIn
from safari.triage.contrast import Flags, Numbers
from safari.triage.describing import example
from safari.triage.model_stages import Stages
from safari.triage.result import CauseExample

_TRIALS_AT_A_TIME = 2  # one to suggest a behaviour, and one to test it on


def sample_of(runs: Collection, among: Flags, size: int) -> list[int]:
    """Two trials of each task before any task's third, so that a few tasks cannot fill the sample.

    Chosen by hashes of the task and the text, so that tomorrow's sample holds the same runs.
    """
    tasks, keys = runs.tasks, []
    trials: Counter[int] = Counter()
    for fingerprint, number in sorted((e.fingerprint, e.number) for e in runs.entries() if among[e.number]):
        task = tasks[number]
        keys.append((trials[task] // _TRIALS_AT_A_TIME, max(task, 0), fingerprint, number))
        trials[task] += 1
    return [number for *_, number in nsmallest(size, keys)]


def ask(
    run: Run, causes: Sequence[KnownCause], client: Client, mask: Mask, dry_run: bool = False
) -> Judgement:
    rubric = Rubric(tuple(Question(cause.question or "") for cause in causes))
    judgement = engine.judge(run, rubric, client, engine.JudgeSettings(mask=mask, dry_run=dry_run))
    return replace(judgement, warnings=())  # they are about its score, which is not used


class Verdicts:
    """The judge's answers, by cause and run."""

    def __init__(self, stages: Stages, *samples: Sequence[int]) -> None:
        self._stages, self._size = stages, len(stages.runs)
        # In turn, so that a budget that runs out has been spent on every side alike.
        self.sample = [number for row in zip_longest(*samples) for number in row if number is not None]
        self.answers: dict[str, dict[int, Answer]] = {}

    def count(self, causes: Sequence[KnownCause]) -> None:
        if causes:
            work = partial(ask, causes=causes, mask=self._stages.runs.settings.mask)
            judged = self._stages.each(self.sample, work)
            for place, cause in enumerate(causes):
                self.answers[cause.id] = {number: each.answers[place] for number, each in judged.items()}

    def shown(self, cause_id: str) -> Flags:
        return self._with(cause_id, "no")

    def steps(self, cause_id: str) -> Numbers:
        """For each run, the step that the judge quoted, or else 0."""
        steps = np.zeros(self._size, np.intp)
        for number, answer in self.answers[cause_id].items():
            steps[number] = answer.evidence[0].step if answer.evidence else 0
        return steps

    def found_in(self, cause_id: str) -> FoundIn:
        def example_in(number: int) -> CauseExample:
            answer = self.answers[cause_id][number]
            step = answer.evidence[0].step if answer.evidence else None
            return example(self._stages.runs, number, step, answer.explanation, answer.evidence)

        return FoundIn(self.shown(cause_id), example_in)

    def decided(self, cause_id: str) -> Flags:
        return self._with(cause_id, "no") | self._with(cause_id, "yes")

    def doubt(self) -> str | None:
        """Why the counts cannot be relied on, if so."""
        for cause_id, answers in self.answers.items():
            if spent := next((each for each in answers.values() if each.cause == "budget"), None):
                return spent.explanation
            if (missing := len(self.sample) - self.decided(cause_id).sum()) > MAX_UNKNOWN * len(self.sample):
                return f"The judge gave no verdict on {cause_id} for {missing} of {len(self.sample)} runs."
        return None

    def _with(self, cause_id: str, verdict: str) -> Flags:
        flags = np.zeros(self._size, bool)
        flags[[number for number, each in self.answers[cause_id].items() if each.verdict == verdict]] = True
        return flags
