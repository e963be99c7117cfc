"""Changes of a parameter's scale: a monotone function, with its inverse and its slope."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import expit, logit

from confdist._numerics.arrays import Array, quietly

#: Common rising functions, each with its inverse and its slope.
FORMULAS: dict[Any, tuple[Any, Any]] = {
    np.positive: (np.positive, np.ones_like),
    np.exp: (np.log, np.exp),
    expit: (logit, lambda x: expit(x) * expit(-x)),
    np.tanh: (np.arctanh, lambda x: np.cosh(x) ** -2),
}
#: Scores are taken only at finite points, so an inverse stops here.
_LAST = 1e300


class Change:
    """One of `FORMULAS`, on a `domain`. The toolkit has a subclass for any other function."""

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
        x = FORMULAS[self._function][0](y.clip(*self.range))
        return x.clip(max(self.domain[0], -_LAST), min(self.domain[1], _LAST))

    @quietly
    def stretch(self, x: Array) -> Array:
        """The size of the slope at each x."""
        return FORMULAS[self._function][1](x)
