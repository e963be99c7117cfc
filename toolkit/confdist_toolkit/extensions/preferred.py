"""A default with one more candidate, which a model puts ahead of the library's."""

from dataclasses import replace
from functools import partial

import numpy as np

from confdist._numerics.arrays import Array, pick
from confdist.core.distribution import Distribution
from confdist.likelihood.profile import Profile
from confdist.methods import Method, Options
from confdist.methods.default import DEFAULT


def preferring(method: Method) -> Method:
    """`method` for the data sets that it `suits`, and the library's default for the others."""
    return replace(DEFAULT, make=partial(_make, method), score=partial(_scores, method))


def _make(method: Method, profile: Profile, options: Options) -> Distribution:
    return (method if method.suits(profile, options)[0] else DEFAULT).make(profile, options)


def _scores(method: Method, profile: Profile, psi: Array, options: Options) -> Array:
    if not (suited := method.suits(profile, options)).any():
        return DEFAULT.score(profile, psi, options)
    found = method.score(profile, psi, options)
    if (rows := np.flatnonzero(~suited)).size:
        found[rows] = DEFAULT.score(profile.take(rows), pick(psi, rows), options)
    return found
