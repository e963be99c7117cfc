"""Normal scores of χ² and F p-values, exact even where the p-value underflows."""

from collections.abc import Callable

import numpy as np
from scipy import special

from confdist._numerics.arrays import Array

_UNDERFLOW = 1e-300  # smaller probabilities begin to lose digits
_TERMS = 30  # of a series whose terms fall about 700-fold that far into the tail


def chi2_score(statistic: Array, df: float) -> Array:
    """Φ⁻¹ of P(χ² ≥ statistic)."""
    a, x = df / 2, statistic / 2

    def log_tail(x: Array) -> Array:  # DLMF 8.5.3
        series = special.hyperu(1, 1 + a, x)
        return np.asarray(a * np.log(x) - x - special.gammaln(a) + np.log(series))

    return _score(special.gammaincc(a, x), special.gammainc(a, x), x, log_tail)


def f_score(statistic: Array, df1: float, df2: float) -> Array:
    """Φ⁻¹ of P(F ≥ statistic)."""
    a, b = df2 / 2, df1 / 2

    def log_tail(odds: Array) -> Array:  # DLMF 8.17.9
        j = np.arange(_TERMS)[:, None]
        series = 1 + np.cumprod((b - 1 - j) / ((a + 1 + j) * odds), axis=0).sum(axis=0)
        power = (b - 1) * np.log(odds) - (a + b - 1) * np.log1p(odds)
        return np.asarray(power + np.log(series / a) - special.betaln(a, b))

    upper, lower = special.fdtrc(df1, df2, statistic), special.fdtr(df1, df2, statistic)
    return _score(upper, lower, statistic * df1 / df2, log_tail)


def _score(upper: Array, lower: Array, x: Array, log_tail: Callable[[Array], Array]) -> Array:
    score = np.where(upper < 0.5, special.ndtri(upper), -special.ndtri(lower))
    far = (upper < _UNDERFLOW) & np.isfinite(x)
    if far.any():
        score[far] = special.ndtri_exp(log_tail(x[far]))
    return score
