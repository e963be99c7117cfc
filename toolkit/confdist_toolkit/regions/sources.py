"""P-value functions from data: at each point, the p-value for the parameters being that point."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtri

from confdist._numerics.arrays import Array
from confdist._numerics.differences import first_derivatives
from confdist._numerics.newton import Status
from confdist.inputs.checks import check_vector
from confdist.inputs.samples import complete_sample
from confdist_toolkit.regions.function import PValueFunction
from confdist_toolkit.regions.geometry import Ellipsoid, as_sample
from confdist_toolkit.regions.tails import chi2_score, f_score
from confdist_toolkit.user.user_fit import fit

_ROUNDING = 1e-4  # a deviance further below its minimum than this shows a higher hill
_NO_MAXIMUM = (
    "loglik has no single smooth maximum near start. Check that the data determine every "
    "parameter and that no estimate lies on a bound, or try another start."
)


def wald(estimate: ArrayLike, covariance: ArrayLike) -> PValueFunction:
    """The χ² p-value function of a normal estimate with this covariance matrix.

    >>> print(f"{wald([1, 2], [[1, 0], [0, 4]])([0, 0]):.4f}")
    0.3679
    """
    return elliptical(Ellipsoid.around(estimate, covariance, "covariance"), np.inf, "Wald's test")


def hotelling(sample: ArrayLike) -> PValueFunction:
    """Hotelling's exact T² p-value function for the mean of normal rows, covariance unknown.

    Rows with a missing value are left out, and the display says how many.

    >>> hotelling([[1, 2], [2, 1], [3, 5], [6, 4]]).estimate().tolist()
    [3.0, 3.0]
    """
    rows, notes = complete_sample(sample, columns=True)
    n, k = as_sample(rows, "sample").shape
    shape = Ellipsoid.of(rows, "sample")
    root = shape.root * np.sqrt((n - 1) / (n * (n - k)))
    return elliptical(Ellipsoid(shape.center, root), n - k, ". ".join(["Hotelling's T²", *notes]))


def likelihood_ratio(loglik: Callable[[Array], float], start: ArrayLike) -> PValueFunction:
    """The first-order χ² p-value function of a log-likelihood of one vector of parameters.

    `loglik` may return NaN or -inf for impossible parameters. If there are nuisance
    parameters, pass the profile log-likelihood.

    >>> from scipy import stats
    >>> rates = likelihood_ratio(lambda mean: stats.poisson.logpmf([4, 9], mean).sum(), [1, 1])
    >>> rates.estimate().round(3).tolist()
    [4.0, 9.0]
    """

    def height(point: Array) -> float:
        with np.errstate(all="ignore"):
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
        if (excess < -_ROUNDING).any():
            raise ValueError(
                f"loglik is higher at {points[excess.argmin()]} than at the maximum that was "
                "found from start. Start there instead."
            )
        return chi2_score(excess.clip(0), len(shape.center))

    return PValueFunction(score, [shape], "the likelihood ratio", smooth=True)


def pvalue_function(
    test: Callable[[Array], float], estimate: ArrayLike, covariance: ArrayLike
) -> PValueFunction:
    """Your own `test`, a function from one vector of parameters to its p-value.

    A rough `estimate` and `covariance` tell searches and plots where to look.

    >>> own = pvalue_function(lambda x: np.exp(-x @ x / 2), [0, 0], np.eye(2))
    >>> [3, 0] in own.region(0.95)
    False
    """

    def score(points: Array) -> Array:
        p = np.array([test(point) for point in points], dtype=float)
        if p.ndim != 1 or not ((p >= 0) & (p <= 1)).all():
            raise ValueError("test must return one p-value, between 0 and 1, at every point.")
        return np.asarray(ndtri(p))

    shape = Ellipsoid.around(estimate, covariance, "covariance")
    return PValueFunction(score, [shape], "a given test")


def elliptical(shape: Ellipsoid, df: float, method: str) -> PValueFunction:
    """The probability beyond each contour of a multivariate t, or a normal if df is infinite."""
    k = len(shape.center)

    def score(points: Array) -> Array:
        distance = shape.squared_distance(points)
        return chi2_score(distance, k) if np.isinf(df) else f_score(distance / k, k, df)

    return PValueFunction(score, [shape], method, smooth=True)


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
