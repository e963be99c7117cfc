"""Reid's normal circle. The notebook of that name introduces it."""

import numpy as np

import confdist as cd


class Circle(cd.Model):
    """Independent observations y ~ N(μ, 1/n), each with a mean of its own: mu0, mu1, ..."""

    natural = True  # the means are canonical parameters

    def __init__(self, y, n=1.0):
        super().__init__(y, start={f"mu{i}": value for i, value in enumerate(y)})
        self.n = n

    def loglik(self, theta, y):
        value = -self.n * ((y - theta) ** 2).sum(axis=1) / 2
        return value, self.n * (y - theta), -self.n * np.eye(len(self.y))

    def simulate(self, theta, rng):
        return rng.normal(theta, 1 / np.sqrt(self.n))


def length(means):
    """The parameter of interest, ψ = ‖μ‖, from the means by name."""
    return np.sqrt(sum(mu**2 for mu in means.values()))
