"""How the engine fails: with NaN and statuses inside, and a clear error at the surface."""

from collections.abc import Callable
from functools import wraps
from typing import ParamSpec, TypeVar

import numpy as np

_P = ParamSpec("_P")
_T = TypeVar("_T")

#: Beyond this score a tail is under 1e-15, and a fit that fails there no longer matters.
NEGLIGIBLE = 8.0


class BreakdownError(ValueError):
    """A method does not exist for these data."""


def quietly(function: Callable[_P, _T]) -> Callable[_P, _T]:
    """Silence floating-point warnings, since the engine looks for NaN itself."""

    @wraps(function)
    def quiet(*args: _P.args, **kwargs: _P.kwargs) -> _T:
        with np.errstate(all="ignore"):
            return function(*args, **kwargs)

    return quiet
