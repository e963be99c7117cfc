"""Heinrich's (2005) model: a channel has n ~ Poisson(εs + b), y ~ Poisson(tb), z ~ Poisson(uε)."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from confdist._numerics.arrays import Array, Mask
from confdist._numerics.newton import Optimum
from confdist._numerics.roots import find_roots
from confdist._numerics.tolerances import HUGE
from confdist.likelihood.coordinates import Coordinates
from confdist.likelihood.interest import Interest
from confdist_toolkit._numerics.outcomes import likely_counts, poisson_chances
from confdist_toolkit.counting.gamma_sums import signal_chances
from confdist_toolkit.extensions.direct import EMPTY, LEVEL, Cells, only
from confdist_toolkit.extensions.exact import ExactLaw

#: A share this near to 1, or a signal this near to 0 in standard errors, is so but for rounding.
_NEARLY = 1e-14
#: This few events stand for none, and leave a channel's mean within rounding of its bound.
_NO_EVENTS = 1e-10
#: A relative step in the signal that moves the log-likelihood at its peak by next to nothing.
_PAST = 1e-3
#: Multiples of a rough estimate. Zero subsidiary counts can give the profile a second peak.
_SCAN = np.array([0, *2.0 ** np.arange(-4, 7), 1e4, 1e12])


@dataclass(frozen=True)
class Rate:
    """A background or acceptance: `values` are its known size, or counts given an `exposure`."""

    values: Array
    exposure: Array | None = None


class Channels(Cells):
    """The cells are n, then any y, then any z. θ is s, then any b, then any ε, each rescaled.

    A known rate has neither a cell nor a place in θ. In formulas, it has a huge exposure.
    """

    prefers_exact = True
    impossible = "a true signal, background or acceptance is negative"

    def __init__(
        self, events: Array, background: Rate, acceptance: Rate, name: str = "signal"
    ) -> None:
        self.count, self.background, self.acceptance = len(events), background, acceptance
        rates = {"background": background, "acceptance": acceptance}
        measured = {key: rate for key, rate in rates.items() if rate.exposure is not None}
        self.y = np.concatenate([events, *(rate.values for rate in measured.values())])
        exposures = [rate.exposure for rate in rates.values()]
        self.t, self.u = (np.full(self.count, HUGE if t is None else t) for t in exposures)
        self._measured = np.repeat([key in measured for key in rates], self.count)
        self.exposure = np.append(self.t, self.u)[self._measured]
        nuisance = (self.y[self.count :] + 0.5) / self.exposure
        b, epsilon = self._rates(nuisance[None])
        self._rough_acceptance = float(epsilon.sum())
        spread = np.sqrt(events.sum() + 1) / epsilon.sum()
        self._unit = np.append(spread, np.sqrt(nuisance / self.exposure))
        signal = max((events.sum() - b.sum()) / epsilon.sum(), spread / 2)
        self.start = np.append(signal, nuisance) / self._unit
        names = [f"{key}[{k + 1}]" for key in measured for k in range(self.count)]
        origin = np.zeros(len(self.start))
        self.coordinates = Coordinates((name, *names), origin, np.diag(self._unit))
        self.box = np.outer([0, np.inf], np.ones(len(self.start)))
        self.signal = super().parameter(name)
        self.flat_is_proper = bool(self.count + self.split(self.y[None])[2].sum() > 1)

    def parameter(self, name: str) -> Interest:
        return self.signal if name == self.signal.name else super().parameter(name)

    def means(self, theta: Array) -> Array:
        values = theta * self._unit
        b, epsilon = self._rates(values[:, 1:])
        return np.hstack([epsilon * values[:, :1] + b, values[:, 1:] * self.exposure])

    def simulate(self, theta: Array, size: int, rng: np.random.Generator) -> Array:
        return rng.poisson(self.true_means(theta), (size, len(self.y))).astype(float)

    def outcomes(self, theta: Array, most: int) -> tuple[Array, Array] | None:
        means = self.true_means(theta.reshape(1, -1))[0]
        return likely_counts(means, lambda k, i: poisson_chances(k, means[i]), most)

    def exact_law(self, interest: Interest, y: Array) -> ExactLaw | None:
        """With known rates in one proportion, the total of events is sufficient and Poisson.

        Otherwise one approximation serves all data, since a limit could fall at a change of method.
        """
        if not only(interest, 0):
            return None
        b, epsilon = self.background.values, self.acceptance.values
        seen, slope = epsilon > 0, interest.top[0] / self._unit[0]
        alike = np.allclose(b[seen] * epsilon.sum(), epsilon[seen] * b[seen].sum(), atol=0)
        if self.exposure.size or not alike:
            chances = partial(signal_chances, self.split(y), self.t, self.u)
            return ExactLaw.linear(interest, slope, chances)._replace(method="saddlepoint")
        total, slope = y[:, seen].sum(axis=1), slope / epsilon.sum()
        return ExactLaw.linear(interest, slope, lambda s: poisson_chances(total, b[seen].sum() + s))

    def edge_estimates(self, mle: Optimum) -> dict[str, float]:
        """If no parameter is 0, the signal is so negative that a channel's mean nearly is."""
        signal = float(self.signal.value(mle.theta)[0])
        return super().edge_estimates(mle) or {self.signal.name: signal}

    def describe_edge(self, names: str) -> str:
        return f"Zero counts put the estimate of {names} on a boundary."

    def best(self, y: Array) -> Array:
        """Scan the profile over s ≥ 0. If that falls from 0, look for a peak at a negative s.

        With no events in a channel, that peak can lie where its mean reaches 0. It is found as the
        limit of ever fewer events, so that no events are a deeper deficit than one event is.
        """
        b, epsilon = self._rates(y[:, self.count :] / self.exposure)
        empty = np.where(epsilon > 0, b / epsilon, np.inf)
        # Known rates allow no signal below the first to empty a channel. Measured ones give way.
        reach = 2 * np.where(epsilon > 0, empty, 0).max(1) if self.exposure.size else empty.min(1)
        signal = self.best_signal(y, -reach * (1 - _NO_EVENTS))
        deficit, found = self._constrained(signal, y), self._constrained(np.fmax(signal, 0), y)
        better = (signal < 0) & (self.loglik(deficit, y) > self.loglik(found, y))
        return np.where(better[:, None], deficit, found)

    def best_at(self, y: Array, interest: Interest, psi: Array) -> Array | None:
        if not only(interest, 0):
            return None
        first = np.broadcast_to(interest.level(psi) / interest.top[0], max(len(y), len(psi)))
        theta = self._constrained(np.where(np.abs(first) < _NEARLY, 0, first) * self._unit[0], y)
        return np.where(((theta[:, 0] < 0) & self.on_edge(theta))[:, None], np.nan, theta)

    def on_edge(self, theta: Array, interest: Interest | None = None) -> Mask:
        return ~(self.means(theta).min(axis=1) > EMPTY)

    def profile(self, signals: Array, y: Array) -> Array:
        """The profile log-likelihood of each row of y, at its row of signals."""
        repeated = np.repeat(y, signals.shape[1], axis=0)
        theta = self._constrained(signals.ravel(), repeated)
        return self.loglik(theta, repeated).reshape(signals.shape)

    def rough_signal(self, y: Array) -> Array:
        """About the signal that would explain every event."""
        return (y[:, : self.count].sum(axis=1) + 1) / self._rough_acceptance

    def best_signal(self, y: Array, least: Array | float = 0.0) -> Array:
        """The estimate of s. It goes below 0, as far as `least`, only if the scan peaks at 0."""
        grid = np.outer(self.rough_signal(y), _SCAN)
        best, rows = self.profile(grid, y).argmax(axis=1), np.arange(len(y))
        rising = self._falling_slope(grid[rows, best], y) < 0
        low = np.where(best + rising > 0, grid[rows, best - 1 + rising], least)
        high = grid[rows, np.minimum(best + rising, len(_SCAN) - 1)]
        found = find_roots(lambda s, rows: self._falling_slope(s, y[rows]), low, high, ftol=LEVEL)
        return np.where(best == len(_SCAN) - 1, high, found)

    def split(self, y: Array) -> tuple[Array, Array, Array]:
        """n, y and z."""
        b, epsilon = self._rates(y[:, self.count :] / self.exposure)
        return y[:, : self.count], b * self.t, epsilon * self.u

    def _falling_slope(self, signal: Array, y: Array) -> Array:
        """Minus the profile's slope."""
        events, theta = self._events(signal, y), self._constrained(signal, y)
        ratio = np.where(events > 0, events / self.means(theta)[:, : self.count], 0)
        epsilon = self._rates(theta[:, 1:] * self._unit[1:])[1]
        return np.where(epsilon > 0, epsilon * (1 - ratio), 0).sum(axis=1) * self._unit[0]

    def _events(self, signal: Array, y: Array) -> Array:
        return np.maximum(y[:, : self.count], _NO_EVENTS * (signal[:, None] < 0))

    def _rates(self, nuisance: Array) -> tuple[Array, Array]:
        b, epsilon = self.background, self.acceptance
        return (
            b.values[None] if b.exposure is None else nuisance[:, : self.count],
            epsilon.values[None] if epsilon.exposure is None else nuisance[:, -self.count :],
        )

    def _constrained(self, signal: Array, y: Array) -> Array:
        """The constrained estimate in closed form.

        If m of a channel's n events are signal, ε = (z + m)/(u + s) and b = (y + n − m)/(t + 1),
        and m/n must be the signal's share of the mean. That is a quadratic in m.
        """
        s, t, u = signal[:, None], self.t, self.u
        # The closed form loses its digits at s = −u, so step past that.
        s = s * (1 + _PAST * (np.abs(s / u + 1) < _PAST / 2).any(axis=1, keepdims=True))
        n, (_, y, z) = self._events(signal, y), self.split(y)
        gain, loss = s / (u + s), 1 / (t + 1)
        linear = (z - n) * gain + (y + n) * loss
        root = np.sqrt(np.maximum(linear**2 + 4 * (gain - loss) * n * z * gain, 0))
        far = (root - linear) / (gain - loss) / 2
        m = np.where(linear > 0, 2 * n * z * gain / (linear + root), far)
        # Below s = −u, it is the other root that gives a positive ε.
        m = np.where(s < -u, (root + linear) / (loss - gain) / 2, m)
        m = np.where((m > 0) | (s < 0), np.where(m < n * (1 - _NEARLY), m, n), 0)
        rates = np.hstack([(y + (n - m)) * loss, (z + m) / (u + s)])
        return np.hstack([s, rates[:, self._measured]]) / self._unit
