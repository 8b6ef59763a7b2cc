"""Picking the runs that `--run` names, by their own id or by their task's."""

from collections.abc import Iterable, Iterator

from safari.readers.bytes.source import NotALog, shown_name
from safari.trajectory import LabelledRun

IDS_LISTED = 8


class NoSuchRun(NotALog):
    """The file has runs, but not the one that `--run` names."""

    ids: tuple[str, ...] = ()


def select(runs: Iterable[LabelledRun], wanted: str | None, path: str) -> Iterator[LabelledRun]:
    """Of one file's runs, the one with the id `wanted`, or if there is none, every attempt at that task.

    A run that is too damaged to be identified may be one of those attempts, and is given with them.
    """
    if wanted is None:
        yield from runs
        return
    attempts: list[LabelledRun] = []
    others: list[str] = []
    for labelled in runs:
        if labelled.run.id == wanted:
            yield labelled
            return
        is_unknown = labelled.error and not labelled.run.format
        if is_unknown or (labelled.task_id and wanted in (labelled.task_id, labelled.labels.task_key)):
            attempts.append(labelled)
        elif len(others) <= IDS_LISTED:
            others.append(labelled.run.id)
    if not attempts:
        error = NoSuchRun(f"{shown_name(path)}: {no_such_run(wanted, others)}")
        error.ids = tuple(others)
        raise error
    yield from attempts


def no_such_run(wanted: str | None, ids: list[str]) -> str:
    more = ", ..." if len(ids) > IDS_LISTED else ""
    return f"no run has the id {wanted!r}. The ids are: {', '.join(ids[:IDS_LISTED])}{more}"
