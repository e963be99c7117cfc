"""The Poisson family, and the negative binomial for counts that vary more."""

import numpy as np
from scipy import special

from confdist._numerics.arrays import IN_CACHE, Array, blocks, pick
from confdist._numerics.linalg import dot
from confdist._numerics.newton import Optimum
from confdist._numerics.tolerances import HUGE
from confdist.likelihood.interest import Interest
from confdist.likelihood.working import Canonical
from confdist_toolkit._numerics.conditioning import Measures
from confdist_toolkit._numerics.outcomes import poisson_chances
from confdist_toolkit._numerics.special_functions import stirling_error
from confdist_toolkit.calibration import ROWS_TO_FIX_SIZE
from confdist_toolkit.glm.counts import Additive, CountRegression
from confdist_toolkit.glm.families import Family, Regression
from confdist_toolkit.glm.measurements import with_log_parameter
from confdist_toolkit.glm.predictor import FASTEST_CACHE, Data, bordered

#: The trapezoid rule in log(size × t), for Frullani's integral. It is right to about 8 digits.
_NODE_STEP = 0.5
_NODES = np.exp(np.arange(-34, 10, _NODE_STEP))


class Poisson(Additive):
    natural_link = "log"

    def log_density(self, y: Array, mean: Array) -> Array:
        return _log_measure(y, mean) - mean

    def variance(self, mean: Array) -> Array:
        return mean

    def draw(self, mean: Array, rng: np.random.Generator) -> Array:
        return rng.poisson(mean).astype(float)

    def _unweighted(self, data: Data) -> Data:
        y, offset = data.weights * data.y, data.offset + np.log(data.weights)
        return data._replace(y=y, offset=offset, weights=np.ones(len(y)))

    def _model(self, data: Data) -> Regression:
        return CountRegression(self, *self._whitened(data))

    def measures(self, offset: Array) -> Measures:
        nothing = np.zeros(len(offset))
        return Measures(_log_measure, np.exp(offset), nothing, nothing + np.inf)

    def total_chances(self, y: Array, size: float, eta: Array) -> Array:
        return poisson_chances(y, size * np.exp(eta))

    def _terms(self, eta: Array, y: Array) -> tuple[Array, Array, Array]:
        """The log-likelihood is measured from means near y, which keeps digits in large counts."""
        near, mean = y + 0.5, np.exp(eta)
        log_ratio = eta - np.log(near)
        return (y * log_ratio - near * np.expm1(log_ratio)).sum(axis=1), y - mean, mean


class NegativeBinomial(Family):
    """The variance is mean + mean²/size, and `extra` is the size."""

    discrete = True

    def log_density(self, y: Array, mean: Array) -> Array:
        k = np.atleast_1d(self.extra)
        return _kernel(y, mean, k)[0] + _log_measure(y, y) - y

    def variance(self, mean: Array) -> Array:
        return mean + mean**2 / self.extra

    def draw(self, mean: Array, rng: np.random.Generator) -> Array:
        k = np.minimum(self.extra, HUGE)
        # NumPy draws no Poisson count with a mean above about 1e18.
        return rng.poisson(np.minimum(rng.gamma(k, mean / k), 1e18)).astype(float)

    def check(self, name: str, y: Array) -> None:
        super().check(name, y)
        if not y.any():
            raise ValueError(f"{name!r} is all 0, which says nothing of the size. Use 'poisson'.")

    def _model(self, data: Data) -> Regression:
        """The first guess of the size puts all the scatter down to it, and so errs low."""
        predictor, _, _, start = self._whitened(data)
        scatter = np.var(self._first_guess(data.y) - predictor(start[None]))
        size = 1 / max(scatter, 1 / (1 + data.y.mean()))
        predictor, _, base, start = self._with(extra=size)._whitened(data)
        coordinates = with_log_parameter(base, "size", size, np.sqrt(2 / data.weights.sum()))
        return NegativeBinomialRegression(self, predictor, data, coordinates, np.append(start, 0))


