import os

# Set before NumPy loads, since tests run side by side.
for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
    os.environ.setdefault(variable, "1")

from pathlib import Path

import matplotlib
import pandas as pd
import pytest
from hypothesis import HealthCheck, settings

import confdist as cd

matplotlib.use("agg")
settings.register_profile(
    "seeded", derandomize=True, deadline=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("seeded")

URINE_FORMULA = "r ~ gravity + ph + osmo + cond + urea + calc"


@pytest.fixture(scope="session")
def urine_frame():
    return pd.read_csv(Path(__file__).parents[1] / "data" / "urine.csv")


@pytest.fixture(scope="session")
def fit_urine():
    return lambda frame: cd.glm(URINE_FORMULA, frame)


@pytest.fixture(scope="session")
def urine(urine_frame, fit_urine):
    return fit_urine(urine_frame)


@pytest.fixture
def doses():
    return pd.DataFrame({"dose": [0.0, 1, 2, 3, 4, 5], "dead": [1, 4, 9, 13, 18, 20], "total": 20})
