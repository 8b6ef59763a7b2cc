"""The behaviours that are put to the test, and the merging of those that are one behaviour."""

from collections import Counter
from collections.abc import Callable, Container, Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np

from safari.triage.behaviours import Key
from safari.triage.collection import Collection
from safari.triage.contrast import LEVEL, Design, Flags, Onsets, Scores, band_of, contrast, scores
from safari.triage.naming import FAULTS, is_ending, rank_of

FEWEST_RUNS = 3  # that must show a behaviour
MOST_ALSO = 5  # of the behaviours that were merged into a cause, those that are named and saved
_MOST_CANDIDATES, _MOST_ERRORS = 1500, 100
_CAN_BE_MISSING = ("call", "command", "user_call")
_BESIDE_A_CALL = {"not_before": "before", "not_given": "given"}  # a call, without what runs report of it
_OF_A_CALL = ("state", "argument", "over", "under", "exceeds", "differs")
_MISHAPS = ("error", "any_error", "stop")
_SAME_RUNS = 0.6  # the overlap from which two behaviours are taken for one
_HEAD_START = 0.5  # for the few kinds that are wrong in themselves, over the many that are only habits
_OWN_SCORE = 2.3  # what a behaviour must score among the runs that stronger causes leave


@dataclass(eq=False)
class BehaviourGroup:
    """Behaviours that mark the same runs. `key` names them."""

    key: Key
    runs: Flags
    score: float = 0.0
    p_adjusted: float | None = None
    same: list["BehaviourGroup"] = field(default_factory=list)  # in nearly the same runs
    related: list[Key] = field(default_factory=list)  # they set no further runs apart

    @property
    def patterns(self) -> tuple[Key, ...]:
        return (self.key, *(each.key for each in self.same[:MOST_ALSO]))

    @property
    def merged(self) -> list[Key]:
        return [*(each.key for each in self.same), *self.related]

    def is_usual(self, failed: Flags, passed: Flags) -> bool:
        """If so, it may go with failure in some tasks, but it is not what sets the failed runs apart."""
        in_failed, in_passed = self.runs[failed].mean(), self.runs[passed].mean()
        return bool(in_passed >= in_failed or in_passed > max(0.5, 2 / 3 * in_failed))


