"""What a curve's table does when r levels off, jumps, or cannot be computed.

One rule holds throughout: a search that fails may leave an end of an interval open, but never cuts
the interval short. None of this changes a table whose fits are regular and whose r keeps growing.
"""

import numpy as np
from numpy.typing import NDArray

from confdist._numerics.arrays import Array, Mask
from confdist._numerics.tolerances import NEGLIGIBLE
from confdist.likelihood.interest import Curved
from confdist.likelihood.profile import Profile
from confdist.likelihood.working import BreakdownError

#: Records in increasing order of `u`, the interest on its chart. The score is −`r` − `correction`.
#: r is infinite where ψ is impossible, and NaN where its fit did not converge. `theta` is the
#: constrained estimate, and `start` a regular θ for the same ψ, from which other fits can start.
Nodes = NDArray[np.void]

# Lengths are in the axis's steps, each about a standard error.
#: The width of the narrowest cell. Beside a turning point or a failed fit, the second is enough.
FINEST, NEAR = 1e-3, 0.1
#: Past the last node with a correction, a cubic through so many nodes extends it this far.
TREND, _TREND_NODES = 0.3, 6
#: On an unbounded side, a node is remote beyond this distance, or once the chart's slope has
#: fallen by this factor. There a level r stays level, and an impossible ψ is taken for overflow.
FAR, _SHRUNK = 20, 100
#: Beyond this r, a profile that nears an impossible value may be as steep as a jump.
_STEEP = 3.0
#: On an asymptote |r| exceeds the first of these, and changes by less than that share in a step.
#: No fit further out has less than the second share of that |r|.
_CREEP, _NO_LOWER = 0.02, 0.75


