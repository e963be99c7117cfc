"""Samples as they were written down, before subtraction rounded equal differences apart."""

import numpy as np
from numpy.typing import ArrayLike

from confdist._numerics.arrays import Array
from confdist.checks import check_sample

#: Numbers with no more significant digits than this were typed, not computed.
_TYPED_DIGITS = 14
#: Values are moved to a decimal place only if all miss it by less than this share of its unit.
_NEAR = 1e-3
#: Relative differences below this are what a few operations on floats leave behind.
_RESIDUE = 1e-12


def varied_sample(sample: ArrayLike) -> tuple[Array, list[str]]:
    """A sample's complete values with their ties restored, and a note on any that are missing.

    >>> varied_sample([72.1 - 71.9, 70.9 - 70.7, 69.2 - 69.3])[0].tolist()
    [0.2, 0.2, -0.1]
    """
    values, notes = check_sample(sample)
    if values.any():
        values = _as_written(values)
    if np.ptp(values) == 0:
        raise ValueError("sample has no variation beyond rounding error. Check the column.")
    return values, notes


@np.errstate(all="ignore")
def _as_written(values: Array) -> Array:
    size = np.abs(values).max()
    first = -int(np.floor(np.log10(size)))
    if (values.round(first + _TYPED_DIGITS - 1) == values).all():
        return values
    # A difference is a multiple of its operands' last bit, so its own lowest bit bounds its error.
    mantissa, exponent = np.frexp(values)
    bits = np.ldexp(mantissa, 53).astype(np.int64)
    error = 4 * np.ldexp((bits & -bits).astype(float), exponent - 53)
    for place in range(first, first + 10):
        rounded = values.round(place)
        if (np.abs(rounded - values) <= np.minimum(error, _NEAR * 0.1**place)).all():
            return rounded
    # Rescaled differences are not decimals, but equal magnitudes still lie within a residue.
    order = np.argsort(np.abs(values))
    sizes = np.abs(values)[order]
    allowed = _RESIDUE * np.minimum(100 * sizes[1:], 1e4 * np.ptp(values))
    apart = (np.diff(sizes) > allowed) & (np.ptp(values) > _RESIDUE * size)
    sizes = np.maximum.accumulate(sizes * np.append(True, apart))
    return np.sign(values) * sizes[np.argsort(order)]
