"""The table behind a curve: constrained fits at fixed places along the interest's axis.

Nodes come in shells, outwards from the estimate. A shell is made from the ones inside it and is
never changed, so no answer depends on what was asked before.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from confdist._numerics.arrays import Array, Mask, Rows
from confdist._numerics.tolerances import NEGLIGIBLE
from confdist.likelihood.interest import Curved
from confdist.likelihood.profile import Profile
from confdist.likelihood.working import BreakdownError

#: Records in increasing order of u, the interest on its chart. The score is −r − correction.
#: r is infinite where ψ is impossible, and NaN where its fit did not converge. `theta` is the
#: constrained estimate, and `guide` a regular θ for the same ψ, from which other fits can start.
Nodes = NDArray[np.void]
#: (ψ, a start or None) ↦ r, the correction, and the constrained estimate with its guide.
Measure = Callable[[Array, Array | None], tuple[Array, Array, Array, Array]]

# Distances in strides: close where limits usually lie, then ever wider, as far as floats can go.
_CORE = np.array([0.3, 0.85, 1.4, 2.0, 2.7, 3.6])
#: With this many observations each fit is dear and r is nearly straight, so the core is thinner.
_MANY, _THIN_CORE = 1000, np.array([0.6, 2.0, 3.6])
_SHELLS = [
    np.array(shell)
    for shell in (
        [4.7, 6.1, 8],
        [10, 13, 17],
        [24, 41, 125],
        [300, 1e3, 3e3],
        [1e4, 1e5, 1e6],
        [1e8, 1e10, 1e12],
    )
]
#: On a side with no end, a node is remote beyond this many strides, or once the chart has shrunk
#: its steps by this factor. There a still r stays still, and an impossible ψ is taken for overflow.
_FAR, _SHRUNK = 20, 100
#: A rough cell is cut in four, in at most so many rounds, and down to this share of a stride.
_ROUNDS, _FINEST = 10, 1e-3
#: So small a share of a stride is near enough to a turn, or to the edge of the possible values.
_BESIDE = 0.1
_QUARTERS = np.array([0.25, 0.5, 0.75])
#: Beyond this r a tail is under 3e-7, and not worth refining.
_WEIGHTY = 5.0
#: Beyond this r, a profile may well be as steep as a jump, on its way to an impossible value.
_STEEP = 3.0
#: Noise can make every cell look rough, so a round takes only the likeliest few.
_MOST_CELLS = 4
#: On an asymptote, r is above this and changes by less than this share in a stride.
_CREEP = 0.02
#: It is no asymptote if a fit further out has less than this share of its r.
_BETTER = 0.75
#: The score is known this well at a turn.
_TURN = 1e-3
#: A score has stalled if it rises by less than this share of r's move.
_STALLED = 0.25
#: Where the correction ceases, a cubic through its last nodes carries it this share of a stride.
_TREND, _TREND_NODES = 0.3, 6


class Path:
    """Nodes for one data set, made only as far out as questions need them.

    Near the estimate r moves by less than `leap` from one node to the next, unless it jumps.
    """

    def __init__(self, profile: Profile, measure: Measure, leap: float) -> None:
        self._leap = leap
        self.profile, self._measure, self.axis = profile, measure, profile.axis
        self._range = self.axis.chart.inverse(np.array(profile.interest.support))
        #: By side, why the search stopped short: r became "level", or its fits were "lost".
        self.ends: dict[int, str] = {}
        self._asymptotic = isinstance(profile.interest, Curved) and not profile.regular[0]
        core = self._settle(self._fit(core_places(profile), None))
        if np.isfinite(core["r"]).sum() < 2:
            raise ValueError(
                f"No convergence: the likelihood could not be maximised with "
                f"{profile.interest.name} held near its estimate. It must be smooth in every "
                "parameter, and any limits on them must be given as bounds."
            )
        self._core = core
        self._shells: dict[int, list[Nodes]] = {-1: [], 1: []}

    def nodes(self, left: int, right: int) -> Nodes:
        """The core, with so many shells on each side."""
        shells = [*self._shells[-1][:left][::-1], self._core, *self._shells[1][:right]]
        return np.concatenate(shells) if left or right else self._core

    def reaches(self, side: int, depth: int) -> bool:
        """Whether there are `depth` shells on one side. It makes the last one if need be."""
        shells = self._shells[side]
        # A side with an end has few nodes left, and a ratio may be possible again among them.
        onwards = side not in self.ends or np.isfinite(self._range[int(side > 0)])
        if len(shells) < depth <= len(_SHELLS) and onwards:
            known = self.nodes(*((0, len(shells))[::side]))[::side]
            u = _place(self.profile, side * _SHELLS[len(shells)])
            u = u[side * u > side * known["u"][-1]]
            if u.size:
                shells.append(self._next_shell(known, u, side))
        return len(shells) >= depth

    def start(self, nodes: Nodes, u: Array, anchor: Rows, other: Rows) -> Array:
        """Starts for fits at u: from each `anchor` node, along the line through an `other`."""
        interest, psi = self.profile.interest, self.axis.chart.forward(u)
        theta, (_, information, ray) = nodes["guide"][anchor], self.profile.departure
        usable = np.isfinite(nodes["r"][other]) & (anchor != other)
        ray = np.where(usable[:, None], theta - nodes["guide"][other], ray)
        start = interest.first_guess(theta, psi, information, ray)
        missed = np.isnan(start)
        return np.where(missed, interest.nearest(theta, psi), start) if missed.any() else start

    def _next_shell(self, known: Nodes, u: Array, side: int) -> Nodes:
        """`known` runs outwards."""
        self.ends.pop(side, None)
        inner, outer = np.flatnonzero(np.isfinite(known["r"]))[-2:, None]
        nodes = np.concatenate([known, self._fit(u, self.start(known, u, outer, inner))[::side]])
        if (level := np.flatnonzero(self._level(nodes[len(known) - 1 :], side))).size:
            nodes, self.ends[side] = nodes[: len(known) + level[0] + 1], "level"
        nodes = self._settle(nodes[::side], known["u"])
        return nodes[side * nodes["u"] > side * known["u"][-1]]

    def _level(self, nodes: Nodes, side: int) -> Mask:
        """The cells in which r has settled for good, on a side that has no end.

        It may lie still for a while around the estimate, but not once it has begun to move.
        """
        drop, first = nodes["r"] ** 2 / 2, self._core["r"][::side][0] ** 2 / 2
        noise, remote = self.profile.model.resolution, self._remote(nodes)[:-1]
        coarse = max(self.profile.interest.resolution, _FAR * noise)
        still = np.abs(np.diff(drop)) < np.where(remote, coarse, noise)
        under_way = remote | (np.abs(drop[:-1] - first) > noise)
        return still & under_way & np.isinf(self._range[int(side > 0)])

    def _remote(self, nodes: Nodes) -> Mask:
        chart, origin, stride = self.axis
        shrunk = chart.log_slope(np.array(origin)) - chart.log_slope(nodes["u"]) > np.log(_SHRUNK)
        endless = np.isinf(self._range)[(nodes["u"] > origin).astype(int)]
        return endless & (shrunk | (np.abs(nodes["u"] - origin) > _FAR * stride))

    def _fit(self, u: Array, start: Array | None) -> Nodes:
        size = len(self.profile.model.start)
        fields: list[Any] = [(name, float) for name in ("u", "r", "correction")]
        nodes = np.empty(len(u), [*fields, ("theta", float, (size,)), ("guide", float, (size,))])
        nodes["u"] = u
        nodes["r"], nodes["correction"], nodes["theta"], nodes["guide"] = self._measure(
            self.axis.chart.forward(u), start
        )
        return nodes

    def _settle(self, nodes: Nodes, fixed: Array | None = None) -> Nodes:
        """Refine the rough cells, but not between `fixed` nodes. Then account for what failed."""
        low, high = (np.inf, -np.inf) if fixed is None else (fixed.min(), fixed.max())
        for _ in range(_ROUNDS):
            if self._asymptotic:
                nodes = self._cut_at_asymptotes(nodes)
            rough = self._rough(nodes) & ((nodes["u"][:-1] < low) | (nodes["u"][1:] > high))
            if not rough.any():
                break
            nodes = self._refine(nodes, np.flatnonzero(rough))
            if self.profile.regular[0]:
                self._cut_at_jumps(nodes)
        nodes = self._without_poles(nodes)
        if not np.isfinite(nodes["r"]).all():
            nodes = self._without_failures(nodes)
        return _with_corrections(nodes, self.axis.stride)

    def _rough(self, nodes: Nodes) -> Mask:
        """The cells that need more nodes: where r leaps or is lost, or the score is in doubt."""
        r, least = nodes["r"], _least_size(nodes)
        rough = ~(np.abs(r[1:] - r[:-1]) < self._leap * (1 + least / 2))
        widths, rises = np.diff(nodes["u"]) / self.axis.stride, np.diff(-r - nodes["correction"])
        if not (rises > _STALLED * np.abs(np.diff(r))).all():
            rough |= self._doubtful(nodes, rises) & (widths > _BESIDE)
        finest = np.where(np.isnan(r[1:]) | np.isnan(r[:-1]), _BESIDE, _FINEST)
        return rough & (least < _WEIGHTY) & (widths > finest)

    def _doubtful(self, nodes: Nodes, rises: Array) -> Mask:
        """The cells beside a turn of the score, or just past the last that has a correction."""
        r, u, known = nodes["r"], nodes["u"], np.isfinite(nodes["correction"])
        larger = np.maximum(np.abs(rises[1:]), np.abs(rises[:-1]))
        turns = (rises[1:] * rises[:-1] < 0) & (larger > _TURN)
        turns &= larger * np.abs(r[1:-1]) > self.profile.model.resolution
        # In an outermost cell no neighbour can show a turn, but a score that stalls hints at one.
        stalls = (rises > 0) & (rises < _STALLED * np.abs(np.diff(r)))
        near = (np.abs(u[:, None] - u[known]) < _TREND * self.axis.stride).any(axis=1)
        lent = ~(known[1:] & known[:-1]) & (near[1:] | near[:-1])
        return np.append(turns, stalls[-1]) | np.append(stalls[0], turns) | lent

    def _refine(self, nodes: Nodes, cells: Rows) -> Nodes:
        """Fit across each cell from its likelier end. The other end gets a second try."""
        cells = cells[np.argsort(_least_size(nodes)[cells], kind="stable")[:_MOST_CELLS]]
        badness = _badness(nodes)
        onwards = np.where(badness[cells] <= badness[cells + 1], 1, -1)
        near, far = cells + (onwards < 0), cells + (onwards > 0)
        from_u, to_u = nodes["u"][near, None], nodes["u"][far, None]
        u = np.hstack([from_u + _QUARTERS * (to_u - from_u), to_u]).ravel()
        anchor, behind = np.repeat([near, (near - onwards).clip(0, len(nodes) - 1)], 4, axis=1)
        nodes = np.concatenate([nodes, self._fit(u, self.start(nodes, u, anchor, behind))])
        nodes = nodes[np.lexsort([_badness(nodes), nodes["u"]])]
        return nodes[np.unique(nodes["u"], return_index=True)[1]]

    def _cut_at_asymptotes(self, nodes: Nodes) -> Nodes:
        """With an estimate at infinity, curved level sets can all run out to one limit.

        r is level from there on, and a fit that says otherwise has only found a lesser branch.
        """
        for side in (-1, 1):
            u, r = nodes["u"][::side], np.abs(nodes["r"][::side])
            strides = np.minimum(np.abs(np.diff(u)) / self.axis.stride, 1)
            level = (np.abs(np.diff(r)) < _CREEP * strides * r[:-1]) & (r[:-1] > _CREEP)
            level &= side * (u[:-1] - self.axis.origin) > 0
            level &= np.fmin.accumulate(r[::-1])[::-1][1:] > _BETTER * r[:-1]
            if level.any() and np.isinf(self._range[int(side > 0)]):
                nodes, self.ends[side] = nodes[::side][: level.argmax() + 2][::side], "level"
        return nodes

    def _cut_at_jumps(self, nodes: Nodes) -> None:
        """A regular profile is continuous. Past a jump the fits have lost it, converged or not."""
        fitted = np.flatnonzero(~np.isnan(nodes["r"]))
        u, least = nodes["u"][fitted], _least_size(nodes[fitted])
        rises = np.abs(np.diff(nodes["r"][fitted]))
        # Beside a failed fit, cells are refined no further than `_BESIDE`.
        finest = np.where(np.diff(fitted) > 1, _BESIDE, _FINEST) * self.axis.stride
        jumps = (rises > 1 + least / 2) & np.isfinite(rises) & (least < _STEEP)
        for place in u[:-1][jumps & (np.diff(u) <= finest)]:
            nodes["r"][(nodes["u"] > place) == (place >= self.axis.origin)] = np.nan

    def _without_poles(self, nodes: Nodes) -> Nodes:
        """Under separation, r can jump at a ratio's pole, which no finite value shares."""
        at_pole = np.isin(nodes["u"], self._range[np.isinf(self.profile.interest.support)])
        abrupt = np.diff(nodes["u"]) <= _FINEST * self.axis.stride
        return nodes[~(at_pole & (np.append(abrupt, False) | np.append(False, abrupt)))]

    def _without_failures(self, nodes: Nodes) -> Nodes:
        """Reject a failed ψ that is impossible or follows a negligible one. Drop the others.

        So a search that fails can leave an end open, but never cuts an interval short.
        """
        r, distance, remote = nodes["r"], nodes["u"] - self.axis.origin, self._remote(nodes)
        # Right beside an impossible value, a fit cannot be expected to converge.
        beside = np.abs(distance[:, None] - distance[np.isinf(r)]) < _BESIDE * self.axis.stride
        dropped = np.zeros(len(nodes), dtype=bool)
        interest, estimate = self.profile.interest, self.profile.estimate[0]
        for side in (-1, 1):
            negligible = adrift = rising = False
            last = None
            for node in np.flatnonzero(side * distance >= 0)[::side]:
                impossible = beside[node].any() and not (remote[node] or adrift)
                if impossible and last is not None and not (negligible or np.isfinite(r[node])):
                    impossible = not interest.is_beside_pole(nodes["theta"][last], estimate)
                if np.isfinite(r[node]):
                    last = node
                    negligible, adrift = abs(r[node]) >= NEGLIGIBLE, False
                    # A profile that still rises so far out has its top at the end of the range.
                    rising = remote[node] and side * r[node] >= 0
                elif negligible or impossible:
                    r[node], negligible = -side * np.inf, True
                else:
                    dropped[node] = adrift = True
            if adrift:
                self.ends.setdefault(side, "level" if rising else "lost")
        return nodes[~dropped]