class Candidates:
    """Which runs show which behaviour. They are chosen by how common they are, and never by outcome."""

    def __init__(self, runs: Collection, wanted: Iterable[Key] = ()) -> None:
        self._size, counts = len(runs), runs.key_counts
        common = [key for key, count in counts.most_common(_MOST_CANDIDATES) if count >= FEWEST_RUNS]
        errors = [key for key, _ in counts.most_common() if key[0] in _MISHAPS][:_MOST_ERRORS]
        keys = [*common, *errors, *(key for key in counts if key[0] in ("finding", "over_limit"))]
        tools = Counter(key[2] for key in counts if key[0] == "error" and key[1])  # that give each error
        keys = [key for key in keys if key[0] != "any_error" or tools[key[1]] > 1]
        keys += [part for key in wanted for part in _parts(key)]
        keys += [("call", key[1]) for key in keys if key[0] in (*_BESIDE_A_CALL.values(), *_OF_A_CALL)]
        self._rows = {key: row for row, key in enumerate(dict.fromkeys(keys))}
        self._stated, self._is_by_request = runs.stated, runs.settings.by_request
        self._onsets: Onsets = np.zeros((len(self._rows), self._size), np.uint8)
        for number, shown in enumerate(runs.keys()):
            steps = {self._rows[key]: step for key, step in shown.items() if key in self._rows}
            self._onsets[list(steps), number] = band_of(list(steps.values()))

    def runs_of(self, key: Key) -> Flags:
        return self.onsets_of(key) > 0

    def onsets_of(self, key: Key) -> Onsets:
        """How a run ends, or what it never does, has no step: a long run has no more chances of it."""
        first, *rest = (self._seen(part) for part in _parts(key))
        if rest:
            return np.where(rest[0], 0, first)
        if key[0].startswith("no_"):
            return np.asarray(first == 0, np.uint8)
        return np.minimum(first, 1) if is_ending(key) else first

    def is_fault(self, key: Key) -> bool:
        """Whether it says what was wrong, and not only what was done."""
        return key[0] in FAULTS or key in self._stated

    def counted(self, among: Flags) -> list[BehaviourGroup]:
        """With no outcomes to go by: what is wrong in itself, the commonest first."""
        keys = [key for key in self._rows if key[0] in ("finding", "over_limit", *_MISHAPS)]
        keys = [key for key in keys if key[0] != "error" or ("any_error", key[2]) not in self._rows]
        found = [BehaviourGroup(key, self.runs_of(key)) for key in keys]
        found = [group for group in found if (group.runs & among).any()]
        found.sort(key=lambda each: (rank_of(each.key), -(each.runs & among).sum(), each.key))
        groups: list[BehaviourGroup] = []
        for group in found:
            twins = (each for each in groups if overlap(each.runs & among, group.runs & among) >= 0.9)
            is_common_error = group.key[0] in ("error", "any_error") and group.runs.sum() >= FEWEST_RUNS
            if is_common_error and (twin := next(twins, None)):
                twin.same.append(group)
            else:
                groups.append(group)
        return sorted(groups, key=lambda each: (each.key[0] != "finding", -(each.runs & among).sum()))

    def contrasted(self, design: Design, among: Flags) -> list[BehaviourGroup]:
        """What sets the failed runs apart beyond chance, the strongest first."""
        return self._merged(self._beyond_chance(self.testable(among), design), design, among)

    def _beyond_chance(self, keys: list[Key], design: Design) -> list[BehaviourGroup]:
        score, p = contrast(self._matrix(keys), design, self._head_starts(keys))
        found = [
            BehaviourGroup(key, self.runs_of(key), float(score[row]), float(p[row]))
            for row, key in enumerate(keys)
            if p[row] <= LEVEL
        ]
        return sorted(found, key=lambda each: (-round(each.score, 4), self._rank(each.key)))

    def _with_lesser_faults(self, design: Design, failed: Flags, passed: Flags) -> list[BehaviourGroup]:
        """One bug's failures are noise to the test of another, so the faults that are left are tried again.

        They are tried on all runs, and on those that the first causes leave.
        """
        keys = self.testable(failed | passed)
        found = self._beyond_chance(keys, design)
        if causes := [
            each.runs for each in found if self.is_fault(each.key) and not each.is_usual(failed, passed)
        ]:
            for runs_left in (design, design.without(np.any(causes, axis=0))):
                known = {each.key for each in found}
                found += self._beyond_chance(
                    [key for key in keys if self.is_fault(key) and key not in known], runs_left
                )
        return sorted(found, key=lambda each: -round(each.score, 4))

    def causes(
        self, design: Design, failed: Flags, passed: Flags, kept_merged: Container[Key]
    ) -> list[BehaviourGroup]:
        """As `contrasted`, but a merged behaviour that explains further failures is a cause of its own."""
        groups = self._merged(self._with_lesser_faults(design, failed, passed), design, failed | passed)
        causes = [group for group in groups if not group.is_usual(failed, passed)]
        explained = np.zeros(self._size, bool)
        for cause in causes:
            explained |= cause.runs
        for cause in causes:
            for rival in list(cause.same):
                if rival not in cause.same or rival.key in kept_merged or rival.is_usual(failed, passed):
                    continue
                further_failures = (rival.runs & failed & ~explained).sum()
                if further_failures >= FEWEST_RUNS and self._adds_to(explained, rival.key, design):
                    _split(cause, rival)
                    groups.append(rival)
                    explained |= rival.runs
        return sorted(groups, key=lambda each: -each.score)

    def would_be_found(self, shown: Flags, design: Design, among: Flags) -> bool:
        """Whether one more behaviour, which these runs show, would pass the test beside the real ones."""
        keys = self.testable(among)
        added = np.array([shown, ~shown], np.uint8)  # leaving it out is a behaviour too
        rows = np.vstack([*added, *self._matrix(keys)])
        _, p = contrast(rows, design, np.concatenate([np.zeros(len(added)), self._head_starts(keys)]))
        return bool(p[0] <= LEVEL)

    def _adds_to(self, explained: Flags, key: Key, design: Design) -> bool:
        return bool(scores(self._matrix([key]), design.without(explained))[0] >= _OWN_SCORE)

    def _seen(self, key: Key) -> Onsets:
        return self._onsets[self._rows[key]] if key in self._rows else np.zeros(self._size, np.uint8)

    def _matrix(self, keys: list[Key]) -> Onsets:
        return np.array([self.onsets_of(key) for key in keys], np.uint8)

    def _head_starts(self, keys: list[Key]) -> Scores:
        return np.array([_HEAD_START if self.is_fault(key) else 0.0 for key in keys])

    def _rank(self, key: Key) -> int:
        return rank_of(("over_limit",) if key in self._stated else key)

    def testable(self, among: Flags) -> list[Key]:
        """Leaving something out counts only where it is usual."""

        def count(key: Key) -> int:
            return int(np.count_nonzero(self.onsets_of(key)[among]))

        keys, total = [], among.sum()
        for key in sorted(self._rows):
            if key[0] in _BESIDE_A_CALL.values():
                if count(("call", key[1])) <= 2 * count(key):
                    keys.append((f"not_{key[0]}", *key[1:]))
            elif key[0] not in _OF_A_CALL or self.is_fault(key) or count(key) < count(("call", key[1])):
                keys.append(key)  # what is true of every call of a tool says no more than the call does
            if key[0] in _CAN_BE_MISSING and 3 * count(key) >= total:
                keys.append((f"no_{key[0]}", *key[1:]))
        if self._is_by_request:  # what a request lacks was not asked for, or the user cut it short
            keys = [key for key in keys if not key[0].startswith(("no_", "not_"))]
        return [key for key in keys if FEWEST_RUNS <= count(key) < total]

    def _merged(self, found: list[BehaviourGroup], design: Design, among: Flags) -> list[BehaviourGroup]:
        """Faults go first, so that "calls refund" does not lump late and misdirected refunds together."""
        failed, explained = np.zeros((2, self._size), bool)
        failed[design.runs] = design.failed
        groups: list[BehaviourGroup] = []
        for group in sorted(
            _distinct(found, among, self._rank), key=lambda each: not self.is_fault(each.key)
        ):
            if explained.any() and not self._adds_to(explained, group.key, design):
                overlaps = [overlap(each.runs & among, group.runs & among) for each in groups]
                if (group.runs & failed & explained).sum() >= (group.runs & failed).sum() / 2:
                    if max(overlaps) >= 0.35:
                        groups[overlaps.index(max(overlaps))].related.append(group.key)
                    continue
            groups.append(group)
            if not group.is_usual(failed, among & ~failed):
                explained |= group.runs
        return sorted(groups, key=lambda each: -each.score)


