"""From private requests to a steering vector, and from that vector to new requests."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from random import Random

import numpy as np

from safari.errors import ProviderError
from safari.learning.synthesis.model import Floats, SteeredModel
from safari.learning.synthesis.privacy import Release, release

progress = logging.getLogger("safari.progress")

# Chosen by benchmarks/learning/synthesis_tuning.py. Tuning them on private requests would spend privacy.
DEPTHS = (0.75,)  # the layers, as shares of the model's depth
STRENGTH = 2.0

_BATCH = 64
_PUBLIC_TEXTS = 64
_MOST_EMPTY_BATCHES = 5


@dataclass(frozen=True)
class Reference:
    """The hidden states of what the model writes unsteered. It is public, and the same for every run."""

    layers: tuple[int, ...]
    centre: Floats  # layers × width
    clip: Floats  # layers × 1: scaled so that the median public text is about one clip from the centre

    @classmethod
    def of(cls, states: Floats, layers: Sequence[int]) -> "Reference":
        """`states` is texts × layers × width. Later layers have longer states, so each has its own scale."""
        centre = states.mean(axis=0)
        spread = np.median(np.linalg.norm(states - centre, axis=2, keepdims=True), axis=0)
        return cls(tuple(layers), centre, np.maximum(spread, 1e-6) * np.sqrt(len(layers)))

    def offset(self, state: Floats) -> Floats:
        return (state - self.centre) / self.clip

    def shift(self, released: Release, strength: float = STRENGTH) -> Floats:
        """What to add to the hidden states, layers × width."""
        return (strength * self.clip * released.mean.reshape(self.centre.shape)).astype(np.float32)


def layers_at(depths: Iterable[float], model: SteeredModel) -> tuple[int, ...]:
    return tuple(sorted({int(depth * model.depth) for depth in depths}))


def public_texts(model: SteeredModel) -> list[str]:
    return sample(model, np.zeros((0, model.width)), (), _PUBLIC_TEXTS, seed=0)


def public_reference(model: SteeredModel, layers: Sequence[int]) -> Reference:
    return Reference.of(np.stack([model.read(text, layers) for text in public_texts(model)]), layers)


def private_release(
    model: SteeredModel, reference: Reference, requests: Iterable[str], multiplier: float
) -> Release:
    """The only use of the private requests."""
    offsets = (reference.offset(model.read(text, reference.layers)) for text in requests)
    with np.errstate(all="ignore"):  # a warning of overflow would tell of one request
        return release(offsets, reference.centre.size, multiplier)


def sample(
    model: SteeredModel, shift: Floats, layers: Sequence[int], count: int, seed: int | None
) -> list[str]:
    """`count` requests, none of them empty."""
    texts: list[str] = []
    seeds, empty_batches = Random(seed), 0
    while missing := count - len(texts):
        shifts = np.repeat(shift[None], min(_BATCH, missing + 2), axis=0)  # 2 spares for empty lines
        written = list(filter(None, model.write(shifts, layers, seeds.getrandbits(63))))
        empty_batches = 0 if written else empty_batches + 1
        if empty_batches == _MOST_EMPTY_BATCHES:
            raise ProviderError(f"{model.name} writes only empty lines: try another model")
        texts += written[:missing]
        progress.info("wrote %d of %d", len(texts), count)
    return texts
