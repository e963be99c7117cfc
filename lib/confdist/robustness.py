"""How far an error in the prior can move a CD posterior made with the uniform link."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import minimize_scalar

from confdist.inputs.checks import check_level, check_numbers, check_same_index
from confdist.links.combining import combine

#: The relative difference below which two lengths tie, and the precision of the weight.
_TIE, _DIGITS = 1e-6, 1e-4


def error_bound(weight: ArrayLike, prior_error: ArrayLike, data_error: ArrayLike = 0) -> Any:
    """The most that a CD posterior's `cdf` can be wrong, under the uniform link.

    It holds for ``combine([prior, data], link="uniform", weights=[weight, 1 - weight])``.

    Parameters
    ----------
    weight : array_like
        The prior's weight, strictly between 0 and 1.
    prior_error, data_error : array_like
        The largest error in each source's distribution function. The data's is 0 by default.

    Returns
    -------
    float or ndarray
        The bound. The arguments broadcast.

    References
    ----------
    Singh, K. and Xie, M. (2012). CD posterior. Theorem 5.1.

    Examples
    --------
    >>> print(f"{error_bound(0.2, prior_error=0.1):.3f}")
    0.025
    >>> print(f"{error_bound(0.8, prior_error=0.1, data_error=0.04):.3f}")
    0.110
    """
    check_same_index({"weight": weight, "prior_error": prior_error, "data_error": data_error})
    w = check_numbers("weight", weight)
    if not ((w > 0) & (w < 1)).all():
        raise ValueError("weight is the prior's share, and must lie strictly between 0 and 1.")
    epsilon, delta = _error("prior_error", prior_error), _error("data_error", data_error)
    # The density of wU₁ + (1 − w)U₂ is at most 1 / max(w, 1 − w), which gives both cases.
    return (w * epsilon + (1 - w) * delta) / np.maximum(w, 1 - w)


def least_spread_weight(prior: Any, data: Any, level: float = 0.95, link: Any = "uniform") -> float:
    """The prior's weight w, against the data's 1 − w, that gives the shortest interval.

    This weight depends on the data, so that interval's coverage can fall short.

    Parameters
    ----------
    prior, data : Distribution or SciPy distribution
        The two sources.
    level : float, default 0.95
        The interval's confidence level.
    link : str or SciPy distribution, default "uniform"
        As in `combine`.

    Returns
    -------
    float
        The weight, from 0.001 to 0.999.

    References
    ----------
    Singh, K. and Xie, M. (2012). CD posterior.

    Examples
    --------
    >>> from scipy import stats
    >>> round(least_spread_weight(stats.norm(0, 3), stats.norm(1, 1), link="normal"), 2)
    0.25
    """
    check_level(level)

    def length(w: float) -> float:
        low, high = combine([prior, data], link=link, weights=[w, 1 - w]).interval(level)
        return high - low

    # Under conflict the length has a dip at each end, so look everywhere before refining.
    weights = np.linspace(0, 1, 21).clip(0.001, 0.999)
    lengths = np.array([length(w) for w in weights])
    if not np.isfinite(lengths).any():
        raise ValueError("The interval is unbounded for every weight. Try a lower level.")
    # Lengths that tie, as mirror images do, go to the weight that trusts the prior least.
    best = int(np.argmax(lengths <= lengths.min() * (1 + _TIE)))
    bounds = weights[max(best - 1, 0)], weights[min(best + 1, len(weights) - 1)]
    refined = minimize_scalar(
        lambda w: min(length(w), 2 * lengths[best]), bounds=bounds, options={"xatol": _DIGITS}
    )
    return float(refined.x if refined.fun < lengths[best] else weights[best])


def _error(name: str, value: ArrayLike) -> Any:
    error = check_numbers(name, value)
    if not ((error >= 0) & (error <= 1)).all():
        raise ValueError(f"{name} is a difference of probabilities, and must lie between 0 and 1.")
    return error
