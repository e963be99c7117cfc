"""Random numbers that are spread evenly over a batch of data sets.

A simulated interval always uses the same draws, so their error is a bias that every user shares.
Halton's points with scrambled digits make it smaller. With each point u comes its mirror image
1 − u, so that the two tails are treated alike. `scipy.stats.qmc` has such points, but importing it
takes as long as several simulated intervals.

Balance roughly halves the error for two to five observations, and gains little beyond twenty.
"""

from functools import lru_cache
from typing import Any

import numpy as np
from scipy.special import bdtr, ndtri, pdtr

from confdist._numerics.arrays import Array

#: The base of each coordinate. Further ones are only mirrored: Halton's would gain them little.
_PRIMES = (2, 3, 5, 7, 11, 13, 17, 19, 23, 29, 31, 37, 41, 43, 47, 53, 59, 61, 67, 71)


class Balanced(np.random.Generator):
    """A generator for one batch of `rows` data sets, each made of up to `width` random numbers.

    A request with a row for each data set gets the points' next coordinates, turned into its law
    by the quantile function. Any other request gets ordinary draws, and so does a law whose
    quantiles are slow to find, such as the gamma. So a model's `simulate` needs no change.
    """

    def __init__(self, rows: int, width: int, seed: int) -> None:
        super().__init__(np.random.PCG64(seed))
        half = super().random((-(-rows // 2), width))
        for column, base in zip(half.T, _PRIMES, strict=False):
            cells, count = _halton(len(half), base, seed)
            column[:] = (cells + column) / count
        self._left = np.vstack([half, 1 - half])[:rows]

    def random(self, size: Any = None, *more: Any, **options: Any) -> Any:
        shares = None if more or options else self._next(size)
        return super().random(size, *more, **options) if shares is None else shares

    def normal(self, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
        shares = self._next(size, loc, scale)
        return super().normal(loc, scale, size) if shares is None else loc + scale * ndtri(shares)

    def poisson(self, lam: Any = 1.0, size: Any = None) -> Any:
        counts = self._counts(pdtr, size, lam, lam)
        return super().poisson(lam, size) if counts is None else counts

    def binomial(self, n: Any, p: Any, size: Any = None) -> Any:
        counts = self._counts(lambda k, n, p: bdtr(k.clip(0, n), n, p), size, n * np.array(p), n, p)
        return super().binomial(n, p, size) if counts is None else counts

    def _next(self, size: Any, *parameters: Any) -> Array | None:
        """The next coordinates, in the shape of a request, if that has a row for each data set."""
        shape = np.broadcast_shapes(() if size is None else size, *map(np.shape, parameters))
        if [n for n in shape[:-1] if n > 1] != [len(self._left)] or shape[-1] > self._left.shape[1]:
            return None
        shares, self._left = np.hsplit(self._left, [shape[-1]])
        return shares.reshape(shape)

    def _counts(self, cdf: Any, size: Any, mean: Any, *parameters: Any) -> Any:
        """Counts from a table of each column's `cdf`, if the rows share it and it is short."""
        if (shares := self._next(size, mean)) is None or shares.ndim > 2:
            return None
        parts, most = np.broadcast_arrays(shares, *parameters)[1:], np.max(mean)
        top = np.ceil(most + 7 * (np.sqrt(most) + 1))  # A greater count has a chance under 1e-9.
        if not (top < len(shares) and all((part == part[0]).all() for part in parts)):
            return None
        tables = cdf(np.arange(float(top)), *(part[0, :, None] for part in parts))
        return np.column_stack(list(map(np.searchsorted, tables, shares.T)))


@lru_cache(maxsize=len(_PRIMES))
def _halton(rows: int, base: int, seed: int) -> tuple[Array, int]:
    """Each row's cell, out of so many: its number in this base, read backwards and scrambled."""
    rng, cells, count = np.random.default_rng([seed, base]), np.zeros(rows), 1
    while count < rows:
        cells = cells * base + rng.permutation(base)[np.arange(rows) // count % base]
        count *= base
    return cells, count
