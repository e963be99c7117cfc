"""A formula does what was meant, or is refused with the spelling that works."""

import datetime
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import confdist as cd
from confdist_toolkit.glm import syntax
from confdist_toolkit.glm.formulas import Design

TABLE = pd.DataFrame(
    {
        "y": [3.0, 1, 4, 1, 5, 9, 2, 6],
        "x": [1, 2, 3, 5, 8, 13, 21, 34],
        "z": [0.5, 2.5, 1.0, 4.0, 3.5, 0.2, 1.7, 2.9],
        "g": list("abcabcab"),
        "k": pd.Categorical([10, 20, 30, 30, 20, 10, 10, 20]),
        "a": [True, False] * 4,
        "b": [True, True, False, False] * 2,
        "x.size": np.arange(8.0) + 1,
    }
)


@pytest.mark.parametrize(
    ("formula", "spelling"),
    [
        ("y - z ~ x", "I(y - z)"),
        ("y / z ~ x", "I(y / z)"),
        ("-y ~ x", "I(-y)"),
        ("1 - y ~ x", "I(1 - y)"),
        ("y^2 ~ x", "I(y**2)"),
        ("cbind(y, x) ~ z", "trials=y + x"),
        ("y ~ x**2", "I(x ** 2)"),
        ("y ~ x + x^2", "I(x ** 2)"),
        ("y ~ np.log(x)^2", "I(np.log(x) ** 2)"),
        ("y ~ I(x^2)", "I(x ** 2)"),
        ("y ~ x*x", "I(x * x)"),
        ("y ~ g + x:x", "I(x * x)"),
        ("y ~ x - z", "I(x - z)"),
        ("y ~ (x - 5)", "I(x - 5)"),
        ("y ~ g:(x - 1)", "I(x - 1)"),
        ("y ~ x / z", "I(x / z)"),
        ("y ~ 1/x", "I(1 / x)"),
        ("y ~ I(a + b)", "1 * a + b"),
        ("y ~ I(-a)", "multiply by 1"),
        ("y ~ x / 10", "I(x / 10)"),
        ("y ~ C((x > 2) + (z > 2))", "multiply by 1"),
        ("y ~ x + offset(np.log(z))", "np.log(z) as offset="),
        ("y ~ factor(x)", "C(x)"),
        ("y ~ x + (1 | g)", "C(group)"),
        ("y ~ I(z / x.size)", "`x.size`"),
        ("y ~ x + y", "also a covariate"),
        ("I(g == 'A') ~ x", "Did you mean 'a'"),
        ("I(a == 'TRUE') ~ x", "Remove the quotes"),
        ("I(g == True) ~ x", "compares text"),
        ("y ~ I(0 != g)", "compares text"),
        ("y ~ I(g.isin([True]))", "compares text"),
        ("y ~ np.isin(x, ['1'])", "compares text"),
        ("y ~ np.where(g, 1, 0)", "any text counts as true"),
        ("y ~ I(g.astype(bool))", "any text counts as true"),
        ("y ~ C(k, levels=[10, 20])", "30 is not among the levels"),
        ("g ~ x", "I(y == 'yes')"),
        ("y ~ np.log(X)", "Did you mean 'x'"),
    ],
)
def test_a_misleading_formula_is_refused_with_the_right_spelling(formula, spelling):
    with pytest.raises(ValueError) as refusal:
        Design(formula, TABLE)
    assert spelling in str(refusal.value)


@pytest.mark.parametrize(
    ("terms", "width"),
    [
        ("(x + z)**2", 4),
        ("(x + z)**1", 3),
        ("(x + z)^2 - x:z", 3),
        ("g / x", 6),
        ("a / x", 3),
        ("x - 1", 1),
        ("-1 + x", 1),
        ("0 + x - 1", 1),
        ("(x + z) * (x + a)", 7),
        (". - g - k - y", 6),
        ("I(1 * a + b) + I(a | b) + I(~a)", 4),
        ("C(g, Sum) + poly(x, degree=2) + bs(z, df=3)", 8),
        ("np.log(Q('x.size') + 1) + I(x.astype(float)) + sqrt(`x.size` + z)", 4),
    ],
)
def test_operators_on_terms_keep_their_meaning(terms, width):
    design = Design(f"(y) ~ {terms}", TABLE)
    assert len(design.names) == width
    for i, row in TABLE.iterrows():
        assert_allclose(design.row(row[design._covariates].to_dict()), design.columns[i], 0, 1e-9)


