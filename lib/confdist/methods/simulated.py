"""The parametric bootstrap of r at the constrained estimate.

H(ψ) is the mid-p share of data sets drawn at θ̂_ψ whose r exceeds the one observed. That is third
order in regular models (DiCiccio, Martin and Stern, 2001; Lee and Young, 2005), and needs neither a
finite estimate nor an interior one.
"""

import numpy as np
from scipy.special import ndtr

from confdist._numerics.arrays import Array, Function, Mask, Rows, distinct
from confdist._numerics.newton import Status
from confdist._numerics.tolerances import CERTAIN
from confdist.likelihood.curve import Curve, ScoreTable
from confdist.likelihood.profile import Profile
from confdist.likelihood.repairs import Nodes
from confdist.likelihood.working import BreakdownError
from confdist.methods.record import Method, Options
from confdist.methods.tally import Cases, Tally
from confdist.progress import progress
from confdist.tuning import MAX_SIMULATED_SCORE, USUAL_SCORE

#: Outcomes are summed, or data sets drawn, each time that r has moved this far. Sums are cheap, and
#: their scores uneven.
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

    _spacing = 0.2

    def __init__(self, profile: Profile, options: Options, kind: type[Tally] = Tally) -> None:
        super().__init__(profile, method="simulated", notes=options.notes)
        self._options, self._kind, self._failed = options, kind, 0
        #: For each place in the table so far, its correction and the simulation error of that.
        self._known: dict[float, Array] = {}
        #: How far r had moved at each node that has had draws.
        self._drawn_at = np.zeros(0)
        #: A monotone cubic through each table. The first to cover a place is the one used there.
        self._cubics: list[Function] = []
        self._with_every_piece(USUAL_SCORE)

    def _from_nodes(self, nodes: Nodes) -> ScoreTable:
        """Simulate in the part of a table that is new. The rest stays as it was."""
        from scipy.interpolate import PchipInterpolator

        nodes = nodes.copy()
        nodes["correction"], errors = self._corrections(nodes)
        table = super()._from_nodes(nodes)
        # A dip in simulated scores is noise, and no turn to report.
        nodes["correction"] += np.nan_to_num(-nodes["r"] - nodes["correction"] - table.raw)
        self._known |= zip(nodes["u"], np.c_[nodes["correction"], errors], strict=True)
        scores = table.raw.clip(-CERTAIN, CERTAIN)
        self._cubics.append(PchipInterpolator(nodes["u"], scores, extrapolate=False))
        if self._failed:
            failures = f"{self._failed} of the simulated data sets had no fit."
            self.notes = (*self._options.notes, failures)
        return table

    def _corrections(self, nodes: Nodes) -> Array:
        """Rows: each node's correction and its error, interpolated by how far r has moved."""
        r, places, psi = nodes["r"], np.arange(len(nodes)), self._chart.forward(nodes["u"])
        found = np.array([self._known.get(u, [np.nan, np.nan]) for u in nodes["u"]]).T
        new, (moved, first, last) = np.isnan(found[0]) & np.isfinite(r), self._travel(nodes)
        drawn = _nearest(moved, _DRAWN) & (np.abs(moved) > _DRAWN / 2)
        drawn[[first, last]] = True
        # Where r only creeps on, the last draws still serve. An estimate at an end needs its own.
        apart = (np.abs(moved[:, None] - self._drawn_at) > _SUMMED).all(axis=1)
        drawn &= apart | (np.abs(r) < _STILL)
        held = places.clip(first, last)
        untried = new & (held == places) & (drawn | _nearest(moved, _SUMMED))
        estimates = self.profile.mle.theta.repeat(len(r), axis=0)
        cases = Cases(psi, r, nodes["theta"], estimates, nodes["start"])
        tally, filled = self._kind(self.profile, cases, self._options), _filled(moved, found)
        # A large correction brings more nodes within the range that is simulated.
        while (rows := places[untried & (np.abs(r + filled[0]) < MAX_SIMULATED_SCORE)]).size:
            unsummed = tally.sum_outcomes(rows[np.abs(r[rows]).argsort()])
            with progress(self._options.simulations, "draw", "simulating") as bar:
                for size in tally.draw_enough(unsummed[drawn[unsummed]]):
                    bar.update(size)
            found[:, rows] = np.array([-r - tally.scores(), tally.errors()])[:, rows]
            untried[rows], filled = False, _filled(moved, found)
        if np.isnan(found[0]).all():
            raise BreakdownError("No simulated data set could be fitted. Check the model's bounds.")
        self._failed += tally.failed.sum()
        self._drawn_at = np.append(self._drawn_at, moved[tally.drawn > 0])
        filled[0, new] = (filled[0, held] + r[held] - r)[new]
        return filled

    def _travel(self, nodes: Nodes) -> tuple[Array, int, int]:
        """How far r has moved, which is −r unless it turns; and where it comes to rest each way."""
        r, possible = nodes["r"], np.flatnonzero(np.isfinite(nodes["r"]))
        centre = possible[np.abs(nodes["u"][possible] - self.profile.axis.origin).argmin()]
        moved = np.append(0, np.abs(np.diff(r.clip(-CERTAIN, CERTAIN))).cumsum())
        moved -= moved[centre] + r[centre]
        first, last = moved.searchsorted(moved[possible[[0, -1]]] + [_STILL, -_STILL]) - [1, 0]
        return moved, min(first, centre), max(last, centre)

    def _between(self, table: ScoreTable, u: Array, cells: Rows) -> Array:
        scores = np.array([cubic(u) for cubic in self._cubics])
        return scores[np.isnan(scores).argmin(axis=0), np.arange(len(u))]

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


def _filled(moved: Array, found: Array) -> Array:
    """Each row with its gaps interpolated, or zeros if nothing is known yet."""
    if not (known := np.isfinite(found[0])).any():
        return np.zeros(found.shape)
    return np.array([np.interp(moved, moved[known], row[known]) for row in found])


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
        list(tally.draw_enough(undecided, rng))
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
