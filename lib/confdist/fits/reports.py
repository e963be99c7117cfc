"""Tables that show a fit."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np

from confdist._numerics.arrays import Array
from confdist.core.interval import format_number
from confdist.display.formatting import Table, method_label, percent
from confdist.likelihood.curve import Curve
from confdist.likelihood.profile import Point, Profile
from confdist.likelihood.rstar import bayesian, corrections, frequentist, nuisance
from confdist.likelihood.working import BreakdownError
from confdist.methods import Method, Options
from confdist.progress import progress

if TYPE_CHECKING:
    import pandas as pd

_COMPARED = ("wald", "r", "rstar")


def profile_table(profile: Profile, psi: Array) -> pd.DataFrame:
    import pandas as pd

    flat_prior = bayesian(lambda _, fits: profile.model.coordinates.log_jacobian(fits.theta))
    terms = [frequentist, nuisance, flat_prior]
    r, whole, part, flat = corrections(profile, _constrained(profile, psi), terms)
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
    return pd.DataFrame(columns, pd.Index(psi, name=profile.interest.name))


def estimates_table(profile: Profile, psi: Array) -> pd.DataFrame:
    import pandas as pd

    coordinates, index = profile.model.coordinates, pd.Index(psi, name=profile.interest.name)
    values = coordinates.values(_constrained(profile, psi).optimum.theta)
    return pd.DataFrame(values, index, list(coordinates.names))


def _constrained(profile: Profile, psi: Array) -> Point:
    point = Curve(profile, method="r").constrained(psi)
    if np.isnan(point.r).any():
        raise ValueError(
            f"The likelihood could not be maximised with {profile.interest.name} held at "
            f"{psi[np.isnan(point.r)][0]:.6g}. Check that the model can have that value."
        )
    return point


def summary_table(
    title: str,
    estimates: Mapping[str, float],
    profile_of: Callable[[str], Profile],
    methods: Mapping[str, Method],
    level: float,
    exponentiated: Sequence[str],
    notes: Sequence[str],
) -> pd.DataFrame:
    """A DataFrame of every method's interval, which displays as a table of the default's."""
    import pandas as pd

    from confdist.display.summaries import SummaryFrame

    rows, used = [], {}
    with progress(len(estimates), "parameter", "summary") as bar:
        for name, estimate in estimates.items():
            used[name], row = _summary_row(profile_of(name), methods, level)
            row = {"estimate": estimate} | row
            if name in exponentiated:
                row |= {k: np.exp(row[k]) for k in row if k.endswith(("estimate", "low", "high"))}
                row["se"] *= row["estimate"]
            rows.append(row)
            bar.update(1)
    shown = []
    for name, row in zip(estimates, rows, strict=True):
        label, width = f"exp({name})" if name in exponentiated else name, row["high"] - row["low"]
        numbers = [_number(row[key], width) for key in ("estimate", "low", "high")]
        shown.append([label, *numbers, method_label(used[name])])
    header = ["", "estimate", f"{percent(level)} lower", "upper", "method"]
    frame = SummaryFrame(rows, pd.Index(estimates, name="parameter"))
    frame.attrs["method"] = used
    return frame.showing(Table(title, shown, header, notes))


def _summary_row(
    profile: Profile, methods: Mapping[str, Method], level: float
) -> tuple[str, dict[str, Any]]:
    found: dict[str, Any] = {}
    for name in ("default", *_COMPARED):
        with suppress(BreakdownError):
            if name not in found:
                H = methods[name].distribution(profile, Options())
                found[name] = found[H.method] = H, H.interval(level)
    best, (low, high) = found.get("default", found["r"])
    row = {"se": profile.reduced.se[0], "low": low, "high": high}
    for name in _COMPARED:
        row[f"{name}_low"], row[f"{name}_high"] = found.get(name, (None, (np.nan, np.nan)))[1]
    row["nuisance"] = row["information"] = np.nan
    first_order, interval = found["r"]
    ends = np.array([end for end in interval if end not in profile.interest.support])
    if "rstar" in found and ends.size:
        point = first_order.constrained(ends)
        _, whole, part = corrections(profile.reduced, point, [frequentist, nuisance])
        row["nuisance"], row["information"] = max(part, key=abs), max(whole - part, key=abs)
    return best.method, row


def coverage_table(
    errors: pd.DataFrame, replicates: int, level: float, notes: Sequence[str]
) -> pd.DataFrame:
    """The same numbers, displayed with what the reader should know of the model they assume."""
    from confdist.display.summaries import SummaryFrame

    sides, rows = ["left", "center", "right"], []
    for name, row in errors.iterrows():
        shares = [f"{row[side]:.2%} ± {row[f'{side}_se']:.2%}" for side in sides]
        rows.append([method_label(name), *shares, f"{row.failed:,.0f}"])
    title = f"Coverage of {percent(level)} intervals, in {replicates:,} data sets from the model"
    return SummaryFrame(errors).showing(Table(title, rows, ["", *sides, "failed"], notes))


def estimates_display(
    title: str, estimates: Mapping[str, float], errors: Mapping[str, float], notes: Sequence[str]
) -> Table:
    rows = [
        [
            name,
            _number(value, 4 * errors[name]),
            "" if np.isnan(errors[name]) else _number(errors[name]),
        ]
        for name, value in estimates.items()
    ]
    return Table(title, rows, ["", "estimate", "SE"], notes)


def _number(value: float, width: float = np.inf) -> str:
    """Separation can leave an estimate free to take any value."""
    return "any" if np.isnan(value) else format_number(value, width)
