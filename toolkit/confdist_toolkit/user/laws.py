"""The functions of a user's distribution and their derivatives, whatever its class."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from confdist._numerics.arrays import Array, Mask
from confdist._numerics.differences import stencil
from confdist.likelihood.coordinates import ParameterFunction, Parameters
from confdist_toolkit.user.broadcasting import Caller

# SciPy's newer distribution classes have other names for these.
_NEWER = {"sf": "ccdf", "logsf": "logccdf", "ppf": "icdf"}
# A step in x, as a share of its local scale.
_X_STEP = 3e-3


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
        density = self.at(self.density, values, x)
        return (
            density if hidden is None else np.where(hidden, self.at(self.tail, values, x), density)
        )

    def scores(self, values: Array, x: Array, hidden: Mask | None) -> tuple[Array, Array]:
        """The terms at each stencil's centre, (j, rows, n), and their slopes, (j, rows, p, n)."""
        return _differences(self.terms, values, x, hidden)

    def directions(self, values: Array, x: Array) -> tuple[Array, Array]:
        """How x moves with θ when F(x) is held fixed, and a short step inside the support."""
        (lower, lower_slopes), (upper, upper_slopes) = (
            _differences(partial(self.at, tail), values, x) for tail in ("cdf", "sf")
        )
        density = np.exp(self.at("logpdf", values[:, 0], x))
        slopes = np.where((lower < upper)[..., None, :], -lower_slopes, upper_slopes)
        # A tail's mass over the density is a local scale.
        return slopes / density[..., None, :], _X_STEP * np.minimum(lower, upper) / density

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
