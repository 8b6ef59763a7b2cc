"""The search for edits: study the failures, screen what is proposed, put the best on trial, and go on."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from safari.fixing.edits import Edit, Edits
from safari.fixing.result import Outcome, Status, TriedEdit
from safari.fixing.screening import MOST_TRIES, Screening, screen
from safari.fixing.split import split
from safari.fixing.subject import Case, Study, Subject
from safari.fixing.trial import Trial, broke, rate_between
from safari.optimizing.generation import NoAnswer
from safari.suites.runner import TaskRun
from safari.suites.suite import Task
from safari.triage.paired import PassRate
from safari.triage.result import RunCount

_progress = logging.getLogger("safari.progress")

ERROR_RATE = 0.05  # the chance that any edit is accepted which does not help, however many are tried
_MOST_FIRST_TRIALS = 3
_FOR_FIRST_RUNS, _FOR_SCREENING = 0.1, 0.125  # shares of the room
_MOST_FRUITLESS_ROUNDS = 2


@dataclass(frozen=True)
class Proposal:
    edits: Edits
    objection: str = ""  # why no edit to the prompt would help


Propose = Callable[[Study, Edits, Sequence[TriedEdit]], Proposal]  # from the accepted edits, and all tried
Vet = Callable[[Edit, Edits], str | None]  # why an edit is refused, on top of the accepted ones


def first_trials(tasks: int, room: int) -> int:
    return max(1, min(_MOST_FIRST_TRIALS, int(room * _FOR_FIRST_RUNS / tasks)))


def first_runs(subject: Subject, tasks: Sequence[Task]) -> list[TaskRun]:
    """A few trials of each task, and one or two more if none has failed yet."""
    planned = first_trials(len(tasks), subject.room)
    runs: list[TaskRun] = []
    for trial in range(_MOST_FIRST_TRIALS):
        if trial < planned or (all(run.passed for run in runs) and subject.room >= len(tasks)):
            runs += subject.run([(task, ()) for task in tasks], "running the suite")
    return runs


class Search:
    def __init__(self, subject: Subject, tasks: Sequence[Task], runs: Sequence[TaskRun], vet: Vet) -> None:
        self._subject, self._vet = subject, vet
        self._first_study = subject.study(runs)  # by code alone, so it may cover all tasks
        self.split = split(tasks, self._first_study)
        self.runs = list(runs)  # the latest, which were made with the accepted edits
        self.accepted: Edits = ()
        self.tried: list[TriedEdit] = []
        self.trials: list[Trial] = []  # of the accepted edits
        self.unfinished: str | None = None  # why the search was cut short
        self._dead_end: str | None = None  # why there is nothing to try
        self._error_left = ERROR_RATE

    def run(self, own: Sequence[Edit], propose: Propose | None) -> None:
        """The user's `own` edits come first."""
        waiting, fruitless = list(own), 0
        while fruitless < _MOST_FRUITLESS_ROUNDS and (waiting or propose) and (study := self._study(waiting)):
            edits = waiting or (self._proposed(propose, study) if propose else [])
            if not edits:
                break
            accepted = len(self.accepted)
            left = self._round(study, edits)
            waiting = [edit for edit in left if edit.is_users]
            fruitless = 0 if len(self.accepted) > accepted else fruitless + 1
        for edit in waiting if self.accepted else ():
            why = self.unfinished or "nothing was left to mend"
            self._note(edit, "undecided", f"it was not tried, as {why}")

    @property
    def conclusion(self) -> tuple[Status, str | None]:
        if self.accepted:
            return "fixed", self.unfinished
        open_ones = (each for each in self.tried if each.outcome in ("unproven", "undecided"))
        if best := min(open_ones, key=lambda each: each.outcome != "unproven", default=None):
            return "inconclusive", f"an edit is neither accepted nor ruled out: {best.reason}"
        if self.tried:
            ended = f", and the search ended as {self.unfinished}" if self.unfinished else ""
            return "no_fix", f"no edit was shown to help{ended}"
        return ("inconclusive", self.unfinished) if self.unfinished else ("no_fix", self._dead_end)

    @property
    def pass_rate(self) -> PassRate | None:
        """From the runs with no edit in the first accepted trial, to those with all of them in the last."""
        if not self.trials:
            rates = (each.pass_rate for each in self.tried if each.pass_rate)
            return max(rates, key=lambda rate: rate.difference, default=None)
        tasks = self.split.held_out
        return rate_between(self.trials[0].counted("old", tasks), self.trials[-1].counted("new", tasks))

    def _study(self, waiting: Sequence[Edit]) -> Study | None:
        """Of the suggesting tasks alone. None where there is no use in another round."""
        failed = [run for run in self.runs if run.passed is False]
        ungraded = [run for run in self.runs if run.passed is None]
        if self._subject.stopped:
            self.unfinished = self._subject.stopped
        elif not failed and ungraded and not self.accepted:
            self.unfinished = f"no run failed, and {len(ungraded)} were not graded, as {ungraded[0].reason}"
        elif not failed:
            self._dead_end = f"there is nothing to mend: all {len(self.runs) - len(ungraded)} runs passed"
        elif not self._first_study.failures:
            faults = " ".join(f"{each.name} ({each.party}). {each.fix}" for each in self._first_study.outside)
            self._dead_end = f"the failures are not the agent's doing. {faults}"
        elif not self._has_room():
            self.unfinished = "--max-replays left too few runs to test another edit"
        else:
            study = self._subject.study([run for run in self.runs if run.task in self.split.suggesting])
            self._dead_end = "the tasks that may suggest an edit show no fault of the agent's"
            return study if study.failures or waiting else None
        return None

    def _proposed(self, propose: Propose, study: Study) -> list[Edit]:
        try:
            proposal = propose(study, self.accepted, self.tried)
        except NoAnswer as error:
            self.unfinished = f"the model proposed nothing: {error}"
            return []
        if not proposal.edits and not self.tried:
            self._dead_end = f"the model sees no edit to the prompt that would help. {proposal.objection}"
        return list(proposal.edits)

    def _round(self, study: Study, edits: Sequence[Edit]) -> list[Edit]:
        """It ends with the first edit that is accepted. Gives those that are then still to be tested."""
        screened = self._screened(study, edits)
        ranked = sorted(screened, key=lambda edit: -screened[edit].share)
        for place, edit in enumerate(ranked, 1):
            if self._judged(edit, screened[edit]):
                return ranked[place:]
        return []

    def _screened(self, study: Study, edits: Sequence[Edit]) -> dict[Edit, Screening]:
        tries = max(2, min(MOST_TRIES, int(self._subject.room * _FOR_SCREENING / len(edits))))
        # The user's edit may be meant for a fault that only the held-out tasks have.
        others = {run.task: Case(run) for run in self.runs if run.passed is False}
        held_out = [others[task] for task in self.split.held_out if task in others]
        kept = {}
        for edit in edits:
            if objection := self._vet(edit, self.accepted):
                self._note(edit, "refused", objection)
                continue
            seen = screen(self._subject, study, (*self.accepted, edit), tries, held_out * edit.is_users)
            if seen.has_no_effect and self._has_room():
                self._note(edit, "no_effect", f"it repaired none of {len(seen.repairs)} replays", seen)
            elif seen.broken:
                self._note(edit, "regressed", broke(seen.broken), seen)
            else:
                kept[edit] = seen
        return kept

    def _judged(self, edit: Edit, seen: Screening) -> bool:
        """Each trial may use half of the error rate that is left, and only one that fails uses it up.

        So the levels of the useless edits up to the first that is accepted sum to less than ERROR_RATE.
        """
        if not self._has_room():
            self._note(edit, "undecided", self._subject.stopped or "--max-replays left no runs for it", seen)
            return False
        level = self._error_left / 2
        trial = Trial(self._subject, self.split, self.accepted, (*self.accepted, edit), level)
        verdict = trial.verdict()
        self._note(edit, verdict.outcome, verdict.reason, seen)
        self.tried[-1] = replace(
            self.tried[-1], level=level, pass_rate=verdict.rate, regressed=verdict.regressed
        )
        if verdict.outcome != "accepted":
            self._error_left -= level
            return False
        self.accepted += (edit,)
        self.trials.append(trial)
        self.runs = trial.counted("new", self.split.tasks)
        return True

    def _has_room(self) -> bool:
        return not self._subject.stopped and self._subject.room >= 2 * len(self.split.tasks)

    def _note(self, edit: Edit, outcome: Outcome, reason: str, seen: Screening | None = None) -> None:
        if outcome != "refused":  # such an edit may hold a secret
            _progress.info("%s: “%s”", outcome.replace("_", " "), edit.text)
        tries = seen.repairs + seen.passes if seen else ()
        self.tried.append(
            TriedEdit(
                text=edit.text,
                replaces=edit.replaces or None,
                source="user" if edit.is_users else "model",
                cause=edit.cause or None,
                outcome=outcome,
                reason=reason,
                screening=RunCount(sum(tries), len(tries)) if seen else None,
                regressed=seen.broken if seen else (),
            )
        )
