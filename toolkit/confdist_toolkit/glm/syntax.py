"""Parse a formula, and refuse any part that would be read otherwise than it was meant."""

import ast
import builtins
import os
import re
from collections.abc import Collection, Iterable
from typing import Any

import numpy as np
from formulaic import Formula
from formulaic.errors import FormulaicError
from formulaic.parser import DefaultFormulaParser
from formulaic.parser.types import ASTNode, Token
from formulaic.transforms import TRANSFORMS

from confdist.inputs.checks import check_choice


def check_levels(values: Any, levels: Collection[Any]) -> Any:
    """Return a 0 for each value, if all are among the levels."""
    if unseen := set(np.asarray(values).tolist()).difference(levels):
        raise ValueError(f"{unseen.pop()!r} is not among the levels {list(levels)!r:.200}.")
    return np.zeros(len(values))


def _factor(data: Any, *contrasts: Any, levels: Any = None, **options: Any) -> Any:
    if levels is not None:
        check_levels(data, levels)
    return TRANSFORMS["C"](data, *contrasts, levels=levels, **options)


#: What a term may call. formulaic lacks sqrt, its exp10(x) is x**10, and its C only warns of a
#: value outside the levels.
FUNCTIONS = {**TRANSFORMS, "sqrt": np.sqrt, "exp10": lambda x: 10.0**x, "C": _factor}
#: Where this environment variable is set, as in a batch, every formula must be plain.
PLAIN_VARIABLE = "CONFDIST_PLAIN_FORMULAS"

_FROM_R = {
    "cbind": "Make {0} the response, and pass trials={0} + {1}, as the sum of those columns",
    "offset": "Leave it out, and pass {0} as offset=",
    "strata": "Leave it out, and pass strata='{0}'",
    "factor": "Write C({0})",
    "as.factor": "Write C({0})",
    "ifelse": "Write np.where({0}, {1}, ...)",
}
#: formulaic runs the code in a response as it reads it, so it is first shown a formula with none.
_NO_RESPONSE, _PARSER = "~ 1 ", DefaultFormulaParser(include_intercept=False)
#: A string, or else a name in backticks.
_QUOTED = re.compile(r"""("(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')|`([^`]*)`""")
_PLAIN_CALLS = {*FUNCTIONS, "abs", "np.where", "np.clip", "np.round", "np.digitize", "np.isin"}
_PLAIN_METHODS = {"mean", "median", "std", "min", "max", "isin", "astype"}
_PLAIN_NODES = (
    *(ast.Name, ast.Constant, ast.List, ast.Tuple, ast.keyword, ast.Load),
    *(ast.BinOp, ast.UnaryOp, ast.Compare, ast.operator, ast.unaryop, ast.cmpop),
)


def parse(formula: str, columns: list[str], labels: Collection[str], spent: Collection[str]) -> Any:
    """The formula's terms. `labels` are the columns that hold no numbers; `.` omits `spent`."""
    if os.environ.get(PLAIN_VARIABLE):
        check_plain(formula)
    for name in columns:
        if re.search(r"\w [\w(]", name) and name in _QUOTED.sub("", formula):
            raise ValueError(f"The column's name has a space, so put it in backticks: `{name}`.")
    tokens = tokens_of(formula)
    response = _response(formula, tokens)
    for token in tokens:
        _check_token(token, columns)
    unused = [name for name in columns if name not in (*spent, *names_in(response))]
    dots = [t.source_start - len(_NO_RESPONSE) for t in tokens if t == "."]
    spelt, others = formula, " + ".join(f"`{name}`" for name in unused) or "1"
    for place in reversed(dots):
        spelt = f"{spelt[:place]}({others}){spelt[place + 1 :]}"
    try:
        parsed: Any = Formula(spelt)
    except FormulaicError as error:
        raise _unreadable(formula, error) from None
    if any(token.kind is Token.Kind.OPERATOR and token.token.strip("~+") for token in tokens):
        tree: Any = DefaultFormulaParser().get_ast(spelt)
        # Whatever `.` omits may be taken away again, as may an intercept that is already gone.
        spare = {*columns} - {*unused} if dots else set()
        spare |= {"1"} - {str(term) for term in parsed.rhs}
        _check_operators(tree.args[1], labels, spare)
    if any(factor.expr == response.token for term in parsed.rhs for factor in term.factors):
        raise ValueError(f"The response {response.token!r} is also a covariate. Remove it there.")
    return parsed


