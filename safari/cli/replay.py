"""`safari replay`."""

import os
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from safari.cli.flags.agent import (
    AgentCommand,
    CheckCommand,
    ResetCommand,
    UpstreamUrl,
    cleaning_up_on_kill,
    only_if_typed,
)
from safari.cli.flags.common import AsJson, InputOptions, Redact
from safari.errors import ExitCode, UsageError
from safari.llm.settings import ModelSettings
from safari.masking import Mask
from safari.replaying.options import SAMPLES, ReplayOptions

if TYPE_CHECKING:
    from safari.replaying.plan import Plan
    from safari.replaying.result import Replay
    from safari.trajectory import LabelledRun


@dataclass(frozen=True)
class AgentOptions:
    reset: ResetCommand = None
    check: CheckCommand = None
    upstream: UpstreamUrl = None
    timeout: Annotated[
        float, Option(min=0.01, metavar="SECONDS", help="A longer try is ended, and does not count.")
    ] = ReplayOptions.timeout
    jobs: Annotated[
        int, Option(min=1, metavar="N", help="Tries at once. Each has its number in SAFARI_JOB.")
    ] = 1


@dataclass(frozen=True)
class BudgetOptions:
    samples: Annotated[
        int | None,
        Option(
            min=1,
            metavar="K",
            help=f"Tries for each point. Default: {SAMPLES}; with --find, as many as confirming takes.",
        ),
    ] = None
    max_replays: Annotated[int, Option(min=1, metavar="N", help="The most tries in all.")] = (
        ReplayOptions.max_replays
    )
    max_cost: Annotated[
        float | None, Option(min=0, metavar="USD", help="Budget for the agent's live calls and --model.")
    ] = None
    dry_run: Annotated[bool, Option("--dry-run", help="Estimate tries and cost; run nothing.")] = False
    cache_dir: Annotated[Path | None, Option(metavar="DIR", help="Where unfinished tries are kept.")] = None
    no_cache: Annotated[bool, Option("--no-cache", help="Neither resume nor keep tries.")] = False


@dataclass(frozen=True)
class RankingOptions:
    model: Annotated[
        str | None,
        Option(
            envvar="SAFARI_MODEL", metavar="PROVIDER/NAME", help="Start --find from this model's ranking."
        ),
    ] = None
    base_url: Annotated[str | None, Option(metavar="URL", help="That model's server.")] = None
    context_window: Annotated[
        int | None, Option(min=1, metavar="TOKENS", help="That model's window. Default: looked up.")
    ] = None


def replay(
    path: Annotated[str, Argument(metavar="RUN", help="A recording, or a chat log of the agent.")],
    agent: AgentOptions,
    budget: BudgetOptions,
    ranking: RankingOptions,
    inputs: InputOptions,
    command: AgentCommand = None,
    start: Annotated[
        int | None,
        Option("--from", min=0, metavar="N", help="Serve the logged replies before step N, then go live."),
    ] = None,
    advice: Annotated[
        str | None,
        Option(
            metavar="TEXT",
            callback=only_if_typed,
            help="Test a fix: add this to the first live request, beside tries without it.",
        ),
    ] = None,
    find: Annotated[bool, Option("--find", help="Search for the step that decides the run.")] = False,
    output: Annotated[
        Path | None, Option("-o", "--output", metavar="DIR", help="Keep each try as a recording.")
    ] = None,
    html: Annotated[Path | None, Option(metavar="FILE", help="Write a self-contained report.")] = None,
    as_json: AsJson = False,
    quiet: Annotated[bool, Option("--quiet", help="Print no progress and no result, but JSON.")] = False,
    redact: Redact = True,
) -> None:
    """Prove which step made a run fail, or test a fix, by running the agent again.

    The agent's tools really run again in every try, also for the steps that are served from the log.
    Use a test environment, and put it back with --reset.
    """
    from safari.replaying.plan import Plan
    from safari.replaying.result import Replay
    from safari.reports.destinations import check_destinations
    from safari.reports.json_lines import print_json
    from safari.reports.terminal.console import complain, new_console, warn
    from safari.reports.terminal.replay import print_estimate, print_replay
    from safari.results import Outcome, RunInfo

    if find == (start is not None):
        raise UsageError("give either --from N, to go live at step N, or --find, to search for the step")
    if html and budget.dry_run:
        raise UsageError("--dry-run finds nothing to put in --html")
    check_destinations([html] if html else [], [path])
    options = ReplayOptions(
        start, advice, budget.samples, budget.max_replays, budget.max_cost, agent.jobs, agent.timeout,
        agent.upstream, agent.check, agent.reset, output, not budget.no_cache, budget.cache_dir,
        Mask(is_on=redact),
    )  # fmt: skip
    settings = _ranking_model(ranking, options)
    labelled = _only_run(path, inputs)
    plan, run = Plan.checked(labelled.run, command or [], options), RunInfo.of(labelled)
    warnings = list(labelled.run.warnings)
    if find and labelled.labels.passed and not agent.check:
        warnings.append("the log says that this run passed, so there may be no failure to find")
    for warning in () if quiet else warnings:
        warn(warning)
    result = plan.estimate() if budget.dry_run else _carry_out(plan, settings, quiet)
    for warning in () if quiet else result.warnings:
        warn(warning)
    outcome = Outcome(run, result, warnings=(*warnings, *result.warnings))
    if as_json:
        print_json(outcome.to_json())
    elif not quiet and isinstance(result, Replay):
        print_replay(new_console(), run, result, options)
    elif not quiet and not isinstance(result, Replay):
        print_estimate(new_console(), run, result)
    if not isinstance(result, Replay):
        return
    if html:
        from safari.reports.html.replay_page import write_replay_page

        write_replay_page(html, run, result, options)
    if result.provider_failure:
        complain(result.provider_failure)
    raise Exit(ExitCode.PROVIDER_FAILED if result.provider_failure else outcome.exit_code)


def _ranking_model(ranking: RankingOptions, options: ReplayOptions) -> ModelSettings | None:
    if ranking.base_url and not ranking.model:
        raise UsageError("--base-url is the server of --model; for the agent's own, give --upstream URL")
    if not ranking.model:
        return None
    if options.start is not None and ranking.model != os.environ.get("SAFARI_MODEL"):
        raise UsageError("--model ranks the steps for --find; with --from, the agent uses its own model")
    return options.settings_of(ranking.model, ranking.base_url, ranking.context_window)


def _only_run(path: str, inputs: InputOptions) -> "LabelledRun":
    from safari.readers import read_paths

    first, *others = islice(read_paths([path], inputs.for_reader()), 2)
    if others:
        raise UsageError(f"{path} holds several runs: name one file, or one run with --run {first.run.id}")
    return first


def _carry_out(plan: "Plan", settings: ModelSettings | None, quiet: bool) -> "Replay":
    from contextlib import nullcontext

    from safari.reports.terminal.console import note
    from safari.reports.terminal.progress import progress_as_bar_or_lines

    try:
        with cleaning_up_on_kill(), nullcontext() if quiet else progress_as_bar_or_lines():
            return plan.carry_out(settings)
    except (KeyboardInterrupt, SystemExit):
        note(
            "Stopped." + (" The same command goes on from the finished tries." if plan.options.cache else "")
        )
        raise
