"""`safari.causes` and `safari.compare`: the commands' options as keywords."""

from collections.abc import Iterable
from os import fspath
from pathlib import Path
from typing import Literal

from safari.datasets.labels import LabelTable, read_labels
from safari.errors import UsageError
from safari.llm.settings import ModelSettings
from safari.masking import Mask
from safari.readers import ReadOptions
from safari.readers.folders import PathLike, path_names
from safari.triage.causes import CausesOptions, find_causes
from safari.triage.collection import BatchSettings
from safari.triage.compare import CompareOptions, Version, compare_versions
from safari.triage.compare_result import VersionComparison
from safari.triage.result import Causes


def causes(
    paths: PathLike | Iterable[PathLike],
    *,
    labels: PathLike | None = None,
    baseline: PathLike | None = None,
    save: PathLike | None = None,
    fail_on: Literal["new"] | None = None,
    model: str | None = None,
    base_url: str | None = None,
    context_window: int | None = None,
    timeout: float = ModelSettings.timeout,
    max_tokens: int | None = None,
    max_cost: float | None = None,
    max_output_tokens: int | None = None,
    price: tuple[float, float] | None = None,
    cache: bool = True,
    cache_dir: PathLike | None = None,
    sample: int = CausesOptions.sample,
    max_turns: int = CausesOptions.max_turns,
    dry_run: bool = False,
    format: str | None = None,
    field_map: str | None = None,
    strict: bool = False,
    jobs: int = 1,
    scheduler: str | None = None,
    redact: bool = True,
) -> Causes:
    """Name the behaviours that set the failed runs in these files and folders apart.

    A run that cannot be read raises nothing: it is in the result's `errors`, and `status` is "incomplete".
    """
    limits = base_url, context_window, timeout, max_tokens, max_cost, cache, _path(cache_dir)
    options = CausesOptions(
        ModelSettings(model, *limits, max_output_tokens, price) if model else None,
        sample,
        max_turns,
        dry_run,
        _path(baseline),
        _path(save),
        _is_gated(fail_on, "new"),
    )
    settings = BatchSettings(
        ReadOptions(format, field_map, None, strict), jobs, scheduler, Mask(is_on=redact)
    )
    names = path_names(paths)
    return find_causes(names, _table(labels), settings, options)


def compare(
    old: PathLike,
    new: PathLike,
    *,
    labels: PathLike | None = None,
    old_labels: PathLike | None = None,
    new_labels: PathLike | None = None,
    fail_on: Literal["regression"] | None = None,
    causes: PathLike | None = None,
    model: str | None = None,
    base_url: str | None = None,
    context_window: int | None = None,
    timeout: float = ModelSettings.timeout,
    max_tokens: int | None = None,
    max_cost: float | None = None,
    max_output_tokens: int | None = None,
    price: tuple[float, float] | None = None,
    cache: bool = True,
    cache_dir: PathLike | None = None,
    sample: int = CompareOptions.sample,
    run: str | None = None,
    format: str | None = None,
    field_map: str | None = None,
    strict: bool = False,
    jobs: int = 1,
    redact: bool = True,
) -> VersionComparison:
    """Compare two versions' runs, each a file or a folder, task by task. Unread runs are in `errors`."""
    limits = base_url, context_window, timeout, max_tokens, max_cost, cache, _path(cache_dir)
    judge = ModelSettings(model, *limits, max_output_tokens, price) if model else None
    return compare_versions(
        Version(fspath(old), _table(old_labels or labels)),
        Version(fspath(new), _table(new_labels or labels)),
        BatchSettings(ReadOptions(format, field_map, run, strict), jobs, None, Mask(is_on=redact)),
        CompareOptions(_is_gated(fail_on, "regression"), _path(causes), judge, sample),
    )


def _is_gated(fail_on: str | None, gate: str) -> bool:
    if fail_on not in (None, gate):
        raise UsageError(f"fail_on is {gate!r} or None, not {fail_on!r}")
    return fail_on is not None


def _path(path: PathLike | None) -> Path | None:
    return None if path is None else Path(path)


def _table(path: PathLike | None) -> LabelTable | None:
    return None if path is None else read_labels(path)
