"""Finite differences, with all the points of a stencil evaluated in one call.

This stands in for `scipy.differentiate`, whose Hessian takes 576 points or more at p = 8,
against 89. A function here maps points of shape (rows, points, p) to values of shape
(rows, points, ...). The weights are the usual ones of fourth order (Fornberg 1988).
"""

from functools import cache

import numpy as np

from confdist._numerics.arrays import Array, Function

#: The usual step, in coordinates where a standard error is about 1.
STEP = 0.004
#: A stencil that reaches impossible values counts as this sharply bent, which shortens it 16 times.
_CLIFF = 256
#: In a log-likelihood of this size, rounding costs a second difference a millionth.
_DEEP = 1e4


class Stencil:
    """The centre, then pairs ±v for v = eᵢ and 2eᵢ, and for curvatures eᵢ + eⱼ and twice that.

    `order` is 1 for slopes alone, or else the order of accuracy of mixed derivatives, 2 or 4.
    """

    def __init__(self, size: int, order: int) -> None:
        axes, (i, j) = np.eye(size), np.triu_indices(size, 1)
        across = axes[i] + axes[j]
        moves = np.vstack([axes, 2 * axes, *[across, 2 * across][: order // 2]])
        self.points = np.vstack([np.zeros(size), np.hstack([moves, -moves]).reshape(-1, size)])
        self._slopes = np.kron(np.hstack([8 * axes, -axes]), [1, -1]) / 12
        if order > 1:
            near, far, near_across, far_across = np.split(
                np.eye(len(moves)), np.cumsum([size, size, len(i)])
            )
            mixed = near_across - near[i] - near[j]
            if order == 4:
                mixed = (16 * mixed - (far_across - far[i] - far[j])) / 12
            bends = np.empty((size, size, len(moves)))
            bends[i, j] = bends[j, i] = mixed / 2
            bends[range(size), range(size)] = (16 * near - far) / 12
            self._curvatures = bends.repeat(2, axis=2)

    def slopes(self, values: Array, step: float = STEP) -> Array:
        """First derivatives, along the second axis, from the values at `step * points`."""
        return _weigh(self._slopes / step, values)

    def curvatures(self, values: Array, step: float = STEP) -> Array:
        """Second derivatives, along the second and third axes."""
        return _weigh(self._curvatures, values) / step**2

    def roughness(self, values: Array) -> Array:
        """How far a second difference along an axis changes as its step doubles. NaN at a cliff."""
        size = self.points.shape[1]
        rises = (values[:, 1:] - values[:, :1]).reshape(len(values), -1, 2).sum(axis=2)
        change = np.abs(rises[:, :size] - rises[:, size : 2 * size] / 4).max(axis=1)
        return change / STEP**2 + 0 * rises.sum(axis=1)


stencil = cache(Stencil)

#: The centre and ±1 on a line: second order, for a well-scaled function and a short step.
THREE_POINTS = Stencil(1, 2)
THREE_POINTS.points = THREE_POINTS.points[:3]
THREE_POINTS._slopes, THREE_POINTS._curvatures = np.array([[0.5, -0.5]]), np.ones((1, 1, 2))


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


def principal_bends(hessian: Array, loglik: Array) -> tuple[Array, Array, Array]:
    """The sizes of the Hessians' eigenvalues, their axes, and the size that suits `STEP`.

    That size is 1, or more far below the top, where rounding is greater.
    """
    defined = np.isfinite(np.square(hessian).sum(axis=(1, 2)))[:, None, None]
    bends, axes = np.linalg.eigh(np.where(defined, hessian, _CLIFF * np.eye(hessian.shape[1])))
    return np.abs(bends), axes, np.fmax(1, np.abs(loglik[:, None]) / _DEEP)


def _weigh(weights: Array, values: Array) -> Array:
    *shape, count = weights.shape
    rises = values[:, 1 : count + 1] - values[:, :1]
    sums = weights.reshape(-1, count) @ rises.reshape(*rises.shape[:2], values[:1, 0].size)
    return sums.reshape(len(values), *shape, *values.shape[2:])
