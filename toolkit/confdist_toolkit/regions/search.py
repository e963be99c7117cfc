"""Find where a p-value function is highest, everywhere or within a hypothesis."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import NonlinearConstraint, minimize

from confdist._numerics.arrays import Array, quietly
from confdist_toolkit.regions.geometry import Ellipsoid, as_points

#: How far a point breaks each limit of a hypothesis: at most 0 inside it.
Excess = Callable[[Array], Array]

# Lengths are in standard errors.
_TRIALS = 200  # at each of two radii around a guide: enough to find the top steps of a staircase
_STEP = 1e-4  # for slopes
_NUDGE = 0.01  # off a source's centre, where the score is infinite
_SLACK = 1e-6  # so far outside a hypothesis still counts as in it
_SAME_START = 0.5  # nearer starts than this climb the same hill
_SCORE_RANGE = (-1e10, 40)  # optimisers need finite values, and Φ(40) is 1 to every digit
_BY_SLOPES = {"method": "SLSQP", "options": {"ftol": 1e-13}}
_BY_VALUES = {"method": "COBYQA", "options": {"initial_tr_radius": 0.5, "final_tr_radius": 1e-5}}


class Surface:
    """A normal score at each point, with a guide to each of its hills.

    The last of the `guides` describes the whole. Searches use slopes only if it is `smooth`.
    """

    def __init__(
        self, score: Callable[[Array], Array], guides: Sequence[Ellipsoid], smooth: bool
    ) -> None:
        self._score, self.guides, self.smooth = score, list(guides), smooth
        self.dimension = len(guides[0].center)

    def score(self, points: ArrayLike) -> Any:
        """Φ⁻¹ of the p-value, which stays finite where the p-value underflows."""
        at = as_points(points, self.dimension)
        return self._score(at.reshape(-1, self.dimension)).reshape(at.shape[:-1])[()]

    @cached_property
    def peak(self) -> tuple[Array, float]:
        """A point with the largest p-value, and its score."""
        return self._highest(lambda point: np.array([-1.0]))

    @quietly
    def _highest(self, excess: Excess) -> tuple[Array, float]:
        """The best of the tops of all the hills, each climbed in its own guide's units."""
        ends = np.array([end for guide in self.guides for end in self._climb(guide, excess)])
        if not len(ends):
            raise ValueError(
                "No point that satisfies the hypothesis was found. Check function, low and high."
            )
        scores = self.score(ends)
        return ends[scores.argmax()], float(scores.max())

    def _climb(self, guide: Ellipsoid, excess: Excess) -> list[Array]:
        """Points of the hypothesis that are highest on this guide's hill."""
        axes = np.eye(self.dimension)
        violation = _in_standard_errors(excess, guide)
        inside = NonlinearConstraint(violation, -np.inf, 0)

        def allowed(points: list[Array]) -> list[Array]:
            return [u for u in points if violation(u).max() <= _SLACK]

        def cost(u: Array) -> Array:
            return -self.score(guide.place(u)).clip(*_SCORE_RANGE)

        def slope(u: Array) -> Array:
            return (cost(u + _STEP * axes) - cost(u - _STEP * axes)) / (2 * _STEP)

        def nearest(u: Array) -> Array:
            # Not quite to the centre, where a hypothesis about a ratio may have no meaning.
            aim, start = _NUDGE * u, u if np.isfinite(gaps[0]) else _NUDGE * u
            return minimize(
                lambda v: (np.square(v - aim).sum(), 2 * (v - aim)),
                start,
                jac=True,
                constraints=inside,
            ).x

        def top(u: Array) -> Array:
            if self.smooth:
                result = minimize(cost, u + _NUDGE, jac=slope, constraints=inside, **_BY_SLOPES)
                if result.success:
                    return result.x
            return minimize(cost, u, constraints=inside, **_BY_VALUES).x

        cloud = np.random.default_rng(0).normal(size=(_TRIALS, self.dimension))
        cloud = np.vstack([np.zeros(self.dimension), cloud / 2, cloud * 2])
        gaps = np.array([violation(u).max() for u in cloud])
        trials = cloud[gaps <= _SLACK]
        seeds = [trials[cost(trials).argmin()]] if len(trials) else []
        if seeds and self.score(guide.place(seeds[0])) == np.inf:
            return [guide.place(seeds[0])]
        if not gaps[0] <= _SLACK:
            # A hill is highest where the hypothesis comes nearest to its centre. One that is
            # curved, in pieces or undefined there can do so anywhere, so look from every side.
            seeds += allowed([nearest(u) for u in (*axes, *-axes, cloud[gaps.argsort()[0]])])
        starts: list[Array] = []
        for seed in seeds:
            if all(np.linalg.norm(seed - other) > _SAME_START for other in starts):
                starts.append(seed)
        return [guide.place(u) for u in allowed([*seeds, *map(top, starts)])]


def _in_standard_errors(excess: Excess, guide: Ellipsoid) -> Excess:
    """A hypothesis in a guide's coordinates, rescaled so that its own units do not matter."""
    steps = guide.center + np.vstack([guide.root.T, -guide.root.T])
    unit = np.fmax.reduce(np.abs([excess(step) - excess(guide.center) for step in steps]), axis=0)
    unit = np.where(unit > 0, unit, 1.0)
    return lambda u: excess(guide.place(u)) / unit
