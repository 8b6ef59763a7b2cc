"""Fitting a profile, with its alarm set on runs that the weights had not seen."""

import math
from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import SupportsFloat

import numpy as np

from safari.errors import InputError
from safari.fitting.risk.examples import RiskExample, failures, passing_scale
from safari.fitting.risk.logistic import fit_logistic
from safari.scoring.features import FEATURE_VERSION, FEATURES, Feature, Kind
from safari.scoring.profile import Profile, Training, Weight
from safari.scoring.tracer import Parameters
from safari.scoring.turns import SignalModels
from safari.stats.folds import splits
from safari.stats.metrics import Floats, auroc

FEWEST_OF_EACH = 10

# Standard deviations of the priors, in log-odds.
_FEATURE_SPREAD = 0.25
_VOCABULARY_SPREAD = 3.0  # of all of an ordinary run's terms together
_BASE_RATE_SPREAD = 10.0

# Sizes count up to this quantile of the fitted runs, so that a long run is no alarm in itself.
_SIZE_CAP = 0.9

_FEWEST_OF_A_SETTING = 5
_FEWEST_TASKS_A_TERM = 3
_MOST_TERMS = 3000
_DECIMALS = 4


def can_fit(examples: Sequence[RiskExample]) -> bool:
    failed = int(failures(examples).sum())
    return min(failed, len(examples) - failed) >= FEWEST_OF_EACH


def require_both_outcomes(examples: Sequence[RiskExample]) -> None:
    if not can_fit(examples):
        failed = int(failures(examples).sum())
        hint = "" if examples else ". Give outcomes with --labels: a CSV with the columns id and passed"
        raise InputError(
            f"a fit needs at least {FEWEST_OF_EACH} passed and {FEWEST_OF_EACH} failed runs; "
            f"found {len(examples) - failed:,} passed and {failed:,} failed{hint}"
        )


def folds_of(examples: Sequence[RiskExample]) -> list[tuple[list[int], list[int]]]:
    """Grouped by task, unless there is only one."""
    tasks = [example.task for example in examples]
    return list(splits(tasks if len(set(tasks)) > 1 else range(len(tasks))))


def _common_terms(examples: Sequence[RiskExample]) -> list[str]:
    by_task: dict[Hashable, set[str]] = defaultdict(set)
    for example in examples:
        by_task[example.task].update(example.measured.terms)
    tasks = Counter(term for terms in by_task.values() for term in terms)
    common = [term for term, count in tasks.items() if count >= _FEWEST_TASKS_A_TERM]
    return sorted(sorted(common, key=lambda term: (-tasks[term], term))[:_MOST_TERMS])


def _term_columns(examples: Sequence[RiskExample], terms: list[str]) -> Floats:
    column_of = {term: column for column, term in enumerate(terms)}
    columns = np.zeros((len(examples), len(terms)))
    for row, example in zip(columns, examples, strict=True):
        row[[column_of[term] for term in example.measured.terms.keys() & column_of.keys()]] = 1
    return columns


