"""The base class of the toolkit's models: what they may know beyond their likelihood."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from confdist._numerics.arrays import Array, Function, Rows
from confdist._numerics.linalg import unit
from confdist._numerics.newton import Status
from confdist._numerics.tolerances import UNIT_ROUNDING
from confdist.likelihood.interest import Curved, Interest
from confdist.likelihood.profile import Profile
from confdist.likelihood.working import Canonical, WorkingModel
from confdist.methods import Method
from confdist.methods.simulated import Simulated, simulated_scores
from confdist_toolkit.extensions.continuity import conservative
from confdist_toolkit.extensions.exact import EXACT, ExactLaw
from confdist_toolkit.extensions.model_rstar import RSTAR
from confdist_toolkit.extensions.monotone import as_monotone
from confdist_toolkit.extensions.summed import Summed

_SIMULATED = Method(
    "simulated", partial(Simulated, kind=Summed), partial(simulated_scores, kind=Summed)
)
_METHODS = {method.name: conservative(method) for method in (RSTAR, EXACT, _SIMULATED)}


class Limit(NamedTuple):
    """The model that remains, for some rows of a batch, once parameters have gone to infinity."""

    rows: Rows
    model: ToolkitModel
    y: Array
    origin: Array  #: The remaining model lives on the plane θ = origin + basis @ u.
    basis: Array
    lost: Array  #: Columns span the directions of θ that the data do not pin down.


class ToolkitModel(WorkingModel):
    """A model in working coordinates. Every method from `canonical_parts` on is optional."""

    methods = _METHODS
    #: Whether the default uses the exact law wherever there is one, even if r* would do.
    prefers_exact = False

    def interest(self, name: str, function: Function, near: Array) -> Interest:
        found = super().interest(name, function, near)
        return (isinstance(found, Curved) and as_monotone(found, near)) or found

    def remaining(self, profile: Profile) -> list[tuple[Rows, Profile]]:
        edge, found = np.flatnonzero(profile.mle.status == Status.EDGE), []
        for limit in self.limits(profile.mle.theta[edge], profile.y[edge]) if edge.size else ():
            normal = unit(profile.interest.gradient(self.start[None]))
            if (np.abs(normal @ limit.lost) < UNIT_ROUNDING).all():
                rows, origin, basis = edge[limit.rows], limit.origin, limit.basis
                mle = limit.model.fit(limit.y, (profile.mle.theta[rows] - origin) @ basis)
                interest = profile.interest.on_plane(origin, basis)
                found.append((rows, Profile(limit.model, limit.y, mle, interest)))
        return found

    def canonical_parts(self, theta_hat: Array, y: Array) -> list[Canonical]:
        """Where φ is simulated, its values from separate batches of the draws."""
        return []

    def limits(self, theta: Array, y: Array) -> Iterator[Limit]:
        """The smaller models that estimates at infinity leave, where the model knows them."""
        return iter(())

    def exact_law(self, interest: Interest, y: Array) -> ExactLaw | None:
        """The interest's exact law for data sets `y`, or None if the model knows none."""
        return None

    def outcomes(self, theta: Array, most: int) -> tuple[Array, Array] | None:
        """The data sets that one θ can give, and their chances, unless they exceed `most`."""
        return None

    def roots(self, y: Array, interest: Interest, psi: Array) -> Array | None:
        """r for each data set, if the model has a quicker way to it than two full fits."""
        return None

    def lattice_step(self, interest: Interest) -> float:
        """The spacing of the interest's sufficient statistic, for r* with continuity.

        The statistic is the one that goes with the interest on its chart.
        """
        raise ValueError(
            "r* has a continuity correction only for a coefficient of a logit binomial or a "
            "Poisson regression. Leave method out."
        )
