"""A user's own labels: a CSV with the column `id` and others such as `passed`, `step` and `task`."""

import logging
import os
import re
from contextlib import suppress
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from pathlib import Path, PurePath
from typing import TypeVar

from safari.errors import InputError
from safari.readers.bytes import unpacking
from safari.readers.bytes.source import ReadOptions, Source, stem
from safari.readers.bytes.tables import find_header, read_rows
from safari.readers.folders import PathLike
from safari.readers.grading.verdict import settled
from safari.readers.label_fields import BLANK, as_outcome
from safari.readers.scalars import as_int, as_number
from safari.trajectory import Entry, LabelledRun, Labels, Run

EntryT = TypeVar("EntryT", bound=Entry)

_COLUMNS = ("passed", "step", "agent", "task", "task_id", "expected", "grader_log", "reward")
_log = logging.getLogger("safari")


@dataclass(frozen=True)
class LabelRow:
    line: int
    id: str
    passed: bool | None = None
    steps: tuple[int, ...] = ()
    agent: str | None = None
    task: str | None = None
    expected: str | None = None
    grader_log: str | None = None  # a file's path
    reward: float | None = None

    @property
    def is_of_one_run(self) -> bool:
        """A task or a right answer may hold for many runs, but an outcome cannot."""
        return self.passed is not None or self.reward is not None or bool(self.steps or self.grader_log)


@dataclass
class LabelTable:
    path: str
    rows: dict[str, LabelRow]  # by id
    matched: dict[str, str] = field(default_factory=dict)  # the ids that `apply` has used, and on which file

    def row_for(self, run: Run) -> LabelRow | None:
        """The most specific row: by path and run id, then by run id, path, file name or stem."""
        path = PurePath(os.path.normpath(Path(run.path).absolute()))
        paths = [PurePath(*path.parts[start:]).as_posix() for start in range(len(path.parts))]
        folders = [each.removesuffix(path.name) for each in paths]
        names = [_key(run.path), *paths[:-1], *(folder + stem(run.path) for folder in folders[:-1])]
        own_names = [path.name, path.stem, stem(run.path)]
        qualified = [f"{name}#{run.id}" for name in (*names, *own_names)]
        # An id that only repeats the file's stem says less than the file's path does.
        by_id = [] if run.id == stem(run.path) else [_key(run.id)]
        keys = (*qualified, *by_id, *names, *own_names)
        row = next((self.rows[key] for key in keys if key in self.rows), None)
        if row is None and run.log_path:  # a row may name a trial by its trajectory
            return self.row_for(replace(run, path=run.log_path, log_path=""))
        return row

    def apply(self, labelled: LabelledRun) -> LabelledRun:
        """The run with its row's labels in place of its file's. An empty cell changes nothing."""
        row, path = self.row_for(labelled.run), labelled.run.path
        if row and (ambiguity := self.ambiguity(row.id, self.matched.setdefault(row.id, path), path)):
            _log.warning("%s", ambiguity)
        return self.with_row(labelled, row)

    def ambiguity(self, row_id: str, first_path: str, path: str) -> str | None:
        """What to say if a row that fits a run in `first_path` should not fit one in `path` too."""
        row = self.rows[row_id]
        if (
            not row.is_of_one_run
            or path == first_path
            or os.path.realpath(path) == os.path.realpath(first_path)
        ):
            return None
        return (
            f"{self.path}, line {row.line}: {row.id!r} is ambiguous: it fits both {first_path} and {path}. "
            "Give each a row, with its path or PATH#ID as the id"
        )

    def with_row(self, labelled: EntryT, row: LabelRow | None) -> EntryT:
        if row is None:
            return labelled
        labels = labelled.labels
        passed = False if row.passed is None and row.steps else row.passed
        labels = replace(
            labels,
            passed=labels.passed if passed is None else passed,
            reward=labels.reward if passed is None and row.reward is None else row.reward,
            is_reversed={passed, labels.passed} == {True, False},
            fault_steps=row.steps or labels.fault_steps,
            fault_agent=row.agent or labels.fault_agent,
            task_key=row.task or labels.task_key,
            expected_answer=row.expected or labels.expected_answer,
        )
        if passed is not None or row.reward is not None:
            labels = self._graded_anew(labelled.run, labels, row)
        elif row.grader_log:
            labels = self._settled(labelled.run, labels, row)
        return replace(labelled, labels=labels)

    def _graded_anew(self, run: Run, labels: Labels, row: LabelRow) -> Labels:
        """A row's outcome is another grading, of which the log's own grader says nothing."""
        if run.is_lost and not (labels.graded or labels.passed):
            return replace(labels, passed=None, reward=None)
        reason = labels.outcome_reason if labels.graded else None
        return self._settled(run, replace(labels, graded=True, outcome_reason=reason), row)

    def _settled(self, run: Run, labels: Labels, row: LabelRow) -> Labels:
        output = None
        if row.grader_log and not labels.passed:
            with suppress(InputError):  # it is an error only for a command that shows the grader's log
                output = self._read(row.grader_log)
        return replace(settled(run, replace(labels, grader_log=output)), grader_log=labels.grader_log)

    def with_grader_log(self, labelled: LabelledRun) -> LabelledRun:
        """The run with the text of the file that its row names, from the table's folder or this one."""
        row = self.row_for(labelled.run)
        if row is None or row.grader_log is None:
            return labelled
        try:
            text = self._read(row.grader_log)
        except InputError as error:
            raise InputError(f"{self.path}, line {row.line}: the grader_log {error}") from error
        return replace(labelled, labels=replace(labelled.labels, grader_log=text))

    def files(self) -> list[str]:
        """The table and the grader logs that it names."""
        return [self.path, *(self._located(row.grader_log) for row in self.rows.values() if row.grader_log)]

    def _read(self, grader_log: str) -> str:
        with unpacking.open_text(self._located(grader_log), ReadOptions()) as source:
            return source.decode(source.stream.read())

    def _located(self, grader_log: str) -> str:
        beside = Path(self.path).parent / grader_log
        return grader_log if os.path.exists(grader_log) and not os.path.exists(beside) else str(beside)  # noqa: PTH110

    def unmatched(self) -> list[LabelRow]:
        """The rows that no run given to `apply` has matched."""
        return [row for row in self.rows.values() if row.id not in self.matched]


