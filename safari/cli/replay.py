"""`safari replay`."""

import os
import shlex
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Exit

from safari.cli.agent import Agreement, cleaning_up_on_kill
from safari.cli.output import JsonOutput
from safari.commands import replay as command
from safari.commands.declaring import Flag
from safari.errors import ExitCode, UsageError

if TYPE_CHECKING:
    from safari.replaying.plan import Plan
    from safari.replaying.result import Replay, ReplayEstimate

_FIRST_ADVICE = "Check this step against the task and the results so far."


@dataclass(frozen=True, kw_only=True)
class ReplayOutput(JsonOutput):
    section = "Output"

    quiet: Annotated[bool, Flag("Print no progress and no result, but JSON.")] = False
    html: Annotated[Path | None, Flag("Write a self-contained report.", "FILE")] = None


def replay(options: command.ReplayOptions, agreement: Agreement, shown: ReplayOutput) -> None:
    """Prove which step made a run fail, or test a fix, by running the agent again.

    The agent's tools really run again in every try, also for the steps that are served from the log.
    Use a test environment, and put it back with --reset.
    """
    from safari.reports.terminal.console import complain, new_console
    from safari.reports.terminal.replay import note_secrets, print_estimate, print_replay

    _refuse_conflicts(options, shown)
    planned = command.replay(options)
    plan = planned.plan
    _warn(planned.warnings, shown)
    if options.dry_run:
        estimate = plan.estimate()
        if shown.as_json:
            _print_json(planned, estimate)
        elif not shown.quiet:
            print_estimate(new_console(), planned.run, estimate)
        return

    agreement.obtain(options.agent(options.command), quiet=shown.quiet)
    if options.output and not shown.quiet:
        note_secrets(f"Each try in {options.output} holds")
    result = _carry_out(plan, shown.quiet)
    _warn(result.warnings, shown)
    if shown.as_json:
        _print_json(planned, result)
    elif not shown.quiet:
        next_command = _next_command(planned, result, options, agreement)
        print_replay(new_console(), planned.run, result, plan.settings, next_command)
    if shown.html:
        from safari.reports.html.replay_page import write_replay_page

        write_replay_page(shown.html, plan.log.run, planned.run, result, plan.settings)
    if result.provider_failure:
        complain(result.provider_failure)
        raise Exit(ExitCode.PROVIDER_FAILED)
    raise Exit(ExitCode.INCONCLUSIVE if result.status == "inconclusive" else ExitCode.OK)


def _refuse_conflicts(options: command.ReplayOptions, shown: ReplayOutput) -> None:
    from safari.reports.destinations import check_destinations

    if shown.html and options.dry_run:
        raise UsageError("--dry-run finds nothing to put in --html")
    if shown.html:
        check_destinations([shown.html], [str(path) for path in (options.run, options.report) if path])
    was_model_typed = options.model and options.model != os.environ.get("SAFARI_MODEL")
    if was_model_typed and options.report:
        raise UsageError("--model and --report both rank the steps: give one of them")
    if was_model_typed and options.from_step is not None:
        raise UsageError("--model ranks the steps for --find; with --from, the agent uses its own model")


def _warn(warnings: tuple[str, ...], shown: ReplayOutput) -> None:
    from safari.reports.terminal.console import warn

    if not shown.quiet:
        for warning in warnings:
            warn(warning)


def _print_json(planned: command.PlannedReplay, result: "Replay | ReplayEstimate") -> None:
    from safari.reports.json_lines import print_json
    from safari.results import Outcome

    print_json(Outcome(planned.run, result, warnings=planned.warnings + result.warnings).to_json())


def _carry_out(plan: "Plan", quiet: bool) -> "Replay":
    from safari.reports.terminal.console import note
    from safari.reports.terminal.progress import progress_as_bar_or_lines

    try:
        with cleaning_up_on_kill(), nullcontext() if quiet else progress_as_bar_or_lines():
            return plan.carry_out()
    except (KeyboardInterrupt, SystemExit):
        note(
            "Stopped. The same command goes on from the finished tries."
            if plan.settings.cache
            else "Stopped."
        )
        raise


def _next_command(
    planned: command.PlannedReplay, result: "Replay", options: command.ReplayOptions, agreement: Agreement
) -> str | None:
    """A test of advice at the confirmed step, with the same agent in the same setting."""
    run = planned.run
    if result.status != "confirmed" or run.path == "-":
        return None
    words = ["safari", "replay", run.path, "--from", str(result.step), "--advice", _FIRST_ADVICE]
    carried_over = {
        "--run": run.id if run.shares_file else None,
        "--format": options.format,
        "--map": options.field_map,
        "--suite": options.suite,
        "--upstream": options.upstream,
        "--check": options.check,
        "--reset": options.reset,
        "--max-cost": options.max_cost,
    }
    for flag, value in carried_over.items():
        if value is not None:
            words += [flag, str(value)]
    for pattern in planned.plan.settings.vary:
        words += ["--vary", pattern]
    if options.paced:
        words.append("--paced")
    if agreement.yes:
        words.append("--yes")
    return options.masking(shlex.join(words if options.suite else [*words, "--", *planned.plan.command]))
