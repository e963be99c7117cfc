"""The distribution of a monotone function of a parameter."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from confdist._numerics.arrays import Array
from confdist._numerics.roots import find_roots
from confdist.distribution import Distribution, Interval

_DISTANCES = np.concatenate([np.linspace(0.05, 10, 200), np.geomspace(11, 1e300, 1500)])
# The function may turn or be undefined where less mass than this lies, as log is below 0.
_NEGLIGIBLE_MASS = 1e-6


class Transformed(Distribution):
    """The result of `Distribution.transform`. Limits map exactly, and the inverse is a root."""

    def __init__(
        self, base: Distribution, function: Callable[[Any], Any], name: str | None
    ) -> None:
        self._base, self._function, self.tolerance = base, function, base.tolerance
        self.spread_df = base.spread_df
        median = base.median()
        middle = median if np.isfinite(median) else base.center
        self._x, y, self._sign = self._monotone_stretch(middle)
        self._rising = self._sign * y
        left, center, right = self._map(middle + base.scale * np.array([-0.1, 0, 0.1]))
        widths = np.abs([center - left, right - center]) if np.isfinite(center) else np.ones(1)
        label = getattr(function, "__name__", "")
        super().__init__(
            method=base.method,
            center=np.nan_to_num(center, posinf=0, neginf=0),
            scale=10 * max(widths[np.isfinite(widths)], default=0) or 1.0,
            support=(y.min(), y.max()),
            name=name or f"{label if label.isidentifier() else 'g'}({base.name})",
        )
        self.notes = base.notes  # Shared, because a source may add to them as it is explored.

    def confidence_set(self, level: float = 0.95) -> list[Interval]:
        """The image of the parameter's own confidence set."""
        ends = self._map(np.ravel(self._base.confidence_set(level)))[:: self._sign]
        return [Interval(low, high, self.support) for low, high in ends.reshape(-1, 2)]

    def median(self) -> float:
        """The image of the parameter's own median."""
        return float(self._map(np.array([self._base.median()]))[0])

    def _score(self, x: Array) -> Array:
        base, original = self._base, self._invert(x)
        return base.score(original) if self._sign > 0 else -base._score_below(original)

    def _score_below(self, x: Array) -> Array:
        base, original = self._base, self._invert(x)
        z = base._score_below(original) if self._sign > 0 else -base.score(original)
        return np.select([x <= self.support[0], x > self.support[1]], [-np.inf, np.inf], z)

    def _quantile(self, z: Array) -> Array:
        return self._map(self._base._quantile(self._sign * z))

    def _slope(self, x: Array) -> Array:
        original, scale = self._invert(x), self._base.scale
        room = np.minimum(original - self._x[0], self._x[-1] - original)
        step = 1e-5 * np.maximum(room.clip(1e-6 * scale, scale), 1e-3 * np.abs(original))
        points = np.clip(original + np.outer([-1, 1], step), self._x[0], self._x[-1])
        before, after = self._map(points.ravel()).reshape(2, -1)
        with np.errstate(all="ignore"):
            slope = self._base._slope(original) * (points[1] - points[0]) / np.abs(after - before)
        return np.where(np.isfinite(slope), slope, 0.0)

    @cached_property
    def _smoothed(self) -> Distribution:
        return self._with_base(self._base._smoothed)

    @cached_property
    def _for_combining(self) -> Distribution:
        return self._with_base(self._base._for_combining)

    def _with_base(self, base: Distribution) -> Distribution:
        return self if base is self._base else Transformed(base, self._function, self.name)

    def _apply(self, x: Array) -> Array:
        try:
            with np.errstate(all="ignore"):
                return np.asarray(self._function(x), dtype=float).reshape(x.shape)
        except (TypeError, ValueError) as error:
            raise ValueError(
                f"function must map an array to an array of its shape, as np.exp does ({error})."
            ) from error

    def _map(self, x: Array) -> Array:
        return self._apply(x.clip(self._x[0], self._x[-1]))

    def _invert(self, y: Array) -> Array:
        finite = np.isfinite(self._x)
        x, rising, targets = self._x[finite], self._rising[finite], self._sign * y
        above = np.searchsorted(rising, targets).clip(1, len(x) - 1)
        with np.errstate(invalid="ignore"):
            gaps = rising[above - 1] - targets, rising[above] - targets
        return find_roots(
            lambda points, rows: self._sign * self._apply(points) - targets[rows],
            x[above - 1],
            x[above],
            *gaps,
            ftol=0,
        )

    def _monotone_stretch(self, middle: float) -> tuple[Array, Array, int]:
        """Tabulate the function as far from the middle as it is monotone, with its direction."""
        base = self._base
        with np.errstate(over="ignore"):
            offsets = base.scale * _DISTANCES
        x = np.concatenate([middle - offsets, middle + offsets, [middle, 0], base.support])
        x = np.unique(x.clip(*base.support))
        y, start = self._apply(x), int(np.searchsorted(x, middle))
        sign = 1 if y[min(start + 1, len(x) - 1)] > y[max(start - 1, 0)] else -1
        breaks = np.flatnonzero(~(sign * y[1:] >= sign * y[:-1]))
        first = breaks[breaks < start].max(initial=-1) + 1
        last = breaks[breaks >= start].min(initial=len(x) - 1)
        # A function that has levelled off may go on to overflow, which does no harm.
        below = base.cdf(x[first]) if first > 0 and not _overflows(y[first + 1 :: -1]) else 0
        above = base.sf(x[last]) if last < len(x) - 1 and not _overflows(y[last - 1 :]) else 0
        if below + above > _NEGLIGIBLE_MASS or not sign * y[last] > sign * y[first]:
            raise ValueError(
                f"function must be defined and strictly monotone wherever {base.name} has mass, "
                f"but is so only from {x[first]:.4g} to {x[last]:.4g}. Choose another function."
            )
        return x[first : last + 1], y[first : last + 1], sign


def _overflows(y: Array) -> bool:
    """Whether two equal values are followed by NaN."""
    return len(y) > 2 and bool(y[0] == y[1] and np.isnan(y[2]))
