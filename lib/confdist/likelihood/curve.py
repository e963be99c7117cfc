"""The distribution that a score gives, read from one table of that score.

The score is Φ⁻¹(H), such as −r or −r*.
The confidence set is where the score is small, H is its running maximum from the estimate, and a
limit that the table never reaches is the end of the interest's range.
"""

from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from confdist._numerics.arrays import Array, Mask, Rows, blocks, quietly
from confdist._numerics.linalg import dot, lagrange_weights
from confdist._numerics.newton import Status
from confdist._numerics.roots import find_roots
from confdist.core.distribution import Distribution, Noise
from confdist.core.interval import Interval
from confdist.inputs.checks import critical_value
from confdist.likelihood.interest import Linear
from confdist.likelihood.path import Path
from confdist.likelihood.profile import Point, Profile
from confdist.likelihood.repairs import Nodes
from confdist.likelihood.rstar import Rule, uncorrected
from confdist.likelihood.spread import spread, spread_noise
from confdist.tuning import MAX_TURN_RATE

#: A polynomial through this many nodes gives the first guess at each root.
_WINDOW = 8
#: A jump of the score is located to this share of a standard error.
_JUMP = 1e-8


class ScoreTable(NamedTuple):
    """Nodes, with the test's `raw` score at each and its running maximum, the `monotone` one."""

    nodes: Nodes
    raw: Array
    monotone: Array


