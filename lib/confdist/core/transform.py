"""Changes of a parameter's scale: a monotone function, with its inverse and its slope."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import expit, logit

from confdist._numerics.arrays import Array, Mask, quietly
from confdist._numerics.roots import invert
from confdist._numerics.tolerances import LARGEST
from confdist.inputs.pickling import Portable

#: Common rising functions, each with its inverse and its slope.
FORMULAS: dict[Any, tuple[Any, Any]] = {
    np.positive: (np.positive, np.ones_like),
    np.exp: (np.log, np.exp),
    expit: (logit, lambda x: expit(x) * expit(-x)),
    np.tanh: (np.arctanh, lambda x: np.cosh(x) ** -2),
}
#: The function may turn or be undefined where less mass than this lies, as log is below 0.
_NEGLIGIBLE_MASS = 1e-6
#: Where the function is checked, in scales from the middle: closely nearby, then out to overflow.
_DISTANCES = np.concatenate([np.linspace(0.05, 10, 200), np.geomspace(11, LARGEST, 1500)])
#: The relative step at which a central difference loses as much to rounding as to curvature.
_STEP = 1e-5
#: That step is relative to a length of at least this share of |x|, or of the scale beside a bound.
_LEAST = 1e-3


class Change:
    """One of `FORMULAS`, on a `domain`."""

    sign = 1

    def __init__(self, function: Callable[[Any], Any], domain: tuple[float, float]) -> None:
        self._function, self.domain = function, domain
        self.range = tuple(sorted(self.forward(np.array(domain))))

    @quietly
    def forward(self, x: Array) -> Array:
        """The function, held constant beyond its domain."""
        return self._function(x.clip(*self.domain))

    @quietly
    def inverse(self, y: Array) -> Array:
        """The x that the function maps to each y, or else the nearer end of the domain."""
        # Scores are taken only at finite points.
        x = FORMULAS[self._function][0](y.clip(*self.range))
        return x.clip(max(self.domain[0], -LARGEST), min(self.domain[1], LARGEST))

    @quietly
    def stretch(self, x: Array) -> Array:
        """The size of the slope at each x."""
        return FORMULAS[self._function][1](x)


class Monotone(Portable, Change):
    """Any other function, on its `domain`: the stretch around H's median where it is monotone."""

    @quietly
    def __init__(self, function: Callable[[Any], Any], H: Any) -> None:
        self._function, self._scale = function, H.scale
        middle = median if np.isfinite(median := H.median()) else H.center
        offsets = H.scale * _DISTANCES
        x = np.concatenate([middle - offsets, middle + offsets, [middle, 0], H.support])
        x, self.domain = np.unique(x.clip(*H.support)), H.support
        y, start = self.forward(x), int(np.searchsorted(x, middle))
        self.sign = 1 if y[min(start + 1, len(x) - 1)] > y[max(start - 1, 0)] else -1
        breaks = np.flatnonzero(~(self.sign * y[1:] >= self.sign * y[:-1]))
        first = breaks[breaks < start].max(initial=-1) + 1
        last = breaks[breaks >= start].min(initial=len(x) - 1)
        super().__init__(function, (x[first], x[last]))
        # A function that has levelled off may go on to overflow, which loses nothing.
        lost = H.cdf(x[first]) if first > 0 and not _overflows(y[first + 1 :: -1]) else 0
        lost += H.sf(x[last]) if last < len(x) - 1 and not _overflows(y[last - 1 :]) else 0
        if lost > _NEGLIGIBLE_MASS or not self.range[0] < self.range[1]:
            raise ValueError(
                f"function must be defined and strictly monotone wherever {H.name} has mass, "
                f"but is so only from {x[first]:.4g} to {x[last]:.4g}. Choose another function."
            )
        kept = np.isfinite(x) & (x >= x[first]) & (x <= x[last])
        self._table = x[kept], self.sign * y[kept]

    def forward(self, x: Array) -> Array:
        try:
            return np.asarray(super().forward(x), dtype=float).reshape(x.shape)
        except (TypeError, ValueError) as error:
            raise ValueError(
                f"function must map an array to an array of its shape, as np.exp does ({error})."
            ) from error

    @quietly
    def inverse(self, y: Array) -> Array:
        return invert(lambda x: self.sign * self.forward(x), *self._table, self.sign * y, ftol=0)

    @quietly
    def stretch(self, x: Array) -> Array:
        """A central difference, with a step that shrinks towards the ends of the domain."""
        room = np.minimum(x - self.domain[0], self.domain[1] - x)
        slope, lost = self._difference(x, np.minimum(room, self._scale))
        if lost.any():  # Very near an end, the step is so short that rounding hides the change.
            slope[lost] = self._difference(x[lost], _LEAST * self._scale)[0]
        return slope

    def _difference(self, x: Array, length: Array | float) -> tuple[Array, Mask]:
        step = _STEP * np.maximum(length, _LEAST * np.abs(x))
        points = np.clip(x + np.outer([-1, 1], step), *self.domain)
        before, after = self.forward(points.ravel()).reshape(2, -1)
        rise = np.abs(after - before)
        return rise / (points[1] - points[0]), rise <= _STEP**2 * np.abs(after)


def _overflows(y: Array) -> bool:
    """Whether two equal values are followed by NaN."""
    return len(y) > 2 and bool(y[0] == y[1] and np.isnan(y[2]))
