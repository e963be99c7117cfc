"""The likely outcomes of a few independent counts. SciPy has no joint enumeration."""

from collections.abc import Iterable

import numpy as np

from confdist._numerics.arrays import Array

#: Outcomes less likely than this are left out. Together they stay far below any tail of interest.
UNLIKELY = 1e-9


def joint_outcomes(marginals: Iterable[Array], most: int) -> tuple[Array, Array] | None:
    """Every vector of counts with its chance, or None if there are more than `most`.

    Each marginal lists the chances of 0, 1, 2, …, and is not read once there are too many.

    >>> joint_outcomes([np.array([0.5, 0.5]), np.array([0, 0.25, 0.75])], most=10)
    (array([[0., 1.], [0., 2.], [1., 1.], [1., 2.]]), array([0.125, 0.375, 0.125, 0.375]))
    """
    counts, chances = np.empty((1, 0)), np.ones(1)
    for marginal in marginals:
        values = np.flatnonzero(marginal > UNLIKELY)
        if len(values) > most:
            return None
        products = np.outer(chances, marginal[values])
        rows, columns = np.nonzero(products > UNLIKELY)
        if len(rows) > most:
            return None
        counts, chances = np.column_stack([counts[rows], values[columns]]), products[rows, columns]
    return counts, chances
