"""One proportion, one rate, and two binomial samples."""

from __future__ import annotations

import numpy as np

from confdist._numerics.arrays import Array
from confdist.checks import check_number
from confdist.distribution import Distribution
from confdist.fits.fit import Fit
from confdist.models.binomials import TwoBinomials
from confdist.models.inputs import check_counts


def two_binomials(successes1: int, trials1: int, successes2: int, trials2: int) -> Fit:
    """Fit two independent binomials, of which either may have no successes or no failures.

    The parameters are "p1" and "p2". The interests "difference", "ratio" and "odds_ratio"
    compare the first with the second.

    >>> import confdist as cd
    >>> cd.two_binomials(33, 59, 31, 68).posterior("difference", prior="flat").interval()
    (-0.07041, 0.2679)
    """
    samples = _samples(
        successes1=successes1, trials1=trials1, successes2=successes2, trials2=trials2
    )
    return Fit(TwoBinomials(*samples), "pair of binomial samples")


def binomial_difference(
    successes1: int, trials1: int, successes2: int, trials2: int, method: str | None = None
) -> Distribution:
    """The confidence distribution of the first probability minus the second.

    `method` is as in `Fit.confidence`.

    >>> import confdist as cd
    >>> cd.binomial_difference(33, 59, 31, 68, method="wald").interval()
    (-0.06994, 0.2768)
    """
    return two_binomials(successes1, trials1, successes2, trials2).confidence("difference", method)


def _samples(**given: float) -> Array:
    """Rows of successes and of trials, from arguments that alternate between them."""
    counts = [check_counts(name, np.array([check_number(name, v)])) for name, v in given.items()]
    successes, trials = samples = np.reshape(counts, (-1, 2)).T
    if (successes > trials).any() or not trials.all():
        raise ValueError(
            "Each sample needs at least 1 trial, and no more successes than trials. "
            f"The order is {', '.join(given)}."
        )
    return samples
