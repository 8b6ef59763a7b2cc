"""Giving each run of a file its id, and making sure that none goes missing.

With `ReadOptions.keeps_bad_rows`, a run that could not be read is yielded in its place, with no steps and an
`error`. Without it, the run is left out with a warning.
"""

import re
from collections.abc import Iterator
from typing import Any

from safari.errors import InputError
from safari.readers import lookalikes
from safari.readers.bytes.source import JSON_SUFFIXES, Gap, Loss, MaybeALog, NotALog, Source, stem
from safari.readers.bytes.tables import column_names
from safari.readers.bytes.unpacking import peek
from safari.readers.label_fields import labels_in
from safari.readers.messages.building import placeholder
from safari.readers.mixed_formats import is_log_record
from safari.readers.values import as_dict
from safari.trajectory import LabelledRun, Run

_JSON_MARKS = re.compile(r'[{}\[\]"\0]')
_DAMAGED_STEP = placeholder(None).text


def account_for(runs: Iterator[LabelledRun], source: Source) -> Iterator[LabelledRun]:
    """The file's runs, and those that were lost. Raises NotALog if there are neither."""
    return _with_ids(_Ledger(source).in_order(runs), source)


def _with_ids(runs: Iterator[tuple[int, LabelledRun]], source: Source) -> Iterator[LabelledRun]:
    """Give each run a unique id. Reads one run ahead, to know whether it is alone."""
    counts: dict[str, int] = {}
    held = next(runs, None)
    while held is not None:
        (position, labelled), failure = held, None
        try:
            held = next(runs, None)
        except InputError as error:
            held, failure = None, error
        run = labelled.run
        is_last = held is None and failure is None
        run.shares_file = bool(counts or position or source.skipped > bool(labelled.error)) or not is_last
        base = run.id = run.id or (str(position) if run.shares_file else stem(source.name))
        while run.id in counts:
            counts[base] += 1
            run.id = f"{base}#{counts[base]}"
        counts[run.id] = 1
        if not labelled.error:
            run.warnings += source.take_warnings(is_last=held is None or not source.options.keeps_bad_rows)
        elif held is None:
            run.warnings += source.take_warnings()
        yield labelled
        if failure:
            raise failure


