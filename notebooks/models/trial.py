"""The two-arm trial of notebook 12."""

import numpy as np
from scipy import special

import confdist as cd


class Trial(cd.Model):
    """Two binomial counts. The parameters are each arm's chance of success."""

    def __init__(self, successes1, size1, successes2, size2):
        start = {"p1": 0.5, "p2": 0.5}
        super().__init__([successes1, successes2], start, bounds=dict.fromkeys(start, (0, 1)))
        self.sizes = np.array([size1, size2])

    def mean(self, p):
        return self.sizes * p

    def loglik(self, p, successes):
        failures = self.sizes - successes
        value = special.xlogy(successes, p) + special.xlogy(failures, 1 - p)
        gradient = successes / p - failures / (1 - p)
        curvature = successes / p**2 + failures / (1 - p) ** 2
        return value.sum(axis=1), gradient, -curvature[:, None] * np.eye(2)

    def simulate(self, p, rng):
        return rng.binomial(self.sizes, p)