def read_labels(path: PathLike) -> LabelTable:
    with unpacking.open_text(os.fspath(path), ReadOptions()) as source:
        return LabelTable(source.name, _read_table(source))


def _read_table(source: Source) -> dict[str, LabelRow]:
    header = find_header(source, lambda names: "id" in names and not set(names).isdisjoint(_COLUMNS))
    if header is None:
        raise source.error(f"labels need a header with the column id and any of {', '.join(_COLUMNS)}", 1)
    rows: dict[str, LabelRow] = {}
    for line, cells in read_rows(source, *header):
        if not rows and "passed" not in cells and (near := get_close_matches("passed", cells, 1, 0.8)):
            raise source.error(f"the column {near[0]!r} would be ignored: name it passed", header[0] + 1)
        if cells.get("id", "").startswith("#") and not any(cells.get(name) for name in _COLUMNS):
            continue
        row = _row(source, line, {name: cell.strip() for name, cell in cells.items()})
        earlier = rows.setdefault(row.id, row)
        if replace(earlier, line=line) != row:
            raise source.error(f"{row.id!r} has other labels on line {earlier.line}", line)
    if not rows:
        raise source.error("there are no labels under the header")
    return rows


def _row(source: Source, line: int, cells: dict[str, str]) -> LabelRow:
    if not cells.get("id"):
        raise source.error("the id is empty", line)
    if cells[""]:
        raise source.error("there are more cells than columns; quote a cell that holds the delimiter", line)
    given = {name: cells[name] for name in _COLUMNS if cells.get(name, "").lower() not in BLANK}
    passed = as_outcome(given.get("passed"))
    if passed is None and "passed" in given:
        raise source.error(f"passed is {given['passed']!r}; write true or false", line)
    steps = [as_int(part) for part in re.split(r"[\s;|]+", given["step"])] if "step" in given else []
    if any(step is None or step < 0 for step in steps):
        raise source.error(f"step is {given['step']!r}; write a step's number, counted from 0", line)
    reward = as_number(given.get("reward", "").replace(",", "."))
    if reward is None and "reward" in given:  # no error, as safari 0.1 took any text in this column
        _log.warning("%s, line %d: reward is %r, which is no number", source.name, line, given["reward"])
    task = given.get("task_id") or given.get("task", "")
    return LabelRow(
        line,
        _key(cells["id"]),
        _outcome(passed, reward),
        tuple(step for step in steps if step is not None),
        given.get("agent"),
        _whole(" ".join(task.split())) or None,
        cells.get("expected") or None,  # "none" and "N/A" can be right answers
        given.get("grader_log", "").replace("\\", "/") or None,
        reward,
    )


def _outcome(passed: bool | None, reward: float | None) -> bool | None:
    """Partial credit is no outcome."""
    if passed is not None:
        return passed
    return reward == 1 if reward in (0, 1) else None


def _key(name: str) -> str:
    return _whole(name.replace("\\", "/").removeprefix("./"))


def _whole(name: str) -> str:
    """pandas writes the id 12 as 12.0 in a column with an empty cell."""
    return re.sub(r"^(\d+)\.0$", r"\1", name)
