"""A user's sample, without its missing values and with its ties restored.

72.1 − 71.9 and 70.9 − 70.7 are equal on paper, but not as floats. A rank test would tell them
apart, and a t test would divide by their rounding error.
"""

import math

import numpy as np
from numpy.typing import ArrayLike

from confdist._numerics.arrays import Array, quietly
from confdist.inputs.checks import check_numbers

#: Numbers with no more significant digits than this were typed, not computed.
_TYPED_DIGITS = 14
#: Differences are looked for among decimals of up to this many digits.
_DIGITS = 10
#: Values are moved to a decimal place only if all miss it by less than this share of its unit.
_NEAR = 1e-3
#: Relative differences below this are what a few operations on floats leave behind.
_RESIDUE = 1e-12
#: Subtraction may magnify that residue by this factor, in a sample that also really varies.
_CANCELLING = 100


def complete_sample(sample: ArrayLike, *, columns: bool = False) -> tuple[Array, list[str]]:
    """A sample's complete rows, which may have several `columns`, and a note on the others."""
    given = np.atleast_1d(check_numbers("sample", sample))
    if given.ndim > 1 + columns:
        raise ValueError(f"sample must be a flat list, not of shape {given.shape}.")
    missing = np.isnan(given).any(axis=tuple(range(1, given.ndim)))
    if len(given) and missing.all():
        raise ValueError("There are no complete observations. sample lacks values.")
    if np.isinf(values := given[~missing]).any():
        raise ValueError("sample has an infinite value. Correct or remove it.")
    if len(values) < 2:
        raise ValueError(f"sample needs at least 2 observations, and has {len(values)}.")
    note = f"Missing values: {missing.sum()} of {len(given)} observations left out."
    return values, [note] if missing.any() else []


def varied_sample(sample: ArrayLike) -> tuple[Array, list[str]]:
    """A sample's complete values with their ties restored, and a note on any that are missing.

    >>> varied_sample([72.1 - 71.9, 70.9 - 70.7, 69.2 - 69.3])[0].tolist()
    [0.2, 0.2, -0.1]
    """
    values, notes = complete_sample(sample)
    if size := float(np.abs(values).max()):
        values = _as_written(values, size)
    if values.min() == values.max():
        raise ValueError("sample has no variation beyond rounding error. Check the column.")
    return values, notes


def _error(value: float) -> float:
    """A difference is a multiple of its operands' last bit, so its lowest bit bounds its error."""
    top, bottom = value.as_integer_ratio()
    return 4.0 * ((top & -top) / bottom)


@quietly
def _as_written(values: Array, size: float) -> Array:
    """The values, moved to the short decimals that they miss only by rounding error."""
    first = -math.floor(math.log10(size))
    if (values.round(first + _TYPED_DIGITS - 1) == values).all():
        return values
    for place in range(first, first + _DIGITS):
        rounded = values.round(place)
        moves = np.abs(rounded - values)
        if moves.max() * np.power(10.0, place) <= _NEAR and all(
            move <= _error(value) for move, value in zip(moves, values, strict=True)
        ):
            return rounded
    # Rescaled differences are not decimals, but equal magnitudes still lie close together.
    order, width = np.argsort(np.abs(values)), np.ptp(values)
    sizes = np.abs(values)[order]
    allowed = _CANCELLING * _RESIDUE * np.minimum(sizes[1:], _CANCELLING * width)
    apart = (np.diff(sizes) > allowed) & (width > _RESIDUE * size)
    sizes = np.maximum.accumulate(sizes * np.append(True, apart))
    return np.sign(values) * sizes[np.argsort(order)]
