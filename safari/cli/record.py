"""`safari record`."""

from contextlib import nullcontext
from dataclasses import dataclass, replace
from typing import Annotated, NoReturn

from typer import Context, Exit

from safari.cli.agent import cleaning_up_on_kill
from safari.commands import record as command
from safari.commands.declaring import Flag, Options
from safari.errors import ExitCode


@dataclass(frozen=True, kw_only=True)
class RecordOutput(Options):
    section = "Output"

    as_json: Annotated[
        bool, Flag("Write JSON. The agent's output then goes to standard error.", names=("--json",))
    ] = False
    quiet: Annotated[bool, Flag("Print only errors, and JSON if asked for.")] = False


def record(options: command.RecordOptions, shown: RecordOutput, context: Context) -> None:
    """Run an agent and log its calls to the model, with no change to its code.

    Exits as --check does, or without it, as the agent does. If nothing was recorded, it never exits with 0.
    With --suite, it runs each task, and exits with 0 once every run is graded.
    """
    from safari.reports.json_lines import print_json
    from safari.reports.terminal.console import note, warn
    from safari.reports.terminal.replay import note_secrets, print_recording

    if options.suite is not None:
        _record_suite(options, shown)
    # `[tool.safari]` may hold limits for all commands, which a single run does not take.
    sources = {name: context.get_parameter_source(name) for name in command.SUITE_ONLY}
    untyped = {name: None for name, source in sources.items() if source and source.name == "DEFAULT_MAP"}
    recorder = command.record(replace(options, **untyped))  # type: ignore[arg-type]
    if not shown.quiet:
        note(recorder.upstream.notice)
    with cleaning_up_on_kill():
        result = recorder.run("on_standard_error" if shown.as_json else "as_usual")
    if result.output is None or not shown.quiet:
        for warning in result.warnings:
            warn(warning)
    if result.output and not shown.quiet:
        note_secrets(f"{result.output} holds")
    if shown.as_json:
        print_json(result.to_json())
    elif result.output and not shown.quiet:
        print_recording(result)
    code = result.exit_code if result.check_exit_code is None else result.check_exit_code
    raise Exit(ExitCode.INCONCLUSIVE if code == 0 and result.output is None else code)


def _record_suite(options: command.RecordOptions, shown: RecordOutput) -> NoReturn:
    from safari.reports.json_lines import print_json
    from safari.reports.terminal.console import complain, new_console, note, warn
    from safari.reports.terminal.progress import progress_as_bar_or_lines
    from safari.reports.terminal.replay import note_secrets
    from safari.reports.terminal.suite import print_suite_recording

    if not shown.quiet:
        note(options.agent(options.command).servers().notice)
    try:
        with cleaning_up_on_kill(), nullcontext() if shown.quiet else progress_as_bar_or_lines():
            result = command.record_suite(options)
    except (KeyboardInterrupt, SystemExit):
        note("Stopped. With the same folder after -o, the command goes on from the finished runs.")
        raise
    if not shown.quiet:
        for warning in result.warnings:
            warn(warning)
        note_secrets(f"Each run in {result.output} holds")
    if shown.as_json:
        print_json(result.to_json())
    elif not shown.quiet:
        print_suite_recording(new_console(), result)
    elif result.reason:
        complain(result.reason)
    raise Exit(result.exit_code)
