"""Links, each an increasing map from the linear predictor η to the mean of one trial."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from confdist._numerics.arrays import Array
from confdist_toolkit._numerics.special_functions import LOG_ROOT_2PI


@dataclass(frozen=True)
class LinkFunction:
    """`forward` takes η to the mean, and `log_slope` is log ∂mean/∂η."""

    name: str
    forward: Callable[[Array], Array]
    inverse: Callable[[Array], Array]
    log_slope: Callable[[Array], Array]
    #: Users' coefficients are those of `sign` times η.
    sign: int = 1

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle by name, which lambdas need."""
        return _named, (self.name,)


def _named(name: str) -> LinkFunction:
    return LINKS[name]


LINKS = {
    link.name: link
    for link in (
        LinkFunction("logit", special.expit, special.logit, lambda x: 2 * special.log_expit(x) - x),
        LinkFunction("probit", special.ndtr, special.ndtri, lambda x: -(x**2) / 2 - LOG_ROOT_2PI),
        LinkFunction(
            "cloglog",
            lambda x: -np.expm1(-np.exp(x)),
            lambda p: np.log(-np.log1p(-p)),
            lambda x: x - np.exp(x),
        ),
        LinkFunction("log", np.exp, np.log, np.positive),
        LinkFunction("identity", np.positive, np.positive, np.zeros_like),
        LinkFunction(
            "inverse", lambda x: -1 / x, lambda m: -1 / m, lambda x: -2 * np.log(-x), sign=-1
        ),
    )
}
