"""From paths and bytes to finished runs, each with its id, origin and warnings."""

import json
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain
from typing import Any

import msgspec

from safari.errors import InputError, UsageError
from safari.readers import registry
from safari.readers.accounting import account_for
from safari.readers.bytes import unpacking
from safari.readers.bytes.hashing import start_hashing
from safari.readers.bytes.records import (
    DAMAGED,
    TOO_DEEP,
    Record,
    drain,
    take_head,
)
from safari.readers.bytes.source import STDIN, NotALog, ReadOptions, Source
from safari.readers.collector import collector_paused
from safari.readers.containers import records_in
from safari.readers.doubts import warn_if_doubtful
from safari.readers.folders import PassedOver, PathLike, find_files, joined_events
from safari.readers.mixed_formats import format_of_most, without_other_formats
from safari.readers.pages import checked_for_pages
from safari.readers.selection import IDS_LISTED, NoSuchRun, no_such_run, select
from safari.trajectory import LabelledRun, Run

_DEFAULTS = ReadOptions()
_IN_MEMORY = "<messages>"  # stands for the path
Messages = (
    Sequence[Any] | Mapping[str, Any]
)  # a list of messages, or a request or other wrapper that holds one


def load(
    path: PathLike | Messages,
    *,
    format: str | None = None,
    field_map: str | None = None,
    run_id: str | None = None,
    strict: bool = False,
) -> list[Run]:
    """The runs in a file, a folder, a list of these or a list of messages, without their labels."""
    options = ReadOptions(format, field_map, run_id, strict)
    if isinstance(path, str | os.PathLike):
        return [each.run for each in read_paths([path], options)]
    if isinstance(path, list | tuple) and _are_paths(path):
        return [each.run for each in read_paths(path, options)]
    return [each.run for each in read_messages(path, options)]


def read_messages(messages: Messages, options: ReadOptions = _DEFAULTS) -> Iterator[LabelledRun]:
    return read_bytes(_as_json(messages), _IN_MEMORY, options)


def _are_paths(items: Sequence[Any]) -> bool:
    """As against a list of texts, which is neither paths nor messages."""
    return all(isinstance(item, str | os.PathLike) for item in items) and any(
        isinstance(item, os.PathLike) or os.path.exists(item)  # noqa: PTH110 (a long text is no error here)
        for item in items
    )


def _as_json(messages: object) -> bytes:
    """Messages are read as the file that would hold them, which also leaves the caller's objects alone."""
    expected = "expected the path of a log, or a list of messages"
    try:
        plain = msgspec.to_builtins(messages, str_keys=True, enc_hook=_dumped)
    except (TypeError, ValueError, RecursionError) as error:
        raise UsageError(f"{expected}: {error}") from error
    if not any(
        isinstance(each, dict | list | tuple)
        for each in (plain if isinstance(plain, list | tuple) else [plain])
    ):
        raise UsageError(f"{expected} such as {{'role': 'user', 'content': ...}}, and got {messages!r:.60}")
    return json.dumps(plain).encode()


def _dumped(value: Any) -> Any:
    if hasattr(value, "model_dump"):  # pydantic, on which the providers' SDKs and LangChain are built
        return value.model_dump()
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, Mapping | Sequence | Iterator):
        return dict(value) if isinstance(value, Mapping) else list(value)
    raise TypeError(f"an object of type {type(value).__name__} is not JSON and has no model_dump()")


def read_paths(
    paths: Iterable[PathLike], options: ReadOptions = _DEFAULTS, on_passed_over: PassedOver | None = None
) -> Iterator[LabelledRun]:
    """Every run in the files and folders. `on_passed_over` gets each hidden file, and each with no run."""
    paths = [os.fspath(path) for path in paths]
    found, passed_over = False, 0
    other_ids: list[str] = []
    for file in find_files(paths, on_passed_over):
        try:
            for labelled in read_file(file.path, options, file.other_pages):
                found = True
                yield labelled
        except NoSuchRun as error:
            other_ids += error.ids[: IDS_LISTED + 1 - len(other_ids)]
        except NotALog:
            if file.named:
                raise
            passed_over += 1
            if on_passed_over:
                on_passed_over(file.path)
    if not found:
        raise no_runs(paths, options, other_ids, passed_over)


def no_runs(paths: Iterable[str], options: ReadOptions, other_ids: list[str], passed_over: int) -> InputError:
    """Why nothing was found in `paths`. `other_ids` are those of the runs that `--run` did not name."""
    why = f" (files that hold none: {passed_over:,}; name one to see why)" if passed_over else ""
    cause = no_such_run(options.run_id, other_ids) if other_ids else f"no runs found{why}"
    return InputError(f"{', '.join(paths)}: {cause}")


def read_file(
    path: PathLike, options: ReadOptions = _DEFAULTS, other_pages: Sequence[str] = ()
) -> Iterator[LabelledRun]:
    """The runs in one file, or in standard input for `-`. Raises NotALog if it holds none."""
    name = os.fspath(path)
    if other_pages:
        from safari.readers.page_joining import joined_pages

        yield from _read(name, options, joined_pages([name, *other_pages], options))
        return
    yield from _read(name, options, joined_events(name) if name != STDIN and os.path.isdir(name) else None)  # noqa: PTH112


def read_bytes(data: bytes, name: str = STDIN, options: ReadOptions = _DEFAULTS) -> Iterator[LabelledRun]:
    """The runs in a file's content; `name` stands for its path."""
    return _read(name, options, data)


def _read(name: str, options: ReadOptions, content: bytes | None) -> Iterator[LabelledRun]:
    return select(_every_run(name, options, content), options.run_id, name)


def _every_run(name: str, options: ReadOptions, content: bytes | None) -> Iterator[LabelledRun]:
    with unpacking.open_source(name, options, content) as source:
        sha256 = start_hashing(source)
        has_doubted = False
        for labelled in account_for(_without_collection(_parse(source), source), source):
            run = labelled.run
            run.path, run.sha256 = name, sha256()
            if not (has_doubted or labelled.error) and options.run_id in (None, run.id, labelled.task_id):
                has_doubted = warn_if_doubtful(labelled, source)
            yield labelled


def _parse(source: Source) -> Iterator[LabelledRun]:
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
        source.is_own_output = True
        raise source.not_a_log("this is a file that safari wrote, not a log")
    records = checked_for_pages(head, chain(drain(head), records), source)
    if chosen is None:
        chosen = format_of_most(head)
        source.is_recognised = chosen != "chat"
        records = without_other_formats(records, chosen, source)
    for labelled in registry.read_as(chosen, records, source):
        labelled.run.format = labelled.run.format or chosen
        yield labelled


def _counted(records: Iterator[Record], source: Source) -> Iterator[Record]:
    def count(record: Record) -> Record:
        source.records += record[1] is not DAMAGED
        return record

    return map(count, records)


def _is_own_output(value: object) -> bool:
    if not isinstance(value, dict):
        return False
    is_report = type(value.get("schema_version")) is int and "run" in value and "status" in value
    return is_report or isinstance(value.get("safari"), str)


def _without_collection(runs: Iterator[LabelledRun], source: Source) -> Iterator[LabelledRun]:
    """Pause the cycle collector while a run is read, and restore it before the caller gets the run."""
    while True:
        try:
            with collector_paused():
                labelled = next(runs, None)
        except RecursionError:
            raise source.error(TOO_DEEP) from None
        if labelled is None:
            return
        yield labelled
