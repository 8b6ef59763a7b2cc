"""What only the whole batch shows: a folder with no runs, an empty log among others, a label used twice."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Generic

from safari.batch.job import Event, Job, NoRun, failed
from safari.errors import InputError
from safari.readers.bytes.source import log_suffix
from safari.readers.reading import no_runs
from safari.readers.selection import IDS_LISTED
from safari.results import Outcome, R, RunInfo, Skip


class Tally(Generic[R]):
    """Turns each event into an outcome or a skip. Those that depend on later ones come from `finish`."""

    def __init__(self, paths: Sequence[str], job: Job[R]) -> None:
        self._paths, self._job = paths, job
        self._folders = {_absolute(path): path for path in paths if path != "-" and Path(path).is_dir()}
        self._strays = dict.fromkeys(self._folders, 0)  # for each folder that has given no run so far
        self._suffixes: set[str] = set()  # of the files that held runs
        self._doubtful: list[NoRun] = []
        self._other_ids: list[str] = []
        self._has_found = False
        self.labelled: dict[str, str] = {}  # by the id of a row of labels, the first file that it fitted

    def add(self, event: Event[R]) -> Iterator[Outcome[R] | Skip]:
        if isinstance(event, NoRun):
            yield from self._without_run(event)
            return
        run, table = event.run, self._job.labels
        self._has_found = True
        self._note_runs_in(run.path)
        if table and run.label_row is not None:
            first = self.labelled.setdefault(run.label_row, run.path)
            if ambiguity := table.ambiguity(run.label_row, first, run.path):
                yield failed(run, InputError(ambiguity))
                if isinstance(event, Skip):
                    return
        yield event

    def finish(self) -> Iterator[Outcome[R] | Skip]:
        for event in self._doubtful:
            yield _lost(event) if log_suffix(event.file.path) in self._suffixes else _skip(event)
        for folder, strays in self._strays.items():
            path = self._folders[folder]
            yield failed(RunInfo(path), no_runs([path], self._job.reading, [], strays))
        if self._other_ids and not self._has_found:
            error = no_runs(self._paths, self._job.reading, self._other_ids, 0)
            yield failed(RunInfo(", ".join(self._paths)), error)

    def _without_run(self, event: NoRun) -> Iterator[Outcome[R] | Skip]:
        file, is_gated = event.file, self._job.reading.is_gated
        if event.other_ids:
            self._other_ids += event.other_ids[: IDS_LISTED + 1 - len(self._other_ids)]
            self._note_runs_in(file.path)
            if file.named:  # the rest of a folder is what --run was meant to leave out
                yield Skip(RunInfo(file.path), "other_runs", event.reason)
            return
        for folder in self._folders_of(file.path):
            self._strays[folder] += 1
        if is_gated and event.may_be_a_log:
            self._doubtful.append(event)
        else:
            yield _lost(event) if is_gated and file.is_missed else _skip(event)

    def _note_runs_in(self, path: str) -> None:
        self._suffixes.add(log_suffix(path))
        for folder in self._folders_of(path):
            del self._strays[folder]

    def _folders_of(self, path: str) -> list[Path]:
        """The named folders with no run so far that hold the file. An OpenHands run is itself a folder."""
        if not self._strays or path == "-":
            return []
        file = _absolute(path)
        return [folder for folder in (file, *file.parents) if folder in self._strays]


def _absolute(path: str) -> Path:
    return Path(os.path.abspath(path))  # noqa: PTH100 (links are kept, as the search follows them)


def _skip(event: NoRun) -> Skip:
    return Skip(RunInfo(event.file.path), "not_a_log", event.reason)


def _lost(event: NoRun) -> Outcome[R]:
    path = event.file.path
    advice = "No gate passes over what may be a log; if it is none, move it out of the folder"
    return failed(RunInfo(path), InputError(f"{path}: {event.reason}. {advice}"))
