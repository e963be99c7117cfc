"""Keeping the work arrays of the links' integrals small."""

from collections.abc import Callable

import numpy as np

from confdist._numerics.arrays import Array

_TERMS_A_BATCH = 4000


def in_batches(function: Callable[[Array, Array], Array], x: Array, terms: Array) -> Array:
    """Apply function(x, terms) to a few columns at a time. `terms` is (k, 1) or (k, m)."""
    terms = np.broadcast_to(terms, (len(terms), len(x)))
    size, result = max(1, _TERMS_A_BATCH // (len(terms) + 1)), np.empty(len(x))
    for start in range(0, len(x), size):
        part = slice(start, start + size)
        result[part] = function(x[part], terms[:, part])
    return result
