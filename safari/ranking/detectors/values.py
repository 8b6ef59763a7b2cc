"""Clues from figures: those that were miscopied, mislabelled, miscalculated or invented."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from itertools import islice

from safari.ranking.detectors import numbers
from safari.ranking.detectors.trace import SOURCE_REACH, Trace
from safari.ranking.run_index import Clue, Mark, RunIndex
from safari.signals.actions import Effect
from safari.signals.tracker import StepSignals
from safari.signals.voices import Voice
from safari.text.numbers import locate, values_in

_MOST_EXAMINED = 1500  # values of each kind that are held against their sources
_LOOK_BACK = 8  # steps in which to look for what a value was copied from
_FAR = 30  # steps
_LINE_RANGE = re.compile(r"\bsed (?:-\w+ )+\\?['\"]?(?:\d+,)?$")
_SHOWN_SUM = re.compile(r"\d[^\n=]{0,12}[+×][^\n=]{1,40}=\s?\**[$€£]?$")
_EXAMPLE_OR_LABEL = re.compile(
    r"(?:e\.g\.|[Ff]or example|such as),? \W{0,3}\w{0,30}$"
    r"|(?:, [A-Z]{2},?|\b(?:PEP|RFC|ISO)|\b(?i:zip|zip code|postcode|suite)\W{0,4}) $"
)
_STREET = re.compile(
    r" (?:[A-Z0-9][\w.]* ){1,4}"
    r"(?:St(?:reet)?|Ave(?:nue)?|R(?:oa)?d|Dr(?:ive)?|Lane|Ln|Blvd|Boulevard|Way|Court)\b"
)
_PREFIX = re.compile(r"[A-Za-z]*$")


def value_clues(log: RunIndex) -> list[Clue]:
    audit = _Audit(log)
    clues = list(audit.clues())
    return clues + list(_inventions(log, clues))


def _inventions(log: RunIndex, clues: list[Clue]) -> Iterator[Clue]:
    """Where tools supply the figures, one from nowhere that reaches the end stands out, if it is rare."""
    explained = {step for clue in clues for step in clue.led_to}
    explained |= {clue.step for clue in clues if clue.name == "wrong_sum"}
    carried = {clue.step: clue for clue in clues if clue.name == "carried" and clue.step not in explained}
    suspects = {
        clue.step: clue
        for clue in clues
        if clue.name == "unsourced" and clue.step in carried and clue.marks == carried[clue.step].marks
    }
    has_tools = any(log.run.steps[turn.index].tool_calls for turn in log.turns)
    for step, clue in suspects.items() if has_tools else ():
        is_code = clue.marks[0][1][0] >= len(log.run.steps[step].prose) and log.steps[step].actions[0].is_code
        distance = clue.led_to[-1] - step if clue.led_to else 0
        if not is_code and (distance > _FAR or not log.is_conversation):
            yield replace(clue, name="invented", strength=(1.0 if distance else 0.5) / len(suspects) ** 0.5)


class _Audit:
    def __init__(self, log: RunIndex) -> None:
        self.log, self.trace = log, Trace(log)
        self.origin = log.tracker.provenance.origin
        self._values = cache(lambda step: values_in(log.text(step)[:SOURCE_REACH]))

    def clues(self) -> Iterator[Clue]:
        """Values on the way to the end are examined first, then others while the allowance lasts."""
        used = self.trace.used_by
        agents = [turn for turn in self.log.turns if turn.values]
        new = [(turn, key) for turn in agents if turn.new_values for key in self._claimed(turn)]
        new.sort(key=lambda pair: pair[1] not in used)
        for turn, key in new[:_MOST_EXAMINED]:
            yield from self._examine_new(turn, key)
        after_results = (turn for turn in agents if self.log.steps[turn.index - 1].answers is not None)
        known = (
            (t, key) for t in after_results for key in t.values if key in used and key not in t.new_values
        )
        for turn, key in islice(known, _MOST_EXAMINED):
            yield from self._examine_known(turn, key)
        for turn in sorted(agents, key=lambda t: not self.trace.reaches_the_end(t.index))[:_MOST_EXAMINED]:
            if sides := numbers.wrong_sum(self.log.run.steps[turn.index].prose[:3000]):
                marks = tuple((turn.index, side) for side in sides)
                yield Clue("wrong_sum", turn.index, marks, self.trace.onward(turn.index))
                if self.trace.reaches_the_end(turn.index):
                    yield Clue("carried", turn.index, marks, self.trace.onward(turn.index))

    def _claimed(self, turn: StepSignals) -> list[bytes]:
        """Code and look-ups are full of harmless constants: there, only those that reach the end count."""
        is_call = self.log.run.steps[turn.index].calls_start == 0
        used = self.trace.used_by
        if is_call and any(action.is_code or action.effect is Effect.READ for action in turn.actions):
            return [key for key in turn.new_values if key in used][:4]
        return sorted(filter(numbers.is_distinctive, turn.new_values), key=lambda key: key not in used)[:4]

    def _mark(self, step: int, key: bytes) -> Mark | None:
        span = locate(key, self.log.text(step), 0, SOURCE_REACH)
        return (step, span) if span else None

    def _found(self, name: str, key: bytes, marks: tuple[Mark, ...], strength: float = 1.0) -> Iterator[Clue]:
        """The clue, with the value's next use among its marks."""
        step, led_to = marks[0][0], self.trace.onward(marks[0][0], key)
        results = self.log.run.steps[marks[1][0]].results if len(marks) > 1 else ()
        if led_to and (use := self._mark(led_to[0], key)):
            marks += (use,)
        yield Clue(name, step, marks, led_to, results[0].name if results else None, strength=strength)
        if key in self.trace.used_by:
            yield Clue("carried", step, marks, led_to)

    def _examine_new(self, turn: StepSignals, key: bytes) -> Iterator[Clue]:
        log, step, text = self.log, turn.index, self.log.text(turn.index)
        mark = self._mark(step, key)
        if not mark or _is_incidental(text, *mark[1]) or log.relays_a_page(turn):
            return
        start, is_used = mark[1][0], key in self.trace.used_by
        in_code = start >= len(log.run.steps[step].prose) and any(a.is_code for a in turn.actions)
        stated = numbers.figures(text[max(0, start - 1500) : start + 300])
        if (in_code and not is_used) or numbers.is_worked_out(key, stated):
            return
        recent = [s for s in log.steps[max(0, step - _LOOK_BACK) : step] if s.voice is not Voice.SYSTEM]
        sources = [s.index for s in reversed(recent) if s.voice is not Voice.AGENT or s.answers is not None]
        for source in [*sources, None]:
            if meant := self._meant(turn, key, mark, source, swaps_only=not is_used or source is None):
                strength = (1.0 if is_used else 0.8) * (1.0 if len(key) > 3 else 0.7)
                yield from self._found("miscopied", key, (mark, meant), strength)
                return
        nearby = [numbers.number(k) or 0.0 for s in recent[-4:] for k in self._values(s.index)[:8]]
        if numbers.is_worked_out(key, nearby + stated[-4:]):
            return
        if sources and is_used and len(log.text(sources[0])) < 3000:
            field = numbers.named_field(text[:SOURCE_REACH], mark[1], log.text(sources[0]))
            if field:
                yield from self._found("misquoted", key, (mark, (sources[0], field)))
                return
        in_prose = start < len(log.run.steps[step].prose)
        if _needs_no_source(text, start, in_prose=in_prose):
            return
        if log.run.task:  # or else the log lacks what the agent was told
            yield from self._found("unsourced", key, (mark,))

    def _meant(
        self, turn: StepSignals, key: bytes, mark: Mark, source: int | None, *, swaps_only: bool
    ) -> Mark | None:
        """The value of `source`, or else of any earlier step, that the marked one is a slip away from."""
        log = self.log
        meant = numbers.near_miss(
            key, self.origin if source is None else self._values(source), swaps_only=swaps_only
        )
        if not meant or meant in turn.values or meant in log.tracker.provenance.unsupplied:
            return None
        where = self.origin[meant] if source is None else source
        found = (
            self._mark(where, meant) if 0 <= where < turn.index and numbers.is_distinctive(meant) else None
        )
        if not found or _is_incidental(log.text(where), *found[1]):
            return None
        # The 270 of flight AB270 is no price.
        prefixes = {_prefix(log.text(step), span[0]) for step, span in (mark, found)}
        return found if len(prefixes) == 1 else None

    def _examine_known(self, turn: StepSignals, key: bytes) -> Iterator[Clue]:
        """A value that the run already held: just read from the wrong field, or seen long ago by chance."""
        log, step, source = self.log, turn.index, turn.index - 1
        if len(log.text(source)) > 3000 or not (mark := self._mark(step, key)):
            return
        if key in self._values(source):
            if fields := numbers.wrong_field(log.own_text(step, SOURCE_REACH), mark[1], log.text(source)):
                yield from self._found("wrong_field", key, (mark, (source, fields[0]), (source, fields[1])))
        elif 0 <= self.origin[key] < step - _FAR and key not in log.tracker.provenance.unsupplied:
            meant = self._meant(turn, key, mark, source, swaps_only=True)
            if meant and not _prefix(log.text(step), mark[1][0]) and self.trace.used_by[key] > step:
                yield from self._found("miscopied", key, (mark, meant), 0.8)


