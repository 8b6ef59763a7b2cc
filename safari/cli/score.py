"""`safari score`."""

from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Annotated

from typer import Option

from safari.cli.flags.common import BatchOptions, InputOptions, Redact
from safari.cli.flags.last import Last, OptionalPaths, paths_or_last
from safari.cli.flags.score import Embedder, FalseAlarms, ProfileFile, SurprisalModel
from safari.errors import UsageError


@dataclass(frozen=True)
class TracerOptions:
    alpha: Annotated[float | None, Option(metavar="X", help="TRACER's weight of repetition (1).")] = None
    beta: Annotated[float | None, Option(metavar="X", help="TRACER's weight of the agent gap (1).")] = None
    gamma: Annotated[float | None, Option(metavar="X", help="TRACER's weight of the user gap (1).")] = None
    k: Annotated[float | None, Option("--k", metavar="X", help="The share of turns in its tail (0.1).")] = (
        None
    )
    w: Annotated[float | None, Option("--w", metavar="X", help="The weight of its worst turn (0.1).")] = None


def score(
    paths: OptionalPaths = None,
    *,
    last: Last = False,
    profile: ProfileFile = None,
    fail_above: Annotated[
        float | None, Option(metavar="X", help="Exit with 1 if a run's risk is above X, from 0 to 1.")
    ] = None,
    false_alarms: FalseAlarms = 0.1,
    follow: Annotated[bool, Option("--follow", help="Watch one growing log, and report its alarm.")] = False,
    idle: Annotated[
        float | None, Option(min=0, metavar="SECONDS", help="Stop following after so long without a write.")
    ] = None,
    embedder: Embedder = None,
    surprisal_model: SurprisalModel = None,
    tracer: TracerOptions,
    inputs: InputOptions,
    batch: BatchOptions,
    redact: Redact = True,
) -> None:
    """Give the risk that each run failed, step by step. Needs no LLM."""
    from safari.scoring import engine

    paths = paths_or_last(paths, last)
    if fail_above is not None and not 0 <= fail_above <= 1:
        raise UsageError(f"--fail-above is a risk from 0 to 1, not {fail_above:g}")
    if idle is not None and not follow:
        raise UsageError("--idle needs --follow")
    options = engine.ScoreOptions(
        profile, embedder, surprisal_model, **asdict(tracer), false_alarms=false_alarms, redact=redact
    )
    loaded, *_ = options.resolve()  # so that a wrong option is one error, before any log is read
    if follow:
        from safari.cli.score_follow import watch

        watch(paths, options, inputs, batch, fail_above, idle)

    from safari.cli.driver import drive
    from safari.reports.terminal.score import RiskView

    options = replace(options, loaded=loaded) if profile else options
    gate = None if fail_above is None else lambda result: result.risk > fail_above
    drive(paths, partial(engine.score, options=options), RiskView(), inputs, batch, gate, redact=redact)