def test_a_name_with_a_space_needs_backticks():
    table = TABLE.rename(columns={"x": "body mass", "z": "Q"})
    with pytest.raises(ValueError, match="backticks: `body mass`"):
        Design("y ~ np.log(body mass)", table)
    assert len(Design("y ~ np.log(`body mass` + Q) + Q", table).names) == 3


def test_the_width_of_a_design_counts_the_levels_that_a_term_makes():
    table = pd.DataFrame({"y": 1.0, "x": np.arange(600)})
    assert len(Design("y ~ C(x > 50)", table).names) == 2
    for terms in "I(x.astype(str))", "bs(x, df=30):bs(-x, df=30)":
        with pytest.raises(ValueError, match="limits are 500 coefficients"):
            Design(f"y ~ {terms}", table)


def test_exp10_is_a_power_of_ten():
    assert_allclose(Design("y ~ exp10(z)", TABLE).columns[:, 1], 10**TABLE.z)


def test_the_dot_omits_the_response_and_the_extras():
    design = Design("center(`x.size`) ~ .", TABLE.drop(columns="k"), trials="x", strata="g")
    assert design.names == ["Intercept", "y", "z", "a", "b"]


@pytest.mark.parametrize("response", [["no"] * 8, pd.Categorical([1] * 8)])
def test_a_response_with_one_label_is_not_a_one(response):
    with pytest.raises(ValueError, match="one column of numbers"):
        Design("y ~ x", TABLE.assign(y=response))
    assert not Design("I(y == 'yes') ~ x", TABLE.assign(y="no")).y.any()


DAYS = pd.date_range("2024-01-29", periods=8)


@pytest.mark.parametrize(
    "dates",
    [
        DAYS,
        DAYS.date,
        DAYS - DAYS[0],
        pd.period_range("2024-01", periods=8, freq="M"),
        [datetime.time(hour) for hour in range(8)],
        *(DAYS.strftime(form) for form in ("%d/%m/%y", "%d.%m.%Y", "%d-%b-%y", "%B %d, %Y")),
    ],
)
def test_dates_are_a_factor_only_on_request(dates):
    with pytest.raises(ValueError, match="dates or times"):
        Design("y ~ day", TABLE.assign(day=dates))
    assert len(Design("y ~ C(day)", TABLE.assign(day=dates)).names) == 8


def test_ranges_and_months_are_ordinary_labels():
    for labels in (["<35", "35-44", "45-54", "55+"], ["May", "June", "July", "March"]):
        assert len(Design("y ~ g", TABLE.assign(g=labels * 2)).names) == 4


@pytest.mark.parametrize(
    "term",
    [
        "I(x - x.mean())",
        "I(x / x.max())",
        "I(x / np.std(x))",
        "g:I(x - np.min(x))",
        "C(x > x.median())",
        "I(x.rank())",
        "np.minimum(x, x.quantile(0.8))",
        "np.cumsum(z)",
    ],
)
def test_a_term_of_whole_columns_fits_but_has_no_new_rows(term):
    design = Design(f"y ~ {term}", TABLE)
    with pytest.raises(ValueError, match="depends on the other rows"):
        design.row(TABLE.loc[0, design._covariates].to_dict())


def test_new_values_take_the_type_of_their_column():
    design = Design("y ~ k + C(x) + I(~a)", TABLE)
    assert_allclose(design.row({"k": 30.0, "x": 5.0, "a": 0}), design.columns[3])
    with pytest.raises(ValueError, match="level of k '25'"):
        design.row({"k": 25, "x": 5, "a": True})


