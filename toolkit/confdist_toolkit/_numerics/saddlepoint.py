"""The chance that a weighted sum of independent terms is below 0. SciPy has no law for such sums.

It is r* for the exponentially tilted sum, with Daniels's (1987) second correction on a lattice.
"""

from collections.abc import Callable

import numpy as np
from scipy.special import ndtri_exp

from confdist._numerics.arrays import Array, Rows
from confdist._numerics.roots import find_roots

#: (t, rows) ↦ the cumulant generating function K(t), and its first two derivatives.
Cumulants = Callable[[Array, Rows], tuple[Array, Array, Array]]

#: In standard deviations from the mean. Nearer, r has too few digits, and a series gives it.
_NEAR, _NEAREST = 0.01, 1e-7


def score_below_zero(cumulants: Cumulants, low: Array, high: Array, step: Array | None) -> Array:
    """Φ⁻¹ of that chance, for saddlepoints between `low` and `high`. Beyond them it is infinite.

    If the sum moves in steps, 0 is taken to lie midway between two of its values.
    """
    rows = np.arange(len(low))
    _, mean, variance = cumulants(np.zeros(len(low)), rows)
    sd = np.sqrt(variance)

    def slope(t: Array, rows: Rows) -> Array:
        return np.arcsinh(cumulants(t, rows)[1] / sd[rows])

    ends = slope(low, rows), slope(high, rows)
    guess = -mean / variance
    t = find_roots(slope, low, high, *ends, guess=guess, ftol=1e-10)
    t = np.copysign(np.maximum(np.abs(t), _NEAREST / sd), t)
    value, _, curvature = cumulants(t, rows)
    u = t * np.sqrt(curvature)
    r = np.copysign(np.sqrt(-2 * value), t)
    r = np.where(np.abs(t * sd) < _NEAR, u * (variance / curvature) ** (1 / 6), r)
    if step is not None:
        u *= np.sinh(t * step / 2) / (t * step / 2)
    # Beside the sum's extreme value r* can leap, but no tail exceeds Chernoff's bound.
    score = np.sign(t) * np.fmax(np.sign(t) * (r + np.log(u / r) / r), -ndtri_exp(value))
    return np.select([ends[0] >= 0, ends[1] <= 0], [-np.inf, np.inf], score)
