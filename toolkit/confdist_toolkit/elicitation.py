"""Distributions from stated numbers: a published interval, or experts' quantiles and their pool."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit, log_ndtr, logit, logsumexp, ndtr, ndtri, stdtrit

from confdist._numerics.arrays import Array, Function, quietly
from confdist.core.distribution import Distribution
from confdist.core.special_cases import fill, normal_score
from confdist.display.formatting import percent
from confdist.inputs import checks
from confdist.sources.parametric import Normal, StudentT
from confdist.sources.priors import Prior, as_distribution, gathered_notes, shared_name
from confdist.sources.steps import Smooth

#: Points tabulated between two stated quantiles. The cubic through them shows no kinks.
_POINTS = 64
#: An expert states a handful of quantiles. The work grows as the cube of their number.
_MOST_QUANTILES = 200
#: For each working scale: the way there, the way back, and the values that it takes.
_SCALES: dict[str, tuple[Any, Any, str]] = {
    "linear": (np.positive, None, "finite"),
    "log": (np.log, np.exp, "above 0"),
    "logit": (logit, expit, "strictly between 0 and 1"),
}


def from_interval(
    low: float,
    high: float,
    level: float = 0.95,
    scale: str = "linear",
    *,
    df: float | None = None,
    name: str = "ψ",
) -> Distribution:
    """The distribution behind a published interval.

    Parameters
    ----------
    low, high : float
        The limits, as published: a ratio's are not logged.
    level : float, default 0.95
        Their confidence level.
    scale : {"linear", "log", "logit"}, default "linear"
        Where the interval is symmetric: "log" suits a ratio, and "logit" a probability.
    df : float, optional
        Degrees of freedom, if the interval came from Student's t.
    name : str, default "ψ"
        The parameter's name, for displays.

    Returns
    -------
    Distribution
        It is normal or t on the `scale`, and is in the units of `low` and `high`.

    Examples
    --------
    >>> round(from_interval(0.53, 0.98, scale="log").pvalue(1), 4)
    0.0367
    """
    low, high = checks.check_number("low", low), checks.check_number("high", high)
    if low >= high:
        raise ValueError(f"low must be below high, but they are {low:g} and {high:g}.")
    first, last = _to_scale(np.array([low, high]), scale)
    middle, half, tail = (first + last) / 2, (last - first) / 2, (1 - checks.check_level(level)) / 2
    if df is None:
        result: Distribution = Normal(middle, -half / ndtri(tail), name)
    else:
        df = checks.check_positive("df", df)
        result = StudentT(middle, -half / stdtrit(df, tail), df, name)
    result.method = f"the {percent(level)} interval ({low:g}, {high:g})"
    return _from_scale(result, scale)


def from_quantiles(
    quantiles: Mapping[float, float], scale: str = "linear", *, name: str = "ψ"
) -> Distribution:
    """A smooth prior that passes exactly through an expert's quantiles.

    Parameters
    ----------
    quantiles : dict
        From 2 to 200 pairs ``{probability: value}``.
    scale : {"linear", "log", "logit"}, default "linear"
        Where the tails are normal: "log" suits a positive parameter, and "logit" a probability.
    name : str, default "ψ"
        The parameter's name, for displays.

    Returns
    -------
    Distribution
        Quantiles of a normal distribution on the `scale` give that distribution.

    Examples
    --------
    >>> from_quantiles({0.05: -0.1, 0.5: 0.1, 0.95: 0.4}).interval(0.9)
    (-0.1, 0.4)
    """
    if not hasattr(quantiles, "items") or not 2 <= len(quantiles) <= _MOST_QUANTILES:
        raise ValueError(
            f"quantiles must map from 2 to {_MOST_QUANTILES} probabilities to values, "
            "such as {0.05: -0.1, 0.95: 0.4}."
        )
    p, x = (checks.check_vector("quantiles", part) for part in zip(*quantiles.items(), strict=True))
    if p.min() <= 0 or p.max() >= 1:
        raise ValueError(
            "The keys of quantiles must lie strictly between 0 and 1: for 5%, pass 0.05. "
            'For a bounded parameter, pass scale="log" or scale="logit".'
        )
    z, x = ndtri(np.sort(p)), _to_scale(x[np.argsort(p)], scale)
    if (np.diff(x) <= 0).any() or (np.diff(z) <= 0).any():
        raise ValueError("The values in quantiles must rise strictly with their probabilities.")
    result = _Elicited(*_filled_in(x, z), f"a curve through {len(x)} quantiles", name)
    return _from_scale(result, scale)


@quietly
def _to_scale(x: Array, scale: str) -> Array:
    """Values on a named working scale."""
    there, _, allowed = _SCALES[checks.check_choice("scale", scale, _SCALES)]
    if not np.isfinite(working := there(x)).all():
        raise ValueError(f'With scale="{scale}", values must be {allowed}. Pass them unlogged.')
    return working


def _from_scale(working: Distribution, scale: str) -> Distribution:
    """A distribution on a named working scale, carried back to the parameter's own."""
    back = _SCALES[scale][1]
    return working.transform(back, working.name) if back else working


class _Elicited(Prior, Smooth):
    """The result of `from_quantiles`, on its working scale."""


