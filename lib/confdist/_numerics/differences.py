"""Finite differences, with all the points of a stencil evaluated in one call.

This stands in for `scipy.differentiate`, whose Hessian takes 576 points or more at p = 8,
against 89. A function here maps points of shape (rows, points, p) to values of shape
(rows, points, ...). The weights are the usual ones of fourth order (Fornberg 1988).
"""

from functools import cache

import numpy as np

from confdist._numerics.arrays import Array, Function

#: The usual step, in coordinates where a standard error is about 1, and one for a function that
#: may bend sharply.
STEP, SHORT_STEP = 0.004, 0.001


class Stencil:
    """The centre, then pairs ±v for v = eᵢ and 2eᵢ, and for curvatures eᵢ + eⱼ and twice that.

    `order` is 1 for slopes alone, or else the order of accuracy of mixed derivatives, 2 or 4.
    A `short` stencil of order 2 leaves out 2eᵢ, and suits a short step on a well-scaled function.
    """

    def __init__(self, size: int, order: int, short: bool = False) -> None:
        axes, (i, j) = np.eye(size), np.triu_indices(size, 1)
        across, doubled = axes[i] + axes[j], 2 * axes[: size * (not short)]
        moves = np.vstack([axes, doubled, *[across, 2 * across][: order // 2]])
        self.points = np.vstack([np.zeros(size), np.hstack([moves, -moves]).reshape(-1, size)])
        self._slopes = np.kron(6 * axes if short else np.hstack([8 * axes, -axes]), [1, -1]) / 12
        if order > 1:
            near, far, near_across, far_across = np.split(
                np.eye(len(moves)), np.cumsum([size, len(doubled), len(i)])
            )
            mixed = near_across - near[i] - near[j]
            if order == 4:
                mixed = (16 * mixed - (far_across - far[i] - far[j])) / 12
            bends = np.empty((size, size, len(moves)))
            bends[i, j] = bends[j, i] = mixed / 2
            bends[range(size), range(size)] = near if short else (16 * near - far) / 12
            self._curvatures = bends.repeat(2, axis=2)

    def slopes(self, values: Array, step: float = STEP) -> Array:
        """First derivatives, along the second axis, from the values at `step * points`."""
        return _weigh(self._slopes / step, values)

    def curvatures(self, values: Array, step: float = STEP) -> Array:
        """Second derivatives, along the second and third axes."""
        return _weigh(self._curvatures, values) / step**2


stencil = cache(Stencil)


def first_derivatives(f: Function, theta: Array, step: float = STEP) -> tuple[Array, Array]:
    """The value, and its derivatives along a new second axis."""
    rule = stencil(theta.shape[1], 1)
    values = f(theta[:, None] + rule.points * step)
    return values[:, 0], rule.slopes(values, step)


def second_derivatives(f: Function, theta: Array, step: float = STEP) -> tuple[Array, Array, Array]:
    """The value, with its first and second derivatives along new axes after the first."""
    rule = stencil(theta.shape[1], 2)
    values = f(theta[:, None] + rule.points * step)
    return values[:, 0], rule.slopes(values, step), rule.curvatures(values, step)


def _weigh(weights: Array, values: Array) -> Array:
    *shape, count = weights.shape
    rises = values[:, 1 : count + 1] - values[:, :1]
    sums = weights.reshape(-1, count) @ rises.reshape(*rises.shape[:2], values[:1, 0].size)
    return sums.reshape(len(values), *shape, *values.shape[2:])
