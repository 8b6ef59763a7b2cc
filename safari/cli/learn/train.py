"""`safari learn train`."""

import gc
from contextlib import nullcontext

from safari.cli.output import QuietOutput
from safari.commands.learn import train as command


def train(options: command.TrainOptions, shown: QuietOutput) -> None:
    """Fit a LoRA adapter to training rows or transcripts."""
    from safari.reports.json_lines import print_json
    from safari.reports.terminal.console import new_console, note, warn
    from safari.reports.terminal.progress import progress_as_lines
    from safari.reports.terminal.train import print_training

    gc.set_threshold(700)  # Python's default: under safari's, a cycle would hold its tensors for many steps
    try:
        with nullcontext() if shown.quiet else progress_as_lines():
            result = command.train(options)
    except KeyboardInterrupt:
        note("Interrupted. The same command resumes from the last checkpoint.")
        raise
    for warning in () if shown.quiet else result.warnings:
        warn(warning)
    if shown.as_json:
        print_json(result.to_json())
    elif not shown.quiet:
        print_training(new_console(), result)
