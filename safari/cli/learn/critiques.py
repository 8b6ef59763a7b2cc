"""`safari learn critiques`."""

import sys
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from safari.cli.agent import Agreement, cleaning_up_on_kill
from safari.cli.flags.common import AsJson, DryRun, FieldMap, Format, Quiet, Redact
from safari.cli.flags.model import ModelOptions
from safari.commands.agent import RerunOptions
from safari.errors import UsageError
from safari.masking import Mask
from safari.replaying.settings import SAMPLES, ReplaySettings


@dataclass(frozen=True)
class TryOptions:
    samples: Annotated[
        int | None,
        Option(min=1, metavar="K", help=f"Tries with each repair, and as many without. Default: {SAMPLES}."),
    ] = None
    max_replays: Annotated[int | None, Option(min=1, metavar="N", help="The most tries in all.")] = None
    try_timeout: Annotated[
        float, Option(min=0.01, metavar="SECONDS", help="A longer try is ended, and does not count.")
    ] = ReplaySettings.timeout


def critiques(
    *,
    report: Annotated[
        Path, Argument(metavar="REPORT", help="The output of `investigate --json` or `replay --find --json`.")
    ],
    command: Annotated[
        list[str] | None, Argument(metavar="-- COMMAND...", help="The agent, as you would start it.")
    ] = None,
    output: Annotated[
        Path, Option("-o", "--output", metavar="FILE", help="The rows to write, as JSON lines.")
    ] = Path("rows.jsonl"),
    pairs: Annotated[bool, Option("--pairs", help="Write preference pairs, and not CGD rows.")] = False,
    tools: Annotated[
        Path | None, Option(metavar="FILE", help="The agent's tools in JSON, for logs that declare none.")
    ] = None,
    root: Annotated[
        Path | None,
        Option(metavar="DIR", help="Where the report's paths start. Default: here, or beside it."),
    ] = None,
    format: Format = None,
    field_map: FieldMap = None,
    jobs: Annotated[
        int, Option(min=1, metavar="N", help="Steps at once; with a command, tries at once.")
    ] = 1,
    dry_run: DryRun = False,
    as_json: AsJson = False,
    quiet: Quiet = False,
    redact: Redact = True,
    model: ModelOptions,
    tries: TryOptions,
    agent: RerunOptions,
    agreement: Agreement,
) -> None:
    """Have a teacher critique and repair each decisive step, as training rows.

    With a command after --, a repair is kept only if the agent passes more often with it. The agent's tools
    then really run again in every try: use a test environment, and put it back with --reset.
    """
    from safari.investigation.verify import Logs
    from safari.judging.engine import open_writer
    from safari.learning.critiques.engine import CritiquesOptions, write_critiques
    from safari.readers import ReadOptions
    from safari.reports.json_lines import print_json
    from safari.reports.terminal.console import new_console, warn
    from safari.reports.terminal.critiques import complain_of_failures, print_critiques
    from safari.reports.terminal.progress import progress_as_bar_or_lines

    if command and Path(command[0]).suffix in (".json", ".jsonl"):
        raise UsageError(f"give one report: join {report} and {command[0]} into one file, as with cat")
    client = open_writer(model.settings(), "writing critiques")
    replay = ReplaySettings(
        mask=Mask(is_on=redact),
        samples=tries.samples,
        max_replays=tries.max_replays or sys.maxsize,
        max_cost=model.max_cost,
        jobs=jobs,
        timeout=tries.try_timeout,
        upstream=agent.upstream,
        check=agent.check,
        reset=agent.reset,
        cache=not model.no_cache,
        cache_dir=model.cache_dir,
    )
    options = CritiquesOptions(
        output, "preference" if pairs else "cgd", tools, command or None, replay, dry_run
    )
    logs = Logs([root] if root else [Path(), report.parent], ReadOptions(format, field_map))
    if command and not dry_run:
        agreement.obtain(command, agent, quiet=quiet)
    with cleaning_up_on_kill(), nullcontext() if quiet else progress_as_bar_or_lines():
        result = write_critiques(report, logs, client, options)
    for warning in () if quiet else result.warnings:
        warn(warning)
    if as_json:
        print_json(result.to_json())
    elif not quiet:
        print_critiques(new_console(), result)
    complain_of_failures(result)
    raise Exit(result.exit_code)
