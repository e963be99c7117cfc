"""The array types, and the one way to work through a long batch in bounded memory."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Mask = NDArray[np.bool_]
Rows = NDArray[np.intp]

#: A block of this many numbers takes 8 MB, and is large enough to hide Python's overhead.
BLOCK = 1_000_000


def blocks(count: int, width: int, most: int = BLOCK) -> Iterator[slice]:
    """Slices that cover `count` rows of `width` numbers, each with at most about `most` numbers.

    >>> list(blocks(5, width=10, most=20))
    [slice(0, 2, None), slice(2, 4, None), slice(4, 5, None)]
    """
    rows = max(1, most // max(width, 1))
    return (slice(first, min(first + rows, count)) for first in range(0, count, rows))
