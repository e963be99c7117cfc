"""Points, samples and ellipsoids in several dimensions."""

import numpy as np
from numpy.typing import ArrayLike

from confdist._numerics.arrays import Array
from confdist.inputs.checks import check_finite, check_same_index


def as_points(points: ArrayLike, dimension: int) -> Array:
    """Points with their coordinates on the last axis."""
    array = check_finite("points", points)
    if array.shape[-1:] != (dimension,):
        raise ValueError(f"points need {dimension} coordinates on the last axis of {array.shape}.")
    return array


def as_sample(sample: ArrayLike, name: str) -> Array:
    """A table with more rows than columns."""
    array = check_finite(name, sample)
    if array.ndim != 2 or not len(array) > array.shape[1] > 0:
        raise ValueError(
            f"{name} must have a column for each parameter and more rows than columns, "
            f"not shape {array.shape}."
        )
    return array


class Ellipsoid:
    """A centre and a lower-triangular root of a covariance matrix."""

    def __init__(self, center: Array, root: Array) -> None:
        self.center, self.root = center, root
        self.whitener: Array = np.linalg.inv(root).astype(float)

    @classmethod
    def around(cls, center: ArrayLike, covariance: ArrayLike, name: str) -> "Ellipsoid":
        """Check and factorise the covariance matrix, which errors call `name`."""
        columns = getattr(covariance, "T", None)
        check_same_index({"the estimate": center, name: covariance, f"{name}.T": columns})
        middle, matrix = check_finite("The centre", center), check_finite(name, covariance)
        if middle.ndim != 1 or matrix.shape != 2 * middle.shape:
            raise ValueError(
                f"{name} must be k by k for a vector of k parameters. "
                f"The shapes are {matrix.shape} and {middle.shape}."
            )
        scale = np.sqrt(np.where(np.diag(matrix) > 0, np.diag(matrix), 1))
        correlation = matrix / scale / scale[:, None]
        # The two thresholds allow for rounding.
        symmetric = np.abs(correlation - correlation.T).max() < 1e-8
        if symmetric and np.linalg.eigvalsh(correlation)[0] > 1e-12:
            return cls(middle, scale[:, None] * np.linalg.cholesky(correlation))
        raise ValueError(
            f"{name} is not symmetric and positive definite. "
            "Leave out any parameter that is constant or a linear function of the others."
        )

    @classmethod
    def of(cls, sample: Array, name: str) -> "Ellipsoid":
        """The sample's mean and covariance."""
        covariance = np.atleast_2d(np.cov(sample.T))
        return cls.around(sample.mean(axis=0), covariance, f"The covariance of the {name}")

    @classmethod
    def pooled(cls, parts: list["Ellipsoid"]) -> "Ellipsoid":
        """The precision-weighted compromise between several."""
        origin, stacked = parts[0].center, np.vstack([part.whitener for part in parts])
        covariance = np.linalg.inv(stacked.T @ stacked)
        pull = stacked.T @ np.concatenate([part.whiten(origin) for part in parts])
        return cls(origin - covariance @ pull, np.linalg.cholesky(covariance))

    def whiten(self, points: Array) -> Array:
        """Coordinates in which this is the unit sphere."""
        return (points - self.center) @ self.whitener.T

    def place(self, whitened: Array) -> Array:
        """The inverse of `whiten`."""
        return self.center + whitened @ self.root.T

    def squared_distance(self, points: Array) -> Array:
        """The squared Mahalanobis distance from the centre."""
        return np.asarray((self.whiten(points) ** 2).sum(axis=-1))
