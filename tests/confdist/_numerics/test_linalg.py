import numpy as np

from confdist._numerics.linalg import solve_definite


def test_a_step_leads_uphill_even_if_the_information_is_singular():
    rng = np.random.default_rng(0)
    for rows, score in zip(rng.normal(size=(500, 2, 3)), rng.normal(size=(500, 3)), strict=True):
        with np.errstate(all="ignore"):
            (step,), _ = solve_definite((rows.T @ rows)[None], score[None])
        assert step @ score > 0
