"""A distribution's mode, and the table that shows it beside the other estimates."""

from typing import Any

import numpy as np

from confdist._numerics.arrays import Function
from confdist._numerics.moments import grid_search
from confdist.core.interval import format_number

#: The mode is sought among these scores, and only if need be among these further out.
_CENTRAL, _OUTER = np.linspace(-2, 2, 21), np.linspace(2, 6, 9)


def mode(density: Function, quantile: Function) -> float:
    """The density's peak, or an end of the support that holds more than half of the mass.

    A bounded prior gives a combination a spike at the bound that may hold almost no mass. So the
    search leaves the central 95% only if the density is highest at its edge.
    """
    x = quantile(_CENTRAL)
    median = x[len(x) // 2]
    if median in (x[0], x[-1]) and median in quantile(_OUTER[-1] * np.array([-1, 1])):
        return float(median)
    x = np.unique(x[np.isfinite(x)])
    best = int(np.argmax(density(x)))
    if best in (0, len(x) - 1):
        x = np.append(x, quantile(_OUTER * (1 if best else -1)))
    return grid_search(density, x)


def summary(H: Any, level: float) -> Any:
    """See `Distribution.summary`."""
    from confdist.display.summaries import Summary  # pandas is slow to load

    low, high = H.interval(level)
    values = {"median": H.median(), "mean": H.mean(), "std": H.std(), "mode": H.mode()}
    extra = [
        (label, "none" if np.isnan(values[key]) else format_number(values[key], high - low))
        for label, key in [("mean", "mean"), ("SD", "std"), ("mode", "mode")]
    ]
    values |= {"low": low, "high": high, "level": level}
    return Summary(values, name=H.name).showing(H._table(level, extra))
