"""A notebook's parameters: what their comments declare, and the checks of their values.

A comment beside a default, or on the line above it, has parts that semicolons separate:

    draws = 1000  # from each prior; needs draws >= 100; sets the replicates

`needs` gives a condition in Python, which may use other parameters too. `sets the seed` and `sets
the replicates` mark those that change only a simulation's luck and its precision. The names
`seed` and `replicates` need no mark. The rest of the comment is the parameter's meaning.
"""

import ast
import contextlib
import difflib
import math
import re
import reprlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from compendium import pairs, paths

ROLES = ("seed", "replicates")
FUNCTIONS = {function.__name__: function for function in (abs, all, any, len, max, min, set, sum)}
KINDS = {
    bool: "true or false",
    int: "a whole number",
    float: "a number",
    str: "text (put it in quotes)",
    list: "a list, such as [1, 2]",
    tuple: "a list, such as [1, 2]",
    dict: "a mapping, such as {a: 1}",
}


class ParameterError(ValueError):
    """A mistake in a parameter. A notebook shows its sentence, and no traceback."""

    def _render_traceback_(self) -> list[str]:
        return [str(self)]


class Parameter(NamedTuple):
    default: Any
    meaning: str
    condition: str
    role: str


Declared = dict[str, Parameter]


def declared(notebook: pairs.Notebook) -> Declared:
    """Each parameter of a notebook, with what its comment says."""
    found, text = {}, pairs.parameters_cell(notebook)
    for name, default in pairs.parameters(notebook).items():
        line = next(n for n in ast.parse(text).body if ast.unparse(n).startswith(f"{name} = "))
        lines = ["", *text.split("\n")]
        beside = lines[line.end_lineno or 0].encode()[line.end_col_offset :].decode().strip()
        comments = [part[1:] for part in (lines[line.lineno - 1], beside) if part.startswith("#")]
        parts = [part.strip() for part in ";".join(comments).split(";")]
        conditions = [p for p in parts if p.startswith("needs ") and name in _names(p[6:])]
        meaning = [p for p in parts if p not in conditions and not p.startswith("sets the ")]
        role = next((role for role in ROLES if role == name or f"sets the {role}" in parts), "")
        condition = " and ".join(part[6:] for part in conditions)
        found[name] = Parameter(default, "; ".join(meaning), condition, role)
    return found


def _names(code: str) -> set[str]:
    """The variables in some Python, or none if it is prose."""
    try:
        return {node.id for node in ast.walk(ast.parse(code)) if isinstance(node, ast.Name)}
    except SyntaxError:
        return set()


def check_conditions(parameters: Declared, values: Mapping[str, Any]) -> None:
    """Refuse the first value that breaks its parameter's condition."""
    for parameter in parameters.values():
        try:
            holds = eval(parameter.condition or "True", {"__builtins__": FUNCTIONS, **values})
        except NameError as error:
            raise ParameterError(
                f"`needs {parameter.condition}` cannot use {error.name}. It may use the "
                f"parameters, and the functions {', '.join(FUNCTIONS)}."
            ) from None
        except (ArithmeticError, LookupError, TypeError, ValueError):  # as min([]) raises
            holds = False
        if not holds:
            used = [name for name in parameters if name in _names(parameter.condition)]
            given = " and ".join(f"{name} is {reprlib.repr(values[name])}" for name in used)
            raise ParameterError(f"{given}, but this notebook needs {parameter.condition}.")


def check_live(script: Path, namespace: Mapping[str, Any], defaults: Mapping[str, Any]) -> Declared:
    """Check the values in a running notebook. A parameter that declares nothing is left alone."""
    source = pairs.read_script(script)
    parameters = declared(source)
    _check_spelling(defaults, source, namespace.get("In", []))
    values = {name: namespace.get(name, p.default) for name, p in parameters.items()}
    for name, value in values.items():
        if parameters[name].condition:
            plain = value.tolist() if hasattr(value, "tolist") else value
            values[name] = _typed(name, plain, defaults.get(name))
    check_conditions(parameters, values)
    return parameters


def _check_spelling(known: Mapping[str, Any], source: pairs.Notebook, history: list[str]) -> None:
    """A misspelt name sets a variable that no cell reads, and the kernel keeps the old value."""
    cells = [cell.source for cell in source.cells if cell.cell_type == "code"]
    others = [text for text in cells if text != pairs.parameters_cell(source)]
    read = set(re.findall(r"\w+", "\n".join(others)))
    for text in reversed(history):
        try:
            assigned = pairs.assignments(text)
        except ValueError:  # no cell of parameters
            continue
        if any(difflib.get_close_matches(name, known, cutoff=0.8) for name in assigned):
            for name in set(assigned) - read:
                _check_known(name, known)
            return


def _check_known(name: Any, known: Mapping[str, Any]) -> None:
    if name not in known:
        raise ParameterError(f"There is no parameter {name!r}. {paths.suggest(str(name), known)}")


def describe(notebook: pairs.Notebook) -> str:
    """A few lines on each parameter, for `compendium run NOTEBOOK --help`."""
    lines = []
    for name, (default, meaning, condition, _) in declared(notebook).items():
        details = filter(None, [meaning, condition and f"needs {condition}"])
        lines += [f"  {name} = {default!r}", *(f"      {detail}" for detail in details)]
    return "\n".join(lines) or "  none"


def check(name: Any, value: Any, defaults: dict[str, Any], folder: Path) -> Any:
    """`value` in the type of its default. A relative input file is taken from `folder`.

    >>> check("replicates", 1e6, {"replicates": 100}, Path())
    1000000
    """
    _check_known(name, defaults)
    value = _typed(name, value, defaults[name])
    if name.endswith("formula") and isinstance(value, str):
        from confdist_toolkit.glm.syntax import check_plain  # Slow to import.

        check_plain(value)
    if name.endswith("_file") and value:
        path = (folder / Path(str(value)).expanduser()).resolve()
        if not path.is_file():
            raise ValueError(
                f"{name}: there is no file {str(path)!r}. Relative paths start from {folder}."
            )
        return paths.portable(path)
    return value


def _typed(name: str, value: Any, default: Any) -> Any:
    try:
        return _like(value, default)
    except TypeError as error:
        raise ParameterError(f"{name}: {error}. Its default is {default!r}.") from None


def _like(value: Any, default: Any) -> Any:
    if default is None:  # an optional parameter, whose default does not show its type
        if type(value) not in KINDS and value is not None:
            raise TypeError(f"{value} is not {KINDS[str]}")
        # YAML has its own word for None, and takes the notebook's word for text.
        return None if value in (None, "None") else _like(value, type(value)())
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
        keys, items = list(default), list(default.values())
        return {_like_any(key, keys): _like_any(item, items) for key, item in value.items()}
    shown = "an empty value" if value is None else reprlib.repr(value)
    verb = "is text, not" if isinstance(value, str) else "is not"
    raise TypeError(f"{shown} {verb} {KINDS[kind]}")


def _like_any(value: Any, examples: list[Any]) -> Any:
    """An item of a collection may have the type of any of the default's items."""
    for example in examples[:-1]:
        with contextlib.suppress(TypeError):
            return _like(value, example)
    return _like(value, examples[-1] if examples else None)
