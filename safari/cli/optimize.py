"""`safari optimize`."""

import sys
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from safari.cli.flags.common import AsJson, InputOptions, Quiet
from safari.cli.flags.model import ModelOptions
from safari.commands.judge import QuestionOptions
from safari.errors import ExitCode, UsageError


def optimize(
    path: Annotated[
        str, Argument(metavar="PATH", help="Examples: rows with an input. Runs only with --reference-model.")
    ],
    asked: QuestionOptions,
    model: ModelOptions,
    inputs: InputOptions,
    prompt: Annotated[Path | None, Option(metavar="FILE", help="The prompt to improve.")] = None,
    reference_model: Annotated[
        str | None,
        Option(metavar="PROVIDER/NAME", help="A stronger judge. The prompt is then guidance for --model."),
    ] = None,
    reference_base_url: Annotated[str | None, Option(metavar="URL", help="The reference's server.")] = None,
    output: Annotated[
        Path | None,
        Option("-o", "--output", metavar="FILE", help="The best prompt. Default: NAME.optimized.txt"),
    ] = None,
    rounds: Annotated[int, Option(min=1, metavar="N", help="The most edits to try.")] = 5,
    max_length: Annotated[
        int | None,
        Option(
            min=1, metavar="CHARS", help="Cap on the prompt. Default: double, or 500 more if that is more."
        ),
    ] = None,
    seed: Annotated[int, Option(metavar="N", help="Chooses the validation split.")] = 0,
    as_json: AsJson = False,
    quiet: Quiet = False,
) -> None:
    """Improve a prompt from failed questions, or a judge's guidance from a stronger judge."""
    from safari.judging.engine import open_writer
    from safari.optimizing.examples import read_examples
    from safari.optimizing.optimization import Optimizer
    from safari.optimizing.trials import Objective, open_reference
    from safari.reports.destinations import refuse_if_log
    from safari.reports.json_lines import print_json
    from safari.reports.terminal.console import new_console, warn
    from safari.reports.terminal.optimize import print_optimization
    from safari.reports.terminal.progress import Progress
    from safari.storage import check_writable, read_text, write_atomically

    client = open_writer(model.settings(), "optimizing")
    rubric = asked.assembled()
    original = read_text(prompt) if prompt else rubric.guidance
    reference = open_reference(client, reference_model, reference_base_url)
    if not reference and not (prompt and original.strip()):
        raise UsageError(
            "give the prompt to improve with --prompt FILE, or a judge to learn from with --reference-model"
        )
    output = output or (prompt or Path("guidance")).with_suffix(".optimized.txt")
    if output.resolve() in {
        Path(one).resolve() for one in (prompt, path, asked.rubric) if isinstance(one, str | Path)
    }:
        raise UsageError(
            f"{output} is one of the inputs, which are kept as they are: name another file with -o"
        )
    check_writable(output)
    refuse_if_log(output)
    diff = output.with_name(f"{output.name}.diff")
    examples = read_examples(path, inputs.for_reader(), need_outputs=bool(reference_model))
    objective = Objective(client, rubric, asked.judge_settings(), reference)
    optimizer = Optimizer(original, examples, objective, max_length=max_length, seed=seed)
    for warning in () if quiet else optimizer.result.warnings:
        warn(warning)
    with Progress(lambda: 1).showing() if sys.stderr.isatty() and not quiet else nullcontext():
        result = optimizer.run(rounds)
    write_atomically(output, result.best)
    write_atomically(diff, result.diff(str(prompt or "original"), str(output)))
    if as_json:
        print_json(result.to_json(str(output), str(diff)))
    elif not quiet:
        print_optimization(new_console(), result, output, diff)
    raise typer.Exit(ExitCode.INCONCLUSIVE if result.reason else ExitCode.OK)
