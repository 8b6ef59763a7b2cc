"""Runs alone, for a caller that has no way to report an error beside its results: the error is raised."""

import json
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import msgspec

from safari.errors import InputError, UsageError
from safari.gates import with_lost_runs
from safari.readers.bytes.source import STDIN, ReadOptions
from safari.readers.folders import LogFile, PathLike, list_files
from safari.readers.reading import entries_in, read_entries
from safari.readers.selection import IDS_LISTED, NoSuchRun, no_such_run, path_and_id, select
from safari.trajectory import Entry, LabelledRun, Run, Skipped, Unreadable

_DEFAULTS = ReadOptions()
_IN_MEMORY = "<messages>"  # stands for the path
# A list of messages, or a request or other wrapper that holds one.
Messages = Sequence[Any] | Mapping[str, Any]


def load(
    path: PathLike | Messages,
    *,
    format: str | None = None,
    field_map: str | None = None,
    run_id: str | None = None,
    strict: bool = False,
    exclude: str | Sequence[str] = (),
) -> list[Run]:
    """The runs in a file, a folder, a list of these or a list of messages, without their labels."""
    options = ReadOptions(format, field_map, run_id, strict, patterns_of(exclude))
    if isinstance(path, str | os.PathLike):
        return [each.run for each in read_paths([path], options)]
    if isinstance(path, list | tuple) and _are_paths(path):
        return [each.run for each in read_paths(path, options)]
    return [each.run for each in runs_among(entries_of_messages(path, options))]


def patterns_of(exclude: str | Sequence[str]) -> tuple[str, ...]:
    patterns = (exclude,) if isinstance(exclude, str) else tuple(map(os.fspath, exclude))
    if any(not pattern.strip("./") for pattern in patterns):
        raise UsageError("--exclude needs a name or a pattern, such as config.json or '*.csv'")
    return patterns


def read_paths(
    paths: Iterable[PathLike], options: ReadOptions = _DEFAULTS, *, is_gated: bool = False
) -> Iterator[LabelledRun]:
    """Every run in the files and folders."""
    names = [os.fspath(path) for path in paths]
    has_runs, passed_over = False, 0
    other_ids: list[str] = []
    for file in list_files(names, options.exclude):
        entries = select(entries_in(file, options), options.run_id, file.path)
        try:
            for labelled in runs_among(entries, is_gated=is_gated):
                has_runs = True
                yield labelled
        except NoSuchRun as error:
            other_ids += error.ids[: IDS_LISTED + 1 - len(other_ids)]
        passed_over += 1  # which is told only if no file held a run
    if not has_runs:
        raise no_runs(names, options, other_ids, passed_over)


def read_file(
    path: PathLike, options: ReadOptions = _DEFAULTS, other_pages: Sequence[str] = ()
) -> Iterator[LabelledRun]:
    """The runs in one file, or in standard input for `-`. Raises NotALog if it holds none."""
    name, run_id = path_and_id(os.fspath(path))
    entries = read_entries(name, options, other_pages=other_pages)
    return runs_among(select(entries, run_id or options.run_id, name))


def read_bytes(data: bytes, name: str = STDIN, options: ReadOptions = _DEFAULTS) -> Iterator[LabelledRun]:
    """The runs in a file's content; `name` stands for its path."""
    return runs_among(select(read_entries(name, options, content=data), options.run_id, name))


def runs_among(entries: Iterable[Entry], *, is_gated: bool = False) -> Iterator[LabelledRun]:
    """One file's runs. A record that was skipped is a warning of the run before it, or else of the first."""
    held: LabelledRun | None = None
    skips: list[str] = []
    for entry in with_lost_runs(entries, is_gated=is_gated):
        if isinstance(entry, Unreadable):
            raise InputError(entry.message)
        if isinstance(entry, Skipped) and not entry.is_accounted_for:
            skips.append(f"{entry.reason}. It was skipped")
        elif isinstance(entry, LabelledRun):
            if held:
                yield held
            held = entry
        if held:
            held.run.warnings += skips
            skips = []
    if held:
        yield held


def readable_runs(
    path: PathLike, options: ReadOptions = _DEFAULTS, other_pages: Sequence[str] = ()
) -> Iterator[LabelledRun]:
    """For a caller that picks one run out of a file, and to which the others do not matter."""
    name, run_id = path_and_id(os.fspath(path))
    file = LogFile(name, named=True, other_pages=tuple(other_pages), run_id=run_id)
    has_runs, failure = False, None
    for entry in select(entries_in(file, options), options.run_id, file.path):
        if isinstance(entry, LabelledRun):
            has_runs = True
            yield entry
        elif isinstance(entry, Unreadable):
            failure = failure or entry.message
    if not has_runs:
        raise InputError(failure or f"{file.path}: no runs found")


def no_runs(paths: Iterable[str], options: ReadOptions, other_ids: list[str], passed_over: int) -> InputError:
    """Why nothing was found in `paths`. `other_ids` are those of the runs that `--run` did not name."""
    why = f" (files that hold none: {passed_over:,}; name one to see why)" if passed_over else ""
    cause = no_such_run(options.run_id, other_ids) if other_ids else f"no runs found{why}"
    return InputError(f"{', '.join(paths)}: {cause}")


def entries_of_messages(messages: Messages, options: ReadOptions = _DEFAULTS) -> Iterator[Entry]:
    entries = read_entries(_IN_MEMORY, options, content=_as_json(messages))
    return select(entries, options.run_id, _IN_MEMORY)


def _are_paths(items: Sequence[Any]) -> bool:
    """As against a list of texts, which is neither paths nor messages."""
    return all(isinstance(item, str | os.PathLike) for item in items) and any(
        isinstance(item, os.PathLike) or os.path.exists(path_and_id(item)[0])  # noqa: PTH110 (may be a text)
        for item in items
    )


def _as_json(messages: object) -> bytes:
    """Messages are read as the file that would hold them, which also leaves the caller's objects alone."""
    expected = "expected the path of a log, or a list of messages"
    try:
        plain = msgspec.to_builtins(messages, str_keys=True, enc_hook=_dumped)
    except (TypeError, ValueError, RecursionError) as error:
        raise UsageError(f"{expected}: {error}") from error
    items = plain if isinstance(plain, list | tuple) else [plain]
    if not any(isinstance(each, dict | list | tuple) for each in items):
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
