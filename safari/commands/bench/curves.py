"""`safari bench curves` and `safari.bench_curves`."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, TypeVar

from safari.bench.curves.choices import USUAL_CONDITIONS, Condition, Task
from safari.commands.bench.watching import Counting, uncounted
from safari.commands.declaring import Flag, PathLike, as_list, as_path, with_keywords
from safari.commands.options import PATHS, DryRun, MaskOptions, ModelOptions, ReadingOptions
from safari.commands.score import ProfileFile
from safari.errors import UsageError

if TYPE_CHECKING:
    from safari.bench.curves.measure import Plan
    from safari.bench.curves.result import CurvesBenchmark

Choice = TypeVar("Choice", bound=StrEnum)


@dataclass(frozen=True, kw_only=True)
class CurvesBenchOptions(ModelOptions, ReadingOptions, MaskOptions):
    paths: Annotated[
        PathLike | Iterable[PathLike],
        replace(PATHS, help="Logs, folders of them, or a CSV of series,description."),
    ] = field(kw_only=False)
    plot: Annotated[bool, Flag("Show each series as a picture, not as numbers.")] = False
    tasks: Annotated[
        str | Iterable[str],
        Flag(f"{', '.join(Task)}. Repeatable. Default: all.", "NAME", ("--task",), typed_as=list[str]),
    ] = ()
    conditions: Annotated[
        str | Iterable[str],
        Flag(
            f"{', '.join(Condition)}. Repeatable. Default: all but blind.",
            "NAME",
            ("--condition",),
            typed_as=list[str],
        ),
    ] = ()
    limit: Annotated[int, Flag("A seeded sample of N series.", "N", least=1)] = 40
    profile: ProfileFile = None
    judge_model: Annotated[
        str | None, Flag("Judges the generated texts. Default: --model.", "PROVIDER/NAME")
    ] = None
    judge_base_url: Annotated[str | None, Flag("The judge's server.", "URL")] = None
    jobs: Annotated[int, Flag("Calls to make at once.", "N", least=1)] = 4
    dry_run: DryRun = False


def curves(options: CurvesBenchOptions, counting: Counting = uncounted) -> "CurvesBenchmark":
    from safari.bench.curves.items import read_items
    from safari.bench.curves.measure import estimate, measure
    from safari.scoring.engine import ScoreSettings

    plan = _plan(options)
    scoring = ScoreSettings(profile=as_path(options.profile), mask=options.masking)
    items, warnings = read_items(as_list(options.paths), options.reading, scoring, options.limit)
    if options.dry_run:
        result = estimate(items, plan)
    else:
        with counting("Asking", len(items) * len(plan.conditions)) as advance:
            result = measure(items, plan, options.jobs, advance)
    return replace(result, warnings=[*map(options.masking, warnings), *result.warnings])


@with_keywords(CurvesBenchOptions)
def bench_curves(options: CurvesBenchOptions) -> "CurvesBenchmark":
    """How well a model reads the risk curves of logs, or the series of a CSV with their descriptions.

    The result's `recognition`, `differentiation` and `generation` hold a score for each condition.
    """
    return curves(options)


def _plan(options: CurvesBenchOptions) -> "Plan":
    """Sends nothing. A judge shares the model's budget, but not its window, price or server."""
    from safari.bench.curves.measure import Plan
    from safari.judging.engine import open_writer

    if options.judge_base_url and not options.judge_model:
        raise UsageError("--judge-base-url needs --judge-model")
    client = judge = open_writer(options.model_settings, "bench curves")
    if options.judge_model:
        own = replace(client.settings, model=options.judge_model, base_url=options.judge_base_url)
        judge = open_writer(replace(own, context_window=None, price=None), "the judge", client.ledger)
    return Plan(
        client=client,
        judge=judge,
        tasks=_chosen(Task, options.tasks) or list(Task),
        conditions=_chosen(Condition, options.conditions) or USUAL_CONDITIONS,
        plot=options.plot,
    )


def _chosen(kind: type[Choice], names: str | Iterable[str]) -> list[Choice]:
    try:
        return [kind(name) for name in dict.fromkeys(as_list(names))]
    except ValueError as error:
        raise UsageError(f"{error}; choose from {', '.join(kind)}") from None
