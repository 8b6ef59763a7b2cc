"""`safari learn train` and `safari.train`."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from safari.commands.declaring import Flag, Options, PathLike, with_keywords
from safari.commands.options import MaskOptions
from safari.learning.training.options import Method, TrainingSettings

if TYPE_CHECKING:
    from safari.learning.training.result import Training

Rows = PathLike | dict[str, Any]
_Default = TrainingSettings


@dataclass(frozen=True, kw_only=True)
class ScheduleOptions(Options):
    section = "Training"

    steps: Annotated[int | None, Flag("Default: enough for each row once.", "N")] = None
    batch_size: Annotated[int, Flag("Rows in a batch.", "N")] = _Default.batch_size
    accumulate: Annotated[int, Flag("Batches in a step.", "N")] = _Default.accumulate
    learning_rate: Annotated[float, Flag("Falls to 0 by the end.", "X")] = _Default.learning_rate
    rank: Annotated[int, Flag("The adapter's rank.", "N")] = _Default.rank
    max_length: Annotated[int, Flag("Longer rows get a shorter prompt, or are left out.", "TOKENS")] = (
        _Default.max_length
    )
    seed: Annotated[int, Flag("Fixes the first weights, order and samples.", "N")] = _Default.seed


@dataclass(frozen=True, kw_only=True)
class DistillationOptions(Options):
    section = "Distillation"

    teacher: Annotated[
        PathLike | None, Flag("For sead and opd: a model with the student's tokenizer.", "NAME", typed_as=str)
    ] = None
    max_new_tokens: Annotated[int, Flag("The longest answer that the student samples.", "TOKENS")] = (
        _Default.max_new_tokens
    )
    zones: Annotated[
        bool, Flag("sead: choose each token's loss by the two entropies.", names=("--zones/--no-zones",))
    ] = True
    schedule: Annotated[
        bool, Flag("sead: move from forward to reverse KL.", names=("--schedule/--no-schedule",))
    ] = True
    curriculum: Annotated[
        bool, Flag("sead: admit prompts from easy to hard.", names=("--curriculum/--no-curriculum",))
    ] = True


@dataclass(frozen=True, kw_only=True)
class TrainOptions(ScheduleOptions, DistillationOptions, MaskOptions):
    rows: Annotated[
        Rows | Iterable[Rows],
        Flag(
            "Files of rows as JSON lines, or --transcript files.",
            "ROWS...",
            typed_as=list[str],
            is_argument=True,
        ),
    ] = field(kw_only=False)
    output: Annotated[
        PathLike, Flag("The adapter's folder. The same command resumes.", "DIR", ("-o", "--output"))
    ] = field(kw_only=False)
    student: Annotated[PathLike, Flag("The model to train: a folder, or a hub name.", "NAME", typed_as=str)]
    method: Annotated[
        Method, Flag("Use sft, or opd with a teacher. In our trials, cgd lost to sft and sead tied opd.")
    ]
    save_every: Annotated[int, Flag("How often to save a checkpoint.", "STEPS", least=1)] = 20

    def settings(self) -> TrainingSettings:
        """The options that are stored with the adapter. They have the same names there."""
        values = {each.name: getattr(self, each.name) for each in fields(TrainingSettings)}
        values["student"] = _located(self.student)
        values["teacher"] = _located(self.teacher) if self.teacher else None
        return TrainingSettings(**values)


def _located(model: PathLike) -> str:
    """A folder's full path, so that a training resumes, and its adapter loads, from anywhere."""
    return str(Path(model).resolve()) if Path(model).is_dir() else os.fspath(model)


def train(options: TrainOptions) -> "Training":
    from safari.learning.training import engine

    rows, settings = options.rows, options.settings()
    sources = [rows] if isinstance(rows, str | os.PathLike | dict) else rows
    return engine.train(
        sources, Path(options.output), settings, save_every=options.save_every, mask=options.masking
    )


@with_keywords(TrainOptions)
def train_adapter(options: TrainOptions) -> "Training":
    """Fit a LoRA adapter to files of rows, transcripts, or rows as dicts. The same call resumes."""
    return train(options)
