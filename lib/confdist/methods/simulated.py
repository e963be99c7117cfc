"""The parametric bootstrap of r at the constrained estimate.

H(ψ) is the mid-p share of data sets drawn at θ̂_ψ whose r exceeds the one observed. That is third
order in regular models (DiCiccio, Martin and Stern, 2001; Lee and Young, 2005), and needs neither a
finite estimate nor an interior one. Where the outcomes are few, they are summed over.
"""

import math
from collections.abc import Callable

import numpy as np
from scipy.special import ndtr

from confdist._numerics.arrays import Array, Rows, distinct
from confdist._numerics.newton import Status
from confdist._numerics.special_functions import CERTAIN
from confdist.likelihood.curve import Curve, ScoreTable, never
from confdist.likelihood.path import Nodes
from confdist.likelihood.profile import NEGLIGIBLE, Profile
from confdist.likelihood.working import BreakdownError
from confdist.methods.record import Method, Options
from confdist.methods.tally import Cases, Tally
from confdist.progress import progress

#: A node is simulated once r has moved this far: less for sums, which are cheap and uneven.
_SPACING = {"summed": 0.3, "drawn": 0.75}
#: Beyond this score, draws no longer reach the tail and the last correction is kept.
_REACH = 3.6
#: Once r has less than this still to move, the score is held where it is.
_STILL = 0.02
#: A node within this many standard errors of the estimate is at it.
_CENTRAL = 1e-6
#: In a coverage study, draws come in these stages...
_STAGES = (24, 76, 300)
#: ...and stop once a tail is this many standard errors from its nominal size.
_CLEAR = 3.0
#: So many values tell one block of a study from another.
_SEED_VALUES = 1000


class Simulated(Curve):
    """The bootstrap's score at the nodes of r's table, joined by a monotone cubic."""

    _leap = 0.2

    def __init__(self, profile: Profile, options: Options) -> None:
        from scipy.interpolate import PchipInterpolator

        _require_simulator(profile)
        super().__init__(profile, method="simulated")
        self._whole: ScoreTable | None = None
        # With p parameters, the centre of r can lie some √p from 0.
        nodes = self._with_every_piece(NEGLIGIBLE + np.sqrt(len(profile.model.start))).nodes.copy()
        psi = self._chart.forward(nodes["u"])
        tally = Tally(
            profile, Cases(psi, nodes["r"], nodes["theta"], nodes["guide"]), options.continuity
        )
        nodes["correction"] = self._corrections(nodes, tally, options)
        self._whole = self._from_nodes(nodes)
        # A dip in simulated scores is noise, and no turn to report.
        nodes["correction"] = -nodes["r"] - self._whole.raw
        self._cubic = PchipInterpolator(nodes["u"], self._whole.raw.clip(-CERTAIN, CERTAIN))
        self._draws = options.simulations if tally.drawn.any() else math.inf
        failures = [f"{tally.failed.sum()} of the simulated data sets had no fit."]
        self.notes = (*options.notes, *failures * bool(tally.failed.any()))

    def table(self, enough: Callable[[ScoreTable, int], bool] = never) -> ScoreTable:
        return super().table(enough) if self._whole is None else self._whole

    def _corrections(self, nodes: Nodes, tally: Tally, options: Options) -> Array:
        """Simulate outwards at the nodes that matter, and interpolate by how far r has moved."""
        r, found = nodes["r"], np.full(len(nodes), np.nan)
        moved = np.append(0, np.abs(np.diff(r.clip(-CERTAIN, CERTAIN))).cumsum())
        possible = np.flatnonzero(np.isfinite(r))
        # Both sides set out from a node at the estimate, so that neither is favoured.
        away = (nodes["u"][possible] - self.profile.axis.origin) / self.profile.axis.stride
        likely = np.unique(moved[np.abs(r) < _REACH] // _SPACING["drawn"]).size
        with progress(likely, "point", "simulating") as bar:
            for outwards in possible[away < _CENTRAL][::-1], possible[away > -_CENTRAL]:
                last, end = None, moved[outwards[-1:]]
                for node in outwards:
                    if last is not None:
                        if abs(end - moved[last]) < _STILL:
                            found[node] = found[last] + r[last] - r[node]
                            continue
                        spacing = _SPACING["drawn" if tally.drawn[last] else "summed"]
                        due = abs(moved[node] - moved[last]) > spacing
                        due |= abs(end - moved[node]) < _STILL
                        if not due or abs(r[node] + found[last]) > _REACH:
                            continue
                    found[node], last = -r[node] - _simulate(tally, node, options), node
                    bar.update(1)
        if not (known := np.isfinite(found)).any():
            raise BreakdownError("No simulated data set could be fitted. Check the model's bounds.")
        return np.interp(moved, moved[known], found[known])

    def _between(self, table: ScoreTable, u: Array, cells: Rows) -> Array:
        return self._cubic(u)

    def _score_error(self, x: Array) -> Array:
        """The binomial error of a tail, on the scale of its score."""
        z = self._score(x).clip(-_REACH, _REACH)
        return np.sqrt(2 * np.pi * np.exp(z**2) * ndtr(z) * ndtr(-z) / self._draws)


def _simulate(tally: Tally, node: int, options: Options) -> float:
    """The score at one node. The same random numbers at each keep H smooth and repeatable."""
    rows = tally.list_outcomes(np.array([node]), options.simulations)
    tally.draw(rows, options.simulations)
    return tally.scores()[node]


def _scores(profile: Profile, psi: Array, options: Options) -> Array:
    _require_simulator(profile)
    point = profile.shared(psi)
    theta, found = point.optimum.theta, -point.r
    regular = (point.optimum.status == Status.REGULAR)[:, None]
    guide = np.where(regular, theta, profile.nearest_fallback(psi))
    cases = Cases(np.broadcast_to(psi, found.shape), point.r, theta, guide)
    if not (rows := np.flatnonzero(np.isfinite(point.r))).size:
        return found
    y = np.broadcast_to(profile.y, (len(found), profile.y.shape[1]))
    unique, copies = distinct(np.column_stack([y, cases.psi])[rows])
    tally = Tally(profile, cases.take(rows[unique]), options.continuity)
    undecided = tally.list_outcomes(np.arange(len(unique)), options.simulations)
    # Each block of a study draws afresh, so that simulation errors average out. Its seed is the
    # ranks of its first values, which do not rest on their last digits.
    rng = np.random.default_rng(profile.y.ravel()[:_SEED_VALUES].argsort(kind="stable"))
    if options.critical is None:
        tally.draw(undecided, options.simulations, rng)
    else:
        for size in _STAGES:
            tally.draw(undecided, size, rng)
            below, tied, above = tally.sums[:3, undecided]
            tail = np.minimum(below, above) + tied / (2 - options.continuity)
            nominal = ndtr(-options.critical) * tally.drawn[undecided]
            undecided = undecided[np.abs(tail - nominal) < _CLEAR * np.sqrt(nominal) + 1]
    found[rows] = tally.scores()[copies]
    return found


def _require_simulator(profile: Profile) -> None:
    if not profile.model.can_simulate:
        raise BreakdownError('This model has no simulator. Give simulate, or ask for method="r".')


SIMULATED = Method("simulated", Simulated, _scores, conservative=True)
