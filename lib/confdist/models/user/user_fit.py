"""Fit a user's own model."""

import inspect
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from confdist._numerics.arrays import Array, quietly
from confdist.checks import (
    check_numbers,
    check_rng,
    check_same_index,
    check_whole,
    missing_note,
)
from confdist.fits.fit import Fit
from confdist.likelihood.coordinates import Coordinates, ParameterFunction, Parameters
from confdist.methods.record import SIMULATIONS
from confdist.models.user.bounds import Bounds, around, implied, survey
from confdist.models.user.broadcasting import Caller
from confdist.models.user.censored import Censored
from confdist.models.user.chain_rule import fastest
from confdist.models.user.climbing import climb
from confdist.models.user.independent import Independent
from confdist.models.user.laws import Law, call
from confdist.models.user.skovgaard import Bare, Simulator, Skovgaard

MAX_PARAMETERS = 50
#: The limit on observations × parameters², to which the time of one derivative is proportional.
MAX_WORK = 50_000_000
#: A covariance needs so many simulations a parameter, and their values in all are at most so many.
_LEAST_DRAWS, _MOST_VALUES = 10, 10**8

_SLOW = (
    "The model is called for one parameter value at a time, which is 10 times slower or more. "
    "Write it with NumPy's functions, with no `math`, `if` or sum over the observations."
)


class UserFit(Fit):
    """The fit of a user's own model."""

    @property
    def loglik(self) -> float:
        """The greatest log-likelihood: with every constant for a distribution, else as written."""
        return float(self._mle.loglik[0])


@quietly
def fit(
    model: Callable[..., Any],
    y: Any,
    start: Mapping[str, float],
    *,
    observed: ArrayLike | None = None,
    bounds: Bounds | None = None,
    simulate: Simulator | None = None,
    simulations: int | None = None,
    rng: int | np.random.Generator | None = None,
) -> UserFit:
    """Fit any smooth model, given by a function of named parameters.

    For independent observations, `model(p)` returns their SciPy distribution, whose arguments
    may be arrays with an entry for each observation. `start` names the parameters, and `bounds`
    gives any of them a range such as ``(0, None)``.

    >>> import confdist as cd
    >>> from scipy import stats
    >>> hours = [3, 5, 7, 18, 43, 85, 91, 98, 100, 130, 230, 487]
    >>> fit = cd.fit(lambda p: stats.gamma(p["shape"], scale=p["mean"] / p["shape"]), hours,
    ...              start={"mean": 50, "shape": 1})
    >>> fit.confidence("mean", "rstar").interval()
    (57.43, 276.7)

    Lifetimes are right-censored where `observed` is 0. `y` may also be SciPy's `CensoredData`.

    For any other data, `model(p, y)` returns the log-likelihood, or its terms, which gives Wald's
    interval and r. The other methods need `simulate(p, rng)`, which returns new data shaped like
    the array `y`. r* is then Skovgaard's version, from `simulations` data sets (2,000 by default)
    seeded by `rng` (0 by default).
    """
    if simulate is None and not (simulations is None and rng is None):
        raise ValueError("simulations and rng apply only together with simulate.")
    coordinates = around(start, bounds or {})
    engine: Independent | Bare
    if simulate is None and _takes(model, 1):
        tail = "logsf"
        if type(y).__name__ == "CensoredData":
            _check_unordered(model, start, observed)
            if y._interval.size or (y._left.size and y._right.size):
                return fit(partial(_between, model), _ends(y), start, bounds=bounds)
            tail = "logcdf" if y._left.size else "logsf"
            observed = np.arange(len(y)) < len(y._uncensored)
            y = np.hstack([y._uncensored, y._left, y._right])
        engine = _independent(model, y, observed, tail, coordinates)
        caller, kept = engine.law.caller, engine.law.kept
        description, notes = f"model of {kept.sum()} independent observations", missing_note(kept)
        if isinstance(engine, Censored):
            description += f", {engine.split(engine.y)[1].sum()} of them censored"
    else:
        if not (_takes(model, 2) and (simulate is None or _takes(simulate, 2))):
            raise ValueError(
                "model must be a function model(p) that returns a distribution, or else a "
                "log-likelihood model(p, y), which may have a simulator simulate(p, rng)."
            )
        if observed is not None or hasattr(y, "columns"):
            raise ValueError(
                "A log-likelihood gets y as an array. Put all the data in it, with no observed=; "
                "for a table, pass y.to_numpy(), and use y[:, 0]."
            )
        engine, notes = _by_loglik(model, _data(y, start), coordinates, simulate, simulations, rng)
        caller, description = engine.caller, "model given by its log-likelihood"
    engine.coordinates = around(start, implied(engine))
    survey(engine)
    coordinates = engine.coordinates
    if isinstance(engine, Independent):
        try:
            climb(engine, engine.curve())
            if engine.drop_false_predictors():
                engine.coordinates = coordinates
                climb(engine, engine.curve())
        finally:
            engine.check_ends()
    else:
        climb(engine)
    if isinstance(engine, Skovgaard):
        engine.check_simulator()
    return UserFit(engine, description, notes + [_SLOW] * (caller.way == "singly"))


def _takes(function: Any, count: int) -> bool:
    try:
        inspect.signature(function).bind(*range(count))
    except TypeError:
        return False
    return True


