"""`safari fix`."""

import os
from contextlib import nullcontext
from dataclasses import replace

from typer import Exit

from safari.cli.agent import Agreement, cleaning_up_on_kill
from safari.cli.output import QuietOutput
from safari.commands import fix as command
from safari.errors import ExitCode


def fix(options: command.FixOptions, agreement: Agreement, shown: QuietOutput) -> None:
    """Find an edit to the prompt that is shown to work, and write it as a patch.

    An edit is accepted only on fresh trials of tasks that did not suggest it. No file of yours is changed.
    The agent's tools really run, many times: use a test environment, and give the suite a reset.
    --max-cost covers the agent's calls and the model's. Exits with 1 if no edit helps.
    """
    from safari.reports.json_lines import print_json
    from safari.reports.terminal.console import complain, new_console, note, warn
    from safari.reports.terminal.fix import estimate_line, print_fix
    from safari.reports.terminal.progress import progress_as_bar_or_lines
    from safari.reports.terminal.replay import note_secrets

    if options.edits and options.model == os.environ.get("SAFARI_MODEL") and not options.base_url:
        options = replace(options, model=None)  # only one that is typed goes on after the user's edits
    plan = command.fix(options)
    for warning in () if shown.quiet else plan.warnings:
        warn(warning)
    if options.dry_run:
        result = plan.dry_run()
    else:
        if not shown.quiet:
            note(estimate_line(plan.estimate()))
        agreement.obtain(plan.agent, quiet=shown.quiet)
        if options.keep and not shown.quiet:
            note_secrets(f"Each run in {options.keep} holds")
        with cleaning_up_on_kill(), nullcontext() if shown.quiet else progress_as_bar_or_lines():
            result = plan.carry_out()
    for warning in () if shown.quiet else result.warnings[len(plan.warnings) :]:
        warn(warning)
    if shown.as_json:
        print_json(result.to_json())
    elif not shown.quiet:
        print_fix(new_console(), result)
    elif result.reason and result.exit_code == ExitCode.INCONCLUSIVE:
        complain(result.reason)
    raise Exit(result.exit_code)
