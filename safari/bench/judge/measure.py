"""Measuring the judge against people's scores."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Literal, TypedDict, cast

import msgspec
import numpy as np

from safari.bench.judge.baselines import bigram_overlap, single_rating
from safari.bench.sampling import sample
from safari.errors import InputError, UsageError
from safari.judging.engine import JudgeSettings, judge, masked
from safari.judging.rubric import Rubric, load_rubric
from safari.llm.client import Client
from safari.llm.local.models import LocalModel
from safari.llm.usage import Usage, UsageJson
from safari.results import SCHEMA_VERSION, Count
from safari.stats.correlations import Scores, kendall, pearson, spearman
from safari.stats.intervals import Interval, bootstrap
from safari.toolbox.view import RunView
from safari.trajectory import LabelledRun

BINS = 5
_FEWEST_OUTPUTS = 3  # for a correlation within one input


@dataclass(frozen=True)
class Agreement:
    """One method's scores against people's, on the items that it could score."""

    items: Count
    spearman: Interval | None
    pearson: Interval | None
    kendall: Interval | None
    spearman_within_input: float | None  # The mean over inputs with three outputs or more.
    distribution: tuple[Count, ...]  # Counts in five equal bins, lowest first.

    @property
    def correlations(self) -> dict[str, Interval | None]:
        return {"spearman": self.spearman, "pearson": self.pearson, "kendall": self.kendall}


class Comparison(msgspec.Struct, frozen=True, rename={"rated": "items", "people": "people_distribution"}):
    """All methods against one of people's ratings, whose five bins span its lowest to highest score."""

    rated: Count
    people: tuple[Count, ...]
    methods: dict[str, Agreement]


class JudgeBenchmarkJson(TypedDict):
    """One line for each file."""

    safari: Literal["bench judge"]
    schema_version: Literal[1]
    path: str
    model: str
    rubric: str  # Its name; empty for -q alone.
    items: Count
    unscored: Count  # Items whose judgement was inconclusive.
    ratings: dict[str, Comparison]  # By the name of what people rated.
    seconds_per_item: float  # Of the questions alone, loading a local model included.
    cpu_seconds_per_item: float
    usage: UsageJson
    warnings: list[str]
    status: Literal["ok", "inconclusive"]


@dataclass(frozen=True)
class JudgeBenchmark:
    path: str
    model: str
    rubric: str
    items: int
    unscored: int
    ratings: dict[str, Comparison]
    seconds_per_item: float
    cpu_seconds_per_item: float
    usage: Usage
    warnings: list[str]

    @property
    def status(self) -> str:
        is_measured = any(one.methods["questions"].items for one in self.ratings.values())
        return "ok" if is_measured and self.unscored <= self.items / 4 else "inconclusive"

    def to_json(self) -> JudgeBenchmarkJson:
        marks = {"safari": "bench judge", "schema_version": SCHEMA_VERSION}
        record = marks | vars(self) | {"usage": self.usage.to_json(), "status": self.status}
        return cast(JudgeBenchmarkJson, msgspec.to_builtins(record))


def rated_sets(
    runs: Iterable[LabelledRun], name: str, limit: int | None = None
) -> tuple[list[Sequence[LabelledRun]], list[str]]:
    """The rated items of each file, and warnings. `name` says where the runs are from."""
    sets, warnings, unrated = defaultdict(list), [], 0
    for item in runs:
        warnings += item.run.warnings
        if item.labels.ratings:
            sets[item.run.path].append(item)
        else:
            unrated += 1
    if not sets:
        raise InputError(
            f"{name}: no item has people's scores. Give each row "
            '"scores": {"NAME": NUMBER}, or in CSV a column scores.NAME'
        )
    if unrated:
        warnings.append(f"items without people's scores are left out: {unrated:,}")
    return [sample(items, limit) for items in sets.values()], warnings


def rubric_for(items: Sequence[LabelledRun]) -> str:
    """The smallest built-in rubric that covers what people rated."""
    rated = {name for item in items for name in item.labels.ratings} - {"overall"}
    for name in ("consistency", "summary", "dialogue"):
        rubric = load_rubric(name)
        if rated and rated <= {question.dimension for question in rubric.questions}:
            return name
    raise UsageError(
        f"no built-in rubric covers {', '.join(sorted(rated)) or 'overall'}: give --rubric or -q"
    )


