"""A p-value function of several parameters, and the inference that follows from one."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr

from confdist._numerics.arrays import Array
from confdist.inputs.checks import check_numbers
from confdist_toolkit.regions.geometry import Ellipsoid
from confdist_toolkit.regions.region import Region
from confdist_toolkit.regions.search import Surface

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True)
class RegionTest:
    """The largest p-value within a hypothesis, and the point that has it.

    With a prior, `pvalue` tests the hypothesis and the prior together, and `data_pvalue` tests
    the hypothesis alone. That is None if there are no data.
    """

    pvalue: float
    point: Array
    data_pvalue: float | None
    has_prior: bool

    def __repr__(self) -> str:
        if not self.has_prior:
            return f"p = {self.pvalue:.3g} for the hypothesis"
        text = f"p = {self.pvalue:.3g} for the hypothesis and the prior together"
        if self.data_pvalue is None:
            return f"{text}, with no data"
        return f"{text}\np = {self.data_pvalue:.3g} for the hypothesis, from the data alone"


class PValueFunction(Surface):
    """For each point x, the p-value of the hypothesis that the parameters equal x.

    Call it with coordinates on the last axis. Like a distribution, it is held as a normal score.
    `data` is the same function without its priors: itself if it has none, and None for a prior.

    >>> from confdist_toolkit.regions import wald
    >>> p = wald([2, 0], np.eye(2))
    >>> p([[2, 0], [0, 0]]).round(3).tolist()
    [1.0, 0.135]
    """

    def __init__(
        self,
        score: Callable[[Array], Array],
        guides: Sequence[Ellipsoid],
        method: str,
        *,
        smooth: bool = False,
        has_estimate: bool = True,
    ) -> None:
        super().__init__(score, guides, smooth)
        self.method, self.has_estimate = method, has_estimate
        self.data: PValueFunction | None = self

    def __call__(self, points: ArrayLike) -> Any:
        """The p-value at each point."""
        return ndtr(self.score(points))

    def estimate(self) -> Array:
        """The point with the largest p-value."""
        if not self.has_estimate:
            raise ValueError(
                "This link gives a p-value of 1 at the centre of every source, so no one point "
                "is best. For an estimate, combine with link='fisher'."
            )
        point, score = self.peak
        if score == -np.inf:
            raise ValueError("The p-value is 0 everywhere tried: the sources exclude each other.")
        return point.copy()

    def region(self, level: float = 0.95) -> Region:
        """The points with a p-value of at least 1 − level. There may be none."""
        return Region(self, level, self.has_estimate)

    def test(
        self,
        function: Callable[[Array], ArrayLike] | None = None,
        *,
        low: ArrayLike = -np.inf,
        high: ArrayLike = np.inf,
    ) -> RegionTest:
        """Test that low ≤ function(parameters) ≤ high, by the largest p-value there.

        It rejects at level α exactly when the 1 − α region misses the hypothesis. With a prior
        it rejects a true hypothesis too, if the prior finds that unlikely; so the answer also has
        the data's own p-value. `function` takes one vector, and returns one number or several.
        Without it, the limits apply to the parameters themselves. Equal limits test an equality.

        >>> from confdist_toolkit.regions import wald
        >>> same = wald([2, 0], np.eye(2)).test(lambda x: x[0] - x[1], low=0, high=0)
        >>> round(same.pvalue, 3), same.point.round(3).tolist()
        (0.368, [1.0, 1.0])
        """

        def values(point: Array) -> Array:
            with np.errstate(all="ignore"):
                return check_numbers("function", function(point) if function else point).ravel()

        size = len(values(self.guides[-1].center))
        limits = [check_numbers("low", low).ravel(), check_numbers("high", high).ravel()]
        if any(len(limit) not in (1, size) for limit in limits):
            raise ValueError(f"low and high must each be one number, or a list of {size}.")
        floor, ceiling = (np.broadcast_to(limit, size) for limit in limits)
        if not ((floor <= ceiling) & (floor < np.inf) & (ceiling > -np.inf)).all():
            raise ValueError("No value lies between low and high. Check their order.")
        binding = np.isfinite(np.r_[floor, ceiling])
        if not binding.any():
            raise ValueError("The hypothesis excludes nothing. Give low, high or both.")

        def excess(point: Array) -> Array:
            value = values(point)
            return np.concatenate([floor - value, value - ceiling])[binding]

        point, score = self._highest(excess)
        pvalue = float(ndtr(score))
        if self.data is self:
            return RegionTest(pvalue, point, pvalue, has_prior=False)
        own = None if self.data is None else float(ndtr(self.data._highest(excess)[1]))
        return RegionTest(pvalue, point, own, has_prior=True)

    def plot(
        self,
        levels: float | Sequence[float] = (0.5, 0.95),
        *,
        ax: Axes | None = None,
        names: Sequence[str] = ("θ₁", "θ₂"),
        label: str | None = None,
        **style: Any,
    ) -> Axes:
        """Draw the outline of each level's region for two parameters, and return the axes.

        The legend says which regions are empty. Other keywords go to matplotlib's `plot`.
        """
        from confdist.display import plots  # matplotlib is slow to load

        regions = [self.region(level) for level in sorted(np.ravel(levels), reverse=True)]
        if not regions or len(names) != 2:
            raise ValueError("A plot needs at least one level, and two names for its axes.")
        shown = [f"{100 * region.level:g}%" + " is empty" * region.empty for region in regions]
        style["label"] = plots.literal(f"{label or self.method} ({', '.join(reversed(shown))})")
        style["xlabel"], style["ylabel"] = map(plots.literal, names)
        gap = np.full((1, 2), np.nan)
        for region in regions:  # the inner ones fainter, under the outer one's legend entry
            points = np.vstack([gap, *(np.vstack([curve, gap]) for curve in region.outline())])
            ax = plots.draw(*points.T, ax=ax, **style)
            style = {"alpha": 0.5, **style, "color": ax.lines[-1].get_color(), "label": None}
        assert ax is not None
        ax.legend()
        return ax

    def __repr__(self) -> str:
        return f"P-value function of {self.dimension} parameters, from {self.method}"
