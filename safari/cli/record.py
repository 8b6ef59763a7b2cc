"""`safari record`."""

from dataclasses import dataclass
from typing import Annotated

from typer import Exit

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


def record(options: command.RecordOptions, shown: RecordOutput) -> None:
    """Run an agent and log its calls to the model, with no change to its code.

    Exits as --check does, or without it, as the agent does. If nothing was recorded, it never exits with 0.
    """
    from safari.reports.json_lines import print_json
    from safari.reports.terminal.console import note, warn
    from safari.reports.terminal.replay import note_secrets, print_recording

    recorder = command.record(options)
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
