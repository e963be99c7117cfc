"""P-value functions from data, and the χ² and F tails that they rest on."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from confdist._numerics.arrays import Array, Function, quietly
from confdist._numerics.differences import first_derivatives
from confdist._numerics.newton import Status
from confdist.core.special_cases import fill
from confdist.inputs.checks import check_vector, complete_sample
from confdist_toolkit.regions.geometry import Ellipsoid, as_sample
from confdist_toolkit.regions.pvalues import PValueFunction
from confdist_toolkit.user.user_fit import fit

_NO_MAXIMUM = (
    "loglik has no single smooth maximum near start. Check that the data determine every "
    "parameter and that no estimate lies on a bound, or try another start."
)


def wald(estimate: ArrayLike, covariance: ArrayLike) -> PValueFunction:
    """The χ² p-value function of a normal estimate with a known covariance.

    Parameters
    ----------
    estimate : array_like
        A value for each of k parameters.
    covariance : array_like
        Their k × k covariance matrix.

    Returns
    -------
    PValueFunction
        Ready for `combine`, or for regions and tests of its own.

    Examples
    --------
    >>> print(f"{wald([1, 2], [[1, 0], [0, 4]])([0, 0]):.4f}")
    0.3679
    """
    return elliptical(Ellipsoid.around(estimate, covariance, "covariance"), np.inf, "Wald's test")


def hotelling(sample: ArrayLike) -> PValueFunction:
    """Hotelling's exact T² p-value function for the mean of normal rows, covariance unknown.

    Parameters
    ----------
    sample : array_like
        A row for each observation. Rows with a missing value are left out, and the display says
        how many.

    Returns
    -------
    PValueFunction
        Ready for `combine`, or for regions and tests of its own.

    Examples
    --------
    >>> hotelling([[1, 2], [2, 1], [3, 5], [6, 4]]).estimate().tolist()
    [3.0, 3.0]
    """
    rows, notes = complete_sample(sample, columns=True)
    (n, k), shape = as_sample(rows, "sample").shape, Ellipsoid.of(rows, "sample")
    root = shape.root * np.sqrt((n - 1) / (n * (n - k)))
    return elliptical(Ellipsoid(shape.center, root), n - k, ". ".join(["Hotelling's T²", *notes]))


def likelihood_ratio(loglik: Callable[[Array], float], start: ArrayLike) -> PValueFunction:
    """The first-order χ² p-value function of a log-likelihood.

    Parameters
    ----------
    loglik : callable
        From one vector of up to 50 parameters to a number, which may be NaN or -inf where they are
        impossible. If there are nuisance parameters, pass the profile log-likelihood.
    start : array_like
        Where the search for the maximum begins.

    Returns
    -------
    PValueFunction
        Ready for `combine`, or for regions and tests of its own.

    Examples
    --------
    >>> from scipy import stats
    >>> rates = likelihood_ratio(lambda mean: stats.poisson.logpmf([4, 9], mean).sum(), [1, 1])
    >>> rates.estimate().round(3).tolist()
    [4.0, 9.0]
    """

    @quietly
    def height(point: Array) -> float:
        value = np.asarray(loglik(point), dtype=float)
        if value.size != 1:
            raise ValueError("loglik must return one number. Sum over the observations.")
        return -np.inf if np.isnan(value) else value.item()

    first = check_vector("start", start)
    if not np.isfinite(height(first)):
        raise ValueError("loglik is not finite at start. Start at possible parameter values.")
    shape = _fit(height, first)
    top = height(shape.center)

    def score(points: Array) -> Array:
        excess = 2 * (top - np.array([height(point) for point in points]))
        # A deviance clearly below 0 shows that the search missed the maximum.
        if (excess < -1e-4).any():
            raise ValueError(
                f"loglik is higher at {points[excess.argmin()]} than at the maximum that was "
                "found from start. Start there instead."
            )
        return chi2_score(excess.clip(0), len(shape.center))

    return PValueFunction(score, [shape], "the likelihood ratio", smooth=True)


def pvalue_function(
    test: Callable[[Array], float], estimate: ArrayLike, covariance: ArrayLike
) -> PValueFunction:
    """The p-value function of your own test.

    Parameters
    ----------
    test : callable
        From one vector of parameters to its p-value.
    estimate, covariance : array_like
        Rough values, which tell searches and plots where to look.

    Returns
    -------
    PValueFunction
        Ready for `combine`, or for regions and tests of its own.

    Examples
    --------
    >>> own = pvalue_function(lambda x: np.exp(-x @ x / 2), [0, 0], np.eye(2))
    >>> [3, 0] in own.region(0.95)
    False
    """

    def score(points: Array) -> Array:
        p = np.array([test(point) for point in points], dtype=float)
        if p.ndim != 1 or not ((p >= 0) & (p <= 1)).all():
            raise ValueError("test must return one p-value, between 0 and 1, at every point.")
        return special.ndtri(p)

    shape = Ellipsoid.around(estimate, covariance, "covariance")
    return PValueFunction(score, [shape], "a given test")


def elliptical(shape: Ellipsoid, df: float, method: str, is_prior: bool = False) -> PValueFunction:
    """The probability beyond each contour of a multivariate t, or a normal if df is infinite."""
    k = len(shape.center)

    def score(points: Array) -> Array:
        distance = shape.squared_distance(points)
        return chi2_score(distance, k) if np.isinf(df) else f_score(distance / k, k, df)

    return PValueFunction(score, [shape], method, smooth=True, is_prior=is_prior)


def _fit(loglik: Callable[[Array], float], start: Array) -> Ellipsoid:
    """The estimate and its inverse information, from the library's one optimiser."""
    named = {f"parameter {number}": value for number, value in enumerate(start, 1)}
    try:
        found = fit(lambda p, _: loglik(np.array([float(p[name]) for name in named])), [0], named)
    except ValueError as error:
        raise ValueError(_NO_MAXIMUM) from error
    if found._mle.status[0] != Status.REGULAR:
        raise ValueError(_NO_MAXIMUM)
    (estimate,), (slopes,) = first_derivatives(found.model.coordinates.values, found._mle.theta)
    covariance = slopes.T @ np.linalg.solve(found._mle.information[0], slopes)
    return Ellipsoid.around(estimate, covariance, "The inverse information")


