"""The result of combining: the link applied to its sources' scores, and how far they agree."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import chdtrc

from confdist._numerics.arrays import Array, blocks
from confdist._numerics.moments import zoom_in
from confdist._numerics.special_functions import TINY
from confdist.core.distribution import Distribution
from confdist.display.formatting import Table
from confdist.links.recipe import Link
from confdist.sources.from_scipy import gathered_notes
from confdist.sources.parametric import Normal

if TYPE_CHECKING:
    from matplotlib.axes import Axes

#: More weights overflow a line, and more curves hide each other.
_MOST_SHOWN = 6
#: Displays speak up when the p-value of `conflict` is below this.
_CONFLICT = 0.05
#: A step in the scores at which a central difference of the link is good to eight digits.
_STEP = 1e-4
#: A stretch of H is level if its score stays within so many tolerances of 0.
_LEVEL = 100
#: Between these scores, a probability keeps two digits of its distance from 0 and from 1.
_SAFE = -37, 7.5
#: Rounding must not move the score by more than the second of these at the first: 99% limits.
_CHECKED, _MOVED = np.array([-2.6, 0, 2.6]), 1e-4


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


def forest_rows(sources: Iterable[Distribution], count: int, level: float) -> Array:
    """Each source's limits and median. Too many are refused before any is worked out."""
    from confdist.display import plots

    if count > (most := plots._MOST_ROWS):
        raise ValueError(f"A forest plot holds at most {most} studies. Draw them in parts.")
    return np.array([plots.forest_row(H, level) for H in sources])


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

        It refers the least sum of their squared scores to χ² on k − 1 degrees of freedom. For
        normal sources that is Cochran's Q, and exact.
        """

        def agreement(x: Array) -> Array:
            with np.errstate(over="ignore"):
                scores = (x - self._means) / self._sds
                for row, member in self._others:
                    scores[row] = member._two_sided(x)
                return -(scores**2).sum(axis=0)

        if len(self._members) == 1:
            return 1.0
        centers = np.quantile(self._means, np.linspace(0, 1, 5))
        low, high = self._common
        x = np.concatenate([self._quantile(np.arange(-2.0, 3)), centers, [low / 2 + high / 2]])
        best = zoom_in(agreement, x.clip(low, high))
        return float(chdtrc(len(self._members) - 1, -agreement(np.array([best]))[0]))

    def spread(self, at: float) -> float:
        """The spread that the normal link would give, from those of the sources."""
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
        """Draw each source's median and interval above the combination's; return the axes.

        `exponentiate` turns log ratios into ratios. Squares grow with the squared weights.
        """
        from confdist.display import plots

        if labels is None:
            labels = [source.name for source in self.sources]
            if len(set(labels)) < len(labels) or "ψ" in labels:
                labels = [f"Source {number + 1}" for number in range(len(labels))]
        shown = [*self.sources, self]
        rows = forest_rows(shown, len(self.sources), level)
        # Where no value is excluded, the median means nothing.
        rows[(rows[:, ::2] == [H.support for H in shown]).all(axis=1), 1] = np.nan
        with np.errstate(over="ignore"):
            rows, log = (np.exp(rows), True) if exponentiate else (rows, self.log_axis)
        return plots.forest(
            list(labels),
            rows[:-1],
            {"Combined": rows[-1]},
            xlabel=f"exp({self.name})" if exponentiate else self.name,
            level=level,
            shares=(self.weights / self.weights.max()) ** 2,
            log=log,
            null=1 if log else 0 if np.nanmin(rows) < 0 < np.nanmax(rows) else None,
            ax=ax,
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
        from confdist.display import plots

        log = plots.wants_log(self, ax, log)
        if ax is None and len(self.sources) <= _MOST_SHOWN if sources is None else sources:
            x = plots.shared_points(self, self.sources, log) if x is None else x
            for source in self.sources:
                ax = plots.distribution(source, kind, ax, x, log, {"linestyle": "--"})
        return plots.distribution(self, kind, ax, x, log, {"label": "combined", **style})

    def _score(self, x: Array) -> Array:
        return self._in_batches(lambda part: self._merge(self._scores(part)), x)

    def _score_below(self, x: Array) -> Array:
        return self._merge(np.array([member._score_below(x) for member in self._members]))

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
        if self._link.name == "normal" and not self._others:
            pulls = (self._weights / self._weights.max() / self._sds)[:, 0]
            length = self.widening * np.hypot.reduce(self._weights[:, 0] / self._weights.max())
            return (pulls @ self._means[:, 0] + length * z) / pulls.sum()
        if any(self._link.vetoes) or z.all():
            return super()._quantile(z)
        # Under conflict, a bounded link is ½ to every digit over a long stretch. Take its middle.
        beside = _LEVEL * self.tolerance * np.array([-1, 1])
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
        shift = _STEP * slopes / np.where(steepest > 0, steepest, 1)
        before, after = (self._merge(scores + side * shift) for side in (-1, 1))
        with np.errstate(invalid="ignore"):
            return np.fmax((after - before) / (2 * _STEP) * steepest, 0)

    def _merge(self, scores: Array) -> Array:
        return self._link(scores, self._weights) / self.widening

    def _scores(self, x: Array) -> Array:
        """Each source's score, a row each."""
        with np.errstate(over="ignore"):
            scores = (x - self._means) / self._sds
        for row, member in self._others:
            scores[row] = member._score_within(x, self.support)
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
        if self.conflict >= _CONFLICT:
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
