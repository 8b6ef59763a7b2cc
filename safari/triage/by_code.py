"""What code alone can say of a batch: whose fault its failures are, their causes, and what all runs share."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from safari.detectors.registry import all_kinds
from safari.triage.candidates import FEWEST_RUNS, MOST_ALSO, BehaviourGroup, Candidates, overlap
from safari.triage.cause_checks import check_for
from safari.triage.cause_list import KnownCause, lesser_patterns
from safari.triage.collection import Collection
from safari.triage.contrast import Design, Flags
from safari.triage.describing import counterpart, describe, example_runs
from safari.triage.naming import is_ending
from safari.triage.result import Behaviour

Found = tuple[Behaviour, Flags]  # with the runs that show it

_MOST_COUNTED, _MOST_LEADS, _MOST_SHARED = 20, 3, 8
_FEWEST_PASSING = 8  # with fewer, a fault that most failures have could escape the contrast
_WIDESPREAD = 0.25  # the share of the failed runs, and of the passing ones, from which a fault is shared
_NOTABLE = 0.1  # the share of all runs from which a fault that is not the agent's is told
_SAME_RUNS = 0.6  # the overlap from which a lead only repeats what is already told
_SYMPTOM = 0.8  # a mishap follows from another party's fault if that is in this share of its runs


class CodeSearch:
    def __init__(self, runs: Collection, candidates: Candidates, known: Sequence[KnownCause]) -> None:
        self._runs, self._candidates, self._known = runs, candidates, known
        self._failed, self._passed = runs.failed, runs.passed
        self.design = self._design(self._failed)
        self._faults = candidates.counted(np.ones(len(runs), bool))
        self._outside = [group for group in self._faults if runs.is_outside(group.key)]
        endings = [group.runs for group in self._outside if is_ending(group.key)]
        # The failures that another party explains. They say nothing about the agent.
        self.excused: Flags = self._failed & np.any(endings, axis=0)
        self._causes = self._contrasted()

    def found(self, suspects: Flags) -> list[Found]:
        """Causes and leads, or with nothing to contrast, the faults in `suspects`."""
        if self.design is None:
            counted = [each for each in self._candidates.counted(suspects) if not self._is_symptom(each)]
            return [self._with_check(group) for group in counted[:_MOST_COUNTED]]
        usual = [group for group in self._causes if self._is_usual(group)]
        found = [self._with_check(group) for group in self._causes if group not in usual]
        shared = {group.key for group in self._shared_groups()}
        found += [self._told(each, "common in passing runs too") for each in usual if each.key not in shared]
        told = {key for group in self._causes for key in (group.key, *group.merged)} | shared
        most, failed = len(found) + _MOST_LEADS, self._failed
        for lead, doubt in self._leads():
            is_told = any(overlap(lead.runs & failed, shown & failed) >= _SAME_RUNS for _, shown in found)
            if not is_told and lead.key not in told and len(found) < most:
                found.append(self._told(lead, doubt))
        return found

    def shared(self) -> list[Found]:
        """What a contrast cannot see: the faults of both sides, and those of work where hardly any pass."""
        return [self._with_check(group) for group in self._shared_groups()]

    def _design(self, failed: Flags) -> Design | None:
        if not (failed.any() and self._passed.any()):
            return None
        return Design.of(failed | self._passed, failed, self._runs.tasks, self._runs.steps)

    def _contrasted(self) -> list[BehaviourGroup]:
        """Another party's faults are sought first, and the agent's in the failures that those leave."""
        groups = self._causes_of(self._failed)
        outside = [each for each in groups if self._runs.is_outside(each.key) and not self._is_usual(each)]
        for group in outside:
            self.excused |= group.runs & self._failed
        if not self.excused.any():
            return groups
        own = self._causes_of(self._failed & ~self.excused)
        return [*outside, *(group for group in own if all(group.key != each.key for each in outside))]

    def _causes_of(self, failed: Flags) -> list[BehaviourGroup]:
        design = self._design(failed)
        listed = lesser_patterns(self._known)
        return self._candidates.causes(design, failed, self._passed, listed) if design else []

    def _is_usual(self, group: BehaviourGroup) -> bool:
        failed = self._failed if self._runs.is_outside(group.key) else self._failed & ~self.excused
        return group.is_usual(failed, self._passed)

    def _shared_groups(self) -> list[BehaviourGroup]:
        causes = [group for group in self._causes if not self._is_usual(group)]
        told = {
            key for group in causes for key in (group.key, *group.merged) if not self._runs.is_outside(key)
        }
        told |= {group.key for group in causes}
        shared = [each for each in self._faults if each.key not in told and self._is_shared(each)]
        shared.sort(key=lambda each: (each not in self._outside, -each.runs.sum()))
        return shared[:_MOST_SHARED]

    def _is_shared(self, group: BehaviourGroup) -> bool:
        failed, passed, shown = self._failed, self._passed, group.runs
        if group in self._outside:
            is_notable = shown.sum() >= max(FEWEST_RUNS, _NOTABLE * len(shown))
            return bool((shown & ~passed).any() if is_ending(group.key) else is_notable)
        if group.key[0] == "error" and not group.key[1]:
            return False  # any program meets errors, and most are put right
        has_few_passes = passed.sum() < min(_FEWEST_PASSING, failed.sum())
        if has_few_passes and group.key == ("finding", "timed_out"):
            return bool((shown & ~passed).any())
        if not failed.any() or shown.sum() < FEWEST_RUNS or self._is_symptom(group):
            return False
        is_on_both_sides = passed.any() and min(shown[failed].mean(), shown[passed].mean()) >= _WIDESPREAD
        return bool(is_on_both_sides or (has_few_passes and shown[failed].mean() > 0.5))

    def _is_symptom(self, group: BehaviourGroup) -> bool:
        """Garbled calls bring loops and errors with them, which are not told again as the agent's."""
        if group in self._outside or group.key[0] == "over_limit":
            return False
        kind = all_kinds().get(group.key[1]) if group.key[0] == "finding" else None
        if kind and kind.is_harmful and kind.party:
            return False
        troubled = np.any([each.runs for each in self._outside], axis=0)
        return bool((group.runs & troubled).sum() >= _SYMPTOM * group.runs.sum())

    def _leads(self) -> list[tuple[BehaviourGroup, str]]:
        """Each with why it is no cause, the widest gap first."""
        failed, passed = self._failed & ~self.excused, self._passed

        def gap(group: BehaviourGroup) -> float:
            return float(group.runs[failed].mean() - group.runs[passed].mean())

        def leads() -> Iterator[tuple[BehaviourGroup, str]]:
            for group in self._faults:
                if group.key[0] in ("finding", "over_limit") and gap(group) > 0:
                    yield group, "a fault, but the gap could be chance"
            for group in self._candidates.contrasted(Design.pooled(failed | passed, failed), failed | passed):
                if group.key[0] != "argument":  # `origin = "JFK"` only says which task it was
                    yield replace(group, p_adjusted=None), "may only mark hard tasks or long runs"

        own = (lead for lead in leads() if not self._is_symptom(lead[0])) if failed.any() else ()
        return sorted(own, key=lambda lead: -gap(lead[0]))

    def _told(self, group: BehaviourGroup, doubt: str) -> Found:
        return replace(describe(group, self._runs, self._known), doubt=doubt), group.runs

    def _with_check(self, group: BehaviourGroup) -> Found:
        """Where its own kind has no check, one of the behaviours in the same runs may have."""
        runs, shown = self._runs, group.runs
        keys = [group.key, *(each.key for each in group.same[:MOST_ALSO] if (each.runs == shown).all())]
        checks = (check_for(key, shown, example_runs(runs, shown)[0], runs) for key in keys)
        check = next(filter(None, checks), None)
        told = replace(describe(group, runs, self._known), counterpart=counterpart(runs, shown))
        return replace(told, check=check.to_table() if check else None), shown
