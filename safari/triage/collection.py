"""Reading a batch once. Its runs wait in a private temporary file, so that memory stays flat.

The runs are kept as they were logged, so that detectors see what the agent saw. All else here is masked.
"""

import hashlib
import pickle
import sqlite3
import zlib
from array import array
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from safari.answers.party import Party
from safari.batch.job import Job, WithLabels, Work
from safari.batch.stream import Batch, Workers
from safari.datasets.labels import LabelRow, LabelTable
from safari.errors import ExitCode, SafariError
from safari.gates import Unknown
from safari.masking import DEFAULT_MASK, Mask
from safari.readers import ReadOptions
from safari.results import Outcome, RunInfo, SkipJson
from safari.toolbox.view import RunView
from safari.trajectory import Labels, Run
from safari.triage.behaviours import Key, Sighting, behaviours_of
from safari.triage.contrast import Flags, Numbers
from safari.triage.observing import Observed, observe
from safari.triage.session_requests import ObservedSession, observe_session

if TYPE_CHECKING:
    from safari.triage.result import CauseExample

_MOST_WARNINGS, _MOST_KEYS = 50, 60_000
_NEARLY_ALL = 0.8


@dataclass(frozen=True, kw_only=True)
class BatchSettings:
    reading: ReadOptions = field(default_factory=ReadOptions)
    jobs: int = 1
    scheduler: str | None = None
    mask: Mask = DEFAULT_MASK
    is_gated: bool = False
    by_request: bool = False  # the logs are sessions, and each request is a run
    since: float | None = None  # the time before which requests are left out
    on_run: Callable[[str], None] | None = None  # is told of each finished run
    on_result: "Callable[[Any, Collection], None] | None" = None  # is given the result, and its runs


@dataclass(frozen=True)
class FoundIn:
    """Where a behaviour was seen."""

    runs: Flags
    example: "Callable[[int], CauseExample]"  # its step and evidence in any of these runs


@dataclass(frozen=True)
class LostRun:
    """A file or a run that gave no result, and is in none of the counts."""

    path: str
    id: str | None
    kind: Literal["input", "usage", "provider", "inconclusive", "internal"]
    message: str

    @property
    def line(self) -> str:
        """The message, with the run's name unless it has that or is about the provider."""
        is_named = self.path in self.message or self.id is None or self.kind == "provider"
        return self.message if is_named else f"{self.path}#{self.id}: {self.message}"

    @property
    def exit_code(self) -> ExitCode:
        return ExitCode.PROVIDER_FAILED if self.kind == "provider" else ExitCode.BAD_INPUT


@dataclass(frozen=True)
class KeptRun:
    number: int
    info: RunInfo
    fingerprint: str
    wording: str
    tokens: int | None
    reward: float | None