def fit_weights(examples: Sequence[RiskExample], *, vocabulary: bool) -> Profile:
    """A profile that gives risks. `fit_profile` fills in its models, TRACER's parameters and alarm."""
    finals = np.array([example.measured.features[-1] for example in examples])
    columns = zip(FEATURES, finals.T, strict=True)
    scaled = {feature: feature.scale(raw) for feature, raw in columns if not feature.is_retired}
    caps = {
        each: _rounded(np.quantile(scaled[each], _SIZE_CAP)) for each in FEATURES if each.kind is Kind.SIZE
    }
    scaled |= {feature: np.minimum(scaled[feature], cap) for feature, cap in caps.items()}
    means = {feature: np.nanmean(values) for feature, values in scaled.items() if not np.isnan(values).all()}
    features = list(means)  # those that some run has
    centred = [np.nan_to_num(scaled[feature] - means[feature]) for feature in features]

    terms = _common_terms(examples) if vocabulary else []
    has_term = _term_columns(examples, terms)
    term_means, width = has_term.mean(axis=0), has_term.shape[1]
    has_term -= term_means
    term_spread = _VOCABULARY_SPREAD / max(1, term_means.sum()) ** 0.5

    prior = np.array([0.0, *(feature.prior for feature in features), *[0.0] * width])
    passed = ~failures(examples)
    spread = [
        _BASE_RATE_SPREAD,
        *(_spread(feature, scaled[feature][passed]) for feature in features),
        *[term_spread] * width,
    ]
    design = np.column_stack([np.ones(len(examples)), *centred, has_term])
    fitted = fit_logistic(design, failures(examples), prior, np.array(spread), np.where(prior, 0, -np.inf))

    own, of_terms = dict(zip(features, fitted[1:], strict=False)), fitted[1 + len(features) :]
    return Profile(
        _rounded(fitted[0]),
        {each.name: Weight(_rounded(own[each]), _rounded(means[each]), caps.get(each)) for each in features},
        {term: _rounded(weight) for term, weight in zip(terms, of_terms, strict=False)},
        _rounded(of_terms @ term_means),
        SignalModels(),
        Parameters(),
        Training(0, 0, 0, (), ()),
        FEATURE_VERSION,
    )


def _spread(feature: Feature, of_passing_runs: Floats) -> float:
    """A setting gets its own base rate only if enough runs pass both in it and outside it.

    Otherwise a few runs that failed before they touched code would put every run's first steps at high risk.
    """
    inside = np.count_nonzero(of_passing_runs)
    has_both = min(inside, len(of_passing_runs) - inside) >= _FEWEST_OF_A_SETTING
    return _BASE_RATE_SPREAD if feature.kind is Kind.SETTING and has_both else _FEATURE_SPREAD


def _rounded(value: SupportsFloat) -> float:
    return round(float(value), _DECIMALS) + 0.0  # never -0.0


def out_of_fold(examples: Sequence[RiskExample], *, vocabulary: bool) -> list[Floats]:
    """Each run's prefix risks, by weights that were fitted without its task."""
    risks = [np.empty(0)] * len(examples)
    for fitted_on, held_out in folds_of(examples):
        profile = fit_weights([examples[index] for index in fitted_on], vocabulary=vocabulary)
        for index in held_out:
            risks[index] = profile.risks(examples[index].measured)
    return risks


def choose_vocabulary(examples: Sequence[RiskExample], *, allowed: bool = True) -> tuple[bool, list[Floats]]:
    """Whether the runs' words rank them better out of fold, and the prefix risks of the better choice."""
    failed, tried = failures(examples), (True, False) if allowed else (False,)
    choices = [(vocabulary, out_of_fold(examples, vocabulary=vocabulary)) for vocabulary in tried]
    return max(choices, key=lambda choice: auroc(np.array([own[-1] for own in choice[1]]), failed) or 0.0)


def fit_profile(
    examples: Sequence[RiskExample], models: SignalModels, tracer: Parameters, *, vocabulary: bool
) -> tuple[Profile, list[Floats]]:
    """A profile, and the out-of-fold prefix risks that set its alarm. A vocabulary is kept if it helps."""
    require_both_outcomes(examples)
    vocabulary, risks = choose_vocabulary(examples, allowed=vocabulary)
    # Rounded up, so that a run just like a passing one does not exceed it.
    peaks = [
        math.ceil(own.max() * 10**_DECIMALS) / 10**_DECIMALS
        for own, example in zip(risks, examples, strict=True)
        if not example.failed
    ]
    training = Training(
        runs=len(examples),
        failed=len(examples) - len(peaks),
        most_steps=max(map(len, risks)),
        fingerprints=tuple(sorted({example.fingerprint for example in examples})),
        passing_peaks=tuple(sorted(peaks)),
    )
    profile = fit_weights(examples, vocabulary=vocabulary)
    scale = passing_scale(examples)
    return replace(profile, parts=models, tracer=tracer, tracer_scale=scale, training=training), risks
