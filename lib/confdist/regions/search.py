"""Find where a p-value function is highest, everywhere or within a hypothesis."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from scipy.optimize import NonlinearConstraint, minimize

from confdist._numerics.arrays import Array
from confdist.regions.geometry import Ellipsoid

_CLOUD = 200  # trial points for each guide and radius
_STEP = 1e-4  # in standard errors, for slopes
_SLACK = 1e-6  # in standard errors, how far outside a hypothesis still counts as in it


def highest(
    score: Callable[[Array], Array],
    guides: Sequence[Ellipsoid],
    smooth: bool,
    excess: Callable[[Array], Array] | None = None,
) -> tuple[Array, float]:
    """The point with the highest score, and that score, among those with `excess` ≤ 0.

    Conflict can give several peaks, so this climbs from the best of a fixed cloud of points
    around each guide. It uses slopes only if the score is `smooth`. The last guide sets the units.
    """
    frame = guides[-1]
    k = len(frame.center)
    violation = _in_standard_errors(excess, frame) if excess else lambda point: np.zeros(1)

    def allowed(points: Array) -> Array:
        return points[[violation(point).max() <= _SLACK for point in points]]

    def best_of(points: Array) -> tuple[Array, float]:
        scores = score(points)
        return points[scores.argmax()], float(scores.max())

    def cost(u: Array) -> Array:
        return -score(frame.place(u)).clip(-1e10, 40)

    def slope(u: Array) -> Array:
        return (cost(u + _STEP * np.eye(k)) - cost(u - _STEP * np.eye(k))) / (2 * _STEP)

    inside = [NonlinearConstraint(lambda u: violation(frame.place(u)), -np.inf, 0)]
    search = partial(minimize, cost, constraints=inside if excess else [])

    def climb(start: Array) -> Array:
        u = frame.whiten(start)
        if smooth:
            # The score is infinite at a source's centre, so begin just beside it.
            result = search(u + 0.01, jac=slope, method="SLSQP", options={"ftol": 1e-13})
            if result.success:
                return frame.place(result.x)
        radii = {"initial_tr_radius": 0.5, "final_tr_radius": 1e-5}
        return frame.place(search(u, method="COBYQA", options=radii).x)

    centers = allowed(np.array([guide.center for guide in guides]))
    if len(centers) and (found := best_of(centers))[1] == np.inf:
        return found

    cloud = np.random.default_rng(0).normal(size=(_CLOUD, k))
    cloud = np.vstack([np.zeros(k), cloud / 2, cloud * 2])
    starts: list[Array] = []
    for guide in guides:
        trials = allowed(guide.place(cloud))
        start = best_of(trials)[0] if len(trials) else guide.center
        if all(np.linalg.norm(frame.whitener @ (start - other)) > 0.5 for other in starts):
            starts.append(start)
    ends = allowed(np.array([*starts, *map(climb, starts)]))
    if not len(ends):
        raise ValueError(
            "No point that satisfies the hypothesis was found. Check function, low and high."
        )
    return best_of(ends)


def _in_standard_errors(
    excess: Callable[[Array], Array], frame: Ellipsoid
) -> Callable[[Array], Array]:
    """Rescale a hypothesis, so that its units do not decide what counts as satisfying it."""
    steps = frame.center + np.vstack([frame.root.T, -frame.root.T])
    change = np.abs([excess(step) - excess(frame.center) for step in steps])
    unit = np.fmax.reduce(change, axis=0)
    unit = np.where(unit > 0, unit, 1.0)
    return lambda point: excess(point) / unit