class _Ledger:
    def __init__(self, source: Source) -> None:
        self._source, self._keeps = source, source.options.keeps_bad_rows
        self._position = 0
        self._ids: set[str] = set()  # of the runs that were read
        self._read = 0

    def in_order(self, runs: Iterator[LabelledRun]) -> Iterator[tuple[int, LabelledRun]]:
        """Each run with its position. Until one has steps, the file may be no log at all."""
        source = self._source
        waiting: list[tuple[int, LabelledRun]] = []
        try:
            for labelled in runs:
                waiting += self._skipped_records()
                waiting += self._place(labelled)
                if self._read:
                    yield from waiting
                    waiting = []
            if not self._read:
                chosen = f" when read as {source.options.format}" if source.options.format else ""
                raise source.not_a_log(f"no runs found: it holds no steps{chosen}")
        except NotALog as error:
            has_crashed = any(lookalikes.is_crashed_run(gap.record) for gap in source.gaps)
            if not (self._keeps and (has_crashed or (waiting and source.options.is_gated))):
                raise _reconsidered(error, source) if self._keeps else error from None
        waiting += self._skipped_records()
        for loss in self._outside_runs() if self._keeps else ():
            source.withdraw(loss.message)
            waiting.append((self._next_position(), _lost(loss.message, lookalikes.id_in_damaged(loss.text))))
        yield from waiting

    def _next_position(self) -> int:
        self._position += 1
        return self._position - 1

    def _place(self, labelled: LabelledRun) -> Iterator[tuple[int, LabelledRun]]:
        source, run, position = self._source, labelled.run, self._next_position()
        if run.steps:
            self._read += 1
            self._ids.add(run.id)
            for step in run.steps if source.losses else ():
                if step.text == _DAMAGED_STEP and (line := (step.source_id or "")[5:]).isdecimal():
                    source.losses.pop(int(line), None)  # it lies inside this run
            if labelled.labels.conflict:
                run.warnings.append(source.describe(labelled.labels.conflict))
        elif self._keeps:
            labelled.error = source.describe(f"run {run.id or position} has no steps")
        else:
            source.warn(f"skipped run {run.id or position}, which has no steps")
            return
        yield position, labelled

    def _skipped_records(self) -> Iterator[tuple[int, LabelledRun]]:
        gaps, self._source.gaps = self._source.gaps, []
        for gap in gaps:
            position = self._next_position()
            if self._keeps and (lost := self._lost_in(gap)):
                yield position, lost

    def _lost_in(self, gap: Gap) -> LabelledRun | None:
        source = self._source
        if gap.loss:
            if not (source.options.is_gated or _JSON_MARKS.search(gap.loss.text)):
                return None  # a footer such as "Done in 3 s"
            source.withdraw(gap.loss.message)
            return _lost(f"{gap.loss.message}, so a run is lost", lookalikes.id_in_damaged(gap.loss.text))
        is_suspect = source.options.is_gated and (
            is_log_record(gap.record, may_be_header=not gap.position)
            or lookalikes.is_named_alike(gap.record, source.run_names)
            or bool(gap.name)  # by its place among a document's runs or errors
        )
        if not (is_suspect or lookalikes.may_be_a_run(gap.record)):
            return None
        source.withdraw(gap.warning)
        run_id, stated = gap.name or lookalikes.id_of(gap.record), lookalikes.stated_error(gap.record)
        what = f"run {run_id}" if run_id else f"record {gap.position}"
        cause = f"{what} {gap.cause}" + (f"; its error is: {stated}" if stated else "")
        return _lost(source.describe(cause, gap.line), run_id, gap.record)

    def _outside_runs(self) -> Iterator[Loss]:
        """The damage that no reader took for a run, and that cannot be shown to lie inside one."""
        source = self._source
        is_one_run = self._read == 1 and source.records > 1  # of many lines, such as spans or messages
        for loss in source.losses.values():
            traces = lookalikes.traces_in_damaged(loss.text)
            if loss.line is None:  # a cut archive, or a member of one: anything may have been there
                is_inside = is_one_run and not source.options.is_gated
            else:
                is_words = not _JSON_MARKS.search(loss.text)
                is_inside = is_words or (traces <= self._ids if traces else is_one_run)
            if not is_inside:
                yield loss


def _lost(message: str, run_id: str, record: Any = None) -> LabelledRun:
    """A run of which not even the format is known, unless its `record` could be parsed."""
    run = Run([], id=run_id, format="" if record is None else "chat")
    return LabelledRun(run, labels_in(as_dict(record)), message)


def _reconsidered(error: NotALog, source: Source) -> InputError:
    """A file with no runs is an error where it looks like a log, and not only a stray file."""
    if source.is_own_output:
        return error
    source.stream.seek(0)
    head = peek(source.stream, 2**16).removeprefix(b"\xef\xbb\xbf")
    is_table = source.suffix in (".csv", ".tsv")
    records = (as_dict(gap.record) for gap in source.gaps[:1] if source.suffix in JSON_SUFFIXES)
    record = next(records, {})
    names = column_names(source) if is_table else list(record)
    if is_table and names:
        error = NotALog(f"{error}, and its header has: {', '.join(names)[:200]}")
    if lookalikes.misspells_a_pair(names) and not (source.options.format or source.options.field_map):
        return InputError(str(error))
    if source.options.is_gated and (source.is_recognised or lookalikes.holds_messages(head)):
        return InputError(str(error))
    is_labels = "id" in names and not {"passed", "step", "task", "task_id", "expected"}.isdisjoint(names)
    is_rows = (is_table and not is_labels) or not {"input", "output"}.isdisjoint(names)
    is_stub = source.records == 1 and lookalikes.is_stub(record)
    return MaybeALog(str(error)) if is_rows or is_stub or lookalikes.is_blank(head) else error
