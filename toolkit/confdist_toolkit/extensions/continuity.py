"""The two ways to count the observed outcome of discrete data: half in each tail, or all of it."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from confdist._numerics.arrays import Array, quietly
from confdist.core.distribution import Distribution, Wrapper
from confdist.core.special_cases import normal_score, step_score
from confdist.likelihood.profile import Point, Profile
from confdist.likelihood.rstar import Rule, Term, corrections, frequentist
from confdist.methods import Method, Options
from confdist.methods.tally import mid_p_score


def tail_score(log_chances: Array, continuity: bool) -> Array:
    """The normal score of H, from log P(T < t), log P(T = t) and log P(T > t).

    That is Lancaster's (1961) mid-p value, or with `continuity` each tail's own test.
    """
    if not continuity:
        return mid_p_score(log_chances)
    below, tied, above = log_chances
    with_tie = normal_score(np.logaddexp(above, tied), below)
    return step_score(normal_score(above, np.logaddexp(below, tied)), with_tie)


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


def conservative(method: Method) -> Method:
    """Mark a method whose scores obey `Options.continuity`, and give its result a mid-p version."""
    return replace(method, make=partial(_with_mid_p, method.make), conservative=True)


def _with_mid_p(
    make: Callable[[Profile, Options], Distribution], profile: Profile, options: Options
) -> Distribution:
    H, mid_p = make(profile, options), partial(make, profile, options._replace(continuity=False))
    return Conservative(H, mid_p) if options.continuity else H


def lattice_rule(step: float) -> Rule:
    """r* with a continuity correction in each tail, for a statistic that moves in these steps."""
    return partial(_both_tails, [partial(_lattice_tail, sign * step) for sign in (1, -1)])


def _both_tails(terms: list[Term], profile: Profile, point: Point) -> tuple[Array, Array]:
    r, at_least, at_most = corrections(profile, point, terms)
    return r, -r - step_score(-r - at_most, -r - at_least)


def _lattice_tail(step: float, profile: Profile, point: Point) -> Array:
    """log(q_F / r) for P(T ≥ t), where T has steps of `step`, or for P(T ≤ t) if that is negative.

    This is the first continuity correction of Skovgaard (1987).
    """
    chart = profile.interest.chart
    tilt = step * (chart.inverse(profile.estimate) - chart.inverse(point.psi))
    size = np.abs(tilt)
    return frequentist(profile, point) + np.log(-np.expm1(-size) / size) + np.maximum(-tilt, 0)
