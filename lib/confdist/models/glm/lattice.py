"""Exact laws: of one count, of a sum of independent counts, and of a statistic for any interest."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from confdist._numerics.arrays import Array, Mask, Rows, blocks
from confdist._numerics.roots import find_roots
from confdist.likelihood.interest import Linear

#: The most products in one convolution, which then takes about a second.
MAX_PRODUCTS = 4e9
#: Beyond this tilt, one end of a law has all the mass that floats can hold.
_MAX_TILT = 1500.0
#: A law whose mean is this many standard deviations from the observed value keeps its far tails.
_CENTRAL = 10.0

#: The values of T − t, rising, and the log of each one's weight.
Support = tuple[Array, Array]


@dataclass(frozen=True)
class LatticeLaw:
    """P(T = t) ∝ weight(t) exp(ψ t). Data set i has `supports[index[i]]`: None if out of reach."""

    supports: Sequence[Support | None]
    index: Rows
    name = "conditional"

    @classmethod
    def of_sum(cls, log_weights: Array, observed: float) -> LatticeLaw:
        """The law of a sum of counts. Row k weighs count k's values 0, 1, …, padded with −∞."""
        return cls([convolve(log_weights, observed)], np.zeros(1, dtype=int))

    @classmethod
    def stack(cls, laws: Sequence[LatticeLaw], index: Rows) -> LatticeLaw:
        """A batch from single laws, in which data set i has `laws[index[i]]`."""
        return cls([law.supports[0] for law in laws], index)

    @property
    def sizes(self) -> Rows:
        """Each data set's number of outcomes, or 0 where its law is out of reach."""
        return np.array([len(support[0]) if support else 0 for support in self.supports])[
            self.index
        ]

    @property
    def fine(self) -> Mask:
        return self.sizes > 0

    def log_chances(self, psi: Array) -> Array:
        index, psi = np.broadcast_arrays(self.index, np.clip(psi, -1e100, 1e100))
        sums, order = np.full((3, len(psi)), np.nan), np.argsort(index, kind="stable")
        for rows in np.split(order, np.flatnonzero(np.diff(index[order])) + 1):
            if not rows.size or (support := self.supports[index[rows[0]]]) is None:
                continue
            gaps, log_weights = support
            at = np.searchsorted(gaps, 0)
            for block in blocks(len(rows), len(gaps)):
                terms = log_weights + psi[rows[block], None] * gaps
                parts = terms[:, :at], terms[:, at : at + 1], terms[:, at + 1 :]
                sums[:, rows[block]] = [_log_sum(part) for part in parts]
        return sums - np.logaddexp.reduce(sums)


@dataclass
class LinearLaw:
    """The law for ψ = outer(a·θ + a₀), from `chances` of a statistic that grows with a·θ."""

    interest: Linear
    chances: Callable[[Array], Array]
    name: str
    fine: Mask

    def log_chances(self, psi: Array) -> Array:
        outer, constant = self.interest.outer, self.interest.top[-1]
        with np.errstate(all="ignore"):
            return self.chances(outer.inverse(psi) - constant)


def convolve(log_weights: Array, observed: float) -> Support | None:
    """The weights of a sum of counts, to 300 digits below those near the `observed` sum."""
    values = np.arange(log_weights.shape[1], dtype=float)

    def tilted(tilt: float) -> tuple[Array, float]:
        terms = log_weights + tilt * values
        chances = np.exp(terms - terms.max(axis=1, keepdims=True))
        chances /= chances.sum(axis=1, keepdims=True)
        means = chances @ values
        variance = (chances @ values**2 - means**2).sum()
        return chances, (means.sum() - observed) / np.sqrt(1 + abs(variance))

    tilt = 0.0
    chances, distance = tilted(tilt)
    if abs(distance) > _CENTRAL:
        # Stop short of the observed sum: at an end of the range, that takes an infinite tilt.
        side, ends = np.sign(distance), (-_MAX_TILT, _MAX_TILT, -np.inf, np.inf)

        def miss(tilts: Array, _: Rows) -> Array:
            return np.array([tilted(tilts[0])[1] - side * _CENTRAL / 2])

        tilt = find_roots(miss, *ends, guess=-side, ftol=_CENTRAL / 3)[0]
        chances = tilted(tilt)[0]
    firsts = (chances > 0).argmax(axis=1)
    lasts = len(values) - (chances[:, ::-1] > 0).argmax(axis=1)
    if float((lasts - firsts).sum()) ** 2 / 2 > MAX_PRODUCTS:
        return None
    total = np.ones(1)
    for row, first, last in zip(chances, firsts.tolist(), lasts.tolist(), strict=True):
        total = np.convolve(total, row[first:last])
    kept = np.flatnonzero(total)
    gaps = kept + (firsts.sum() - float(observed))
    return (gaps, np.log(total[kept]) - tilt * gaps) if 0 in gaps else None


def binomial_chances(y: Array, trials: Array | float, p: Array) -> Array:
    """Rows: log P(Y < y), log P(Y = y) and log P(Y > y)."""
    rest = trials - y
    below = np.where(y > 0, special.betaincc(y, rest + 1, p), 0)
    above = np.where(rest > 0, special.betainc(y + 1, rest, p), 0)
    at = log_choose(trials, y) + special.xlogy(y, p) + special.xlog1py(rest, -p)
    with np.errstate(divide="ignore"):
        return np.array([np.log(below), at, np.log(above)])


def poisson_chances(y: Array, mean: Array) -> Array:
    """Rows: log P(Y < y), log P(Y = y) and log P(Y > y)."""
    mean = np.minimum(mean, np.finfo(float).max)
    below, above = np.where(y > 0, special.gammaincc(y, mean), 0), special.gammainc(y + 1, mean)
    at = special.xlogy(y, mean) - mean - special.gammaln(y + 1)
    with np.errstate(divide="ignore"):
        return np.array([np.log(below), at, np.log(above)])


def log_choose(n: Array | float, k: Array) -> Array:
    return special.gammaln(n + 1) - special.gammaln(k + 1) - special.gammaln(n - k + 1)


def _log_sum(terms: Array) -> Array:
    """SciPy's logsumexp takes 100 µs a call, which would be most of an interval's time."""
    top = terms.max(axis=1, initial=-np.inf)
    return top + np.log(np.exp(terms - top[:, None]).sum(axis=1)) if terms.size else top
