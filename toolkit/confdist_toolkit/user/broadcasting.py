"""Call a user's function for many parameter values at once, if it was written so that we can."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np

from confdist._numerics.arrays import Array
from confdist.likelihood.coordinates import Coordinates, Parameters, impossible_as_nan, same_numbers

#: (p, x) ↦ a term for each observation.
Terms = Callable[[Parameters, Array], Any]
#: Probes lie within about this share of the start, where the model is sure to exist.
_NEAR = 0.01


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
        self.probes = coordinates.values(
            np.random.default_rng(0).normal(size=(count, size)) * _NEAR
        )
        self.way, x = "singly", x[..., None, :]
        #: The terms at the second probe. If the rows were mixed up, it would feel its neighbours.
        self.expected = self(terms, self.probes[1:2], x)
        for self.way in ("columns", "rows"):
            with suppress(IndexError, TypeError, ValueError):
                found = self(terms, self.probes, x)
                if found.shape[-2] == count and self.agrees(found[..., 1:2, :]):
                    return
        self.way = "singly"

    def agrees(self, terms: Array) -> bool:
        return same_numbers(terms, self.expected) and terms.size == self.expected.size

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
