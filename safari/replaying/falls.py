"""Each fall in the chance of passing: once one is confirmed, the search goes on before it and after it."""

from dataclasses import dataclass

from safari.replaying.search import Probe, Search, Test, Verdict

_LOOKS = 5  # tries at the far end of a stretch, to see whether its two ends differ
_SMALLEST_FALL = 0.3


@dataclass(frozen=True)
class Stretch:
    """The points from `first` to `last`, between which a further fall may lie."""

    first: int
    last: int


class Survey:
    """A `Search` of the whole run, and then one of each stretch that a confirmed fall leaves."""

    def __init__(self, whole: Search, samples: int | None = None) -> None:
        self.whole, self._samples = whole, samples
        self.falls: list[int] = []  # the confirmed turns, in the order in which they were found
        self.unsearched: list[Stretch] = []  # the first is being searched
        self._outcomes: dict[int, list[bool]] = {}  # by point
        self._search: Search | None = whole
        self._first = 0  # the point at which that search begins
        self._tests: dict[int, Test] = {}  # by turn

    @property
    def has_tested(self) -> bool:
        return bool(self._tests)

    def add(self, probe: Probe, passed: bool) -> None:
        self._outcomes.setdefault(probe.point, []).append(passed)
        if (search := self._search) and 0 <= (point := probe.point - self._first) <= search.turns:
            turn = -1 if probe.testing is None else probe.testing - self._first
            search.add(Probe(point, turn if 0 <= turn < search.turns else None), passed)
            self._tests |= {self._first + turn: test for turn, test in search.tests.items()}
        self._move_on()

    def verdict(self) -> Verdict | None:
        """None while further tries can tell more."""
        if not self.falls:
            return self.whole.verdict()
        return None if self.unsearched else Verdict("confirmed", self.falls[0])

    def next_probes(self, most: int = 1) -> list[Probe]:
        if self._search is None:
            return [Probe(point) for point in self._looks_wanted(self.unsearched[0])[:most]]
        return [
            Probe(self._first + each.point, None if each.testing is None else self._first + each.testing)
            for each in self._search.next_probes(most)
        ]

    @property
    def suspected(self) -> list[Stretch]:
        """Those whose ends are seen to differ, and whose search is not over."""
        return [each for each in self.unsearched if not self._looks_wanted(each)]

    def _move_on(self) -> None:
        verdict = self._search.verdict() if self._search else None
        if self._search and verdict and (self.falls or verdict.kind == "confirmed"):
            last = self._first + self._search.reach
            self.unsearched, self._search = self.unsearched[1:], None
            if verdict.kind == "confirmed" and verdict.turn is not None:
                self.falls.append(turn := self._first + verdict.turn)
                self._add_stretches_around(turn, last)
        while self.unsearched and not self._may_fall(self.unsearched[0]):
            self.unsearched, self._search = self.unsearched[1:], None
        if self.unsearched and self._search is None and not self._looks_wanted(self.unsearched[0]):
            self._begin(self.unsearched[0])

    def _add_stretches_around(self, turn: int, last: int) -> None:
        """Only where the chance beside the fall leaves room for another."""
        if turn > self._first and self._share(turn) <= 1 - _SMALLEST_FALL:
            self.unsearched.append(Stretch(self._first, turn))
        if turn + 1 < last and self._share(turn + 1) >= _SMALLEST_FALL / 2:
            self.unsearched.append(Stretch(turn + 1, last))

    def _begin(self, stretch: Stretch) -> None:
        self._first = stretch.first
        self._search = Search(stretch.last - stretch.first, (), self._samples, tests_made=len(self._tests))
        for point in range(stretch.first, stretch.last + 1):
            for passed in self._outcomes.get(point, ()):
                self._search.add(Probe(point - stretch.first), passed)

    def _looks_wanted(self, stretch: Stretch) -> list[int]:
        ends = (stretch.first, stretch.last)
        return [point for point in ends for _ in range(_LOOKS - len(self._outcomes.get(point, ())))]

    def _may_fall(self, stretch: Stretch) -> bool:
        """Whether the ends differ enough, if the looks that are still wanted all speak for it."""
        first, last = (self._outcomes.get(point, []) for point in (stretch.first, stretch.last))
        highest = 1 - first.count(False) / max(len(first), _LOOKS)
        return highest - last.count(True) / max(len(last), _LOOKS) >= _SMALLEST_FALL

    def _share(self, point: int) -> float:
        return sum(self._outcomes[point]) / len(self._outcomes[point])
