"""The exact confidence distribution for the correlation of a bivariate normal sample."""

import math

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import hyp2f1, poch

from confdist._numerics.arrays import IN_CACHE, Array, blocks
from confdist._numerics.quadrature import integrate
from confdist.core.distribution import Distribution
from confdist.inputs.checks import check_finite, check_number
from confdist.sources.analytic import Analytic
from confdist_toolkit.columns import complete_rows

#: Panels of a tail's integral, in standard errors. Its slowest decay leaves 1e-17 beyond them.
_PANELS = np.array([0, 0.1, 0.5, 1, 2, 4, 8, 16, 40])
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
        pairs, notes = _pairs(x, y)
        r, n = np.corrcoef((pairs - pairs[0]).T / np.ptp(pairs, axis=0)[:, None])[0, 1], len(pairs)
    elif given != [False, False, True, True]:
        raise ValueError("Pass either the pairs, correlation(x, y), or both r= and n=.")
    r, count = check_number("r", r), check_number("n", n)
    if count < 3 or count % 1:
        raise ValueError(f"A correlation needs a whole number of pairs, 3 or more, not {count:g}.")
    if abs(r) > _PERFECT:
        raise ValueError(f"r must lie strictly between -1 and 1, not {r:g}. Check the columns.")
    return _FisherZ(math.atanh(r), int(count), notes).transform(np.tanh, name)


def _pairs(x: ArrayLike | None, y: ArrayLike | None) -> tuple[Array, list[str]]:
    columns, _, notes = complete_rows({"x": x, "y": y}, "observations")
    pairs = check_finite("x or y", np.column_stack(list(columns.values())))
    if not (pairs != pairs[:1]).any(axis=0).all():
        raise ValueError("x or y has no variation, so there is no correlation. Check the columns.")
    return pairs, notes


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
        return shape + np.log(series * poch(df + 0.5, 0.5) / math.sqrt(2 * math.pi))

    def _log_tail(self, x: Array, side: int) -> Array:
        parts = blocks(len(x), len(_PANELS), IN_CACHE // 4)
        return np.concatenate([self._integral(x[rows], side) for rows in parts])

    def _integral(self, x: Array, side: int) -> Array:
        height = self._log_density(x)

        def relative_density(distance: Array, rows: np.ndarray) -> Array:
            log_density = self._log_density(x[rows, None] + side * distance)
            return np.exp(log_density - height[rows, None])[None]

        edges = np.tile(self.scale * _PANELS, (len(x), 1))
        return height + np.log(integrate(relative_density, edges, self.tolerance)[0].sum(axis=1))

    def _quantile(self, z: Array) -> Array:
        return self._brackets.quantiles(z)


def _log_cosh(x: Array | float) -> Array:
    return np.logaddexp(x, -x) - math.log(2)
