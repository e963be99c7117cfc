"""Bootstrap confidence distributions, studentised or percentile."""

import inspect
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr, ndtri

from confdist._numerics.arrays import IN_CACHE, Array, Rows, blocks, quietly
from confdist.core.distribution import Distribution, Noise
from confdist.inputs import checks
from confdist.sources.parametric import Normal
from confdist.sources.steps import Stepped
from confdist.tuning import JACKKNIFE_GROUPS, MAX_STRETCH, STRETCH

#: Limits on `replicates`. Fewer have no 5% tail, and the most take 80 MB, since all are kept.
_LEAST, _MOST = 20, 10_000_000
#: Beyond this decimal place, a standardised value is rounding error.
_PLACES = 9


@quietly
def bootstrap(
    sample: ArrayLike,
    statistic: Callable[..., Any] = np.mean,
    *,
    studentized: bool = True,
    se: Callable[..., Any] | None = None,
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
        A function from a sample to the statistic's standard error, for its plain bootstrap t.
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
    The default starts from the bootstrap t, the distribution of ψ̂ − se·(ψ̂* − ψ̂)/se*. A median
    has no good standard error to divide by. But any statistic is nearly the mean of its influence
    values, which say how far it moves when each observation (or each of 2,000 groups) is left out.
    For that mean, the same resamples give both the percentiles and the bootstrap t. Their
    difference is added to the statistic's own percentiles. Any bias that the mean does not share
    is removed first, as in Efron's bias-corrected percentiles.

    The bootstrap t misses when a sample understates its population's long tail. So it is stretched,
    at most twofold, on the side to which the skewness and the bias point. The stretch fades as 1/n.
    At n = 10 it lengthens the interval by 10% for a normal mean, by 90% for a normal SD, and hardly
    at all for a median. With `se`, the result is the plain bootstrap t.

    These percentages of 95% intervals lay below the truth, and above it; each should be 2.5. They
    come from 500 to 1,000 samples with ``replicates=499``, so their simulation error is 0.5 to 1.

    ================ =========== ========= ========= ======== ========
    Statistic        Population  n = 5     10        30       100
    ================ =========== ========= ========= ======== ========
    mean             normal      3.7, 2.8  2.3, 1.6  2.6, 2.3 3.0, 2.0
    mean             exponential 5.7, 0.6  4.1, 1.1  1.4, 1.9 2.0, 2.2
    mean             log-normal  10.3, 0.3 6.3, 0.6  4.5, 1.3 2.8, 2.2
    mean             t on 3 df   2.9, 2.6  2.7, 3.8  5.2, 3.8 3.3, 3.9
    median           normal      1.4, 0.8  1.2, 1.5  2.5, 1.9 2.2, 2.5
    median           exponential 0.7, 0.6  2.5, 1.7  2.3, 1.9 3.0, 2.8
    20% trimmed mean exponential 2.0, 1.2  1.6, 1.3  2.4, 2.5 2.2, 2.6
    `np.std`         normal      3.3, 0.2  1.2, 0.9  0.9, 2.2 1.7, 2.5
    `np.std`         exponential 9.6, 0.4  6.9, 0.3  2.6, 0.5 2.4, 1.3
    `np.std`         log-normal  18.7, 0.0 14.7, 0.0 8.4, 0.1 7.4, 0.2
    `np.var`         exponential 16.5, 0.1 12.5, 0.2 4.1, 0.8 4.6, 1.0
    correlation      normal      0.1, 4.2  0.7, 1.7  1.5, 3.2 2.4, 1.4
    ratio of means   exponential 6.6, 1.1  4.1, 1.0  2.4, 1.5 3.8, 2.2
    ================ =========== ========= ========= ======== ========

    No method is calibrated for every population. A small sample often lacks the long tail on which
    a mean or an SD depends, and resampling cannot supply it. Use a model there. With two or three
    observations the limits can be infinite. A limit can also pass a natural bound, such as 1 for a
    correlation; bootstrap its `arctanh`, and `transform` back.

    References
    ----------
    Singh, K., Xie, M. and Strawderman, W. E. (2005). Combining information from independent
    sources through confidence distribution.

    Examples
    --------
    >>> sample = [0.2, 0.5, 0.6, 1.1, 1.3, 1.9, 2.4, 3.8, 4.4, 7.9]
    >>> percentile, default = bootstrap(sample, studentized=False), bootstrap(sample)
    >>> round(percentile.interval().high), round(default.interval().high)
    (4, 7)
    """
    values, notes = checks.complete_sample(sample, columns=True)
    n, generator = len(values), checks.check_rng(rng)
    draws, means, sds = np.zeros((3, checks.check_whole("replicates", replicates, _LEAST, _MOST)))
    studentized = checks.check_flag("studentized", studentized) or se is not None
    estimate_of = _batched(statistic, "statistic", values)
    estimate = checks.check_number("statistic(sample)", statistic(values.copy()))
    if se is not None:
        error_of = _batched(se, "se", values)
        error = checks.check_positive("se(sample)", se(values.copy()))
    elif studentized:
        influence, error = _jackknife(estimate_of, n)

    for rows in blocks(len(draws), values.size, IN_CACHE):
        chosen = generator.integers(0, n, (len(draws[rows]), n))
        draws[rows] = estimate_of(chosen)
        if se is not None:
            shift = draws[rows] - estimate
            draws[rows] = estimate - error * np.where(shift == 0, 0, shift / error_of(chosen))
        elif studentized:
            drawn = influence[chosen]
            means[rows], sds[rows] = drawn.mean(axis=1), drawn.std(axis=1)

    if (failed := np.isnan(draws)).any():
        notes.append(f"{failed.sum()} of {len(draws)} resamples had no statistic and are left out.")
    draws = np.sort(draws[~failed])
    if len(np.unique(draws[np.isfinite(draws)])) < 2:
        raise ValueError("statistic does not vary among resamples. Check it and the sample.")
    if studentized and se is None and error > 0:
        draws = _corrected(draws, estimate, error, influence, means[~failed], sds[~failed])
    kind = "studentised" if studentized else "percentile"
    return Bootstrap(draws, n, f"{kind} bootstrap ({len(draws):,} resamples)", name, notes)


def _batched(function: Callable[..., Any], label: str, values: Array) -> Callable[[Rows], Array]:
    """The function applied to many resamples, each given as a row of indices."""
    if not callable(function):
        raise ValueError("statistic and se must be functions of the sample, such as np.median.")
    if np.size(function(values.copy())) != 1:
        raise ValueError(f"{label} must return one number. Pick out the one of interest.")
    with suppress(ValueError):  # Built-ins such as max have no signature.
        if values.ndim == 1 and "axis" in inspect.signature(function).parameters:
            return lambda chosen: np.asarray(function(values[chosen], axis=-1), float).ravel()
    return lambda chosen: np.array([function(rows) for rows in values[chosen]], float).ravel()


def _jackknife(estimate_of: Callable[[Rows], Array], n: int) -> tuple[Array, float]:
    """Each row's influence value, scaled to an SD of 1, and the statistic's standard error.

    That is 0 or NaN if leaving out a row changes nothing, or leaves the statistic undefined.
    """
    # Groups are drawn at random, because the rows of the user's sample may be in order.
    group = np.random.default_rng(0).permutation(n) % JACKKNIFE_GROUPS
    without = np.hstack([estimate_of(np.flatnonzero(group != g)[None]) for g in np.unique(group)])
    pulls = without[0] - without[group]
    sd = np.hypot.reduce(pulls - pulls.mean()) / np.sqrt(n)
    return (pulls - pulls.mean()) / sd, sd * np.sqrt(len(without) - 1)


def _corrected(
    draws: Array, estimate: float, error: float, influence: Array, means: Array, sds: Array
) -> Array:
    """Move each of the sorted `draws` by the error that percentiles make for a mean.

    A statistic is nearly the mean of its `influence` values, whose resamples have these `means` and
    `sds`. For that mean the bootstrap t is known, and so is its distance from each percentile.
    """
    n, count = len(influence), len(draws)
    z = ndtri((np.arange(count) + 0.5) / count)
    shifts, means, sds = np.round([(draws - estimate) / error, means, sds], _PLACES)
    # Efron's z₀ measures a bias by the share of draws below the estimate. The bootstrap t allows
    # for the mean's own, so only the rest is removed, by reading the draws at other levels.
    bias = np.subtract(*ndtri(0.5 - np.sign([shifts, means]).sum(axis=1) / (2 * count + 2)))
    places = np.minimum(ndtr(z + 2 * bias) * count, count - 1).astype(int)
    # A resample of equal values has an SD of 0, and gets that of a sample in which one differs.
    # With three observations or fewer, such resamples are so common that the limits stay infinite.
    pivots = np.where(means == 0, 0, -means / np.where(sds > 0, sds, n**-0.5 if n > 3 else 0))
    # A small sample understates its long tail, so the side to which it leans is stretched.
    lean = np.mean(influence**3) / n + 2 * bias / np.sqrt(n)
    pivots = np.sort(pivots) * np.clip(1 + STRETCH * lean * z, 1, MAX_STRETCH)
    return np.sort(draws[places] + (pivots - np.sort(means)) * error * np.sqrt(n - 1))


class Bootstrap(Stepped):
    """The empirical distribution of sorted `draws`, of which some may be infinite."""

    def __init__(self, draws: Array, n: int, method: str, name: str, notes: list[str]) -> None:
        self.draws, self._finite, self.spread_noise = draws, draws[np.isfinite(draws)], Noise(n - 1)
        left, center, right = np.quantile(self._finite, ndtr([-1, 0, 1]))
        scale = (right - left) / 2 or self._finite.std()
        super().__init__(method=method, center=center, scale=scale, name=name, notes=notes)

    @quietly
    def mean(self) -> float:
        return float(self.draws.mean())

    def std(self) -> float:
        return float(self.draws.std()) if len(self._finite) == len(self.draws) else np.inf

    def rvs(self, size: Any = None, rng: Any = None) -> Any:
        """Random draws. Each is looked up, since interpolation would smooth the steps."""
        return self.ppf(ndtr(Normal(0, 1).rvs(size, rng)))

    @quietly
    def _score(self, x: Array, side: int = 1) -> Array:
        count = self.draws.searchsorted(x, "right" if side > 0 else "left")
        if not self._combining:
            return ndtri(count / len(self.draws))
        # Without normal tails, the extreme draws would veto every other source.
        beyond = x - x.clip(self._finite[0], self._finite[-1])
        return ndtri((count + 0.5) / (len(self.draws) + 1)) + beyond / self.scale

    def _score_error(self, x: Array) -> Array:
        """The binomial error of the share of draws below x, on the scale of the score."""
        count = len(self.draws)
        share = (self.draws.searchsorted(x, "right") + 0.5) / (count + 1)
        return np.sqrt(2 * np.pi * share * (1 - share) / count) * np.exp(ndtri(share) ** 2 / 2)

    def _quantile(self, z: Array) -> Array:
        return np.quantile(self.draws, ndtr(z - self.tolerance), method="inverted_cdf")
