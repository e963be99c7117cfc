"""The default: r* where it is accurate, and else an exact or simulated distribution."""

import numpy as np

from confdist._numerics.arrays import Array, Mask, Rows, pick
from confdist.core.distribution import Distribution
from confdist.likelihood.path import USUAL, core_places
from confdist.likelihood.profile import Profile
from confdist.likelihood.rstar import frequentist, nuisance, unbridged
from confdist.methods.exact import EXACT, exact_law
from confdist.methods.record import Method, Options
from confdist.methods.simulated import SIMULATED
from confdist.methods.third_order import RSTAR

CANDIDATES = (RSTAR, EXACT, SIMULATED)

#: The correction of r* has a nuisance and an information part (Pierce and Peters, 1992). The
#: first is large with many nuisances, and the second near separation.
_NUISANCE, _INFORMATION = 1.0, 0.5
#: The part that widens both limits alike. At this size, r* gives Student's t a tail of 3.0%.
_WIDENING = 0.4
#: Values of ψ this many standard errors apart are the same.
_SAME = 1e-6


def choose(profile: Profile, options: Options, for_curve: bool = False) -> Rows:
    """For each data set, the place in `CANDIDATES` of the method to use.

    `for_curve` changes no choice, but shares its fits with the curve that is to follow.
    """
    model = profile.model
    accurate = exact = np.zeros(len(profile.estimate), dtype=bool)
    if model.prefers_exact or options.continuity:
        exact = _exact(profile, options)
    if model.can_simulate and model.has_phi and not exact.all():
        accurate = _accurate(profile, options, for_curve) & ~exact
    if not (accurate | exact).all():
        exact = _exact(profile, options)
    return np.select([accurate, exact], [0, 1], 2)


def _exact(profile: Profile, options: Options) -> Mask:
    """A coarse law makes a poor mid-p value, but still guarantees each tail."""
    law, usable = exact_law(profile)
    return usable if law is None else usable & (law.fine | options.continuity)


def _accurate(profile: Profile, options: Options, for_curve: bool) -> Mask:
    """Whether r* exists, is clear of every bound, and makes only a modest correction."""
    model, accurate = profile.model, np.zeros(len(profile.estimate), dtype=bool)
    if options.continuity:
        try:
            model.lattice_step(profile.interest)
        except ValueError:
            return accurate
    if (rows := np.flatnonzero(profile.regular)).size:
        psi, r, whole, part = _probe(profile, rows, for_curve)
        low, high = profile.interest.support
        modest = (np.abs(part) < _NUISANCE) & (np.abs(whole - part) < _INFORMATION)
        modest &= (low < psi) & (psi < high)
        steady = np.abs((whole * np.sign(r)).mean(axis=1)) < _WIDENING
        clear = ~model.near_bound(profile.mle.take(rows), pick(profile.y, rows))
        accurate[rows] = modest.all(axis=1) & steady & clear
    for rows, remaining in profile.remaining:
        accurate[rows] = _accurate(remaining, options, for_curve)
    return accurate


def _probe(profile: Profile, rows: Rows, for_curve: bool) -> Array:
    """ψ, r, the correction and its nuisance part, about two standard errors from each estimate."""
    terms = [frequentist, nuisance]
    if for_curve:
        # The curve needs these very fits, unless its axis bends.
        core = profile.axis.chart.forward(core_places(profile))
        wanted = profile.interest.value(profile.mle.theta + USUAL[:, None] * profile.ray)
        same = (np.abs(core - wanted[:, None]) < _SAME * profile.se).any(axis=0)
        if same.sum() == len(USUAL):
            return np.vstack([core, unbridged(profile, profile.shared(core), terms)])[:, None, same]
    copies, point = profile.beside(rows, USUAL)
    return np.vstack([point.psi, unbridged(copies, point, terms)]).reshape(4, len(rows), -1)


def _make(profile: Profile, options: Options) -> Distribution:
    return CANDIDATES[choose(profile, options, True)[0]].distribution(profile, options)


def _scores(profile: Profile, psi: Array, options: Options) -> Array:
    choice = choose(profile, options)
    found = np.full(max(len(choice), len(psi)), np.nan)
    for place, method in enumerate(CANDIDATES[:-1]):
        if (choice == place).any():
            found = np.where(choice == place, method.scores(profile, psi, options), found)
    if (rows := np.flatnonzero(np.isnan(found))).size:
        found[rows] = SIMULATED.scores(profile.take(rows), pick(psi, rows), options)
    return found


DEFAULT = Method("default", _make, _scores, conservative=True, reduces=False)
