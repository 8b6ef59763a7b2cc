"""`safari record`."""

import time
from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from safari.cli.flags.agent import AgentCommand, CheckCommand, UpstreamUrl, cleaning_up_on_kill
from safari.cli.flags.common import Quiet

_STANDARD_ERROR = 2


def record(
    command: AgentCommand = None,
    output: Annotated[
        Path | None,
        Option("-o", "--output", metavar="FILE", help="The recording. Default: run-DATE-TIME.jsonl"),
    ] = None,
    upstream: UpstreamUrl = None,
    check: CheckCommand = None,
    as_json: Annotated[
        bool, Option("--json", help="Write JSON. The agent's output then goes to standard error.")
    ] = False,
    quiet: Quiet = False,
) -> None:
    """Run an agent and log its calls to the model, with no change to its code. Exits as the agent does."""
    from safari.replaying.processes import checked_command, run_to_end

    words = checked_command(command or [])  # first, as it tells of a missing extra

    from safari.replaying import recorder
    from safari.reports.json_lines import print_json
    from safari.reports.terminal.console import note, warn
    from safari.reports.terminal.replay import print_recording

    path = output or Path(time.strftime("run-%Y%m%d-%H%M%S.jsonl"))
    started = time.time()
    try:
        with cleaning_up_on_kill():
            work = recorder.record(words, path, upstream, check, _STANDARD_ERROR if as_json else None)
            result = run_to_end(work)
    except (KeyboardInterrupt, SystemExit):
        is_written = path.is_file() and path.stat().st_mtime >= started
        note(f"Stopped. {path} holds the calls so far." if is_written else "Stopped before the first call.")
        raise
    for warning in result.warnings if result.output is None or not quiet else ():
        warn(warning)
    if as_json:
        print_json(result.to_json())
    elif result.output and not quiet:
        print_recording(result)
    raise Exit(result.exit_code)
