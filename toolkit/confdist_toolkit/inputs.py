"""Checks of data that several models share."""

import numpy as np

from confdist._numerics.arrays import Array

MAX_COUNT = 1e12
MAX_COEFFICIENTS = 500
MAX_CELLS = 50_000_000


def check_counts(name: str, counts: Array) -> Array:
    """Return `counts` if they are whole numbers from 0 to the limit."""
    bad = counts[~((counts >= 0) & (counts <= MAX_COUNT) & (counts == np.round(counts)))]
    if bad.size:
        kind = "a negative count" if bad[0] < 0 else "the value"
        raise ValueError(
            f"{name!r} has {kind} {bad[0]:g}. Counts are whole numbers from 0 to {MAX_COUNT:g}."
        )
    return counts


def check_size(rows: int, coefficients: int) -> None:
    if coefficients > MAX_COEFFICIENTS or rows * coefficients > MAX_CELLS:
        raise ValueError(
            f"The model has {rows:,} rows and about {coefficients:,} coefficients. The limits are "
            f"{MAX_COEFFICIENTS} coefficients, and {MAX_CELLS:,} for rows × coefficients. "
            "Check for an identifier used as a factor."
        )
