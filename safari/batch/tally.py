"""What only the whole batch shows: a folder with no runs, a `--run` that names none, a label used twice."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Generic

from safari.batch.job import Event, Job, OtherRuns, failed
from safari.errors import InputError
from safari.readers.loading import no_runs
from safari.readers.selection import IDS_LISTED, is_excluded
from safari.results import Outcome, R, RunInfo, Skip


class Tally(Generic[R]):
    """Turns each event into an outcome or a skip. Those that depend on later ones come from `finish`."""

    def __init__(self, paths: Sequence[str], job: Job[R]) -> None:
        self._paths, self._job = paths, job
        folders = [path for path in paths if path != "-" and Path(path).is_dir()]
        exclude = job.reading.exclude
        self._folders = {_absolute(path): path for path in folders if not is_excluded(path, exclude)}
        self._strays = dict.fromkeys(self._folders, 0)  # for each folder that has given no run so far
        self._other_ids: list[str] = []
        self._has_found = False
        self.labelled: dict[str, str] = {}  # by the id of a row of labels, the first file that it fitted

    def add(self, event: Event[R]) -> Iterator[Outcome[R] | Skip]:
        if isinstance(event, OtherRuns):
            yield from self._with_other_runs(event)
        elif isinstance(event, Skip) and event.kind != "passed":
            for folder in self._folders_of(event.run.path):
                self._strays[folder] += 1
            yield event
        else:
            yield from self._with_a_run(event)

    def finish(self) -> Iterator[Outcome[R] | Skip]:
        reading = self._job.reading
        for folder, strays in self._strays.items():
            path = self._folders[folder]
            yield failed(RunInfo(path), no_runs([path], reading, [], strays))
        if not self._has_found and (self._other_ids or not self._strays):
            yield failed(RunInfo(", ".join(self._paths)), no_runs(self._paths, reading, self._other_ids, 0))

    def _with_a_run(self, event: Outcome[R] | Skip) -> Iterator[Outcome[R] | Skip]:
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

    def _with_other_runs(self, event: OtherRuns) -> Iterator[Skip]:
        self._other_ids += event.ids[: IDS_LISTED + 1 - len(self._other_ids)]
        self._note_runs_in(event.file.path)
        if event.file.named:  # the rest of a folder is what --run was meant to leave out
            reason = f"no run in it has the id {self._job.reading.run_id!r}"
            yield Skip(RunInfo(event.file.path), "other_runs", reason)

    def _note_runs_in(self, path: str) -> None:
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
