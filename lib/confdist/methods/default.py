"""The default: r* where it is accurate, and else an exact or simulated distribution."""

from typing import NoReturn

import numpy as np

from confdist._numerics.arrays import Array, Rows, pick
from confdist.core.distribution import Distribution
from confdist.likelihood.profile import Profile
from confdist.likelihood.working import BreakdownError
from confdist.methods.asymptotic import RSTAR
from confdist.methods.record import Method, Options
from confdist.methods.simulated import SIMULATED


def no_exact_law(profile: Profile, *_: object) -> NoReturn:
    raise BreakdownError(
        f"No exact distribution is within reach for {profile.interest.name!r}. "
        'Leave method out, or use "simulated".'
    )


#: Only a model can know an exact law, so one that does has its own version of this method.
EXACT = Method("exact", no_exact_law, no_exact_law)
CANDIDATES = (RSTAR, EXACT, SIMULATED)


def choose(profile: Profile, options: Options) -> Rows:
    """For each data set, the place in `CANDIDATES` of the first method that suits it."""
    accurate = RSTAR.of(profile.model).suits(profile, options)
    exact = accurate if accurate.all() else EXACT.of(profile.model).suits(profile, options)
    return np.select([accurate, exact], [0, 1], 2)


def _make(profile: Profile, options: Options) -> Distribution:
    return CANDIDATES[choose(profile, options)[0]].distribution(profile, options)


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
