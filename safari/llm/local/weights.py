"""A model's safetensors files as arrays that stay on disk, and that all jobs share.

The safetensors package would copy them, which takes seconds and gigabytes in each job.
"""

import json
from pathlib import Path

import numpy as np
from ml_dtypes import bfloat16

from safari.llm.local.graph import Floats
from safari.llm.local.loading import model_file, required_file

_WHOLE, _SHARDS = "model.safetensors", "model.safetensors.index.json"
_FOR_TORCH = ("pytorch_model.bin", "pytorch_model.bin.index.json")
_TYPES = {"F32": np.float32, "F16": np.float16, "BF16": bfloat16}
_LENGTH_BYTES = 8  # the file begins with the length of its header


class Weights(dict[str, Floats]):
    def __missing__(self, name: str) -> Floats:
        raise ValueError(f"its weights lack {name}")


def load_weights(name: str) -> Weights:
    """Empty for a model that has its weights in another format."""
    weights = Weights()
    path = model_file(name, _WHOLE, _SHARDS, *_FOR_TORCH)
    if path and path.name == _WHOLE:
        weights |= _mapped(path)
    elif path and path.name == _SHARDS:
        for shard in sorted(set(json.loads(path.read_bytes())["weight_map"].values())):
            weights |= _mapped(required_file(name, shard))
    return weights


def _mapped(path: Path) -> dict[str, Floats]:
    content = np.asarray(np.memmap(path, np.uint8, "r"))
    header_end = _LENGTH_BYTES + int.from_bytes(content[:_LENGTH_BYTES].tobytes(), "little")
    if header_end > len(content):
        raise ValueError(f"{path.name} is no safetensors file")
    header = json.loads(content[_LENGTH_BYTES:header_end].tobytes())
    header.pop("__metadata__", None)
    weights = {}
    for name, entry in header.items():
        start, end = (header_end + offset for offset in entry["data_offsets"])
        if end > len(content):
            raise ValueError(f"{path.name} is cut short")
        if entry["dtype"] not in _TYPES:
            raise ValueError(
                f"{path.name} has weights of the type {entry['dtype']}, and not floating-point ones"
            )
        stored = content[start:end].view(_TYPES[entry["dtype"]]).reshape(entry["shape"])
        weights[name] = stored.astype(np.float32, copy=False)
    return weights
