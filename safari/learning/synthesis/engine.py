"""`safari.synthesize`: build and save a vector, or open a saved one, and write rows from it."""

import json
import logging
import math
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from os import fspath
from pathlib import Path
from typing import Any, Literal

from safari.errors import UsageError, import_extra
from safari.learning.rows import replaceable_rows
from safari.learning.synthesis import steering
from safari.learning.synthesis.model import SteeredModel
from safari.learning.synthesis.privacy import DEFAULT_DELTA, noise_multiplier
from safari.learning.synthesis.requests import log_files, opening_requests
from safari.learning.synthesis.vector import Origin, Vector
from safari.readers import ReadOptions
from safari.readers.folders import PathLike, path_names
from safari.resources import prompt
from safari.results import Count
from safari.storage import check_writable, write_atomically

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


def synthesize(
    paths: PathLike | Iterable[PathLike] = (),
    *,
    local_model: PathLike,
    output: PathLike,
    count: int = 100,
    epsilon: float | None = None,
    delta: float | None = None,
    vector: PathLike | None = None,
    agent: str | None = None,
    only_failed: bool = False,
    labels: PathLike | None = None,
    format: str | None = None,
    field_map: str | None = None,
    seed: int | None = None,
) -> Synthesis:
    """Write `count` requests like those that open the runs in `paths`, with differential privacy.

    The vector is saved to `vector`, by default beside `output`. With no `paths`, it is read from there.
    """
    names = path_names(paths)
    rows_path, model_name = Path(output), fspath(local_model)
    if count < 1:
        raise UsageError(f"--count must be at least 1, and is {count}")
    replaceable_rows(rows_path, _ROW_MARKS)
    vector_path = _vector_path(vector, rows_path)
    if names:
        if epsilon is None:
            raise UsageError("give --epsilon, such as 3: a smaller one is more private, and adds more noise")
        delta = DEFAULT_DELTA if delta is None else delta
        multiplier = noise_multiplier(epsilon, delta)
        _check_destinations(rows_path, vector_path, is_building=True)
        _require_extra()
        reading = ReadOptions(format, field_map)
        table = Path(labels) if labels else None
        requests = opening_requests(log_files(names), reading, table, only_failed=only_failed)
        model = SteeredModel(model_name, prompt("synthesize/opening", agent=agent or DEFAULT_AGENT))
        made = _build(model, requests, epsilon, delta, multiplier)
        made.save(vector_path)
        progress.info("saved the vector to %s", vector_path)
    else:
        if vector is None:
            raise UsageError("name the logs to build a vector from, or a saved one with --vector")
        if only_failed or any(each is not None for each in (epsilon, delta, agent, labels)):
            raise UsageError(
                "--epsilon, --delta, --agent, --only-failed and --labels are for building a vector "
                "from logs, and cannot change a saved one"
            )
        _check_destinations(rows_path, vector_path, is_building=False)
        _require_extra()
        made = Vector.load(vector_path)
        model = SteeredModel(model_name, made.origin.prompt)
        _check_fit(made, model, vector_path)
    _write_rows(rows_path, steering.sample(model, made.shift, made.layers, count, seed))
    return Synthesis(
        warnings=_warnings(made.origin),
        epsilon=made.origin.epsilon,
        delta=made.origin.delta,
        noise_multiplier=made.origin.noise_multiplier,
        noisy_runs=made.origin.noisy_runs,
        mostly_noise=made.origin.mostly_noise,
        built=bool(names),
        model=model_name,
        vector=str(vector_path),
        count=count,
        output=str(rows_path),
    )


def _build(
    model: SteeredModel, requests: Sequence[str], epsilon: float, delta: float, multiplier: float
) -> Vector:
    progress.info("writing public texts to compare with")
    reference = steering.public_reference(model, steering.layers_at(steering.DEPTHS, model))
    progress.info("reading the requests")  # with no count, which is private
    released = steering.private_release(model, reference, requests, multiplier)
    origin = Origin(
        float(epsilon),
        float(delta),
        multiplier,
        model.name,
        model.fingerprint(),
        model.prompt,
        noisy_runs=max(0, round(released.runs)),
        least_runs=math.ceil(released.noise_length),
        mostly_noise=released.is_mostly_noise,
    )
    return Vector(origin, reference.layers, reference.shift(released))


def _require_extra() -> None:
    """Before the logs are read. The model's loader would name the smaller extra, `local`."""
    for module in ("safetensors", "torch", "transformers"):
        import_extra(module, "train")


def _vector_path(vector: PathLike | None, rows: Path) -> Path:
    if vector is None and (str(rows).startswith("/dev/") or (rows.exists() and not rows.is_file())):
        raise UsageError(f"the vector cannot be saved beside {rows}: name its file with --vector")
    return rows.with_suffix(".safetensors") if vector is None else Path(vector)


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


def _write_rows(path: Path, texts: Iterable[str]) -> None:
    rows = (_ROW_MARKS | {"prompt": [{"role": "user", "content": text}]} for text in texts)
    write_atomically(path, "".join(json.dumps(row) + "\n" for row in rows))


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
