"""What the engine needs from a statistical model."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import NamedTuple, Protocol

import numpy as np

from confdist._numerics.arrays import Array, Mask, Rows
from confdist._numerics.linalg import unit
from confdist._numerics.newton import Optimum, maximise
from confdist.likelihood.coordinates import Coordinates, Range
from confdist.likelihood.interest import Interest

#: θ ↦ (φ, ∂φ/∂θ), of shapes (rows, p) and (rows, p, p).
Canonical = Callable[[Array], tuple[Array, Array]]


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

    def unsettled(self, mle: Optimum) -> dict[str, float]:
        """The parameters that keep an estimate from being regular, and where each is heading."""
        coordinates = self.coordinates
        information = np.nan_to_num(self.evaluate(mle.theta, self.y[None])[2][0])
        values, axes = np.linalg.eigh(information)
        flattest = axes[:, np.abs(values) <= max(np.abs(values).min(), 1e-4)]
        moves = np.linalg.norm(unit(coordinates.basis) @ flattest, axis=1)
        free = coordinates.basis @ (mle.theta[0] - self.start)
        return {
            name: float(coordinates.ranges.get(i, Range()).forward(np.sign(free[i]) * np.inf))
            for i, name in enumerate(coordinates.names)
            if not moves[i] < 0.1 * moves.max()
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

    def lattice_step(self, interest: Interest) -> float:
        """The spacing of the interest's sufficient statistic, for a continuity correction."""
        raise ValueError(
            "continuity=True needs a coefficient of a logit binomial or a Poisson regression."
        )