def tokens_of(formula: str) -> list[Any]:
    """formulaic's tokens. Nothing is evaluated here."""
    try:
        return list(_PARSER.get_tokens(_NO_RESPONSE + formula))[2:]
    except (FormulaicError, SyntaxError, TypeError) as error:
        raise _unreadable(formula, error) from None


def names_in(token: Token) -> list[str]:
    """The names in a token that may be columns.

    formulaic's own list misses names with dots, and those inside center() or a method call.

    >>> [names_in(token) for token in tokens_of("center(`a.b`) + I(np.log(x).abs() * Q('c d'))")]
    [['a.b'], [], ['x', 'c d']]
    """
    return list(dict.fromkeys(_names(python_of(token))))


def _names(node: ast.AST) -> list[str]:
    parts: Iterable[ast.AST] = ast.iter_child_nodes(node)
    match node:
        case ast.Name(name) | ast.Call(ast.Name("Q" | "_Q"), [ast.Constant(str(name))]):
            return [name]
        case ast.Call(ast.Name("C"), [column, *_]) | ast.Call(ast.Attribute(column, "astype")):
            parts = [column]  # The other arguments name a contrast or a type.
        case ast.Call(ast.Name(), arguments, keywords):
            parts = [*arguments, *keywords]
        case ast.Attribute(ast.Name("np" | "contr")):
            return []
    return [name for part in parts for name in _names(part)]


def python_of(token: Token) -> ast.expr:
    """A token's syntax tree, in which a name in backticks becomes _Q('name').

    That is formulaic's Q, under a name that no column will have.
    """
    if token.kind is not Token.Kind.PYTHON:
        return ast.Name(token.token) if token.kind is Token.Kind.NAME else ast.Constant(1)
    source = _QUOTED.sub(lambda part: part[1] or f" _Q({part[2]!r}) ", token.token)
    return ast.parse(source.strip(), mode="eval").body


def check_plain(formula: str) -> None:
    """Refuse a formula that could do more than compute with columns.

    >>> check_plain("y ~ C(site, Treatment('A')) * np.log(dose + 1)")
    >>> check_plain("y ~ I(x.to_csv('x.csv'))")
    Traceback (most recent call last):
    ValueError: I(x.to_csv('x.csv')) is not allowed in a formula here...
    """
    for token in tokens_of(formula):
        # With these, formulaic may see a name or a string end elsewhere than we do.
        quoted = "".join(name for _, name in _QUOTED.findall(token.token))
        unclear = {"`", "\\"} <= set(token.token) or {"'", '"'} & set(quoted)
        if token.kind is Token.Kind.PYTHON and (unclear or not _is_plain(python_of(token))):
            raise ValueError(
                f"{token} is not allowed in a formula here. Use columns, numbers, labels, "
                "arithmetic and comparisons, NumPy's elementwise functions such as np.log, and "
                "transforms such as C, I, center, scale, poly and bs."
            )


