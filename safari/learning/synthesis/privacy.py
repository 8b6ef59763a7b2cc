"""The one Gaussian mechanism through which anything about the private runs is released.

Two sets of runs are neighbours if one is the other with a run added. A run adds one vector to a sum: its
offset from the public texts, clipped in L2 over all layers together, and a last coordinate that counts it.
That vector is at most 1 long, so the sum's sensitivity is 1, and the noise multiplier is the noise's
standard deviation. What is computed from the noisy sum costs no more privacy.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from random import SystemRandom

import numpy as np

from safari.errors import UsageError, import_extra
from safari.learning.synthesis.model import Floats

DEFAULT_DELTA = 1e-6  # fixed, since one computed from the number of runs would give that number away
# The squares add up to 1: the count takes 5% of the budget, which adds 2.6% to the offsets' noise.
_OFFSET_WEIGHT, _COUNT_WEIGHT = math.sqrt(0.95), math.sqrt(0.05)


@dataclass(frozen=True)
class Release:
    """The noisy sum, taken apart. Lengths are in units of the clip."""

    total: Floats  # of the clipped offsets
    runs: float
    noise_length: float  # the expected length of the noise in `total`

    @property
    def mean(self) -> Floats:
        """With very few runs the divisor stays at the noise's length, so that the model still writes text."""
        return self.total / max(self.runs, self.noise_length, 1)

    @property
    def is_mostly_noise(self) -> bool:
        signal_squared = float(np.sum(self.total**2)) - self.noise_length**2
        return self.runs < self.noise_length or signal_squared < self.noise_length**2


def noise_multiplier(epsilon: float, delta: float) -> float:
    """The least standard deviation that makes a sum of sensitivity 1 (ε, δ)-differentially private."""
    if not 0 < epsilon < math.inf:
        raise UsageError(f"--epsilon must be a positive, finite number, such as 3, and is {epsilon:g}")
    if not 0 < delta < 1:
        raise UsageError(f"--delta must be above 0 and below 1, such as {DEFAULT_DELTA:g}, and is {delta:g}")
    if not 1e-6 <= epsilon <= 1e12:
        raise UsageError(
            "--epsilon must be from 1e-6 to 1e12: beyond that, rounding spoils the noise's scale"
        )
    accounting = import_extra("dp_accounting", "train")
    with np.errstate(all="ignore"):  # its search may pass through log(0)
        return float(accounting.get_sigma_gaussian(epsilon, delta))


def count_margin(multiplier: float) -> int:
    """The noisy number of runs is within this of the true one 19 times in 20."""
    return round(1.96 * multiplier / _COUNT_WEIGHT)


def exact_sum(offsets: Iterable[Floats], size: int) -> Floats:
    """Private. An offset with NaN or infinity in it counts as zero, as NaN would show through the noise."""
    total = np.zeros(size + 1)
    for offset in offsets:
        length = math.hypot(*offset.flat)
        if math.isfinite(length):
            total[:-1] += _OFFSET_WEIGHT * offset.ravel().astype(np.float64) / max(length, 1)
        total[-1] += _COUNT_WEIGHT
    return total


def release(offsets: Iterable[Floats], size: int, multiplier: float) -> Release:
    """`offsets` has `size` numbers for each run, in units of the clip."""
    source = SystemRandom()  # the operating system's, which has no seed
    noisy = exact_sum(offsets, size) + [source.normalvariate(0, multiplier) for _ in range(size + 1)]
    noise_length = multiplier * math.sqrt(size) / _OFFSET_WEIGHT
    return Release(noisy[:-1] / _OFFSET_WEIGHT, float(noisy[-1]) / _COUNT_WEIGHT, noise_length)
