"""The parametric bootstrap of r at the constrained estimate.

H(ψ) is the mid-p share of data sets drawn at θ̂_ψ whose r exceeds the one observed. That is third
order in regular models (DiCiccio, Martin and Stern, 2001; Lee and Young, 2005), and needs neither a
finite estimate nor an interior one.
"""

import numpy as np
from scipy.special import ndtr

from confdist._numerics.arrays import Array, Mask, Rows, distinct
from confdist._numerics.newton import Status
from confdist._numerics.tolerances import CERTAIN
from confdist.likelihood.curve import Curve, ScoreTable
from confdist.likelihood.profile import Profile
from confdist.likelihood.repairs import Nodes
from confdist.likelihood.working import BreakdownError
from confdist.methods.record import Method, Options
from confdist.methods.tally import Cases, Tally
from confdist.tuning import MAX_SIMULATED_SCORE

#: A node is simulated each time that r has moved this far: less for sums, which are cheap and uneven.
_SUMMED, _DRAWN = 0.3, 1.0
#: Once r has less than this still to move, the score is held where it is.
_STILL = 0.02
#: In a coverage study, draws come in stages of these sizes. They stop once a tail is so many
#: standard errors from its nominal size.
_STAGES, _CLEAR = (24, 76, 300), 3.0
#: So many values tell one block of a study from another.
_SEED_VALUES = 1000


class Simulated(Curve):
    """The curve of r, with a correction that is simulated at some nodes and interpolated between.

    Those nodes are near whole values of r, and share their random numbers. Past a score of
    `MAX_SIMULATED_SCORE` the last correction is kept. Draws that cannot be fitted are counted in
    the notes.
    """

    def __init__(self, profile: Profile, options: Options, kind: type[Tally] = Tally) -> None:
        self._spacing = 0.2 if profile.model.discrete else 0.5
        super().__init__(profile, method="simulated", notes=options.notes)
        self._options, self._kind, self._failed = options, kind, 0
        #: For each place in the table so far, its correction and the simulation error of that.
        self._known: dict[float, Array] = {}
        self._with_every_piece(2.0)

    def _from_nodes(self, nodes: Nodes) -> ScoreTable:
        """Simulate in the part of a table that is new. The rest stays as it was."""
        nodes, r = nodes.copy(), nodes["r"]
        found = np.array([self._known.get(u, [np.nan, np.nan]) for u in nodes["u"]])
        possible, new = np.flatnonzero(np.isfinite(r)), np.isnan(found[:, 0])
        # How far r has moved. It is −r itself, unless r turns.
        centre = possible[np.abs(nodes["u"][possible] - self.profile.axis.origin).argmin()]
        moved = np.append(0, np.abs(np.diff(r.clip(-CERTAIN, CERTAIN))).cumsum())
        moved -= moved[centre] + r[centre]
        first, last = moved[possible[[0, -1]]]
        ends = [
            possible[moved[possible] < first + _STILL][-1],
            possible[moved[possible] > last - _STILL][0],
        ]
        is_end = np.isin(np.arange(len(r)), ends)
        drawn = is_end | (_nearest(moved, _DRAWN) & (np.abs(moved) > _DRAWN / 2))
        untried = new & np.isfinite(r) & (drawn | _nearest(moved, _SUMMED))
        untried[: ends[0]] = untried[ends[1] + 1 :] = False
        estimates = self.profile.mle.theta.repeat(len(r), axis=0)
        cases = Cases(self._chart.forward(nodes["u"]), r, nodes["theta"], estimates, nodes["start"])
        tally = self._kind(self.profile, cases, self._options)
        while True:
            filled = _interpolated(moved, found)
            rows = np.flatnonzero(untried & (np.abs(r + filled[0]) < MAX_SIMULATED_SCORE))
            if not rows.size:
                break
            unsummed = tally.sum_outcomes(rows)
            tally.draw_enough(unsummed[drawn[unsummed]])
            found[rows], untried[rows] = np.c_[-r - tally.scores(), tally.errors()][rows], False
        if np.isnan(found[:, 0]).all():
            raise BreakdownError("No simulated data set could be fitted. Check the model's bounds.")
        held = np.arange(len(r)).clip(min(ends), max(ends))
        nodes["correction"] = np.where(
            new & np.isfinite(r), filled[0, held] + r[held] - r, filled[0]
        )
        table = super()._from_nodes(nodes)
        # A dip in simulated scores is noise, and no turn to report.
        nodes["correction"][possible] = (-r - table.raw)[possible]
        self._known |= dict(zip(nodes["u"], np.c_[nodes["correction"], filled[1]], strict=True))
        self._failed += tally.failed.sum()
        failures = [f"{self._failed} of the simulated data sets had no fit."] * bool(self._failed)
        self.notes = (*self._options.notes, *failures)
        return table

    def _between(self, table: ScoreTable, u: Array, cells: Rows) -> Array:
        """Inside a cell, the correction is linear in r."""
        r, low, high = (
            -super()._between(table, u, cells),
            table.nodes[cells],
            table.nodes[cells + 1],
        )
        share = np.nan_to_num((r - low["r"]) / (high["r"] - low["r"])).clip(0, 1)
        return -r - (1 - share) * low["correction"] - share * high["correction"]

    def _score_error(self, x: Array) -> Array:
        table, u, _ = self._locate(x)
        places = table.nodes["u"]
        return np.interp(u, places, [self._known[place][1] for place in places])


