"""Combining a prior and data, or several studies, and the weights that they get by default."""

import math
from collections.abc import Iterable, Sequence
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr, ndtri, polygamma

from confdist._numerics.arrays import Array, Mask
from confdist.core.distribution import Distribution, Noise
from confdist.inputs.checks import check_same_index, check_weights
from confdist.links.combined import Combined, common_support
from confdist.links.recipe import as_link, widening
from confdist.sources.from_scipy import as_distribution, shared_name

__all__ = ["Combined", "combine"]

#: A prior counts for at most this many times what it would where the data lie. A tighter cap
#: would make ordinary weights depend on the data; with none, a vague skewed prior could dominate.
_MOST_GAIN = 3.0
#: A log spread on ν degrees of freedom keeps at most ν/(ν + this) of its distance from the others.
_DOUBT = 3.0
#: The share kept is itself highest when the noise is, so it is widened for as this power of it.
#: Both were chosen by simulating 2 to 100 samples of 2 to 30, where no tail then exceeds 3%.
_EXPONENT = 0.75
#: A weight below this share of the largest, as of a ratio with no events, must not sway the rest.
_NEGLIGIBLE = 1e-4
#: A meeting point lies within this score, and the quantiles this far to each side are in range.
_FURTHEST, _BESIDE = 8, np.array([-0.01, 0, 0.01])


def combine(
    sources: Iterable[Any],
    link: Any = "normal",
    weights: ArrayLike | None = None,
    *,
    name: str | None = None,
) -> Combined:
    """Combine independent sources for one parameter: H_c = G_c(g_c(H₁, …, H_k)).

    With a prior among them, this is Singh and Xie's CD posterior. A source is a `Distribution` or
    a continuous SciPy distribution. `link` is "normal", "laplace", "uniform", "fisher", a SciPy
    distribution F₀ for g_c = Σ wᵢ F₀⁻¹(Hᵢ), or a non-decreasing function g_c of two sources.

    Only the ratios of `weights` matter, and 0 leaves a source out. By default they are equal, or
    for the normal and uniform links inverse spreads, which depend on neither the scale nor the
    order of the sources. Spreads that are estimated, as a t source's is, are drawn towards each
    other, and the result is widened slightly to keep its coverage.

    >>> from scipy import stats
    >>> import confdist as cd
    >>> cd.combine([stats.norm(0.5, 0.5), cd.normal(-0.1, 0.25)])
    ψ by combining 2 sources with the normal link
      median        0.02
      95% interval  (-0.4183, 0.4583)
      weights       2, 4
    """
    check_same_index({"sources": sources, "weights": weights})
    if not isinstance(sources, Iterable) or len(sources := list(sources)) < 2:
        raise ValueError("sources must list two or more distributions: combine([prior, data]).")
    members, link = [as_distribution(source) for source in sources], as_link(link)
    divisor = 1.0
    if weights is None and link.weighs_by_spread:
        weights, divisor = moderated_weights(_spreads(members), [m.spread_noise for m in members])
    weights = check_weights(weights, len(members))
    return Combined(members, link, weights, divisor, name or shared_name(members))


def meeting_point(sources: Sequence[Distribution], support: tuple[float, float]) -> float:
    """The median within `support` of the sources pooled with equal weights; NaN if there is none.

    It follows any change of scale, and takes no notice of the order.
    """
    pooled, (low, high) = sources[0]._for_combining, support
    if len(sources) > 1:
        pooled = Combined(list(sources), as_link("normal"), np.ones(len(sources)), 1.0, "ψ")
    below = pooled.score(low) if low > pooled.support[0] else -np.inf
    above = pooled.score(high) if high < pooled.support[1] else np.inf
    middle = ndtri(ndtr([below, above]).mean()).clip(-_FURTHEST, _FURTHEST)
    # With no events or under separation, the median is on a bound, or on a plateau that reaches it.
    for z in middle + np.array([0, -1, 1, -2, 2]):
        before, point, after = pooled._quantile(z + _BESIDE)
        if low < before and after < high:
            return float(point)
    return math.nan


@np.errstate(divide="ignore", invalid="ignore")
def capped(at_prior: Array, at_data: Array, priors: Mask) -> Array:
    """Spreads where the `priors` lie, with theirs raised if they would count far less at the data.

    Each array has a row for each source and a column for each replicate, and NaN for no spread.
    """

    def odds(spreads: Array) -> Any:
        return np.hypot.reduce(1 / spreads[priors]) / np.hypot.reduce(1 / spreads[~priors])

    spreads = np.where(np.isnan(at_prior).any(axis=0), at_data, at_prior)
    spreads = np.where(np.isnan(spreads).any(axis=0), at_prior, spreads)
    spreads[priors] *= np.fmax(odds(spreads) / (_MOST_GAIN * odds(at_data)), 1)
    return spreads


def _spreads(sources: Sequence[Distribution]) -> Array:
    """The sources' spreads, measured at one point so that a change of scale alters all alike.

    That is the priors' median if there are any, because the data have no say in it.
    """
    if not any(source._spread_varies for source in sources):
        return np.array([source.spread(source.center) for source in sources])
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
    """Inverse spreads and their widening, with estimated spreads drawn towards each other.

    Among many tiny samples, the largest weights would go to those whose spread fell short by
    chance. So log spreads are shrunk as far as their noise explains their scatter, by empirical
    Bayes with DerSimonian and Laird's (1986) estimate of the true scatter.
    """
    weights = 1 / spreads
    noisy = [noise.df < math.inf for noise in noises] & (weights > _NEGLIGIBLE * weights.max())
    if not noisy.any():
        return weights, 1.0
    (df, bias), kept = np.transpose(noises), np.ones(len(weights))
    if noisy.sum() == 1 and bias.any():
        # Alone, the spread of counts is as good as independent of their score.
        return weights, 1.0
    if noisy.sum() > 1:
        y, nu = np.log(weights[noisy]), df[noisy]
        precision = 4 / polygamma(1, nu / 2)
        shares = precision / precision.sum()
        # k − 3 in place of k − 1, as in James and Stein's rule, allows for estimating the scatter.
        excess = max(precision @ (y - shares @ y) ** 2 - (len(y) - 3), 0)
        scatter = excess / (precision @ (1 - shares))
        precision = 1 / (scatter + 1 / precision)
        shares, own = precision / precision.sum(), np.fmin(scatter * precision, nu / (nu + _DOUBT))
        weights[noisy] = np.exp(own * y + (1 - own) * (shares @ y))
        # Against the sources of known spread, the noise in the common level counts as well.
        squares = (weights / weights.max()) ** 2
        kept[noisy] = own**_EXPONENT + (1 - own) * shares * squares[~noisy].sum() / squares.sum()
    # Small biases of like sources point one way, and so add up as the root of their number.
    drifts = bias * weights / np.hypot.reduce(weights)
    together = drifts.sum() ** 2 - drifts @ drifts
    return weights, math.sqrt(widening(weights, df, kept) ** 2 + together)
