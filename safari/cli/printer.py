"""What a batch writes to standard output and standard error."""

from typing import Generic

from safari.batch.stream import Batch, Working
from safari.cli.output import BatchOutput
from safari.reports.json_lines import JsonLines, print_json
from safari.reports.terminal.console import View, complain, new_console, note, warn
from safari.reports.wording import count
from safari.results import Failure, Outcome, R, Skip

_MOST_NAMED = 3


class Printer(Generic[R]):
    def __init__(self, view: View[R], options: BatchOutput) -> None:
        self._view, self._options, self._console, self._json = view, options, new_console(), JsonLines()
        self._is_shown = not (options.as_json or options.quiet)
        self._provider_failure, self._repeats = "", 0
        self._lines = None
        if self._is_shown and view.has_lines and not options.full:
            from safari.reports.terminal.batch import BatchLines

            self._lines = BatchLines(view, self._console)

    def may_print(self, event: Outcome[R] | Skip | Working) -> bool:
        if isinstance(event, Working):
            return self._json.is_holding
        return isinstance(event, Outcome) or self._options.list_skipped

    def add(self, event: Outcome[R] | Skip | Working) -> None:
        if isinstance(event, Working):
            self._json.flush()
        elif isinstance(event, Outcome):
            self._add_outcome(event)
        elif self._options.list_skipped and self._options.as_json:
            self._json.flush()
            print_json(event.to_json_line())
        elif self._options.list_skipped:
            note(f"skipped {event.run.name}: {event.reason}")
        elif self._options.as_json:
            self._json.add(event)

    def close(self) -> None:
        """Write the line that is held back, even if the batch was interrupted."""
        self._json.close()

    def finish(self, batch: Batch[R]) -> None:
        if self._repeats:
            complain(f"and likewise for {count(self._repeats, 'more run')}: {self._provider_failure}")
        if self._lines:
            self._lines.finish()
        elif self._is_shown:
            self._view.finish(self._console)
        if not self._options.quiet:
            _note_skips(batch)

    def _add_outcome(self, outcome: Outcome[R]) -> None:
        options = self._options
        if outcome.failure:
            self._view.errors += 1
            self._complain(outcome, outcome.failure)
        for warning in () if options.quiet else outcome.warnings:
            warn(warning)
        if options.as_json:
            self._json.add(outcome)
        elif self._lines:
            self._lines.add(outcome)
        elif outcome.result is not None and self._is_shown:
            self._view.add(self._console, outcome.run, outcome.result)
        if outcome.gate_tripped and not self._is_shown:
            note(f"{outcome.run.name}: the gate tripped")

    def _complain(self, outcome: Outcome[R], failure: Failure) -> None:
        run, message = outcome.run, failure.message
        if failure.kind == "provider":  # a refused key fails every run in the same words
            if message == self._provider_failure:
                self._repeats += 1
                return
            self._provider_failure = self._provider_failure if self._repeats else message
        is_named = run.path in message or run.id is None or message.startswith("standard input")
        complain(message if is_named else f"{run.name}: {message}")


def _note_skips(batch: Batch[R]) -> None:
    without_run = [skip.run for skip in batch.skips if skip.kind in ("not_a_log", "other_runs")]
    if files := [each.path for each in without_run if each.id is None]:
        note(f"Passed over {count(len(files), 'file')} with no run to read: {_some(files)}")
    if records := [each.name for each in without_run if each.id is not None]:
        note(f"Passed over {count(len(records), 'record')} with no run to read: {_some(records)}")
    if excluded := [skip.run.name for skip in batch.skips if skip.kind == "excluded"]:
        note(f"Excluded {_some(excluded)}")
    if runs := sum(skip.kind == "passed" for skip in batch.skips):
        note(f"Skipped {count(runs, 'passing run')}.")
    elif batch.job.only_failed:
        note("--only-failed skipped nothing: no file or label says that its run passed.")
    table, unused = batch.job.labels, batch.unused_labels()
    if table is None or table.matched:  # its rows may be for other runs, such as those of --against
        return
    if len(unused) == len(table.rows) and batch.job.reading.run_id is None:
        warn(f"{table.path}: no row fits any run. Its ids are: {_some([row.id for row in unused])}")


def _some(names: list[str]) -> str:
    return ", ".join(names[:_MOST_NAMED]) + (", …" if len(names) > _MOST_NAMED else "")
