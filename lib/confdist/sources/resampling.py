"""Bootstrap confidence distributions, plain and studentised."""

import inspect
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr, ndtri

from confdist._numerics.arrays import Array, blocks
from confdist.checks import check_flag, check_number, check_rng, check_sample, check_whole
from confdist.distribution import Distribution, Noise
from confdist.sources.steps import Stepped

Statistic = Callable[..., Any]

#: Blocks of resamples that stay in the processor's cache are the quickest.
_VALUES_A_BLOCK = 250_000
#: Fewer draws than the first have no 5% tail. They are kept, and the second number take 80 MB.
_LEAST, _MOST = 20, 10_000_000
#: More groups cost a pass over every resample each, and hardly steady the standard error.
_MAX_JACKKNIFE_GROUPS = 50


def bootstrap(
    sample: ArrayLike,
    statistic: Statistic = np.mean,
    *,
    studentized: bool = False,
    se: Statistic | None = None,
    replicates: int = 9999,
    rng: int | np.random.Generator | None = 0,
    name: str = "ψ",
) -> Distribution:
    """The bootstrap confidence distribution of `statistic(sample)`, resampling rows.

    The plain version is the distribution of the replicates, and gives percentile intervals.
    With `studentized=True` it is that of ψ̂ − se·(ψ̂* − ψ̂)/se*, which is second-order correct
    for smooth statistics. The standard error comes from the jackknife, or from a function
    `se` of the sample, which implies `studentized`.

    A function with an `axis` argument gets many resamples of a one-dimensional sample at once.
    Rows with missing values and resamples with no statistic are left out, with a note.

    >>> sample = [0.2, 0.5, 0.6, 1.1, 1.3, 1.9, 2.4, 3.8, 4.4, 7.9]
    >>> plain, studentized = bootstrap(sample), bootstrap(sample, studentized=True)
    >>> round(plain.interval().high), round(studentized.interval().high)
    (4, 5)
    """
    values, notes = check_sample(sample, columns=True)
    if not callable(statistic) or not (se is None or callable(se)):
        raise ValueError("statistic and se must be functions of the sample, such as np.median.")
    draws = np.empty(check_whole("replicates", replicates, _LEAST, _MOST))
    estimate_of = _batched(statistic, "statistic", values)
    estimate = check_number("statistic(sample)", estimate_of(values[None])[0])
    error_of = _batched(se, "se", values) if se else lambda batch: _jackknife(estimate_of, batch)
    studentized = check_flag("studentized", studentized) or se is not None
    error = error_of(values[None])[0] if studentized else 1.0
    if not 0 < error < np.inf:
        raise ValueError(f"The sample's standard error is {error:g}. Use the plain bootstrap.")

    generator, n = check_rng(rng), len(values)
    with np.errstate(all="ignore"):
        for rows in blocks(len(draws), values.size, _VALUES_A_BLOCK):
            part = draws[rows]
            batch = values[generator.integers(0, n, (len(part), n))]
            part[:] = estimate_of(batch)
            if studentized:
                shift = part - estimate
                part[:] = estimate - error * np.where(shift == 0, 0, shift / error_of(batch))

    failed = np.isnan(draws)
    if failed.any():
        notes.append(f"{failed.sum()} of {len(draws)} resamples had no statistic and are left out.")
    draws = np.sort(draws[~failed])
    if len(np.unique(draws[np.isfinite(draws)])) < 2:
        raise ValueError("statistic does not vary among resamples. Check it and the sample.")
    kind = "studentised" if studentized else "percentile"
    result = Bootstrap(draws, f"{kind} bootstrap ({len(draws):,} resamples)", name, notes)
    result.spread_noise = Noise(n - 1)
    return result


def _batched(function: Statistic, label: str, values: Array) -> Callable[[Array], Array]:
    """The function applied to each sample along a batch's first axis."""
    if np.size(function(values.copy())) != 1:
        raise ValueError(f"{label} must return one number. Pick out the one of interest.")
    try:
        vectorised = values.ndim == 1 and "axis" in inspect.signature(function).parameters
    except ValueError:  # Built-ins such as max have no signature.
        vectorised = False
    if vectorised:
        return lambda batch: np.asarray(function(batch.copy(), axis=-1), float).reshape(-1)
    return lambda batch: np.array([function(row) for row in batch.copy()], float).reshape(-1)


def _jackknife(estimate_of: Callable[[Array], Array], batch: Array) -> Array:
    """Standard errors from leaving out each observation, or each of 50 groups, in turn."""
    n = batch.shape[1]
    groups = min(n, _MAX_JACKKNIFE_GROUPS)
    # Groups are drawn at random, because the rows of the user's sample may be in order.
    group = np.random.default_rng(0).permutation(n) % groups
    estimates = np.array([estimate_of(batch[:, group != left]) for left in range(groups)])
    return np.sqrt((groups - 1) * np.var(estimates - estimates[0], axis=0))


class Bootstrap(Stepped):
    """The empirical distribution of sorted `draws`, of which some may be infinite."""

    def __init__(self, draws: Array, method: str, name: str, notes: Sequence[str]) -> None:
        self.draws, self._finite = draws, draws[np.isfinite(draws)]
        left, center, right = np.quantile(self._finite, ndtr([-1, 0, 1]))
        scale = (right - left) / 2 or self._finite.std()
        super().__init__(method=method, center=center, scale=scale, name=name, notes=notes)

    def mean(self) -> float:
        with np.errstate(invalid="ignore"):
            return float(self.draws.mean())

    def std(self) -> float:
        return float(self.draws.std()) if len(self._finite) == len(self.draws) else np.inf

    def _score(self, x: Array) -> Array:
        return self._score_of(self.draws.searchsorted(x, "right"), x)

    def _score_below(self, x: Array) -> Array:
        return self._score_of(self.draws.searchsorted(x, "left"), x)

    def _score_error(self, x: Array) -> Array:
        """The binomial error of the share of draws below x, on the scale of the score."""
        count = len(self.draws)
        share = (self.draws.searchsorted(x, "right") + 0.5) / (count + 1)
        return np.sqrt(2 * np.pi * share * (1 - share) / count) * np.exp(ndtri(share) ** 2 / 2)

    def _score_of(self, count: np.ndarray, x: Array) -> Array:
        return ndtri(count / len(self.draws))

    def _quantile(self, z: Array) -> Array:
        count = np.ceil(ndtr(z - self.tolerance) * len(self.draws)).astype(int)
        return self.draws[np.maximum(count - 1, 0)]

    @cached_property
    def _for_combining(self) -> Distribution:
        return _WithTails(self.draws, self.method, self.name, self.notes)


class _WithTails(Bootstrap):
    """Normal tails beyond the extreme draws, which would otherwise veto every other source."""

    def _score_of(self, count: np.ndarray, x: Array) -> Array:
        beyond = x - x.clip(self._finite[0], self._finite[-1])
        with np.errstate(over="ignore"):
            return ndtri((count + 0.5) / (len(self.draws) + 1)) + beyond / self.scale
