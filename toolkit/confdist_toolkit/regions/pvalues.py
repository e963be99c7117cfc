"""A p-value function of several parameters, with its confidence regions and its tests."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import InitVar, dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr, ndtri

from confdist._numerics.arrays import Array, Function, quietly
from confdist.inputs.checks import check_level, check_numbers
from confdist_toolkit.regions.geometry import Ellipsoid, as_points
from confdist_toolkit.regions.search import highest

if TYPE_CHECKING:
    from matplotlib.axes import Axes
_GRID = 101  # points along each side of a box: areas are then good to about 0.5%
_SMALLEST, _LARGEST = 1e-3, 1e4  # the reach of a box, in standard errors
_GROWTH = 0.3  # of a box's width, at each side that the region crosses
_CLIP = 10  # scores are clipped this far from the threshold, since contours need finite heights


@dataclass(frozen=True)
class RegionTest:
    """The result of `PValueFunction.test`.

    Attributes
    ----------
    pvalue : float
        The largest p-value within the hypothesis. With a prior, it tests the two together.
    point : ndarray
        The point that has that p-value.
    data_pvalue : float or None
        The p-value of the hypothesis from the data alone, or None if there are no data.
    has_prior : bool
        Whether any source is a prior.

    Examples
    --------
    >>> from confdist import regions
    >>> regions.wald([2, 0], np.eye(2)).test(high=[0, 0])
    p = 0.135 for the hypothesis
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


