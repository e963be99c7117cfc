"""A model as its author writes it."""

from abc import ABC, abstractmethod
from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

from confdist._numerics.arrays import Array
from confdist.inputs.checks import check_vector
from confdist.likelihood.coordinates import Bounds


class Model(ABC):
    """The base class of a statistical model. Subclass it, and hand an instance to `Fit`.

    Write `loglik` and `simulate`. That gives Wald's method, r, the bootstrap of r, posteriors
    and coverage studies. r* also needs the canonical parameter φ, so add one of these:

    - ``natural = True``, if the parameters are the natural ones of a full exponential family,
      as in logistic regression. This also gives ``prior="matching"``.
    - `mean`, for Poisson or binomial counts in any other parameters.
    - `pivot`, for independent continuous observations.

    Every method works on a batch. `theta` has shape (rows, p), with the parameters in the order
    of `start`, and `y` has shape (rows, n). Each row is one parameter value with one data set.
    `Fit` checks the derivatives, the simulator and the source of φ against the log-likelihood.

    Parameters
    ----------
    y : array_like
        The observed data, as one flat list of n numbers. Keep covariates in attributes.
        Counts that are fractional or negative give no interval, though expected counts can
        serve as the design of a coverage study.
    start : dict
        Each parameter's name, with a value from which to search for the maximum.
    bounds : dict, optional
        The range of any parameter that has one, such as ``{"sigma": (0, None)}``.

    References
    ----------
    Reid (2008).

    Examples
    --------
    Logistic regression, whose coefficients are natural parameters:

    >>> import numpy as np
    >>> import confdist as cd
    >>> from scipy.special import expit
    >>> class Logistic(cd.Model):
    ...     natural = True
    ...     def __init__(self, X, y, names):
    ...         super().__init__(y, start=dict.fromkeys(names, 0))
    ...         self.X = X
    ...         self.products = np.einsum("ni,nj->nij", X, X)
    ...     def loglik(self, theta, y):
    ...         eta = theta @ self.X.T
    ...         p = expit(eta)
    ...         value = (y * eta - np.logaddexp(0, eta)).sum(axis=1)
    ...         return value, (y - p) @ self.X, -np.tensordot(p * (1 - p), self.products, 1)
    ...     def simulate(self, theta, rng):
    ...         return rng.binomial(1, expit(theta @ self.X.T))
    >>> X = np.column_stack([np.ones(12), np.arange(12)])
    >>> fit = cd.Fit(Logistic(X, [0, 0, 0, 1, 0, 0, 1, 0, 1, 1, 1, 1], ["a", "b"]))
    >>> fit.confidence("b", "rstar").interval()
    (0.06288, 1.245)

    Exponential lifetimes, with a bound and a pivot:

    >>> class Lifetimes(cd.Model):
    ...     def loglik(self, theta, y):
    ...         n, total = y.shape[1], y.sum(axis=1, keepdims=True)
    ...         value = -n * np.log(theta) - total / theta
    ...         gradient = -n / theta + total / theta**2
    ...         hessian = n / theta**2 - 2 * total / theta**3
    ...         return value, gradient, hessian
    ...     def simulate(self, theta, rng):
    ...         return rng.exponential(theta, (len(theta), len(self.y)))
    ...     def pivot(self, theta, y):
    ...         return y / theta
    >>> model = Lifetimes([3, 18, 43, 85, 130], {"mean": 50}, bounds={"mean": (0, None)})
    >>> cd.Fit(model).confidence("mean", "rstar").interval()
    (27.23, 171.8)
    """

    #: Whether the parameters are the natural parameters of a full exponential family.
    natural = False

    def __init__(
        self, y: ArrayLike, start: Mapping[str, float], bounds: Bounds | None = None
    ) -> None:
        self.y, self.start, self.bounds = check_vector("y", y), start, bounds or {}
        if not self.y.size:
            raise ValueError("y is empty. Give at least one observation.")

    @abstractmethod
    def loglik(self, theta: Array, y: Array) -> tuple[Array, Array, Array]:
        """The log-likelihood, with its first and second derivatives in the parameters.

        Parameters
        ----------
        theta : ndarray of shape (rows, p)
            Parameter values. An impossible one may give NaN.
        y : ndarray of shape (rows, n)
            Data sets. With `mean`, they need not be whole numbers.

        Returns
        -------
        value : ndarray of shape (rows,)
            With `pivot`, this must be the whole log density, apart from a constant.
        gradient : ndarray of shape (rows, p)
        hessian : ndarray of shape (rows, p, p)
            One that never changes may have shape (p, p). With one parameter, each of the three
            may have shape (rows,) or (rows, 1).

        Examples
        --------
        For y ~ N(θ, I):

        >>> def loglik(self, theta, y):
        ...     return -((y - theta) ** 2).sum(axis=1) / 2, y - theta, -np.eye(y.shape[1])
        """

    @abstractmethod
    def simulate(self, theta: Array, rng: np.random.Generator) -> Array:
        """Draw one data set for each row of parameter values.

        Parameters
        ----------
        theta : ndarray of shape (rows, p)
            The true values.
        rng : numpy.random.Generator
            The only source of random numbers to use.

        Returns
        -------
        ndarray of shape (rows, n)
            If these are always whole numbers, the data are taken to be counts.

        Examples
        --------
        >>> def simulate(self, theta, rng):
        ...     return rng.normal(theta)
        """

    def mean(self, theta: Array) -> Array:
        """The expected counts, from which φ follows. Optional, and read only for counts.

        Parameters
        ----------
        theta : ndarray of shape (rows, p)
            Parameter values.

        Returns
        -------
        ndarray of shape (rows, n)

        Examples
        --------
        For a count of signal and background, and a count of the background alone:

        >>> def mean(self, theta):
        ...     signal, background = theta.T
        ...     return np.column_stack([signal + background, background])
        """
        raise NotImplementedError

    def pivot(self, theta: Array, y: Array) -> Array:
        """A function of each observation whose law is free of θ, from which φ follows. Optional.

        Parameters
        ----------
        theta : ndarray of shape (rows, p)
            Parameter values.
        y : ndarray of shape (rows, n)
            Data sets of independent continuous observations.

        Returns
        -------
        ndarray of shape (rows, n)
            Standardised residuals, for example, or each observation's distribution function.

        Examples
        --------
        For a location and a scale:

        >>> def pivot(self, theta, y):
        ...     return (y - theta[:, :1]) / theta[:, 1:]
        """
        raise NotImplementedError
