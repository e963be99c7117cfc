"""What a method is: a name, a distribution for one data set, and a score for a batch of them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from confdist._numerics.arrays import Array, pick
from confdist.core.distribution import Distribution
from confdist.likelihood.profile import Profile
from confdist.likelihood.working import BreakdownError
from confdist.methods.mid_p import Conservative

#: With so many draws, a 2.5% tail has a simulation error of a third of a point.
SIMULATIONS = 2000


class Options(NamedTuple):
    """What a caller can ask of any method. Each reads the ones that concern it."""

    #: Count the observed outcome wholly in each tail, and not half in each.
    continuity: bool = False
    #: The data sets to draw for each value of ψ, or the most outcomes to sum over.
    simulations: int = SIMULATIONS
    #: Where a posterior is expanded: "rstar" at the estimate, "mode", or None for the better.
    expansion: str | None = None
    #: In a coverage study, all that matters of a score is whether its size exceeds this.
    critical: float | None = None
    #: For the display of the result.
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Method:
    """A row of the table of methods."""

    name: str
    #: Raises `BreakdownError` if the method does not exist for these data.
    make: Callable[[Profile, Options], Distribution]
    #: The normal score of H(ψ) for each data set, with NaN where the method does not exist.
    score: Callable[[Profile, Array, Options], Array]
    #: Whether it is asked for as the prior of a `posterior`, and not by `confidence`.
    bayesian: bool = False
    #: Whether it has a form that obeys `Options.continuity`.
    conservative: bool = False
    #: Whether it works in the smaller model that is left once nuisances have gone to infinity.
    reduces: bool = True

    def distribution(self, profile: Profile, options: Options) -> Distribution:
        self._check(profile, options)
        H = self.make(profile.reduced if self.reduces else profile, options)
        if not options.continuity or isinstance(H, Conservative):
            return H
        return Conservative(
            H, partial(self.distribution, profile, options._replace(continuity=False))
        )

    def scores(self, profile: Profile, psi: Array, options: Options) -> Array:
        self._check(profile, options)
        found = self.score(profile, psi, options)
        for rows, remaining in profile.remaining if self.reduces else ():
            found[rows] = self.score(remaining, pick(psi, rows), options)
        return found

    def _check(self, profile: Profile, options: Options) -> None:
        if options.continuity and not profile.model.discrete:
            raise ValueError("continuity=True is for counts, and these data are continuous.")
        if options.continuity and not self.conservative:
            raise ValueError(f"{self.name!r} has no continuity correction. Leave method out.")


def require_regular(profile: Profile, what: str) -> None:
    """Raise unless the estimate is finite and off every bound."""
    if not profile.regular[0]:
        model = profile.model
        cause = model.describe_edge(", ".join(map(repr, model.unsettled(profile.mle))))
        raise BreakdownError(
            f"{what} does not exist for {profile.interest.name!r}. {cause} "
            "Use confidence(), and leave method out."
        )