class Collection:
    """Runs are numbered from 0 in the order of the input."""

    def __init__(self, settings: BatchSettings) -> None:
        self.settings, self.mask = settings, settings.mask
        self.errors: list[LostRun] = []
        self.skipped: list[SkipJson] = []
        self.warnings: list[str] = []
        self.key_counts: Counter[Key] = Counter()
        self.stated: set[Key] = set()  # the behaviours that go against a sentence of the instructions
        self._parties: dict[Key, Counter[Party | None]] = defaultdict(Counter)
        self.models: set[str] = set()  # of the agents
        self.found_in: dict[str, FoundIn] = {}  # by the id that the result shows
        self.unexplained: list[int] = []  # the runs for which no cause was found
        self.of_task: dict[str, tuple[list[int], list[int]]] = {}  # the old and new runs of compared tasks
        self.sessions = 0  # those whose requests are the runs
        self._requests: set[str] = set()
        self._outcomes, self._steps, self._tasks = array("b"), array("q"), array("q")
        self._reversed, self._has_row, self._graded = array("b"), array("b"), array("b")
        self._stray_rows: dict[str, set[LabelRow]] = {}  # by the table's path
        self.sightings = lru_cache(maxsize=3)(self._sightings)  # a run may be the example of many causes
        self._store = sqlite3.connect("")  # a private temporary file, gone even after a kill
        self._store.execute("CREATE TABLE entries (number INTEGER PRIMARY KEY, entry BLOB, keys BLOB)")
        self._store.execute("CREATE TABLE runs (number INTEGER PRIMARY KEY, run BLOB, labels BLOB)")

    def __len__(self) -> int:
        return len(self._outcomes)

    def close(self) -> None:
        self._store.close()

    def read(self, paths: Sequence[str], labels: LabelTable | None) -> None:
        settings = self.settings
        work: Work[Any] = WithLabels(partial(observe, mask=settings.mask))
        if settings.by_request:
            work = partial(observe_session, mask=settings.mask, since=settings.since)
        job = Job(work, settings.reading, labels=labels, mask=self.mask)
        workers = Workers(settings.jobs, settings.scheduler)
        batch = Batch(paths, job, workers=workers, is_gated=settings.is_gated)
        with closing(batch.outcomes()) as outcomes:
            for outcome in outcomes:
                observed = self.account_for(self._unless_not_graded(outcome))
                if isinstance(observed, ObservedSession):
                    self._keep_requests(observed)
                elif observed:
                    self._keep(outcome.run, observed)
        self.skipped += [replace(skip, run=self._masked(skip.run)).to_json() for skip in batch.skips]
        if labels:
            unused = set(batch.unused_labels())
            if len(unused) == len(labels.rows):
                self.warn(f"{labels.path}: no row fits any run of {', '.join(paths)}")
            if settings.reading.run_id is None:  # --run is meant to leave rows over
                self._stray_rows[labels.path] = unused & self._stray_rows.get(labels.path, unused)

    def _unless_not_graded(self, outcome: Outcome[Observed]) -> Outcome[Observed]:
        """A trial that never started has no log to lose. It is an unknown of the gate, and no error."""
        info = outcome.run
        if outcome.failure is None or info.graded:
            return outcome
        empty = Run(id=info.id or "", path=info.path, steps=[])
        return Outcome(
            info, observe(empty, Labels(graded=False, outcome_reason=info.outcome_reason), self.mask)
        )

    def stray_rows(self, labels: LabelTable | None = None) -> list[LabelRow]:
        """The rows of this table, or of any, that have fitted no run."""
        tables = [labels.path] if labels else self._stray_rows
        return [row for table in tables for row in self._stray_rows.get(table, ())]

    def warn_of_labels(self) -> None:
        """Call it once all is read."""
        if reversed_outcomes := self.reversed.sum():
            self.warn(f"outcomes in the logs that the labels reverse: {reversed_outcomes}")

    def reversal(self, could_trip: bool) -> Unknown:
        """Where the labels and the logs disagree, either may be right."""
        return Unknown(
            f"The labels reverse {self.reversed.sum()} outcomes, and the logged ones could trip the gate",
            "Check that the labels are of these runs; if they are, take the outcomes out of the logs.",
            could_trip,
        )

    def lack_of_grades(self, could_trip: bool) -> Unknown:
        reasons = Counter(self.shown_info(int(n)).outcome_reason for n in np.flatnonzero(self.not_graded))
        commonest = (reasons.most_common(1)[0][0] or "no reason is given").rstrip(".")
        gap = f"{self.not_graded.sum()} of {len(self)} runs were not graded ({commonest})"
        return Unknown(gap, "Mend that, and run or grade them again.", could_trip)

    def account_for(self, outcome: Outcome[Any]) -> Any:
        """Note an outcome's failure and warnings, and give its result."""
        if self.settings.on_run:
            self.settings.on_run(outcome.run.path)
        for warning in outcome.warnings:
            self.warn(warning)
        if failure := outcome.failure:
            kind: Any = failure.kind
            run = self._masked(outcome.run)
            self.errors.append(LostRun(run.path, run.id, kind, self.mask(failure.message)))
        return outcome.result

    def warn(self, warning: str) -> None:
        warning = self.mask(warning)
        if len(self.warnings) < _MOST_WARNINGS and warning not in self.warnings:
            self.warnings.append(warning)
        elif len(self.warnings) == _MOST_WARNINGS:
            self.warnings.append("further warnings are left out")

    @property
    def failed(self) -> Flags:
        return np.equal(self._outcomes, 0)

    @property
    def passed(self) -> Flags:
        return np.equal(self._outcomes, 1)

    @property
    def not_graded(self) -> Flags:
        """The runs whose grader broke, or that the provider ended. They are in no rate or contrast."""
        return np.equal(self._graded, 0)

    @property
    def unlabelled(self) -> Flags:
        """The other runs with no outcome."""
        return np.equal(self._outcomes, -1) & ~self.not_graded

    @property
    def reversed(self) -> Flags:
        """The runs to which the labels give the opposite of the log's outcome."""
        return np.array(self._reversed, bool)

    @property
    def has_row(self) -> Flags:
        return np.array(self._has_row, bool)

    @property
    def steps(self) -> Numbers:
        return np.array(self._steps, np.intp)

    @property
    def tasks(self) -> Numbers:
        """Equal for the trials of one task. A run with no task's id is a task of its own."""
        return np.array(self._tasks, np.intp)

    def party_of(self, key: Key) -> Party | None:
        """A finding's is the one that it has in nearly all of its runs. A tool's error may be anyone's."""
        if key not in self._parties:
            return None if key[0] in ("error", "any_error", "stop") else Party.AGENT
        ((party, runs),) = self._parties[key].most_common(1)
        return party if runs >= _NEARLY_ALL * self._parties[key].total() else None

    def is_outside(self, key: Key) -> bool:
        """Whether the behaviour is known not to be the agent's doing."""
        return self.party_of(key) not in (None, Party.AGENT)

    def entries(self) -> Iterator[KeptRun]:
        return (pickle.loads(entry) for (entry,) in self._store.execute("SELECT entry FROM entries"))

    def keys(self) -> Iterator[dict[Key, int]]:
        return (pickle.loads(keys) for (keys,) in self._store.execute("SELECT keys FROM entries"))

    def entry(self, number: int) -> KeptRun:
        found: KeptRun = pickle.loads(self._row("SELECT entry FROM entries WHERE number = ?", number))
        return found

    def shown_info(self, number: int) -> RunInfo:
        """The run's path and ids as a result may show them."""
        return self._masked(self.entry(number).info)

    def _masked(self, info: RunInfo) -> RunInfo:
        mask = self.mask
        run_id, task_id = info.id and mask(info.id), info.task_id and mask(info.task_id)
        reason = info.outcome_reason and mask(info.outcome_reason)
        return replace(info, path=mask(info.path), id=run_id, task_id=task_id, outcome_reason=reason)

    def run(self, number: int) -> Run:
        found: Run = pickle.loads(zlib.decompress(self._row("SELECT run FROM runs WHERE number = ?", number)))
        return found

    def labels(self, number: int) -> Labels:
        stored = self._row("SELECT labels FROM runs WHERE number = ?", number)
        found: Labels = pickle.loads(zlib.decompress(stored))
        return found

    def _sightings(self, number: int) -> tuple[RunView, dict[Key, Sighting]]:
        view = RunView(self.run(number), self.mask)
        return view, behaviours_of(view.run, view.mask, self.labels(number))

    def _row(self, query: str, number: int) -> bytes:
        return bytes(self._store.execute(query, (int(number),)).fetchone()[0])

    def _keep_requests(self, session: ObservedSession) -> None:
        """The latest first. A forked session repeats the requests of its source, which count once."""
        new = [each for each in reversed(session.requests) if each.identity not in self._requests]
        self._requests.update(each.identity for each in new if each.identity)
        self.sessions += bool(new)
        for request in new:
            self._keep(request.info, request.observed)

    def _keep(self, info: RunInfo, observed: Observed) -> None:
        number = len(self)
        entry = KeptRun(
            number, info, observed.fingerprint, observed.wording, observed.tokens, observed.reward
        )
        try:
            self._store.execute(
                "INSERT INTO entries VALUES (?, ?, ?)", (number, pickle.dumps(entry), observed.keys)
            )
            self._store.execute("INSERT INTO runs VALUES (?, ?, ?)", (number, observed.run, observed.labels))
        except sqlite3.Error as error:
            raise SafariError(f"cannot keep the runs in the temporary folder: {error}") from error
        self._outcomes.append(-1 if info.passed is None else info.passed)
        self._reversed.append(info.is_reversed)
        self._graded.append(info.graded)
        self._has_row.append(info.label_row is not None)
        if observed.model:
            self.models.add(observed.model.lstrip("@").lower())  # a gateway writes google/x as @google/x
        self._steps.append(info.steps or 0)
        task = hashlib.sha256((info.task_key or "").encode(errors="replace")).digest()
        self._tasks.append(int.from_bytes(task[:7]) if info.task_key else -1 - number)
        self.key_counts.update(pickle.loads(observed.keys).keys())
        self.stated |= observed.stated
        for key, party in observed.parties.items():
            self._parties[key][party] += 1
        if len(self.key_counts) > _MOST_KEYS:  # the rarest are forgotten, whatever their runs' outcomes
            self.key_counts = Counter(dict(self.key_counts.most_common(_MOST_KEYS // 2)))
