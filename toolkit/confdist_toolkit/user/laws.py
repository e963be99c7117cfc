"""Call a user's function, and the methods of the distribution that it returns.

It is called for many parameter values at once, if it was written so that it can be.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from confdist._numerics.arrays import Array, Mask
from confdist._numerics.differences import stencil
from confdist.likelihood.coordinates import (
    Coordinates,
    ParameterFunction,
    Parameters,
    impossible_as_nan,
    same_numbers,
)

#: (p, x) ↦ a term for each observation.
Terms = Callable[[Parameters, Array], Any]
# SciPy's newer distribution classes have other names for these.
_NEWER = {"sf": "ccdf", "logsf": "logccdf", "ppf": "icdf"}


class _Column(np.ndarray):
    """Parameter values that treat a pandas Series as a plain array, which can broadcast."""

    __pandas_priority__ = __array_priority__ = 10_000

    def __array_ufunc__(self, *arguments: Any, **options: Any) -> Any:
        ufunc, method, *inputs = arguments
        if "out" in options:
            options["out"] = tuple(map(np.asarray, options["out"]))
        result = getattr(ufunc, method)(*map(np.asarray, inputs), **options)
        return result.view(_Column) if isinstance(result, np.ndarray) else result


def operands(function: Callable[..., Any], p: Parameters, *data: Array) -> list[Any]:
    """What a user's function does arithmetic with: its covariates, with their indexes and masks.

    It holds them itself, so they are seen only as they meet a parameter.
    """
    met: list[Any] = []

    class Watched(_Column):
        def __array_ufunc__(self, *arguments: Any, **options: Any) -> Any:
            met.extend(arguments)
            return np.asarray(super().__array_ufunc__(*arguments, **options)).view(Watched)

        def __array_function__(self, called: Any, types: Any, arguments: Any, options: Any) -> Any:
            met.extend(arguments)
            result = super().__array_function__(called, types, arguments, options)
            return result.view(Watched) if type(result) is np.ndarray else result

    with suppress(LookupError, TypeError, ValueError):
        watched = {name: np.array(value).view(Watched) for name, value in p.items()}
        function(watched, *(each.view(Watched) for each in data))
    return [each for each in met if not isinstance(each, _Column)]


class Caller:
    """The first way of passing arrays that gives the same terms as plain numbers do.

    Columns of values suit `p["a"] + p["b"] * x`. Rows suit `X @ [p["a"], p["b"]]`.
    """

    def __init__(self, terms: Terms, coordinates: Coordinates, x: Array) -> None:
        self._by_name = coordinates.by_name
        # With as many probes as there are entries along another axis, mixed-up axes could line up.
        size = len(coordinates.names)
        count = min(set(range(3, 3 + x.ndim + 2)) - {size, *x.shape})
        # Probes lie within about 1% of the start, where the model is sure to exist.
        self.probes = coordinates.values(np.random.default_rng(0).normal(size=(count, size)) * 0.01)
        self.way, x = "singly", x[..., None, :]
        #: The terms at the second probe. If the rows were mixed up, it would feel its neighbours.
        self.expected = self(terms, self.probes[1:2], x)
        for self.way in ("columns", "rows"):
            with suppress(IndexError, TypeError, ValueError):
                found = self(terms, self.probes, x)
                alike = found.shape[-2] == count and found.size == count * self.expected.size
                if alike and same_numbers(found[..., 1:2, :], self.expected):
                    return
        self.way = "singly"

    def __call__(self, terms: Terms, values: Array, x: Array) -> Array:
        """The terms, (..., m, k), at values of shape (m, p) and x of shape (..., m or 1, n)."""
        x = np.broadcast_to(x, (*x.shape[:-2], len(values), x.shape[-1]))
        if self.way == "rows":
            return np.atleast_2d(np.asarray(terms(self.named(values), x.mT), dtype=float)).mT
        if self.way == "columns":
            return np.asarray(terms(self.named(values), x), dtype=float)
        results = [np.full(1, np.nan)] * len(values)
        for i, point in enumerate(values):
            with impossible_as_nan():
                results[i] = np.asarray(terms(self._by_name(point), x[..., i, :]), dtype=float)
        return np.stack(np.broadcast_arrays(np.ones(1), *results)[1:], axis=-2)

    def named(self, values: Array) -> Parameters:
        return self._by_name(values.T if self.way == "rows" else values.T[..., None].view(_Column))


@dataclass(eq=False)
class Law:
    """`kept` marks the observations in use, among all that the distribution describes.

    Points x have shape (j, rows or 1, n). Where `hidden` marks them as censored, the log `tail`
    takes the place of the log `density`. A stencil of values has shape (rows, points, p).
    """

    function: ParameterFunction
    caller: Caller
    kept: Mask
    density: str
    tail: str

    def at(self, method: str, values: Array, x: Array) -> Array:
        """A method of the distribution, at values of shape (rows, p)."""
        whole = x
        if x.shape[-1] > 1 and not self.kept.all():
            whole = np.full((*x.shape[:-1], len(self.kept)), np.nan)
            whole[..., self.kept] = x
        return self._in_use(self.caller(partial(call, self.function, method), values, whole))

    def terms(self, values: Array, x: Array, hidden: Mask | None) -> Array:
        terms = self.at(self.density, values, x)
        return terms if hidden is None else np.where(hidden, self.at(self.tail, values, x), terms)

    def gradients(self, values: Array, x: Array, hidden: Mask | None) -> tuple[Array, Array]:
        """The terms at each stencil's centre, (j, rows, n), and their slopes, (j, rows, p, n)."""
        return _differences(self.terms, values, x, hidden)

    def directions(self, values: Array, x: Array) -> tuple[Array, Array]:
        """How x moves with θ when F(x) is held fixed, and a short step inside the support."""
        lower, lower_slopes = _differences(partial(self.at, "cdf"), values, x)
        upper, upper_slopes = _differences(partial(self.at, "sf"), values, x)
        density = np.exp(self.at("logpdf", values[:, 0], x))
        slopes = np.where((lower < upper)[..., None, :], -lower_slopes, upper_slopes)
        # A tail's mass over the density is a local scale.
        return slopes / density[..., None, :], 3e-3 * np.minimum(lower, upper) / density

    def _in_use(self, table: Array) -> Array:
        return table if table.shape[-1] == 1 or self.kept.all() else table[..., self.kept]


def _differences(function: Callable[..., Array], values: Array, *data: Any) -> tuple[Array, Array]:
    count, points, size = values.shape
    copies = [a if a is None or a.shape[1] == 1 else a.repeat(points, axis=1) for a in data]
    table = function(values.reshape(-1, size), *copies)
    layers, _, width = table.shape
    slopes = stencil(size, 1).slopes(table.reshape(-1, points, width))
    return table[:, ::points], slopes.reshape(layers, count, size, width)


def call(function: ParameterFunction, method: str, p: Parameters, x: Array) -> Any:
    distribution = function(p)
    return getattr(distribution, method if hasattr(distribution, method) else _NEWER[method])(x)
