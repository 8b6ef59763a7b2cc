"""Scoring a method's answers against the labels, beside what guessing would score."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from safari.llm.usage import Usage
from safari.results import Count
from safari.stats.intervals import Interval, bootstrap, wilson
from safari.trajectory import LabelledRun

Hits = tuple[float, float, float, float]  # top-1, top-3, within one step, agent


@dataclass(frozen=True)
class Truth:
    """What scoring needs of a labelled run, so that a stretched one need not be kept."""

    faults: frozenset[int]
    is_faulty_agent: bytes  # 1 or 0 for each step

    @classmethod
    def of(cls, labelled: LabelledRun) -> Self:
        steps, labels = labelled.run.steps, labelled.labels
        named = [labels.fault_agent] if labels.fault_agent else [steps[s].agent for s in labels.fault_steps]
        agents = {name.casefold() for name in named}
        return cls(frozenset(labels.fault_steps), bytes(step.agent.casefold() in agents for step in steps))

    @property
    def size(self) -> int:
        return len(self.is_faulty_agent)

    def hits(self, ranked: Sequence[int]) -> Hits:
        if not ranked:
            return 0, 0, 0, 0
        first = ranked[0]
        is_step = 0 <= first < self.size
        return (
            first in self.faults,
            not self.faults.isdisjoint(ranked[:3]),
            is_step and not self.faults.isdisjoint((first - 1, first, first + 1)),
            is_step and self.is_faulty_agent[first],
        )

    def hits_by_chance(self) -> Hits:
        size, draws = self.size, min(3, self.size)
        near = {step + offset for step in self.faults for offset in (-1, 0, 1) if 0 <= step + offset < size}
        all_wrong = math.comb(size - len(self.faults), draws) / math.comb(size, draws)
        return len(self.faults) / size, 1 - all_wrong, len(near) / size, sum(self.is_faulty_agent) / size


@dataclass(frozen=True)
class MethodAnswer:
    steps: tuple[int, ...] = ()  # best first; none where the method was inconclusive or failed
    usage: Usage = field(default_factory=Usage)
    error: str | None = None  # the provider's


@dataclass(frozen=True)
class Row:
    method: str
    top1: Interval  # The first step named is a labelled one.
    top3: Interval  # One of the first three is.
    within1: Interval  # The first is at most one step off.
    agent: Interval  # The first is by the labelled agent.
    unanswered: Count = 0
    tokens: Interval | None = None  # For one run, cached replies included; null without a model.
    cost: Interval | None = None  # Likewise, in US dollars; null where the price is not known.
    note: str | None = None


def _row(method: str, hits: Sequence[Hits], **details: Any) -> Row:
    top1, top3, within1, agent = (
        wilson(min(math.fsum(column), len(hits)), len(hits)) for column in zip(*hits, strict=True)
    )
    return Row(method, top1, top3, within1, agent, **details)


def _mean(values: Sequence[float | None]) -> Interval | None:
    column = np.array([math.nan if value is None else value for value in values])
    return bootstrap(lambda drawn: float(column[drawn].mean()), len(column))


def measured(
    method: str, truths: Sequence[Truth], answers: Sequence[MethodAnswer], note: str | None = None
) -> Row:
    has_model = any(answer.usage.nominal_tokens for answer in answers)
    return _row(
        method,
        [truth.hits(answer.steps) for truth, answer in zip(truths, answers, strict=True)],
        unanswered=sum(not answer.steps for answer in answers),
        tokens=_mean([answer.usage.nominal_tokens for answer in answers]) if has_model else None,
        cost=_mean([answer.usage.nominal_cost for answer in answers]) if has_model else None,
        note=note,
    )


def _best_constant(truths: Sequence[Truth], *, from_end: bool) -> Row:
    """The best three places, picked with the labels in hand, which flatters this baseline."""
    missed = [{truth.size - 1 - step if from_end else step for step in truth.faults} for truth in truths]
    places: list[int] = []
    while len(places) < 3 and (counts := Counter(place for own in missed for place in own)):
        places.append(min(counts, key=lambda place: (-counts[place], place)))
        missed = [own for own in missed if places[-1] not in own]
    hits = [
        truth.hits([truth.size - 1 - place if from_end else place for place in places]) for truth in truths
    ]
    note = None if not places else f"{places[0]} before the last step" if from_end else f"step {places[0]}"
    return _row("constant_from_end" if from_end else "constant_from_start", hits, note=note)


def guesses(truths: Sequence[Truth]) -> list[Row]:
    return [
        _row("uniform_random", [truth.hits_by_chance() for truth in truths]),
        _best_constant(truths, from_end=False),
        _best_constant(truths, from_end=True),
    ]
