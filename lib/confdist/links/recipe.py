"""Choosing a link and its weights, and applying it to scores."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from confdist._numerics.arrays import Array, blocks, pick
from confdist._numerics.tolerances import TINY
from confdist.inputs.checks import check_choice, check_numbers, check_same_index
from confdist.links.named import fisher_scores, laplace_scores, uniform_scores
from confdist.sources.priors import as_distribution, family

#: A cap that keeps fourth powers within floating point. No result can show it.
_LARGEST_SCORE = 1e50
#: The named links' integrals hold about this many numbers for each score.
_NODES = 200


@dataclass(frozen=True)
class Link:
    """A combining function with its null distribution.

    `apply(scores, weights)` takes shapes (k, m) and (k, 1) or (k, m), the largest weight
    being 1. `vetoes` says whether one source's H = 0, and whether its H = 1, settles the result.
    """

    name: str
    apply: Callable[[Array, Array], Array]
    vetoes: tuple[bool, bool]
    weighs_by_spread: bool = False
    takes_probabilities: bool = False
    #: About how many numbers `apply` works on for each score, which sets the size of a block.
    nodes: int = 1

    def __call__(self, scores: Array, weights: Array) -> Array:
        """Combine scores. A column with NaN gives NaN, and a veto by H = 0 beats one by H = 1."""
        if len(scores) == 1:
            return scores[0]
        weights = np.maximum(weights / weights.max(axis=0), TINY)
        if (np.abs(scores) < _LARGEST_SCORE).all():
            return self._in_blocks(scores, weights)
        plain = np.where(np.isinf(scores), scores, scores.clip(-_LARGEST_SCORE, _LARGEST_SCORE))
        result = np.zeros(scores.shape[1])
        for side, veto in [(1, self.vetoes[1]), (-1, self.vetoes[0])]:
            certain = scores == side * np.inf
            result[certain.any(axis=0) if veto else certain.all(axis=0)] = side * np.inf
        result[np.isnan(scores).any(axis=0)] = np.nan
        if (rest := result == 0).any():
            result[rest] = self._in_blocks(plain[:, rest], pick(weights.T, rest).T)
        return result

    def _in_blocks(self, scores: Array, weights: Array) -> Array:
        parts = blocks(scores.shape[1], len(scores) * self.nodes)
        return np.concatenate([self.apply(scores[:, at], pick(weights.T, at).T) for at in parts])


def _normal_scores(scores: Array, weights: Array) -> Array:
    return (weights * scores).sum(axis=0) / np.sqrt((weights**2).sum(axis=0))


_NAMED = {
    "normal": Link("normal", _normal_scores, (True, True), weighs_by_spread=True),
    "laplace": Link("Laplace", laplace_scores, (True, True), nodes=_NODES),
    "uniform": Link("uniform", uniform_scores, (False, False), True, nodes=_NODES),
    "fisher": Link("Fisher", fisher_scores, (True, False), nodes=_NODES),
}


def as_link(link: Any) -> Link:
    """Prepare a link once, so that any table behind it can be used again.

    Parameters
    ----------
    link : str, SciPy distribution or callable
        As in `combine`.

    Returns
    -------
    Link
        An object to pass as the `link` of `combine` or `combine_scores`.

    Examples
    --------
    >>> as_link("laplace").name
    'Laplace'
    """
    if isinstance(link, Link):
        return link
    if hasattr(link, "support") and not isinstance(link, type):
        return _quantile_link(link)
    if callable(link) and not isinstance(link, type):
        from confdist.links.tabulated import FunctionLink

        function = FunctionLink(link)
        return Link("custom", function, function.vetoes, takes_probabilities=True)
    return _NAMED[check_choice("link", link, _NAMED)]


@lru_cache(maxsize=16)
def _quantile_link(base: Any) -> Link:
    from confdist.links.tabulated import quantile_scores  # SciPy's splines are slow to load.

    distribution = as_distribution(base)
    # The location and scale of F₀ cancel, so these families are the named links.
    if named := _NAMED.get({"norm": "normal"}.get(family(base), family(base))):
        return named
    low, high = np.isinf(distribution.support)
    return Link(distribution.method, partial(quantile_scores, distribution), (low, high))


def combine_scores(scores: ArrayLike, weights: ArrayLike, link: Any = "normal") -> Array:
    """Combine normal scores by the code that `combine` runs, for many replicates at once.

    Parameters
    ----------
    scores : array_like, shape (k, m)
        The normal scores of k sources at m points, or in m replicates.
    weights : array_like, shape (k,) or (k, m)
        Positive weights. Only a named link takes different ones for each replicate.
    link : str, SciPy distribution or callable, default "normal"
        As in `combine`. To tabulate a function only once, pass ``cd.links.as_link(function)``.

    Returns
    -------
    ndarray, shape (m,)
        The combined scores. A replicate with a NaN gives NaN.

    References
    ----------
    Singh, K. and Xie, M. (2012). CD posterior.

    Examples
    --------
    >>> combine_scores([[1.0, 0.0], [1.0, 2.0]], [3, 4])
    array([1.4, 1.6])
    """
    check_same_index({"scores": scores, "weights": weights})
    scores, weights = check_numbers("scores", scores), check_numbers("weights", weights)
    if scores.ndim != 2 or weights.shape not in (scores.shape, scores.shape[:1]):
        raise ValueError(
            "scores must have shape (sources, points), and weights the same or (sources,), "
            f"not {scores.shape} and {weights.shape}."
        )
    weights = weights.reshape(len(scores), -1)
    if weights.shape[1] > 1:
        # A replicate whose fit failed has neither a score nor a weight.
        failed = np.isnan(weights).any(axis=0)
        scores[:, failed], weights[:, failed] = np.nan, 1.0
    if not (np.isfinite(weights) & (weights > 0)).all():
        raise ValueError("weights must be finite and above 0.")
    return as_link(link)(scores, weights) if scores.size else np.empty(0)


def default_weights(spreads: ArrayLike, link: Any = "normal") -> Array:
    """The weights that `combine` uses by default, when at most one spread is estimated.

    Parameters
    ----------
    spreads : array_like, shape (k,) or (k, m)
        The sources' spreads, such as standard errors.
    link : str, SciPy distribution or callable, default "normal"
        As in `combine`.

    Returns
    -------
    ndarray
        Inverse spreads for the normal and uniform links, and ones for the others.

    Examples
    --------
    >>> default_weights([0.5, 0.25]), default_weights([0.5, 0.25], "laplace")
    (array([2., 4.]), array([1., 1.]))
    """
    spreads = check_numbers("spreads", spreads)
    if (spreads <= 0).any():
        raise ValueError("spreads must be above 0.")
    return 1 / spreads if as_link(link).weighs_by_spread else np.ones(spreads.shape)


def widening(weights: ArrayLike, df: ArrayLike, kept: Array | float = 1.0) -> Array:
    """What `combine` divides its normal score by when a default weight is estimated.

    A t source whose standard error falls short by chance gets both a larger score and a larger
    weight. To first order that adds 2a(1 − a)/df to the combined score's variance, where a is
    the source's share of the squared weights. A further factor 1 + 1/df, chosen by simulation,
    serves very small samples.

    Parameters
    ----------
    weights : array_like, shape (k,) or (k, m)
        The weights of k sources, in m replicates.
    df : array_like, shape (k,)
        The degrees of freedom of each source's spread, or inf if it is known.
    kept : float or ndarray, default 1
        The share of each spread's noise that reaches its weight, after any shrinkage.

    Returns
    -------
    float or ndarray
        The divisor, which is at least 1.

    Examples
    --------
    >>> float(widening([1, 1], df=[np.inf, 4]).round(4))
    1.0753
    """
    check_same_index({"weights": weights, "df": df})
    weights, df = check_numbers("weights", weights), check_numbers("df", df)
    squares = (weights / weights.max(axis=0)) ** 2
    shares = squares / squares.sum(axis=0)
    return np.sqrt(1 + 2 * ((1 + 1 / df) / df * kept) @ (shares * (1 - shares)))
