"""`safari questions`."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Option

from safari.cli.flags.common import AsJson, Redact
from safari.cli.flags.model import ModelOptions
from safari.errors import UsageError
from safari.masking import Mask


def questions(
    model: ModelOptions,
    task: Annotated[str | None, Option(metavar="TEXT", help="The task whose outputs will be judged.")] = None,
    task_file: Annotated[
        Path | None, Option(metavar="FILE", help="The task, or its prompt, in a file.")
    ] = None,
    output: Annotated[
        Path, Option("-o", "--output", metavar="FILE", help="The rubric to write; - for standard output.")
    ] = Path("rubric.json"),
    force: Annotated[bool, Option("--force", help="Replace the file if it exists.")] = False,
    redact: Redact = True,
    as_json: AsJson = False,
) -> None:
    """Write a rubric of yes/no questions for a task, to edit and commit."""
    from safari.judging.engine import open_writer
    from safari.optimizing.generation import generate_rubric
    from safari.reports.json_lines import print_json
    from safari.reports.terminal.console import new_console, warn
    from safari.reports.terminal.optimize import print_rubric
    from safari.storage import check_writable, read_text, write_atomically

    if (task is None) == (task_file is None):
        raise UsageError("give the task with either --task TEXT or --task-file FILE")
    client, to_file = open_writer(model.settings(), "writing questions"), str(output) != "-"
    if to_file:
        check_writable(output)
    if to_file and not force and output.exists() and output.stat().st_size:
        raise UsageError(f"{output} exists and may hold your edits: name another with -o, or add --force")
    text = read_text(task_file) if task_file else task or ""
    made = generate_rubric(text, client, mask=Mask(is_on=redact))
    if to_file:
        write_atomically(output, made.rubric.to_text())
    for warning in made.warnings:
        warn(warning)
    if as_json:
        print_json(made.to_json(str(output) if to_file else None))
    elif to_file:
        print_rubric(new_console(), made, output)
    else:
        sys.stdout.write(made.rubric.to_text())
