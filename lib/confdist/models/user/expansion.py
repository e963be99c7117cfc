"""A cheap stand-in for a SciPy distribution's functions, on a stencil of nearby parameters.

A regression may have many parameters, but each observation feels them only through its
standardised value and its shapes. A quadratic in those few has the same first two derivatives
as the function, and needs a small share of SciPy's slow evaluations.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from confdist._numerics.arrays import Array
from confdist._numerics.differences import second_derivatives


def expanded(frozen: Any, method: str, x: Array, points: int, transposed: bool) -> Array | None:
    """`method` at x of shape (j, m, n), for m parameter vectors in stencils of `points` each.

    None means that there is nothing to gain, or that the stencil leaves the support.
    """

    def stacked(value: Array) -> Array:
        """Axes: j, stencil, point of the stencil, observation."""
        return value.reshape(len(value), -1, min(points, value.shape[1]), value.shape[2])

    family = frozen.dist
    names = [*(family.shapes or "").replace(",", " ").split(), "loc", "scale"]
    arguments = {}
    for name, given in (dict(zip(names, frozen.args, strict=False)) | frozen.kwds).items():
        matrix = np.atleast_2d(np.asarray(given, dtype=float))
        arguments[name] = stacked((matrix.T if transposed else matrix)[None])
    loc, scale = arguments.pop("loc", 0.0), arguments.pop("scale", np.ones(1))
    arguments["x"] = (stacked(x) - loc) * (1 / scale)
    moving = [name for name, value in arguments.items() if value.shape[2] > 1]
    if not (0 < 2 * (len(moving) ** 2 + 3 * len(moving) + 1) < points and (scale > 0).all()):
        return None

    centre = {name: value[:, :, :1] for name, value in arguments.items()}
    moves = [arguments[name] - centre[name] for name in moving]
    steps = [
        np.maximum(move.max(2, keepdims=True), -move.min(2, keepdims=True)) / 2 for move in moves
    ]

    def on_small_stencil(offsets: Array) -> Array:
        shifted = centre | {
            name: centre[name] + step * offset[:, None]
            for name, step, offset in zip(moving, steps, offsets[0].T, strict=True)
        }
        values = getattr(family, method)(shifted.pop("x"), **shifted)
        return np.moveaxis(values, 2, 0)[None]

    value, gradient, hessian = second_derivatives(on_small_stencil, np.zeros((1, len(moving))), 1.0)
    if not np.isfinite(hessian).all():
        return None
    units = [np.where(step == 0, 0, 1 / step) for step in steps]
    result = value[0, :, :, None]
    for i, (move, unit) in enumerate(zip(moves, units, strict=True)):
        term = hessian[0, i, i, :, :, None] * (unit**2 / 2) * move
        term += gradient[0, i, :, :, None] * unit
        for k in range(i):
            term += hessian[0, i, k, :, :, None] * (unit * units[k]) * moves[k]
        term *= move
        term += result
        result = term
    if method == "logpdf":
        result -= np.log(scale)
    return result.reshape(len(result), -1, result.shape[-1])