def _is_plain(node: ast.AST) -> bool:
    match node:
        case ast.Attribute(value=ast.Name(id="np"), attr=name):
            return isinstance(vars(np).get(name), np.ufunc | float)
        case ast.Attribute(value=ast.Name(id="contr"), attr=name):
            return not name.startswith("_")
        case ast.Call(func=function, args=arguments, keywords=keywords):
            name, parts = ast.unparse(function), [*arguments, *keywords]
            if name in FUNCTIONS.keys() - {"C", "I", "Treatment"} and '"' in ast.unparse(node):
                return False  # formulaic may paste such a call between double quotes, and run that
            if name in {*_PLAIN_CALLS, "_Q"}:
                return all(map(_is_plain, parts))
            if isinstance(function, ast.Attribute):
                is_method = function.attr in _PLAIN_METHODS
                return all(map(_is_plain, [function.value if is_method else function, *parts]))
    return isinstance(node, _PLAIN_NODES) and all(map(_is_plain, ast.iter_child_nodes(node)))


def _unreadable(formula: str, error: Exception) -> ValueError:
    cause = str(error).splitlines()[0].partition(" (tip")[0]
    return ValueError(
        f"Cannot read the formula {formula!r}: {cause} Arithmetic goes inside I(), as in I(x / 10)."
    )


def _response(formula: str, tokens: list[Token]) -> Token:
    """The one token on the left. Operators there would select terms, and not compute."""
    operators = [token for token in tokens if token.kind is Token.Kind.OPERATOR]
    tildes = [token for token in operators if "~" in token.token]
    if len(tildes) != 1 or tokens[0] is tildes[0] or any("|" in o.token for o in operators):
        raise ValueError(
            f"The formula {formula!r} must have the form 'response ~ covariates'. It takes no "
            "'|': for an effect of each group, write C(group) or pass strata."
        )
    left = [token for token in tokens[: tokens.index(tildes[0])] if token.token not in "()"]
    if len(left) != 1 or not names_in(left[0]):
        text = formula.partition("~")[0].strip()
        raise ValueError(
            f"The response {text!r} must be one column. To compute it, write "
            f"I({text.replace('^', '**')}). Put a name with spaces or signs in backticks. For "
            "binomial counts, give trials."
        )
    return left[0]


def _check_token(token: Token, columns: list[str]) -> None:
    """Refuse R's spellings, and names that are not columns."""
    for node in ast.walk(python_of(token)):
        match node:
            case ast.BinOp(op=ast.BitXor()):
                power = token.token.replace("^", "**")
                raise ValueError(f"In {token}, ^ is not a power. Write {power}.")
            case ast.Attribute() if (name := ast.unparse(node)) in columns:
                raise ValueError(f"In {token}, put the column's name in backticks: `{name}`.")
            case ast.Call(func=function) if (name := ast.unparse(function)) in _FROM_R:
                advice = _FROM_R[name].format(*map(ast.unparse, node.args), "...", "...")
                raise ValueError(f"A formula here has no {name}(). {advice}.")
    for name in names_in(token):
        if token.kind is Token.Kind.NAME or name not in {*FUNCTIONS, *dir(builtins)}:
            check_choice("column", name, columns)


def _check_operators(node: Any, labels: Collection[str], spare: set[str]) -> None:
    """Refuse an operator that would do nothing, or nest in a number: arithmetic was meant."""
    if not isinstance(node, ASTNode) or not node.args:
        return
    for argument in node.args:
        _check_operators(argument, labels, spare)
    if (symbol := node.operator.symbol) == "+":
        return
    *first, right = (list(argument.to_terms()) for argument in node.args)
    left = first[0] if first else []
    suspect = spare.isdisjoint(map(str, right)) if symbol == "-" else len(left) == 1
    idle = suspect and list(node.to_terms()) == left
    if symbol == "/":
        factors = [factor.expr for term in left for factor in term.factors]
        idle = not any(factor in labels or factor.startswith("C(") for factor in factors)
    if idle and right:
        one, other = left[-1] if left else "", right[0]
        sign = {"^": "**", ":": "*"}.get(symbol, symbol)
        nested = f" To nest one in the other, write {one} + {one}:{other}." if sign == "/" else ""
        raise ValueError(
            f"In a formula, {one} {symbol} {other} is not arithmetic. For that, write "
            f"I({one} {sign} {other}).{nested}"
        )
