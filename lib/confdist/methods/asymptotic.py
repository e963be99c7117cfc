"""The asymptotic methods: Wald's and the likelihood root r, of first order, and r*, of third."""

import numpy as np

from confdist._numerics.arrays import Array, Mask, pick
from confdist.core.distribution import Distribution, Role, Wrapper
from confdist.core.transform import Change
from confdist.likelihood.curve import Curve
from confdist.likelihood.profile import Profile
from confdist.likelihood.rstar import corrected, corrections, frequentist, nuisance, quotients
from confdist.methods.record import Method, Options, require_regular
from confdist.sources.parametric import Normal
from confdist.tuning import MAX_INFORMATION, MAX_NUISANCE, MAX_WIDENING


def _wald(profile: Profile, options: Options) -> Distribution:
    """The normal approximation to the estimate. What falls out of range sits on the bound."""
    require_regular(profile, "The Wald interval")
    normal = Normal(profile.estimate[0], profile.se[0], profile.interest.name)
    normal.role, in_range = Role.DATA, Change(np.positive, profile.interest.support)
    return Wrapper(normal, in_range, method="wald", notes=options.notes)


def _wald_scores(profile: Profile, psi: Array, options: Options) -> Array:
    return (psi - profile.estimate) / profile.se


def _root(profile: Profile, options: Options) -> Distribution:
    return Curve(profile, method="r", notes=options.notes)


def _root_scores(profile: Profile, psi: Array, options: Options) -> Array:
    return -profile.shared(psi).r


def _rstar(profile: Profile, options: Options) -> Distribution:
    require_regular(profile, "r*")
    return Curve(profile, corrected(frequentist), method="rstar", notes=options.notes)


def _rstar_scores(profile: Profile, psi: Array, options: Options) -> Array:
    return -corrections(profile, profile.shared(psi), [frequentist]).sum(axis=0)


def _accurate(profile: Profile, options: Options) -> Mask:
    """Whether r* exists, is clear of every bound, and makes only a modest correction."""
    model, accurate = profile.model, np.zeros(len(profile.estimate), dtype=bool)
    if model.has_phi and (rows := np.flatnonzero(profile.regular)).size:
        copies, point = profile.beside(rows, np.array([-2.0, 2.0]))
        r, whole, part = quotients(copies, point, [frequentist, nuisance]).reshape(3, -1, 2)
        (low, high), psi = profile.interest.support, point.psi.reshape(-1, 2)
        modest = (np.abs(part) < MAX_NUISANCE) & (np.abs(whole - part) < MAX_INFORMATION)
        modest &= (low < psi) & (psi < high)
        steady = np.abs((whole * np.sign(r)).mean(axis=1)) < MAX_WIDENING
        clear = ~model.near_bound(profile.mle.take(rows), pick(profile.y, rows))
        accurate[rows] = modest.all(axis=1) & steady & clear
    for rows, remaining in profile.remaining:
        accurate[rows] = _accurate(remaining, options)
    return accurate


WALD = Method("wald", _wald, _wald_scores)
ROOT = Method("r", _root, _root_scores)
RSTAR = Method("rstar", _rstar, _rstar_scores, suits=_accurate)
