"""Measuring the judge against people's scores."""

import random
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any

import numpy as np

from safari.bench.judge.baselines import bigram_overlap, single_rating
from safari.errors import InputError, UsageError
from safari.judging.engine import JudgeOptions, judge, masked
from safari.judging.rubric import Rubric, load_rubric
from safari.llm.client import Client
from safari.llm.local.models import LocalModel
from safari.llm.usage import Usage
from safari.masking import masker
from safari.readers import ReadOptions, read_paths
from safari.stats.correlations import Scores, kendall, pearson, spearman
from safari.stats.intervals import Interval, bootstrap
from safari.toolbox.view import RunView
from safari.trajectory import LabelledRun

CORRELATIONS = {"spearman": spearman, "pearson": pearson, "kendall": kendall}
BINS = 5
_FEWEST_WITHIN_INPUT = 3


@dataclass(frozen=True)
class Agreement:
    """One method's scores against people's, on the items that it could score."""

    items: int
    correlations: dict[str, Interval | None]
    spearman_within_input: float | None
    distribution: tuple[int, ...]

    def to_json(self) -> dict[str, Any]:
        return {
            "items": self.items,
            **{name: estimate and estimate.to_json() for name, estimate in self.correlations.items()},
            "spearman_within_input": self.spearman_within_input,
            "distribution": list(self.distribution),
        }


@dataclass(frozen=True)
class Comparison:
    """All methods, against one of people's ratings."""

    rated: int
    people: tuple[int, ...]  # their distribution, from their lowest score to their highest
    methods: dict[str, Agreement]


@dataclass(frozen=True)
class JudgeBenchmark:
    path: str
    model: str
    rubric: str
    items: int
    unscored: int
    ratings: dict[str, Comparison]
    seconds_per_item: float  # of the questions alone, loading a local model included
    cpu_seconds_per_item: float
    usage: Usage
    warnings: tuple[str, ...]

    @property
    def status(self) -> str:
        is_measured = any(one.methods["questions"].items for one in self.ratings.values())
        return "ok" if is_measured and self.unscored <= self.items / 4 else "inconclusive"

    def to_json(self) -> dict[str, Any]:
        ratings = {
            name: {
                "items": one.rated,
                "people_distribution": list(one.people),
                "methods": {method: agreement.to_json() for method, agreement in one.methods.items()},
            }
            for name, one in self.ratings.items()
        }
        return vars(self) | {"status": self.status, "ratings": ratings, "usage": self.usage.to_json()}


def read_sets(
    paths: Sequence[str], options: ReadOptions, limit: int | None = None
) -> tuple[list[list[LabelledRun]], list[str]]:
    """The rated items of each file, and warnings."""
    sets, warnings, unrated = defaultdict(list), [], 0
    for item in read_paths(paths, options):
        warnings += item.run.warnings
        if item.labels.ratings:
            sets[item.run.path].append(item)
        else:
            unrated += 1
    if not sets:
        raise InputError(
            f"{', '.join(paths)}: no item has people's scores. Give each row "
            '"scores": {"NAME": NUMBER}, or in CSV a column scores.NAME'
        )
    if unrated:
        warnings.append(f"items without people's scores are left out: {unrated:,}")
    return [
        random.Random(0).sample(items, limit) if limit and limit < len(items) else items
        for items in sets.values()
    ], warnings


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


def _matched(items: Sequence[LabelledRun], rubric: Rubric) -> dict[str, str | None]:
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

    rivals = defaultdict(list)
    for position, group in enumerate(groups):
        rivals[group].append(position)
    within = [spearman(ours[one], theirs[one]) for one in rivals.values() if len(one) >= _FEWEST_WITHIN_INPUT]
    defined = [value for value in within if value is not None]
    return Agreement(
        len(kept),
        {name: interval(measure) for name, measure in CORRELATIONS.items()},
        fmean(defined) if defined else None,
        _histogram(ours),
    )


@dataclass
class _Column:
    people: list[float] = field(default_factory=list)
    inputs: list[str] = field(default_factory=list)
    methods: dict[str, list[float | None]] = field(default_factory=lambda: defaultdict(list))

    def compare(self) -> Comparison:
        return Comparison(
            len(self.people),
            _histogram(np.array(self.people), min(self.people), max(self.people)),
            {name: agreement(scores, self.people, self.inputs) for name, scores in self.methods.items()},
        )


def bench_judge(
    items: Sequence[LabelledRun],
    rubric: Rubric,
    model: Client | LocalModel,
    options: JudgeOptions,
    *,
    with_rating: bool = True,
    advance: Callable[[], None] = lambda: None,
) -> JudgeBenchmark:
    """`items` are one file's, and each has ratings."""
    matched, usage, mask = _matched(items, rubric), Usage(), masker(options.redact)
    columns = {name: _Column() for name in matched}
    warnings: dict[str, None] = {}
    seconds, cpu_seconds, unscored, model_name = 0.0, 0.0, 0, ""
    for item in items:
        started, cpu_started = time.perf_counter(), time.process_time()
        judgement = judge(item.run, rubric, model, options)
        seconds += time.perf_counter() - started
        cpu_seconds += time.process_time() - cpu_started
        usage.add(judgement.usage or Usage())
        unscored, model_name = unscored + (judgement.score is None), judgement.model
        warnings |= dict.fromkeys(judgement.warnings if isinstance(model, LocalModel) else ())
        for name in matched.keys() & item.labels.ratings.keys():
            column, dimension = columns[name], matched[name]
            column.people.append(item.labels.ratings[name])
            column.inputs.append(item.labels.task_key or item.run.id)
            column.methods["questions"].append(judgement.dimensions.get(dimension or "", judgement.score))
            if with_rating:
                rating = single_rating(RunView(item.run, mask), masked(rubric, mask), dimension, model, usage)
                column.methods["single_rating"].append(rating)
            column.methods["bigram_overlap"].append(bigram_overlap(item.run))
        advance()
    if unscored:
        warnings[f"inconclusive items are left out of the questions' figures: {unscored} of {len(items)}"] = (
            None
        )
    return JudgeBenchmark(
        items[0].run.path,
        model_name,
        rubric.name,
        len(items),
        unscored,
        {name: column.compare() for name, column in columns.items()},
        seconds / len(items),
        cpu_seconds / len(items),
        usage,
        tuple(warnings),
    )
