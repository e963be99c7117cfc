"""Fit a user's own model."""

import inspect
import re
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from confdist._numerics.arrays import Array, Mask, quietly
from confdist.fits.fit import Fit
from confdist.inputs.checks import check_numbers, check_rng, check_same_index, check_whole
from confdist.likelihood.coordinates import Bounds, Coordinates, ParameterFunction, Parameters
from confdist.tuning import SIMULATIONS
from confdist_toolkit.columns import complete_rows
from confdist_toolkit.user.bounds import around, find_plateaus, implied, sized
from confdist_toolkit.user.chain_rule import with_chain_rule
from confdist_toolkit.user.independent import Censored, Independent
from confdist_toolkit.user.laws import Caller, Law, call, operands
from confdist_toolkit.user.maximum import find_maximum
from confdist_toolkit.user.skovgaard import Bare, Simulator, Skovgaard

MAX_PARAMETERS = 50
#: The limit on observations × parameters², to which the time of one derivative is proportional.
MAX_WORK = 50_000_000
#: The fewest simulations for each parameter, and the most simulated values in all.
_LEAST_DRAWS, _MOST_VALUES = 10, 10**8
#: The end of an interval that is open on that side.
_NO_END = 1e300

_SLOW = (
    "The model is called for one parameter value at a time, which is 10 times slower or more. "
    "Write it with NumPy's functions, with no `math`, `if` or sum over the observations."
)


