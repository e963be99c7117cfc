"""Check a parameter's name and value against the notebook's own default."""

import math
import reprlib
from pathlib import Path
from typing import Any

from compendium import paths

KINDS = {
    bool: "true or false",
    int: "a whole number",
    float: "a number",
    str: "text (put it in quotes)",
    list: "a list, such as [1, 2]",
    tuple: "a list, such as [1, 2]",
    dict: "a mapping, such as {a: 1}",
}


def check(name: Any, value: Any, defaults: dict[str, Any], folder: Path) -> Any:
    """`value` in the type of its default. A relative input file is taken from `folder`.

    >>> check("replicates", 1e6, {"replicates": 100}, Path())
    1000000
    """
    if name not in defaults:
        raise ValueError(f"There is no parameter {name!r}. {paths.suggest(str(name), defaults)}")
    try:
        value = _like(value, defaults[name])
    except TypeError as error:
        raise ValueError(f"{name}: {error}. Its default is {defaults[name]!r}.") from None
    if name.endswith("formula") and isinstance(value, str):
        from confdist.models.glm.syntax import check_plain  # Slow to import.

        check_plain(value)
    if name.endswith("_file") and value:
        path = (folder / Path(str(value)).expanduser()).resolve()
        if not path.is_file():
            raise ValueError(
                f"{name}: there is no file {str(path)!r}. Relative paths start from {folder}."
            )
        return paths.portable(path)
    return value


def _like(value: Any, default: Any) -> Any:
    if default is None:  # an optional parameter, whose default does not show its type
        return _plain(value)
    kind = type(default)
    is_number = type(value) in (int, float) and value == value
    if kind is float and is_number:
        return float(value)
    if kind is int and is_number and abs(value) != math.inf and value == int(value):
        return int(value)
    if kind in (bool, str) and type(value) is kind:
        return value
    if kind in (list, tuple) and isinstance(value, list | tuple):
        return [_like_any(item, list(default)) for item in value]
    if kind is dict and isinstance(value, dict):
        return {
            _like_any(key, list(default)): _like_any(item, list(default.values()))
            for key, item in value.items()
        }
    shown = "an empty value" if value is None else reprlib.repr(value)
    verb = "is text, not" if isinstance(value, str) else "is not"
    raise TypeError(f"{shown} {verb} {KINDS[kind]}")


def _like_any(value: Any, examples: list[Any]) -> Any:
    """An item of a collection may have the type of any of the default's items."""
    for example in examples[:-1]:
        try:
            return _like(value, example)
        except TypeError:
            continue
    return _like(value, examples[-1] if examples else None)


def _plain(value: Any) -> Any:
    if value in (None, "None"):  # as YAML has it, and as the notebook does
        return None
    if type(value) not in KINDS:
        raise TypeError(f"{value} is not {KINDS[str]}")
    return _like(value, type(value)())