@dataclass(eq=False)
class PValueFunction:
    """For each point x, the p-value of the hypothesis that the parameters equal x.

    `wald`, `centrality`, `combine` and the like make one. Call it on points, with their
    coordinates on the last axis.

    Attributes
    ----------
    dimension : int
        The number of parameters.
    method : str
        Where it comes from.
    data : PValueFunction or None
        The same function without its priors: itself if it has none, and None for a prior.
    guides : list of Ellipsoid
        A rough centre and covariance for each source, which tell searches where to look. The last
        describes the whole function.

    Examples
    --------
    >>> from confdist import regions
    >>> p = regions.wald([2, 0], np.eye(2))
    >>> p([[2, 0], [0, 0]]).round(3).tolist()
    [1.0, 0.135]
    >>> print(f"{p.score([50, 0]):.1f}")
    -47.9
    >>> p.estimate().tolist()
    [2.0, 0.0]
    >>> p.region(0.9)
    90% region around (2, 0)
    """

    _score: Function
    guides: list[Ellipsoid]
    method: str
    smooth: bool = False
    has_estimate: bool = True
    is_prior: InitVar[bool] = False

    def __post_init__(self, is_prior: bool) -> None:
        self.dimension = len(self.guides[0].center)
        self.data: PValueFunction | None = None if is_prior else self

    def __call__(self, points: ArrayLike) -> Any:
        """The p-value at each point."""
        return ndtr(self.score(points))

    def score(self, points: ArrayLike) -> Any:
        """Φ⁻¹ of the p-value, which stays finite where the p-value underflows.

        Parameters
        ----------
        points : array_like
            Coordinates on the last axis.

        Returns
        -------
        float or ndarray
            A normal score for each point.
        """
        at = as_points(points, self.dimension)
        return self._score(at.reshape(-1, self.dimension)).reshape(at.shape[:-1])[()]

    def estimate(self) -> Array:
        """The point with the largest p-value.

        Returns
        -------
        ndarray
            A value for each parameter.

        Raises
        ------
        ValueError
            After combining with the normal or Laplace link, which has no one best point.
        """
        if not self.has_estimate:
            raise ValueError(
                "This link gives a p-value of 1 at the centre of every source, so no one point "
                "is best. For an estimate, combine with link='fisher'."
            )
        point, score = self._peak
        if score == -np.inf:
            raise ValueError("The p-value is 0 everywhere tried: the sources exclude each other.")
        return point.copy()

    def region(self, level: float = 0.95) -> Region:
        """The confidence region: all points with a p-value of at least 1 − level.

        Parameters
        ----------
        level : float
            The confidence level, between 0 and 1.

        Returns
        -------
        Region
            It is empty if no point is compatible with every source.
        """
        return Region(self, level)

    def test(
        self,
        function: Callable[[Array], ArrayLike] | None = None,
        *,
        low: ArrayLike = -np.inf,
        high: ArrayLike = np.inf,
    ) -> RegionTest:
        """Test that low ≤ function(parameters) ≤ high, by the largest p-value there.

        It rejects at level α exactly when the 1 − α region misses the hypothesis. With a prior it
        also rejects a true hypothesis that the prior finds unlikely, so the result has the data's
        own p-value too.

        Parameters
        ----------
        function : callable, optional
            From one vector of parameters to one number or several. Without it, the limits apply
            to the parameters themselves.
        low, high : float or array_like
            The limits. Equal limits test an equality.

        Returns
        -------
        RegionTest
            The p-value, and the point that has it.

        Examples
        --------
        >>> from confdist import regions
        >>> same = regions.wald([2, 0], np.eye(2)).test(lambda x: x[0] - x[1], low=0, high=0)
        >>> round(same.pvalue, 3), same.point.round(3).tolist()
        (0.368, [1.0, 1.0])
        """

        @quietly
        def values(point: Array) -> Array:
            return check_numbers("function", function(point) if function else point).ravel()

        size = len(values(self.guides[-1].center))
        floor, ceiling = check_numbers("low", low).ravel(), check_numbers("high", high).ravel()
        if not {len(floor), len(ceiling)} <= {1, size}:
            raise ValueError(f"low and high must each be one number, or a list of {size}.")
        if not ((floor <= ceiling) & (floor < np.inf) & (ceiling > -np.inf)).all():
            raise ValueError("No value lies between low and high. Check their order.")
        binding = np.isfinite(np.append(np.resize(floor, size), np.resize(ceiling, size)))
        if not binding.any():
            raise ValueError("The hypothesis excludes nothing. Give low, high or both.")

        def excess(point: Array) -> Array:
            value = values(point)
            return np.concatenate([floor - value, value - ceiling])[binding]

        point, score = self._highest(excess)
        own = self.data._highest(excess)[1] if self.data and self.data is not self else score
        data_pvalue = float(ndtr(own)) if self.data else None
        return RegionTest(float(ndtr(score)), point, data_pvalue, has_prior=self.data is not self)

    def plot(
        self,
        levels: float | Sequence[float] = (0.5, 0.95),
        *,
        ax: Axes | None = None,
        names: Sequence[str] = ("θ₁", "θ₂"),
        label: str | None = None,
        **style: Any,
    ) -> Axes:
        """Draw the outlines of regions for two parameters. The legend says which are empty.

        Parameters
        ----------
        levels : float or sequence of float
            The confidence levels.
        ax : matplotlib Axes, optional
            Where to draw.
        names : pair of str
            The labels of the axes.
        label : str, optional
            The entry in the legend.
        **style
            Passed to matplotlib's `plot`.

        Returns
        -------
        matplotlib Axes
            The axes drawn on.

        Examples
        --------
        >>> from matplotlib.figure import Figure
        >>> from confdist import regions
        >>> ax = regions.wald([2, 0], np.eye(2)).plot([0.5, 0.95], ax=Figure().subplots())
        """
        from confdist_toolkit import plots  # matplotlib is slow to load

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

    @cached_property
    def _peak(self) -> tuple[Array, float]:
        return self._highest(lambda point: np.array([-1.0]))

    def _highest(self, excess: Function) -> tuple[Array, float]:
        point = highest(self.score, self.guides, excess, self.smooth)
        return point, float(self.score(point))

    def __repr__(self) -> str:
        return f"P-value function of {self.dimension} parameters, from {self.method}"


