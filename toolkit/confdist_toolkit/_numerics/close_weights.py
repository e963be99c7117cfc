"""A shortcut for combining many sources with a distribution as link."""

import numpy as np

from confdist._numerics.arrays import Array

#: The sums of these powers of the weights decide the cumulants, and the height of heavy tails.
_POWERS = np.array([0.5, 3, 4, 8])[:, None]
#: Weights are merged if no such sum changes by more than this share, and so no score does.
_TOLERANCE = 1e-5


def merged_weights(weights: Array, totals: Array | None = None) -> Array:
    """Sorted weights, with each run of close ones made two values of the same mean and variance.

    Equal weights share their tables, so a thousand need some fifty and not a thousand.
    """
    if totals is None:
        weights, totals = np.sort(weights), (weights**_POWERS).sum(axis=1)
    half, count = len(weights) // 2, len(weights)
    if count <= 2 or weights[0] == weights[-1]:
        return weights
    odds = np.sqrt((count - half) / half)
    two = weights.mean() + weights.std() * np.repeat([-odds, 1 / odds], [half, count - half])
    if two[0] > 0:
        moved = (two**_POWERS - weights**_POWERS).sum(axis=1)
        if (np.abs(moved) <= _TOLERANCE * totals).all():
            return two
    return np.append(merged_weights(weights[:half], totals), merged_weights(weights[half:], totals))
