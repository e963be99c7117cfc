"""The law of a sum of independent counts, under any exponential tilt.

`scipy.stats.nchypergeom_fisher` has it for one 2×2 table only, and takes one tilt at a time.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from confdist._numerics.arrays import Array, Rows, blocks, quietly
from confdist._numerics.roots import find_roots
from confdist._numerics.tolerances import HUGE
from confdist_toolkit._numerics.special_functions import log_sum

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

    @property
    def sizes(self) -> Rows:
        """Each data set's number of outcomes, or 0 where its law is out of reach."""
        return np.array([len(law[0]) if law else 0 for law in self.supports])[self.index]

    @quietly
    def log_chances(self, psi: Array) -> Array:
        """Rows: log P(T < t), log P(T = t) and log P(T > t), at the observed t."""
        index, psi = np.broadcast_arrays(self.index, np.clip(psi, -HUGE, HUGE))
        sums, order = np.full((3, len(psi)), np.nan), np.argsort(index, kind="stable")
        for rows in np.split(order, np.flatnonzero(np.diff(index[order])) + 1):
            if not rows.size or (support := self.supports[index[rows[0]]]) is None:
                continue
            gaps, log_weights = support
            at = np.searchsorted(gaps, 0)
            for block in blocks(len(rows), len(gaps)):
                terms = log_weights + psi[rows[block], None] * gaps
                parts = terms[:, :at], terms[:, at : at + 1], terms[:, at + 1 :]
                sums[:, rows[block]] = [log_sum(part, axis=1) for part in parts]
        return sums - np.logaddexp.reduce(sums)


def convolve(log_weights: Array, observed: float) -> Support | None:
    """The weights of a sum of counts, to 300 digits below those near the `observed` sum.

    Row k weighs count k's values 0, 1, …, padded with −∞.
    """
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
    # NumPy pays for each entry of a result, so short laws are joined before long ones.
    laws = [row[first:last] for row, first, last in zip(chances, firsts, lasts, strict=True)]
    while len(laws) > 1:
        laws.append(np.convolve(laws.pop(0), laws.pop(0)))
    kept = np.flatnonzero(laws[0])
    gaps = kept + (firsts.sum() - float(observed))
    return (gaps, np.log(laws[0][kept]) - tilt * gaps) if 0 in gaps else None
