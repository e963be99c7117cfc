"""The exact confidence distribution for the correlation of a bivariate normal sample."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import hyp2f1, logsumexp, poch

from confdist._numerics.arrays import Array, blocks
from confdist.core.distribution import Distribution
from confdist.inputs.checks import check_finite, check_number
from confdist.sources.parametric import Analytic
from confdist_toolkit.columns import complete_rows

#: A tail's integral is a sum over equal steps in s, at exp(s − exp(−s)) standard errors. This
#: double exponential rule is good to rounding error for a density that falls exponentially.
_STEPS = np.linspace(-3.5, 3.5, 71)
#: Nearer to ±1 than this, a sample correlation is a straight line with rounding error.
_PERFECT = 1 - 1e-14


def correlation(
    x: ArrayLike | None = None,
    y: ArrayLike | None = None,
    *,
    r: float | None = None,
    n: int | None = None,
    name: str = "correlation",
) -> Distribution:
    """The exact confidence distribution for the correlation of bivariate normal pairs.

    H(ρ) is the chance under ρ of a sample correlation above the one seen. Its spread, for
    `combine`, is 1/√(n − 3) on Fisher's scale, atanh ρ.

    Parameters
    ----------
    x, y : array_like, optional
        The pairs. Those with a missing value are left out, with a note.
    r, n : float and int, optional
        In place of the pairs, a published Pearson correlation and its number of pairs.
    name : str, default "correlation"
        The parameter's name, for displays.

    Returns
    -------
    Distribution
        A distribution on (−1, 1).

    Examples
    --------
    >>> correlation(r=0.8, n=10).interval(0.95)
    (0.3231, 0.9418)
    """
    given, notes = [value is not None for value in (x, y, r, n)], list[str]()
    if given == [True, True, False, False]:
        columns, _, notes = complete_rows({"x": x, "y": y}, "observations")
        pairs = check_finite("x or y", np.column_stack(list(columns.values())))
        if not (pairs != pairs[:1]).any(axis=0).all():
            raise ValueError("x or y has no variation, and so no correlation. Check the columns.")
        r, n = np.corrcoef((pairs - pairs[0]).T / np.ptp(pairs, axis=0)[:, None])[0, 1], len(pairs)
    elif given != [False, False, True, True]:
        raise ValueError("Pass either the pairs, correlation(x, y), or both r= and n=.")
    r, count = check_number("r", r), check_number("n", n)
    if count < 3 or count % 1:
        raise ValueError(f"A correlation needs a whole number of pairs, 3 or more, not {count:g}.")
    if abs(r) > _PERFECT:
        raise ValueError(f"r must lie strictly between -1 and 1, not {r:g}. Check the columns.")
    return _FisherZ(np.arctanh(r), int(count), notes).transform(np.tanh, name)


class _FisherZ(Analytic):
    """The distribution of ζ = atanh ρ, from the confidence density of Taraldsen (2021)."""

    def __init__(self, z: float, n: int, notes: list[str]) -> None:
        self._df, scale = n - 1, max(n - 3, 1) ** -0.5
        super().__init__(method=f"the exact law of r (n = {n})", center=z, scale=scale, notes=notes)

    def spread(self, at: float) -> float:
        return self.scale

    def _log_density(self, x: Array) -> Array:
        z, df = self.center, self._df
        series = hyp2f1(1.5, -0.5, df + 0.5, (1 + np.tanh(z) * np.tanh(x)) / 2)
        shape = (_log_cosh(z) - _log_cosh(x)) / 2 - (df - 0.5) * _log_cosh(x - z)
        return shape + np.log(series * poch(df + 0.5, 0.5) / np.sqrt(2 * np.pi))

    def _log_tail(self, x: Array, side: int) -> Array:
        distances = self.scale * np.exp(_STEPS - np.exp(-_STEPS))
        weights = distances * (1 + np.exp(-_STEPS)) * np.gradient(_STEPS)
        nodes = (x[rows, None] + side * distances for rows in blocks(len(x), len(_STEPS)))
        return np.concatenate([logsumexp(self._log_density(at), 1, weights) for at in nodes])

    def _quantile(self, z: Array) -> Array:
        return self._brackets.quantiles(z)


def _log_cosh(x: Array | float) -> Array:
    return np.logaddexp(x, -x) - np.log(2)