class UserFit(Fit):
    """The result of `fit`. It adds `loglik` to `Fit`.

    Attributes
    ----------
    notes : list of str
        What was left out, and whether the model could be written to run faster.

    Examples
    --------
    >>> import confdist as cd
    >>> from scipy import stats
    >>> fit = cd.fit(lambda p: stats.norm(p["mean"], 1), [-1, 1], {"mean": 0.5})
    >>> round(fit.loglik, 3)
    -2.838
    """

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

    Parameters
    ----------
    model : callable
        For independent observations, ``model(p)`` returns their SciPy distribution, continuous or
        discrete, as ``stats.norm(m, s)`` or ``stats.Normal(mu=m, sigma=s)``. Its arguments may have
        an entry for each observation. For other data, ``model(p, y)`` returns the log-likelihood
        or, which is faster, its terms.
    y : array_like or CensoredData
        The data. `CensoredData` does not keep its order, so it can have no covariates. If it is
        censored in intervals or on both sides, only the methods "r" and "wald" apply.
    start : dict
        A rough value for each parameter, in the right units. 0 suits a slope in any units.
    observed : array_like, optional
        For lifetimes, 1 or True for a failure, and 0 or False for a time censored on the right.
        A test with no failures still gives a lower limit.
    bounds : dict, optional
        Ranges, such as ``{"tau2": (0, None)}``. A scale, a shape or a probability needs none:
        where the model stops existing at 0 or ±1, that is a bound.
    simulate : callable, optional
        With a log-likelihood, ``simulate(p, rng)`` returns new data shaped like `y`. Without it,
        only "r" and "wald" apply. It must draw from `rng` alone, so in SciPy pass
        ``random_state=rng``. One that plainly disagrees with the log-likelihood is refused.
    simulations : int, optional
        With `simulate`, the data sets from which Skovgaard's r* is computed: 2,000 by default.
    rng : int or Generator, optional
        Their seed: 0 by default.

    Returns
    -------
    UserFit
        A `Fit`, with the greatest log-likelihood as `loglik`. It can be pickled, lambdas included.

    Notes
    -----
    With a distribution, observations with a missing or masked value or covariate are left out,
    and the `notes` say how many. A log-likelihood needs complete data.

    Observations are paired with covariates by position. A pandas column with another index than
    `y` or another covariate is refused, unless it is only a subscript, as in ``means[group]``.

    The search begins at `start`, and looks along each axis for a higher maximum. A nonlinear
    regression that is written as a distribution is also tried from its least-squares fit, which
    is safer from a rough start. A parameter that the data cannot bound is estimated as infinite.

    `model` is called again for each question. If it reads a variable that has changed since the
    fit, the question is refused.

    A negative lifetime is refused. So is a failure at time 0, unless the density there is always
    finite and positive. Units with the same covariates may have a censoring scheme of their own.

    References
    ----------
    Reid, N. (2008). Applied asymptotics: Bayesian and frequentist inference.

    Examples
    --------
    >>> import confdist as cd
    >>> from scipy import stats
    >>> hours = [3, 5, 7, 18, 43, 85, 91, 98, 100, 130, 230, 487]
    >>> fit = cd.fit(lambda p: stats.gamma(p["shape"], scale=p["mean"] / p["shape"]), hours,
    ...              start={"mean": 50, "shape": 1})
    >>> fit.confidence("mean", "rstar").interval()
    (57.43, 276.7)

    >>> def truncated_poisson(p, y):
    ...     return y * np.log(p["rate"]) - np.log(np.expm1(p["rate"]))
    >>> counts = cd.fit(truncated_poisson, [1, 1, 2, 1, 3, 2, 1, 4], {"rate": 1})
    >>> counts.confidence("rate", method="r").interval()
    (0.642, 2.585)
    """
    if simulate is None and not (simulations is None and rng is None):
        raise ValueError("simulations and rng apply only together with simulate.")
    coordinates = around(start, bounds or {})
    engine: Independent | Bare
    if simulate is None and _takes(model, 1):
        tail = "logsf"
        if type(y).__name__ == "CensoredData":
            exact, left, right, within = _parts(y, model(start), observed)
            if within.size or (left.size and right.size):
                low = np.hstack([exact, 0 * left - _NO_END, right, within[::2]])
                high = np.hstack([exact, left, 0 * right + _NO_END, within[1::2]])
                return fit(partial(_between, model), [low, high], start, bounds=bounds)
            tail = "logcdf" if left.size else "logsf"
            y, observed = np.hstack([exact, left, right]), np.arange(len(y)) < len(exact)
        engine, notes = _independent(model, y, observed, tail, coordinates)
        description = f"model of {engine.law.kept.sum()} independent observations"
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
        engine, notes = _by_loglik(model, y, coordinates, simulate, simulations, rng)
        description = "model given by its log-likelihood"
    steps = engine.coordinates.values(np.eye(len(start))).diagonal()
    engine.coordinates = around(start, implied(engine), steps)
    find_plateaus(engine)
    coordinates = engine.coordinates
    if isinstance(engine, Independent):
        try:
            find_maximum(engine, engine.curve())
            if engine.drop_false_predictors():
                engine.coordinates = coordinates
                find_maximum(engine, engine.curve())
        finally:
            engine.check_ends()
    else:
        find_maximum(engine)
    if isinstance(engine, Skovgaard):
        engine.check_simulator()
    return UserFit(engine, description, notes + [_SLOW] * (engine.caller.way == "singly"))


def _takes(function: Any, count: int) -> bool:
    with suppress(TypeError):
        return bool(inspect.signature(function).bind(*range(count)).args)
    return False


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
    loglik: Any, y: Any, near: Coordinates, simulate: Simulator | None, simulations: Any, rng: Any
) -> tuple[Bare, list[str]]:
    given, y, size = y, _data(y, near.names), len(near.names)
    met = operands(loglik, near.by_name(near.values(np.zeros(size))), y)
    if any(map(np.ma.is_masked, _covariates(met, len(np.atleast_1d(y)), y=given))):
        raise ValueError("A covariate has masked values. Remove those rows from it and from y.")
    near = sized(lambda p: loglik(p, y), near)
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
) -> tuple[Independent, list[str]]:
    y, size = np.atleast_1d(_data(given, near.names).squeeze()), len(near.names)
    values = near.values(np.zeros((1, size)))
    made = model(start := near.by_name(values[0]))
    if not hasattr(made, "support"):
        raise ValueError(
            "model must return a one-dimensional SciPy distribution. For a log-likelihood, or "
            "for dependent data, write model(p, y)."
        )
    if (shape := np.shape(made.support()[0])) not in ((), (1,), y.shape):
        raise ValueError(f"model describes shape {shape}, but y has {len(y)} observations.")
    lacking = _lacking(model, start, made, len(y), y=given, observed=observed)
    status = np.ones(len(y)) if observed is None else check_numbers("observed", observed)
    rows = {"y": y, "observed": status, "A covariate": np.where(lacking, np.nan, 0)}
    columns, kept, notes = complete_rows(rows)
    if not np.isin(columns["observed"], [0, 1]).all():
        raise ValueError(
            "observed must hold 1 or True for a failure that was seen, and 0 or False for a "
            "censored time. For R's coding of 1 and 2, pass status == 2."
        )
    if kept.sum() < size:
        raise ValueError(f"The model has {size} parameters and {kept.sum()} complete observations.")
    y, hidden = np.where(kept, y, np.nan), columns["observed"] == 0
    _check_times(np.where(status == 0, y, np.nan), made)
    # SciPy's newer classes have both methods, and give a count an infinite density.
    continuous = hasattr(made, "logpdf") and (made.logpdf(y)[kept] < np.inf).any()
    density = "logpmf" if hasattr(made, "logpmf") and not continuous else "logpdf"
    near = sized(lambda p: call(model, density, p, y), near)
    law = Law(model, Caller(partial(call, model, density), near, y), kept, density, tail)
    law = with_chain_rule(law, y[kept])
    kind, data = (Censored, np.append(y[kept], hidden)) if hidden.any() else (Independent, y[kept])
    engine = kind(law, data.astype(float), near)
    # At an end of the support, a density may be finite for one special shape alone.
    terms = engine.terms(np.vstack([values, law.caller.probes]), engine.y[None])
    at_end = ((y == made.support()[0]) | (y == made.support()[1]))[kept]
    for row in np.flatnonzero(kept)[~np.isfinite(np.where(at_end, terms.sum(axis=0), terms[0]))]:
        raise ValueError(
            f"y[{row}] = {y[row]:g} is impossible under the model at or near start, "
            "or the model is undefined there. Check that value, its covariates and start."
        )
    return engine, notes


def _covariates(met: list[Any], count: int, **data: Any) -> list[Any]:
    """Those with a row for each observation. Their indexes must agree with the data's."""
    found = [each for each in met if getattr(each, "shape", ())[:1] == (count,)]
    check_same_index(data | {f"covariate {k + 1} of the model": c for k, c in enumerate(found)})
    return found


