"""Points, samples and ellipsoids in several dimensions."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from confdist._numerics.arrays import Array
from confdist.inputs.checks import check_finite, check_same_index


def as_points(points: ArrayLike, dimension: int) -> Array:
    """Points with their coordinates on the last axis."""
    array = check_finite("points", points)
    if array.shape[-1:] != (dimension,):
        raise ValueError(
            f"points must have {dimension} coordinates on their last axis, not shape {array.shape}."
        )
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


@dataclass(frozen=True)
class Ellipsoid:
    """A centre and a lower-triangular root of a covariance matrix."""

    center: Array
    root: Array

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
        if (np.diag(matrix) > 0).all():
            scale = np.sqrt(np.diag(matrix))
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
        mean = sample.mean(axis=0)
        covariance = (sample - mean).T @ (sample - mean) / (len(sample) - 1)
        return cls.around(mean, covariance, f"The covariance of the {name}")

    @classmethod
    def pooled(cls, parts: Sequence["Ellipsoid"]) -> "Ellipsoid":
        """The precision-weighted compromise between several."""
        precisions = [part.whitener.T @ part.whitener for part in parts]
        covariance = np.linalg.inv(np.sum(precisions, axis=0))
        origin = parts[0].center
        pull = sum(p @ (part.center - origin) for p, part in zip(precisions, parts, strict=True))
        return cls(origin + covariance @ pull, np.linalg.cholesky(covariance))

    @cached_property
    def whitener(self) -> Array:
        """The inverse of the root."""
        return np.asarray(np.linalg.inv(self.root), dtype=float)

    def whiten(self, points: Array) -> Array:
        """Coordinates in which this is the unit sphere."""
        return (points - self.center) @ self.whitener.T

    def place(self, whitened: Array) -> Array:
        """The inverse of `whiten`."""
        return self.center + whitened @ self.root.T

    def squared_distance(self, points: Array) -> Array:
        """The squared Mahalanobis distance from the centre."""
        return np.asarray((self.whiten(points) ** 2).sum(axis=-1))
