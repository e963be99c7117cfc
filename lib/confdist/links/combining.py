"""Combining a prior and data, or several studies: the default weights, and the result."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from copy import copy
from functools import cached_property
from itertools import compress
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import chdtrc, ndtr, ndtri, polygamma

from confdist._numerics.arrays import Array, Mask, blocks
from confdist._numerics.functionals import grid_search
from confdist._numerics.tolerances import FINE_STEP, NEGLIGIBLE, TINY
from confdist.core.distribution import Distribution, Noise
from confdist.core.special_cases import fill
from confdist.display.formatting import Table
from confdist.extras import from_toolkit
from confdist.inputs.checks import check_flag, check_same_index, check_weights
from confdist.links.recipe import Link, as_link, widening
from confdist.sources.parametric import Normal
from confdist.sources.priors import as_distribution, gathered_notes, shared_name
from confdist.tuning import CONFLICT_LEVEL, MAX_PRIOR_GAIN, SHRINKAGE_DF, WIDENING_POWER

if TYPE_CHECKING:
    from matplotlib.axes import Axes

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


def common_support(
    sources: Sequence[Distribution], places: ArrayLike | None = None
) -> tuple[float, float]:
    """The values that every source allows. An error names the sources by their `places`."""
    lows, highs = zip(*(source.support for source in sources), strict=True)
    low, high = max(lows), min(highs)
    if low >= high:
        numbers = np.arange(len(sources)) + 1 if places is None else np.add(places, 1)
        raise ValueError(
            f"Sources {numbers[highs.index(high)]} and {numbers[lows.index(low)]} exclude each "
            f"other: one has all its mass below {high:g}, and the other all of its "
            f"above {low:g}. Widen the prior, or check that they share one scale."
        )
    return low, high


# The result.

#: The most weights that a display lists, and the most sources that a plot draws by default.
_MOST_SHOWN = 6
#: H counts as flat at ½ where its score is within this many tolerances of 0.
_FLAT = 100
#: Between these scores, a probability keeps two digits of its distance from 0 and from 1.
_SAFE = -37, 7.5
#: The scores of the median and the 99% limits, and the most that rounding may change them.
_CHECKED, _MOVED = np.array([-2.6, 0, 2.6]), 1e-4


class Combined(Distribution):
    """The result of `combine`: a `Distribution` that keeps its sources.

    Attributes
    ----------
    sources : list of Distribution
        The sources, in the order given.
    weights : ndarray
        Their weights.
    widening : float
        What the combined normal score is divided by, to allow for weights that were estimated.

    Examples
    --------
    >>> import confdist as cd
    >>> both = cd.combine([cd.normal(0, 1), cd.normal(3, 1)])
    >>> both.weights, both.widening
    (array([1., 1.]), 1.0)
    """

    #: The pandas objects that `combine` was given, whose index a forest's labels must share.
    _indexed: dict[str, Any]

    def __init__(
        self, sources: list[Distribution], link: Link, weights: Array, widening: float, name: str
    ) -> None:
        self.sources, self.weights, self.widening, self._link = sources, weights, widening, link
        used = np.flatnonzero(weights)
        self._members = [sources[index]._for_combining for index in used]
        self._weights = weights[used, None]
        table = np.array([(m.center, m.scale, *m.support, m.tolerance) for m in self._members])
        centers, scales, lows, highs, tolerances = table.T
        self._common = common_support(self._members, used)
        # Normal sources are evaluated together, which is what makes a meta-analysis fast.
        self._means, self._sds = centers[:, None], scales[:, None]
        self._others = [(i, m) for i, m in enumerate(self._members) if type(m) is not Normal]
        self.tolerance = tolerances.max()
        self.log_axis = any(member.log_axis for _, member in self._others)
        self.role = max({member.role for member in self._members})
        precisions = (scales.min() / scales) ** 2
        low = self._common[0] if link.vetoes[0] else lows.min()
        high = self._common[1] if link.vetoes[1] else highs.max()
        super().__init__(
            method=f"combining {len(sources)} sources with the {link.name} link",
            center=min(max(precisions @ centers / precisions.sum(), low), high),
            scale=scales.min() / math.sqrt(precisions.sum()),
            support=(low, high),
            name=name,
            notes=gathered_notes(sources),
        )
        if link.takes_probabilities:
            self._check_rounding()

    @cached_property
    def conflict(self) -> float:
        """A two-sided p-value for the sources' agreement, whatever the link and the weights.

        It refers the least sum of their squared normal scores to χ² on k − 1 degrees of freedom.
        For normal sources that is Cochran's Q, and exact. For others it is approximate.

        Examples
        --------
        >>> import confdist as cd
        >>> both = cd.combine([cd.normal(0, 1), cd.normal(3, 1)])
        >>> round(both.conflict, 3)
        0.034
        """

        def agreement(x: Array) -> Array:
            with np.errstate(over="ignore"):
                return -(self._scores(x, two_sided=True) ** 2).sum(axis=0)

        if len(self._members) == 1:
            return 1.0
        centers = np.quantile(self._means, np.linspace(0, 1, 5))
        low, high = self._common
        x = np.concatenate([self._quantile(np.arange(-2.0, 3)), centers, [low / 2 + high / 2]])
        best = grid_search(agreement, x.clip(low, high))
        return float(chdtrc(len(self._members) - 1, -agreement(np.array([best]))[0]))

    def spread(self, at: float) -> float:
        """The spread that the normal link would give, from those of the sources.

        Parameters
        ----------
        at : float
            The value of the parameter at which to measure it.

        Returns
        -------
        float
            The spread, which weighs this result if it is combined again.

        Examples
        --------
        >>> import confdist as cd
        >>> both = cd.combine([cd.normal(0, 1), cd.normal(3, 1)])
        >>> round(both.spread(at=0), 3)
        0.707
        """
        weights, spreads = self._weights[:, 0], [member.spread(at) for member in self._members]
        with np.errstate(divide="ignore"):
            slope = weights @ np.reciprocal(spreads) / np.hypot.reduce(weights)
            return float(self.widening / slope)

    def forest(
        self,
        level: float = 0.95,
        *,
        labels: Sequence[Any] | None = None,
        exponentiate: bool = False,
        ax: Axes | None = None,
    ) -> Axes:
        """Draw each source's median and interval above those of the combination.

        Squares grow with the squared weights. There may be at most 500 sources.

        Parameters
        ----------
        level : float, default 0.95
            The intervals' confidence level.
        labels : sequence, optional
            One for each source. By default their names, if those differ, and otherwise numbers.
            A Series must have the index of any that `combine` was given.
        exponentiate : bool, default False
            Whether to show log ratios as ratios, on a log axis.
        ax : matplotlib.axes.Axes, optional
            Where to draw. By default, in a new figure.

        Returns
        -------
        matplotlib.axes.Axes
            The axes drawn on.

        Examples
        --------
        >>> from matplotlib.figure import Figure
        >>> import confdist as cd
        >>> both = cd.combine([cd.normal(0, 1), cd.normal(3, 1)])
        >>> both.forest(exponentiate=True, ax=Figure().subplots()).get_xscale()
        'log'
        """
        return from_toolkit("plots", "forest_of_sources")(self, labels, level, exponentiate, ax)

    def plot(self, kind: str = "density", *, sources: bool | None = None, **options: Any) -> Axes:
        """Draw the combination, with its sources as dashed lines.

        Parameters
        ----------
        kind : {"density", "cdf", "curve"}, default "density"
            What to draw.
        sources : bool, optional
            Whether to draw the sources. By default, only in a new figure, and at most six.
        **options
            `ax`, `x`, `log` and keywords for the combination's line, as in `Distribution.plot`.

        Returns
        -------
        matplotlib.axes.Axes
            The axes drawn on.

        Examples
        --------
        >>> from matplotlib.figure import Figure
        >>> import confdist as cd
        >>> both = cd.combine([cd.normal(0, 1), cd.normal(3, 1)])
        >>> len(both.plot(sources=True, ax=Figure().subplots()).lines)
        3
        """
        if sources is None:
            sources = options.get("ax") is None and len(self.sources) <= _MOST_SHOWN
        shown = self.sources if check_flag("sources", sources) else []
        return from_toolkit("plots", "plot")(self, shown, kind, **{"label": "combined"} | options)

    def _score(self, x: Array) -> Array:
        return self._in_batches(lambda part: self._merge(self._scores(part)), x)

    def _score_below(self, x: Array) -> Array:
        return self._merge(np.array([member._score_below(x) for member in self._members]))

    def _score_error(self, x: Array) -> Array:
        """Move each source's score by its own error, and add the effects as independent."""
        scores, variance = self._scores(x), np.zeros(len(x))
        for row, member in self._others:
            shift = np.zeros(scores.shape)
            fill(shift[row], x, np.isfinite(scores[row]), member._score_error)
            if shift.any():
                variance += (self._merge(scores + shift) - self._merge(scores - shift)) ** 2 / 4
        return np.sqrt(variance)

    def _quantile(self, z: Array) -> Array:
        if self._link.name == "normal" and not self._others:
            pulls = (self._weights / self._weights.max() / self._sds)[:, 0]
            length = self.widening * np.hypot.reduce(self._weights[:, 0] / self._weights.max())
            return (pulls @ self._means[:, 0] + length * z) / pulls.sum()
        if any(self._link.vetoes) or z.all():
            return super()._quantile(z)
        # Under conflict, a bounded link makes H flat at ½ over a long stretch. Take its middle.
        beside = _FLAT * self.tolerance * np.array([-1, 1])
        x = super()._quantile(np.append(z, beside))
        return np.where(z == 0, x[-2:].mean(), x[:-2])

    def _slope(self, x: Array) -> Array:
        return self._in_batches(self._chain_rule, x)

    def _chain_rule(self, x: Array) -> Array:
        """Differentiate the link along the sources' own slopes, which keeps their kinks sharp."""
        scores, slopes = self._scores(x), np.repeat(1 / self._sds, len(x), axis=1)
        for row, member in self._others:
            slopes[row] = fill(np.zeros(len(x)), x, np.isfinite(scores[row]), member._slope)
        steepest = slopes.max(axis=0)
        shift = FINE_STEP * slopes / np.where(steepest > 0, steepest, 1)
        before, after = (self._merge(scores + side * shift) for side in (-1, 1))
        with np.errstate(invalid="ignore"):
            return np.fmax((after - before) / (2 * FINE_STEP) * steepest, 0)

    def _merge(self, scores: Array) -> Array:
        return self._link(scores, self._weights) / self.widening

    def _scores(self, x: Array, two_sided: bool = False) -> Array:
        """A row for each source: its normal score, or that of its two-sided test."""
        with np.errstate(over="ignore"):
            scores = (x - self._means) / self._sds
        for row, member in self._others:
            scores[row] = (
                member._two_sided(x) if two_sided else member._score_within(x, self.support)
            )
        return scores

    def _check_rounding(self) -> None:
        """Refuse a function link whose limits rest on probabilities that round to 0 or 1."""
        limits = self._quantile(_CHECKED)
        limits = limits[(limits > self.support[0]) & (limits < self.support[1])]
        scores = self._scores(limits)
        safe = np.where(np.isinf(scores), scores, scores.clip(*_SAFE))
        change = self._merge(scores) - self._merge(safe)
        if (np.abs(change) > _MOVED).any():
            raise ValueError(
                "The sources conflict so far that their probabilities round to 0 or 1 before "
                "the link sees them. Use a named link or a SciPy distribution, which work in logs."
            )

    def _in_batches(self, function: Callable[[Array], Array], x: Array) -> Array:
        return np.concatenate([function(x[part]) for part in blocks(len(x), len(self._members))])

    @cached_property
    def _smoothed(self) -> Distribution:
        smooth = [member._smoothed for member in self._members]
        if smooth == self._members:
            return self
        return Combined(smooth, self._link, self._weights[:, 0], self.widening, self.name)

    def _remarks(self) -> list[str]:
        if self.conflict >= CONFLICT_LEVEL:
            return []
        p = f"p = {self.conflict:.2g}" if self.conflict > TINY else f"p < {TINY:g}"
        return [f"The sources conflict ({p}), so they may not describe one parameter. See plot()."]

    def _table(self, level: float = 0.95, extra: Sequence[tuple[str, str]] = ()) -> Table:
        shown = ", ".join(f"{weight:.4g}" for weight in self.weights[:_MOST_SHOWN])
        more = ", … (all are in .weights)" if len(self.weights) > _MOST_SHOWN else ""
        rows = [*extra, ("weights", shown + more)]
        if self.widening > 1:
            rows.append(("widened by", f"{self.widening - 1:.2%}, for estimated nuisances"))
        return super()._table(level, rows)
