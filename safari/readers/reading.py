"""From a file to its entries: each run, and each part that is unreadable or that holds no run.

Nothing here depends on who is asking. `gates.with_lost_runs` says what the entries mean under a gate.
"""

import hashlib
import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain

from safari.errors import InputError
from safari.readers import registry
from safari.readers.accounting import account_for
from safari.readers.bytes import unpacking
from safari.readers.bytes.records import DAMAGED, TOO_DEEP, Record, drain, take_head
from safari.readers.bytes.source import STDIN, NotALog, ReadOptions, Source
from safari.readers.containers import records_in
from safari.readers.doubts import note_doubts
from safari.readers.folders import LogFile, joined_events
from safari.readers.grading.verdict import settled
from safari.readers.jobs.layout import Log
from safari.readers.jobs.trials import trial_entries
from safari.readers.mixed_formats import format_of_most, without_other_formats
from safari.readers.pages import checked_for_pages
from safari.readers.selection import EXCLUDED, is_excluded, select
from safari.trajectory import Entry, LabelledRun, Run, Skipped, Unreadable


class _OwnOutput(NotALog):
    """A file that safari wrote."""


def entries_in(file: LogFile, options: ReadOptions) -> Iterator[Entry]:
    """As `read_entries`, but a file that gives no run is an entry too. Bad input raises nothing."""
    if file.left_out:
        reason = f"{file.path}: {file.left_out}"
        yield Skipped(Run([], path=file.path), reason=reason, is_accounted_for=file.is_accounted_for)
        return
    try:
        options = replace(options, run_id=file.run_id) if file.run_id else options
        entries = read_entries(file.path, options, other_pages=file.other_pages)
        for entry in select(entries, file.run_id, file.path):
            entry.run.shares_file |= file.run_id is not None  # a database's other runs were not even read
            yield entry
    except InputError as error:
        yield _file_without_runs(file, error, options)


def _file_without_runs(file: LogFile, error: InputError, options: ReadOptions) -> Entry:
    whole_file = Run([], path=file.path)
    if file.named:
        return Unreadable(whole_file, message=str(error))
    if os.path.realpath(file.path) in options.given_files:
        reason = f"{file.path}: the command was given it for another use"
        return Skipped(whole_file, reason=reason, is_accounted_for=True)
    if isinstance(error, NotALog):
        return Skipped(whole_file, reason=str(error), is_accounted_for=isinstance(error, _OwnOutput))
    return Unreadable(whole_file, message=str(error))


def read_entries(
    name: str, options: ReadOptions, *, content: bytes | None = None, other_pages: Sequence[str] = ()
) -> Iterator[Entry]:
    """Of a file, of standard input for `-`, or of `content`. Raises NotALog if there is no run in it."""
    is_on_disk = content is None and name != STDIN and not other_pages
    trials = trial_entries(name, partial(_read_trial_log, options=options)) if is_on_disk else None
    yield from _read_log(name, options, content, other_pages) if trials is None else trials


def _read_trial_log(log: Log, options: ReadOptions) -> Iterator[Entry]:
    return _read_log(str(log.path), options, log.content)


def _read_log(
    name: str, options: ReadOptions, content: bytes | None, other_pages: Sequence[str] = ()
) -> Iterator[Entry]:
    if other_pages:
        from safari.readers.page_joining import joined_pages

        content = joined_pages([name, *other_pages], options)
    elif content is None and name != STDIN and os.path.isdir(name):  # noqa: PTH112 (Path("") is a folder)
        content = joined_events(name)
    with unpacking.open_source(name, options, content) as source:
        sha256 = hashlib.file_digest(source.stream, "sha256").hexdigest()  # type: ignore[call-overload]
        source.stream.seek(0)
        try:
            for entry in account_for(_parse(source), source):
                entry.run.path, entry.run.sha256 = name, sha256
                if isinstance(entry, LabelledRun):
                    note_doubts(entry, source)
                    entry.labels = settled(entry.run, entry.labels)
                    yield entry
                else:
                    yield _unless_excluded(entry, source)
        except RecursionError:
            raise source.error(TOO_DEEP) from None


def _unless_excluded(entry: Entry, source: Source) -> Entry:
    name = entry.name if isinstance(entry, Skipped) else entry.run.id
    if not is_excluded(f"{source.name}#{name}", source.options.exclude):
        return entry
    return Skipped(entry.run, reason=source.describe(EXCLUDED), name=name, is_accounted_for=True)


def _parse(source: Source) -> Iterator[Entry]:
    chosen = registry.chosen_by(source.options)
    unpacking.unpack(source)
    if unpacking.peek(source.stream, 4) == b"PK\x03\x04":
        from safari.readers.formats.harnesses.inspect_archive import read_archive

        yield from read_archive(source)
        return
    if (records := records_in(source, chosen)) is None:
        from safari.readers.formats.plain_text import read_text

        yield from read_text(source)
        return
    records = _counted(records, source)
    head = take_head(records, source)
    if head and _is_own_output(head[0][1]):
        raise _OwnOutput(source.describe("this is a file that safari wrote, not a log"))
    records = checked_for_pages(head, chain(drain(head), records), source)
    if chosen is None:
        chosen = format_of_most(head)
        records = without_other_formats(records, chosen, source)
    for entry in registry.named(chosen).read(records, source):
        entry.run.format = entry.run.format or chosen
        yield entry


def _counted(records: Iterator[Record], source: Source) -> Iterator[Record]:
    for record in records:
        if record[1] is not DAMAGED:
            source.records += 1
        yield record


def _is_own_output(value: object) -> bool:
    if not isinstance(value, dict):
        return False
    is_report = type(value.get("schema_version")) is int and "run" in value and "status" in value
    return is_report or isinstance(value.get("safari"), str)
