"""Changes of a parameter's scale: a monotone function, with its inverse and its slope."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import expit, logit

from confdist._numerics.arrays import Array, Mask
from confdist._numerics.roots import invert
from confdist.inputs.pickling import Portable

#: Where the function is checked, in scales from the middle: closely nearby, then out to overflow.
_DISTANCES = np.concatenate([np.linspace(0.05, 10, 200), np.geomspace(11, 1e300, 1500)])
#: The relative step at which a central difference loses as much to rounding as to curvature.
_STEP = 1e-5
#: That step is relative to a length of at least this share of |x|, or of the scale beside a bound.
_LEAST = 1e-3
#: Common functions whose inverses need no search.
_INVERSES = [(np.exp, np.log), (expit, logit), (np.tanh, np.arctanh)]


class Identity:
    """No change of scale."""

    sign = 1

    def forward(self, x: Array) -> Array:
        """The new value of each x."""
        return x

    def inverse(self, y: Array) -> Array:
        """The x behind each new value."""
        return y

    def stretch(self, x: Array) -> Array:
        """The size of the slope at each x."""
        return np.ones(x.shape)


class Monotone(Portable, Identity):
    """A user's function, on the `domain` around `middle` where it is strictly monotone.

    `cut_short` says for each end whether the function turns or is undefined beyond it.
    """

    def __init__(
        self,
        function: Callable[[Any], Any],
        middle: float,
        scale: float,
        support: tuple[float, float],
    ) -> None:
        self._function, self._scale = function, scale
        with np.errstate(over="ignore"):
            offsets = scale * _DISTANCES
        x = np.concatenate([middle - offsets, middle + offsets, [middle, 0], support])
        x = np.unique(x.clip(*support))
        y, start = self._apply(x), int(np.searchsorted(x, middle))
        self.sign = 1 if y[min(start + 1, len(x) - 1)] > y[max(start - 1, 0)] else -1
        breaks = np.flatnonzero(~(self.sign * y[1:] >= self.sign * y[:-1]))
        first = breaks[breaks < start].max(initial=-1) + 1
        last = breaks[breaks >= start].min(initial=len(x) - 1)
        self._x, self._rising = x[first : last + 1], self.sign * y[first : last + 1]
        self.domain = (x[first], x[last])
        self.range = (min(y[first], y[last]), max(y[first], y[last]))
        # A function that has levelled off may go on to overflow, which loses nothing.
        self.cut_short = (
            first > 0 and not _overflows(y[first + 1 :: -1]),
            last < len(x) - 1 and not _overflows(y[last - 1 :]),
        )

    def forward(self, x: Array) -> Array:
        """The function, held constant beyond its domain."""
        return self._apply(x.clip(*self.domain))

    def inverse(self, y: Array) -> Array:
        """The x that the function maps to each y, or else the nearer end of the domain."""
        finite = np.isfinite(self._x)
        x, rising, targets = self._x[finite], self._rising[finite], self.sign * y
        for function, inverse in _INVERSES:
            if function is self._function:
                with np.errstate(divide="ignore"):
                    return inverse(y.clip(*self.range)).clip(x[0], x[-1])
        with np.errstate(invalid="ignore"):
            return invert(lambda x: self.sign * self._apply(x), x, rising, targets, ftol=0)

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
        before, after = self._apply(points.ravel()).reshape(2, -1)
        with np.errstate(all="ignore"):
            rise = np.abs(after - before)
            return rise / (points[1] - points[0]), rise <= _STEP**2 * np.abs(after)

    def _apply(self, x: Array) -> Array:
        try:
            with np.errstate(all="ignore"):
                return np.asarray(self._function(x), dtype=float).reshape(x.shape)
        except (TypeError, ValueError) as error:
            raise ValueError(
                f"function must map an array to an array of its shape, as np.exp does ({error})."
            ) from error


def _overflows(y: Array) -> bool:
    """Whether two equal values are followed by NaN."""
    return len(y) > 2 and bool(y[0] == y[1] and np.isnan(y[2]))
