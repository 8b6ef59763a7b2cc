"""Giving every record of a file its place and its id: as a run, an `Unreadable` or a `Skipped`."""

from collections import Counter
from collections.abc import Iterator

from safari.errors import InputError
from safari.readers.bytes.source import Gap, Loss, Source, stem
from safari.readers.label_fields import labels_in
from safari.readers.messages.building import DAMAGED_LINE
from safari.readers.run_fields import id_in_damaged, id_of, stated_error
from safari.readers.values import as_dict
from safari.trajectory import Entry, LabelledRun, Run, Skipped, Unreadable

_KEYS_IN_A_NAME = 4
_NO_OBJECT = "text"  # the name of a record that has no keys to be named by


def account_for(found: Iterator[Entry], source: Source) -> Iterator[Entry]:
    """What a format's reader found, and what it passed over. Raises NotALog if the file holds no run."""
    uses: Counter[str] = Counter()
    for position, entry in enumerate(_in_order(found, source)):
        run = entry.run
        base = run.id = run.id or (str(position) if run.shares_file else stem(source.name))
        if not isinstance(entry, Skipped):
            while run.id in uses:
                uses[base] += 1
                run.id = f"{base}#{uses[base]}"
            uses[run.id] = 1
        if isinstance(entry, LabelledRun) and not run.steps:
            yield Unreadable(run, entry.labels, message=source.describe(f"run {base} has no steps"))
        else:
            yield entry


def _in_order(found: Iterator[Entry], source: Source) -> Iterator[Entry]:
    """The latest run is held back: it may be alone in the file, and what is noticed at the end is its own."""
    held: list[Entry] = []
    latest: Run | None = None
    run_count = 0
    try:
        for entry in found:
            held += [_entry_for(gap, source) for gap in source.take_gaps()]
            if entry.run.steps or isinstance(entry, Unreadable):
                if latest is not None:
                    yield from _sharing_the_file(held)
                    held = []
                latest, run_count = entry.run, run_count + 1
                _give_notes(entry, source)
            held.append(entry)
    except InputError:
        if latest is not None:
            yield from _sharing_the_file(held)
        raise
    if latest is None:
        chosen = f" when read as {source.options.format}" if source.options.format else ""
        raise source.not_a_log(f"no runs found: it holds no steps{chosen}")
    held += [_entry_for(gap, source) for gap in source.take_gaps()]
    is_one_run_of_many_lines = run_count == 1 and source.records > 1
    for place, loss in list(source.damaged.items()):
        if is_one_run_of_many_lines or loss.is_only_words:
            source.claim(place)
        else:
            held.append(_lost_run(loss, loss.message))
    source.hand_notes_to(latest)
    yield from _sharing_the_file(held) if run_count > 1 or len(held) > 1 else held


def _sharing_the_file(entries: list[Entry]) -> list[Entry]:
    for entry in entries:
        entry.run.shares_file = True
    return entries


def _give_notes(entry: Entry, source: Source) -> None:
    """The warnings and losses so far, with the damaged lines that lie inside the run."""
    if not isinstance(entry, LabelledRun):
        return
    if source.damaged:
        for step in entry.run.steps:
            if step.text == DAMAGED_LINE and step.source_id:
                source.claim(step.source_id)
    if entry.labels.conflict:
        entry.run.warnings.append(source.describe(entry.labels.conflict))
    source.hand_notes_to(entry.run)


def _entry_for(gap: Gap, source: Source) -> Entry:
    if gap.loss and gap.loss.is_only_words:
        reason = source.describe("this line is not JSON", gap.line)
        return Skipped(Run([]), reason=reason, name=_NO_OBJECT)
    if gap.loss:
        return _lost_run(gap.loss, f"{gap.loss.message}, so a run is lost")
    fields = as_dict(gap.record)
    run_id, error = id_of(fields), stated_error(fields)
    run, labels = Run([], id=run_id or gap.name, format="chat"), labels_in(fields)
    what = f"run {run_id}" if run_id else f"record {gap.name or gap.position}"
    cause = f"{what} {gap.cause}; its error is: {error}" if error else f"{what} {gap.cause}"
    if (run_id or error) and not gap.is_apart:
        return Unreadable(run, labels, message=source.describe(cause, gap.line))
    name = gap.name or ",".join(list(fields)[:_KEYS_IN_A_NAME]) or _NO_OBJECT
    return Skipped(run, labels, reason=source.describe(cause, gap.line), name=name)


def _lost_run(loss: Loss, message: str) -> Unreadable:
    return Unreadable(Run([], id=id_in_damaged(loss.text)), message=message)
