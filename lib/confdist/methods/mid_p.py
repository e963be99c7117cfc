"""The two ways to count the observed outcome of discrete data: half in each tail, or all of it."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from confdist._numerics.arrays import Array, quietly
from confdist._numerics.special_functions import normal_score
from confdist.core.distribution import Distribution, Wrapper, step_score


def tail_score(log_chances: Array, continuity: bool) -> Array:
    """The normal score of H, from log P(T < t), log P(T = t) and log P(T > t).

    That is Lancaster's (1961) mid-p value, or with `continuity` each tail's own test.
    """
    below, tied, above = log_chances
    if continuity:
        with_tie = normal_score(np.logaddexp(above, tied), below)
        return step_score(normal_score(above, np.logaddexp(below, tied)), with_tie)
    half = tied - np.log(2)
    return normal_score(np.logaddexp(above, half), np.logaddexp(below, half))


class Conservative(Wrapper):
    """H is ½ wherever neither tail rejects, so the median and `combine` use the mid-p version."""

    def __init__(self, base: Distribution, mid_p: Callable[[], Distribution]) -> None:
        super().__init__(base, method=f"{base.method} with a continuity correction")
        self._mid_p = mid_p

    def median(self) -> float:
        return self._for_combining.median()

    @cached_property
    @quietly
    def _for_combining(self) -> Distribution:
        return self._mid_p()
