"""From yes and no answers to tests, effects and a hypothesis (arXiv 2606.20508).

Answers are clustered by probe, and by context, since all probes after one draw of examples share its quirks.
What a test holds equal enters as a term for each level, so an effect that levels off misleads no test.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from safari.bench.shots.design import Context
from safari.bench.shots.result import LEVEL, Change, Hypothesis, OrderEffect, ShotsEffect, ShotsTest, Term
from safari.fitting.risk.logistic import fit_logistic
from safari.scoring.profile import probability
from safari.stats.clustered import added_coefficient, indicators, unexplained
from safari.stats.intervals import Indexes
from safari.stats.metrics import Flags, Floats

_NEAR = 0.05  # a p-value that rejects nothing, but is a reason for doubt
_PRIOR_SPREAD = 10.0  # log odds: wide, but it keeps the fit finite for a probe that always gets a yes


class Observation(NamedTuple):
    context: int  # its index in the plan
    probe: int
    prompt: int  # the same for calls with the same text
    yes: bool


def informative(observations: Sequence[Observation]) -> Sequence[Observation]:
    """If the same prompt always got the same answer, as at temperature 0, each prompt counts once."""
    once = {one.prompt: one for one in reversed(observations)}
    is_deterministic = all(one.yes == once[one.prompt].yes for one in observations)
    return list(once.values()) if is_deterministic else observations


class Analysis:
    def __init__(self, contexts: Sequence[Context], observations: Sequence[Observation]) -> None:
        self.context, self.probe, _, yes = np.array(observations, dtype=np.intp).T
        self.yes = yes.astype(bool)
        self.first, self.second = np.array([one.counts for one in contexts], dtype=np.intp)[self.context].T
        self.cell = self.first * (self.second.max() + 1) + self.second
        self.lateness = np.array([one.lateness for one in contexts])[self.context]
        self.order = np.array([one.order for one in contexts])[self.context]

    def tests(self) -> list[ShotsTest]:
        # Square roots have power both against steady effects and against those that level off.
        total, first, second = self.first + self.second, np.sqrt(self.first), np.sqrt(self.second)
        return [
            self._test("total", np.sqrt(total), np.zeros_like(total)),
            self._test("first", first, self.second),
            # Ordinary examples may raise the rate alone and lower it beside exceptions, which cancels above.
            self._test("interaction", first * (second > 0), self.first, self.second),
            self._test("second", second, self.first),
            self._test("kind", second - first, total),
            self._test("order", self.lateness, self.cell),
        ]

    def _test(self, term: Term, column: Floats, *held_equal: Indexes) -> ShotsTest:
        terms = np.column_stack([*map(indicators, held_equal), *([] if term == "order" else [self.lateness])])
        controls = np.column_stack([terms, indicators(self.probe)])
        zeros = np.zeros(controls.shape[1])
        fitted = probability(
            controls @ fit_logistic(controls, self.yes, zeros, zeros + _PRIOR_SPREAD, zeros - np.inf)
        )
        found = added_coefficient(
            column,
            controls,
            self.yes - fitted,
            fitted * (1 - fitted),
            batches=self.context,
            subjects=self.probe,
            batch_terms=terms.shape[1],
            least_dispersion=1.0,
        )
        return ShotsTest(term, found.p, 1 if found.value >= 0 else -1) if found else ShotsTest(term, 1.0, 1)

    def effects(self) -> list[ShotsEffect]:
        first, second = self.first, self.second
        most_first, few, most = int(first.max()), int(second[second > 0].min()), int(second.max())
        alone, mixed = second == 0, (first > 0) & (second > 0)
        early, late = (mixed & (self.order == order) for order in ("first_last", "second_last"))
        found = [
            self._effect("few_second", few, alone, second == few, first) if few < most else None,
            self._effect("second", most, alone, second == most, first),
            self._effect(
                "first_alone", most_first, alone & (first == 0), alone & (first == most_first), second
            ),
            self._effect("offset", most_first, ~alone & (first == 0), ~alone & (first == most_first), second),
            self._effect("order", 0, early, late, self.cell),
        ]
        return [effect for effect in found if effect]

    def _effect(
        self, change: Change, examples: int, before: Flags, after: Flags, held_equal: Indexes
    ) -> ShotsEffect | None:
        if not (before.any() and after.any()):
            return None
        used = before | after
        terms, ones = indicators(held_equal[used]), np.ones(used.sum())
        controls = np.column_stack([terms, indicators(self.probe[used])])
        # As if two more replies had gone each way: twenty times no does not show that the rate is 0.
        rare = 2 / (min(before.sum(), after.sum()) + 4)
        found = added_coefficient(
            after[used].astype(np.float64),
            controls,
            unexplained(self.yes[used].astype(np.float64), controls, ones),
            ones,
            batches=self.context[used],
            subjects=self.probe[used],
            batch_terms=terms.shape[1],
            least_dispersion=float(rare * (1 - rare)),
        )
        if not found:
            return None
        figures = np.clip([found.value, found.interval.low, found.interval.high], -1, 1).round(6) + 0.0
        return ShotsEffect(change, examples, float(self.yes[before].mean()), *figures.tolist())


def hypothesis_of(tests: Sequence[ShotsTest]) -> tuple[Hypothesis, bool]:
    """The simplest hypothesis that no test rejects, and whether the evidence for it is clear.

    It is clear if each effect that it claims is shown, and no test comes near to rejecting it.
    """
    p = {test.term: test.p for test in tests}
    if min(p.values()) >= LEVEL:
        return "none", min(p.values()) >= _NEAR
    first_matters = min(p["first"], p["interaction"])
    kinds_differ = min(p["kind"], p["order"])  # swapping examples that are alike would change nothing
    if max(first_matters, kinds_differ) < LEVEL:
        return "both", True
    if kinds_differ > first_matters:
        return "total", max(first_matters, p["second"]) < LEVEL and kinds_differ >= _NEAR
    return "second_only", max(p["second"], kinds_differ) < LEVEL and first_matters >= _NEAR


def order_effect_of(tests: Sequence[ShotsTest]) -> OrderEffect:
    """Recency is the kind that comes last pulling the replies its own way."""
    order, kind = (next(test for test in tests if test.term == term) for term in ("order", "kind"))
    if order.p >= LEVEL:
        return "none"
    if kind.p >= LEVEL:
        return "other"
    return "recency" if order.sign == kind.sign else "primacy"
