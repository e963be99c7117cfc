"""Bootstrap confidence distributions, studentised or percentile."""

import inspect
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr, ndtri

from confdist._numerics.arrays import Array, blocks, quietly
from confdist._numerics.tolerances import TINY
from confdist.core.distribution import Distribution, Noise
from confdist.inputs.checks import check_flag, check_number, check_positive, check_rng, check_whole
from confdist.inputs.samples import complete_sample
from confdist.sources.parametric import Normal
from confdist.sources.steps import Stepped

Statistic = Callable[..., Any]

#: Blocks of resamples that stay in the processor's cache are the quickest.
_VALUES_A_BLOCK = 250_000
#: Limits on `replicates`. Fewer have no 5% tail, and the most take 80 MB, since all are kept.
_LEAST, _MOST = 20, 10_000_000
#: More groups cost a pass over the sample each, and so large a sample needs little correction.
_MAX_JACKKNIFE_GROUPS = 2000
#: Differences below this share of a spread are rounding error.
_TIED = 1e-9


def bootstrap(
    sample: ArrayLike,
    statistic: Statistic = np.mean,
    *,
    studentized: bool = True,
    se: Statistic | None = None,
    replicates: int = 9999,
    rng: int | np.random.Generator | None = 0,
    name: str = "ψ",
) -> Distribution:
    """The bootstrap confidence distribution of a statistic.

    Parameters
    ----------
    sample : array_like
        The observations, or rows of them. Rows with missing values are left out, with a note.
    statistic : callable, default np.mean
        A function from a sample to one number. If it has an `axis` argument, it gets many
        resamples of a flat sample at once. Resamples that give NaN are left out, with a note.
    studentized : bool, default True
        Whether to allow for bias, skewness and the noise in the sample's own spread. False gives
        plain percentiles, which cover a skewed mean only 86% of the time at n = 10.
    se : callable, optional
        A function from a sample to the statistic's standard error, for its bootstrap t.
    replicates : int, default 9999
        The number of resamples, from 20 to 10,000,000.
    rng : int or numpy.random.Generator, default 0
        The seed or generator.
    name : str, default "ψ"
        The parameter's name, for displays.

    Returns
    -------
    Distribution
        A step function, whose limits and moments are those of the draws. Its density is smoothed
        as in `signed_rank`. `combine` uses (count + ½)/(replicates + 1), with normal tails beyond
        the draws.

    Notes
    -----
    For a mean, the default is the bootstrap t: the distribution of ψ̂ − se·(ψ̂* − ψ̂)/se*. A median
    has no good standard error to divide by. But any statistic is nearly the mean of its influence
    values, which say how far it moves when each observation (or each of 2,000 groups) is left out.
    For that mean, the same resamples give both the percentiles and the bootstrap t. Their
    difference is added to the statistic's own percentiles. Any bias that the mean does not share
    is removed first, as in Efron's bias-corrected percentiles.

    These percentages of 95% intervals lay below the truth, and above it; each should be 2.5. They
    come from 1,000 samples with ``replicates=499``, so their simulation error is 0.5 to 1.

    ================ =========== ========= ========= ======== ========
    Statistic        Population  n = 5     10        30       100
    ================ =========== ========= ========= ======== ========
    mean             normal      1.8, 3.6  3.4, 2.8  3.1, 2.6 2.6, 3.1
    mean             exponential 6.8, 0.8  6.1, 0.6  2.6, 1.8 2.1, 1.9
    mean             log-normal  10.8, 0.2 9.6, 0.5  5.6, 2.2 5.2, 2.6
    median           normal      0.2, 0.7  1.6, 1.4  1.8, 1.8 2.5, 2.7
    median           exponential 1.1, 0.3  2.3, 0.9  2.4, 2.4 3.2, 2.3
    20% trimmed mean exponential 3.1, 1.1  2.2, 1.4  2.0, 2.2 2.5, 2.9
    `np.std`         normal      7.1, 0.2  6.2, 0.2  3.4, 1.4 2.9, 1.8
    `np.std`         exponential 18.3, 0.7 17.1, 0.6 9.1, 0.6 4.4, 0.7
    ================ =========== ========= ========= ======== ========

    A small sample often lacks the long tail on which a mean or an SD depends, and resampling
    cannot supply it. Use a model there. With two or three observations the limits can be
    infinite. A limit can also pass a natural bound, such as 1 for a correlation; bootstrap its
    `arctanh`, and `transform` back.

    References
    ----------
    Singh, K., Xie, M. and Strawderman, W. E. (2005). Combining information from independent
    sources through confidence distribution.

    Examples
    --------
    >>> sample = [0.2, 0.5, 0.6, 1.1, 1.3, 1.9, 2.4, 3.8, 4.4, 7.9]
    >>> percentile, default = bootstrap(sample, studentized=False), bootstrap(sample)
    >>> round(percentile.interval().high), round(default.interval().high)
    (4, 5)
    """
    values, notes = complete_sample(sample, columns=True)
    if not callable(statistic) or not (se is None or callable(se)):
        raise ValueError("statistic and se must be functions of the sample, such as np.median.")
    draws = np.empty(check_whole("replicates", replicates, _LEAST, _MOST))
    estimate_of = _batched(statistic, "statistic", values)
    estimate = check_number("statistic(sample)", estimate_of(values[None])[0])
    studentized = check_flag("studentized", studentized) or se is not None
    error_of = _batched(se, "se", values) if se else None
    error = check_positive("se(sample)", error_of(values[None])[0]) if error_of else 1.0
    influence = _influence(estimate_of, values) if studentized and not se else np.zeros(0)

    generator, n, linear = check_rng(rng), len(values), np.empty((2, len(draws)))
    with np.errstate(all="ignore"):
        for rows in blocks(len(draws), values.size, _VALUES_A_BLOCK):
            part = draws[rows]
            chosen = generator.integers(0, n, (len(part), n))
            part[:] = estimate_of(batch := values[chosen])
            if error_of:
                shift = part - estimate
                part[:] = estimate - error * np.where(shift == 0, 0, shift / error_of(batch))
            elif influence.any():
                linear[:, rows] = (drawn := influence[chosen]).mean(axis=1), drawn.std(axis=1)

    failed = np.isnan(draws)
    if failed.any():
        notes.append(f"{failed.sum()} of {len(draws)} resamples had no statistic and are left out.")
    draws = np.sort(draws[~failed])
    if len(np.unique(draws[np.isfinite(draws)])) < 2:
        raise ValueError("statistic does not vary among resamples. Check it and the sample.")
    if influence.any():
        means, sds = linear[:, ~failed]
        draws = _corrected(draws, estimate, means, sds, n)
    kind = "studentised" if studentized else "percentile"
    result = Bootstrap(draws, f"{kind} bootstrap ({len(draws):,} resamples)", name, notes)
    result.spread_noise = Noise(n - 1)
    return result


