"""Walking back from the final answer and the last writes to where their values entered the run."""

from collections import defaultdict, deque
from collections.abc import Iterator
from itertools import islice

from safari.ranking.detectors import numbers
from safari.ranking.run_index import RunIndex
from safari.signals.actions import Effect
from safari.signals.voices import Voice
from safari.text.numbers import values_in

_MOST_WALKED = 4000  # steps on the way back
SOURCE_REACH = 20_000  # characters
_DOCUMENTS = (".md", ".txt", ".csv", ".tsv", ".json")  # files that are results, and not programs


class Trace:
    def __init__(self, log: RunIndex) -> None:
        self.log = log
        self.origin = log.tracker.provenance.origin
        self.used_by: dict[bytes, int] = {}  # for each value that reaches the end, a step that passes it on
        self._feeds: dict[int, int | None] = {}
        self._writes_with: dict[bytes, list[int]] = defaultdict(list)
        for turn in log.turns:
            for key in turn.values if turn.actions and log.took_effect(turn, Effect.WRITE) else ():
                self._writes_with[key].append(turn.index)
        self._walk()

    def _ends(self) -> Iterator[int]:
        log = self.log
        if log.answer is not None:
            yield log.answer
        acting = [turn for turn in reversed(log.turns) if turn.actions]
        yield from islice((turn.index for turn in acting if log.took_effect(turn, Effect.WRITE)), 3)
        for turn in acting[:10]:
            if log.took_effect(turn, Effect.EDIT) and turn.actions[0].target.endswith(_DOCUMENTS):
                yield turn.index

    def _walk(self) -> None:
        for end in self._ends():
            waiting = deque([] if end in self._feeds else [end])
            self._feeds.setdefault(end, None)
            while waiting and len(self._feeds) < _MOST_WALKED:
                step = waiting.popleft()
                for key in values_in(self.log.own_text(step, SOURCE_REACH)):
                    source = self.origin.get(key, -1)
                    if key in self.used_by or not 0 <= source <= step or not numbers.is_distinctive(key):
                        continue
                    self.used_by[key] = step
                    # What a tool returns depends on what it was given.
                    signals = self.log.steps[source]
                    maker = source if signals.voice is Voice.AGENT else signals.answers
                    if maker is not None and maker not in self._feeds:
                        self._feeds[maker] = step
                        waiting.append(maker)

    def reaches_the_end(self, step: int) -> bool:
        return step in self._feeds

    def onward(self, step: int, key: bytes | None = None) -> tuple[int, ...]:
        """The steps through which a value, or else the step's work, gets to the end."""
        path: list[int] = []
        following = self.used_by.get(key) if key else self._feeds.get(step)
        while following is not None:
            path += [following] if following > step else []
            following = self._feeds[following]
        if key and path:  # the answer is walked first, and may name a figure that was also paid or booked
            path = sorted({*path, *[write for write in self._writes_with.get(key, ()) if write > step][:2]})
        return tuple(path if len(path) <= 5 else path[:3] + path[-2:])