class Region:
    """The result of `PValueFunction.region`. It can be empty, in pieces, or unbounded.

    Attributes
    ----------
    function : PValueFunction
        The region holds the points where this is at least 1 − level.
    level : float
        The confidence level.

    Examples
    --------
    >>> from confdist import regions
    >>> region = regions.wald([0, 0], np.eye(2)).region(0.95)
    >>> [1, 2] in region, region.empty
    (True, False)
    >>> region.contains([[1, 2], [2, 2]]).tolist()
    [True, False]
    >>> len(region.outline()), round(region.area(), 1)
    (1, 18.8)
    """

    def __init__(self, function: PValueFunction, level: float) -> None:
        self.function, self.level = function, check_level(level)
        self._threshold = -ndtri(self.level)

    @property
    def empty(self) -> bool:
        """Whether every point is rejected, as happens when the sources conflict."""
        return bool(self.function._peak[1] < self._threshold)

    def contains(self, points: ArrayLike) -> Any:
        """Whether points are in the region.

        Parameters
        ----------
        points : array_like
            Coordinates on the last axis.

        Returns
        -------
        bool or ndarray
            A truth value for each point.
        """
        return self.function.score(points) >= self._threshold

    def __contains__(self, point: ArrayLike) -> bool:
        return bool(self.contains(point))

    def outline(self) -> list[Array]:
        """The boundary of a bounded region for two parameters.

        It comes from a 101 × 101 grid around each piece that holds the estimate or the centre of
        a source.

        Returns
        -------
        list of ndarray
            Closed curves, each with a row for each point.
        """
        if self.function.dimension != 2:
            raise ValueError(
                f"Outlines, areas and plots need two parameters, not {self.function.dimension}. "
                "Use contains or test instead."
            )
        from contourpy import contour_generator

        frame, (peak, _) = self.function.guides[-1], self.function._peak
        seeds = np.array([peak, *(guide.center for guide in self.function.guides)])
        boxes: list[Array] = []
        curves: list[Any] = []

        def is_new(point: Any) -> bool:
            # The region crosses no side of a box, so each piece is wholly in it or wholly out.
            return not any(((low <= point) & (point <= high)).all() for low, high in boxes)

        for seed in filter(is_new, frame.whiten(seeds[self.contains(seeds)])):
            grid = self._grid_around(seed, frame)
            height = (self.function.score(frame.place(grid)) - self._threshold).clip(-_CLIP, _CLIP)
            lines = contour_generator(grid[..., 0], grid[..., 1], height).lines(0)
            curves += [frame.place(line) for line in map(np.asarray, lines) if is_new(line[0])]
            boxes.append(grid[[0, -1], [0, -1]])
        return curves

    def area(self) -> float:
        """The area within the `outline`, for two parameters.

        Returns
        -------
        float
            For a smooth region it is good to about 0.5%.
        """
        # The shoelace formula. Holes run the other way round, and so subtract.
        shifted = ((curve - curve[0]).T for curve in self.outline())
        return abs(float(sum(x[:-1] @ y[1:] - x[1:] @ y[:-1] for x, y in shifted))) / 2

    def _grid_around(self, seed: Array, frame: Ellipsoid) -> Array:
        """Push out each side of a tiny grid in this frame, for as long as the region crosses it."""
        box = np.array([seed - _SMALLEST, seed + _SMALLEST])
        while np.abs(box - seed).max() < _LARGEST:
            grid = np.stack(np.meshgrid(*np.linspace(box[0], box[1], _GRID).T), axis=-1)
            sides = np.array([[grid[:, 0], grid[0]], [grid[:, -1], grid[-1]]])
            crossed = self.contains(frame.place(sides)).any(axis=-1)
            if not crossed.any():
                return grid
            box += crossed * np.outer([-_GROWTH, _GROWTH], box[1] - box[0])
        raise ValueError(
            f"The {100 * self.level:g}% region is unbounded, or too large to outline. "
            "Use a lower level, or, for a prior given by draws, more draws."
        )

    def __repr__(self) -> str:
        point, score = self.function._peak
        title = f"{100 * self.level:g}% region"
        if self.empty:
            return f"{title}: empty. The sources conflict; no p-value exceeds {ndtr(score):.2g}."
        if not self.function.has_estimate:
            return f"{title}, which holds the centre of every source"
        return f"{title} around ({', '.join(f'{value:z.4g}' for value in point)})"
