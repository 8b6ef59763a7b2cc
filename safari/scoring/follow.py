"""Scoring a log while it is being written."""

import os
import re
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, TypedDict

from safari.errors import InputError, UsageError
from safari.gates import with_lost_runs
from safari.readers import ReadOptions
from safari.readers.bytes import limits
from safari.readers.bytes.source import STDIN, shown_name
from safari.readers.reading import read_entries
from safari.readers.selection import select
from safari.results import Failure, Outcome, RunInfo
from safari.scoring.engine import Scorer, ScoreSettings, score
from safari.scoring.result import RiskResult
from safari.signals.requests import requests_of
from safari.trajectory import Entry, LabelledRun, Step, Unreadable

_POLL_SECONDS = 0.1
_JSON_LINE = re.compile(rb"\{.*\}\r?\n")


def _file_contents(name: str) -> Iterator[tuple[bytes | None, bool]]:
    """At each look, the whole file or None if it is unchanged, and whether more may come."""
    path, seen = Path(name), None
    if not path.exists():
        raise InputError(f"{name}: no such file")
    if not path.is_file():
        raise UsageError(f"--follow needs a file, or - for a pipe; {name} is neither")
    while True:
        content = None
        try:
            status = path.stat()
            if (state := (status.st_ino, status.st_size, status.st_mtime_ns)) != seen:
                _check_size(name, status.st_size)
                content, seen = path.read_bytes(), state
        except FileNotFoundError:  # it is being rotated
            pass
        except OSError as error:
            raise InputError(f"{name}: cannot be read: {error.strerror or error}") from error
        yield content, True


def _pipe_contents(descriptor: int) -> Iterator[tuple[bytes | None, bool]]:
    """Likewise for a pipe. A thread drains it, so that its writer never has to wait."""
    received, seen = bytearray(), 0

    def drain() -> None:
        while len(received) <= limits.MAX_BYTES and (chunk := os.read(descriptor, 2**20)):
            received.extend(chunk)

    (reader := threading.Thread(target=drain, daemon=True)).start()
    while True:
        is_open = reader.is_alive()  # asked first, so that the last bytes are not missed
        content = bytes(received) if len(received) > seen else None
        seen = len(content) if content else seen
        _check_size("standard input", seen)
        yield content, is_open


def _changes(path: str, idle: float | None) -> Iterator[bytes]:
    """The log's whole content each time it changes."""
    changed_at = started = time.monotonic()
    for content, is_open in _pipe_contents(sys.stdin.fileno()) if path == STDIN else _file_contents(path):
        if content is not None:
            changed_at = started
            yield content
        if not is_open or (idle is not None and started - changed_at >= idle):
            return
        # A large log takes long to read: leave the core to the agent at least half of the time.
        time.sleep(max(_POLL_SECONDS, time.monotonic() - started))
        started = time.monotonic()


def _check_size(name: str, size: int) -> None:
    if size > limits.MAX_BYTES:
        raise InputError(f"{name}: it is more than the limit of {limits.megabytes(limits.MAX_BYTES)}")


def _is_same(first: Step, second: Step) -> bool:
    return (first.text, first.role, first.is_error) == (second.text, second.role, second.is_error)


class Follower:
    """Turns successive contents of a log into results. Steps that are already scored are not scored again."""

    def __init__(self, name: str, reading: ReadOptions, options: ScoreSettings) -> None:
        self._name, self._reading, self._options = name, reading, options
        self.runs: list[Entry] = []  # all those in the log, with the lost ones
        self._scorer: Scorer | None = None
        self._opening: tuple[object, ...] = ()

    def update(self, content: bytes, *, may_go_on: bool = True) -> tuple[LabelledRun, RiskResult]:
        """The log's last run that could be read, and its result."""
        self.runs = self._read_finished_lines(content)
        labelled = next(each for each in reversed(self.runs) if isinstance(each, LabelledRun))
        run = labelled.run
        starts = [request.start for request in requests_of(run)]
        scorer, opening = self._scorer, (run.task, run.instructions, run.tools, run.stop_reason, starts)
        # Some formats revise their last step as it streams in, and a log may be replaced.
        if (
            scorer is None
            or opening != self._opening
            or len(run.steps) < len(scorer.steps)
            or not all(map(_is_same, scorer.steps, run.steps))
        ):
            scorer = self._scorer = Scorer(
                replace(run, ignored_kinds=self._reading.ignored_kinds), self._options
            )
            self._opening = opening
        for step in run.steps[len(scorer.steps) :]:
            scorer.add(step)
        return labelled, scorer.result(may_go_on=may_go_on)

    def _read_finished_lines(self, content: bytes) -> list[Entry]:
        """An unfinished last line is left for later; a finished one needs no newline to count."""
        whole_lines = content.rfind(b"\n") + 1
        is_cut = 0 < whole_lines < len(content)
        try:
            runs = self.read(content)
        except InputError:
            if not is_cut:
                raise
            return self.read(content[:whole_lines])
        ends_soundly = isinstance(runs[-1], LabelledRun) and not runs[-1].run.warnings
        if ends_soundly or not is_cut:
            return runs
        try:
            return self.read(content[:whole_lines])
        except InputError:
            if _JSON_LINE.match(content):
                raise
            return runs  # not a file of lines after all

    def read(self, content: bytes) -> list[Entry]:
        found = read_entries(self._name, self._reading, content=content)
        runs = list(select(found, self._reading.run_id, self._name))
        if not any(isinstance(each, LabelledRun) for each in runs):
            failures = (each.message for each in runs if isinstance(each, Unreadable))
            raise InputError(next(failures, f"{shown_name(self._name)}: no runs found"))
        return runs


