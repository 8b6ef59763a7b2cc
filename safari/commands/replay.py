"""`safari replay` and `safari.replay`."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from safari.commands.agent import COMMAND, Command, RerunOptions
from safari.commands.declaring import Flag, PathLike, as_path, with_keywords
from safari.commands.options import MaskOptions, ReadingOptions, Runs
from safari.errors import ProviderError, UsageError
from safari.llm.settings import ModelSettings
from safari.replaying.settings import SAMPLES, ReplaySettings

if TYPE_CHECKING:
    from safari.replaying.plan import Plan
    from safari.replaying.result import Replay, ReplayEstimate
    from safari.results import RunInfo
    from safari.suites.suite import Agent
    from safari.trajectory import LabelledRun

_RUN = Flag("A recording, or a chat log of the agent.", "RUN", typed_as=str, is_argument=True)


@dataclass(frozen=True, kw_only=True)
class _TryOptions(RerunOptions):
    section = "Limits"

    samples: Annotated[
        int | None,
        Flag(f"Tries for each point. Default: {SAMPLES}; with --find, enough to confirm.", "K", least=1),
    ] = None
    max_replays: Annotated[int, Flag("The most tries in all.", "N", least=1)] = ReplaySettings.max_replays
    max_cost: Annotated[
        float | None, Flag("Budget for --model, and the agent's calls through safari.", "USD", least=0)
    ] = None
    timeout: Annotated[float, Flag("A longer try is ended, and does not count.", "SECONDS", least=0.01)] = (
        ReplaySettings.timeout
    )
    jobs: Annotated[int, Flag("Tries at once. Each has its number in SAFARI_JOB.", "N", least=1)] = 1
    dry_run: Annotated[bool, Flag("Estimate tries and cost; run nothing.")] = False
    cache_dir: Annotated[PathLike | None, Flag("Where unfinished tries are kept.", "DIR")] = None
    cache: Annotated[bool, Flag("Neither resume nor keep tries.", names=("--no-cache",))] = True


@dataclass(frozen=True, kw_only=True)
class _SuspectOptions(_TryOptions):
    section = "Suspects"

    report: Annotated[
        PathLike | None, Flag("Take the step, or the suspects of --find, from a --json report.", "FILE")
    ] = None
    model: Annotated[
        str | None, Flag("Start --find from this model's ranking.", "PROVIDER/NAME", envvar="SAFARI_MODEL")
    ] = None
    base_url: Annotated[str | None, Flag("That model's server.", "URL")] = None
    context_window: Annotated[
        int | None, Flag("That model's window. Default: looked up.", "TOKENS", least=1)
    ] = None


@dataclass(frozen=True, kw_only=True)
class ReplayOptions(_SuspectOptions, ReadingOptions, MaskOptions):
    run: Annotated[Runs, _RUN] = field(kw_only=False)
    command: Annotated[Command, COMMAND] = field(default=(), kw_only=False)
    from_step: Annotated[
        int | None, Flag("Serve the logged replies before step N, then go live.", "N", ("--from",), least=0)
    ] = None
    advice: Annotated[
        str | None,
        Flag("Test a fix: add it to the first live request of half the tries.", "TEXT", only_typed=True),
    ] = None
    vary: Annotated[
        str | Sequence[str],
        Flag("Let this pattern's matches differ from the log. Repeatable.", "REGEX", typed_as=list[str]),
    ] = ()
    paced: Annotated[
        bool, Flag("Serve logged replies as slowly as they came. --find does so to confirm.")
    ] = False
    find: Annotated[bool, Flag("Search for the step that decides the run.")] = False
    output: Annotated[PathLike | None, Flag("Keep each try as a recording.", "DIR", ("-o", "--output"))] = (
        None
    )


@dataclass(frozen=True)
class PlannedReplay:
    run: "RunInfo"
    plan: "Plan"
    warnings: tuple[str, ...]  # about the log and the report


def replay(options: ReplayOptions) -> PlannedReplay:
    """Nothing runs, and nothing is paid for, until the plan is carried out."""
    from safari.answers.reports import Reports
    from safari.replaying.logged import LoggedRun
    from safari.replaying.plan import Plan
    from safari.results import RunInfo

    _refuse_conflicts(options)
    labelled = _only_run(options)
    agent, log = options.agent(options.command), LoggedRun.of(labelled.run)
    settings, suspects = _settings(options, agent), None
    if options.loaded_suite and not log.contents.origin.task:
        settings = replace(settings, variables=options.loaded_suite.variables_for(labelled))
    warnings = [
        each for each in labelled.run.warnings if not each.endswith(tuple(log.signs))
    ]  # the result has these
    if options.report:
        ranked = Reports([Path(options.report)]).ranked_steps(log.run)
        suspects = log.turns_behind(each.step for each in ranked)
        if not options.find:
            if not ranked:
                raise UsageError(f"{options.report} blames no step of this run: give --from N, or --find")
            if ranked[0].basis == "guess":
                warnings.append(f"step {suspects[0]} is only a guess of {options.report}; --find searches")
            settings = replace(settings, start=suspects[0])
    if options.find and labelled.labels.passed and not agent.check:
        warnings.append("the log says that this run passed, so there may be no failure to find")
    plan = Plan(log, agent.command, settings, suspects=suspects, ranking_model=_ranking_model(options))
    return PlannedReplay(RunInfo.of(labelled, options.masking), plan, tuple(warnings))


@with_keywords(ReplayOptions)
def replay_one(options: ReplayOptions) -> "Replay | ReplayEstimate":
    """Run an agent again from a step, or find the step that decides the run.

    The agent's tools really run again in every try: use a test environment, and `reset`.
    """
    plan = replay(options).plan
    if options.dry_run:
        return plan.estimate()
    result = plan.carry_out()
    if result.provider_failure:
        raise ProviderError(result.provider_failure)
    return result


def _refuse_conflicts(options: ReplayOptions) -> None:
    has_step = options.from_step is not None
    if has_step and options.report:
        raise UsageError("--from and --report both name the step: give one of them")
    if has_step == options.find and not options.report:
        raise UsageError(
            "give either --from N or --report FILE, to go live at a step, or --find, to search for the step"
        )
    if options.advice is not None and options.find:
        raise UsageError("--advice needs --from N or --report FILE, and not --find")
    if options.advice is not None and not options.advice.strip():
        raise UsageError("--advice is empty")
    if options.base_url and not options.model:
        raise UsageError("--base-url is the server of --model; for the agent's own, give --upstream URL")


def _only_run(options: ReplayOptions) -> "LabelledRun":
    from safari.batch.sources import labelled_runs, name_of

    sources = options.sources(options.run)
    first, *others = islice(labelled_runs(sources, options.reading), 2)
    if others:
        raise UsageError(
            f"{name_of(sources)} holds several runs: name one file, or one run with --run {first.run.id}"
        )
    return first


def _settings(options: ReplayOptions, agent: "Agent") -> ReplaySettings:
    settings = ReplaySettings(
        mask=options.masking,
        start=options.from_step,
        advice=options.advice,
        samples=options.samples,
        max_replays=options.max_replays,
        max_cost=options.max_cost,
        jobs=options.jobs,
        timeout=options.timeout,
        output=as_path(options.output),
        vary=(options.vary,) if isinstance(options.vary, str) else tuple(options.vary),
        paced=options.paced,
        cache=options.cache,
        cache_dir=as_path(options.cache_dir),
    )
    return agent.replayed_with(settings)


def _ranking_model(options: ReplayOptions) -> ModelSettings | None:
    """It shares the budget and the cache with the tries."""
    if not options.model:
        return None
    return ModelSettings(
        model=options.model,
        base_url=options.base_url,
        context_window=options.context_window,
        max_cost=options.max_cost,
        cache=options.cache,
        cache_dir=as_path(options.cache_dir),
    )
