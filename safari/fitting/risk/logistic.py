"""Logistic regression with a normal prior on each weight, and a lower bound on some."""

import numpy as np

from safari.scoring.profile import probability
from safari.stats.metrics import Flags, Floats


def fit_logistic(design: Floats, failed: Flags, prior: Floats, spread: Floats, lowest: Floats) -> Floats:
    """The most probable weights that are at least `lowest`. `spread` is each prior's standard deviation."""
    from scipy.optimize import Bounds, minimize

    # The search is over weights / scale, whose curvatures are alike, and so takes fewer rounds.
    scale = 1 / np.sqrt(1 / spread**2 + np.einsum("ij,ij->j", design, design) / 4)

    def loss_and_gradient(scaled: Floats) -> tuple[float, Floats]:
        log_odds, off_prior = design @ (scaled * scale), (scaled * scale - prior) / spread
        loss = np.logaddexp(0, log_odds).sum() - log_odds @ failed + off_prior @ off_prior / 2
        return loss, ((probability(log_odds) - failed) @ design + off_prior / spread) * scale

    # L-BFGS-B finds the same weights, but its BLAS threads compete with numpy's and slow it down.
    start, bounds = prior / scale, Bounds(lowest / scale)
    found = minimize(
        loss_and_gradient, start, jac=True, method="TNC", bounds=bounds, options={"maxfun": 5000}
    )
    return np.asarray(found.x * scale)
