"""P-value functions from data: at each point, the p-value for the parameters being that point."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import approx_fprime, minimize
from scipy.special import ndtri

from confdist._numerics.arrays import Array
from confdist.checks import check_vector
from confdist.regions.function import PValueFunction
from confdist.regions.geometry import Ellipsoid, as_sample
from confdist.regions.tails import chi2_score, f_score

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

    >>> hotelling([[1, 2], [2, 1], [3, 5], [6, 4]]).estimate().tolist()
    [3.0, 3.0]
    """
    rows = as_sample(sample, "sample")
    n, k = rows.shape
    shape = Ellipsoid.of(rows, "sample")
    root = shape.root * np.sqrt((n - 1) / (n * (n - k)))
    return elliptical(Ellipsoid(shape.center, root), n - k, "Hotelling's T²")


def likelihood_ratio(loglik: Callable[[Array], float], start: ArrayLike) -> PValueFunction:
    """The first-order χ² p-value function of a log-likelihood of one vector of parameters.

    `loglik` may return NaN or -inf for impossible parameters. If there are nuisance
    parameters, pass the profile log-likelihood.

    >>> from scipy import stats
    >>> rates = likelihood_ratio(lambda mean: stats.poisson.logpmf([4, 9], mean).sum(), [1, 1])
    >>> rates.estimate().round(3).tolist()
    [4.0, 9.0]
    """

    def deviance(point: Array) -> float:
        with np.errstate(all="ignore"):
            value = np.asarray(loglik(point), dtype=float)
        if value.size != 1:
            raise ValueError("loglik must return one number. Sum over the observations.")
        return np.inf if np.isnan(value) else -2 * value.item()

    shape = _fit(deviance, check_vector("start", start))
    least = deviance(shape.center)

    def score(points: Array) -> Array:
        excess = np.array([deviance(point) for point in points]) - least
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


def _fit(deviance: Callable[[Array], float], start: Array) -> Ellipsoid:
    """The estimate and its inverse information, whatever the parameters' units."""
    if not np.isfinite(deviance(start)):
        raise ValueError("loglik is not finite at start. Start at possible parameter values.")
    k = len(start)
    shape = Ellipsoid(start, np.eye(k))

    def whitened(u: Array) -> float:
        return deviance(shape.place(u))

    with np.errstate(all="ignore"):
        for _ in range(10):
            shape = Ellipsoid(shape.center, shape.root * _unit_steps(whitened, k))
            simplex = np.vstack([np.zeros(k), np.eye(k)])
            options = {"initial_simplex": simplex, "adaptive": k > 1, "xatol": 1e-6}
            found = minimize(whitened, np.zeros(k), method="Nelder-Mead", options=options).x
            curvature = approx_fprime(found, lambda u: approx_fprime(u, whitened, 1e-2), 1e-2)
            information = np.reshape(curvature + curvature.T, (k, k)) / 4
            peaked = np.isfinite(information).all() and np.linalg.eigvalsh(information)[0] > 1e-10
            root = np.linalg.cholesky(np.linalg.inv(information)) if peaked else np.eye(k)
            shape = Ellipsoid(shape.place(found), shape.root @ root)
            if peaked and np.abs(found).max() < 1e-3 and np.abs(np.log(np.diag(root))).max() < 2:
                return shape
    raise ValueError(_NO_MAXIMUM)


def _unit_steps(function: Callable[[Array], float], k: int) -> Array:
    """For each axis, a step from the origin that changes the function by about 1."""
    steps, here = np.ones(k), function(np.zeros(k))

    def change(step: Array) -> float:
        return max(abs(function(step) - here), abs(function(-step) - here))

    for i, axis in enumerate(np.eye(k)):
        while change(steps[i] * axis) < 1 and steps[i] < 1e30:
            steps[i] *= 2
        while change(steps[i] * axis) > 4 and steps[i] > 1e-30:
            steps[i] /= 2
    if not (np.abs(np.log10(steps)) < 30).all():
        raise ValueError(_NO_MAXIMUM)
    return steps
