"""Logistic regression with a normal prior on each weight, and signs that can be held."""

import numpy as np

from safari.scoring.profile import probability
from safari.stats.metrics import Flags, Floats

_MOST_ROUNDS = 5000
_CLOSE_ENOUGH = 1e-3  # the largest slope left, with every weight scaled to a curvature of about 1


def fit_logistic(design: Floats, failed: Flags, prior: Floats, spread: Floats, lowest: Floats) -> Floats:
    """The most probable weights that are at least `lowest`, by accelerated projected gradient descent.

    `design` is overwritten. Its columns should be centred, which makes this converge sooner.
    """
    offset = design @ prior
    # Bring the curvature along every weight to at most 1, the prior's included.
    scale = 1 / np.sqrt(1 / spread**2 + np.einsum("ij,ij->j", design, design) / 4)
    design *= scale
    penalty, floor = (scale / spread) ** 2, (lowest - prior) / scale
    step = 1 / (_largest_eigenvalue(design) / 4 * 1.05 + penalty.max())
    current = ahead = np.zeros(len(prior))
    momentum = 0
    for _ in range(_MOST_ROUNDS):
        gradient = (probability(design @ ahead + offset) - failed) @ design + penalty * ahead
        previous, current = current, np.maximum(ahead - step * gradient, floor)
        if np.abs(current - ahead).max() < _CLOSE_ENOUGH * step:
            break
        momentum = 0 if (ahead - current) @ (current - previous) > 0 else momentum + 1
        ahead = current + momentum / (momentum + 3) * (current - previous)
    return np.asarray(np.maximum(prior + current * scale, lowest))


def _largest_eigenvalue(design: Floats) -> float:
    """Of design.T @ design, by power iteration."""
    vector: Floats = np.asarray(np.random.default_rng(0).normal(size=design.shape[1]))
    size = 0.0
    for _ in range(30):
        vector = (design @ vector) @ design
        size = float(np.linalg.norm(vector))
        vector /= size
    return size
