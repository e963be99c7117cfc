"""The table behind a curve: constrained fits at fixed places along the interest's axis.

The table starts as a core around the estimate, and is extended outwards only as far as a question
needs. An extension never changes, so no answer depends on what was asked before.

This file is the ordinary case. What is done about fits that fail is in `repairs.py`.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from confdist._numerics.arrays import Array, Mask, Rows
from confdist._numerics.tolerances import REMOTE
from confdist.likelihood.profile import Profile
from confdist.likelihood.repairs import FAR, FINEST, NEAR, TREND, Nodes, Repairs, least_r, size_of_r

#: (ψ, a start or None, whether to give up soon) ↦ r, the correction, the constrained estimate,
#: and a start for other fits.
Measure = Callable[[Array, Array | None, bool], tuple[Array, ...]]

#: Distances from the estimate, in the axis's steps of about a standard error.
_CORE = np.array([0.3, 0.85, 1.4, 2.0, 2.7, 3.6])
#: With this many observations each fit is slow and r is nearly straight, so the core is thinner.
_MANY, _THIN_CORE = 1000, np.array([0.6, 2.0, 3.6])
#: Each row is one extension.
_EXTENSIONS = np.reshape(
    [4.7, 6.1, 8, 10, 13, 17, 24, 41, 125, 300, 1e3, 3e3, 1e4, 1e5, 1e6, 1e8, 1e10, 1e12], (-1, 3)
)
#: A rough cell is cut in four, for at most so many rounds. Noise can make every cell look rough,
#: so a round takes only the few in which |r| is least.
_ROUNDS, _MOST_CELLS = 10, 4
#: Beyond this r, even a 99% interval has ended.
_REJECTED = 2.6
#: At a turning point, the score is found to within this.
_TURN = 1e-3
#: The score has stalled in a cell if it rises by less than this share of r's change.
_STALLED = 0.25


class Path:
    """The nodes for one data set. A cell is the gap between two neighbours.

    Near the estimate, r changes by less than `spacing` across a cell, unless it is discontinuous.
    """

    def __init__(self, profile: Profile, measure: Measure, spacing: float) -> None:
        self._profile, self._measure, self._spacing = profile, measure, spacing
        self._axis, self.repairs, self._quick = profile.axis, Repairs(profile), False
        core = _CORE if len(profile.model.y) < _MANY else _THIN_CORE
        self._core = self._refined(self._fit(self._places(np.append(-core, core)), None))
        if np.isfinite(self._core["r"]).sum() < 2:
            raise ValueError(
                f"No convergence: the likelihood could not be maximised with "
                f"{profile.interest.name} held near its estimate. It must be smooth in every "
                "parameter, and any limits on them must be given as bounds."
            )
        self._extensions: dict[int, list[Nodes]] = {-1: [], 1: []}

    def nodes(self, left: int, right: int) -> Nodes:
        """The core, with so many extensions on each side."""
        before, after = self._extensions[-1][:left], self._extensions[1][:right]
        return np.concatenate([*before[::-1], self._core, *after]) if left or right else self._core

    def extend(self, side: int, count: int) -> bool:
        """Make extension number `count` on the left (`side` −1) or right (1), if there is one."""
        made = self._extensions[side]
        if len(made) < count <= len(_EXTENSIONS) and self.repairs.may_extend(side):
            known = self.nodes(*((0, len(made))[::side]))[::side]  # In order outwards.
            u = self._places(side * _EXTENSIONS[len(made)])
            if (u := u[side * u > side * known["u"][-1]]).size:
                # Far out, or past a turn of r, rejected values are only searched for a new piece.
                size = -side * known["r"]
                far = _EXTENSIONS[len(made), 0] > FAR or size[-1] < size.max()
                self._quick = far and size[-1] > _REJECTED
                inner, outer = np.flatnonzero(np.isfinite(known["r"]))[-2:, None]
                new = self._fit(u, self.start(known, u, outer, inner))[::side]
                new = self.repairs.until_level(known[-1:], new, self._core[::side][0], side)
                nodes = self._refined(np.concatenate([known, new])[::side], known["u"])
                made.append(nodes[side * nodes["u"] > side * known["u"][-1]])
        return len(made) >= count

    def start(self, nodes: Nodes, u: Array, anchor: Rows, other: Rows) -> Array:
        """Starts for fits at u: from each `anchor` node, along the line through an `other`."""
        interest, psi = self._profile.interest, self._axis.chart.forward(u)
        theta, (_, information, ray) = nodes["start"][anchor], self._profile.regular_point
        usable = np.isfinite(nodes["r"][other]) & (anchor != other)
        ray = np.where(usable[:, None], theta - nodes["start"][other], ray)
        start = interest.first_guess(theta, psi, information, ray)
        missed = np.isnan(start)
        return np.where(missed, interest.nearest(theta, psi), start) if missed.any() else start

    def _places(self, distances: Array) -> Array:
        """Distinct places on the chart. One that is a bound only by rounding is left out."""
        chart, origin, step = self._axis
        ends = np.clip(self._profile.interest.support, *self._profile.interest.resolved)
        u = np.unique((origin + step * distances).clip(*chart.inverse(ends)))
        return u[np.isfinite(chart.inverse(chart.forward(u)))]

    def _fit(self, u: Array, start: Array | None) -> Nodes:
        size = len(self._profile.model.start)
        fields: list[Any] = [(name, float) for name in ("u", "r", "correction")]
        nodes = np.empty(len(u), [*fields, ("theta", float, (size,)), ("start", float, (size,))])
        nodes["u"], measured = u, self._measure(self._axis.chart.forward(u), start, self._quick)
        nodes["r"], nodes["correction"], nodes["theta"], nodes["start"] = measured
        return nodes

    def _refined(self, nodes: Nodes, fixed: Array | None = None) -> Nodes:
        """Split the rough cells, except those between the places that are `fixed`."""
        low, high = (np.inf, -np.inf) if fixed is None else (fixed.min(), fixed.max())
        for _ in range(_ROUNDS):
            nodes = self.repairs.cut_at_asymptotes(nodes)
            rough = self._rough(nodes) & ((nodes["u"][:-1] < low) | (nodes["u"][1:] > high))
            if not rough.any():
                break
            nodes = self.repairs.cut_at_jumps(self._split(nodes, np.flatnonzero(rough)))
        return self.repairs.finish(nodes)

    def _rough(self, nodes: Nodes) -> Mask:
        """The cells across which r changes too much or is unknown, or the score is in doubt."""
        r, least = nodes["r"], least_r(nodes)
        rough = ~(np.abs(np.diff(r)) < self._spacing * (1 + least / 2))
        widths, rises = np.diff(nodes["u"]) / self._axis.step, np.diff(-r - nodes["correction"])
        distances = np.abs(nodes["u"] - self._axis.origin) / self._axis.step
        inner = np.minimum(distances[1:], distances[:-1])
        near = np.where(inner > FAR, inner / 4, NEAR)
        if not (rises > _STALLED * np.abs(np.diff(r))).all():
            rough |= self._doubtful(nodes, rises) & (widths > near)
        finest = np.where(np.isnan(r[1:]) | np.isnan(r[:-1]), near, FINEST)
        return rough & (least < REMOTE) & (widths > finest)

    def _doubtful(self, nodes: Nodes, rises: Array) -> Mask:
        """The cells beside a turn of the score, or just past the last that has a correction."""
        r, u, known = nodes["r"], nodes["u"], np.isfinite(nodes["correction"])
        larger = np.maximum(np.abs(rises[1:]), np.abs(rises[:-1]))
        turns = (rises[1:] * rises[:-1] < 0) & (larger > _TURN)
        turns &= larger * np.abs(r[1:-1]) > self._profile.model.resolution
        # An outermost cell has no neighbour to show a turn, but a score that stalls hints at one.
        stalls = (rises > 0) & (rises < _STALLED * np.abs(np.diff(r)))
        near = (np.abs(u[:, None] - u[known]) < TREND * self._axis.step).any(axis=1)
        just_past = ~(known[1:] & known[:-1]) & (near[1:] | near[:-1])
        return np.append(turns, stalls[-1]) | np.append(stalls[0], turns) | just_past

    def _split(self, nodes: Nodes, cells: Rows) -> Nodes:
        """Fit across each cell from its end of least |r|. The other end is fitted again."""
        size = size_of_r(nodes)
        cells = cells[least_r(nodes)[cells].argsort(kind="stable")[:_MOST_CELLS]]
        onwards = np.where(size[cells] <= size[cells + 1], 1, -1)
        near, far = cells + (onwards < 0), cells + (onwards > 0)
        u = np.linspace(nodes["u"][near], nodes["u"][far], 5)[1:].T.ravel()
        anchor, behind = np.repeat([near, (near - onwards).clip(0, len(nodes) - 1)], 4, axis=1)
        nodes = np.concatenate([nodes, self._fit(u, self.start(nodes, u, anchor, behind))])
        # Of two fits at one place, keep the higher likelihood.
        nodes = nodes[np.lexsort([size_of_r(nodes), nodes["u"]])]
        return nodes[np.unique(nodes["u"], return_index=True)[1]]