def _nearest(moved: Array, spacing: float) -> Mask:
    """The node nearest to each multiple of the spacing, or both if two are as near."""
    multiple = np.rint(moved / spacing)
    miss = np.abs(moved - spacing * multiple)
    rivals = np.where(multiple == multiple[:, None], miss, np.inf)
    return miss < rivals.min(axis=1) + 1e-6


def _interpolated(moved: Array, found: Array) -> Array:
    """Each column of `found` as a row, with its gaps filled; zeros if nothing is known yet."""
    if not (known := np.isfinite(found[:, 0])).any():
        return np.zeros(found.T.shape)
    return np.array([np.interp(moved, moved[known], column[known]) for column in found.T])


def simulated_scores(
    profile: Profile, psi: Array, options: Options, kind: type[Tally] = Tally
) -> Array:
    """The bootstrap's score at ψ for each data set of a coverage study."""
    point = profile.shared(psi)
    theta, found = point.optimum.theta, -point.r
    regular = (point.optimum.status == Status.REGULAR)[:, None]
    start = np.where(regular, theta, profile.nearest_fallback(psi))
    estimates = np.broadcast_to(profile.mle.theta, theta.shape)
    cases = Cases(np.broadcast_to(psi, found.shape), point.r, theta, estimates, start)
    if not (rows := np.flatnonzero(np.isfinite(point.r))).size:
        return found
    y = np.broadcast_to(profile.y, (len(found), profile.y.shape[1]))
    unique, copies = distinct(np.column_stack([y, cases.psi])[rows])
    tally = kind(profile, cases.take(rows[unique]), options)
    undecided = tally.sum_outcomes(np.arange(len(unique)))
    # Each block of a study draws afresh, so that simulation errors average out. Its seed is the
    # ranks of its first values, which do not rest on their last digits.
    rng = np.random.default_rng(profile.y.ravel()[:_SEED_VALUES].argsort(kind="stable"))
    if options.critical is None:
        tally.draw_enough(undecided, rng)
    else:
        for size in _STAGES:
            tally.draw(undecided, size, rng)
            below, tied, above = tally.sums[:3, undecided]
            tail = np.minimum(below, above) + tied / (2 - options.continuity)
            nominal = ndtr(-options.critical) * tally.drawn[undecided]
            undecided = undecided[np.abs(tail - nominal) < _CLEAR * np.sqrt(nominal) + 1]
    found[rows] = tally.scores()[copies]
    return found


SIMULATED = Method("simulated", Simulated, simulated_scores)
