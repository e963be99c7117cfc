"""Fit a user's own model."""

from __future__ import annotations

import inspect
import math
from collections.abc import Callable, Mapping, Sized
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from confdist._numerics.arrays import Array, Mask
from confdist.checks import check_choice, check_number, check_numbers, missing_note
from confdist.fits.fit import Fit
from confdist.likelihood.coordinates import Coordinates, ParameterFunction, Range
from confdist.likelihood.failures import quietly
from confdist.models.user.broadcasting import method_of
from confdist.models.user.independent import Independent
from confdist.models.user.numerical import Numerical
from confdist.models.user.skovgaard import Simulated, Simulator

MAX_PARAMETERS = 50
#: The limit on observations × parameters², to which the time of one derivative is proportional.
MAX_WORK = 50_000_000

Bounds = Mapping[str, tuple[float | None, float | None]]


@quietly
def fit(
    model: Callable[..., Any],
    y: ArrayLike,
    start: Mapping[str, float],
    *,
    bounds: Bounds | None = None,
    simulate: Simulator | None = None,
    simulations: int | None = None,
    rng: int | np.random.Generator | None = None,
) -> Fit:
    """Fit any smooth model, given by a function of named parameters.

    For independent observations, `model(p)` returns their SciPy distribution, whose arguments
    may be arrays with an entry for each observation. `start` names the parameters, and `bounds`
    gives any of them a range such as ``(0, None)``.

    >>> import confdist as cd
    >>> from scipy import stats
    >>> hours = [3, 5, 7, 18, 43, 85, 91, 98, 100, 130, 230, 487]
    >>> fit = cd.fit(lambda p: stats.gamma(p["shape"], scale=p["mean"] / p["shape"]), hours,
    ...              start={"mean": 50, "shape": 1})
    >>> fit.confidence("mean").interval()
    (57.43, 276.7)

    For censored or dependent data, `model(p, y)` returns the log-likelihood, or its terms, and
    `simulate(p, rng)` returns new data shaped like the array `y`. r* is then Skovgaard's version,
    from `simulations` data sets (2,000 by default) seeded by `rng` (0 by default).
    """
    if simulate is None:
        _check_signature("model", model, "p", " For a log-likelihood model(p, y), give simulate.")
    else:
        _check_signature("model", model, "p, y", " With simulate, it returns the log-likelihood.")
        _check_signature("simulate", simulate, "p, rng")
    if simulate is not None and hasattr(y, "columns"):
        raise ValueError(
            "The log-likelihood gets y as an array. Pass y.to_numpy(), and use y[:, 0]."
        )
    if type(y).__name__ == "CensoredData":
        raise ValueError("For censored data, give a log-likelihood model(p, y) and simulate.")
    coordinates, data = _coordinates(start, bounds or {}), check_numbers("y", y)
    if np.isinf(data).any() or not data.size:
        raise ValueError("y is empty or has an infinite value. Correct or remove it.")
    size = len(coordinates.names)
    if size > MAX_PARAMETERS or data.size * size**2 > MAX_WORK:
        raise ValueError(
            f"The model has {size} parameters and {data.size:,} values. The limits are "
            f"{MAX_PARAMETERS} parameters, and {MAX_WORK:,} for values × parameters². "
            "For a large regression, use glm."
        )
    engine: Numerical
    notes: list[str] = []
    if simulate is None:
        if simulations is not None or rng is not None:
            raise ValueError("simulations and rng apply only together with simulate.")
        engine, kept = _independent(model, np.atleast_1d(data.squeeze()), coordinates)
        description, notes = f"model of {kept.sum()} independent observations", missing_note(kept)
    else:
        count = 2000 if simulations is None else int(check_number("simulations", simulations))
        if not 10 * size <= count <= 10**8 // data.size:
            raise ValueError(
                f"simulations must be from {10 * size} to {10**8 // data.size:,} here."
            )
        seed = int(np.random.default_rng(0 if rng is None else rng).integers(2**63))
        engine = Simulated(model, simulate, data, coordinates, count, seed)
        description = "model given by its log-likelihood"
        notes = [f"Any r* is Skovgaard's version, from {count:,} simulations."]
        if not np.isfinite(engine.loglik(np.zeros((1, 1, size)), engine.y[None])).all():
            cause = "y has missing values. Remove them" if np.isnan(data).any() else "Change start"
            raise ValueError(f"The log-likelihood is not finite at start. {cause}.")
    engine.settle()
    if isinstance(engine, Simulated):
        engine.check_simulator()
    else:
        # Below this power the information is infinite.
        _check_moving_ends(model, engine.coordinates, least_power=0.5)
    return Fit(engine, description, notes)


