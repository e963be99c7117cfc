"""Finite differences, with all the points of a stencil evaluated in one call.

A function here maps points of shape (rows, points, p) to values of shape (rows, points, ...).
"""

from collections.abc import Callable
from functools import cache

import numpy as np

from confdist._numerics.arrays import Array

Function = Callable[[Array], Array]

#: The usual step, in coordinates where a standard error is about 1.
STEP = 0.004


def first_derivatives(f: Function, theta: Array, step: float = STEP) -> tuple[Array, Array]:
    """The value, and its derivatives along a new second axis, to fourth order."""
    size = theta.shape[1]
    values = f(theta[:, None] + _stencil(size)[: 4 * size + 1] * step)
    return values[:, 0], _slopes(values, size, step)


def second_derivatives(f: Function, theta: Array, step: float = STEP) -> tuple[Array, Array, Array]:
    """The value, with its first and second derivatives along new axes after the first."""
    size = theta.shape[1]
    values = f(theta[:, None] + _stencil(size) * step)
    rises = values[:, 1:] - values[:, :1]
    bends = rises[:, 0::2] + rises[:, 1::2]
    near, far, across = bends[:, :size], bends[:, size : 2 * size], bends[:, 2 * size :]
    hessian = np.empty((len(theta), size, size, *values.shape[2:]))
    i, j = np.triu_indices(size, 1)
    hessian[:, i, j] = hessian[:, j, i] = (across - near[:, i] - near[:, j]) / 2
    hessian[:, range(size), range(size)] = (16 * near - far) / 12
    return values[:, 0], _slopes(values, size, step), hessian / step**2


def _slopes(values: Array, size: int, step: float) -> Array:
    rises = values[:, 1 : 4 * size + 1 : 2] - values[:, 2 : 4 * size + 1 : 2]
    return (8 * rises[:, :size] - rises[:, size:]) / (12 * step)


@cache
def _stencil(size: int) -> Array:
    """The centre, then pairs ±v for v = eᵢ, 2eᵢ and eᵢ + eⱼ."""
    axes = np.eye(size)
    i, j = np.triu_indices(size, 1)
    moves = np.vstack([axes, 2 * axes, axes[i] + axes[j]])
    return np.vstack([np.zeros(size), np.stack([moves, -moves], axis=1).reshape(-1, size)])
