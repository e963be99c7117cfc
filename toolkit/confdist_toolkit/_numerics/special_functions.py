"""Special functions that SciPy lacks, or has only in a form too slow for an inner loop."""

import numpy as np
from scipy import special

from confdist._numerics.arrays import Array

LOG_ROOT_2PI = np.log(2 * np.pi) / 2
#: A term whose log is this far below the largest is lost to rounding when they are added.
LOST = 36
#: The coefficients of 1/x, 1/x³, … in Stirling's series, which has 13 digits from this x on.
_STIRLING, _LARGE = np.array([1 / 12, -1 / 360, 1 / 1260, -1 / 1680, 1 / 1188]), 10
_POWERS = np.arange(1, 10, 2)
_SERIES = (_STIRLING * [_POWERS**0, -_POWERS, _POWERS * (_POWERS + 1)]).T


def log_sum(terms: Array, axis: int) -> Array:
    """SciPy's `logsumexp` takes 100 µs a call, which would be most of an interval's time."""
    top = terms.max(axis=axis, initial=-np.inf, keepdims=True)
    # Terms are raised to a floor, because exp is slow where it underflows.
    shares = np.fmax(terms - top, -2 * LOST)
    return top.squeeze(axis) + np.log(np.fmax(np.exp(shares, out=shares).sum(axis=axis), 1))


def stirling_error(x: Array) -> Array:
    """Rows: log Γ(x) less Stirling's formula, and its first two derivatives."""
    small = x < _LARGE
    z = 1 / (x + _LARGE * small)
    error = np.polynomial.polynomial.polyval(z * z, _SERIES) * [z, z * z, z * z * z]
    if small.any():
        x, z = x[small], z[small]
        error[0][small] = special.gammaln(x) - (x - 0.5) * np.log(x) + x - LOG_ROOT_2PI
        error[1][small] = special.digamma(x) - np.log(x) + 0.5 / x
        # By the recurrence, since SciPy's trigamma would be half the time of a whole fit.
        steps = 1 / (x + np.arange(_LARGE)[:, None])
        error[2][small] += (steps * steps).sum(axis=0) + z + z * z / 2 - (1 + 0.5 / x) / x
    return error