def _check_signature(name: str, function: Any, arguments: str, hint: str = "") -> None:
    try:
        inspect.signature(function).bind(*arguments.split(","))
    except TypeError:
        raise ValueError(
            f'{name} must be a function {name}({arguments}), where p["name"] is a parameter.{hint}'
        ) from None


def _coordinates(start: Mapping[str, float], bounds: Bounds) -> Coordinates:
    if not (hasattr(start, "keys") and len(start)):
        raise ValueError('start must give each parameter a value, as in {"mean": 50, "shape": 1}.')
    names = tuple(start.keys())
    values = np.array([check_number(f"start[{name!r}]", start[name]) for name in names])
    free, lengths, ranges = values.copy(), np.where(values != 0, np.abs(values), 1), {}
    for name, pair in bounds.items():
        index = names.index(check_choice("parameter", name, names))
        if not (isinstance(pair, Sized) and len(pair) == 2):
            raise ValueError(f"bounds[{name!r}] must be a pair, such as (0, None), not {pair!r}.")
        low, high = (
            s * math.inf if b is None else float(b) for s, b in zip((-1, 1), pair, strict=True)
        )
        if not low < values[index] < high:
            raise ValueError(f"start[{name!r}] must lie strictly inside its bounds, {pair}.")
        if math.isfinite(low) or math.isfinite(high):
            ranges[index] = Range(low, high)
            free[index], lengths[index] = ranges[index].inverse(values[index]), 1
    return Coordinates(names, free, np.diag(lengths), ranges)


def _independent(
    model: ParameterFunction, y: Array, coordinates: Coordinates
) -> tuple[Independent, Mask]:
    if y.ndim != 1:
        raise ValueError(f"y must be a flat list of observations, not of shape {y.shape}.")
    size = len(coordinates.names)
    first = coordinates.by_name(coordinates.values(np.zeros(size)))
    try:
        # A NaN that arises without an invalid operation was in the covariates already.
        with np.errstate(invalid="raise"):
            distribution = model(first)
    except FloatingPointError:
        distribution, arguments = model(first), []
    else:
        arguments = [
            *getattr(distribution, "args", ()),
            *getattr(distribution, "kwds", {}).values(),
        ]
    if not hasattr(distribution, "support"):
        raise ValueError(
            "model must return a one-dimensional SciPy distribution. For a log-likelihood, or "
            "for dependent data, write model(p, y) and give simulate as well."
        )
    if np.shape(distribution.median()) not in ((), (1,), y.shape):
        shape = np.shape(distribution.median())
        raise ValueError(f"model describes shape {shape}, but y has {len(y)} observations.")
    kept = ~np.isnan(sum(map(np.asarray, arguments), y))
    continuous = hasattr(distribution, "logpdf") and not (distribution.logpdf(y) == np.inf).all(
        where=kept
    )
    density = "logpdf" if continuous or not hasattr(distribution, "logpmf") else "logpmf"
    if kept.sum() < size:
        raise ValueError(f"The model has {size} parameters and {kept.sum()} complete observations.")
    impossible = np.flatnonzero(kept & ~np.isfinite(getattr(distribution, density)(y)))
    if impossible.size:
        raise ValueError(
            f"y[{impossible[0]}] = {y[impossible[0]]:g} is impossible under the model at start, "
            "or the model is undefined there. Check that value, its covariates and start."
        )
    _check_moving_ends(model, coordinates, least_power=0.01)
    return Independent(model, y, kept, coordinates, density), kept


def _check_moving_ends(
    model: ParameterFunction, coordinates: Coordinates, least_power: float
) -> None:
    """An end of the support may move with θ only if the density fades as a power of the tail."""
    size = len(coordinates.names)
    here, moved = (
        model(coordinates.by_name(coordinates.values(t * np.arange(1.0, size + 1))))
        for t in (0, 1e-5)
    )
    tails = np.array([[1e-5], [1e-7]])
    for before, after, p in zip(here.support(), moved.support(), (tails, 1 - tails), strict=True):
        moving = np.isfinite(before) & (np.abs(np.subtract(before, after)) > 0)
        if not moving.any():
            continue
        near, nearer = here.logpdf(method_of(here, "ppf")(p)) if hasattr(here, "logpdf") else (0, 0)
        if (moving & (near - nearer <= least_power * np.log(100))).any():
            raise ValueError(
                "The distribution's support depends on the parameters, and the density does not "
                "fade there. Neither r nor r* is valid for such a model. Fix the support's ends."
            )
