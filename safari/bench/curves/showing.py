"""A series as a model is shown it: disturbed or not, as numbers or as a plot."""

import io
import math
import threading

import numpy as np

from safari.bench.curves.choices import Condition
from safari.errors import import_extra
from safari.stats.metrics import Floats

FACTOR = 40
_NOISE = 0.05  # its standard deviation, as a share of the series' range
_GAPS = 0.25  # the share of values that go missing
_drawing = threading.Lock()  # matplotlib shares its fonts between threads


def disturbed(values: Floats, condition: Condition, seed: int) -> Floats:
    generator = np.random.default_rng(seed)
    if condition is Condition.NOISE:
        spread = np.nanmax(values) - np.nanmin(values) or abs(np.nanmax(values)) / 5 or 0.1
        return values + generator.normal(0, _NOISE * spread, len(values))
    if condition is Condition.SCALING:
        return values * FACTOR
    if condition is Condition.GAPS:
        # A description may rest on the ends, the extremes or the largest changes, so those stay.
        changes = np.argsort(-np.nan_to_num(np.abs(np.diff(values))))[: min(3, len(values) // 4)]
        needed = np.r_[0, len(values) - 1, np.nanargmin(values), np.nanargmax(values), changes, changes + 1]
        spare = generator.permutation(np.setdiff1d(np.arange(len(values)), needed))
        return np.where(
            np.isin(np.arange(len(values)), spare[: math.ceil(_GAPS * len(values))]), np.nan, values
        )
    return values


def as_numbers(values: Floats, top: float | None) -> str:
    """A line for each step, precise to a hundredth of the scale that ends at `top`, or else of the range."""
    scale = top or np.nanmax(values) - np.nanmin(values) or abs(np.nanmax(values)) or 1
    decimals = 0 if np.all(np.nan_to_num(values) % 1 == 0) else max(0, 2 - math.floor(math.log10(scale)))
    shown = ("missing" if math.isnan(value) else f"{value:.{decimals}f}" for value in values.tolist())
    return "\n".join(f"{step}: {value}" for step, value in enumerate(shown))


def as_plot(values: Floats, top: float | None) -> bytes:
    """A PNG of 768 by 384 pixels, whose axis runs from 0 to `top` if there is one."""
    with _drawing:
        figure = import_extra("matplotlib.figure", "plot").Figure((7.68, 3.84), dpi=100, layout="tight")
        axes = figure.subplots()
        axes.plot(values, marker="." if len(values) <= 300 else None)
        axes.set(xlabel="step", ylabel="value")
        axes.locator_params(axis="x", integer=True, nbins=15)
        axes.grid(alpha=0.3)
        if top:
            axes.set_ylim(min(np.nanmin(values), 0) - top / 50, max(np.nanmax(values), top) + top / 50)
        figure.savefig(png := io.BytesIO(), format="png", dpi=100, metadata={"Software": None})
    return png.getvalue()
