"""A confidence region: the points whose p-value reaches 1 − level."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr, ndtri

from confdist._numerics.arrays import Array
from confdist.inputs.checks import check_level
from confdist_toolkit.regions.search import Surface

_GRID = 101  # points along each side of a box: areas are then good to about 0.5%
_SMALLEST, _LARGEST = 1e-3, 1e4  # the reach of a box, in standard errors
_GROWTH = 0.3  # of a box's width, at each side that the region crosses
_CLIFF = 10  # scores are cut off so far from the threshold, since contours need finite heights


class Region:
    """A confidence region. It can be empty, in pieces, or unbounded.

    >>> from confdist_toolkit.regions import wald
    >>> region = wald([0, 0], np.eye(2)).region(0.95)
    >>> region
    95% region around (0, 0)
    >>> [1, 2] in region, round(region.area(), 1)
    (True, 18.8)
    """

    def __init__(self, function: Surface, level: float, has_estimate: bool) -> None:
        self.function, self.level, self._has_estimate = function, check_level(level), has_estimate
        self._threshold = -ndtri(self.level)

    @property
    def empty(self) -> bool:
        """Whether every point is rejected, as happens when the sources conflict."""
        return bool(self.function.peak[1] < self._threshold)

    def contains(self, points: ArrayLike) -> Any:
        """Whether each point is in the region."""
        return self.function.score(points) >= self._threshold

    def __contains__(self, point: ArrayLike) -> bool:
        return bool(self.contains(point))

    def outline(self) -> list[Array]:
        """For two parameters, the boundary as closed curves, each a table of points."""
        if self.function.dimension != 2:
            raise ValueError(
                f"Outlines, areas and plots need two parameters, not {self.function.dimension}. "
                "Use contains or test instead."
            )
        return [] if self.empty else [curve.copy() for curve in self._curves]

    def area(self) -> float:
        """For two parameters, the area within the outline."""
        # The shoelace formula. Holes run the other way round, and so subtract.
        shifted = ((curve - curve[0]).T for curve in self.outline())
        return abs(float(sum(x[:-1] @ y[1:] - x[1:] @ y[:-1] for x, y in shifted))) / 2

    @cached_property
    def _curves(self) -> list[Array]:
        from contourpy import contour_generator

        frame = self.function.guides[-1]
        curves: list[Any] = []
        for low, high in self._boxes():
            u, v = np.linspace(low, high, _GRID).T
            scores = self.function.score(frame.place(np.stack(np.meshgrid(u, v), axis=-1)))
            height = (scores - self._threshold).clip(-_CLIFF, _CLIFF)
            # A rim outside the region closes every curve.
            height[[0, -1]] = height[:, [0, -1]] = -_CLIFF
            curves += contour_generator(u, v, height).lines(0)
        return [frame.place(curve) for curve in curves]

    def _boxes(self) -> list[Array]:
        """Disjoint boxes, in the last guide's coordinates, that hold the region's pieces."""
        frame = self.function.guides[-1]
        seeds = np.array([self.function.peak[0], *(guide.center for guide in self.function.guides)])
        boxes: list[Array] = []
        for seed in frame.whiten(seeds[self.contains(seeds)]):
            box = self._box_around(seed)
            while touching := [other for other in boxes if _overlap(box, other)]:
                boxes = [other for other in boxes if not _overlap(box, other)]
                corners = np.vstack([box, *touching])
                box = np.array([corners.min(axis=0), corners.max(axis=0)])
            boxes.append(box)
        return boxes

    def _box_around(self, seed: Array) -> Array:
        """Push out each side of a tiny box, for as long as the region crosses it."""
        frame = self.function.guides[-1]
        box = np.array([seed - _SMALLEST, seed + _SMALLEST])
        while np.abs(box - seed).max() < _LARGEST:
            grid = np.stack(np.meshgrid(*np.linspace(box[0], box[1], _GRID).T), axis=-1)
            sides = np.array([[grid[:, 0], grid[0]], [grid[:, -1], grid[-1]]])
            crossed = self.contains(frame.place(sides)).any(axis=-1)
            if not crossed.any():
                return box
            box += crossed * np.outer([-_GROWTH, _GROWTH], box[1] - box[0])
        raise ValueError(
            f"The {100 * self.level:g}% region is unbounded, or too large to outline. "
            "Use a lower level, or, for a prior given by draws, more draws."
        )

    def __repr__(self) -> str:
        point, score = self.function.peak
        title = f"{100 * self.level:g}% region"
        if self.empty:
            return f"{title}: empty. The sources conflict; no p-value exceeds {ndtr(score):.2g}."
        if not self._has_estimate:
            return f"{title}, which holds the centre of every source"
        return f"{title} around ({', '.join(f'{value:z.4g}' for value in point)})"


def _overlap(one: Array, other: Array) -> bool:
    return bool((one[0] <= other[1]).all() and (other[0] <= one[1]).all())