def _dimensions_by_rating(items: Sequence[LabelledRun], rubric: Rubric) -> dict[str, str | None]:
    """For each rating that is compared, the rubric's dimension, or None for the overall score."""
    rated = dict.fromkeys(name for item in items for name in item.labels.ratings)
    dimensions = {question.dimension for question in rubric.questions}
    if not dimensions & set(rated):
        return dict.fromkeys(rated)
    return {name: name if name in dimensions else None for name in rated if name in {*dimensions, "overall"}}


def _histogram(scores: Scores, low: float = 0.0, high: float = 1.0) -> tuple[int, ...]:
    return tuple(np.histogram(scores, BINS, (low, high))[0].tolist())


def agreement(scores: Sequence[float | None], people: Sequence[float], inputs: Sequence[str]) -> Agreement:
    kept = [index for index, score in enumerate(scores) if score is not None]
    ours, theirs = (np.array([side[index] for index in kept], dtype=np.float64) for side in (scores, people))
    groups = [inputs[index] for index in kept]

    def interval(measure: Callable[[Scores, Scores], float | None]) -> Interval | None:
        return bootstrap(lambda drawn: measure(ours[drawn], theirs[drawn]), len(kept), groups=groups)

    by_input = defaultdict(list)
    for position, group in enumerate(groups):
        by_input[group].append(position)
    within = [spearman(ours[one], theirs[one]) for one in by_input.values() if len(one) >= _FEWEST_OUTPUTS]
    defined = [value for value in within if value is not None]
    mean = fmean(defined) if defined else None
    rho, r, tau = map(interval, (spearman, pearson, kendall))
    return Agreement(len(kept), rho, r, tau, mean, _histogram(ours))


def _compare(name: str, items: Sequence[LabelledRun], scores: dict[str, list[float | None]]) -> Comparison:
    """`scores` has, for each method, one score for each item that people rated under `name`."""
    rated = [item for item in items if name in item.labels.ratings]
    people = [item.labels.ratings[name] for item in rated]
    inputs = [item.labels.task_key or item.run.id for item in rated]
    methods = {method: agreement(column, people, inputs) for method, column in scores.items()}
    return Comparison(len(rated), _histogram(np.array(people), min(people), max(people)), methods)


def bench_judge(
    items: Sequence[LabelledRun],
    rubric: Rubric,
    model: Client | LocalModel,
    options: JudgeSettings,
    *,
    with_rating: bool = True,
    advance: Callable[[], None] = lambda: None,
) -> JudgeBenchmark:
    """`items` are one file's, and each has ratings."""
    dimensions, usage, mask = _dimensions_by_rating(items, rubric), Usage(), options.mask
    scores: dict[str, dict[str, list[float | None]]] = {name: defaultdict(list) for name in dimensions}
    warnings: dict[str, None] = {}
    seconds, cpu_seconds, unscored = 0.0, 0.0, 0
    for item in items:
        started, cpu_started = time.perf_counter(), time.process_time()
        judgement = judge(item.run, rubric, model, options)
        seconds += (time.perf_counter() - started) / len(items)
        cpu_seconds += (time.process_time() - cpu_started) / len(items)
        usage.add(judgement.usage or Usage())
        unscored += judgement.score is None
        for name in dimensions.keys() & item.labels.ratings.keys():
            by_method, dimension = scores[name], dimensions[name]
            by_method["questions"].append(judgement.dimensions.get(dimension or "", judgement.score))
            if with_rating:
                rating = single_rating(RunView(item.run, mask), masked(rubric, mask), dimension, model, usage)
                by_method["single_rating"].append(rating)
            by_method["bigram_overlap"].append(bigram_overlap(item.run))
        warnings |= dict.fromkeys(judgement.warnings if isinstance(model, LocalModel) else ())
        advance()
    left_out = f"inconclusive items are left out of the questions' figures: {unscored} of {len(items)}"
    return JudgeBenchmark(
        path=items[0].run.path,
        model=judgement.model,
        rubric=rubric.name,
        items=len(items),
        unscored=unscored,
        ratings={name: _compare(name, items, by_method) for name, by_method in scores.items()},
        seconds_per_item=seconds,
        cpu_seconds_per_item=cpu_seconds,
        usage=usage,
        warnings=[*warnings, left_out] if unscored else [*warnings],
    )
