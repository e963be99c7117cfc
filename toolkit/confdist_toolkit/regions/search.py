"""Find where a p-value function is highest, everywhere or within a hypothesis."""

import numpy as np
from scipy.optimize import NonlinearConstraint, minimize

from confdist._numerics.arrays import Array, Function, quietly
from confdist_toolkit.regions.geometry import Ellipsoid

# Lengths are in standard errors.
_STEP = 1e-4  # for slopes
_NUDGE = 0.01  # off a source's centre, where the score is infinite
_SLACK = 1e-6  # so far outside a hypothesis still counts as in it
_BY_SLOPES = {"method": "SLSQP", "options": {"ftol": 1e-13}}
_BY_VALUES = {"method": "COBYQA", "options": {"initial_tr_radius": 0.5, "final_tr_radius": 1e-5}}


@quietly
def highest(score: Function, guides: list[Ellipsoid], excess: Function, smooth: bool) -> Array:
    """The point with the highest score among those with no `excess` above 0.

    Each of the `guides` marks a place to search, and gives the search its units. Derivatives
    are used only if the score is `smooth`.
    """
    ends = np.array([end for guide in guides for end in _maximise(score, guide, excess, smooth)])
    if not len(ends):
        raise ValueError("No point was found within the hypothesis. Check function, low and high.")
    return ends[score(ends).argmax()]


def _maximise(score: Function, guide: Ellipsoid, excess: Function, smooth: bool) -> list[Array]:
    """Points of the hypothesis that are local maxima near this guide."""
    size = len(guide.center)
    sides = np.vstack([np.eye(size), -np.eye(size)])
    unit = np.fmax.reduce([np.abs(excess(x) - excess(guide.center)) for x in guide.place(sides)])

    def violation(u: Array) -> Array:
        # In standard errors, so that the hypothesis's own units do not matter.
        return excess(guide.place(u)) / np.where(unit > 0, unit, 1.0)

    inside = NonlinearConstraint(violation, -np.inf, 0)

    def allowed(points: list[Array]) -> list[Array]:
        return [u for u in points if violation(u).max() <= _SLACK]

    def cost(u: Array) -> Array:
        # Optimisers need finite values, and Φ(40) is 1 to every digit.
        return -score(guide.place(u)).clip(-1e10, 40)

    def slope(u: Array) -> Array:
        return np.subtract(*np.split(cost(u + _STEP * sides), 2)) / (2 * _STEP)

    def nearest(u: Array) -> Array:
        # Not quite to the centre, where a hypothesis about a ratio may have no meaning.
        aim, start = _NUDGE * u, u if np.isfinite(gaps[0]) else _NUDGE * u
        return minimize(lambda v: np.square(v - aim).sum(), start, constraints=inside).x

    def top(u: Array) -> Array:
        if smooth:
            result = minimize(cost, u + _NUDGE, jac=slope, constraints=inside, **_BY_SLOPES)
            if result.success:
                return result.x
        return minimize(cost, u, constraints=inside, **_BY_VALUES).x

    # Random trials at two radii find the maximum even of a step function.
    cloud = np.random.default_rng(0).normal(size=(200, size))
    cloud = np.vstack([np.zeros(size), cloud / 2, cloud * 2])
    gaps = np.array([violation(u).max() for u in cloud])
    trials = cloud[gaps <= _SLACK]
    seeds = [trials[cost(trials).argmin()]] if len(trials) else []
    if seeds and score(guide.place(seeds[0])) == np.inf:
        return [guide.place(seeds[0])]
    if not gaps[0] <= _SLACK:
        # The score is highest where the hypothesis comes nearest to the centre. If it is curved,
        # in pieces or undefined there, that can be anywhere, so look from every side.
        seeds += allowed([nearest(u) for u in (*sides, cloud[gaps.argsort()[0]])])
    # Starts within half a standard error lead to the same maximum.
    apart = [u for i, u in enumerate(seeds) if all(np.linalg.norm(u - v) > 0.5 for v in seeds[:i])]
    return [guide.place(u) for u in allowed([*seeds, *map(top, apart)])]