@quietly
def _corrected(draws: Array, estimate: float, means: Array, sds: Array, n: int) -> Array:
    """Move each of the sorted `draws` by the error that percentiles make for a mean.

    A statistic is nearly the mean of its influence values, whose resamples have these `means` and
    `sds`. For that mean the bootstrap t is known, and so is its distance from each percentile.
    What bias the mean does not share is removed as in Efron's bias-corrected percentiles.
    """
    # A resample of equal values has an SD of 0, and gets that of a sample in which one differs.
    # With three observations or fewer, such resamples are so common that the limits stay infinite.
    pivots = -means / np.where(sds > _TIED, sds, n**-0.5 if n > 3 else 0)
    pivots[np.abs(means) < _TIED] = 0
    widths = [np.ptp(np.quantile(v[np.isfinite(v)], [0.025, 0.975])) for v in (draws, means)]
    gaps = np.array([draws - estimate, means]) / np.fmax(widths, TINY)[:, None]
    below = ((gaps < -_TIED).sum(axis=1) + (gaps < _TIED).sum(axis=1) + 1) / (2 * len(draws) + 2)
    levels = ndtri((np.arange(len(draws)) + 0.5) / len(draws)) - 2 * np.diff(ndtri(below))
    places = np.minimum(ndtr(levels) * len(draws), len(draws) - 1).astype(int)
    moves = (np.sort(pivots) - np.sort(means)) * widths[0] / widths[1]
    return np.sort(draws[places] + np.where(np.isnan(moves), 0, moves))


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


@quietly
def _influence(estimate_of: Callable[[Array], Array], values: Array) -> Array:
    """How far each row pulls the statistic, by the jackknife, with mean 0 and SD 1 or all 0."""
    # Groups are drawn at random, because the rows of the user's sample may be in order.
    group = np.random.default_rng(0).permutation(len(values)) % _MAX_JACKKNIFE_GROUPS
    without = np.array([estimate_of(values[None, group != left])[0] for left in np.unique(group)])
    pulls = (without[0] - without[group]) / np.ptp(without)
    return np.nan_to_num((pulls - pulls.mean()) / pulls.std())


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

    def rvs(self, size: Any = None, rng: Any = None) -> Any:
        """Random draws. Each is looked up, since interpolation would smooth the steps."""
        return self.ppf(ndtr(Normal(0, 1).rvs(size, rng)))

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
