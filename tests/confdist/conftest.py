from pathlib import Path

import pandas as pd
import pytest

import confdist as cd

URINE_FORMULA = "r ~ gravity + ph + osmo + cond + urea + calc"


@pytest.fixture(scope="session")
def urine_frame():
    return pd.read_csv(Path(__file__).parents[2] / "data" / "urine.csv")


@pytest.fixture(scope="session")
def fit_urine():
    return lambda frame: cd.glm(URINE_FORMULA, frame)


@pytest.fixture(scope="session")
def urine(urine_frame, fit_urine):
    return fit_urine(urine_frame)


@pytest.fixture
def doses():
    return pd.DataFrame({"dose": [0.0, 1, 2, 3, 4, 5], "dead": [1, 4, 9, 13, 18, 20], "total": 20})
