"""The steering vector's file: safetensors, with a tensor for each layer and the guarantee as metadata."""

from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from safari.errors import InputError, import_extra
from safari.learning.synthesis.model import Floats
from safari.storage import StoredFormat, write_new


@dataclass(frozen=True)
class Origin:
    """How a vector was made. Each field is public, or is computed from the noisy sum alone."""

    epsilon: float
    delta: float
    noise_multiplier: float
    model: str
    model_fingerprint: str
    prompt: str
    noisy_runs: int
    least_runs: int  # with fewer, the noise is longer than the sum can be
    mostly_noise: bool
    unit: str = "one run, added or removed"


VECTOR_FILE = StoredFormat("steering-vector", 1, Origin, InputError)


@dataclass(frozen=True)
class Vector:
    origin: Origin
    layers: tuple[int, ...]
    shift: Floats  # layers × width

    def save(self, path: Path) -> None:
        tensors = {f"layer.{layer}": row for layer, row in zip(self.layers, self.shift, strict=True)}
        metadata = {key: str(value) for key, value in (VECTOR_FILE.marks | asdict(self.origin)).items()}
        write_new(path, import_extra("safetensors.numpy", "train").save(tensors, metadata))

    @classmethod
    def load(cls, path: Path) -> "Vector":
        safetensors = import_extra("safetensors", "train")
        try:
            with safetensors.safe_open(path, "numpy") as file:
                origin = VECTOR_FILE.from_strings(file.metadata() or {}, str(path))
                layers = sorted(int(name.removeprefix("layer.")) for name in file.offset_keys())
                shift = np.stack([file.get_tensor(f"layer.{layer}") for layer in layers])
        except (OSError, ValueError, TypeError, safetensors.SafetensorError) as error:
            raise InputError(f"cannot read {path} as a steering vector: {error}") from error
        if shift.ndim != 2 or layers[0] < 0 or not np.isfinite(shift).all():
            raise InputError(f"{path} is not a valid steering vector: its tensors are damaged")
        return cls(origin, tuple(layers), shift)