def _prefix(text: str, start: int) -> str:
    """The letters of the identifier that a number ends, if it does."""
    lead = text[max(0, start - 12) : start].replace("\\n", " ")
    match = _PREFIX.search(lead[:-1] if lead.endswith(("-", "_")) else lead)
    return match[0].lower() if match else ""


def _needs_no_source(text: str, start: int, *, in_prose: bool) -> bool:
    """The result of a sum that is shown, an example, or a postcode or a standard that is only mentioned."""
    before = text[max(0, start - 60) : start]
    if _SHOWN_SUM.search(before):
        return True
    return in_prose and _EXAMPLE_OR_LABEL.search(before) is not None


def _is_incidental(text: str, start: int, end: int) -> bool:
    """Line numbers, counts of what was just seen, and the digits of an address, a hash or a time."""
    before, after = text[max(0, start - 80) : start].lower(), text[end : end + 8]
    word = before.rpartition(" ")[2].rpartition("\n")[2]
    return (
        before.rstrip(" ").endswith(("line", "lines", "step", "port", "python", "version", "http"))
        or "/" in word
        or _STREET.match(text, end) is not None
        or _LINE_RANGE.search(before) is not None
        or (not word and after.startswith("\t"))
        or (word[-1:] in ("-", ":") and word[-2:-1].isdigit())
        or after.startswith((" lines", " tests", " files", "p'"))
        or re.match(r"[A-Fa-f]+\d|-\d|:[A-Za-z ]{5}", after) is not None
    )
