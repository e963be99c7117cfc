import datetime

import numpy as np
import pandas as pd
import pytest

import confdist as cd
from confdist.inputs.checks import check_number, check_numbers

DAYS = pd.to_timedelta([1, None, 3], unit="D")
DATES = pd.to_datetime(["2020-01-01", None, "2020-01-03"])


@pytest.mark.parametrize(
    "values",
    [
        np.ma.masked_equal([1, -999, 3], -999),
        np.ma.masked_equal(["1", "?", "3"], "?"),
        list(np.ma.masked_equal([1, -999, 3], -999)),
        [np.ma.masked_equal([1, -999, 3], -999)],
        [1, None, 3],
        [1, pd.NA, 3],
        pd.Series([1, None, 3], dtype="Int64"),
        pd.Series([1, None, 3], dtype="category"),
        pd.DataFrame({"a": pd.array([1], "Int64"), "b": pd.array([None], "boolean"), "c": [3]}),
    ],
)
def test_every_spelling_of_a_missing_value_is_nan(values):
    np.testing.assert_array_equal(check_numbers("y", values).ravel(), [1, np.nan, 3])


@pytest.mark.parametrize(
    "values",
    [
        DAYS,
        pd.Series(DAYS),
        DAYS.to_numpy(),
        list(DAYS.to_numpy()),
        DATES,
        pd.Series(DATES.tz_localize("UTC")),
        pd.DataFrame({"a": [1, 2, 3], "b": DAYS}),
        [1.0, pd.NaT],
        np.array([1.0, np.timedelta64("NaT", "ns")], object),
        [datetime.timedelta(1)],
    ],
)
def test_dates_and_durations_are_refused(values):
    with pytest.raises(ValueError, match=r"y must hold only numbers.*no unit"):
        check_numbers("y", values)


@pytest.mark.parametrize(
    "value", [np.timedelta64(5, "ns"), np.ma.masked, np.complex128(1 + 1j), None, [1, 2], 10**400]
)
def test_what_is_not_one_real_number_is_refused(value):
    with pytest.raises(ValueError, match="sigma must be"):
        check_number("sigma", value)


def test_the_callers_array_is_copied():
    values = np.ones(3)
    assert not np.shares_memory(check_numbers("y", values), values)


def test_a_masked_value_is_left_out_of_a_sample():
    masked = np.ma.masked_equal([7.5, 6.1, -1, 8.2, 6.9], -1)
    assert tuple(cd.student_t(masked).interval()) == tuple(
        cd.student_t([7.5, 6.1, 8.2, 6.9]).interval()
    )


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda fit: fit.coverage("x", rng=1.5), "rng"),
        (lambda fit: fit.coverage("x", replicates=10.5), "replicates must be a whole number"),
        (lambda fit: fit.coverage("x", continuity="no"), "True or False"),
        (lambda fit: fit.coverage("x", prior=cd.normal(0, 1), continuity=True), "mid-p"),
        (lambda fit: fit.confidence("x", continuity="no"), "True or False"),
        (lambda fit: fit.confidence("x").rvs(3, rng="a"), "rng"),
        (lambda fit: cd.meta_tables([1], [9], [2], [9], continuity="no"), "True or False"),
        (lambda fit: cd.bootstrap([1, 2, 4], rng="a"), "rng"),
        (lambda fit: cd.bootstrap([1, 2, 4], studentized="no"), "True or False"),
        (lambda fit: cd.fit(lambda p, y: y, [1, 2], {"m": 1}, bounds={"m": ("a", None)}), "bounds"),
    ],
)
def test_an_option_of_the_wrong_kind_is_named(call, cause):
    with pytest.raises(ValueError, match=cause):
        call(cd.glm("y ~ x", {"y": [3, 5, 9], "x": [0, 1, 2]}, "poisson"))


def test_a_count_may_be_written_as_a_power_of_ten():
    tables = cd.meta_tables([1, 3], [9, 9], [2, 4], [9, 9])
    assert "in 100 data sets" in repr(tables.coverage(replicates=1e2))


def test_text_is_not_a_truth_value():
    with pytest.raises(ValueError, match="exponentiate must be True or False"):
        cd.normal(0, 1).summary(exponentiate="False")
    with pytest.raises(ValueError, match="log must be True or False"):
        cd.normal(5, 1).plot(log="no")
