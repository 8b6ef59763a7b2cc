"""`safari.bench_curves`: the command's options as keywords."""

from collections.abc import Iterable
from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import TypeVar

from safari.bench.curves.choices import Condition, Task
from safari.bench.curves.items import read_items
from safari.bench.curves.measure import estimate, make_plan, measure
from safari.bench.curves.result import CurvesBenchmark
from safari.errors import UsageError
from safari.llm.settings import ModelSettings
from safari.masking import Mask
from safari.readers import ReadOptions
from safari.readers.folders import PathLike, path_names
from safari.scoring.engine import ScoreSettings

Choice = TypeVar("Choice", bound=StrEnum)


def bench_curves(
    paths: PathLike | Iterable[PathLike],
    *,
    model: str,
    plot: bool = False,
    tasks: str | Iterable[str] = (),
    conditions: str | Iterable[str] = (),
    limit: int = 40,
    profile: PathLike | None = None,
    judge_model: str | None = None,
    judge_base_url: str | None = None,
    jobs: int = 4,
    redact: bool = True,
    dry_run: bool = False,
    base_url: str | None = None,
    context_window: int | None = None,
    timeout: float = ModelSettings.timeout,
    max_tokens: int | None = None,
    max_cost: float | None = None,
    max_output_tokens: int | None = None,
    price: tuple[float, float] | None = None,
    cache: bool = True,
    cache_dir: PathLike | None = None,
) -> CurvesBenchmark:
    """How well a model reads the risk curves of logs, or the series of a CSV with their descriptions.

    The result's `recognition`, `differentiation` and `generation` hold a score for each condition.
    """
    if min(limit, jobs) < 1:
        raise UsageError("limit and jobs must be at least 1")
    folder = None if cache_dir is None else Path(cache_dir)
    settings = ModelSettings(
        model,
        base_url,
        context_window,
        timeout,
        max_tokens,
        max_cost,
        cache,
        folder,
        max_output_tokens,
        price,
    )
    plan = make_plan(
        settings, judge_model, judge_base_url, _chosen(Task, tasks), _chosen(Condition, conditions), plot
    )
    names = path_names(paths)
    scoring = ScoreSettings(None if profile is None else Path(profile), mask=Mask(is_on=redact))
    items, warnings = read_items(names, ReadOptions(), scoring, limit)
    result = estimate(items, plan) if dry_run else measure(items, plan, jobs)
    return replace(result, warnings=[*warnings, *result.warnings])


def _chosen(kind: type[Choice], names: str | Iterable[str]) -> list[Choice]:
    try:
        return [kind(name) for name in ([names] if isinstance(names, str) else names)]
    except ValueError as error:
        raise UsageError(f"{error}; choose from {', '.join(kind)}") from None
