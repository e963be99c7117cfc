"""What a family of responses must say about itself, and the regression that follows from it.

The notation is that of McCullagh and Nelder (1989), Generalized Linear Models, chapter 2.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator
from copy import copy
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from scipy.linalg import block_diag, null_space

from confdist._numerics.arrays import Array, Mask, distinct
from confdist._numerics.linalg import unit
from confdist._numerics.newton import Optimum
from confdist._numerics.tolerances import UNIT_ROUNDING
from confdist.likelihood.coordinates import Coordinates
from confdist.likelihood.working import BreakdownError, Canonical
from confdist.methods import METHODS
from confdist_toolkit.columns import check_counts
from confdist_toolkit.extensions.toolkit_model import Limit, ToolkitModel
from confdist_toolkit.glm.predictor import Data, LinkFunction, Predictor, whiten

#: A derivative's step, in standard deviations of one response. Its error is then about 1e-10.
_STEP = 1e-5
#: A search that ends at infinity leaves separated responses far closer than this to their means.
_EXACT_FIT = 1e-8
#: Beside the largest, a singular value below the first share is 0, and a move below the second.
_SINGULAR, _AIMLESS = 1e-8, 1e-6
#: A user's density must have the slope that its variance implies, to within this share.
_AGREES = 1e-3
#: A user's `draw` is tried this often, and refused if a moment is this many standard errors out.
_DRAWS, _OFF = 50_000, 7
#: A simulated data set needs a row for each observation. So rows are repeated as often as their
#: weights say, up to this many in all. Beyond that they stay weighted, and nothing is simulated.
MAX_REPEATED = 100_000


class Family(ABC):
    """A one-parameter exponential family of responses. Pass a subclass to `glm`.

    It needs `log_density`, `variance` and `draw`, each working on arrays element by element. It
    then has formulas, weights, diagnostics, and every method but "exact". It is refused if the
    variance does not match the density, or if the draws have another mean, variance or skewness.

    Attributes
    ----------
    links : tuple of str
        The names of the links that it may be used with, the default first.
    discrete : bool
        Whether the responses are counts.
    means : pair of float
        The range of the mean, by default (0, ∞). A response outside it is refused, and so is a
        continuous one at either end.

    Examples
    --------
    >>> import confdist as cd
    >>> class Exponential(cd.Family):
    ...     links = ("log", "inverse")
    ...
    ...     def log_density(self, y, mean):
    ...         return -y / mean - np.log(mean)
    ...
    ...     def variance(self, mean):
    ...         return mean**2
    ...
    ...     def draw(self, mean, rng):
    ...         return rng.exponential(mean)
    ...
    ...     def check(self, name, y):  # optional
    ...         if (y <= 0).any():
    ...             raise ValueError(f"{name} must hold waiting times above 0.")
    >>> minutes = [3.1, 0.4, 7.9, 2.2, 5.0, 14.3, 6.1, 30.5, 9.8, 11.2]
    >>> waits = {"minutes": minutes, "night": [0] * 5 + [1] * 5}
    >>> cd.glm("minutes ~ night", waits, Exponential).confidence("night").interval()
    (0.03873, 2.665)
    """

    links: ClassVar[tuple[str, ...]] = ("log",)
    discrete = False
    means = (0.0, np.inf)

    # The built-in families set these too, and replace some of the private methods.
    #: The link that makes η the natural parameter, if it is known.
    natural_link = ""
    #: The family's further parameter, if it has one. See `_with`.
    extra: Any = 1.0

    def __init__(self, link: LinkFunction, data: Data) -> None:
        self.link, self.trials, self.weights = link, data.trials, data.weights
        self._capped = self.discrete and self.means[1] == 1  # by the number of trials
        self._two_responses = np.array([[data.y.min()], [max(data.y.max(), data.y.min() + 1)]])

    @abstractmethod
    def log_density(self, y: Array, mean: Array) -> Array:
        """The log density, or the log probability of a count.

        Parameters
        ----------
        y, mean : ndarray
            Responses and their means, which broadcast.

        Returns
        -------
        ndarray
            A value for each response.
        """

    @abstractmethod
    def variance(self, mean: Array) -> Array:
        """The variance of a response, as a function of its mean.

        Parameters
        ----------
        mean : ndarray
            The means.

        Returns
        -------
        ndarray
            A variance for each.
        """

    @abstractmethod
    def draw(self, mean: Array, rng: np.random.Generator) -> Array:
        """Draw random responses.

        Parameters
        ----------
        mean : ndarray
            Their means.
        rng : Generator
            The only source of randomness to use.

        Returns
        -------
        ndarray
            A response for each mean.
        """

    def check(self, name: str, y: Array) -> None:
        """Raise a ValueError if a response is impossible. Replace it to say so in your own words.

        Parameters
        ----------
        name : str
            The response's name, for the message.
        y : ndarray
            Its values.
        """
        if (self.trials != 1).any():
            raise ValueError("trials is for family='binomial'. For an exposure, use a log offset.")
        if self.discrete:
            check_counts(name, y)

    def _unweighted(self, data: Data) -> Data:
        """Rows of weight 1 with the same likelihood, unless they would be too many."""
        if data.weights.sum() > MAX_REPEATED:
            return data
        rows = np.repeat(np.arange(len(data.y)), data.weights.astype(int))
        return data.take(rows)._replace(weights=np.ones(len(rows)))

    def _model(self, data: Data) -> Regression:
        """The model for `data`, once a user's three methods are seen to agree."""
        name, (low, high), shares = type(self).__name__, self.means, data.y / data.trials
        at_end = np.isin(shares, self.means) & (not self.discrete)
        for y in data.y[(shares < low) | (shares > high) | at_end]:
            raise ValueError(
                f"The response {y:g} is impossible in {name}, whose means lie between {low:g} and "
                f"{high:g}. Correct it, or set the family's means."
            )
        model = Regression(self, *self._whitened(data))
        eta = model.predictor(model.start[None])[0]
        step = self._step(eta)
        up, down = (self.log_density(data.y, self._mean(eta + move)) for move in (step, -step))
        expected = 2 * step * self._terms(eta[None], data.y)[1][0] / self.weights
        if not np.allclose(up - down, expected, rtol=_AGREES, atol=_STEP * _AGREES):
            raise ValueError(
                f"{name} is not an exponential family with this variance, or a "
                "response is impossible in it. Check both. For any other model, use fit."
            )
        if not self._draws_agree(eta, step):
            raise ValueError(
                f"{name}.draw does not follow its log_density: the draws have another mean, "
                "variance or skewness. Check whether the generator takes a mean, a scale or a rate."
            )
        return model

    def _draws_agree(self, eta: Array, step: Array) -> bool:
        """In an exponential family with variance V(μ), the skewness is V′ / √V."""
        mean, up, down = (self._mean(eta + move) for move in (0, step, -step))
        sd = np.sqrt(self.variance(mean))
        skewness = (self.variance(up) - self.variance(down)) / (up - down) / sd
        means = np.tile(mean, (_DRAWS // len(mean) + 1, 1))
        z = (self.draw(means, np.random.default_rng(0)) - mean) / sd
        # With a great skewness, the draws can show only the mean.
        mild = np.abs(skewness) < 5
        return z.shape == means.shape and all(
            abs(miss.sum()) <= _OFF * np.sqrt(np.maximum(miss**2, 1).sum())
            for miss in (z[:, sd > 0], z[:, mild] ** 2 - 1, (z**3 - skewness)[:, mild])
        )

    def _whitened(self, data: Data) -> tuple[Predictor, Data, Coordinates, Array]:
        """A model's parts, in coordinates where the information at a first guess is 1."""
        offset, eta = self.link.sign * data.offset, self._first_guess(data.y)
        target = eta + (data.y - self._mean(eta)) / self._mean_slope(eta) - offset
        root = np.sqrt(self._expected_weight(eta))
        basis, start = whiten(data.columns, data.names, target, root)
        predictor = Predictor(data.columns @ basis, offset)
        means = self.link.forward(predictor(start[None]))
        if not self.means[0] < means.min() <= means.max() < self.means[1]:
            # The inverse and the binomial log link need every η below 0.
            level = self.link.inverse(self.link.forward(eta).mean(keepdims=True)) - offset.max()
            start = np.linalg.lstsq(predictor.design, level.repeat(len(eta)))[0].astype(float)
        coordinates = Coordinates(tuple(data.names), np.zeros(len(basis)), self.link.sign * basis)
        return predictor, data, coordinates, start

    def _first_guess(self, y: Array) -> Array:
        """A finite η near each observation."""
        return self.link.inverse((y + 0.5 if self.discrete else y) / (self.trials + self._capped))

    def _mean(self, eta: Array) -> Array:
        return self.trials * self.link.forward(eta)

    def _mean_slope(self, eta: Array) -> Array:
        return self.trials * np.exp(self.link.log_slope(eta))

    def _expected_weight(self, eta: Array) -> Array:
        return self.weights * self._mean_slope(eta) * self._natural_parameter(eta)[1]

    def _natural_parameter(self, eta: Array) -> tuple[Array, Array]:
        """Each observation's natural parameter, up to a constant, and its derivative in η."""
        natural = self.link.name == self.natural_link
        return (eta, np.ones(1)) if natural else self._for_other_link(eta)

    def _for_other_link(self, eta: Array) -> tuple[Array, Array]:
        """`_natural_parameter`, where that is not η itself."""
        mean, (low, high) = self._mean(eta), self._two_responses
        natural = (self.log_density(high, mean) - self.log_density(low, mean)) / (high - low)
        return natural, self._natural_slope(eta)

    def _terms(self, eta: Array, y: Array) -> tuple[Array, Array, Array]:
        """Each data set's log-likelihood, and each observation's ∂ℓ/∂η and −∂²ℓ/∂η²."""
        mean, step = self._mean(eta), self._step(eta)
        slope, up, down = map(self._natural_slope, (eta, eta + step, eta - step))
        weight = self._mean_slope(eta) * slope - (y - mean) * (up - down) / (2 * step)
        loglik = self.log_density(y, mean) @ self.weights
        return loglik, self.weights * (y - mean) * slope, self.weights * weight

    def _deviances(self, y: Array, mean: Array) -> Array:
        return 2 * (self.log_density(y, y) - self.log_density(y, mean))

    def _extreme(self, y: Array) -> Mask:
        """The responses that only an infinite η can fit exactly."""
        return (y == 0) | (self._capped & (y == self.trials))

    def _with(self, **changes: Any) -> Self:
        """The same family with other `trials`, or at another value of `extra`."""
        changed = copy(self)
        vars(changed).update(changes)
        return changed

    def _natural_slope(self, eta: Array) -> Array:
        """A response that is fitted exactly, to rounding, has no variance and is ignored."""
        variance = self.variance(self._mean(eta))
        return np.where(variance == 0, 0, self._mean_slope(eta) / variance)

    def _step(self, eta: Array) -> Array:
        deviation = (self._mean_slope(eta) * self._natural_slope(eta)) ** -0.5
        return _STEP * np.minimum(deviation, 1 + np.abs(eta))


@dataclass(eq=False)
class Regression(ToolkitModel):
    """A generalised linear model. Any further parameter is the last coordinate of θ."""

    family: Family
    predictor: Predictor
    data: Data
    coordinates: Coordinates
    start: Array
    multimodal = True

    def __post_init__(self) -> None:
        data, self.y, self.discrete = self.data, self.data.y, self.family.discrete
        # The information is about the number of trials or counts, so this moves η by about 3.
        self.reach = 3 * float(np.sqrt(data.weights @ (data.trials + self.discrete * data.y)))
        if data.weights.max() > 1:  # With so many observations, r stands in for its bootstrap.
            self.methods = self.methods | {"simulated": METHODS["r"]}

    def evaluate(self, theta: Array, y: Array) -> tuple[Array, Array, Array]:
        return self.predictor.evaluate(self.family._terms, theta, y)

    def canonical(self, theta_hat: Array, y: Array) -> Canonical:
        """Davison, Fraser and Reid (2006): the natural parameters, weighted by ∂mean/∂θ at θ̂."""
        direction = self.data.weights * self.family._mean_slope(self.predictor(theta_hat))

        def phi(theta: Array) -> tuple[Array, Array]:
            natural, slope = self.family._natural_parameter(self.predictor(theta))
            value = (direction * natural) @ self.predictor.design
            return value, self.predictor.gram(np.broadcast_to(direction * slope, natural.shape))

        return phi

    def expected_information(self, theta: Array) -> Array:
        return self.predictor.gram(self.family._expected_weight(self.predictor(theta)))

    def simulate(self, theta: Array, size: int, rng: np.random.Generator) -> Array:
        if self.data.weights.max() > 1:
            raise BreakdownError(f"To simulate, weights must add up to at most {MAX_REPEATED:,}.")
        mean = np.broadcast_to(self.family._mean(self.predictor(theta)), (size, len(self.y)))
        # A family that has no further parameter ignores `extra`.
        family = self.family._with(extra=self.coordinates.values(theta)[:, -1:])
        return np.asarray(family.draw(mean, rng), dtype=float)

    def describe_edge(self, names: str) -> str:
        return (
            f"Separation: some responses are fitted exactly, leaving no finite estimate of {names}."
        )

    def edge_estimates(self, mle: Optimum) -> dict[str, float]:
        lost = self._lost(self._exactly_fitted(mle.theta, self.y[None])[0])
        return headings(self.coordinates, lost, mle.theta[0])

    def limits(self, theta: Array, y: Array) -> Iterator[Limit]:
        """Leave out the observations that infinite parameters fit exactly, and those parameters."""
        design, offset = self.predictor.design, self.predictor.offset
        size, exact = design.shape[1], self._exactly_fitted(theta, y)
        patterns = distinct(exact)[1]
        for pattern in np.unique(patterns[exact.any(axis=1) & ~exact.all(axis=1)]):
            rows = np.flatnonzero(patterns == pattern)
            lost = self._lost(exact[rows[0]])
            if not 0 < lost.shape[1] < size:
                continue
            moved = np.linalg.norm(design @ lost[:size], axis=1)
            kept = moved <= UNIT_ROUNDING * np.linalg.norm(design, axis=1)
            free, origin = null_space(lost[:size].T), lost @ (lost.T @ theta[rows[0]])
            basis = block_diag(free, np.eye(len(lost) - size))
            data = self.data._replace(y=y[rows[0]]).take(kept)
            family = self.family._with(trials=data.trials, weights=data.weights)
            predictor = Predictor(design[kept] @ free, offset[kept])
            plane = self.coordinates.on_plane(origin, basis)
            model = type(self)(family, predictor, data, plane, self.start @ basis)
            yield Limit(rows, model, y[rows][:, kept], origin, basis, lost)

    def _exactly_fitted(self, theta: Array, y: Array) -> Mask:
        miss = np.abs(y - self.family._mean(self.predictor(theta)))
        return (miss < _EXACT_FIT + self.resolution) & self.family._extreme(y)

    def _lost(self, exact: Mask) -> Array:
        """The directions of θ on which the other observations have no bearing."""
        size = self.predictor.design.shape[1]
        others = np.linalg.qr(self.predictor.design[~exact], mode="r")
        lost = null_space(others, rcond=_SINGULAR) if len(others) else np.eye(size)
        return np.pad(lost, [(0, len(self.start) - size), (0, 0)])


def headings(coordinates: Coordinates, lost: Array, theta: Array) -> dict[str, float]:
    """The parameters that move along the `lost` directions: ±∞, or NaN where any value fits."""
    shares = unit(coordinates.basis) @ lost
    heading = shares @ (lost.T @ theta)
    moving = np.abs(heading) > _AIMLESS * np.abs(heading).max()
    values = np.where(moving, np.copysign(np.inf, heading), np.nan)
    affected = np.flatnonzero(np.linalg.norm(shares, axis=1) > UNIT_ROUNDING)
    return {coordinates.names[i]: float(values[i]) for i in affected}
