"""A user's sample, without its missing values and with its ties restored.

72.1 − 71.9 and 70.9 − 70.7 are equal on paper, but not as floats. A rank test would tell them
apart, and a t test would divide by their rounding error.
"""

import numpy as np
from numpy.typing import ArrayLike

from confdist._numerics.arrays import Array, quietly
from confdist.inputs.checks import check_finite, check_numbers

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
    values = check_finite("sample", given[~missing])
    if len(values) < 2:
        raise ValueError(f"sample needs at least 2 complete observations, and has {len(values)}.")
    note = f"Missing values: {missing.sum()} of {len(given)} observations left out."
    return values, [note] if missing.any() else []


def varied_sample(sample: ArrayLike) -> tuple[Array, list[str]]:
    """A sample's complete values with their ties restored, and a note on any that are missing.

    >>> varied_sample([72.1 - 71.9, 70.9 - 70.7, 69.2 - 69.3])[0].tolist()
    [0.2, 0.2, -0.1]
    """
    values, notes = complete_sample(sample)
    values = _as_written(values)
    if values.min() == values.max():
        raise ValueError("sample has no variation beyond rounding error. Check the column.")
    return values, notes


@quietly
def _as_written(values: Array) -> Array:
    """The values, moved to the short decimals that they miss only by rounding error."""
    size = np.abs(values).max() or 1
    first = -int(np.floor(np.log10(size)))
    if (values.round(first + _TYPED_DIGITS - 1) == values).all():
        return values
    # A difference is a multiple of its operands' last bit, so its lowest bit bounds its error.
    bits = (values / np.spacing(values)).astype(np.int64)
    errors = 4 * (bits & -bits) * np.spacing(np.abs(values))
    # Most computed values fail even at the finest place, which spares them the search.
    if (np.abs(values.round(first + _DIGITS - 1) - values) <= errors).all():
        for place in range(first, first + _DIGITS):
            if (np.abs(values.round(place) - values) <= errors.clip(0, _NEAR * 0.1**place)).all():
                return values.round(place)
    # Rescaled differences are not decimals, but equal magnitudes still lie close together.
    order, width = np.argsort(np.abs(values)), np.ptp(values)
    sizes = np.abs(values)[order]
    allowed = _CANCELLING * _RESIDUE * np.minimum(sizes[1:], _CANCELLING * width)
    apart = (np.diff(sizes) > allowed) & (width > _RESIDUE * size)
    sizes = np.maximum.accumulate(sizes * np.append(True, apart))
    return np.sign(values) * sizes[np.argsort(order)]
