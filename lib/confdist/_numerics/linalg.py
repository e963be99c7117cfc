"""Linear algebra on batches of small matrices.

`numpy.linalg` pays a fixed price for each matrix. In a coverage study, Cholesky's method with the
batch as its inner loop is 1.4 times faster.
"""

import numpy as np
from scipy.linalg import lapack

from confdist._numerics.arrays import Array
from confdist._numerics.tolerances import TINY

#: Beside the largest eigenvalue, one this small is rounding, and one this small may be noise.
_ROUNDING, _NOISE = 1e-14, 1e-4
#: A step away from a saddle is at least this long, in standard errors.
_OFF_SADDLE = 0.1
#: From this many matrices for each of their rows, it pays to work across the batch.
_ACROSS = 5


def dot(a: Array, b: Array) -> Array:
    """The inner product of each pair of rows."""
    return np.vecdot(a, b)


def unit(vectors: Array) -> Array:
    return vectors / np.sqrt(dot(vectors, vectors))[..., None]


def times(matrix: Array, vector: Array) -> Array:
    """Each matrix times its vector."""
    return np.einsum("...ij,...j->...i", matrix, vector)


def lagrange_weights(nodes: Array, x: Array) -> Array:
    """The weights that interpolate at each x by the polynomial through its row of `nodes`."""
    same = np.eye(nodes.shape[1], dtype=bool)
    gaps = nodes[:, :, None] - nodes[:, None] + same
    return np.where(same, 1, (x[:, None] - nodes)[:, None] / gaps).prod(axis=2)


def solve_definite(matrix: Array, vector: Array) -> tuple[Array, Array]:
    """Solve symmetric systems, and give their log determinants.

    The log determinant is −∞ for a matrix that is singular to within noise, and NaN for one with
    a clearly negative eigenvalue. The solution then comes from the absolute eigenvalues, so that
    a Newton step still leads uphill, and away from a saddle.
    """
    solution, log_det = _by_cholesky(matrix, vector)
    if np.isfinite(log_det.sum()):
        return solution, log_det
    rows = np.flatnonzero(~np.isfinite(log_det) & np.isfinite(matrix).all(axis=(1, 2)))
    values, axes = np.linalg.eigh(matrix[rows])
    largest = np.abs(values).max(axis=1, keepdims=True)
    negative = values < -_NOISE * np.maximum(largest, 1)
    values = np.abs(values) + _ROUNDING * largest + TINY
    parts = times(axes.mT, vector[rows]) / values
    parts = np.copysign(
        np.maximum(np.abs(parts), _OFF_SADDLE * negative / np.sqrt(1 + values)), parts
    )
    solution[rows], log_det[rows] = times(axes, parts), np.where(negative.any(1), np.nan, -np.inf)
    return solution, log_det


def solve_general(matrix: Array, vector: Array) -> tuple[Array, Array]:
    """Solve square systems, and give log |determinant|. Both are NaN for a singular one."""
    log_det = np.linalg.slogdet(matrix)[1]
    regular = np.isfinite(log_det)
    safe = np.where(regular[:, None, None], matrix, np.eye(matrix.shape[-1]))
    solution = np.linalg.solve(safe, vector[..., None])[..., 0]
    return np.where(regular[:, None], solution, np.nan), np.where(regular, log_det, np.nan)


def _by_cholesky(matrix: Array, vector: Array) -> tuple[Array, Array]:
    """NumPy would factor each matrix twice, and give up on them all if one failed."""
    if len(matrix) >= _ACROSS * matrix.shape[-1]:
        return _across_batch(matrix, vector)
    solution, pivots = np.full((2, *matrix.shape[:2]), np.nan)
    for i, right in enumerate(np.broadcast_to(vector, solution.shape)):
        factor, solved, failed = lapack.dposv(matrix[i], right, lower=True)
        if not failed:
            solution[i], pivots[i] = solved, factor.diagonal()
    return solution, 2 * np.log(pivots).sum(axis=1)


def _across_batch(matrix: Array, vector: Array) -> tuple[Array, Array]:
    """Cholesky's method with the batch as the inner loop. The vector rides as a last row."""
    size = matrix.shape[-1]
    factor = np.empty((size + 1, size, len(matrix)))
    factor[:size], factor[size] = matrix.T, vector.T
    for k in range(size):
        column = factor[k:, k]
        if k:
            column -= np.einsum("ijb,jb->ib", factor[k:, :k], factor[k, :k])
        column *= 1 / np.sqrt(column[0])
    solution = factor[size].copy()
    for k in reversed(range(size)):
        solution[k] /= factor[k, k]
        solution[:k] -= factor[k, :k] * solution[k]
    return solution.T, 2 * np.log(factor.diagonal()).sum(axis=1)
