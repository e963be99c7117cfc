"""What the engine needs from a statistical model."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from confdist._numerics.arrays import Array, Function, Mask, Rows, pick, quietly
from confdist._numerics.linalg import dot, solve_definite
from confdist._numerics.newton import Optimum, maximise
from confdist.inputs.checks import check_choice
from confdist.likelihood.coordinates import Coordinates
from confdist.likelihood.interest import Interest, Linear

#: θ ↦ (φ, ∂φ/∂θ), of shapes (rows, p) and (rows, p, p).
Canonical = Callable[[Array], tuple[Array, Array]]

#: Rounding in a log-likelihood of ordinary size.
_ROUNDING = 1e-9
# On the log or logit scale of a bounded parameter, from a regular value:
#: so far along is the bound itself to every digit, and so far is as good as the bound;
_AT_BOUND, _TO_BOUND = 40.0, 8.0
#: a standard error under this leaves the bound four or more of them away.
_TIGHT = 0.25
#: A fall in log-likelihood under this, an r of 3, leaves a value plausible.
PLAUSIBLE = 4.5

_FIRST_ORDER_ONLY = 'This needs simulate= in fit. A log-likelihood alone gives method="r".'
_NO_PHI = (
    "r* needs the canonical parameter φ. In a Model, set natural = True, or give mean for counts "
    'or pivot for continuous data. In fit, give simulate=. Or else use method="r".'
)


class BreakdownError(ValueError):
    """A method does not exist for these data."""


class Limit(NamedTuple):
    """The model that remains, for some rows of a batch, once parameters have gone to infinity."""

    rows: Rows
    model: WorkingModel
    y: Array
    origin: Array  #: The remaining model lives on the plane θ = origin + basis @ u.
    basis: Array
    lost: Array  #: Columns span the directions of θ that the data do not pin down.


class ExactLaw(NamedTuple):
    """The exact law of a statistic T that grows with the interest, for a batch of data sets."""

    #: ψ ↦ rows of log P(T < t), log P(T = t) and log P(T > t), or NaN where they are out of reach.
    #: There is one ψ for each data set, or many for a single one, or one for them all.
    log_chances: Function
    #: For each data set, whether the law has outcomes enough to serve as the default.
    fine: Mask | np.bool_ = np.True_

    @classmethod
    def linear(cls, interest: Linear, slope: float, chances: Function) -> ExactLaw:
        """From the `chances` of a statistic that grows with x, where a·θ = `slope` × x."""
        return cls(
            quietly(lambda psi: chances(interest.level(psi) / slope)[:: int(np.sign(slope))])
        )


class WorkingModel(ABC):
    """A model, with its observed data `y` as one flat array."""

    y: Array
    coordinates: Coordinates
    #: A regular point near the estimate, finite even where the estimate is not.
    start: Array
    #: The length of the longest Newton step worth trying.
    reach = 100.0
    #: How closely a supremum at infinity can be approached before rounding takes over.
    plateau = 1e-12
    #: The rounding noise in r*, below which a search for a limit should not go.
    noise = 1e-7
    #: Whether the likelihood has been seen to have a second hill of some height.
    several_hills = False
    #: Whether θ is the natural parameter of a full exponential family, so that φ = θ.
    natural = False
    #: Whether a finite estimate is known to give a proper posterior under the flat prior.
    flat_is_proper = False
    #: Whether the data are counts.
    discrete = False
    #: Whether `simulate` works. Without it there is only Wald's method and r.
    can_simulate = True
    #: Whether `canonical` works, given that `simulate` does.
    has_phi = True
    #: Whether the default uses the exact law wherever there is one, even if r* would do.
    prefers_exact = False

    @property
    def resolution(self) -> float:
        """A change in log-likelihood that is too small to tell from the error of a fit."""
        return _ROUNDING + 10 * self.plateau

    @abstractmethod
    def evaluate(self, theta: Array, y: Array) -> tuple[Array, Array, Array]:
        """The log-likelihood, score and observed information. Impossible θ may give NaN."""

    @abstractmethod
    def expected_information(self, theta: Array) -> Array:
        """The Fisher information."""

    def canonical(self, theta_hat: Array, y: Array) -> Canonical:
        """The local canonical parameter φ at the estimate for data `y`, unless θ is `natural`."""
        raise BreakdownError(_NO_PHI)

    def simulate(self, theta: Array, size: int, rng: np.random.Generator) -> Array:
        """`size` data sets. `theta` has one row, or a row for each."""
        raise BreakdownError(_FIRST_ORDER_ONLY)

    def fit(self, y: Array, start: Array) -> Optimum:
        """The maximum-likelihood estimate."""
        return maximise(self, y, start)

    def fit_at(self, y: Array, start: Array, interest: Interest, psi: Array) -> Optimum:
        """The constrained estimate, from a `start` at which the interest is `psi`."""
        return maximise(self, y, start, interest, psi)

    def try_at(self, y: Array, start: Array, interest: Interest, psi: Array) -> Optimum:
        """`fit_at`, from a start that is only a guess and not worth a slow search."""
        return self.fit_at(y, start, interest, psi)

    def parameter(self, name: str) -> Interest:
        """One named parameter as the interest."""
        coordinates = self.coordinates
        index = coordinates.names.index(check_choice("parameter", name, coordinates.names))
        bounds = coordinates.range_of(index)
        form = np.append(coordinates.basis[index], coordinates.origin[index])
        return Linear(name, form, bounds, (bounds.low, bounds.high))

    def bounded(self, interest: Interest) -> Interest:
        """A user's interest, with any range that the parameters' own ranges give it."""
        return interest

    def truth(self, values: Array) -> tuple[Array, Array]:
        """The θ of named true values, and a start for fits that is off every bound."""
        coordinates = self.coordinates
        free, regular = coordinates.unbounded(values), coordinates.free(self.start)
        on_bound = np.isinf(free) & np.isin(np.arange(len(free)), list(coordinates.ranges))
        theta = np.where(on_bound, regular + np.sign(free) * _AT_BOUND, free)
        start = np.where(on_bound, regular, free)
        return coordinates.working(theta)[None], coordinates.working(start)[None]

    def near_bound(self, mle: Optimum, y: Array) -> Mask:
        """For each regular estimate, whether the data leave a parameter's bound plausible."""
        near = np.zeros(len(mle.theta), dtype=bool)
        for index in self.coordinates.ranges:
            row = np.broadcast_to(self.coordinates.basis[index], mle.theta.shape)
            loose = np.flatnonzero(dot(row, solve_definite(mle.information, row)[0]) > _TIGHT**2)
            alone = np.linalg.pinv(self.coordinates.basis)[:, index]
            for move in (-_TO_BOUND, _TO_BOUND) if loose.size else ():
                loglik = self.evaluate(mle.theta[loose] + move * alone, pick(y, loose))[0]
                near[loose] |= mle.loglik[loose] - loglik < PLAUSIBLE
        return near

    def copies_top(self, theta: Array) -> bool:
        """Whether any row of θ, as high as the top, is the same fit under other values."""
        return False

    def check_unchanged(self) -> None:  # noqa: B027
        """Raise if the likelihood is no longer the one that was fitted."""

    def canonical_parts(self, theta_hat: Array, y: Array) -> list[Canonical]:
        """Where φ is simulated, its values from separate batches of the draws."""
        return []

    def unsettled(self, mle: Optimum) -> dict[str, float]:
        """The parameters that keep an estimate from being regular, and where each is heading."""
        values = self.coordinates.values(mle.theta[0]).tolist()
        return dict(zip(self.coordinates.names, values, strict=True))

    def describe_edge(self, names: str) -> str:
        """A sentence on why the estimate is not regular, given the unsettled parameters."""
        return f"The likelihood is highest at the edge of the possible values of {names}."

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
