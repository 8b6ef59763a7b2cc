"""Scoring a log while it is being written."""

import os
import re
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from safari.errors import InputError, UsageError
from safari.masking import Mask, masker
from safari.readers import ReadOptions, read_bytes
from safari.readers.bytes import limits
from safari.readers.bytes.source import STDIN
from safari.results import Outcome, RunInfo
from safari.scoring.engine import ScoreOptions, Scorer
from safari.scoring.result import RiskResult
from safari.trajectory import Run, Step

_POLL_SECONDS = 0.1
_JSON_LINE = re.compile(rb"\{.*\}\r?\n")


class _File:
    ended = False

    def __init__(self, path: str) -> None:
        self._path = Path(path)
        self._seen: tuple[int, ...] | None = None
        if not self._path.exists():
            raise InputError(f"{path}: no such file")
        if not self._path.is_file():
            raise UsageError(f"--follow needs a file, or - for a pipe; {path} is neither")

    def changed_content(self) -> bytes | None:
        try:
            status = self._path.stat()
            if (state := (status.st_ino, status.st_size, status.st_mtime_ns)) == self._seen:
                return None
            _check_size(str(self._path), status.st_size)
            content, self._seen = self._path.read_bytes(), state
        except FileNotFoundError:  # it is being rotated
            return None
        except OSError as error:
            raise InputError(f"{self._path}: cannot be read: {error.strerror or error}") from error
        return content


class _Pipe:
    """Standard input, drained by a thread so that its writer never waits for the scoring."""

    def __init__(self) -> None:
        self.ended = False
        self._content = bytearray()
        self._seen = 0
        threading.Thread(target=self._drain, args=(sys.stdin.fileno(),), daemon=True).start()

    def _drain(self, descriptor: int) -> None:
        try:
            while len(self._content) <= limits.MAX_BYTES and (chunk := os.read(descriptor, 2**20)):
                self._content += chunk
        finally:
            self.ended = True

    def changed_content(self) -> bytes | None:
        if len(self._content) == self._seen:
            return None
        content = bytes(self._content)
        self._seen = len(content)
        _check_size("standard input", self._seen)
        return content


def _check_size(name: str, size: int) -> None:
    if size > limits.MAX_BYTES:
        raise InputError(f"{name}: it is more than the limit of {limits.megabytes(limits.MAX_BYTES)}")


def _is_same(first: Step, second: Step) -> bool:
    return (first.text, first.role, first.is_error) == (second.text, second.role, second.is_error)


class Follower:
    """Turns successive contents of a log into results. Steps that are already scored are not scored again."""

    def __init__(self, name: str, reading: ReadOptions, options: ScoreOptions) -> None:
        self._name, self._reading, self._options = name, reading, options
        self._scorer: Scorer | None = None
        self._opening = ("", "")

    def update(self, content: bytes) -> tuple[Run, RiskResult]:
        run = self._read_finished_lines(content)
        scorer, opening = self._scorer, (run.task, run.instructions)
        # Some formats revise their last step as it streams in, and a log may be replaced.
        if (
            scorer is None
            or opening != self._opening
            or len(run.steps) < len(scorer.steps)
            or not all(map(_is_same, scorer.steps, run.steps))
        ):
            scorer = self._scorer = Scorer(run, self._options)
            self._opening = opening
        for step in run.steps[len(scorer.steps) :]:
            scorer.add(step)
        return run, scorer.result()

    def _read_finished_lines(self, content: bytes) -> Run:
        """An unfinished last line is left for later; a finished one needs no newline to count."""
        whole_lines = content.rfind(b"\n") + 1
        is_cut = 0 < whole_lines < len(content)
        try:
            run = self._last_run(content)
        except InputError:
            if not is_cut:
                raise
            return self._last_run(content[:whole_lines])
        if not (is_cut and run.warnings):
            return run
        try:
            return self._last_run(content[:whole_lines])
        except InputError:
            if _JSON_LINE.match(content):
                raise
            return run  # not a file of lines after all

    def _last_run(self, content: bytes) -> Run:
        for labelled in deque(read_bytes(content, self._name, self._reading), maxlen=1):
            return labelled.run
        raise InputError(f"{self._name}: no runs found")


@dataclass(frozen=True)
class Update:
    result: RiskResult
    outcome: Outcome[RiskResult]  # the result with its run, warnings and gate
    has_grown: bool  # the number of steps differs from the last update's
    is_new_alarm: bool

    @classmethod
    def of(
        cls, run: Run, result: RiskResult, last: Self | None, fail_above: float | None, mask: Mask
    ) -> Self:
        # By the highest prefix, so that the verdict does not depend on when the log was looked at.
        tripped = fail_above is not None and bool(result.steps.risks.max() > fail_above)
        warnings = tuple(map(mask, (*run.warnings, *result.warnings)))
        had_sounded = last is not None and last.result.first_alarm_step is not None
        return cls(
            result,
            Outcome(RunInfo.of(run), result, gate_tripped=tripped, warnings=warnings),
            has_grown=last is None or len(last.result.steps) != len(run.steps),
            is_new_alarm=result.first_alarm_step is not None and not had_sounded,
        )


def follow(
    path: str,
    reading: ReadOptions,
    options: ScoreOptions,
    *,
    fail_above: float | None,
    idle: float | None,
    on_unreadable: Callable[[InputError], None],
) -> Iterator[Update]:
    """An update for each change, until the gate trips, a pipe closes or `idle` seconds pass with no write."""
    latest: Update | None = None
    source = _Pipe() if path == STDIN else _File(path)
    follower, changed_at = Follower(path, reading, options), time.monotonic()
    failure: InputError | None = InputError(f"{path}: nothing was written")
    while True:
        has_ended, started = source.ended, time.monotonic()
        if (content := source.changed_content()) is not None:
            changed_at = started
            try:
                run, result = follower.update(content)
            except InputError as error:
                failure = error
                if b"\n" in content:
                    on_unreadable(error)
            else:
                failure = None
                yield (latest := Update.of(run, result, latest, fail_above, masker(options.redact)))
                if latest.outcome.gate_tripped:
                    return
        if has_ended or (idle is not None and started - changed_at >= idle):
            break
        # A large log takes long to read: leave the core to the agent at least half of the time.
        time.sleep(max(_POLL_SECONDS, time.monotonic() - started))
    if failure:
        raise failure
