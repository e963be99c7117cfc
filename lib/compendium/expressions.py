"""Notebook parameters are plain text. These turn a reader's text into columns and functions."""

import ast
import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from confdist_toolkit.glm.syntax import check_plain, names_in, tokens_of

FUNCTIONS = {"exp": np.exp, "log": np.log, "sqrt": np.sqrt, "expit": special.expit}

_ARITHMETIC = (ast.Expression, ast.BinOp, ast.UnaryOp, ast.operator, ast.unaryop, ast.Load)


def columns_in(formula: str, *expressions: str | float | None) -> list[str] | None:
    """The columns that a formula and some expressions use, or None if `.` asks for all.

    >>> columns_in("dead ~ np.log(dose) + C(sex, Treatment('m'))", "dead + alive", None)
    ['dead', 'dose', 'sex', 'alive']
    """
    check_plain(formula)
    texts = [formula, *(f"I({_ticked(item)})" for item in expressions if item not in (None, ""))]
    tokens = [token for text in texts for token in tokens_of(text)]
    names = [name for token in tokens for name in names_in(token)]
    return None if "." in tokens else list(dict.fromkeys(names))


def column(expression: str | float | None, frame: pd.DataFrame) -> Any:
    """A number, a column, or arithmetic on columns. None and empty text give None.

    >>> column("dead + alive", pd.DataFrame({"dead": [1, 4], "alive": [9, 8]})).tolist()
    [10.0, 12.0]
    """
    if expression in (None, ""):
        return None
    evaluate = function(_ticked(expression), frame.columns)
    values = {}
    for name in columns_in("", expression) or []:
        if frame[name].dtype.kind not in "biuf":
            raise ValueError(f"{expression!r} needs numbers, but the column {name!r} holds text.")
        values[name] = frame[name].to_numpy(float)
    try:
        # A NaN from here would pass for a missing value, and its row would be left out.
        with np.errstate(all="raise"):
            return evaluate(values)
    except ArithmeticError:
        raise ValueError(
            f"{expression!r} is undefined in some row, as the log of 0 is. Correct or remove it."
        ) from None


def function(expression: str, names: Iterable[str]) -> Callable[[Mapping[str, Any]], Any]:
    """Arithmetic on named values, as a function of a mapping. Names may hold any character.

    >>> function("-Intercept / np.log(dose)", ["Intercept", "np.log(dose)"])(
    ...     {"Intercept": -3.0, "np.log(dose)": 2.0})
    1.5
    """
    names = list(names)
    aliases = {name: f"_{place}" for place, name in enumerate(names)}
    choices = "|".join(map(re.escape, sorted(names, key=len, reverse=True)))
    pattern = rf"(?<![\w.])`?({choices})`?(?![\w.(])"
    source = re.sub(pattern, lambda match: aliases[match[1]], expression.strip())
    source = source.replace("^", "**").replace("np.", "")
    if not _is_arithmetic(source, aliases.values()):
        raise ValueError(
            f"Cannot read {expression!r}. Use the names {names}, with numbers, + - * / ** and "
            f"the functions {', '.join(FUNCTIONS)}."
        )
    code = compile(source, "<expression>", "eval")
    used = {alias: name for name, alias in aliases.items() if alias in code.co_names}

    def evaluate(values: Mapping[str, Any]) -> Any:
        return eval(code, dict(FUNCTIONS), {alias: values[name] for alias, name in used.items()})

    evaluate.__name__ = expression.strip()
    return evaluate


def _is_arithmetic(source: str, variables: Iterable[str]) -> bool:
    known = set(variables)

    def allowed(node: ast.AST) -> bool:
        match node:
            case ast.Name(id=name):
                return name in known
            case ast.Constant(value=value):
                return type(value) in (int, float)
            case ast.Call(func=ast.Name(id=name), args=[argument], keywords=[]):
                return name in FUNCTIONS and allowed(argument)
        return isinstance(node, _ARITHMETIC) and all(map(allowed, ast.iter_child_nodes(node)))

    try:
        return allowed(ast.parse(source, mode="eval"))
    except SyntaxError:
        return False


def _ticked(expression: object) -> str:
    """Words with no arithmetic between them, as `number tested` or `n.dead`, are one name."""
    text = str(expression).strip()
    if re.fullmatch(r"[^\W\d][\w. ]*", text):
        return f"`{text}`"
    return re.sub(r"`([^`]+)`|\b(?!np\.)([^\W\d]\w*\.[\w.]+)", r"`\1\2`", text)
