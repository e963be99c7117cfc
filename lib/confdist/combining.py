"""Combining a prior and data, or several studies, into one distribution."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from confdist._numerics.arrays import Array
from confdist.checks import check_vector
from confdist.display import Table
from confdist.distribution import Distribution, step_score
from confdist.links import Link, as_link, default_weights, widening
from confdist.sources import as_distribution
from confdist.sources.parametric import Normal

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_SHOWN = 6
_SCORES_A_BATCH = 1_000_000


def combine(
    sources: Iterable[Any],
    link: Any = "normal",
    weights: ArrayLike | None = None,
    *,
    name: str | None = None,
) -> Combined:
    """Combine independent sources for one parameter: H_c = G_c(g_c(H₁, …, H_k)).

    With a prior first, this is Singh and Xie's CD posterior. A source is a `Distribution` or a
    continuous SciPy distribution. `link` is "normal", "laplace", "uniform", "fisher", a SciPy
    distribution F₀ for g_c = Σ wᵢ F₀⁻¹(Hᵢ), or a non-decreasing function g_c of two sources.

    Only the ratios of `weights` matter, and 0 leaves a source out. By default they are inverse
    spreads for the normal and uniform links, and equal for the others. A t source's spread is
    estimated, so with such weights the result is widened slightly to keep its coverage.

    >>> from scipy import stats
    >>> import confdist as cd
    >>> cd.combine([stats.norm(0.5, 0.5), cd.normal(-0.1, 0.25)])
    ψ by combining 2 sources with the normal link
      median        0.02
      95% interval  (-0.4183, 0.4583)
      weights       2, 4
    """
    if not isinstance(sources, Iterable) or len(sources := list(sources)) < 2:
        raise ValueError("sources must list two or more distributions: combine([prior, data]).")
    members, link = [as_distribution(source) for source in sources], as_link(link)
    divisor = 1.0
    if weights is None and link.weighs_by_spread:
        weights = default_weights(_spreads(members), link)
        divisor = float(widening(weights, [member.spread_df for member in members]))
    weights = np.ones(len(members)) if weights is None else check_vector("weights", weights)
    if len(weights) != len(members):
        raise ValueError(f"weights has {len(weights)} entries for {len(members)} sources.")
    if (weights < 0).any() or not weights.any():
        raise ValueError("weights must not be negative, and at least one must be above 0.")
    name = name or next((member.name for member in members if member.name != "ψ"), "ψ")
    result = Combined(members, link, weights, divisor, name)
    if link.takes_probabilities:
        result._check_rounding()
    return result


def _spreads(sources: Sequence[Distribution]) -> list[float]:
    median = sources[0].median()
    at = median if math.isfinite(median) else sources[0].center
    return [source.spread(at) for source in sources]


class Combined(Distribution):
    """The result of `combine`, which keeps its `sources`, `weights` and `widening`."""

    def __init__(
        self, sources: list[Distribution], link: Link, weights: Array, widening: float, name: str
    ) -> None:
        self.sources, self.weights, self.widening, self._link = sources, weights, widening, link
        used = np.flatnonzero(weights)
        self._members = [sources[index]._for_combining for index in used]
        self._weights = weights[used, None]
        table = np.array([(m.center, m.scale, *m.support, m.tolerance) for m in self._members])
        centers, scales, lows, highs, tolerances = table.T
        if lows.max() >= highs.min():
            raise ValueError(
                f"Sources {used[highs.argmin()] + 1} and {used[lows.argmax()] + 1} exclude each "
                f"other: one has all its mass below {highs.min():g}, and the other all of its "
                f"above {lows.max():g}. Widen the prior, or check that they share one scale."
            )
        # Normal sources are evaluated together, which is what makes a meta-analysis fast.
        self._means, self._sds = centers[:, None], scales[:, None]
        self._others = [(i, m) for i, m in enumerate(self._members) if type(m) is not Normal]
        self.tolerance = tolerances.max()
        self.log_axis = any(source.log_axis for source in sources)
        precisions = (scales.min() / scales) ** 2
        low = lows.max() if link.vetoes[0] else lows.min()
        high = highs.min() if link.vetoes[1] else highs.max()
        super().__init__(
            method=f"combining {len(sources)} sources with the {link.name} link",
            center=min(max(precisions @ centers / precisions.sum(), low), high),
            scale=scales.min() / math.sqrt(precisions.sum()),
            support=(low, high),
            name=name,
            notes=list(dict.fromkeys(note for source in sources for note in source.notes)),
        )

    def plot(
        self,
        kind: str = "density",
        *,
        ax: Axes | None = None,
        x: ArrayLike | None = None,
        log: bool | None = None,
        sources: bool | None = None,
        **style: Any,
    ) -> Axes:
        """Draw the combination as `Distribution.plot` does, with its `sources` dashed.

        By default the sources are drawn on a new figure only, and only if there are few.
        """
        log = self._wants_log(ax, log)
        if sources is None:
            sources = ax is None and len(self.sources) <= _MOST_SHOWN
        if sources:
            if x is None:
                points = np.array([H._plot_points(log) for H in [self, *self.sources]])
                own, *_ = points = np.log(points) if log else points
                # A vague prior must not squeeze the result into a corner.
                wide = points.clip(own[0] - np.ptp(own), own[-1] + np.ptp(own))
                x = np.linspace(wide.min(), wide.max(), 801)
                x = np.exp(x) if log else x
            for source in self.sources:
                ax = Distribution.plot(source, kind, ax=ax, x=x, log=log, linestyle="--")
        return super().plot(kind, ax=ax, x=x, log=log, **{"label": "combined", **style})

    def _score(self, x: Array) -> Array:
        return self._in_batches(lambda part: self._merge(self._scores(part)), x)

    def _score_below(self, x: Array) -> Array:
        return self._merge(np.array([member._score_below(x) for member in self._members]))

    def _raw_score(self, x: Array) -> Array:
        z = self._score(x)
        if self._smoothed is self:
            return z
        return np.where(x > self.support[0], step_score(self._score_below(x), z), z)

    def _score_error(self, x: Array) -> Array:
        """Move each source's score by its own error, and add the effects as independent."""
        scores, variance = self._scores(x), np.zeros(len(x))
        for row, member in self._others:
            inside = np.isfinite(scores[row])
            shift = np.zeros(scores.shape)
            if inside.any():
                shift[row, inside] = member._score_error(x[inside])
            if shift.any():
                variance += (self._merge(scores + shift) - self._merge(scores - shift)) ** 2 / 4
        return np.sqrt(variance)

    def _quantile(self, z: Array) -> Array:
        if any(self._link.vetoes) or z.all():
            return super()._quantile(z)
        # Under conflict, a bounded link is ½ to every digit over a long stretch. Take its middle.
        beside = 100 * self.tolerance * np.array([-1, 1])
        x = super()._quantile(np.append(z, beside))
        return np.where(z == 0, x[-2:].mean(), x[:-2])

    def _slope(self, x: Array) -> Array:
        return self._in_batches(self._chain_rule, x)

    def _chain_rule(self, x: Array) -> Array:
        """Differentiate the link along the sources' own slopes, which keeps their kinks sharp."""
        scores, slopes = self._scores(x), np.repeat(1 / self._sds, len(x), axis=1)
        for row, member in self._others:
            inside = np.isfinite(scores[row])
            slopes[row] = 0
            if inside.any():
                slopes[row, inside] = member._slope(x[inside])
        steepest = slopes.max(axis=0)
        shift = 1e-4 * slopes / np.where(steepest > 0, steepest, 1)
        before, after = (self._merge(scores + side * shift) for side in (-1, 1))
        with np.errstate(invalid="ignore"):
            return np.fmax((after - before) / 2e-4 * steepest, 0)

    def _merge(self, scores: Array) -> Array:
        return self._link(scores, self._weights) / self.widening

    def _scores(self, x: Array) -> Array:
        """Each source's score, a row each."""
        with np.errstate(over="ignore"):
            scores = (x - self._means) / self._sds
        on_bound = x == self.support[1]
        for row, member in self._others:
            scores[row] = member.score(x)
            if on_bound.any():
                scores[row, on_bound] = member._score_below(x[on_bound])
        return scores

    def _check_rounding(self) -> None:
        """Refuse a function link whose limits rest on probabilities that round to 0 or 1."""
        limits = self._quantile(np.array([-2.6, 0, 2.6]))
        limits = limits[(limits > self.support[0]) & (limits < self.support[1])]
        scores = self._scores(limits)
        safe = np.where(np.isinf(scores), scores, scores.clip(-37, 7.5))
        change = self._merge(scores) - self._merge(safe)
        if (np.abs(change) > 1e-4).any():
            raise ValueError(
                "The sources conflict so far that their probabilities round to 0 or 1 before "
                "the link sees them. Use a named link or a SciPy distribution, which work in logs."
            )

    def _in_batches(self, function: Callable[[Array], Array], x: Array) -> Array:
        size = max(1, _SCORES_A_BATCH // len(self._members))
        return np.concatenate([function(x[i : i + size]) for i in range(0, len(x), size)])

    @cached_property
    def _smoothed(self) -> Distribution:
        smooth = [member._smoothed for member in self._members]
        if smooth == self._members:
            return self
        return Combined(smooth, self._link, self._weights[:, 0], self.widening, self.name)

    def _table(self, level: float, extra: Sequence[tuple[str, str]] = ()) -> Table:
        shown = ", ".join(f"{weight:.4g}" for weight in self.weights[:_MOST_SHOWN])
        more = ", … (all are in .weights)" if len(self.weights) > _MOST_SHOWN else ""
        rows = [*extra, ("weights", shown + more)]
        if self.widening > 1:
            rows.append(("widened by", f"{self.widening - 1:.2%}, as weights are estimated"))
        return super()._table(level, rows)
