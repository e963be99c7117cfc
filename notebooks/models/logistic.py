"""Logistic regression. The notebook of that name introduces it."""

import numpy as np
from scipy.special import expit

import confdist as cd


class Logistic(cd.Model):
    """Responses y of 0 or 1, with an intercept and a slope for each column of the table X."""

    natural = True  # the coefficients are canonical parameters

    def __init__(self, X, y):
        super().__init__(y, start=dict.fromkeys(["Intercept", *X.columns], 0.0))
        self.X = np.column_stack([np.ones(len(X)), X])
        self.products = np.einsum("ni,nj->nij", self.X, self.X)

    def loglik(self, theta, y):
        logit = theta @ self.X.T
        p = expit(logit)
        value = np.vecdot(y, logit) - np.logaddexp(0, logit).sum(axis=1)
        return value, (y - p) @ self.X, -np.tensordot(p * (1 - p), self.products, 1)

    def simulate(self, theta, rng):
        p = expit(theta @ self.X.T)
        return rng.random(p.shape) < p


def probability_at(x):
    """A parameter of interest: the chance of a 1 at the covariates x, given by name."""

    def probability(beta):
        return expit(beta["Intercept"] + sum(beta[name] * value for name, value in x.items()))

    return probability
