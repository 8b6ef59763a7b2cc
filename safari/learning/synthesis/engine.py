"""Building and saving a vector, or opening a saved one, and writing rows from it."""

import logging
import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Literal

from safari.errors import UsageError, import_extra
from safari.learning.rows import replaceable_rows, write_rows
from safari.learning.synthesis import steering
from safari.learning.synthesis.model import SteeredModel
from safari.learning.synthesis.privacy import noise_multiplier
from safari.learning.synthesis.requests import log_files, opening_requests
from safari.learning.synthesis.vector import Origin, Vector
from safari.readers import ReadOptions
from safari.resources import prompt
from safari.results import Count
from safari.storage import check_writable

progress = logging.getLogger("safari.progress")

DEFAULT_AGENT = "an assistant"
# The mark also keeps the rows from being read as runs, if they are saved among the logs.
_ROW_MARKS = {"safari": "request-row", "format_version": 1}


@dataclass(frozen=True, kw_only=True)
class Synthesis:
    """Its fields are the keys of `safari learn synthesize --json`."""

    schema_version: Literal[1] = 1
    safari: Literal["synthesize"] = "synthesize"
    status: Literal["ok"] = "ok"
    warnings: list[str]
    epsilon: float  # of the vector, and so of all that is ever sampled from it, for one run added or removed
    delta: float
    noise_multiplier: float  # the noise's standard deviation over the sum's L2 sensitivity
    noisy_runs: Count  # the number of runs used, plus noise; the true number is private
    mostly_noise: bool  # whether the noise outweighs what the runs add to the vector
    built: bool  # false if a saved vector was used, which spends no privacy
    model: str
    vector: str  # the vector's file
    count: Count  # the rows that were written
    output: str

    def to_json(self) -> dict[str, Any]:
        return asdict(self)


@dataclass(frozen=True, kw_only=True)
class SynthesisSettings:
    model: str
    output: Path
    vector: Path
    count: int
    seed: int | None


@dataclass(frozen=True, kw_only=True)
class BuildSettings:
    """The logs and the labels are still paths, as they must be read in silence."""

    paths: Sequence[str]
    reading: ReadOptions
    labels: Path | None
    only_failed: bool
    epsilon: float
    delta: float
    agent: str


def synthesize(settings: SynthesisSettings, build: BuildSettings | None) -> Synthesis:
    """Without `build`, the vector is a saved one."""
    replaceable_rows(settings.output, _ROW_MARKS)
    _check_destinations(settings.output, settings.vector, is_building=build is not None)
    model, vector = _built(settings, build) if build else _opened(settings)
    texts = steering.sample(model, vector.shift, vector.layers, settings.count, settings.seed)
    write_rows(
        settings.output, (_ROW_MARKS | {"prompt": [{"role": "user", "content": text}]} for text in texts)
    )
    origin = vector.origin
    return Synthesis(
        warnings=_warnings(origin),
        epsilon=origin.epsilon,
        delta=origin.delta,
        noise_multiplier=origin.noise_multiplier,
        noisy_runs=origin.noisy_runs,
        mostly_noise=origin.mostly_noise,
        built=build is not None,
        model=settings.model,
        vector=str(settings.vector),
        count=settings.count,
        output=str(settings.output),
    )


def _built(settings: SynthesisSettings, build: BuildSettings) -> tuple[SteeredModel, Vector]:
    multiplier = noise_multiplier(build.epsilon, build.delta)
    _require_extra()
    requests = opening_requests(
        log_files(build.paths), build.reading, build.labels, only_failed=build.only_failed
    )
    model = SteeredModel(settings.model, prompt("synthesize/opening", agent=build.agent))
    progress.info("writing public texts to compare with")
    reference = steering.public_reference(model, steering.layers_at(steering.DEPTHS, model))
    progress.info("reading the requests")  # with no count, which is private
    released = steering.private_release(model, reference, requests, multiplier)
    origin = Origin(
        epsilon=float(build.epsilon),
        delta=float(build.delta),
        noise_multiplier=multiplier,
        model=model.name,
        model_fingerprint=model.fingerprint(),
        prompt=model.prompt,
        noisy_runs=max(0, round(released.runs)),
        least_runs=math.ceil(released.noise_length),
        mostly_noise=released.is_mostly_noise,
    )
    vector = Vector(origin, reference.layers, reference.shift(released))
    vector.save(settings.vector)
    progress.info("saved the vector to %s", settings.vector)
    return model, vector


def _opened(settings: SynthesisSettings) -> tuple[SteeredModel, Vector]:
    _require_extra()
    vector = Vector.load(settings.vector)
    model = SteeredModel(settings.model, vector.origin.prompt)
    _check_fit(vector, model, settings.vector)
    return model, vector


def _require_extra() -> None:
    """Before the logs are read. The model's loader would name the smaller extra, `local`."""
    for module in ("safetensors", "torch", "transformers"):
        import_extra(module, "train")


def _check_destinations(rows: Path, vector: Path, *, is_building: bool) -> None:
    if rows.resolve() == vector.resolve():
        raise UsageError(f"the rows and the vector would both be in {rows}: give -o another name")
    if is_building and (vector.exists() or vector.is_symlink()):
        raise UsageError(
            f"{vector} exists, and is never replaced. To sample from a saved vector, which costs no privacy, "
            f"give --vector {vector} in place of the logs and --epsilon. "
            "To build another, which spends ε again, name a new file with --vector"
        )
    if is_building:
        check_writable(vector)


def _check_fit(vector: Vector, model: SteeredModel, path: Path) -> None:
    has_shape = vector.layers[-1] < model.depth and vector.shift.shape[1] == model.width
    if not has_shape or vector.origin.model_fingerprint != model.fingerprint():
        raise UsageError(
            f"{path} belongs to the model {vector.origin.model}, and {model.name} differs from it"
        )


def _warnings(origin: Origin) -> list[str]:
    warnings = []
    if origin.mostly_noise:
        warnings.append(
            f"too few runs for the vector to outweigh its noise, so the rows may be unlike your requests. "
            f"At ε = {origin.epsilon:g} it takes at least {origin.least_runs:,} runs, and more if they are "
            "varied. Use more runs or a larger --epsilon"
        )
    if not origin.mostly_noise and origin.delta * origin.noisy_runs >= 1:
        warnings.append(f"δ = {origin.delta:g} promises little: keep it well below 1 / the number of runs")
    return warnings
