"""What the engine needs from a statistical model."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import NamedTuple, Protocol

import numpy as np

from confdist._numerics.arrays import Array, Mask, Rows, pick
from confdist._numerics.linalg import dot, solve_definite, unit
from confdist._numerics.newton import Optimum, maximise
from confdist.likelihood.charts import Range
from confdist.likelihood.coordinates import Coordinates
from confdist.likelihood.interest import Interest

#: θ ↦ (φ, ∂φ/∂θ), of shapes (rows, p) and (rows, p, p).
Canonical = Callable[[Array], tuple[Array, Array]]

# On the log or logit scale of a bounded parameter, from a regular value:
#: so far along is the bound itself to every digit, and so far is as good as the bound;
_AT_BOUND, _TO_BOUND = 40.0, 8.0
#: a standard error under this leaves the bound four or more of them away.
_TIGHT = 0.25
#: A fall in log-likelihood under this, an r of 3, leaves a value plausible.
_PLAUSIBLE = 4.5
#: An information under this is flat, and a parameter that moves this share as far lies along it.
_FLAT, _ALONG = 1e-4, 0.1


class Limit(NamedTuple):
    """The model that remains, for some rows of a batch, once parameters have gone to infinity."""

    rows: Rows
    model: Model
    y: Array
    origin: Array  #: The remaining model lives on the plane θ = origin + basis @ u.
    basis: Array
    lost: Array  #: Columns span the directions of θ that the data do not pin down.


class ExactLaw(Protocol):
    """The exact law of a statistic that grows with the interest, for a batch of data sets."""

    #: What the law is, for displays: "t", or "conditional".
    name: str
    #: For each data set, whether the law has outcomes enough to serve as the default.
    fine: Mask

    def log_chances(self, psi: Array) -> Array:
        """Rows: log P(T < t), log P(T = t) and log P(T > t). NaN where it is out of reach.

        There is one ψ for each data set, or many for a single one, or one for them all.
        """


class Model(ABC):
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
    #: Whether the default uses the exact law wherever there is one, even if r* would do.
    prefers_exact = False

    @abstractmethod
    def evaluate(self, theta: Array, y: Array) -> tuple[Array, Array, Array]:
        """The log-likelihood, score and observed information. Impossible θ may give NaN."""

    @abstractmethod
    def canonical(self, theta_hat: Array, y: Array) -> Canonical:
        """The local canonical parameter φ, for data `y` with the estimate `theta_hat`."""

    @abstractmethod
    def expected_information(self, theta: Array) -> Array:
        """The Fisher information."""

    @abstractmethod
    def simulate(self, theta: Array, size: int, rng: np.random.Generator) -> Array:
        """`size` data sets. `theta` has one row, or a row for each."""

    def fit(self, y: Array, start: Array) -> Optimum:
        """The maximum-likelihood estimate."""
        return maximise(self, y, start)

    def fit_at(self, y: Array, start: Array, interest: Interest, psi: Array) -> Optimum:
        """The constrained estimate, from a `start` at which the interest is `psi`."""
        return maximise(self, y, start, interest, psi)

    def parameter(self, name: str) -> Interest:
        """One named parameter as the interest."""
        return Interest.named(self.coordinates, name)

    def bounded(self, interest: Interest) -> Interest:
        """A user's interest, with any range that the parameters' own ranges give it."""
        return interest

    def truth(self, values: Array) -> tuple[Array, Array]:
        """The θ of named true values, and a start for fits that is off every bound."""
        coordinates = self.coordinates
        free, regular = coordinates.unbounded(values), coordinates.free(self.start)
        on_bound = np.isinf(free) & np.isin(np.arange(len(free)), list(coordinates.ranges))
        theta = np.where(on_bound, regular + np.sign(free) * _AT_BOUND, free)
        return coordinates.working(theta)[None], coordinates.working(
            np.where(on_bound, regular, free)
        )[None]

    def near_bound(self, mle: Optimum, y: Array) -> Mask:
        """For each regular estimate, whether the data leave a parameter's bound plausible."""
        near = np.zeros(len(mle.theta), dtype=bool)
        for index in self.coordinates.ranges:
            row = np.broadcast_to(self.coordinates.basis[index], mle.theta.shape)
            loose = np.flatnonzero(dot(row, solve_definite(mle.information, row)[0]) > _TIGHT**2)
            alone = np.linalg.solve(self.coordinates.basis, np.eye(row.shape[1])[index])
            for move in (-_TO_BOUND, _TO_BOUND) if loose.size else ():
                loglik = self.evaluate(mle.theta[loose] + move * alone, pick(y, loose))[0]
                near[loose] |= mle.loglik[loose] - loglik < _PLAUSIBLE
        return near

    def check_unchanged(self) -> None:  # noqa: B027
        """Raise if the likelihood is no longer the one that was fitted."""

    def canonical_parts(self, theta_hat: Array, y: Array) -> list[Canonical]:
        """Where φ is simulated, its values from separate batches of the draws."""
        return []

    def unsettled(self, mle: Optimum) -> dict[str, float]:
        """The parameters that keep an estimate from being regular, and where each is heading."""
        coordinates = self.coordinates
        information = np.nan_to_num(self.evaluate(mle.theta, self.y[None])[2][0])
        values, axes = np.linalg.eigh(information)
        flattest = axes[:, np.abs(values) <= max(np.abs(values).min(), _FLAT)]
        moves = np.linalg.norm(unit(coordinates.basis) @ flattest, axis=1)
        free = coordinates.basis @ (mle.theta[0] - self.start)
        return {
            name: float(coordinates.ranges.get(i, Range()).forward(np.sign(free[i]) * np.inf))
            for i, name in enumerate(coordinates.names)
            if not moves[i] < _ALONG * moves.max()
        }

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
