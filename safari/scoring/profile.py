"""A fitted risk score, and its file."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Annotated

import numpy as np
from msgspec import Meta

from safari.errors import UsageError
from safari.scoring.features import FEATURE_VERSION, FEATURES, Feature
from safari.scoring.meter import Measured
from safari.scoring.scale import ScalePoints
from safari.scoring.tracer import Parameters
from safari.scoring.turns import SignalModels
from safari.stats.metrics import Floats, alarm_threshold
from safari.storage import StoredFormat

SHIPPED = Path(__file__).with_name("shipped_profile.json")
_LARGEST_FILE = 64 * 2**20

Number = Annotated[float, Meta(ge=-1e9, le=1e9)]  # so neither NaN nor infinite


@dataclass(frozen=True)
class Weight:
    weight: Number
    mean: Number  # over the fitted runs. An unavailable feature is taken to be at its mean
    cap: Number | None = None  # a higher value counts as this one


@dataclass(frozen=True)
class Training:
    """What a profile was fitted on."""

    runs: int
    failed: int
    most_steps: int
    fingerprints: tuple[str, ...]  # of the runs, so that a benchmark can tell when it meets them again
    passing_peaks: tuple[Number, ...]  # each passing run's highest prefix risk, out of fold


@dataclass(frozen=True)
class Profile:
    intercept: Number
    weights: dict[str, Weight]
    vocabulary: dict[str, Number]
    vocabulary_mean: Number  # what its terms add up to in the mean fitted run
    parts: SignalModels
    tracer: Parameters
    training: Training
    feature_version: int = 1  # files written by 0.1.0 have none
    tracer_scale: ScalePoints = field(default_factory=dict)  # without one, `tracer` is the raw formula

    def __post_init__(self) -> None:
        if not 1 <= self.feature_version <= FEATURE_VERSION:
            raise ValueError(
                f"it has feature version {self.feature_version}, and this safari measures features up to "
                f"version {FEATURE_VERSION}: upgrade safari, or fit the profile again"
            )
        known = {feature.name for feature in FEATURES if feature.since <= self.feature_version}
        if unknown := self.weights.keys() - known:
            raise ValueError(
                f"it weighs {min(unknown)!r}, which feature version {self.feature_version} lacks"
            )

    def contributions(self, measured: Measured) -> Iterator[tuple[Feature, Floats]]:
        """What each feature adds to each prefix's log-odds, against the mean fitted run."""
        for place, feature in enumerate(FEATURES):
            if fitted := self.weights.get(feature.name):
                added = feature.scale(measured.features[:, place])
                if fitted.cap is not None:
                    np.minimum(added, fitted.cap, out=added)
                added -= fitted.mean  # in place, as a run may have millions of steps
                added *= fitted.weight
                added[np.isnan(added)] = 0
                yield feature, added

    def vocabulary_contribution(self, measured: Measured) -> Floats:
        """What the vocabulary adds: each term's weight, from the step where it first appears."""
        added = np.zeros(len(measured.features))
        for term in sorted(measured.terms.keys() & self.vocabulary.keys()):
            added[measured.terms[term]] += self.vocabulary[term]
        return np.asarray(added.cumsum() - self.vocabulary_mean)

    def risks(self, measured: Measured) -> Floats:
        """The risk of each prefix. The last is the run's."""
        log_odds = np.full(len(measured.features), self.intercept)
        for _, added in self.contributions(measured):
            log_odds += added
        return probability(log_odds + self.vocabulary_contribution(measured) if self.vocabulary else log_odds)

    def riskiest_part(self, measured: Measured) -> slice:
        """The rows of the request that ended with the highest risk, which stands for its session."""
        if len(measured.parts) == 1:
            return measured.parts[0]
        risks = self.risks(measured)
        return max(measured.parts, key=lambda rows: risks[rows.stop - 1])

    def threshold(self, false_alarms: float) -> float | None:
        return alarm_threshold(np.array(self.training.passing_peaks), false_alarms)


PROFILE_FILE = StoredFormat("profile", 1, Profile, hint=". Make one with: safari fit PATH -o profile.json")


def probability(log_odds: Floats) -> Floats:
    """The logistic function, in a form that cannot overflow."""
    return np.asarray((np.tanh(log_odds / 2) + 1) / 2)


def load_profile(path: Path | None = None) -> Profile:
    """The profile in a file, or the shipped one. A file is read again only once it has changed."""
    path = path or SHIPPED
    try:
        status = path.stat()
        if status.st_size > _LARGEST_FILE:
            raise UsageError(f"{path} is too large to be a profile")
        return _load(path.absolute(), status.st_ino, status.st_mtime_ns, status.st_size)
    except OSError as error:
        raise UsageError(f"cannot read the profile {path}: {error.strerror or error}") from error


@lru_cache(maxsize=8)
def _load(path: Path, *identity: int) -> Profile:
    return PROFILE_FILE.load(path)
