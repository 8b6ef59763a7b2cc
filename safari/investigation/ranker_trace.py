"""Walking back from the final answer and the last writes to where their values entered the run."""

from collections import deque
from collections.abc import Iterator
from functools import cache

from safari.investigation import ranker_numbers as numbers
from safari.investigation.ranker_scene import Clue, Mark, Scene
from safari.signals.actions import Effect
from safari.signals.provenance import locate, values_in
from safari.signals.tracker import StepSignals
from safari.signals.voices import Voice

_MOST_WALKED = 4000  # steps on the way back
_MOST_EXAMINED = 1500  # values held against their sources
_LOOK_BACK = 8  # steps in which to look for what a value was copied from
_SOURCE_REACH = 20_000  # characters


class Trace:
    def __init__(self, scene: Scene) -> None:
        self.scene = scene
        self.origin = scene.tracker.provenance.origin
        self.used_by: dict[bytes, int] = {}  # for each value that reaches the end, a step that passes it on
        self._feeds: dict[int, int | None] = {}
        self._values = cache(lambda step: values_in(scene.text(step)[:_SOURCE_REACH]))
        self._walk()

    def _ends(self) -> Iterator[int]:
        scene = self.scene
        if scene.answer is not None:
            yield scene.answer
        writes = (
            turn for turn in reversed(scene.turns) if turn.actions and scene.took_effect(turn, Effect.WRITE)
        )
        yield from (write.index for write, _ in zip(writes, range(3), strict=False))
        edits = (turn for turn in reversed(scene.turns[-10:]) if scene.took_effect(turn, Effect.EDIT))
        yield from (edit.index for edit in edits)

    def _walk(self) -> None:
        for end in self._ends():
            waiting = deque([] if end in self._feeds else [end])
            self._feeds.setdefault(end, None)
            while waiting and len(self._feeds) < _MOST_WALKED:
                step = waiting.popleft()
                for key in values_in(self.scene.own(step, _SOURCE_REACH)):
                    source = self.origin.get(key, -1)
                    if key in self.used_by or not 0 <= source <= step or not numbers.is_distinctive(key):
                        continue
                    self.used_by[key] = step
                    # What a tool returns depends on what it was given.
                    signals = self.scene.steps[source]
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
        return tuple(path if len(path) <= 5 else path[:3] + path[-2:])

    def clues(self) -> Iterator[Clue]:
        """Values on the way to the end are examined first, then others for as long as the allowance lasts."""
        agents = [turn for turn in self.scene.turns if turn.values]
        new = [(turn, key) for turn in agents if turn.new_values for key in self._claimed(turn)]
        new.sort(key=lambda pair: pair[1] not in self.used_by)
        for turn, key in new[:_MOST_EXAMINED]:
            yield from self._examine_new(turn, key)
        fresh = ((turn, key) for turn in agents for key in turn.values if self._is_just_read(turn, key))
        for (turn, key), _ in zip(fresh, range(_MOST_EXAMINED), strict=False):
            yield from self._examine_copy(turn, key)
        for turn in sorted(agents, key=lambda turn: turn.index not in self._feeds)[:_MOST_EXAMINED]:
            if sides := numbers.wrong_sum(self.scene.run.steps[turn.index].prose[:3000]):
                marks = tuple((turn.index, side) for side in sides)
                yield Clue("wrong_sum", turn.index, marks, self.onward(turn.index))

    def _claimed(self, turn: StepSignals) -> list[bytes]:
        """Code is full of harmless constants and line numbers: there, only those that reach the end count."""
        is_code = any(action.is_code or action.effect is Effect.READ for action in turn.actions)
        if is_code and turn.index not in self._feeds and not self.scene.run.steps[turn.index].calls_start:
            return []
        keys = [key for key in turn.new_values if numbers.is_distinctive(key)]
        return sorted(keys, key=lambda key: key not in self.used_by)[:4]

    def _is_just_read(self, turn: StepSignals, key: bytes) -> bool:
        source = self.origin.get(key, -1)
        if key not in self.used_by or not 0 < turn.index - source <= 2 or source < 0:
            return False
        return self.scene.steps[source].answers is not None

    def _mark(self, step: int, key: bytes) -> Mark | None:
        span = locate(key, self.scene.text(step), 0, _SOURCE_REACH)
        return (step, span) if span else None

    def _examine_new(self, turn: StepSignals, key: bytes) -> Iterator[Clue]:
        scene, step = self.scene, turn.index
        mark = self._mark(step, key)
        if not mark or _is_incidental(scene.text(step), *mark[1]):
            return
        start, is_used = mark[1][0], key in self.used_by
        in_code = start >= len(scene.run.steps[step].prose) and any(a.is_code for a in turn.actions)
        stated = numbers.figures(scene.text(step)[max(0, start - 1500) : start + 300])
        if (in_code and not is_used) or numbers.is_worked_out(key, stated):
            return
        recent = [s for s in scene.steps[max(0, step - _LOOK_BACK) : step] if s.voice is not Voice.SYSTEM]
        led_to = self.onward(step, key)
        reach = [(self._mark(led_to[0], key))] if led_to else []
        used = tuple(filter(None, reach))
        if source := self._miscopied_from(turn, key, recent):
            result = scene.run.steps[source[0]].results
            yield Clue("miscopied", step, (mark, source, *used), led_to, result[0].name if result else None)
        else:
            nearby = [numbers.number(k) or 0.0 for s in recent[-4:] for k in self._values(s.index)[:8]]
            if numbers.is_worked_out(key, nearby + stated[-4:]) or scene.relays_a_page(turn):
                return
            yield Clue("unsourced", step, (mark, *used), led_to)
        if is_used:
            yield Clue("carried", step, (mark, *used), led_to)

    def _miscopied_from(self, turn: StepSignals, key: bytes, recent: list[StepSignals]) -> Mark | None:
        unsupplied = self.scene.tracker.provenance.unsupplied
        sources = [s.index for s in reversed(recent) if s.voice is not Voice.AGENT or s.answers is not None]
        for source in [*sources, None]:
            meant = numbers.near_miss(key, self.origin if source is None else self._values(source))
            if (
                meant
                and meant not in turn.values
                and meant not in unsupplied
                and numbers.is_distinctive(meant)
            ):
                where = self.origin[meant] if source is None else source
                if 0 <= where < turn.index:
                    return self._mark(where, meant)
        return None

    def _examine_copy(self, turn: StepSignals, key: bytes) -> Iterator[Clue]:
        scene, step, source = self.scene, turn.index, self.origin[key]
        mark = self._mark(step, key)
        if not mark or len(scene.text(source)) > 3000:
            return
        if fields := numbers.wrong_field(scene.own(step, _SOURCE_REACH), mark[1], scene.text(source)):
            led_to, result = self.onward(step, key), scene.run.steps[source].results
            marks = (mark, (source, fields[0]), (source, fields[1]))
            yield Clue("wrong_field", step, marks, led_to, result[0].name if result else None)
            yield Clue("carried", step, (mark,), led_to)


def _is_incidental(text: str, start: int, end: int) -> bool:
    """Line numbers, counts of what was just seen, and the digits of an address or a time."""
    before = text[max(0, start - 80) : start].lower()
    word = before.rpartition(" ")[2].rpartition("\n")[2]
    return (
        before.rstrip(" ").endswith(("line", "lines", "step", "port", "python", "version", "http"))
        or "/" in word
        or (word[-1:] in ("-", ":") and word[-2:-1].isdigit())
        or text[end : end + 6].startswith((" lines", " tests", " files", "p'"))
    )
