"""The rows of a regression, its linear predictor η on a whitened design, and the links."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
from scipy import special
from scipy.linalg import lapack

from confdist._numerics.arrays import IN_CACHE, Array, Mask, Rows, blocks, pick
from confdist._numerics.tolerances import UNIT_ROUNDING
from confdist_toolkit._numerics.special_functions import LOG_ROOT_2PI

#: The table of products of columns has at most so many entries, which take 64 MB. It is worth
#: building for so many rows of weights.
_MAX_PRODUCTS, _MANY = 8_000_000, 40
#: Blocks of this many numbers stay in the fastest cache, and reuse their memory.
FASTEST_CACHE = 16_000

#: (η, y) ↦ each data set's log-likelihood, and each observation's ∂ℓ/∂η and −∂²ℓ/∂η².
Terms = Callable[[Array, Array], tuple[Array, Array, Array]]


class Data(NamedTuple):
    """The complete rows. Trials and weights that were not given are 1, and an offset is 0."""

    names: list[str]
    columns: Array
    y: Array
    trials: Array
    offset: Array
    weights: Array

    def take(self, rows: Rows | Mask) -> Data:
        return Data(self.names, *(part[rows] for part in self[1:]))  # type: ignore[index]


class Predictor:
    """η = Xθ + offset, and the sums over observations that a family's terms give."""

    def __init__(self, design: Array, offset: Array) -> None:
        self.design, self.offset, self._shifted = design, offset, offset.any()
        self._transposed = np.ascontiguousarray(design.T)
        self._products_fit = design.size * (design.shape[1] + 1) <= 2 * _MAX_PRODUCTS

    def __call__(self, theta: Array) -> Array:
        """Any coordinates of θ beyond the coefficients' are ignored."""
        eta = theta[:, : self.design.shape[1]] @ self._transposed
        return np.add(eta, self.offset, out=eta) if self._shifted else eta

    def evaluate(self, terms: Terms, theta: Array, y: Array) -> tuple[Array, Array, Array]:
        """The results have the batch as their inner loop, as the solver prefers."""
        count, (n, size) = len(theta), self.design.shape
        loglik, gradient, information = (np.empty((*[size] * k, count)).T for k in range(3))
        # A study's first step has one θ, broadcast over all its data sets.
        theta = theta if theta.strides[0] else theta[:1]
        for block in blocks(count, n, max(FASTEST_CACHE, n * _MANY * self._products_fit)):
            loglik[block], residual, weight = terms(self(pick(theta, block)), pick(y, block))
            gradient[block], information[block] = residual @ self.design, self.gram(weight)
        return loglik, gradient, information

    def gram(self, weight: Array) -> Array:
        """X′WX for each row of weights. For many rows or a small X, it is one matrix product."""
        small = self.design.size * self.design.shape[1] <= 4 * IN_CACHE
        if small or (len(weight) >= _MANY and self._products_fit) or "_products" in vars(self):
            products, places = self._products
            return (products @ weight.T)[places].T
        # A negative weight, which is rare, has an imaginary root.
        return np.array([_square(self._transposed * root) for root in np.emath.sqrt(weight)]).real

    @cached_property
    def _products(self) -> tuple[Array, Rows]:
        """The product of each pair of columns, and the pair for each entry of X′WX."""
        places = np.empty((self.design.shape[1],) * 2, dtype=int)
        i, j = np.triu_indices_from(places)
        places[i, j] = places[j, i] = np.arange(len(i))
        return self._transposed[i] * self._transposed[j], places


def _square(matrix: Array) -> Array:
    """NumPy sees that this product is symmetric, and works out only half of it."""
    return matrix @ matrix.T


def whiten(columns: Array, names: list[str], target: Array, root: Array) -> tuple[Array, Array]:
    """A basis in which the columns times `root` are orthonormal, and `target`'s fit in it."""
    size = len(names)
    whole = np.asarray(np.linalg.qr(np.column_stack([columns, target]) * root[:, None], "r"))
    triangle = whole[:size, :size]
    lengths = np.linalg.norm(triangle, axis=0)
    # A column this near to the span of the others has lost all but five of its digits.
    dependent = np.flatnonzero(np.abs(triangle.diagonal()) <= 1e-11 * lengths)
    if not dependent.size:
        return lapack.dtrtri(triangle)[0], whole[:size, -1]
    last = dependent[0]
    if not lengths[last]:
        raise ValueError(f"The column {names[last]!r} is all zeros. Remove it from the model.")
    shares = np.linalg.solve(triangle[:last, :last], triangle[:last, last]) * lengths[:last]
    others = compress(names, np.abs(shares) > UNIT_ROUNDING * np.abs(shares).max())
    raise ValueError(
        f"Collinear columns: {names[last]!r} is a linear combination of "
        f"{', '.join(map(repr, others))}. Remove one of them from the model."
    )


def bordered(inner: Array, column: Array, row: Array) -> Array:
    """The coefficients' matrices, with a whole last column and the rest of a last row."""
    whole = np.empty((len(inner), inner.shape[1] + 1, inner.shape[1] + 1))
    whole[:, :-1, :-1], whole[:, :, -1], whole[:, -1, :-1] = inner, column, row
    return whole


@dataclass(frozen=True)
class LinkFunction:
    """`forward` is an increasing map from η to one trial's mean. `log_slope` is log ∂mean/∂η."""

    name: str
    forward: Callable[[Array], Array]
    inverse: Callable[[Array], Array]
    log_slope: Callable[[Array], Array]
    #: Users' coefficients are those of `sign` times η.
    sign: int = 1

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle by name, which lambdas need."""
        return _named, (self.name,)


def _named(name: str) -> LinkFunction:
    return LINKS[name]


LINKS = {
    link.name: link
    for link in (
        LinkFunction("logit", special.expit, special.logit, lambda x: 2 * special.log_expit(x) - x),
        LinkFunction("probit", special.ndtr, special.ndtri, lambda x: -(x**2) / 2 - LOG_ROOT_2PI),
        LinkFunction(
            "cloglog",
            lambda x: -np.expm1(-np.exp(x)),
            lambda p: np.log(-np.log1p(-p)),
            lambda x: x - np.exp(x),
        ),
        LinkFunction("log", np.exp, np.log, np.positive),
        LinkFunction("identity", np.positive, np.positive, np.zeros_like),
        LinkFunction(
            "inverse", lambda x: -1 / x, lambda m: -1 / m, lambda x: -2 * np.log(-x), sign=-1
        ),
    )
}
