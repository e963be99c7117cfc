"""Call a user's function for many parameter values at once, if it was written so that we can."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from confdist._numerics.arrays import Array
from confdist.likelihood.coordinates import (
    Coordinates,
    ParameterFunction,
    first_that_agrees,
    impossible_as_nan,
)
from confdist.models.user.expansion import expanded

# SciPy's newer distribution classes have other names for these.
_NEWER = {"sf": "ccdf", "ppf": "icdf"}

#: (method, values of shape (m, p), x of shape (j, m or 1, n or 1), points) ↦ shape (j, m, n).
#: Unless `points` is 0, the values come in stencils of that many, each led by its centre.
Caller = Callable[[str, Array, Array, int], Array]


class _Column(np.ndarray):
    """Parameter values that treat a pandas Series as a plain array, which can broadcast."""

    __pandas_priority__ = 10_000

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        if "out" in options:
            options["out"] = tuple(map(np.asarray, options["out"]))
        result = getattr(ufunc, method)(*map(np.asarray, inputs), **options)
        return result.view(_Column) if isinstance(result, np.ndarray) else result


def method_of(distribution: Any, name: str) -> Callable[..., Array]:
    return getattr(distribution, name if hasattr(distribution, name) else _NEWER[name])


def fastest_caller(
    function: ParameterFunction, coordinates: Coordinates, density: str, y: Array
) -> Caller:
    """The first way of passing arrays that gives the same densities as plain numbers do."""

    def at_once(transposed: bool, method: str, values: Array, x: Array, points: int) -> Array:
        """Columns of values suit `p["a"] + p["b"] * x`. Transposed, they suit `X @ [p["a"], …]`."""
        arrays = values.T if transposed else values.T[..., None].view(_Column)
        distribution, result = function(coordinates.by_name(arrays)), None
        if points and hasattr(distribution, "kwds"):
            result = expanded(distribution, method, x, points, transposed)
        shape = (len(x), len(values), len(y))
        if result is None and transposed:
            result = method_of(distribution, method)(x.mT).mT
        elif result is None:
            result = method_of(distribution, method)(x)
        return np.broadcast_to(result, shape)

    def one_by_one(method: str, values: Array, x: Array, points: int) -> Array:
        result = np.full((len(x), len(values), len(y)), np.nan)
        x = np.broadcast_to(x, result.shape)
        for i, point in enumerate(values):
            with impossible_as_nan():
                result[:, i] = method_of(function(coordinates.by_name(point)), method)(x[:, i])
        return result

    # With as many probes as observations or parameters, mixed-up axes could line up.
    size = len(coordinates.names)
    count = min({3, 4, 5} - {len(y), size})
    probes = coordinates.values(np.random.default_rng(0).normal(size=(count, size)) / 100)
    fast = partial(at_once, False), partial(at_once, True)
    return first_that_agrees(fast, one_by_one, density, probes, y[None, None], 0)
