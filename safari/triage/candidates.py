"""The behaviours that are put to the test, and the merging of those that are one behaviour."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np

from safari.triage.behaviours import Key
from safari.triage.collection import Collection
from safari.triage.contrast import LEVEL, Bits, Design, Flags, Scores, contrast, scores
from safari.triage.naming import FAULTS, rank_of

_MOST_CANDIDATES, _FEWEST_RUNS = 1500, 3
_CAN_BE_MISSING = ("call", "command", "user_call")
_SAME_RUNS = 0.6  # the overlap from which two behaviours are taken for one
_HEAD_START = 0.5  # for the few kinds that are wrong in themselves, over the many that are only habits
_OWN_SCORE = 2.3  # what a behaviour must score among the runs that stronger causes leave


@dataclass
class BehaviourGroup:
    """Behaviours that mark the same runs. `key` names them."""

    key: Key
    runs: Flags
    score: float = 0.0
    p_adjusted: float | None = None
    same: list[Key] = field(default_factory=list)  # in nearly the same runs
    related: list[Key] = field(default_factory=list)  # they set no further runs apart

    def is_usual(self, failed: Flags, passed: Flags) -> bool:
        """If so, it may go with failure in some tasks, but it is not what sets the failed runs apart."""
        in_failed, in_passed = self.runs[failed].mean(), self.runs[passed].mean()
        return bool(in_passed >= in_failed or in_passed > max(0.5, 2 / 3 * in_failed))


class Candidates:
    """Which runs show which behaviour. They are chosen by how common they are, and never by outcome."""

    def __init__(self, runs: Collection, wanted: Iterable[Key] = ()) -> None:
        self._size, counts = len(runs), runs.key_counts
        common = [key for key, count in counts.most_common(_MOST_CANDIDATES) if count >= _FEWEST_RUNS]
        errors = [key for key, _ in counts.most_common() if key[0] in ("error", "stop")][:100]
        keys = [*common, *errors, *(key for key in counts if key[0] in ("finding", "over_limit"))]
        keys += [part for key in wanted for part in _parts(key)]
        keys += [("call", key[1]) for key in keys if key[0] == "before"]
        self._rows = {key: row for row, key in enumerate(dict.fromkeys(keys))}
        self._bits: Bits = np.zeros((len(self._rows), (self._size + 7) // 8), np.uint8)
        for number, shown in enumerate(runs.keys()):
            rows = [self._rows[key] for key in shown if key in self._rows]
            self._bits[rows, number // 8] |= 128 >> number % 8

    def runs_of(self, key: Key) -> Flags:
        first, *rest = (self._seen(part) for part in _parts(key))
        return first & ~rest[0] if rest else ~first if key[0].startswith("no_") else first

    def counted(self, among: Flags) -> list[BehaviourGroup]:
        """With no outcomes to go by: what is wrong in itself, the commonest first."""
        keys = [key for key in self._rows if key[0] in ("finding", "over_limit", "error", "stop")]
        found = [BehaviourGroup(key, runs) for key in keys if ((runs := self.runs_of(key)) & among).any()]
        groups: list[BehaviourGroup] = []
        for group in sorted(
            found, key=lambda each: (rank_of(each.key), -(each.runs & among).sum(), each.key)
        ):
            twins = (each for each in groups if overlap(each.runs & among, group.runs & among) >= 0.9)
            if group.key[0] == "error" and group.runs.sum() >= _FEWEST_RUNS and (twin := next(twins, None)):
                twin.same.append(group.key)
            else:
                groups.append(group)
        return sorted(groups, key=lambda each: (each.key[0] != "finding", -(each.runs & among).sum()))

    def contrasted(self, design: Design, among: Flags) -> list[BehaviourGroup]:
        """What sets the failed runs apart beyond chance, the strongest first."""
        keys = self._testable(among)
        score, p = contrast(
            self._packed(keys), design, np.array([_HEAD_START * (key[0] in FAULTS) for key in keys])
        )
        return self._merged(self._groups(keys, score, p, p <= LEVEL), design, among)

    def _groups(self, keys: list[Key], score: Scores, p: Scores, kept: Flags) -> list[BehaviourGroup]:
        rows = sorted(
            np.flatnonzero(kept).tolist(), key=lambda row: (-round(float(score[row]), 4), rank_of(keys[row]))
        )
        return [
            BehaviourGroup(keys[row], self.runs_of(keys[row]), float(score[row]), float(p[row]))
            for row in rows
        ]

    def _seen(self, key: Key) -> Flags:
        if key not in self._rows:
            return np.zeros(self._size, bool)
        return np.unpackbits(self._bits[self._rows[key]], count=self._size).astype(bool)

    def _packed(self, keys: list[Key]) -> Bits:
        return np.array([np.packbits(self.runs_of(key)) for key in keys], np.uint8)

    def _testable(self, among: Flags) -> list[Key]:
        """Leaving something out counts only where it is usual."""
        keys, total = [], among.sum()
        for key in sorted(self._rows):
            shown = (self._seen(key) & among).sum()
            if key[0] != "before":
                keys.append(key)
            elif 2 * shown >= (self._seen(("call", key[1])) & among).sum():
                keys.append(("not_before", *key[1:]))
            if key[0] in _CAN_BE_MISSING and 3 * shown >= total:
                keys.append((f"no_{key[0]}", *key[1:]))
        return [key for key in keys if _FEWEST_RUNS <= (self.runs_of(key) & among).sum() < total]

    def _merged(self, found: list[BehaviourGroup], design: Design, among: Flags) -> list[BehaviourGroup]:
        """Faults go first, so that "calls refund" does not lump late and misdirected refunds together."""
        failed, explained = np.zeros((2, self._size), bool)
        failed[design.runs] = design.failed
        groups: list[BehaviourGroup] = []
        for group in sorted(_distinct(found, among), key=lambda each: each.key[0] not in FAULTS):
            if groups and scores(self._packed([group.key]), design.without(explained))[0] < _OWN_SCORE:
                overlaps = [overlap(each.runs & among, group.runs & among) for each in groups]
                if (group.runs & failed & explained).sum() >= (group.runs & failed).sum() / 2:
                    if max(overlaps) >= 0.35:
                        groups[overlaps.index(max(overlaps))].related.append(group.key)
                    continue
            groups.append(group)
            explained |= group.runs
        return sorted(groups, key=lambda each: -each.score)


def overlap(one: Flags, other: Flags) -> float:
    return float((one & other).sum() / max((one | other).sum(), 1))


def _parts(key: Key) -> list[Key]:
    """The behaviours that runs report, from which this one follows."""
    if key[0] == "not_before":
        return [("call", key[1]), ("before", *key[1:])]
    return [(key[0].removeprefix("no_"), *key[1:])]


def _distinct(found: list[BehaviourGroup], among: Flags) -> Iterator[BehaviourGroup]:
    """One for each set of behaviours in nearly the same runs: the plainest of the strong ones."""
    while found:
        strongest = found[0]
        is_same = [overlap(strongest.runs & among, each.runs & among) >= _SAME_RUNS for each in found]
        same = [each for each, is_it in zip(found, is_same, strict=True) if is_it]
        found = [each for each, is_it in zip(found, is_same, strict=True) if not is_it]
        strong = (each for each in same if each.score >= 0.75 * strongest.score)
        group = min(strong, key=lambda each: rank_of(each.key))
        group.same = sorted((each.key for each in same if each is not group), key=rank_of)
        yield group
