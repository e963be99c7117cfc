import numpy as np
import pytest
from numpy.testing import assert_allclose

from confdist_toolkit.glm.predictor import Predictor


@pytest.mark.parametrize("rows", [30, 600])
@pytest.mark.parametrize("least", [0, -1])
def test_the_information_is_right_for_weights_of_either_sign(rows, least):
    rng = np.random.default_rng(0)
    design, weights = rng.normal(size=(rows, 20)), rng.uniform(least, 1, (3, rows))
    found = Predictor(design, np.zeros(rows)).gram(weights)
    assert found.dtype == float
    assert_allclose(found, np.einsum("ni,bn,nj->bij", design, weights, design), atol=1e-10)
