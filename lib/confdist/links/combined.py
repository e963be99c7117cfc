"""The result of `combine`: a distribution that remembers its sources."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import chdtrc

from confdist._numerics.arrays import Array, blocks
from confdist._numerics.functionals import grid_search
from confdist._numerics.tolerances import FINE_STEP, TINY
from confdist.core.distribution import Distribution
from confdist.core.special_cases import fill
from confdist.display.formatting import Table
from confdist.extras import from_toolkit
from confdist.inputs.checks import check_flag
from confdist.links.recipe import Link
from confdist.sources.parametric import Normal
from confdist.sources.priors import gathered_notes
from confdist.tuning import CONFLICT_LEVEL

if TYPE_CHECKING:
    from matplotlib.axes import Axes

#: The most weights that a display lists, and the most sources that a plot draws by default.
_MOST_SHOWN = 6
#: H counts as flat at ½ where its score is within this many tolerances of 0.
_FLAT = 100
#: Between these scores, a probability keeps two digits of its distance from 0 and from 1.
_SAFE = -37, 7.5
#: The scores of the median and the 99% limits, and the most that rounding may change them.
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
