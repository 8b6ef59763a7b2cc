"""`safari bench attribution`."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated

from safari.commands.bench.watching import Counting, Measurements, uncounted
from safari.commands.declaring import Flag, PathLike
from safari.commands.options import LabelOptions, MaskOptions, ModelOptions

if TYPE_CHECKING:
    from safari.bench.attribution.measure import SetReport


@dataclass(frozen=True, kw_only=True)
class AttributionBenchOptions(ModelOptions, LabelOptions, MaskOptions):
    path: Annotated[
        str, Flag("Who&When, AgentRx or TRAIL as published, or runs for --labels.", "PATH", is_argument=True)
    ]
    labels: Annotated[
        PathLike | None, Flag("Your own labels: the columns id, step and optionally agent.", "CSV")
    ] = None
    stretch: Annotated[
        int, Flag("Bury each fault N windows deep in the other runs' steps.", "N", least=0, most=1000)
    ] = 0
    baselines: Annotated[
        bool,
        Flag(
            "With a model, also ask it with the whole log in one call, and step by step.",
            names=("--baselines/--no-baselines",),
        ),
    ] = True
    limit: Annotated[int | None, Flag("A seeded sample of N runs a set.", "N", least=1)] = None
    max_turns: Annotated[int, Flag("Model turns for one investigation.", "N", least=1)] = 30
    jobs: Annotated[int, Flag("Runs to put to the model at once.", "N", least=1)] = 1


def attribution(
    options: AttributionBenchOptions, counting: Counting = uncounted
) -> "Measurements[SetReport]":
    from safari.bench.attribution.measure import Plan, measure
    from safari.datasets.attribution_sets import read_sets
    from safari.datasets.stretch import DEFAULT_WINDOW
    from safari.investigation.engine import InvestigationSettings

    client = options.connect()
    plan = Plan(
        client=client,
        options=InvestigationSettings(max_turns=options.max_turns, mask=options.masking),
        baselines=options.baselines,
        stretch=options.stretch,
        window=client.window if client else options.context_window or DEFAULT_WINDOW,
        jobs=options.jobs,
        limit=options.limit,
    )
    found = read_sets(options.path, options.reading, options.label_table)

    def reports() -> "Iterator[SetReport]":
        for name, runs in found.sets.items():
            with counting("Measuring", min(len(runs), options.limit or len(runs))) as advance:
                report = measure(name, runs, plan, advance)
            yield report

    return Measurements(list(map(options.masking, found.warnings)), reports())
