"""A pattern search, by values alone, for a batch of maxima that Newton's method could not confirm.

Each round tries a fan of points, and only a higher one is accepted. That makes it safe on a
plateau, in rounding noise and at a boundary. SciPy's Nelder-Mead and COBYQA are as safe, but take
one point a call, and a user's function costs as much for one point as for hundreds.

Each row has a frame: axes about a standard error long, which follow the likelihood's own shape.
"""

from collections.abc import Callable

import numpy as np

from confdist._numerics.arrays import Array, Rows
from confdist._numerics.differences import STEP, stencil
from confdist._numerics.linalg import dot, times
from confdist._numerics.tolerances import SLIGHT

#: (points of shape (rows, k, p), the rows' numbers) ↦ log-likelihoods of shape (rows, k).
Heights = Callable[[Array, Rows], Array]

#: A round that gains less than this is idle.
_IDLE = 1e-5
#: A search ends after so many idle rounds: the first if Newton's step promises nothing either.
_PATIENCE, _MOST_IDLE = 2, 5
#: A search that is still gaining after so many rounds is on a ridge with no end.
_ROUNDS = 40

# The fan has these multiples of Newton's step and of the last move, and these moves along each
# axis. It also goes these shares of the way back to 0 in each log, where a plateau hides any peak.
_MULTIPLES = np.array([[1 / 6], [1], [4]])
_MOMENTA = np.array([[0.7], [2]])
_MOVES = np.array([-3, -0.3, 0.3, 3])
_SHARES = np.array([0.5, 0.75, 1])

#: A round changes an axis's length by a factor between these, and steps at most so many axes.
_SHRINK, _GROW, _LONGEST = 0.01, 10, 10
#: A step changes a log by at most the first of these, and an axis by at most the second.
_LOG_STEP, _LOG_AXIS = 2, 10
#: The least bend, so that a level axis gives a finite step.
_LEVEL = 1e-10
#: Derivatives are believed if no bend is rougher than this share, and no level axis is this short.
_ROUGH, _SHORT = 0.1, 0.1
#: Along an axis shorter than this, a second difference is only rounding.
_RESOLVED = 1e-9
#: A stencil that reaches impossible values counts as this sharply bent, which shortens it 16 times.
_UNDEFINED_BEND = 256
#: In a log-likelihood of this size, rounding costs a second difference a millionth.
_DEEP = 1e4


def pattern_search(
    heights: Heights, start: Array, logs: Array, normals: Array | None = None
) -> tuple[Array, Array]:
    """The highest point found from each start, and its height: NaN unless that is surely the top.

    The rows of `logs` give the combinations of coordinates that are a parameter's log or logit.
    Given unit `normals`, each row stays on its plane across one. An impossible start gives NaN.
    """
    theta, (count, size) = start.copy(), start.shape
    onto_plane = np.tile(np.eye(size), (count, 1, 1))
    frames = onto_plane * np.fmax(1, _SHORT * np.abs(start))[:, None]
    if normals is not None:
        onto_plane -= normals[:, :, None] * normals[:, None]
        across = np.nan_to_num(frames @ normals[..., None])
        frames = frames @ np.linalg.qr(across, "complete")[0][..., 1:]
    best = np.fmax(heights(theta[:, None], np.arange(count))[:, 0], -np.inf)
    promised, idle, last_move = np.zeros(count), np.zeros(count, dtype=int), np.zeros(start.shape)
    for _ in range(_ROUNDS if frames.size else 0):
        patience = np.where(promised < SLIGHT, _PATIENCE, _MOST_IDLE)
        if not (rows := np.flatnonzero((idle < patience) & np.isfinite(best))).size:
            break
        here = theta[rows]
        step, frames[rows], promised[rows] = _newton(heights, here, frames[rows], rows, logs)
        polls = here[:, None] + _polls(here, frames[rows], logs) @ onto_plane[rows]
        strides = np.hstack([_MULTIPLES * step[:, None], _MOMENTA * last_move[rows, None]])
        ahead = _with_returns(heights, here[:, None] + strides, frames[rows], rows, logs)
        fan = np.hstack([ahead, polls])
        values = np.fmax(heights(fan, rows), -np.inf)
        gained = values.max(axis=1) > best[rows] + _IDLE
        winners = np.flatnonzero(gained), values[gained].argmax(axis=1)
        theta[rows[gained]], best[rows[gained]] = fan[winners], values[winners]
        last_move[rows], idle[rows] = theta[rows] - here, np.where(gained, 0, idle[rows] + 1)

        lost = rows[(_lengths(frames[rows], here) < _RESOLVED).any(axis=1)]
        promised[lost], idle[lost] = np.inf, _MOST_IDLE
    theta[np.isinf(best)] = np.nan
    return theta, np.where((promised < SLIGHT) & np.isfinite(best), best, np.nan)


