"""Priors from experts: a curve through a few quantiles, and a pool of several opinions."""

import math
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import log_ndtr, logsumexp, ndtr, ndtri

from confdist._numerics.arrays import Array
from confdist._numerics.special_functions import normal_score
from confdist.core.distribution import Distribution
from confdist.inputs.checks import check_same_index, check_vector, check_weights
from confdist.sources.from_scipy import Prior, as_distribution, gathered_notes, shared_name
from confdist.sources.parametric import from_scale, to_scale
from confdist.sources.steps import Smooth

#: Points tabulated between two stated quantiles. The cubic through them shows no kinks.
_POINTS = 64
#: An expert states a handful of quantiles. The work grows as the cube of their number.
_MOST_QUANTILES = 200


def from_quantiles(
    quantiles: Mapping[float, float], scale: str = "linear", *, name: str = "ψ"
) -> Distribution:
    """A smooth distribution exactly through two or more `{probability: value}` pairs.

    Its tails are normal on the `scale`: "linear", "log" for a positive parameter, or "logit" for
    a probability. Quantiles of a normal distribution on that scale give that distribution.

    >>> from_quantiles({0.05: -0.1, 0.5: 0.1, 0.95: 0.4}).interval(0.9)
    (-0.1, 0.4)
    """
    if not hasattr(quantiles, "items") or not 2 <= len(quantiles) <= _MOST_QUANTILES:
        raise ValueError(
            f"quantiles must map from 2 to {_MOST_QUANTILES} probabilities to values, "
            "such as {0.05: -0.1, 0.95: 0.4}."
        )
    p, x = (check_vector("quantiles", part) for part in zip(*quantiles.items(), strict=True))
    if p.min() <= 0 or p.max() >= 1:
        raise ValueError(
            "The keys of quantiles must lie strictly between 0 and 1: for 5%, pass 0.05. "
            'For a bounded parameter, pass scale="log" or scale="logit".'
        )
    z, x = ndtri(np.sort(p)), to_scale(x[np.argsort(p)], scale)
    if (np.diff(x) <= 0).any() or (np.diff(z) <= 0).any():
        raise ValueError("The values in quantiles must rise strictly with their probabilities.")
    result = _Elicited(*_filled_in(x, z), f"a curve through {len(x)} quantiles", name)
    return from_scale(result, scale)


class _Elicited(Prior, Smooth):
    """The result of `from_quantiles`, on its working scale."""


def _filled_in(x: Array, z: Array) -> tuple[Array, Array]:
    """Many points of a quantile function x(z) through the given ones, and straight beyond them.

    Its log slope is a blurred step function, so the density is smooth. A cubic through the stated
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
    """The mixture Σ wᵢ Hᵢ of several experts' distributions (Stone's linear opinion pool, 1961).

    Experts draw on the same evidence, so `combine`, which counts each source as new evidence,
    would be too sure. `weights` are equal by default, and need not add up to 1.

    >>> from scipy import stats
    >>> round(pool([stats.norm(0, 1), stats.norm(2, 1)], weights=[3, 1]).mean(), 6)
    0.5
    """
    check_same_index({"sources": sources, "weights": weights})
    if not isinstance(sources, Iterable) or not (members := list(map(as_distribution, sources))):
        raise ValueError("sources must list the experts' distributions: pool([first, second]).")
    weights = check_weights(weights, len(members))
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
        """Each source's error in H, added as independent, on the scale of the score."""
        variance, z = np.zeros(len(x)), self._score(x)
        for weight, source in zip(self.weights, self.sources, strict=True):
            own = source._score_within(x, self.support)
            if (inside := np.isfinite(own)).any():
                error = weight * source._score_error(x[inside])
                variance[inside] += error**2 * np.exp(z[inside] ** 2 - own[inside] ** 2)
        return np.sqrt(variance)

    def _mix(self, scores: list[Array]) -> Array:
        weights, z = self.weights[:, None], np.array(scores)
        return normal_score(*(logsumexp(log_ndtr(side * z), axis=0, b=weights) for side in (1, -1)))

    def _density(self, x: Array) -> Array:
        return self.weights @ np.array([source.pdf(x) for source in self.sources])

    def _slope(self, x: Array) -> Array:
        with np.errstate(all="ignore"):
            slope = self._density(x) * np.exp(self._score(x) ** 2 / 2) * math.sqrt(2 * math.pi)
        return slope if np.isfinite(slope).all() else super()._slope(x)

    @cached_property
    def _smoothed(self) -> Distribution:
        return self._of([source._smoothed for source in self.sources])

    @cached_property
    def _for_combining(self) -> Distribution:
        return self._of([source._for_combining for source in self.sources])

    def _of(self, versions: list[Distribution]) -> Distribution:
        return self if versions == self.sources else Pool(versions, self.weights, self.name)