@pytest.mark.parametrize(
    "terms",
    ["x + np.maximum(x - 10, 0)", "np.minimum(x, 50)", "x + I(x == 13)", "bs(x, df=3)", "C(x)"],
)
def test_a_bend_anywhere_is_no_line(terms):
    with pytest.raises(ValueError, match="not linear in 'x'"):
        Design(f"y ~ {terms}", TABLE).dose_rows("x", {})


def test_a_line_in_any_spelling():
    zero, slope = Design("y ~ g * scale(x)", TABLE).dose_rows("x", {"g": "b"})
    assert_allclose(slope, np.array([0, 0, 0, 1, 1, 0]) / TABLE.x.std())
    assert_allclose(zero, np.array([1, 1, 0, 0, 0, 0]) - TABLE.x.mean() * slope)


def test_strata_are_codes_and_weights_are_numbers():
    sets = ["b", None, ("c", 1), "b", 7, 7, ("c", 1), "b"]
    design = Design("y ~ x", TABLE.assign(s=sets), strata="s", weights=TABLE.z.where(TABLE.x > 1))
    assert design.extras["strata"].tolist() == [0, 1, 2, 2, 0, 1]
    assert design.extras["weights"].tolist() == TABLE.z[2:].tolist()
    with pytest.raises(ValueError, match="another index"):
        Design("y ~ x", TABLE, strata=TABLE.g[::-1])


@pytest.mark.parametrize("twin", ["Set 1", "set 1 ", "set  1", "set1", "set\xa01"])
def test_strata_spelt_in_two_ways_are_refused(twin):
    sets = ["set 1", twin, "1 12", "11 2"] * 2
    with pytest.raises(ValueError, match="differ only in case or spaces"):
        Design("y ~ x", TABLE.assign(s=sets), strata="s")
    assert Design("y ~ x", TABLE, strata=sets[2:4] * 4).extras["strata"].max() == 1


def test_a_dict_is_never_reordered():
    table = {"y": TABLE.y.to_numpy()[::-1], "x": TABLE.x[::-1]}
    assert Design("y ~ x", table).columns[0, 1] == 34
    for unused in (TABLE.z, TABLE.z[1:]):
        with pytest.raises(ValueError, match="another index"):
            Design("y ~ x", table | {"z": unused})


def test_a_new_level_is_refused_whatever_the_warning_filters():
    design = Design("y ~ C(x)", TABLE)
    with warnings.catch_warnings(action="ignore"), pytest.raises(ValueError, match="not among"):
        design.row({"x": 4})


def test_threads_leave_the_warning_filters_alone():
    def filters_after_a_fit(_):
        cd.glm("y ~ x + C(g)", TABLE, "gaussian")
        return list(warnings.filters)

    before = filters_after_a_fit(0)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(filters_after_a_fit, range(40)))
    assert warnings.filters == before


@pytest.mark.parametrize(
    "term",
    [
        "print(x)",
        "{__import__('os').getcwd()}",
        "np.save('x', x)",
        "I(np.lib.npyio)",
        "I(x.to_csv('x'))",
        "I(x.apply(print))",
        "I(x.__class__)",
        "I([print() for i in x])",
        "I((lambda: x)())",
        "C(x, levels=print(x))",
        "I(print(x).mean())",
        """center(g == "it's")""",
    ],
)
def test_a_plain_formula_only_computes(term, monkeypatch, capsys):
    monkeypatch.setenv(syntax.PLAIN_VARIABLE, "1")
    for formula in (f"y ~ {term}", f"center({term.strip('{}')}) ~ x"):
        with pytest.raises(ValueError, match="not allowed"):
            Design(formula, TABLE)
    assert not capsys.readouterr().out


def test_usual_formulas_are_plain():
    syntax.check_plain(
        """I(g == "Crohn's") ~ C(g, contr.treatment('b')) * np.log1p(`x.size`) + poly(x, degree=2)
        + np.where(x > 2, z, -np.pi) + I(x - x.mean()) + C(k, levels=[30, 20]) + Q('a b') - 1"""
    )