@dataclass(frozen=True)
class Update:
    outcome: Outcome[RiskResult]  # the result with its run, warnings and gate, or a lost run's failure
    is_over: bool = False  # the log has gone on to another run, or this one is lost
    has_grown: bool = False  # the number of steps differs from the last update's
    is_new_alarm: bool = False


class FollowJson(TypedDict, total=False):
    event: Literal["alarm", "end"]  # with --follow only


def follow(
    path: str,
    reading: ReadOptions,
    options: ScoreSettings,
    *,
    fail_above: float | None,
    idle: float | None,
    on_unreadable: Callable[[InputError], None],
) -> Iterator[Update]:
    """An update for each change, until the gate trips, a pipe closes or `idle` seconds pass with no write."""
    follower = Follower(path, reading, options)
    updates = _Updates(options, fail_above)
    failure: InputError | None = InputError(f"{shown_name(path)}: nothing was written")
    content = b""
    for content in _changes(path, idle):
        failure = None
        try:
            latest, result = follower.update(content)
        except InputError as error:
            failure = error
            if b"\n" in content:
                on_unreadable(error)
            continue
        has_tripped = False
        for update in updates.of(follower.runs, latest, result):
            has_tripped |= update.outcome.gate_tripped
            yield update
        if has_tripped:
            return
    if failure:
        raise failure
    latest, ended = follower.update(content, may_go_on=False)
    if ended != result:  # only now can the way that the run ended count
        yield from updates.of(follower.runs, latest, ended)
    # The last line will stay as it is now, so if it is cut, it may be a lost run.
    final = with_lost_runs(follower.read(content), is_gated=fail_above is not None)
    yield from updates.ended(each for each in final if isinstance(each, Unreadable))


class _Updates:
    """Reports each run of a log: the latest as it grows, and the others once."""

    def __init__(self, options: ScoreSettings, fail_above: float | None) -> None:
        self._options, self._fail_above = options, fail_above
        self._ended: set[tuple[str, int, type[Entry]]] = set()
        self._place, self._steps, self._had_alarm = 0, 0, False  # of the latest run

    def of(self, runs: list[Entry], latest: LabelledRun, result: RiskResult) -> Iterator[Update]:
        place = next(place for place, each in enumerate(runs) if each is latest)
        yield from self.ended(runs[:place])
        if place != self._place:
            self._place, self._steps, self._had_alarm = place, 0, False
        steps, has_alarm = len(latest.run.steps), result.first_alarm_step is not None
        yield Update(
            self._outcome(latest, result), False, steps != self._steps, has_alarm and not self._had_alarm
        )
        self._steps, self._had_alarm = steps, has_alarm
        yield from self.ended(runs[place + 1 :])

    def ended(self, runs: Iterable[Entry]) -> Iterator[Update]:
        for each in with_lost_runs(runs, is_gated=self._fail_above is not None):
            if (key := (each.run.id, len(each.run.steps), type(each))) in self._ended:
                continue
            self._ended.add(key)
            if isinstance(each, Unreadable):
                failure = Failure.of(InputError(self._options.mask(each.message)))
                yield Update(Outcome(RunInfo.of(each, self._options.mask), failure=failure), is_over=True)
            elif isinstance(each, LabelledRun):
                yield Update(self._outcome(each, score(each.run, self._options)), is_over=True)

    def _outcome(self, labelled: LabelledRun, result: RiskResult) -> Outcome[RiskResult]:
        # By the highest prefix, so that the verdict does not depend on when the log was looked at.
        tripped = self._fail_above is not None and bool(result.steps.risks.max() > self._fail_above)
        mask = self._options.mask.knowing(labelled.run)
        warnings = tuple(map(mask, (*labelled.run.warnings, *result.warnings)))
        return Outcome(RunInfo.of(labelled, mask), result, gate_tripped=tripped, warnings=warnings)
