"""From paths and bytes to finished runs, each with its id, origin and warnings."""

import gc
import io
import json
import os
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from itertools import chain
from pathlib import Path
from typing import Any

import msgspec

from safari.errors import InputError, UsageError
from safari.readers import registry
from safari.readers.bytes import limits, unpacking
from safari.readers.bytes.hashing import start_hashing
from safari.readers.bytes.records import TOO_DEEP, drain, looks_like_json, read_records, take_head
from safari.readers.bytes.source import STDIN, NotALog, ReadOptions, Source, stem
from safari.readers.folders import PassedOver, PathLike, event_files, find_files
from safari.trajectory import LabelledRun, Run

_DEFAULTS = ReadOptions()
_IDS_LISTED = 8
_IN_MEMORY = "<messages>"  # stands for the path
Messages = (
    Sequence[Any] | Mapping[str, Any]
)  # a list of messages, or a request or other wrapper that holds one


class NoSuchRun(NotALog):
    """The file has runs, but not the one that `--run` names."""

    ids: tuple[str, ...] = ()


def load(
    path: PathLike | Messages,
    *,
    format: str | None = None,
    field_map: str | None = None,
    run_id: str | None = None,
    strict: bool = False,
) -> list[Run]:
    """The runs in a file, in a folder or in a list of messages, without their labels."""
    options = ReadOptions(format, field_map, run_id, strict)
    if isinstance(path, str | os.PathLike):
        return [each.run for each in read_paths([path], options)]
    return [each.run for each in read_bytes(_as_json(path), _IN_MEMORY, options)]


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
            for labelled in read_file(file.path, options):
                found = True
                yield labelled
        except NoSuchRun as error:
            other_ids += error.ids[: _IDS_LISTED + 1 - len(other_ids)]
        except NotALog:
            if file.named:
                raise
            passed_over += 1
            if on_passed_over:
                on_passed_over(file.path)
    if not found:
        why = f" ({passed_over:,} files hold none; name one to see why)" if passed_over else ""
        cause = _no_such_run(options, other_ids) if other_ids else f"no runs found{why}"
        raise InputError(f"{', '.join(paths)}: {cause}")


def read_file(path: PathLike, options: ReadOptions = _DEFAULTS) -> Iterator[LabelledRun]:
    """The runs in one file, or in standard input for `-`. Raises NotALog if it holds none."""
    name = os.fspath(path)
    source = Source(name, io.BytesIO(), options, on_disk=name != STDIN)
    with ExitStack() as stack:
        try:
            if name == STDIN:
                source.stream = sys.stdin.buffer
            elif name and Path(name).is_dir():
                _join_events(source, stack)
            else:
                source.stream = stack.enter_context(Path(name).open("rb", buffering=unpacking.CHUNK))
            unpacking.make_seekable(source, stack)
            yield from _read(source, stack)
        except OSError as error:
            raise source.error(f"cannot be read: {error.strerror or error}") from error


def read_bytes(data: bytes, name: str = STDIN, options: ReadOptions = _DEFAULTS) -> Iterator[LabelledRun]:
    """The runs in a file's content; `name` stands for its path."""
    with ExitStack() as stack:
        yield from _read(Source(name, io.BytesIO(data), options), stack)


def _join_events(source: Source, stack: ExitStack) -> None:
    files = event_files(source.name, [path.name for path in Path(source.name).iterdir()])
    if not files:
        raise source.error("it is a folder, not a file")
    unpacking.spool(source, (file.read_bytes() + b"\n" for file in files), stack, limits.MAX_BYTES)


def _read(source: Source, stack: ExitStack) -> Iterator[LabelledRun]:
    unpacking.check_size(source)
    sha256 = start_hashing(source)
    wanted = source.options.run_id
    others: list[str] = []
    for labelled in _with_ids(_without_collection(_parse(source, stack), source), source):
        run = labelled.run
        if wanted is None or run.id == wanted:
            run.path, run.sha256 = source.name, sha256()
            run.warnings += source.take_warnings()
            yield labelled
            if wanted is not None:
                return
        elif len(others) <= _IDS_LISTED:
            others.append(run.id)
    if others:
        error = NoSuchRun(source.describe(_no_such_run(source.options, others)))
        error.ids = tuple(others)
        raise error


def _no_such_run(options: ReadOptions, ids: list[str]) -> str:
    more = ", ..." if len(ids) > _IDS_LISTED else ""
    return f"no run has the id {options.run_id!r}. The ids are: {', '.join(ids[:_IDS_LISTED])}{more}"


def _parse(source: Source, stack: ExitStack) -> Iterator[LabelledRun]:
    chosen = registry.chosen_by(source.options)
    unpacking.unpack(source, stack)
    if unpacking.is_zip(source):
        from safari.readers.formats.inspect_archive import read_archive

        yield from read_archive(source)
        return
    unpacking.to_utf8(source, stack)
    if chosen is registry.TEXT or not looks_like_json(source):
        from safari.readers.formats.plain_text import read_text

        yield from read_text(source)
        return
    records = read_records(source)
    head = take_head(records, source)
    if head and _is_own_output(head[0][1]):
        raise source.not_a_log("this is a file that safari wrote, not a log")
    chosen = chosen or registry.recognise(head)
    for labelled in chosen.read(chain(drain(head), records), source):
        labelled.run.format = labelled.run.format or chosen.name
        yield labelled


def _is_own_output(value: object) -> bool:
    if not isinstance(value, dict):
        return False
    is_report = type(value.get("schema_version")) is int and "run" in value and "status" in value
    return is_report or isinstance(value.get("safari"), str)


def _without_collection(runs: Iterator[LabelledRun], source: Source) -> Iterator[LabelledRun]:
    """Pause the cycle collector while a run is read: it finds nothing, and takes a third of the time."""
    while True:
        was_on = gc.isenabled()
        gc.disable()
        try:
            labelled = next(runs, None)
        except RecursionError:
            raise source.error(TOO_DEEP) from None
        finally:
            if gc.get_count()[0] > 100_000 and not gc.get_freeze_count():
                gc.freeze()  # with unfreeze, this ages the new objects, which spares them three passes
                gc.unfreeze()
            if was_on:
                gc.enable()
        if labelled is None:
            return
        yield labelled


def _with_ids(runs: Iterator[LabelledRun], source: Source) -> Iterator[LabelledRun]:
    """Give each run a unique id. Reads one run ahead, to know whether it is alone and what follows it."""
    counts: dict[str, int] = {}
    held, count, skipped = next(runs, None), 0, source.skipped
    while held is not None:
        failure, position = None, count + skipped
        try:
            following = next(runs, None)
        except InputError as error:
            following, failure = None, error
        run = held.run
        if not run.steps:
            source.warn(f"skipped run {run.id or position}, which has no steps")
        else:
            alone = count == 0 and following is None and failure is None and not source.skipped
            run.shares_file = not alone
            base = run.id = run.id or (stem(source.name) if alone else str(position))
            while run.id in counts:
                counts[base] += 1
                run.id = f"{base}#{counts[base]}"
            counts[run.id] = 1
            yield held
        if failure:
            raise failure
        held, count, skipped = following, count + 1, source.skipped
    if not counts:
        chosen = f" when read as {source.options.format}" if source.options.format else ""
        raise source.not_a_log(f"no runs found: it holds no steps{chosen}")
