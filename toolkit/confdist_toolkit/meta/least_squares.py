"""Weighted least squares for many data sets at once, and the search for τ² that rests on it.

The studies run along the first axis, which keeps NumPy's inner loops long when they are few.
"""

from typing import NamedTuple

import numpy as np

from confdist._numerics.arrays import IN_CACHE, Array, blocks
from confdist._numerics.roots import find_roots

#: The relative error in v + τ² at which a search stops.
SETTLED = 1e-9
#: The scan for peaks multiplies the least v + τ² by this. A peak is wider, or else very shallow.
_SCAN_RATIO = 1.6


class WeightedFit(NamedTuple):
    """Weighted least squares. `leverage` is each study's, and `log_det` is log |X′WX|."""

    residuals: Array
    leverage: Array
    log_det: Array


def regress(design: Array, y: Array, weights: Array) -> WeightedFit:
    """Gram and Schmidt's method, which broadcasts over the later axes of `y` and `weights`."""
    rest = [*design.T.reshape(*design.T.shape, *[1] * (y.ndim - 1)), y]
    leverage, log_det = np.zeros(weights.shape), np.zeros(weights.shape[1:])
    while len(rest) > 1:
        column, *rest = rest
        norm = (weights * column**2).sum(axis=0)
        reader = weights * column / norm
        rest = [other - column * (reader * other).sum(axis=0) for other in rest]
        leverage, log_det = leverage + reader * column, log_det + np.log(norm)
    return WeightedFit(rest[0], leverage, log_det)


def best_tau2(design: Array, y: Array, v: Array, *, restricted: bool = False) -> Array:
    """The τ² of highest likelihood, or REML likelihood, for each column of `y`.

    Studies of unlike precision can give two peaks, so every peak that a scan brackets is climbed.
    """

    def falling(tau2: Array, data: Array) -> Array:
        """It has the sign of minus the slope, and is straight in τ² if the studies are alike."""
        weights = 1 / np.add.outer(v, tau2)
        fit = regress(design, data, weights)
        expected = weights * (1 - fit.leverage) if restricted else weights
        return expected.sum(axis=0) / np.square(weights * fit.residuals).sum(axis=0) - 1

    # The slope is negative once τ² is above the largest v and twice the residual mean square.
    squares = np.square(regress(design, y, np.ones((len(v), 1))).residuals).sum(axis=0)
    top = max(v.max(), 2 * squares[np.isfinite(squares)].max(initial=0) / (len(v) - len(design.T)))
    nodes = v.min() * (
        _SCAN_RATIO ** np.arange(np.log1p(top / v.min()) / np.log(_SCAN_RATIO) + 2) - 1
    )
    parts = blocks(y.shape[1], len(v) * len(nodes), IN_CACHE)
    scan = np.hstack([falling(nodes[:, None], y[:, None, part]) for part in parts])

    node, owner = np.nonzero((scan[:-1] < 0) & (scan[1:] >= 0))
    peaks = find_roots(
        lambda tau2, rows: falling(tau2, y.take(owner[rows], axis=1)),
        *(nodes[node], nodes[node + 1], scan[node, owner], scan[node + 1, owner]),
        ftol=SETTLED,
    )
    best = np.zeros(y.shape[1])
    best[owner] = peaks
    rivals = (np.bincount(owner, minlength=len(best)) + (scan[0] >= 0) > 1)[owner]
    if rivals.any():
        tau2, owner = np.append(peaks[rivals], 0 * peaks[rivals]), np.tile(owner[rivals], 2)
        weights = 1 / np.add.outer(v, tau2)
        fit = regress(design, y[:, owner], weights)
        deviance = (weights * fit.residuals**2 - np.log(weights)).sum(axis=0)
        order = np.lexsort([deviance + restricted * fit.log_det, owner])
        winners = order[np.unique(owner[order], return_index=True)[1]]
        best[owner[winners]] = tau2[winners]
    return best
