"""What a method is: a name, a distribution for one data set, and a score for a batch of them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from confdist._numerics.arrays import Array, Mask, pick
from confdist.core.distribution import Distribution
from confdist.likelihood.profile import Profile
from confdist.likelihood.working import BreakdownError, WorkingModel
from confdist.tuning import SIMULATIONS


class Options(NamedTuple):
    """What a caller can ask of any method. Each reads the ones that concern it."""

    #: Count the observed outcome wholly in each tail, and not half in each.
    continuity: bool = False
    #: The most data sets to draw for each value of ψ, or outcomes to sum over.
    simulations: int = SIMULATIONS
    #: Where a posterior is expanded: "rstar" at the estimate, "mode", or None for the better.
    expansion: str | None = None
    #: In a coverage study, all that matters of a score is whether its size exceeds this.
    critical: float | None = None
    #: For the display of the result.
    notes: tuple[str, ...] = ()


def _never(profile: Profile, options: Options) -> Mask:
    return np.zeros(len(profile.estimate), dtype=bool)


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
    #: For a candidate of the default: the data sets that it may be chosen for.
    suits: Callable[[Profile, Options], Mask] = _never

    def of(self, model: WorkingModel) -> "Method":
        """The model's own version of this method, if it has one."""
        return model.methods.get(self.name, self)

    def distribution(self, profile: Profile, options: Options) -> Distribution:
        profile.model.check_observed()
        method = self._checked(profile.model, options)
        return method.make(profile.reduced if method.reduces else profile, options)

    def scores(self, profile: Profile, psi: Array, options: Options) -> Array:
        method = self._checked(profile.model, options)
        found = method.score(profile, psi, options)
        for rows, remaining in profile.remaining if method.reduces else ():
            found[rows] = method.score(remaining, pick(psi, rows), options)
        return found

    def _checked(self, model: WorkingModel, options: Options) -> "Method":
        if options.continuity and not model.discrete:
            raise ValueError("continuity=True is for counts, and these data are continuous.")
        if options.continuity and not self.of(model).conservative:
            other = "method" if model.methods else "continuity"
            raise ValueError(f"{self.name!r} has no continuity correction here. Leave {other} out.")
        return self.of(model)


def require_regular(profile: Profile, what: str) -> None:
    """Raise unless the estimate is finite and off every bound."""
    if not profile.regular[0]:
        model = profile.model
        cause = model.describe_edge(", ".join(map(repr, model.edge_estimates(profile.mle))))
        raise BreakdownError(
            f"{what} does not exist for {profile.interest.name!r}. {cause} "
            "Use confidence(), and leave method out."
        )