def _lacking(model: ParameterFunction, p: Parameters, made: Any, count: int, **data: Any) -> Mask:
    """The observations with a masked covariate, or a missing one that the distribution needs."""
    # SciPy's newer classes keep their arguments in private. Without them, `operands` sees most.
    named = getattr(made, "kwds", None) or getattr(made, "_original_parameters", {})
    met = [*operands(model, p), *getattr(made, "args", ()), *named.values()]
    lacking, undefined = np.zeros(count, bool), False
    # A NaN that the model itself makes, as the log of a negative number, is an error and no gap.
    with suppress(FloatingPointError):
        np.errstate(invalid="raise")(model)(p)
        undefined = np.isnan(made.support()[0])
    for each in _covariates(met, count, **data):
        needed = np.isnan(check_numbers("A covariate", np.real(each))).T & undefined
        lacking |= (np.ma.getmask(each) | needed.T).reshape(count, -1).any(axis=1)
    return lacking


def _check_times(times: Array, made: Any) -> None:
    """A time censored before the start of the support has the chance 1, and would pass unseen."""
    for time in times[(times < 0) & (made.support()[0] >= 0)]:
        raise ValueError(f"y has the negative value {time:g}, which is impossible. Correct it.")


def _parts(data: Any, made: Any, observed: Any) -> list[Array]:
    """A `CensoredData`'s exact values, those censored left and right, and its intervals' ends."""
    if observed is not None or np.size(made.support()[0]) > 1:
        raise ValueError(
            "CensoredData does not keep the order of its values, so they cannot be matched with "
            "covariates or with observed. Pass the times as y, and their status as observed."
        )
    # SciPy has no public name for the values. It shows them only as text, here to every digit.
    with np.printoptions(threshold=sys.maxsize, floatmode="unique"):
        lists = re.findall(r"array\(\[(.*?)\](?:\)|, [a-z])", repr(data))
    parts = [np.array(re.findall(r"[^][, ]+", text), dtype=float) for text in lists]
    if len(parts) != 4 or sum(map(len, parts)) - len(parts[3]) // 2 != len(data):
        raise ValueError("Cannot read this SciPy's CensoredData. Pass the times and observed.")
    _check_times(np.hstack(parts), made)
    return parts


def _between(model: ParameterFunction, p: Parameters, ends: Array) -> Array:
    """The log-likelihood under censoring on both sides, whose scheme the data do not show."""
    (low, high), of = ends, partial(call, model)
    above = of("logsf", p, low)
    within = above + np.log(-np.expm1(of("logsf", p, high) - above))
    return np.where(low == high, of("logpdf", p, low), within)
