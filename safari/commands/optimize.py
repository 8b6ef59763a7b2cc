"""`safari optimize`."""

from collections.abc import Callable
from dataclasses import dataclass, field
from os import fspath
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from safari.commands.declaring import Flag, PathLike
from safari.commands.judge import QuestionOptions
from safari.commands.options import ModelOptions, ReadingOptions
from safari.errors import UsageError

if TYPE_CHECKING:
    from safari.optimizing.optimization import Optimization
    from safari.trajectory import Run

_EXAMPLES = Flag(
    "Examples: rows with an input. Runs only with --reference-model.", "PATH", typed_as=str, is_argument=True
)


@dataclass(frozen=True, kw_only=True)
class OptimizeOptions(QuestionOptions, ModelOptions, ReadingOptions):
    path: Annotated[PathLike, _EXAMPLES] = field(kw_only=False)
    prompt: Annotated[PathLike | None, Flag("The prompt to improve.", "FILE")] = None
    reference_model: Annotated[
        str | None, Flag("A stronger judge. The prompt is then guidance for --model.", "PROVIDER/NAME")
    ] = None
    reference_base_url: Annotated[str | None, Flag("The reference's server.", "URL")] = None
    output: Annotated[
        PathLike | None, Flag("The best prompt. Default: NAME.optimized.txt", "FILE", ("-o", "--output"))
    ] = None
    rounds: Annotated[int, Flag("The most edits to try.", "N", least=1)] = 5
    max_length: Annotated[
        int | None, Flag("Cap on the prompt. Default: double, or 500 more if that is more.", "CHARS", least=1)
    ] = None
    seed: Annotated[int, Flag("Chooses the validation split.", "N")] = 0

    @property
    def output_file(self) -> Path:
        if self.output:
            return Path(self.output)
        return Path(self.prompt or "guidance").with_suffix(".optimized.txt")

    @property
    def diff_file(self) -> Path:
        return self.output_file.with_name(f"{self.output_file.name}.diff")


def optimize(options: OptimizeOptions, warn: Callable[[str], None] | None = None) -> "Optimization":
    """Write the best prompt and its diff. `warn` gets the result's warnings before anything is spent."""
    from safari.commands.destinations import check_output
    from safari.judging.engine import open_writer
    from safari.optimizing.optimization import Optimizer
    from safari.optimizing.trials import Objective, open_reference
    from safari.storage import read_text, write_atomically

    client = open_writer(options.model_settings, "optimizing")
    rubric = options.assembled()
    original = read_text(Path(options.prompt)) if options.prompt else rubric.guidance
    reference = open_reference(client, options.reference_model, options.reference_base_url)
    if not reference and not (options.prompt and original.strip()):
        raise UsageError(
            "give the prompt to improve with --prompt FILE, or a judge to learn from with --reference-model"
        )
    output = options.output_file
    check_output(output, inputs=[options.prompt, options.path, options.rubric])
    objective = Objective(client, rubric, options.judge_settings(), reference)
    optimizer = Optimizer(
        original, examples_for(options), objective, max_length=options.max_length, seed=options.seed
    )
    if warn:
        for warning in optimizer.result.warnings:
            warn(warning)
    result = optimizer.run(options.rounds)
    write_atomically(output, result.best)
    write_atomically(options.diff_file, result.diff(str(options.prompt or "original"), str(output)))
    return result


def examples_for(options: OptimizeOptions) -> "list[Run]":
    """A judge is tried on outputs that exist, and a prompt on inputs that need none yet."""
    from safari.batch.sources import labelled_runs
    from safari.optimizing.examples import bare_inputs, require_inputs

    is_for_a_prompt = not options.reference_model
    runs = bare_inputs(fspath(options.path), options.reading) if is_for_a_prompt else []
    runs = runs or [each.run for each in labelled_runs(options.sources(options.path), options.reading)]
    if is_for_a_prompt:
        require_inputs(runs)
    return runs