def chi2_score(statistic: Array, df: float) -> Array:
    """Φ⁻¹ of P(χ² ≥ statistic), exact even where that underflows."""
    a, x = df / 2, statistic / 2

    def log_tail(x: Array) -> Array:  # DLMF 8.5.3
        return a * np.log(x) - x - special.gammaln(a) + np.log(special.hyperu(1, 1 + a, x))

    return _score(special.gammaincc(a, x), special.gammainc(a, x), x, log_tail)


def f_score(statistic: Array, df1: float, df2: float) -> Array:
    """Φ⁻¹ of P(F ≥ statistic), likewise."""
    a, b = df2 / 2, df1 / 2

    def log_tail(odds: Array) -> Array:  # DLMF 8.17.9
        # This far into the tail, the series' terms fall about 700-fold.
        j = np.arange(30)[:, None]
        series = 1 + np.cumprod((b - 1 - j) / ((a + 1 + j) * odds), axis=0).sum(axis=0)
        power = (b - 1) * np.log(odds) - (a + b - 1) * np.log1p(odds)
        return np.asarray(power + np.log(series / a) - special.betaln(a, b))

    upper, lower = special.fdtrc(df1, df2, statistic), special.fdtr(df1, df2, statistic)
    return _score(upper, lower, statistic * df1 / df2, log_tail)


def _score(upper: Array, lower: Array, x: Array, log_tail: Function) -> Array:
    score = np.where(upper < 0.5, special.ndtri(upper), -special.ndtri(lower))
    # Smaller probabilities than this begin to lose digits.
    return fill(score, x, upper < 1e-300, lambda far: special.ndtri_exp(log_tail(far)))