def overlap(one: Flags, other: Flags) -> float:
    return float((one & other).sum() / max((one | other).sum(), 1))


def _split(cause: BehaviourGroup, rival: BehaviourGroup) -> None:
    """Each of the other merged behaviours goes with the one whose runs are more like its own."""
    others, cause.same = [each for each in cause.same if each is not rival], []
    for other in others:
        is_nearer_rival = overlap(other.runs, rival.runs) > overlap(other.runs, cause.runs)
        (rival.same if is_nearer_rival else cause.same).append(other)


def _parts(key: Key) -> list[Key]:
    """The behaviours that runs report, from which this one follows."""
    if key[0] in _BESIDE_A_CALL:
        return [("call", key[1]), (_BESIDE_A_CALL[key[0]], *key[1:])]
    return [(key[0].removeprefix("no_"), *key[1:])]


def _distinct(
    found: list[BehaviourGroup], among: Flags, rank: Callable[[Key], float]
) -> Iterator[BehaviourGroup]:
    """One for each set of behaviours in nearly the same runs: the plainest of the strong ones."""
    while found:
        strongest = found[0]
        is_same = [overlap(strongest.runs & among, each.runs & among) >= _SAME_RUNS for each in found]
        same = [each for each, is_it in zip(found, is_same, strict=True) if is_it]
        found = [each for each, is_it in zip(found, is_same, strict=True) if not is_it]
        strong = [each for each in same if each.score >= 0.75 * strongest.score]
        if any(each.key[0] == "unsourced" for each in strong):  # it says the same, and of which argument
            strong = [each for each in strong if each.key != ("finding", "unsourced_value")]
        group = min(strong, key=lambda each: rank(each.key))
        group.same = sorted((each for each in same if each is not group), key=lambda each: rank(each.key))
        yield group