class Curve(Distribution):
    """Φ(−r − correction) for one data set, where a `rule` gives r and the correction.

    A subclass may get its scores in another way, by overriding `_measure` and `_between`.

    Notes
    -----
    - Where r* turns back and r does not, the score is held level. An end that it then never
      reaches has the status "turned".
    - Where r itself turns, as for an ED50 with a weak slope, the confidence set has pieces.
      A relabelled copy of the maximum is no second piece, if the model recognises it.
    - Where a level set has two branches, as a product's does, the higher is used.
    - Where r levels off, as it does under separation, that side is open unless r has already
      passed the critical value.
    - Where a constrained estimate is on a bound, the correction is interpolated from nearby.
    - A value that the model cannot have is rejected. Where fits fail for any other reason, that
      end is left open, with the status "unsettled".
    """

    #: Nodes only bracket roots and give starts here, so they can be far apart. See `Path`.
    _spacing = 1.25

    def __init__(
        self, profile: Profile, rule: Rule = uncorrected, *, method: str, notes: Sequence[str] = ()
    ) -> None:
        self.profile, self._rule, interest = profile, rule, profile.interest
        theta, _, ray = profile.regular_point
        super().__init__(
            method=method,
            center=interest.value(theta).clip(*interest.support)[0],
            scale=abs(dot(interest.gradient(theta), ray)[0]),
            support=profile.interest.support,
            name=profile.interest.name,
            notes=notes,
        )
        self.tolerance, self._chart = profile.model.noise, profile.axis.chart
        self.log_axis = self.support == (0, np.inf) and not isinstance(profile.interest, Linear)
        self._tables: dict[tuple[int, int], ScoreTable] = {}
        self._path = Path(profile, self._measure, self._spacing)

    @quietly
    def confidence_set(self, level: float = 0.95) -> list[Interval]:
        """The values not rejected. Where r itself turns, they can form several pieces."""
        critical = critical_value(level)
        table = self._with_every_piece(critical)
        above = table.raw > np.array([[-critical], [critical]])
        upper, cells = np.nonzero(above[:, 1:] != above[:, :-1])
        crossings = self._cross(table, table.raw, cells, np.where(upper, critical, -critical))
        ends: list[tuple[float, str | None]] = [(end, None) for end in np.sort(crossings)]
        if above[0, 0] and not above[1, 0]:
            ends.insert(0, (self.support[0], self._open_status(table, -1, critical)))
        if len(ends) % 2:
            ends.append((self.support[1], self._open_status(table, 1, critical)))
        pieces = zip(ends[::2], ends[1::2], strict=True)
        found = [Interval(low, high, self.support, (a, b)) for (low, a), (high, b) in pieces]
        return found or super().confidence_set(level)

    @quietly
    def spread(self, at: float) -> float:
        """The standard error by the expected information, with the interest held near `at`."""
        return float(spread(self.profile.reduced, at)[0])

    @cached_property
    def spread_noise(self) -> Noise:
        """How noisy `spread` is, through the nuisance parameters."""
        return spread_noise(self.profile, exact=self.method == "exact")

    @quietly
    def table(self, enough: Callable[[ScoreTable, int], bool] = lambda *_: False) -> ScoreTable:
        """The smallest table that has `enough` on each side; by default, the whole one."""
        self.profile.model.check_unchanged()
        depth, table = {-1: 0, 1: 0}, self._tabulate(0, 0)
        for side in depth:
            # What a fall in r means shows only at the end of its side.
            while not enough(table, side) or self._falls(table.nodes, side).any():
                if not self._path.extend(side, depth[side] + 1):
                    break
                depth[side] += 1
                table = self._tabulate(*depth.values())
                if self._repeats_maximum(table.nodes, side):
                    break
        return table

    def falls_to(self, size: float, before: float) -> bool:
        """Whether |r| reaches this size on the way from the estimate to the value `before`."""
        stop = self._chart.inverse(np.array(before))
        side = 1 if stop > self.profile.axis.origin else -1

        def enough(table: ScoreTable, at: int) -> bool:
            last = table.nodes[::side][-1]
            return at != side or side * last["u"] >= side * stop or -side * last["r"] >= size

        nodes = self.table(enough).nodes
        return bool(((side * nodes["u"] <= side * stop) & (-side * nodes["r"] >= size)).any())

    def constrained(self, psi: Array) -> Point:
        """The constrained fits at any values of ψ, each started from the table."""
        table, u, cells = self._locate(psi)
        return self.profile.at(psi, self._start(table.nodes, u, cells))

    @quietly
    def _raw_score(self, x: Array) -> Array:
        return self._read(*self._locate(x))

    @quietly
    def _score(self, x: Array) -> Array:
        table, u, cells = self._locate(x)
        scores = self._read(table, u, cells).clip(table.monotone[cells], table.monotone[cells + 1])
        # Where H is level, the last digits of separate fits could make it seem to fall.
        order = np.argsort(x)
        scores[order] = np.maximum.accumulate(scores[order])
        return scores

    @quietly
    def _quantile(self, z: Array) -> Array:
        most = {-1: -z.min() + self.tolerance, 1: z.max() + self.tolerance}
        table = self.table(lambda table, side: side * table.monotone[::side][-1] > most[side])
        scores = table.monotone
        found = np.where(z < scores[-1] - self.tolerance, *self.support)
        inside = (z > scores[0] + self.tolerance) & (z < scores[-1] - self.tolerance)
        found[inside] = self._cross(table, scores, scores.searchsorted(z[inside]) - 1, z[inside])
        return found

    def _measure(self, psi: Array, start: Array | None, quick: bool) -> tuple[Array, ...]:
        """What the table holds for each ψ. See `Nodes`."""
        point = (
            self.profile.shared(psi) if start is None else self.profile.at(psi, start, quick=quick)
        )
        r, correction = self._rule(self.profile, point)
        theta = onward = point.optimum.theta
        if (irregular := point.optimum.status != Status.REGULAR).any():
            r[np.isnan(r) & np.isnan(theta[:, 0])] = np.inf
            start = self.profile.first_guess(psi) if start is None else start
            # A fit at infinity is a poor start for the next, unless it is as high as the maximum.
            onward = np.where((irregular & (r != 0))[:, None], start, theta)
        self.profile.check_maximum(point.optimum)
        return r, correction, theta, onward

    def _with_every_piece(self, critical: float) -> ScoreTable:
        """A unimodal likelihood gives a second piece only through infinity, as for a ratio."""
        least = critical + self.profile.interest.clearance

        def closed(table: ScoreTable, side: int) -> bool:
            r = table.nodes["r"][::side][-1]
            return side * table.raw[::side][-1] > critical and -side * r > least

        table = self.table(closed)
        bounded = closed(table, -1) and closed(table, 1)
        return table if bounded and not self.profile.model.multimodal else self.table()

    def _falls(self, nodes: Nodes, side: int) -> Mask:
        """The cells on one side in which r comes back towards 0."""
        drop = -nodes["r"] * np.abs(nodes["r"]) / 2
        outside = side * (nodes["u"] - self.profile.axis.origin) >= 0
        return (drop[:-1] - drop[1:] > self.profile.model.resolution) & outside[1:] & outside[:-1]

    def _repeats_maximum(self, nodes: Nodes, side: int) -> bool:
        """Whether a side repeats the maximum, as when two terms of a model can swap labels."""
        nodes = nodes[side * (nodes["u"] - self.profile.axis.origin) >= 0][::side]
        return self.profile.model.repeats_maximum(nodes["r"], nodes["theta"])

    def _tabulate(self, left: int, right: int) -> ScoreTable:
        if (left, right) not in self._tables:
            self._tables[left, right] = self._from_nodes(self._path.nodes(left, right))
        return self._tables[left, right]

    def _from_nodes(self, nodes: Nodes) -> ScoreTable:
        """Let the score turn back only in step with r. More than that is the correction failing."""
        raw = -nodes["r"] - nodes["correction"]
        if (raw[1:] >= raw[:-1]).all():
            return ScoreTable(nodes, raw, raw)
        split = int(nodes["u"].searchsorted(self.profile.axis.origin))
        if 0 < split < len(raw) and raw[split - 1] > raw[split]:
            raw[split - 1 : split + 1] = raw[split - 1 : split + 1].mean()
        for side, outwards in (-1, range(split)[::-1]), (1, range(split, len(raw))):
            falls = self._falls(nodes, side) & (not self._repeats_maximum(nodes, side))
            allowed = np.where(falls, MAX_TURN_RATE * np.diff(nodes["r"]), 0)
            for inner, outer in pairwise(outwards):
                least = side * raw[inner] - allowed[min(inner, outer)]
                raw[outer] = side * np.fmax(least, side * raw[outer])
        left, right = np.minimum.accumulate(raw[:split][::-1]), np.maximum.accumulate(raw[split:])
        return ScoreTable(nodes, raw, np.concatenate([left[::-1], right]))

    def _locate(self, x: Array) -> tuple[ScoreTable, Array, Rows]:
        """A table that covers every x, with each one's place on the chart and its cell."""
        u = self._chart.inverse(x)
        most = {-1: -u.min(), 1: u.max()}
        table = self.table(lambda table, side: side * table.nodes["u"][::side][-1] >= most[side])
        return table, u, (table.nodes["u"].searchsorted(u) - 1).clip(0, len(table.raw) - 2)

    def _read(self, table: ScoreTable, u: Array, cells: Rows) -> Array:
        """The raw score anywhere. It never leaves the range of its cell's ends."""
        places, low, high = table.nodes["u"], table.raw[cells], table.raw[cells + 1]
        scores = np.where(u <= places[cells], low, high)
        inside = np.flatnonzero((u > places[cells]) & (u < places[cells + 1]) & (low != high))
        model = self.profile.model
        for block in blocks(len(inside), len(model.y) + len(model.start) ** 2):
            rows = inside[block]
            scores[rows] = self._between(table, u[rows], cells[rows])
        return scores.clip(np.minimum(low, high), np.maximum(low, high))

    def _between(self, table: ScoreTable, u: Array, cells: Rows) -> Array:
        """The score inside cells. What cannot be computed there is interpolated."""
        nodes = table.nodes
        start = self._start(nodes, u, cells)
        r, correction, theta, _ = self._measure(self._chart.forward(u), start, False)
        if np.isfinite(r + correction).all():
            return -r - correction
        low, high = nodes[cells], nodes[cells + 1]
        share = (u - low["u"]) / (high["u"] - low["u"])
        r, correction = (
            np.where(np.isfinite(own), own, (1 - share) * low[name] + share * high[name])
            for name, own in (("r", r), ("correction", correction))
        )
        # Even a fit that failed shows that the profile is at least as high as it reached.
        reached = self.profile.model.evaluate(theta, self.profile.y)[0]
        most = np.sqrt(2 * (self.profile.mle.loglik - reached))
        return -np.copysign(np.fmin(np.abs(r), most), r) - correction

    def _start(self, nodes: Nodes, u: Array, cells: Rows) -> Array:
        """Starts on the line across each cell, from its end of least |r|."""
        right = np.abs(nodes["r"][cells + 1]) < np.abs(nodes["r"][cells])
        return self._path.start(nodes, u, cells + right, cells + ~right)

    def _cross(self, table: ScoreTable, scores: Array, cells: Rows, targets: Array) -> Array:
        """Where the score passes each target, within its cell."""
        places, size = table.nodes["u"], min(_WINDOW, len(scores))
        window = (cells + 1 - size // 2).clip(0, len(scores) - size)[:, None] + np.arange(size)
        first = dot(lagrange_weights(scores[window], targets), places[window])
        miss = self._read(table, first, cells) - targets
        second = dot(lagrange_weights(scores[window], targets - miss), places[window])
        # As in Newton's method, a small correction leaves an error of about its square.
        if (miss**2 + ((second - first) / self.profile.axis.step) ** 2 < self.tolerance / 5).all():
            return self._chart.forward(second)
        sign = np.where(scores[cells + 1] > scores[cells], 1, -1)
        ends = np.array([cells, cells + 1])
        roots = find_roots(
            lambda u, rows: sign[rows] * (self._read(table, u, cells[rows]) - targets[rows]),
            *places[ends],
            *sign * (scores[ends] - targets),
            guess=second,
            ftol=self.tolerance,
            xtol=_JUMP * self.profile.axis.step,
        )
        return self._chart.forward(roots)

    def _open_status(self, table: ScoreTable, side: int, critical: float) -> str | None:
        """Why the set runs to the end of the range on one side, unless the data simply allow it."""
        last = table.nodes[::side][-1]
        held = not np.isclose(table.raw[::side][-1], -last["r"] - last["correction"])
        if held and -side * last["r"] > critical:
            return "turned"
        return "unsettled" if self._path.repairs.ends.get(side) == "failed" else None