def _data(y: Any, names: Any) -> Array:
    data, size = check_numbers("y", y), len(names)
    if np.isinf(data).any() or not data.size:
        raise ValueError("y is empty or has an infinite value. Correct or remove it.")
    if size > MAX_PARAMETERS or data.size * size**2 > MAX_WORK:
        raise ValueError(
            f"The model has {size} parameters and {data.size:,} values. The limits are "
            f"{MAX_PARAMETERS} parameters, and {MAX_WORK:,} for values × parameters². "
            "For a large regression, use glm."
        )
    return data


def _by_loglik(
    loglik: Any, y: Array, near: Coordinates, simulate: Simulator | None, simulations: Any, rng: Any
) -> tuple[Bare, list[str]]:
    size = len(near.names)
    if simulate is None:
        engine, notes = Bare(loglik, y, near), []
    else:
        count = SIMULATIONS if simulations is None else simulations
        count = check_whole("simulations", count, _LEAST_DRAWS * size, _MOST_VALUES // y.size)
        seed = int(check_rng(0 if rng is None else rng).integers(2**63))
        engine = Skovgaard(loglik, y, near, simulate, count, seed)
        notes = [f"Any r* is Skovgaard's version, from {count:,} simulations."]
    if not np.isfinite(engine.loglik(np.zeros((1, 1, size)), engine.y[None])).all():
        cause = "y has missing values. Remove them" if np.isnan(y).any() else "Change start"
        raise ValueError(f"The log-likelihood is not finite at start. {cause}.")
    return engine, notes


def _independent(
    model: ParameterFunction, given: Any, observed: Any, tail: str, near: Coordinates
) -> Independent:
    y, size = np.atleast_1d(_data(given, near.names).squeeze()), len(near.names)
    if y.ndim != 1:
        raise ValueError(f"y must be a flat list of observations, not of shape {y.shape}.")
    status = np.ones(len(y)) if observed is None else _status(observed, given, len(y))
    values = near.values(np.zeros((1, size)))
    try:
        # A NaN that arises without an invalid operation was in the covariates already.
        with np.errstate(invalid="raise"):
            made = model(near.by_name(values[0]))
        arguments = [*getattr(made, "args", ()), *getattr(made, "kwds", {}).values()]
    except FloatingPointError:
        made, arguments = model(near.by_name(values[0])), []
    if not hasattr(made, "support"):
        raise ValueError(
            "model must return a one-dimensional SciPy distribution. For a log-likelihood, or "
            "for dependent data, write model(p, y)."
        )
    if (shape := np.shape(made.support()[0])) not in ((), (1,), y.shape):
        raise ValueError(f"model describes shape {shape}, but y has {len(y)} observations.")
    kept = ~np.isnan(sum(map(np.asarray, arguments), y + status))
    if kept.sum() < size:
        raise ValueError(f"The model has {size} parameters and {kept.sum()} complete observations.")
    # SciPy's newer classes have both methods, and give a count an infinite density.
    discrete = hasattr(made, "logpmf") and not (
        hasattr(made, "logpdf") and (made.logpdf(y)[kept] < np.inf).any()
    )
    density = "logpmf" if discrete else "logpdf"
    law = Law(model, Caller(partial(call, model, density), near, y), kept, density, tail)
    law, hidden = fastest(law, y[kept]), status[kept] == 0
    if hidden.all():
        raise ValueError("Every observation is censored, so nothing bounds the lifetimes.")
    kind, data = (Censored, np.append(y[kept], hidden)) if hidden.any() else (Independent, y[kept])
    engine = kind(law, data.astype(float), near)
    for row in np.flatnonzero(kept)[~np.isfinite(engine.terms(values, engine.y[None])[0])]:
        raise ValueError(
            f"y[{row}] = {y[row]:g} is impossible under the model at start, "
            "or the model is undefined there. Check that value, its covariates and start."
        )
    return engine


def _status(observed: Any, y: Any, count: int) -> Array:
    status = check_numbers("observed", observed)
    if status.shape != (count,) or not np.isin(status[~np.isnan(status)], [0, 1]).all():
        raise ValueError(
            f"observed must hold {count} values: 1 or True for a failure that was seen, and 0 or "
            "False for a censored time. For R's coding of 1 and 2, pass status == 2."
        )
    check_same_index(y=y, observed=observed)
    return status


def _check_unordered(model: ParameterFunction, start: Parameters, observed: Any) -> None:
    if observed is not None or np.size(model(start).support()[0]) > 1:
        raise ValueError(
            "CensoredData does not keep the order of its values, so they cannot be matched with "
            "covariates or with observed. Pass the times as y, and their status as observed."
        )


def _ends(data: Any) -> Array:
    """Rows: the lower and the upper end of each observation, with NaN where it has none."""
    exact, left, right = data._uncensored, data._left, data._right
    return np.hstack(
        [[exact, exact], [left * np.nan, left], [right, right * np.nan], data._interval.T]
    )


def _between(model: ParameterFunction, p: Parameters, ends: Array) -> Array:
    """The log-likelihood under censoring on both sides, whose scheme the data do not show."""
    low, high = ends
    of = partial(call, model)
    above = np.nan_to_num(of("logsf", p, low)), np.nan_to_num(of("logsf", p, high), nan=-np.inf)
    within = above[0] + np.log(-np.expm1(above[1] - above[0]))
    return np.where(low == high, of("logpdf", p, low), within)
