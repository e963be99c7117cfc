"""Combine p-value functions by the same recipe as distribution functions."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from confdist._numerics.arrays import Array
from confdist.inputs.checks import check_same_index, check_weights
from confdist.links import as_link, combine_scores
from confdist_toolkit.regions.depths import centrality
from confdist_toolkit.regions.geometry import Ellipsoid
from confdist_toolkit.regions.pvalues import PValueFunction


def combine(
    sources: Sequence[Any], link: Any = "fisher", weights: ArrayLike | None = None
) -> PValueFunction:
    """Combine independent sources: p_c(x) = G_c(g_c(c(x), p(x))).

    Parameters
    ----------
    sources
        Two or more p-value functions. A prior, or draws from one, goes through `centrality`.
    link
        As for `confdist.combine`. The default multiplies the p-values. The normal and Laplace
        links give p_c = 1 wherever any one source does, so their regions hold every source's
        centre however unlikely the others find it, and they have no point estimate.
    weights
        One for each source, fixed before seeing the data. Equal by default; 0 leaves one out.

    Returns
    -------
    PValueFunction
        The combined function.

    References
    ----------
    Singh, K. and Xie, M. (2012). CD posterior, Section 6.

    Examples
    --------
    >>> from confdist_toolkit.regions import wald
    >>> conflict = combine([wald([0, 0], np.eye(2)), wald([6, 0], np.eye(2))])
    >>> conflict.region(0.95).empty
    True
    """
    check_same_index({"sources": sources, "weights": weights})
    parts = [part if isinstance(part, PValueFunction) else centrality(part) for part in sources]
    if len(parts) < 2:
        raise ValueError("sources must list at least two, such as [prior, hotelling(sample)].")
    if np.ptp(dimensions := [part.dimension for part in parts]):
        raise ValueError(f"The sources have {dimensions} parameters. All must have the same.")
    used, link = check_weights(weights, len(parts)), as_link(link)
    parts, used = [parts[index] for index in np.flatnonzero(used)], used[used > 0]
    if len(parts) == 1:
        return parts[0]

    def score(points: Array) -> Array:
        return combine_scores([part.score(points) for part in parts], used, link)

    one_certain = np.where(np.eye(len(parts)), np.inf, -1.0)
    many_peaks = np.isposinf(combine_scores(one_certain, used, link)).any()
    guides = [guide for part in parts for guide in part.guides]
    guides.append(Ellipsoid.pooled([part.guides[-1] for part in parts]))
    result = PValueFunction(score, guides, " with ".join(part.method for part in parts))
    result.smooth = all(part.smooth for part in parts)
    result.has_estimate = not many_peaks and all(part.has_estimate for part in parts)
    # The data's own function is the same recipe with the priors left out.
    own = [(part.data, w) for part, w in zip(parts, used, strict=True) if part.data is not None]
    if len(own) < 2:
        result.data = own[0][0] if own else None
    elif any(part.data is not part for part in parts):
        result.data = combine([data for data, _ in own], link, [w for _, w in own])
    return result
