"""Tables and text that show a fit."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

import numpy as np

from confdist._numerics.arrays import Array
from confdist.interval import format_number
from confdist.likelihood import priors
from confdist.likelihood.curve import Curve
from confdist.likelihood.derived import Wald
from confdist.likelihood.failures import BreakdownError
from confdist.likelihood.rstar import Profile, frequentist, nuisance

if TYPE_CHECKING:
    import pandas as pd

_SUMMARY = [
    *["estimate", "se", "wald_low", "wald_high", "r_low", "r_high", "rstar_low", "rstar_high"],
    *["nuisance", "information"],
]


def profile_table(curve: Curve, psi: Array) -> pd.DataFrame:
    import pandas as pd

    terms = [frequentist, nuisance, priors.flat]
    r, whole, part, flat = curve.path.profile.corrections(curve.constrained(psi), terms)
    columns = {
        "r": r,
        "rstar": r + whole,
        "nuisance": part,
        "information": whole - part,
        "rstar_flat": r + flat,
        "profile": -(r**2) / 2,
        "modified": -(r**2) / 2 - r * part,
        "log_matching_prior": r * (flat - whole),
    }
    return pd.DataFrame(columns, pd.Index(psi, name=curve.name))


def estimates_table(curve: Curve, psi: Array) -> pd.DataFrame:
    import pandas as pd

    coordinates = curve.path.profile.model.coordinates
    values = coordinates.values(curve.constrained(psi).optimum.theta)
    return pd.DataFrame(values, pd.Index(psi, name=curve.name), list(coordinates.names))


def summary_table(
    estimates: Mapping[str, float], profiles: Iterable[Profile], level: float
) -> pd.DataFrame:
    import pandas as pd

    rows = np.array([_summary_row(profile, level) for profile in profiles])
    rows[:, 0] = list(estimates.values())
    return pd.DataFrame(rows, pd.Index(estimates, name="parameter"), _SUMMARY)


def _summary_row(profile: Profile, level: float) -> Array:
    row = np.full(len(_SUMMARY), np.nan)
    first_order = Curve(profile, [], method="r")
    row[4:6] = first_order.interval(level)
    if not profile.regular[0]:
        return row
    row[1] = profile.se[0]
    row[2:4] = Wald(profile.estimate[0], profile.se[0], profile.interest).interval(level)
    with suppress(BreakdownError):
        row[6:8] = Curve(profile, [frequentist], method="rstar").interval(level)
    ends = np.array([end for end in row[4:6] if end not in profile.interest.support])
    if ends.size:
        _, whole, part = profile.corrections(first_order.constrained(ends), [frequentist, nuisance])
        row[8:] = [max(values, key=abs) for values in (part, whole - part)]
    return row


def as_text(
    title: str, estimates: Mapping[str, float], errors: Mapping[str, float], notes: Sequence[str]
) -> str:
    width = max(map(len, estimates))
    lines = [f"{'':<{width}}{'estimate':>12}{'SE':>12}"]
    for name, value in estimates.items():
        error = "" if np.isnan(errors[name]) else format_number(errors[name])
        shown = "any" if np.isnan(value) else format_number(value, 4 * errors[name])
        lines.append(f"{name:<{width}} {shown:>11} {error:>11}")
    return "\n  ".join([title[0].upper() + title[1:], *lines, *notes])
