"""`safari learn train`."""

import gc
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from safari.cli.flags.common import AsJson, Quiet, Redact
from safari.learning.training.options import SAVE_EVERY, Method
from safari.learning.training.options import TrainingSettings as Default


@dataclass(frozen=True)
class TrainingOptions:
    steps: Annotated[int | None, Option(metavar="N", help="Default: enough for each row once.")] = None
    batch_size: Annotated[int, Option(metavar="N", help="Rows in a batch.")] = Default.batch_size
    accumulate: Annotated[int, Option(metavar="N", help="Batches in a step.")] = Default.accumulate
    learning_rate: Annotated[float, Option(metavar="X", help="Falls to 0 by the end.")] = (
        Default.learning_rate
    )
    rank: Annotated[int, Option(metavar="N", help="The adapter's rank.")] = Default.rank
    max_length: Annotated[
        int, Option(metavar="TOKENS", help="Longer rows get a shorter prompt, or are left out.")
    ] = Default.max_length
    redact: Redact = True
    seed: Annotated[int, Option(metavar="N", help="Fixes the first weights, order and samples.")] = 0


@dataclass(frozen=True)
class DistillationOptions:
    teacher: Annotated[
        str | None, Option(metavar="NAME", help="For sead and opd: a model with the student's tokenizer.")
    ] = None
    max_new_tokens: Annotated[
        int, Option(metavar="TOKENS", help="The longest answer that the student samples.")
    ] = Default.max_new_tokens
    zones: Annotated[
        bool, Option("--zones/--no-zones", help="sead: choose each token's loss by the two entropies.")
    ] = True
    schedule: Annotated[
        bool, Option("--schedule/--no-schedule", help="sead: move from forward to reverse KL.")
    ] = True
    curriculum: Annotated[
        bool, Option("--curriculum/--no-curriculum", help="sead: admit prompts from easy to hard.")
    ] = True


def train(
    rows: Annotated[
        list[str], Argument(metavar="ROWS...", help="Files of rows as JSON lines, or --transcript files.")
    ],
    *,
    student: Annotated[str, Option(metavar="NAME", help="The model to train: a folder, or a hub name.")],
    method: Annotated[Method, Option(help="cgd or its baseline sft; sead or its baseline opd.")],
    output: Annotated[
        Path, Option("--output", "-o", metavar="DIR", help="The adapter's folder. The same command resumes.")
    ],
    training: TrainingOptions,
    distillation: DistillationOptions,
    save_every: Annotated[int, Option(metavar="STEPS", help="How often to save a checkpoint.")] = SAVE_EVERY,
    as_json: AsJson = False,
    quiet: Quiet = False,
) -> None:
    """Fit a LoRA adapter to training rows or transcripts."""
    from safari.learning.training import engine
    from safari.reports.json_lines import print_json
    from safari.reports.terminal.console import new_console, note, warn
    from safari.reports.terminal.progress import progress_as_lines
    from safari.reports.terminal.train import print_training

    gc.set_threshold(700)  # Python's default: under safari's, a cycle would hold its tensors for many steps
    settings = vars(training) | vars(distillation)
    try:
        with nullcontext() if quiet else progress_as_lines():
            result = engine.train(
                rows, output, student=student, method=method, save_every=save_every, **settings
            )
    except KeyboardInterrupt:
        note("Interrupted. The same command resumes from the last checkpoint.")
        raise
    for warning in () if quiet else result.warnings:
        warn(warning)
    if as_json:
        print_json(result.to_json())
    elif not quiet:
        print_training(new_console(), result)
