"""Adaptive quadrature of many integrals at once, with one call of the integrand a round.

`scipy.integrate.tanhsinh` does not converge across the gap in a histogram.
"""

from collections.abc import Callable

import numpy as np

from confdist._numerics.arrays import Array, Rows

#: The relative error of each integral.
TOLERANCE = 1e-8
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(6)
#: After this many halvings, the ends of a panel are the same float.
_MAX_ROUNDS = 60
#: If this many panels have not converged, the integrand is noisy, and halving cannot help.
_MAX_PANELS_A_ROW = 2000


def integrate(f: Callable[[Array, Rows], Array], edges: Array, known: Array | float = 0) -> Array:
    """Integrate positive functions over the panels between each row's `edges`.

    `f(x, rows)` gets nodes of shape (panels, nodes) and each panel's row, and returns one
    leading entry for each integrand. The result has shape (integrands, rows, panels).
    A panel is halved until that changes it by less than `TOLERANCE` times its row's total,
    to which `known` is added.
    """
    count, width = edges.shape[0], edges.shape[1] - 1

    def gauss(low: Array, high: Array, panel: Rows) -> Array:
        half = (high - low) / 2
        return f((low + half)[:, None] + half[:, None] * _NODES, panel // width) @ _WEIGHTS * half

    low, high, panel = edges[:, :-1].ravel(), edges[:, 1:].ravel(), np.arange(count * width)
    coarse = gauss(low, high, panel)
    result = coarse.copy()
    for _ in range(_MAX_ROUNDS):
        middle = (low + high) / 2
        low, high = np.concatenate([low, middle]), np.concatenate([middle, high])
        halves = np.tile(panel, 2)
        fine = gauss(low, high, halves)
        change = fine.reshape(len(fine), 2, -1).sum(axis=1) - coarse
        np.add.at(result.T, panel, change.T)
        allowed = TOLERANCE * (known + result.reshape(-1, count, width).sum(axis=2))
        rough = np.tile((np.abs(change) > allowed[:, panel // width]).any(axis=0), 2)
        if not 0 < rough.sum() < _MAX_PANELS_A_ROW * count:
            break
        low, high, coarse, panel = low[rough], high[rough], fine[:, rough], halves[rough]
    return result.reshape(-1, count, width)
