"""A fitted risk score, and its file."""

import json
import math
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from safari.errors import UsageError
from safari.scoring.features import FEATURE_NAMES, FEATURES, Feature
from safari.scoring.meter import Measured
from safari.scoring.tracer import Parameters
from safari.scoring.turns import SignalModels
from safari.stats.metrics import Floats, alarm_threshold
from safari.storage import write_atomically

FORMAT_VERSION = 1
SHIPPED = Path(__file__).with_name("shipped_profile.json")

_LARGEST_NUMBER = 1e9
_LARGEST_FILE = 64 * 2**20


@dataclass(frozen=True)
class Weight:
    weight: float
    mean: float  # over the fitted runs. An unavailable feature is taken to be at its mean


@dataclass(frozen=True)
class Training:
    """What a profile was fitted on."""

    runs: int = 0
    failed: int = 0
    most_steps: int = 0
    fingerprints: tuple[str, ...] = ()  # of the runs, so that a benchmark can tell when it meets them again
    passing_peaks: tuple[float, ...] = ()  # each passing run's highest prefix risk, out of fold


@dataclass(frozen=True)
class Profile:
    intercept: float
    weights: dict[str, Weight]
    vocabulary: dict[str, float] = field(default_factory=dict)
    vocabulary_mean: float = 0.0  # what its terms add up to in the mean fitted run
    parts: SignalModels = field(default_factory=SignalModels)
    tracer: Parameters = field(default_factory=Parameters)
    training: Training = field(default_factory=Training)

    def contributions(self, measured: Measured) -> Iterator[tuple[Feature, Floats]]:
        """What each feature adds to each prefix's log-odds, against the mean fitted run."""
        for place, feature in enumerate(FEATURES):
            if fitted := self.weights.get(feature.name):
                added = feature.scale(measured.features.column(place))
                added -= fitted.mean  # in place, as a run may have millions of steps
                added *= fitted.weight
                added[np.isnan(added)] = 0
                yield feature, added

    def wording(self, measured: Measured) -> Floats:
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
        return probability(log_odds + self.wording(measured) if self.vocabulary else log_odds)

    def threshold(self, false_alarms: float) -> float | None:
        return alarm_threshold(np.array(self.training.passing_peaks), false_alarms)

    def save(self, path: Path) -> None:
        document = {"safari": "profile", "format_version": FORMAT_VERSION, **asdict(self)}
        lines = [f" {json.dumps(key)}: {_spread(value)}" for key, value in document.items()]
        write_atomically(path, "{\n" + ",\n".join(lines) + "\n}\n")


def probability(log_odds: Floats) -> Floats:
    """The logistic function, without overflow, and with one new array."""
    chances = np.asarray(log_odds / 2)
    np.tanh(chances, out=chances)
    chances += 1
    chances /= 2
    return chances


def _spread(value: Any) -> str:
    """An object's members one a line, which reads and diffs well."""
    if not isinstance(value, dict) or not value:
        return json.dumps(value)
    members = [f"  {json.dumps(key)}: {json.dumps(item)}" for key, item in value.items()]
    return "{\n" + ",\n".join(members) + "\n }"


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
    try:
        document = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path} is not a profile: it is not JSON ({error})") from error
    if not isinstance(document, dict) or document.get("safari") != "profile":
        raise UsageError(f"{path} is not a profile. Make one with: safari fit PATH -o profile.json")
    version = document.get("format_version")
    if version != FORMAT_VERSION:
        raise UsageError(
            f"{path} has format version {version!r}, and this safari reads version {FORMAT_VERSION}: "
            "upgrade safari, or fit the profile again"
        )
    try:
        return _from_json(document)
    except KeyError as error:
        raise UsageError(f"the profile {path} is damaged: it lacks {error}") from error
    except (TypeError, ValueError, AttributeError, OverflowError, UsageError) as error:
        raise UsageError(f"the profile {path} is damaged: {error}") from error


def _from_json(document: dict[str, Any]) -> Profile:
    weights, training, parts = document["weights"], document["training"], SignalModels(**document["parts"])
    if unknown := sorted(weights.keys() - set(FEATURE_NAMES)):
        raise ValueError(f"it weighs {unknown[0]!r}, which this safari does not measure")
    if not isinstance(parts.embedder, str) or not isinstance(parts.surprisal_model, str | None):
        raise ValueError("its embedder and surprisal model must be names")
    return Profile(
        _number(document["intercept"]),
        {name: Weight(_number(own["weight"]), _number(own["mean"])) for name, own in weights.items()},
        {term: _number(weight) for term, weight in document["vocabulary"].items()},
        _number(document["vocabulary_mean"]),
        parts,
        Parameters(**{name: _number(value) for name, value in document["tracer"].items()}),
        Training(
            int(training["runs"]),
            int(training["failed"]),
            int(training["most_steps"]),
            tuple(map(str, training["fingerprints"])),
            tuple(map(_number, training["passing_peaks"])),
        ),
    )


def _number(value: Any) -> float:
    if type(value) not in (int, float) or math.isnan(value) or abs(value) > _LARGEST_NUMBER:
        raise ValueError(f"{str(value)[:40]!r} stands where a number should")
    return float(value)
