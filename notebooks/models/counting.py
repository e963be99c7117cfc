"""The counting experiment of notebook 10."""

import numpy as np
from scipy import special

import confdist as cd


class Counting(cd.Model):
    """Each channel has n ~ Poisson(εs + b), y ~ Poisson(tb) and z ~ Poisson(uε)."""

    def __init__(self, n, y, z, t, u):
        start = {"signal": (sum(n) + 1) * u / (sum(z) + 1)}
        start |= {f"background{k + 1}": (count + 1) / t for k, count in enumerate(y)}
        start |= {f"acceptance{k + 1}": (count + 1) / u for k, count in enumerate(z)}
        super().__init__([*n, *y, *z], start, bounds=dict.fromkeys(start, (0, None)))
        self.K, self.t, self.u = len(n), t, u

    def mean(self, theta):
        s, b, e = theta[:, :1], *np.hsplit(theta[:, 1:], 2)
        return np.hstack([e * s + b, self.t * b, self.u * e])

    def loglik(self, theta, counts):
        s, b, e = theta[:, :1], *np.hsplit(theta[:, 1:], 2)
        (n, y, z), mean = np.hsplit(counts, 3), self.mean(theta)
        value = (special.xlogy(counts, mean) - mean).sum(axis=1)

        # The first and second derivatives of n log(m) − m, at m = εs + b.
        first, second = n / (e * s + b) - 1, -n / (e * s + b) ** 2
        by_s = (first * e).sum(axis=1, keepdims=True)
        gradient = np.hstack([by_s, first + y / b - self.t, first * s + z / e - self.u])

        B, E = 1 + np.arange(2 * self.K).reshape(2, -1)  # where b and ε are in theta
        hessian = np.zeros((*theta.shape, theta.shape[1]))
        hessian[:, 0, 0] = (second * e**2).sum(axis=1)
        hessian[:, B, B] = second - y / b**2
        hessian[:, E, E] = second * s**2 - z / e**2
        hessian[:, 0, B] = hessian[:, B, 0] = second * e
        hessian[:, 0, E] = hessian[:, E, 0] = second * e * s + first
        hessian[:, B, E] = hessian[:, E, B] = second * s
        return value, gradient, hessian

    def simulate(self, theta, rng):
        return rng.poisson(self.mean(theta))
