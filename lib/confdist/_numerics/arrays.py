"""The array types, and the ways to work with a batch: by rows, in blocks, and quietly."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Mask = NDArray[np.bool_]
Rows = NDArray[np.intp]
Function = Callable[[Array], Array]

#: A decorator that silences floating-point warnings, in a function that looks for NaN itself.
quietly = np.errstate(all="ignore")

#: A block of this many numbers takes 8 MB, and is large enough to hide Python's overhead.
BLOCK = 1_000_000
#: A block of this many stays in the processor's cache, with a dozen temporary arrays of its size.
IN_CACHE = 50_000


def blocks(count: int, width: int, most: int = BLOCK) -> Iterator[slice]:
    """Slices that cover `count` rows of `width` numbers, each with at most about `most` numbers.

    >>> list(blocks(5, width=10, most=20))
    [slice(0, 2, None), slice(2, 4, None), slice(4, 5, None)]
    """
    rows = max(1, most // max(width, 1))
    return (slice(first, min(first + rows, count)) for first in range(0, count, rows))


def pick(values: NDArray[Any], rows: Rows | Mask | slice) -> NDArray[Any]:
    """The chosen rows of an array, unless its single row stands for all of them."""
    return values if len(values) == 1 else values[rows]


def distinct(table: NDArray[Any]) -> tuple[Rows, Rows]:
    """The first place of each distinct row, and which of those each row is.

    Rows are compared as bytes, which is ten times as quick as `np.unique` along an axis.
    They are big-endian, so that their order does not rest on their last digits.
    """
    padded = np.zeros((len(table), table.shape[1] + 1), ">f8")
    padded[:, 1:] = table + 0.0  # This gives an empty row a key, and turns −0 into 0.
    keys = padded.view(f"V{padded.strides[0]}").ravel()
    _, first, index = np.unique(keys, return_index=True, return_inverse=True)
    return first, index
