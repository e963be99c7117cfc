import numpy as np
import pandas as pd
import pytest

from compendium.expressions import column, columns_in, function

FRAME = pd.DataFrame({"dead": [1, 4], "no. tested": [10, None], "sex": ["f", "m"]})


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("y ~ a * b - 1", ["y", "a", "b"]),
        ("y ~ center(x) + poly(z, degree=2, raw=True) + C(center)", ["y", "x", "z", "center"]),
        ("I(status == 'dead now') ~ np.log(dose + 1e-3) + I(np.pi * x)", ["status", "dose", "x"]),
        (
            "`no. dead` ~ Sepal.Width + Q('a b') + größe",
            ["no. dead", "Sepal.Width", "a b", "größe"],
        ),
        ("y ~ C(a, Sum) + C(b, contr.helmert) + Diff", ["y", "a", "b", "Diff"]),
        ("y ~ I(x * .5)", ["y", "x"]),
        ("y ~ .", None),
    ],
)
def test_columns_of_a_formula(formula, expected):
    assert columns_in(formula) == expected


def test_columns_of_trials_and_offsets():
    found = columns_in("y ~ x", "no. tested", "log(at.risk / x) + 1.5e-3", 20, "", None)
    assert found == ["y", "x", "no. tested", "at.risk"]


def test_a_column_may_be_a_number_a_name_or_arithmetic():
    assert column(None, FRAME) is None
    assert column(20, FRAME) == column("20", FRAME) == 20
    np.testing.assert_equal(column("no. tested", FRAME), [10, np.nan])
    np.testing.assert_allclose(column("np.log(`no. tested` - dead)", FRAME), [np.log(9), np.nan])


@pytest.mark.parametrize(
    ("expression", "cause"),
    [("log(dead - 1)", "undefined"), ("sqrt(dead - 2)", "undefined"), ("sex", "'sex' holds text")],
)
def test_a_bad_column_never_passes_for_missing_values(expression, cause):
    with pytest.raises(ValueError, match=cause):
        column(expression, FRAME)


def test_coefficients_may_contain_one_another():
    p = {"x": 2.0, "sex[T.m]": 3.0, "x:sex[T.m]": 5.0, "np.log(x)": 7.0, "exp": 1.0}
    found = function("-x^2 + x:sex[T.m] / np.log(x) + exp(sex[T.m]) * exp", p)(p)
    assert found == pytest.approx(-4 + 5 / 7 + np.exp(3))


@pytest.mark.parametrize("text", ["dosee", "dose +", "", "dose.real", "abs(dose)", "'a'", "[dose]"])
def test_anything_but_arithmetic_is_refused_with_the_valid_names(text):
    with pytest.raises(ValueError, match=r"Use the names \['dose'\]"):
        function(text, ["dose"])
