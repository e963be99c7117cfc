"""The table behind `Fit.summary`: every parameter's interval by several methods."""

from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from confdist.core.interval import REAL_LINE
from confdist.display.formatting import Table, method_label, percent
from confdist.display.summaries import SummaryFrame
from confdist.fits.fit import Fit, format_estimate
from confdist.inputs.checks import check_flag, check_level
from confdist.likelihood.rstar import corrections, frequentist, nuisance
from confdist.likelihood.working import BreakdownError
from confdist.methods import Options
from confdist.progress import progress

_COMPARED = ("wald", "r", "rstar")


def summary(fit: Fit, level: float, exponentiate: bool) -> pd.DataFrame:
    """A DataFrame of every method's interval, which displays as a table of the default's."""
    level, exponentiate = check_level(level), check_flag("exponentiate", exponentiate)
    rows, shown, used = [], [], {}
    with progress(len(fit.estimates), "parameter", "summary") as bar:
        for name, estimate in fit.estimates.items():
            used[name], row = _intervals(fit, name, level)
            label, row = name, {"estimate": estimate} | row
            if exponentiate and fit.model.parameter(name).support == REAL_LINE:
                row |= {k: np.exp(row[k]) for k in row if k.endswith(("estimate", "low", "high"))}
                label, row["se"] = f"exp({name})", row["se"] * row["estimate"]
            width = row["high"] - row["low"]
            numbers = [format_estimate(row[key], width) for key in ("estimate", "low", "high")]
            rows.append(row)
            shown.append([label, *numbers, method_label(used[name])])
            bar.update(1)
    header = ["", "estimate", f"{percent(level)} lower", "upper", "method"]
    frame = SummaryFrame(rows, pd.Index(used, name="parameter"))
    frame.attrs["method"] = used
    return frame.showing(Table(fit._display().title, shown, header, fit.notes))


def _intervals(fit: Fit, name: str, level: float) -> tuple[str, dict[str, Any]]:
    """The default's method, and one parameter's row. The methods share one profile's fits."""
    profile, found = fit._profile(name), dict[str, Any]()
    for method in ("default", *_COMPARED):
        with suppress(BreakdownError):
            if method not in found:
                H = fit.methods[method].distribution(profile, Options())
                found[method] = found[H.method] = H, H.interval(level)
    best, (low, high) = found.get("default", found["r"])
    row = {"se": profile.reduced.se[0], "low": low, "high": high}
    for method in _COMPARED:
        row[f"{method}_low"], row[f"{method}_high"] = found.get(method, (None, [np.nan] * 2))[1]
    row["nuisance"] = row["information"] = np.nan
    first_order, interval = found["r"]
    ends = np.array([end for end in interval if end not in profile.interest.support])
    if "rstar" in found and ends.size:
        point = first_order.constrained(ends)
        _, whole, part = corrections(profile.reduced, point, [frequentist, nuisance])
        row["nuisance"], row["information"] = max(part, key=abs), max(whole - part, key=abs)
    return best.method, row
