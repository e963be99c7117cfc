"""Combining a prior and data, or several studies, and the weights that they get by default."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from copy import copy
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr, ndtri, polygamma

from confdist._numerics.arrays import Array, Mask
from confdist._numerics.tolerances import NEGLIGIBLE
from confdist.core.distribution import Distribution, Noise
from confdist.inputs.checks import check_same_index, check_weights
from confdist.links.combined import Combined, common_support
from confdist.links.recipe import as_link, widening
from confdist.sources.priors import as_distribution, shared_name
from confdist.tuning import MAX_PRIOR_GAIN, SHRINKAGE_DF, WIDENING_POWER

#: Weights below this share of the largest, such as a ratio's with no events, are not shrunk.
_TINY_WEIGHT = 1e-4
#: A meeting point must be inside the support, and so must the quantiles at scores this near it.
_BESIDE = np.array([-0.01, 0, 0.01])


def combine(
    sources: Iterable[Any],
    link: Any = "normal",
    weights: ArrayLike | None = None,
    *,
    name: str | None = None,
) -> Combined:
    """Combine independent sources for one parameter: H_c = G_c(g_c(H₁, …, H_k)).

    The link g_c is a rising function, and G_c is its distribution function at independent
    uniforms. With a prior among the sources, the result is Singh and Xie's CD posterior.

    Parameters
    ----------
    sources : iterable
        Two or more distributions, each a `Distribution` or a continuous SciPy one. Their supports
        must overlap.
    link : str, SciPy distribution or callable, default "normal"
        "normal", "laplace", "uniform" or "fisher"; a distribution F₀, for g_c = Σ wᵢ F₀⁻¹(Hᵢ); or
        a function g_c(u, v) of exactly two sources, which takes no weights. SciPy's normal,
        Laplace and uniform distributions count as the named links.
    weights : array_like, optional
        One for each source. Only their ratios matter, and 0 leaves a source out. By default they
        are inverse spreads for the normal and uniform links, and equal for the others. Weights
        that you pass are used as they are, and keep the coverage only if they ignore the data.
    name : str, optional
        The parameter's name. By default, the first that a source gives.

    Returns
    -------
    Combined
        The combined distribution.

    Notes
    -----
    G_c is computed, and never simulated. The named links take any number of sources and any
    weights. Their log tail probabilities are tested to a relative 1e-9, with sources 40 SD apart.

    For a distribution as link, G_c is tabulated by quadrature. Normal scores are within about 1e-5
    out to ±24, and extrapolated beyond. A thousand sources take 1 to 2 s, or 5 s or more if the
    tails of F₀ are as heavy as a t's. A function is as accurate for sources' scores from −24 to 5.
    It sees probabilities, so it is refused if a conflict rounds them to 0 or 1 and that matters.

    References
    ----------
    Singh, K. and Xie, M. (2012). CD posterior.

    Examples
    --------
    >>> from scipy import stats
    >>> import confdist as cd
    >>> cd.combine([stats.norm(0.5, 0.5), cd.normal(-0.1, 0.25)])
    ψ by combining 2 sources with the normal link
      median        0.02
      95% interval  (-0.4183, 0.4583)
      weights       2, 4
    """
    check_same_index(given := {"sources": sources, "weights": weights})
    if not isinstance(sources, Iterable) or len(sources := list(sources)) < 2:
        raise ValueError("sources must list two or more distributions: combine([prior, data]).")
    members, link = [as_distribution(source) for source in sources], as_link(link)
    divisor = 1.0
    if weights is None and link.weighs_by_spread:
        weights, divisor = moderated_weights(_spreads(members), [m.spread_noise for m in members])
    weights = check_weights(weights, len(members))
    result = Combined(members, link, weights, divisor, name or shared_name(members))
    result._indexed = {key: copy(part) for key, part in given.items() if hasattr(part, "iloc")}
    return result


def meeting_point(sources: Sequence[Distribution], support: tuple[float, float]) -> float:
    """The median within `support` of the sources pooled with equal weights; NaN if there is none.

    It follows any change of scale, and does not depend on the order of the sources.
    """
    pooled, (low, high) = sources[0]._for_combining, support
    if len(sources) > 1:
        pooled = Combined(list(sources), as_link("normal"), np.ones(len(sources)), 1.0, "ψ")
    below = pooled.score(low) if low > pooled.support[0] else -np.inf
    above = pooled.score(high) if high < pooled.support[1] else np.inf
    middle = ndtri(ndtr([below, above]).mean()).clip(-NEGLIGIBLE, NEGLIGIBLE)
    # With no events, or under separation, the median is on a bound. Then take a nearby quantile.
    for z in middle + np.array([0, -1, 1, -2, 2]):
        before, point, after = pooled._quantile(z + _BESIDE)
        if low < before and after < high:
            return float(point)
    return math.nan


@np.errstate(divide="ignore", invalid="ignore")
def capped(at_prior: Array, at_data: Array, priors: Mask) -> Array:
    """The spreads at the priors' median, with a cap on the weight of the `priors`.

    The cap is a multiple of the weight that they would get at the data's median.
    Each array has a row for each source and a column for each replicate, and NaN for no spread.
    """

    def odds(spreads: Array) -> Any:
        return np.hypot.reduce(1 / spreads[priors]) / np.hypot.reduce(1 / spreads[~priors])

    spreads = np.where(np.isnan(at_prior).any(axis=0), at_data, at_prior)
    spreads = np.where(np.isnan(spreads).any(axis=0), at_prior, spreads)
    spreads[priors] *= np.fmax(odds(spreads) / (MAX_PRIOR_GAIN * odds(at_data)), 1)
    return spreads


def _spreads(sources: Sequence[Distribution]) -> Array:
    """The sources' spreads, measured at one point so that a change of scale alters all alike.

    That is the priors' median if there are any, because the data have no say in it.
    """
    support, roles = common_support(sources), np.array([source.role for source in sources])

    def measured(chosen: Mask) -> Array:
        at = meeting_point(list(compress(sources, chosen)), support)
        found = np.array([at if math.isnan(at) else source.spread(at) for source in sources])
        return np.where((found > 0) & np.isfinite(found).any(), found, np.nan)[:, None]

    priors = roles == roles.max()
    spreads = measured(priors)
    if not priors.all():
        spreads = capped(spreads, measured(~priors), priors)
    return np.where(np.isnan(spreads[:, 0]), [source.scale for source in sources], spreads[:, 0])


def moderated_weights(spreads: Array, noises: Sequence[Noise]) -> tuple[Array, float]:
    """Inverse spreads, and the widening that allows for those that were estimated.

    If several were, they are first shrunk towards each other.
    """
    weights = 1 / spreads
    noisy = [noise.df < math.inf for noise in noises] & (weights > _TINY_WEIGHT * weights.max())
    if noisy.sum() > 1:
        return _shrunk(weights, noisy, *np.transpose(noises))
    # The spread of a lone source of counts is almost independent of its normal score.
    if not noisy.any() or any(noise.bias for noise in noises):
        return weights, 1.0
    return weights, float(widening(weights, [noise.df for noise in noises]))


def _shrunk(weights: Array, noisy: Mask, df: Array, bias: Array) -> tuple[Array, float]:
    """The weights, with the `noisy` ones shrunk towards each other, and their widening.

    Among many tiny samples, the largest weights would go to those whose spread fell short by
    chance. So log spreads are shrunk as far as their noise explains their scatter, by empirical
    Bayes with DerSimonian and Laird's estimate of the true scatter. Each keeps a share b of its
    distance from their mean. The combined score is then divided by the root of

        1 + 2 Σ aᵢ(1 − aᵢ)(1 + 1/νᵢ) cᵢ/νᵢ + Σ_(i≠j) βᵢβⱼ √(aᵢaⱼ),    aᵢ = wᵢ²/Σ wⱼ²,

    where ν and β are each source's `df` and `bias`, and c is a power of b, plus a little for the
    noise in the mean. `tuning.py` has the evidence.
    """
    y, nu, kept = np.log(weights[noisy]), df[noisy], np.ones(len(weights))
    precision = 4 / polygamma(1, nu / 2)
    shares = precision / precision.sum()
    # k − 3 in place of k − 1, as in James and Stein's rule, allows for estimating the scatter.
    excess = max(precision @ (y - shares @ y) ** 2 - (len(y) - 3), 0)
    scatter = excess / (precision @ (1 - shares))
    precision = 1 / (scatter + 1 / precision)
    shares = precision / precision.sum()
    own = np.fmin(scatter * precision, nu / (nu + SHRINKAGE_DF))
    weights[noisy] = np.exp(own * y + (1 - own) * (shares @ y))
    # Against the sources of known spread, the noise in the common level counts as well.
    parts = weights / np.hypot.reduce(weights)
    kept[noisy] = own**WIDENING_POWER + (1 - own) * shares * (parts[~noisy] ** 2).sum()
    # Similar sources are biased in the same direction, so k of them have √k times the bias.
    together = (bias @ parts) ** 2 - bias**2 @ parts**2
    return weights, float(np.sqrt(widening(weights, df, kept) ** 2 + together))
