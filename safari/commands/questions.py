"""`safari questions`."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from safari.commands.declaring import Flag, PathLike
from safari.commands.options import MaskOptions, ModelOptions
from safari.errors import UsageError

if TYPE_CHECKING:
    from safari.optimizing.generation import Generated


@dataclass(frozen=True, kw_only=True)
class QuestionsOptions(ModelOptions, MaskOptions):
    task: Annotated[str | None, Flag("The task whose outputs will be judged.", "TEXT")] = None
    task_file: Annotated[PathLike | None, Flag("The task, or its prompt, in a file.", "FILE")] = None
    output: Annotated[
        PathLike, Flag("The rubric to write; - for standard output.", "FILE", ("-o", "--output"))
    ] = Path("rubric.json")
    force: Annotated[bool, Flag("Replace the file if it exists.")] = False

    @property
    def output_file(self) -> Path | None:
        return None if str(self.output) == "-" else Path(self.output)


def questions(options: QuestionsOptions) -> "Generated":
    """Have the model write a rubric, and save it if a file is named."""
    from safari.judging.engine import open_writer
    from safari.optimizing.generation import generate_rubric
    from safari.storage import check_writable, read_text, write_atomically

    if (options.task is None) == (options.task_file is None):
        raise UsageError("give the task with either --task TEXT or --task-file FILE")
    client = open_writer(options.model_settings, "writing questions")
    output = options.output_file
    if output:
        check_writable(output)
        if not options.force and output.exists() and output.stat().st_size:
            raise UsageError(f"{output} exists and may hold your edits: name another with -o, or add --force")
    task = read_text(Path(options.task_file)) if options.task_file else options.task
    made = generate_rubric(task or "", client, mask=options.masking)
    if output:
        write_atomically(output, made.rubric.to_text())
    return made