def core_places(profile: Profile) -> Array:
    core = _CORE if len(profile.model.y) < _MANY else _THIN_CORE
    return _place(profile, np.concatenate([-core, core]))


def _place(profile: Profile, strides: Array) -> Array:
    """Distinct places on the chart. One that is a bound only by rounding is left out."""
    chart, origin, stride = profile.axis
    u = np.unique(
        (origin + stride * strides).clip(*chart.inverse(np.array(profile.interest.support)))
    )
    return u[np.isfinite(chart.inverse(chart.forward(u)))]


def _badness(nodes: Nodes) -> Array:
    """|r|, with a fit that failed ranked after every other and before an impossible one."""
    return np.where(np.isnan(nodes["r"]), np.finfo(float).max, np.abs(nodes["r"]))


def _least_size(nodes: Nodes) -> Array:
    """For each cell, |r| at its likelier end."""
    badness = _badness(nodes)
    return np.minimum(badness[:-1], badness[1:])


def _with_corrections(nodes: Nodes, stride: float) -> Nodes:
    """Where only r exists, as with a nuisance on its bound, the nodes around lend a correction.

    Past the last of them it keeps its trend for a short way, unless that trend is steep.
    """
    known = np.isfinite(nodes["correction"])
    if not known.any():
        raise BreakdownError('r* does not exist near the estimate. Leave method out, or use "r".')
    if known.all():
        return nodes
    u, correction = nodes["u"] / stride, nodes["correction"]
    correction[:] = np.interp(u, u[known], correction[known])
    for side in (-1, 1) if known.sum() >= _TREND_NODES else ():
        last = np.flatnonzero(known)[::side][-_TREND_NODES:]
        beyond = side * (u - u[last[-1]]).clip(-_TREND, _TREND)
        powers = np.vander(side * (u[last] - u[last[-1]]), 4)
        trend = np.polyval(np.linalg.lstsq(powers, correction[last])[0], beyond[beyond > 0])
        if (np.abs(trend - correction[last[-1]]) < _TREND).all():
            correction[beyond > 0] = trend
    return nodes