class NegativeBinomialRegression(Regression):
    """Negative binomial regression (Lawless 1987). The last coordinate is that of log(size)."""

    #: An infinite size is common, and each digit of the approach to it takes two Newton steps.
    plateau = 1e-6

    def __post_init__(self) -> None:
        super().__post_init__()
        self._unit = self.coordinates.basis[-1, -1]
        self.reach = 2 / self._unit
        self.multimodal = self.data.weights.sum() < ROWS_TO_FIX_SIZE * len(self.start)

    def evaluate(self, theta: Array, y: Array) -> tuple[Array, Array, Array]:
        parts = blocks(len(theta), len(self.y), FASTEST_CACHE)
        found = [self._evaluate(theta[block], pick(y, block)) for block in parts]
        loglik, gradient, information = map(np.concatenate, zip(*found, strict=True))
        return loglik, gradient, information

    def fit(self, y: Array, start: Array) -> Optimum:
        return super().fit(y, self._with_size(start, y))

    def fit_at(self, y: Array, start: Array, interest: Interest, psi: Array) -> Optimum:
        return super().fit_at(y, interest.nearest(self._with_size(start, y), psi), interest, psi)

    def canonical(self, theta_hat: Array, y: Array) -> Canonical:
        """φ = ∂/∂θ̂ of the expected log-likelihood under θ̂, which gives Skovgaard's (1996) r*.

        By Frullani's integral, log Γ(y + k) − log Γ(k) − y log k is
        ∫ exp(−kt) [y − (1 − exp(−yt)) / (1 − exp(−t))] dt/t, so its expectation needs no sum
        over y, but only the probability generating function. The like integral for
        log(1 + mean/k) is taken off, since in large counts it is nearly the whole.
        """
        w, (mean_hat, k_hat) = self.data.weights, self._mean_and_size(theta_hat)
        design, t = w[:, None] * self.predictor.design, _NODES / k_hat
        table = np.empty((*t.shape, theta_hat.shape[1]))
        for block in blocks(len(_NODES), mean_hat.size, 2 * IN_CACHE):
            a, k, mean = -np.expm1(-t[:, block, None]), k_hat[:, None], mean_hat[:, None]
            x = mean * a / k
            log = np.log1p(x)
            by_mean = np.expm1(-mean * t[:, block, None]) - np.expm1(-(k + 1) * log)
            table[:, block, :-1] = mean * by_mean @ design
            by_size = np.exp(-k * log) * (x / (1 + x) - log) @ w
            table[:, block, -1] = self._unit * by_size * (k / a)[..., 0]

        def phi(theta: Array) -> tuple[Array, Array]:
            mean, k = self._mean_and_size(theta)
            weights = _NODE_STEP * np.exp(-k * t)
            value, by_size = (np.stack([weights, -k * t * weights], 1) @ table).swapaxes(0, 1)
            value[:, :-1] += mean_hat * np.log(mean * (mean_hat + k) / (mean + k)) @ design
            by_size[:, :-1] += mean_hat * (k / (mean_hat + k) - k / (mean + k)) @ design
            inner = self.predictor.gram(w * mean_hat * k / (mean + k))
            return value, bordered(inner, self._unit * by_size, np.zeros(1))

        return phi

    def expected_information(self, theta: Array) -> Array:
        return self.canonical(theta, self.y[None])(theta)[1]

    def edge_estimates(self, mle: Optimum) -> dict[str, float]:
        # A size e¹⁵ times as large is as good as infinite.
        further = mle.theta + np.eye(len(self.start))[-1] * 15.0 / self._unit
        poisson = mle.loglik[0] - self.evaluate(further, self.y[None])[0][0] < self.resolution
        found = super().edge_estimates(mle)
        return found | {self.coordinates.names[-1]: np.inf} if poisson else found

    def describe_edge(self, names: str) -> str:
        if names != repr(self.coordinates.names[-1]):
            return super().describe_edge(names)
        return f"The counts vary no more than Poisson ones, so the estimate of {names} is infinite."

    def _mean_and_size(self, theta: Array) -> tuple[Array, Array]:
        log_size = self.coordinates.origin[-1] + self._unit * theta[:, -1:]
        return np.exp(self.predictor(theta)), np.exp(log_size)

    def _with_size(self, theta: Array, y: Array) -> Array:
        """A start with the size off the plateau at infinity: within e⁴ of its first guess.

        In a batch, each data set gets its own estimate by moments, which halves the steps.
        """
        theta = np.broadcast_to(theta, (max(len(y), len(theta)), theta.shape[1])).copy()
        if len(y) > 1 and not self.multimodal:
            mean, guess = np.exp(self.predictor(theta)), np.exp(self.coordinates.origin[-1])
            share = (mean + guess) ** -2
            excess = np.maximum(dot(share, (y - mean) ** 2 - y), 0)
            theta[:, -1] = np.log(dot(share, mean**2) / excess / guess) / self._unit
        theta[:, -1] = theta[:, -1].clip(-4 / self._unit, 4 / self._unit)
        return theta

    def _evaluate(self, theta: Array, y: Array) -> tuple[Array, Array, Array]:
        design, unit, (mean, k) = self.predictor.design, self._unit, self._mean_and_size(theta)
        kernel, by_size, bend = (part @ self.data.weights for part in _kernel(y, mean, k))
        share, rest = self.data.weights * k / (mean + k), mean / (mean + k)
        residual = share * (y - mean)
        edge = -unit * (residual * rest) @ design
        inner = self.predictor.gram(share * rest * (y + k))
        gradient = np.column_stack([residual @ design, unit * by_size])
        return kernel, gradient, bordered(inner, np.column_stack([edge, -(unit**2) * bend]), edge)


def _kernel(y: Array, mean: Array, k: Array) -> tuple[Array, Array, Array]:
    """log P(y) less its Poisson maximum, and its first two derivatives in log k, for the size k.

    With Stirling's formula taken out of the gamma functions, no digits are lost as k → ∞.
    """
    if (top := y.max()) < y.shape[-1] / 2:  # Small counts repeat, so a table of them is quicker.
        places = y + (top + 1) * np.arange(k.size).reshape(k.shape)
        own = _free_of_mean(np.arange(top + 1), k).reshape(3, -1).take(places.astype(int), axis=1)
    else:
        own = _free_of_mean(y, k)
    residual, log_mean = k * (y - mean) / (mean + k), k * np.log1p(mean / k)
    shortfall, slope = y * np.log1p(-residual / np.maximum(y, 1)), own[1] - log_mean - residual
    return own[0] - log_mean + shortfall, slope, slope + residual**2 / (y + k) + own[2]


def _free_of_mean(y: Array, k: Array) -> Array:
    """The terms of `_kernel` that depend on the count and the size alone."""
    both = stirling_error(np.concatenate([k, y + k], axis=-1))
    error, log_y, share = both[..., 1:] - both[..., :1], np.log1p(y / k), y / (y + k)
    slope, bend = k * (log_y + error[1]) + share / 2, k * k * error[2] - share * (1 - share / 2)
    return np.array([(k - 0.5) * log_y + error[0], slope, bend])


def _log_measure(y: Array, size: Array) -> Array:
    return special.xlogy(y, size) - special.gammaln(y + 1)