class Repairs:
    """The repairs to one profile's nodes. `side` is −1 for the left and 1 for the right."""

    def __init__(self, profile: Profile) -> None:
        self._profile, self._axis = profile, profile.axis
        #: The interest's range, on its chart.
        self.range = self._axis.chart.inverse(np.array(profile.interest.support))
        #: By side, why the table stops short: r became "level", or its fits "failed".
        self.ends: dict[int, str] = {}

    def may_extend(self, side: int) -> bool:
        """A bounded side has few nodes left, and a ratio may be possible again among them."""
        return side not in self.ends or not self._unbounded(side)

    def until_level(self, last: Nodes, new: Nodes, central: np.void, side: int) -> Nodes:
        """The `new` nodes that follow the `last`, up to where r has stopped changing for good.

        r may be level around the estimate, but not once it has left its value at a `central` node.
        """
        self.ends.pop(side, None)
        nodes, noise = np.concatenate([last, new]), self._profile.model.resolution
        drop, remote = nodes["r"] ** 2 / 2, self._remote(nodes)[:-1]
        coarse = max(self._profile.interest.resolution, FAR * noise)
        level = np.abs(np.diff(drop)) < np.where(remote, coarse, noise)
        level &= remote | (np.abs(drop[:-1] - central["r"] ** 2 / 2) > noise)
        if level.any() and self._unbounded(side):
            new, self.ends[side] = new[: level.argmax() + 1], "level"
        return new

    def cut_at_asymptotes(self, nodes: Nodes) -> Nodes:
        """With an estimate at infinity, curved level sets can all run out to one limit.

        r is level from there on, and a fit that says otherwise has only found a local maximum.
        """
        if self._profile.regular[0] or not isinstance(self._profile.interest, Curved):
            return nodes
        for side in (-1, 1):
            u, r = nodes["u"][::side], np.abs(nodes["r"][::side])
            steps = np.minimum(np.abs(np.diff(u)) / self._axis.step, 1)
            level = (np.abs(np.diff(r)) < _CREEP * steps * r[:-1]) & (r[:-1] > _CREEP)
            level &= side * (u[:-1] - self._axis.origin) > 0
            level &= np.fmin.accumulate(r[::-1])[::-1][1:] > _NO_LOWER * r[:-1]
            if level.any() and self._unbounded(side):
                nodes, self.ends[side] = nodes[::side][: level.argmax() + 2][::side], "level"
        return nodes

    def cut_at_jumps(self, nodes: Nodes) -> Nodes:
        """A regular profile is continuous, so every fit beyond a jump counts as failed."""
        fitted = np.flatnonzero(~np.isnan(nodes["r"]) & self._profile.regular[0])
        u, least = nodes["u"][fitted], least_r(nodes[fitted])
        rises = np.abs(np.diff(nodes["r"][fitted]))
        finest = np.where(np.diff(fitted) > 1, NEAR, FINEST) * self._axis.step
        jumps = (rises > 1 + least / 2) & np.isfinite(rises) & (least < _STEEP)
        for place in u[:-1][jumps & (np.diff(u) <= finest)]:
            nodes["r"][(nodes["u"] > place) == (place >= self._axis.origin)] = np.nan
        return nodes

    def finish(self, nodes: Nodes) -> Nodes:
        """Leave only nodes that have a score, or that are rejected outright."""
        # Under separation, r can jump at a ratio's pole, where no finite value shares its r.
        at_pole = np.isin(nodes["u"], self.range[np.isinf(self._profile.interest.support)])
        abrupt = np.diff(nodes["u"]) <= FINEST * self._axis.step
        nodes = nodes[~(at_pole & (np.append(abrupt, False) | np.append(False, abrupt)))]
        if not np.isfinite(nodes["r"]).all():
            nodes = self._without_failures(nodes)
        if not np.isfinite(nodes["correction"]).all():
            _fill_corrections(nodes["u"] / self._axis.step, nodes["correction"])
        return nodes

    def _without_failures(self, nodes: Nodes) -> Nodes:
        """Reject a failed ψ that is impossible, or lies beyond a negligible tail. Drop the rest."""
        r, distance, remote = nodes["r"], nodes["u"] - self._axis.origin, self._remote(nodes)
        # Right beside an impossible value, a fit cannot be expected to converge.
        beside = np.abs(distance[:, None] - distance[np.isinf(r)]) < NEAR * self._axis.step
        dropped = np.zeros(len(nodes), dtype=bool)
        interest, estimate = self._profile.interest, self._profile.estimate[0]
        for side in (-1, 1):
            negligible = failing = rising = False
            last = None
            for node in np.flatnonzero(side * distance >= 0)[::side]:
                if np.isfinite(r[node]):
                    last, negligible, failing = node, abs(r[node]) >= NEGLIGIBLE, False
                    # A profile that still rises so far out is highest at the end of the range.
                    rising = remote[node] and side * r[node] >= 0
                    continue
                # No value on the way to the estimate is impossible.
                short = side * (self._axis.chart.forward(nodes["u"][node]) - estimate) < 0
                impossible = beside[node].any() and not (remote[node] or failing or short)
                if impossible and last is not None and not negligible:
                    impossible = not interest.is_beside_pole(nodes["theta"][last], estimate)
                if negligible or impossible:
                    r[node], negligible = -side * np.inf, True
                else:
                    dropped[node] = failing = True
            if failing:
                self.ends.setdefault(side, "level" if rising else "failed")
        return nodes[~dropped]

    def _unbounded(self, side: int) -> bool:
        return bool(np.isinf(self.range[int(side > 0)]))

    def _remote(self, nodes: Nodes) -> Mask:
        chart, origin, step = self._axis
        shrunk = chart.log_slope(np.array(origin)) - chart.log_slope(nodes["u"]) > np.log(_SHRUNK)
        unbounded = np.isinf(self.range)[(nodes["u"] > origin).astype(int)]
        return unbounded & (shrunk | (np.abs(nodes["u"] - origin) > FAR * step))


def size_of_r(nodes: Nodes) -> Array:
    """|r|, with a fit that failed ranked after every other and before an impossible one."""
    return np.where(np.isnan(nodes["r"]), np.finfo(float).max, np.abs(nodes["r"]))


def least_r(nodes: Nodes) -> Array:
    """For each cell, the smaller |r| at its two ends."""
    size = size_of_r(nodes)
    return np.minimum(size[:-1], size[1:])


def _fill_corrections(u: Array, correction: Array) -> None:
    """Interpolate the correction where only r exists, as with a nuisance on its bound.

    Past the last known value it keeps its trend for a short way, unless that trend is steep.
    """
    if not (known := np.isfinite(correction)).any():
        raise BreakdownError('r* does not exist near the estimate. Leave method out, or use "r".')
    correction[:] = np.interp(u, u[known], correction[known])
    for side in (-1, 1) if known.sum() >= _TREND_NODES else ():
        last = np.flatnonzero(known)[::side][-_TREND_NODES:]
        beyond = side * (u - u[last[-1]]).clip(-TREND, TREND)
        powers = np.vander(side * (u[last] - u[last[-1]]), 4)
        trend = np.polyval(np.linalg.lstsq(powers, correction[last])[0], beyond[beyond > 0])
        if (np.abs(trend - correction[last[-1]]) < TREND).all():
            correction[beyond > 0] = trend
