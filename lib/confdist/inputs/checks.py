"""Turn a user's arguments into clean values, or raise a ValueError with the cause and next step."""

import datetime
import difflib
import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtri

from confdist._numerics.arrays import Array, quietly
from confdist._numerics.tolerances import RESIDUE

_TIMES = (np.datetime64, np.timedelta64, datetime.date, datetime.timedelta)


def check_number(name: str, value: Any) -> float:
    """Return `value` as a finite float."""
    try:
        number = float(value if isinstance(value, int | float) else _floats(value).item())
    except (OverflowError, TypeError, ValueError):
        raise ValueError(f"{name} must be a single number, not {value!r:.60}.") from None
    if not math.isfinite(number):
        raise ValueError(f"{name} must be finite, not {number}.")
    return number


def check_positive(name: str, value: Any) -> float:
    """Return `value` as a finite float above zero."""
    number = check_number(name, value)
    if number <= 0:
        raise ValueError(f"{name} must be above 0, not {number:g}.")
    return number


def check_whole(name: str, value: Any, least: int, most: int) -> int:
    """Return `value` as an integer within these limits. It may be written as 1e5."""
    number = check_number(name, value)
    if number % 1 or not least <= number <= most:
        raise ValueError(f"{name} must be a whole number from {least} to {most:,}, not {value}.")
    return int(number)


def check_flag(name: str, value: Any) -> bool:
    """Return `value` if it is a truth value. Any text, even "no", would count as True."""
    if np.ndim(value) or value not in (True, False, None):
        raise ValueError(f"{name} must be True or False, not {value!r:.60}.")
    return bool(value)


def check_rng(rng: Any) -> np.random.Generator:
    """Return the generator for a seed, a generator or None."""
    try:
        return np.random.default_rng(rng)
    except (TypeError, ValueError):
        raise ValueError(
            f"rng must be a whole number from 0 or a NumPy generator, not {rng!r:.60}."
        ) from None


def check_level(level: float) -> float:
    """Return a confidence level as a float strictly between 0 and 1.

    >>> check_level(90)
    Traceback (most recent call last):
    ValueError: level must lie strictly between 0 and 1, not 90. For 90%, pass 0.9.
    """
    level = check_number("level", level)
    if not 0 < level < 1:
        hint = f" For {level:g}%, pass {level / 100:g}." if 1 < level < 100 else ""
        raise ValueError(f"level must lie strictly between 0 and 1, not {level:g}.{hint}")
    return level


def critical_value(level: float) -> float:
    """The normal score that leaves (1 − level)/2 in each tail."""
    return float(-ndtri((1 - check_level(level)) / 2))


def check_choice(name: str, value: object, choices: Iterable[str]) -> str:
    """Return `value` if it is one of `choices`, else raise with the nearest one.

    >>> check_choice("link", "logti", ["logit", "log"])
    Traceback (most recent call last):
    ValueError: Unknown link 'logti'. Did you mean 'logit'? Choose from 'logit', 'log'.
    """
    choices = list(choices)
    if isinstance(value, str) and value in choices:
        return value
    by_lower_case = {choice.lower(): choice for choice in choices}
    nearest = difflib.get_close_matches(str(value).lower(), by_lower_case, n=1)
    hint = f" Did you mean {by_lower_case[nearest[0]]!r}?" if nearest else ""
    listed = ", ".join(map(repr, choices))
    raise ValueError(f"Unknown {name} {value!r}.{hint} Choose from {listed}.")


def check_numbers(name: str, values: ArrayLike) -> Array:
    """Return a copy of `values` as an array of floats, with NaN for a missing or masked value.

    >>> check_numbers("y", np.ma.masked_equal([4, -999, 5], -999))
    array([ 4., nan,  5.])
    """
    if isinstance(values, list | tuple) and values and hasattr(values[0], "iloc"):
        check_same_index({name: dict(enumerate(values))})
    try:
        return _floats(values)
    except (OverflowError, TypeError, ValueError) as error:
        raise ValueError(f"{name} must hold only numbers ({error}).") from None


def _floats(values: Any) -> Array:
    """NumPy's own conversion drops masks and imaginary parts, and reads NaT as -9e18."""
    if isinstance(values, list | tuple) and not set(map(type, values)) <= {int, float}:
        return np.array([_floats(item) for item in values])
    array = np.asarray(values)
    if isinstance(values, np.ma.MaskedArray):
        floats = np.full(array.shape, np.nan)
        floats[~np.ma.getmaskarray(values)] = _floats(values.compressed())
        return floats
    if array.dtype == object:
        from pandas import NaT, isna  # Slow to import.

        if not any(item is NaT or isinstance(item, _TIMES) for item in array.flat):
            return np.where(isna(array), np.nan, array).astype(float)
    elif array.dtype.kind == "c":
        raise ValueError("some are complex; take the real part or the modulus")
    elif array.dtype.kind not in "mM":
        return array.astype(float)
    raise ValueError(
        "dates and durations have no unit as numbers; divide a duration by one, such as "
        "np.timedelta64(1, 'D')"
    )


def check_finite(name: str, values: ArrayLike) -> Array:
    """Return a copy of `values` as an array of finite floats."""
    array = check_numbers(name, values)
    if not np.isfinite(array).all():
        raise ValueError(f"{name} has a missing or infinite value. Replace or remove it.")
    return array


def check_vector(name: str, values: ArrayLike) -> Array:
    """Return a copy of `values` as a one-dimensional array of finite floats."""
    vector = check_finite(name, values)
    if vector.ndim != 1:
        raise ValueError(f"{name} must be a flat list of numbers, not of shape {vector.shape}.")
    return vector


def check_weights(weights: ArrayLike | None, count: int) -> Array:
    """Return one weight for each of `count` sources, equal if none are given."""
    weights = np.ones(count) if weights is None else check_vector("weights", weights)
    if len(weights) != count:
        raise ValueError(f"weights has {len(weights)} entries for {count} sources.")
    if (weights < 0).any() or not weights.any():
        raise ValueError("weights must not be negative, and at least one must be above 0.")
    return weights


def check_same_index(given: Mapping[str, Any]) -> None:
    """Refuse pandas objects whose indexes disagree, also among the columns of a dict."""
    first = None
    for name, value in given.items():
        for key, part in value.items() if isinstance(value, Mapping) else [(None, value)]:
            if hasattr(part, "iloc") and len(part) > 1:
                label = name if key is None else f"{name}[{key!r}]"
                if not (first := first or (label, part.index))[1].equals(part.index):
                    raise ValueError(
                        f"{label} has another index than {first[0]}, so their rows may not match. "
                        "Put them in one order with .loc, or pass .to_numpy() to pair by position."
                    )


# Samples, without their missing values and with their ties restored.

#: Numbers with no more significant digits than this were typed, not computed.
_TYPED_DIGITS = 14
#: Differences are looked for among decimals of up to this many digits.
_DIGITS = 10
#: Values are moved to a decimal place only if all miss it by less than this share of its unit.
_NEAR = 1e-3
#: Subtraction may magnify a `RESIDUE` by this factor, in a sample that also really varies.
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

    72.1 − 71.9 and 70.9 − 70.7 are equal on paper, but not as floats. A rank test would tell them
    apart, and a t test would divide by their rounding error.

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
    allowed = _CANCELLING * RESIDUE * np.minimum(sizes[1:], _CANCELLING * width)
    apart = (np.diff(sizes) > allowed) & (width > RESIDUE * size)
    sizes = np.maximum.accumulate(sizes * np.append(True, apart))
    return np.sign(values) * sizes[np.argsort(order)]
