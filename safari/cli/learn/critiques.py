"""`safari learn critiques`."""

from contextlib import nullcontext
from pathlib import Path

from typer import Exit

from safari.cli.agent import Agreement, cleaning_up_on_kill
from safari.cli.output import QuietOutput
from safari.commands.learn import critiques as command
from safari.errors import UsageError


def critiques(options: command.CritiquesOptions, agreement: Agreement, shown: QuietOutput) -> None:
    """Have a teacher critique and repair each decisive step, as training rows.

    With --suite, or a command after --, a repair is kept only if the agent passes more often with it. The
    agent's tools then really run again in every try: use a test environment, and put it back with --reset.
    """
    from safari.reports.json_lines import print_json
    from safari.reports.terminal.console import new_console, warn
    from safari.reports.terminal.critiques import complain_of_failures, print_critiques
    from safari.reports.terminal.progress import progress_as_bar_or_lines

    agent = options.command
    if agent and Path(agent[0]).suffix in (".json", ".jsonl"):
        raise UsageError(f"give one report: join {options.report} and {agent[0]} into one file, as with cat")
    if options.has_agent and not options.dry_run:
        agreement.obtain(options.agent(agent), quiet=shown.quiet)
    with cleaning_up_on_kill(), nullcontext() if shown.quiet else progress_as_bar_or_lines():
        result = command.critiques(options)
    for warning in () if shown.quiet else result.warnings:
        warn(warning)
    if shown.as_json:
        print_json(result.to_json())
    elif not shown.quiet:
        print_critiques(new_console(), result)
    complain_of_failures(result)
    raise Exit(result.exit_code)