def _filled_in(x: Array, z: Array) -> tuple[Array, Array]:
    """Many points of a quantile function x(z) through the given ones, and straight beyond them.

    Its log slope is a smoothed step function, so the density is smooth. A cubic through the stated
    points alone would give it spikes and second peaks.
    """
    from scipy.optimize import root

    gaps = np.diff(z)
    edges = np.concatenate([[z[0] - 2 * gaps[0]], z, [z[-1] + 2 * gaps[-1]]])
    grid = np.linspace(edges[:-1], edges[1:], _POINTS + 1, axis=1)
    middles, blur = (grid[:, 1:] + grid[:, :-1]) / 2, np.minimum(gaps[1:], gaps[:-1]) / 2
    steps = ndtr((middles[..., None] - z[1:-1]) / blur)

    def log_rises(jumps: Array) -> Array:
        return jumps[0] + steps @ jumps[1:] + np.log(np.diff(grid))

    goal, start = np.log(np.diff(x)), np.diff(np.log(np.diff(x) / gaps), prepend=0)
    jumps = root(lambda jumps: logsumexp(log_rises(jumps)[1:-1], axis=1) - goal, start).x
    rises = np.exp(log_rises(jumps))
    # Whatever the search has left over, each stated quantile is met exactly.
    rises[1:-1] *= (np.diff(x) / rises[1:-1].sum(axis=1))[:, None]
    starts = np.append(x[0] - rises[0].sum(), x)
    points = starts[:, None] + (rises.cumsum(axis=1) - rises)
    points, first = np.unique(points, return_index=True)
    return points, grid[:, :-1].ravel()[first]


def pool(
    sources: Iterable[Any], weights: ArrayLike | None = None, *, name: str | None = None
) -> Distribution:
    """The linear opinion pool Σ wᵢ Hᵢ of several experts' distributions.

    Experts draw on the same evidence, so `combine`, which counts each source as new evidence,
    would be too sure. A pool mixes distribution functions alone. It keeps neither the pieces of
    a confidence set nor a test's allowance for ties.

    Parameters
    ----------
    sources : iterable
        The experts' distributions, each a `Distribution` or a continuous SciPy one.
    weights : array_like, optional
        One for each expert, equal by default. They need not add up to 1.
    name : str, optional
        The parameter's name. By default, the first that a source gives.

    Returns
    -------
    Distribution
        The mixture, which counts as a prior in `combine`.

    Examples
    --------
    >>> from scipy import stats
    >>> round(pool([stats.norm(0, 1), stats.norm(2, 1)], weights=[3, 1]).mean(), 6)
    0.5
    """
    checks.check_same_index({"sources": sources, "weights": weights})
    if not isinstance(sources, Iterable) or not (members := list(map(as_distribution, sources))):
        raise ValueError("sources must list the experts' distributions: pool([first, second]).")
    weights = checks.check_weights(weights, len(members))
    members = [member for member, weight in zip(members, weights, strict=True) if weight]
    return Pool(members, weights[weights > 0] / weights.sum(), name or shared_name(members))


class Pool(Prior):
    """The result of `pool`, which keeps its `sources` and `weights`."""

    def __init__(self, sources: list[Distribution], weights: Array, name: str) -> None:
        self.sources, self.weights = sources, weights
        table = np.array([(s.center, s.scale, *s.support, s.tolerance) for s in sources])
        centers, scales, lows, highs, tolerances = table.T
        self.tolerance, self.log_axis = tolerances.max(), any(s.log_axis for s in sources)
        super().__init__(
            method=f"pooling {len(sources)} opinions",
            center=weights @ centers,
            scale=weights @ np.hypot(scales, centers - weights @ centers),
            support=(lows.min(), highs.max()),
            name=name,
            notes=gathered_notes(sources),
        )

    def _score(self, x: Array) -> Array:
        return self._mix([source._score_within(x, self.support) for source in self.sources])

    def _score_below(self, x: Array) -> Array:
        return self._mix([source._score_below(x) for source in self.sources])

    def _score_error(self, x: Array) -> Array:
        """The sources' errors are taken to be independent."""
        return np.linalg.norm(self._effects(x, [s._score_error for s in self.sources]), axis=0)

    def _slope(self, x: Array) -> Array:
        return self._effects(x, [source._slope for source in self.sources]).sum(axis=0)

    @quietly
    def _effects(self, x: Array, changes: list[Function]) -> Array:
        """How a change in each source's score zᵢ moves the pool's z: by wᵢ φ(zᵢ)/φ(z) as much."""
        own = np.array([source._score_within(x, self.support) for source in self.sources])
        moved = zip(np.zeros(own.shape), np.isfinite(own), changes, strict=True)
        rates = self.weights[:, None] * np.nan_to_num(np.exp((self._mix(own) ** 2 - own**2) / 2))
        return rates * [fill(row, x, inside, change) for row, inside, change in moved]

    def _mix(self, scores: ArrayLike) -> Array:
        log_tails = log_ndtr([scores, np.negative(scores)])
        return normal_score(*logsumexp(log_tails, axis=1, b=self.weights[:, None]))

    def _density(self, x: Array) -> Array:
        return self.weights @ np.array([source.pdf(x) for source in self.sources])

    @cached_property
    def _smoothed(self) -> Distribution:
        return self._of([source._smoothed for source in self.sources])

    @cached_property
    def _for_combining(self) -> Distribution:
        return self._of([source._for_combining for source in self.sources])

    def _of(self, versions: list[Distribution]) -> Distribution:
        return self if versions == self.sources else Pool(versions, self.weights, self.name)
