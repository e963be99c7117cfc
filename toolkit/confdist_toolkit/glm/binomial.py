"""The binomial family, and the bounded model that its log link needs."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import special

from confdist._numerics.arrays import Array, Mask, pick
from confdist._numerics.linalg import dot
from confdist._numerics.newton import Optimum, Status, maximise
from confdist._numerics.tolerances import TINY
from confdist_toolkit._numerics.conditioning import Measures
from confdist_toolkit._numerics.outcomes import binomial_chances, log_choose
from confdist_toolkit.columns import check_counts
from confdist_toolkit.glm.counts import Additive, CountRegression
from confdist_toolkit.glm.families import Regression
from confdist_toolkit.glm.predictor import Data

#: The exponential of this is still far from overflow, in a sum or times a count.
_LARGE_ETA = 600.0
#: The widths of the penalty that keeps probabilities below 1. Each fit is the next one's start.
_WIDTHS = (1e-1, 1e-3, 1e-6, 1e-9)


class Binomial(Additive):
    links, natural_link, means = ("logit", "probit", "cloglog", "log"), "logit", (0.0, 1.0)

    def log_density(self, y: Array, mean: Array) -> Array:
        p, failures = np.minimum(mean / self.trials, 1), self.trials - y
        kernel = special.xlogy(y, p) + special.xlog1py(failures, -p)
        return kernel + log_choose(self.trials, y)

    def variance(self, mean: Array) -> Array:
        return mean * (1 - mean / self.trials)

    def draw(self, mean: Array, rng: np.random.Generator) -> Array:
        if (self.trials == 1).all():
            return (rng.random(mean.shape) < mean).astype(float)
        chance = np.minimum(mean / self.trials, 1)
        return rng.binomial(self.trials.astype(np.int64), chance).astype(float)

    def check(self, name: str, y: Array) -> None:
        if (check_counts(name, y) > check_counts("trials", self.trials)).any():
            binary = (self.trials == 1).all()
            limit = "1. For counts, give trials" if binary else "its number of trials"
            raise ValueError(f"The binomial response {name!r} has a value above {limit}.")

    def _unweighted(self, data: Data) -> Data:
        y, trials = data.weights * data.y, data.weights * data.trials
        return data._replace(y=y, trials=trials, weights=np.ones(len(y)))

    def _model(self, data: Data) -> Regression:
        if self.link.name == "log":
            return LogBinomialRegression(_LogBinomial(self.link, data), *self._whitened(data))
        return CountRegression(self, *self._whitened(data))

    def measures(self, offset: Array) -> Measures:
        return Measures(lambda y, n: log_choose(n, y), self.trials, offset, self.trials)

    def total_chances(self, y: Array, size: float, eta: Array) -> Array:
        return binomial_chances(y, size, self.link.forward(eta))

    def _terms(self, eta: Array, y: Array) -> tuple[Array, Array, Array]:
        if self.link.name == "logit":
            return self._logit_terms(eta, y)
        log_p, log_q, rise, fall, bend = self._tails(eta)
        failures = self.trials - y
        up, down = y * rise, failures * fall
        loglik = dot(y, log_p) + dot(failures, log_q)
        return loglik, up - down, up * (rise - bend) + down * (fall + bend)

    def _for_other_link(self, eta: Array) -> tuple[Array, Array]:
        log_p, log_q, rise, fall, _ = self._tails(eta)
        return log_p - log_q, rise + fall

    def _logit_terms(self, eta: Array, y: Array) -> tuple[Array, Array, Array]:
        """The inner loop of coverage studies, so it makes few passes and reuses its arrays."""
        odds, binary = np.exp(eta), self.trials.max() == 1
        total = odds + 1
        # One log of a product saves a fifth of the time, where the product is likely to be finite.
        short = binary and eta.shape[1] < _LARGE_ETA
        log_sum = np.log(total.prod(axis=1)) if short else np.log(total) @ self.trials
        if not log_sum.max() < np.inf:
            odds = np.exp(np.minimum(eta, _LARGE_ETA))
            total, log_sum = odds + 1, np.logaddexp(0, eta) @ self.trials
        mean = np.divide(odds, total, out=odds)
        if not binary:
            mean *= self.trials
        return np.vecdot(y, eta) - log_sum, y - mean, np.divide(mean, total, out=total)

    def _tails(self, eta: Array) -> tuple[Array, Array, Array, Array, Array]:
        """log p, log q, p′/p, p′/q and p″/p′, for q = 1 − p."""
        if self.link.name == "probit":
            smaller = special.log_ndtr(-np.abs(eta))
            larger, log_slope = np.log1p(-np.exp(smaller)), self.link.log_slope(eta)
            log_p, log_q = np.where(eta < 0, smaller, larger), np.where(eta < 0, larger, smaller)
            return log_p, log_q, np.exp(log_slope - log_p), np.exp(log_slope - log_q), -eta
        hazard = np.exp(np.minimum(eta, _LARGE_ETA / 2))
        log_p = np.where(hazard < TINY, eta, np.log(-np.expm1(-hazard)))
        return log_p, -hazard, np.exp(eta - hazard - log_p), hazard, 1 - hazard


class _LogBinomial(Binomial):
    """The log link. Past a probability of 1, a quadratic penalty of width `extra` takes over."""

    extra = _WIDTHS[-1]

    def _extreme(self, y: Array) -> Mask:
        return y == 0

    def _terms(self, eta: Array, y: Array) -> tuple[Array, Array, Array]:
        # Close to a probability of 1, log(1 − p) goes on as its Taylor polynomial.
        inside = np.minimum(eta, -self.extra)
        odds, rest, over = 1 / np.expm1(-inside), eta - inside, np.maximum(eta, 0)
        bend, failures, stiffness = odds * (1 + odds), self.trials - y, self.trials / self.extra
        log_q = -np.log1p(odds) - rest * (odds + bend * rest / 2)
        loglik = dot(y, eta) + dot(failures, log_q) - over**2 @ stiffness / 2
        residual = y - failures * (odds + bend * rest) - stiffness * over
        return loglik, residual, failures * bend + stiffness * (over > 0)

    def _for_other_link(self, eta: Array) -> tuple[Array, Array]:
        q = -np.expm1(np.minimum(eta, -self.extra))
        return eta - np.log(q), 1 / q


class LogBinomialRegression(CountRegression):
    """Log-binomial regression, by a penalty that stiffens (Nocedal and Wright 2006, §17.1)."""

    def fit(self, y: Array, start: Array, interest: Any = None, psi: Any = None) -> Optimum:
        """The estimate, or with an interest the constrained one."""
        count = max(len(y), len(start))
        result, rows = Optimum.empty(count, start.shape[1]), np.arange(count)
        for width in _WIDTHS:
            soft = replace(self, family=self.family._with(extra=width))
            found = maximise(soft, pick(y, rows), start, interest, interest and pick(psi, rows))
            result.put(rows, found)
            near = self.predictor(found.theta).max(axis=1) > -width
            rows, start = rows[near], found.theta[near]
            if not rows.size:
                return result
        result.status[rows] = np.maximum(result.status[rows], Status.EDGE)
        # A log probability that is still above 0 cannot be brought down to it.
        impossible = rows[self.predictor(start).max(axis=1) > 1e-5]
        result.put(impossible, Optimum.empty(len(impossible), start.shape[1]))
        return result

    fit_at = fit

    def near_bound(self, mle: Optimum, y: Array) -> Mask:
        """Whether some probability is within two standard errors of 1."""
        design = self.predictor.design
        variance = dot(design @ np.linalg.pinv(np.nan_to_num(mle.information)), design)
        return ~(self.predictor(mle.theta) + 2 * np.sqrt(variance) < 0).all(axis=1)

    def describe_edge(self, names: str) -> str:
        at_one = "The estimates are on a boundary: some fitted probabilities are 1."
        return super().describe_edge(names) if names else at_one
