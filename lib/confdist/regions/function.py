"""A p-value function of several parameters, and the inference that follows from one."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr

from confdist._numerics.arrays import Array
from confdist.checks import check_numbers
from confdist.regions.geometry import Ellipsoid, as_points
from confdist.regions.region import Region
from confdist.regions.search import highest

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class RegionTest(NamedTuple):
    """The largest p-value within a hypothesis, and the point that has it."""

    pvalue: float
    point: Array


class PValueFunction:
    """For each point x, the p-value of the hypothesis that the parameters equal x.

    Call it with coordinates on the last axis. Like a distribution, it is held as a normal score.
    `guides` tell searches where to look, the best one last, and `smooth` lets them use slopes.

    >>> from confdist.regions import wald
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
        self._score, self.guides, self.method = score, list(guides), method
        self.smooth, self.has_estimate = smooth, has_estimate
        self.dimension = len(guides[0].center)

    def __call__(self, points: ArrayLike) -> Any:
        """The p-value at each point."""
        return ndtr(self.score(points))

    def score(self, points: ArrayLike) -> Any:
        """Φ⁻¹ of the p-value, which stays finite where the p-value underflows."""
        at = as_points(points, self.dimension)
        return self._score(at.reshape(-1, self.dimension)).reshape(at.shape[:-1])[()]

    @cached_property
    def peak(self) -> tuple[Array, float]:
        """A point with the largest p-value, and its score."""
        return highest(self.score, self.guides, self.smooth)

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
        return Region(self, level)

    def test(
        self,
        function: Callable[[Array], ArrayLike] | None = None,
        *,
        low: ArrayLike = -np.inf,
        high: ArrayLike = np.inf,
    ) -> RegionTest:
        """Test that low ≤ function(parameters) ≤ high, by the largest p-value there.

        It rejects at level α exactly when the 1 − α region misses the hypothesis, and so is
        conservative. `function` takes one vector, and returns one number or several. Without
        it, the limits apply to the parameters themselves. Equal limits test an equality.

        >>> from confdist.regions import wald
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

        point, score = highest(self.score, self.guides, self.smooth, excess)
        return RegionTest(float(ndtr(score)), point)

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
        from confdist.regions.contours import draw

        regions = [self.region(level) for level in sorted(np.ravel(levels), reverse=True)]
        return draw(regions, ax, names, label or self.method, style)

    def __repr__(self) -> str:
        return f"P-value function of {self.dimension} parameters, from {self.method}"
