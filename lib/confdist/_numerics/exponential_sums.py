"""Weighted sums of exponentials: the Laplace and Fisher links' nulls for three or more sources.

SciPy has only the case of equal weights, as `stats.gamma`.
Partial fractions cancel catastrophically when weights are close. So the moment generating function
is inverted along a contour through its saddlepoint, which keeps the relative error small however
far out the tail is (Rice 1980).
"""

import numpy as np
from scipy.special import ndtri_exp

from confdist._numerics.arrays import Array, Rows
from confdist._numerics.roots import find_roots

# The contour is a hyperbola that leans 22.5° from the vertical, midway between the limits
# of convergence. The trapezoid rule's error is then about exp(−π²/(4·step)).
_LEAN = np.tan(np.pi / 8)
_STEP = 0.08
#: The contour need only pass within this many of the integrand's widths of the saddlepoint.
_NEAR_SADDLE = 0.05
#: The saddlepoint search stays this far from a pole. The integral stops at terms this small.
_OFF_POLE, _NEGLIGIBLE = 1e-9, 1e-15
#: A product of this many factors cannot overflow.
_FACTORS = 32
_NODE_BLOCKS = _STEP * (np.arange(240) + 0.5).reshape(-1, 20)


def laplace_log_tail(x: Array, weights: Array) -> Array:
    """log P(Σ wᵢLᵢ > x), for standard Laplace variables and x ≥ 0."""
    poles = np.concatenate([1 / weights, -1 / weights])
    return _log_tail(x, np.broadcast_to(poles, (len(poles), len(x))), upper=True)


def exponential_sum_scores(x: Array, weights: Array) -> Array:
    """The normal score of P(Σ wᵢEᵢ > x), for standard exponentials, from the smaller tail."""
    z, upper = np.empty(len(x)), x >= weights.sum(axis=0)
    for side, chosen in [(1, upper), (-1, ~upper)]:
        z[chosen] = side * ndtri_exp(_log_tail(x[chosen], 1 / weights[:, chosen], upper=side > 0))
    return z


def _log_tail(x: Array, poles: Array, *, upper: bool) -> Array:
    """One log tail of Σ Eⱼ/poleⱼ at x ≥ 0, where the smallest positive pole is 1.

    The tail is the integral of Π(1 − t/poleⱼ)⁻¹ e^(−tx)/t over a contour that crosses the real
    axis just left of an anchor: the pole at 1 for the upper tail, and 0 for the lower.
    """
    anchor = float(upper)
    offsets = np.concatenate([poles, np.zeros((1, len(x)))]) - anchor

    def imbalance(nearness: Array, rows: Rows) -> Array:
        slopes = 1 / (offsets[:, rows] + 1 / nearness)
        return (slopes.sum(axis=0) - x[rows]) / np.sqrt((slopes**2).sum(axis=0))

    # The saddlepoint is found as its inverse distance from the anchor, which keeps its digits.
    low = np.maximum(x / len(offsets), anchor * (1 + _OFF_POLE))
    high = x + anchor * 2 * len(offsets)
    gap = 1 / find_roots(imbalance, low, high, ftol=_NEAR_SADDLE)
    distances = offsets + gap
    width = 1 / np.sqrt((1 / distances**2).sum(axis=0))
    log_height = -np.log(np.abs(distances[:-1] / poles)).sum(axis=0) - (anchor - gap) * x
    area = _contour_area(width / distances, width * x)
    return log_height + np.log(area * width / np.abs(distances[-1]))


def _contour_area(slopes: Array, rate: Array) -> Array:
    """(1/2πi) ∫ Π(1 − slopeⱼ·s)⁻¹ e^(−rate·s) ds along the hyperbola through s = 0."""
    area, rows = np.zeros(len(rate)), np.arange(len(rate))
    for u in _NODE_BLOCKS:
        s, ds = _LEAN * (np.cosh(u) - 1) + 1j * np.sinh(u), _LEAN * np.sinh(u) + 1j * np.cosh(u)
        # Logarithms are slow and products overflow, so take logarithms of short products.
        factors = 1 - slopes[:, rows, None] * s
        products = np.multiply.reduceat(factors, np.arange(0, len(slopes), _FACTORS), axis=0)
        terms = np.exp(-np.log(products).sum(axis=0) - rate[rows, None] * s) * ds
        area[rows] += terms.imag.sum(axis=1)
        rows = rows[np.abs(terms[:, -1]) > _NEGLIGIBLE]
        if not rows.size:
            break
    return area * _STEP / np.pi
