"""`safari learn credit`: runs grouped by task, each with its advantage and those of its turns."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from safari.answers.reports import Reports
from safari.batch.job import Job, WithLabels
from safari.batch.sources import Source
from safari.batch.stream import Batch
from safari.datasets.labels import LabelTable
from safari.learning.credit.gradients import RankMeter, RankSettings
from safari.learning.credit.groups import Task, by_task, count_groups
from safari.learning.credit.result import Credits, GroupCounts, RunCredit
from safari.learning.credit.rollout import Rollout
from safari.learning.credit.rows import rows_of, turns_to_train
from safari.learning.labels import blame_of
from safari.learning.rows import FORMATS, replaceable_rows, write_rows
from safari.masking import Mask
from safari.readers import ReadOptions
from safari.readers.values import Json
from safari.results import Outcome
from safari.trajectory import Labels, Run


@dataclass(frozen=True, kw_only=True)
class CreditSettings:
    reports: Reports
    trusted: frozenset[str]  # the sources whose labels move blame
    labels: LabelTable | None
    reading: ReadOptions
    output: Path | None
    rank: RankSettings | None
    mask: Mask


def give_credit(
    sources: Sequence[Source], settings: CreditSettings, on_run: Callable[[str], None]
) -> Credits:
    mask = settings.mask
    if settings.output:
        replaceable_rows(settings.output, FORMATS["credit"].marks)
    meter = RankMeter(settings.rank, mask) if settings.rank else None
    work = WithLabels(partial(_rollout, settings=settings))
    batch = Batch(sources, Job(work, settings.reading, labels=settings.labels, mask=mask))
    read, warnings = _read_once(batch, on_run)
    rollouts = {number: each.result for number, each in enumerate(read) if each.result}
    credits, tasks = by_task({number: (read[number].run, each) for number, each in rollouts.items()}, mask)

    warnings += _unused_inputs(batch, settings)
    warnings += _unused_blame(credits.values())
    warnings += _mixed_models(tasks, rollouts)
    rows = None
    if settings.output:
        rows = _write(settings.output, rollouts, credits, mask, warnings)
    if meter:
        tasks = _with_ranks(meter, tasks, rollouts, credits)
        credits |= {n: replace(credits[n], group=group) for group, numbers in tasks for n in numbers}

    counts = count_groups(tasks, credits)
    return Credits(
        outcomes=tuple(_outcome(each, credits.get(number), counts) for number, each in enumerate(read)),
        groups=tuple(group for group, _ in tasks),
        counts=counts,
        skipped=tuple(batch.skips),
        warnings=tuple(map(mask, warnings)),
        rows=rows,
    )


def _rollout(run: Run, labels: Labels, settings: CreditSettings) -> Rollout:
    blame = blame_of(run, settings.reports, settings.mask, settings.trusted)
    return Rollout.of(run, labels, blame, keeps_text=bool(settings.output or settings.rank))


def _outcome(read: Outcome[Rollout], credit: RunCredit | None, counts: GroupCounts) -> Outcome[RunCredit]:
    result = replace(credit, groups=counts, warnings=read.warnings) if credit else None
    return Outcome(read.run, result, read.failure, warnings=read.warnings)


def _read_once(
    batch: Batch[Rollout], on_run: Callable[[str], None]
) -> tuple[list[Outcome[Rollout]], list[str]]:
    """A file that is named beside its folder would otherwise count twice in its group's mean."""
    read, copies, repeats = [], [], 0
    seen: set[tuple[str, str | None, str | None]] = set()
    first_path: dict[tuple[str | None, str | None], str] = {}
    for outcome in batch.outcomes():
        run = outcome.run
        on_run(run.path)
        if outcome.result:
            identity = (os.path.realpath(run.path), run.sha256, run.id)
            if identity in seen:
                repeats += 1
                continue
            seen.add(identity)
            original = first_path.setdefault((run.sha256, run.id), run.path)
            if original != run.path:
                copies.append(f"{run.path} is a copy of {original}, and the runs of both count")
        read.append(outcome)
    warnings = [f"{repeats:,} of the runs were given twice, and count once"] if repeats else []
    return read, [*warnings, *dict.fromkeys(copies)]


def _unused_inputs(batch: Batch[Rollout], settings: CreditSettings) -> Iterator[str]:
    for path in settings.reports.unused():
        yield f"{path}: none of its results is about any of these runs"
    table = settings.labels
    if table and settings.reading.run_id is None and (unused := batch.unused_labels()):
        first = f"such as {unused[0].id!r} on line {unused[0].line}"
        yield f"{table.path}: no run fits {len(unused):,} of its {len(table.rows):,} rows, {first}"


def _unused_blame(credits: Iterable[RunCredit]) -> Iterator[str]:
    sources = Counter(each.unused_label.source for each in credits if each.unused_label)
    if not sources:
        return
    labels = "1 label was" if sources.total() == 1 else f"{sources.total():,} labels were"
    kinds = ", ".join(f"{number:,} by a {source}" for source, number in sources.most_common())
    flags = " ".join(f"--trust {source}" for source in sorted(sources))
    yield (
        f"{labels} left unused ({kinds}), as wrong labels do worse than none. Confirm a step with "
        f"`safari replay LOG --find --json` and add that --report, or use them as they are with {flags}"
    )


def _mixed_models(tasks: list[Task], rollouts: dict[int, Rollout]) -> Iterator[str]:
    models = [{rollouts[number].model for number in numbers} - {None} for _, numbers in tasks]
    if mixed := sum(len(each) > 1 for each in models):
        yield (
            f"runs of different models share a group in {mixed:,} of {len(tasks):,} tasks. "
            "GRPO compares the rollouts of one policy: give each model's runs separately"
        )


def _write(
    path: Path, rollouts: dict[int, Rollout], credits: dict[int, RunCredit], mask: Mask, warnings: list[str]
) -> int:
    """The number of rows."""
    turns = 0

    def rows() -> Iterator[Json]:
        nonlocal turns
        for number, credit in credits.items():
            if credit.advantage:
                run = rollouts[number].run()
                turns += len(turns_to_train(run, credit))
                yield from rows_of(run, credit, mask)

    written = write_rows(path, rows(), private=not mask.is_on)
    if not turns:
        warnings.append(
            "no turn has an advantage, so no rows were written, and any earlier ones are still there"
        )
    elif turns > written:
        warnings.append(f"{turns - written:,} of the turns hold no reply, and have no row")
    return written


def _with_ranks(
    meter: RankMeter, tasks: list[Task], rollouts: dict[int, Rollout], credits: dict[int, RunCredit]
) -> list[Task]:
    """Groups with a blamed step are measured first, as only their two ranks can differ."""
    moving = [numbers for group, numbers in tasks if group.has_gradient]
    moving.sort(key=lambda numbers: not any(credits[number].label for number in numbers))
    chosen = moving[: meter.settings.max_groups]
    measured = []
    for group, numbers in tasks:
        if numbers in chosen:
            rank = meter.measure([(rollouts[number].run(), credits[number]) for number in numbers])
            group = replace(group, effective_rank=rank)
        measured.append((group, numbers))
    return measured