def principal_bends(hessian: Array, loglik: Array) -> tuple[Array, Array, Array]:
    """The sizes of the Hessians' eigenvalues, their axes, and the size that suits `STEP`.

    That size is 1, or more far below the top, where rounding is greater.
    """
    defined = np.isfinite(np.square(hessian).sum(axis=(1, 2)))[:, None, None]
    hessian = np.where(defined, hessian, _UNDEFINED_BEND * np.eye(hessian.shape[1]))
    bends, axes = np.linalg.eigh(hessian)
    return np.abs(bends), axes, np.fmax(1, np.abs(loglik[:, None]) / _DEEP)


def _roughness(values: Array, size: int) -> Array:
    """How far a second difference along an axis changes as its step doubles. NaN if undefined."""
    rises = (values[:, 1:] - values[:, :1]).reshape(len(values), -1, 2).sum(axis=2)
    change = np.abs(rises[:, :size] - rises[:, size : 2 * size] / 4).max(axis=1)
    return change / STEP**2 + 0 * rises.sum(axis=1)


def _newton(
    heights: Heights, theta: Array, frames: Array, rows: Rows, logs: Array
) -> tuple[Array, Array, Array]:
    """Newton's step, the next frame, and the gain that is promised: ∞ if it is in doubt."""
    rule = stencil(frames.shape[2], 4)
    values = heights(theta[:, None] + STEP * rule.points @ frames.mT, rows)
    bends, axes, due = principal_bends(rule.curvatures(values), values[:, 0])
    frames, slopes = frames @ axes, np.nan_to_num(times(axes.mT, rule.slopes(values)))
    step, in_logs = slopes / (bends + _LEVEL), _log_change(frames, logs)
    factors = np.minimum(np.sqrt(due / bends).clip(_SHRINK, _GROW), _LOG_AXIS / in_logs)
    most = np.minimum(_LONGEST * factors * np.sqrt(due), _LOG_STEP / in_logs)

    # An axis that is far too short looks level, whatever lies along it.
    blind = (bends < _SHORT**2 * due) & (_lengths(frames, theta) < _SHORT)
    sure = (_roughness(values, frames.shape[2]) < _ROUGH * due[:, 0]) & ~blind.any(axis=1)
    promised = np.where(sure, dot(step, slopes), np.inf)
    return times(frames, step.clip(-most, most)), frames * factors[:, None], promised


def _with_returns(heights: Heights, ahead: Array, frames: Array, rows: Rows, logs: Array) -> Array:
    """Points ahead, and a Newton step from each, back to the crest of a curved ridge."""
    _, count, size = ahead.shape
    frames, rows = frames.repeat(count, axis=0), rows.repeat(count)
    back = _newton(heights, ahead.reshape(-1, size), frames, rows, logs)[0]
    return np.hstack([ahead, ahead + back.reshape(ahead.shape)])


def _polls(theta: Array, frames: Array, logs: Array) -> Array:
    """The moves that need no derivative."""
    axes = frames * np.minimum(1, _LOG_STEP / _MOVES.max() / _log_change(frames, logs))[:, None]
    home = -(theta @ logs.T)[..., None] * np.linalg.pinv(logs).T
    return np.hstack([*(move * axes.mT for move in _MOVES), *(share * home for share in _SHARES)])


def _lengths(frames: Array, theta: Array) -> Array:
    """Each axis's length, as a share of θ wherever that is large."""
    return np.linalg.norm(frames / (1 + np.abs(theta))[..., None], axis=1)


def _log_change(frames: Array, logs: Array) -> Array:
    """The most that each axis changes any log."""
    return np.abs(logs @ frames).max(axis=1, initial=0)
