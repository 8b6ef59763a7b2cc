"""`safari bench judge`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Annotated

from safari.commands.bench.watching import Counting, Measurements, uncounted
from safari.commands.declaring import Flag
from safari.commands.judge import Guidance, QuestionOptions
from safari.commands.options import PATHS, ModelOptions, ReadingOptions, Runs

if TYPE_CHECKING:
    from safari.bench.judge.measure import JudgeBenchmark
    from safari.judging.rubric import Rubric
    from safari.trajectory import LabelledRun


@dataclass(frozen=True, kw_only=True)
class JudgeBenchOptions(QuestionOptions, ModelOptions, ReadingOptions):
    paths: Annotated[Runs, replace(PATHS, help="Rows of input, output and people's scores, or folders.")]
    guidance: Guidance = None
    rating: Annotated[
        bool, Flag("Also ask the same model for a single 1–5 rating.", names=("--rating/--no-rating",))
    ] = True
    limit: Annotated[int | None, Flag("A seeded sample of N items a file.", "N", least=1)] = None


def judge(options: JudgeBenchOptions, counting: Counting = uncounted) -> "Measurements[JudgeBenchmark]":
    from safari.batch.sources import labelled_runs, name_of
    from safari.bench.judge.measure import bench_judge, rated_sets
    from safari.judging.engine import open_model

    model, settings = open_model(options.model_settings), options.judge_settings()
    sources = options.sources(options.paths)
    sets, warnings = rated_sets(labelled_runs(sources, options.reading), name_of(sources), options.limit)
    rubrics = [_rubric(options, items) for items in sets]

    def reports() -> "Iterator[JudgeBenchmark]":
        for items, rubric in zip(sets, rubrics, strict=True):
            with counting("Judging", len(items)) as advance:
                report = bench_judge(
                    items, rubric, model, settings, with_rating=options.rating, advance=advance
                )
            yield report

    return Measurements(list(map(options.masking, warnings)), reports())


def _rubric(options: JudgeBenchOptions, items: "Sequence[LabelledRun]") -> "Rubric":
    """The user's questions, or else the built-in ones for what people rated."""
    from safari.bench.judge.measure import rubric_for

    asked = options if options.has_questions else replace(options, rubric=rubric_for(items))
    return asked.assembled(options.guidance)
