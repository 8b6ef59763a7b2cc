"""Whether `causes --fail-on new` would trip if what it does not know turned out as badly as it can."""

from collections.abc import Iterator, Sequence
from heapq import nlargest

import numpy as np

from safari.gates import Unknown
from safari.triage.behaviours import Key
from safari.triage.candidates import FEWEST_RUNS, Candidates
from safari.triage.cause_list import KnownCause, known_as, lesser_patterns
from safari.triage.collection import Collection
from safari.triage.contrast import Design, Flags
from safari.triage.naming import FAULTS, name_of
from safari.triage.result import Behaviour

_SUSPECTS_TRIED = 5
# Kinds that name a deed of their own. The others, such as an order of calls, retell these.
_DEEDS = (*FAULTS, "error", "call", "command")


class NewCauseGate:
    def __init__(self, runs: Collection, candidates: Candidates, baseline: Sequence[KnownCause]) -> None:
        self._runs, self._candidates, self._baseline = runs, candidates, baseline
        self._unlabelled = ~runs.failed & ~runs.passed  # with those that were not graded

    def unknowns(self, causes: Sequence[Behaviour], explained: Flags, has_model: bool) -> Iterator[Unknown]:
        """For a batch whose `causes` are all in the baseline. `explained` are the runs that show them."""
        runs, unlabelled = self._runs, int(self._runs.unlabelled.sum())
        if runs.failed.any() and not runs.passed.any() and not has_model:
            yield Unknown("No run passed, so code has nothing to contrast", "Add passing runs, or --model.")
        if runs.failed.any() and runs.passed.any() and self._is_too_small(runs.failed, runs.passed):
            sizes = f"{runs.failed.sum()} failed and {runs.passed.sum()} passing runs"
            yield Unknown(f"The test is too small: with {sizes}, it can never trip", "Add tasks or trials.")
        if runs.not_graded.any():
            could_hide_from_model = has_model and self._unlabelled.sum() >= FEWEST_RUNS
            yield runs.lack_of_grades(
                bool(could_hide_from_model) or self._could_trip(runs.failed, runs.passed, explained)
            )
        if unlabelled and (runs.failed.any() or not has_model):  # with no failed run, a model reads these
            could_hide_from_model = has_model and unlabelled >= FEWEST_RUNS
            yield Unknown(
                f"{unlabelled} of {len(runs)} runs have no outcome, and may hide a new cause",
                "Give their outcomes with --labels CSV (columns id and passed).",
                could_hide_from_model or self._could_trip(runs.failed, runs.passed, explained),
            )
        if lost := sum(row.passed is False for row in runs.stray_rows()):
            yield Unknown(
                f"{lost} rows of the labels say failed, and fit no run",
                "Give each row the id or the path of its run, or remove it.",
                lost + unlabelled >= FEWEST_RUNS,
            )
        if runs.reversed.any():
            as_logged = runs.failed ^ runs.reversed, runs.passed ^ runs.reversed
            yield runs.reversal(self._could_trip(*as_logged, explained))
        for cause in causes:
            if unlisted := self._unlisted_deeds(cause):
                yield Unknown(
                    f"“{name_of(unlisted[0])}” is new, but marks the same runs as the known “{cause.name}”",
                    "Read its examples. If the two are one fault, add it to the list with --save.",
                )

    def _unlisted_deeds(self, cause: Behaviour) -> list[Key]:
        """What was merged into a known cause, and is about a tool or a finding that its entry never names."""
        listed = {pattern for known in self._baseline for pattern in known.patterns}
        own = (pattern for known in self._baseline if known.id == cause.id for pattern in known.patterns)
        subjects = {pattern[1:2] for pattern in own}
        deeds = (pattern for pattern in cause.patterns if pattern[0] in _DEEDS)
        return [deed for deed in deeds if deed not in listed and deed[1:2] not in subjects]

    def _could_trip(self, failed: Flags, passed: Flags, explained: Flags) -> bool:
        """Whatever the outcomes of the runs that have none."""
        return any(
            self._would_not_pass(failed | failing, passed | (self._unlabelled & ~failing))
            for failing in self._worst_failures(failed, explained)
        )

    def _worst_failures(self, failed: Flags, explained: Flags) -> list[Flags]:
        """Which of the runs with no outcome fail: all, or just those that show one suspect behaviour."""

        def standing_out(shown: Flags) -> float:
            """Its correlation with failure, among the runs that the known causes leave."""
            fails, shows = (failed | (self._unlabelled & shown))[~explained], shown[~explained]
            spread = fails.std() * shows.std() if shows.sum() >= FEWEST_RUNS else 0
            return float(((fails & shows).mean() - fails.mean() * shows.mean()) / spread) if spread else 0.0

        keys = self._candidates.testable(np.ones(len(failed), bool))
        behaviours = (self._candidates.runs_of(key) for key in keys)
        suspects = nlargest(_SUSPECTS_TRIED, behaviours, key=standing_out)
        ways = [self._unlabelled, *(self._unlabelled & shown for shown in suspects)]
        return list(np.unique(ways, axis=0))

    def _would_not_pass(self, failed: Flags, passed: Flags) -> bool:
        if not failed.any():
            return False
        if not passed.any() or self._is_too_small(failed, passed):
            return True
        among, listed = failed | passed, lesser_patterns(self._baseline)
        design = Design.of(among, failed, self._runs.tasks, self._runs.steps)
        groups = self._candidates.causes(design, failed, passed, listed)
        causes = (group for group in groups if not group.is_usual(failed, passed))
        return any(known_as(cause.patterns, self._baseline) is None for cause in causes)

    def _is_too_small(self, failed: Flags, passed: Flags) -> bool:
        """Whether a behaviour in all failed runs and no others would still be no cause.

        Few failures are good news and no lack of data, so the question is put with half the runs failing.
        """
        among, failed = failed | passed, failed.copy()
        more_failures = max(among.sum() // 2 - failed.sum(), 0)
        failed[np.random.default_rng(0).permutation(np.flatnonzero(passed))[:more_failures]] = True
        design = Design.of(among, failed, self._runs.tasks, self._runs.steps)
        return not self._candidates.would_be_found(failed, design, among)
