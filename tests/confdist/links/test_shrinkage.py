import numpy as np
import pytest
from scipy import special

import confdist as cd
from confdist.core.distribution import Noise
from confdist.links.combining import moderated_weights


@pytest.mark.parametrize("sizes", [[2], [3], [2, 3, 4, 5], [2, 30]])
@pytest.mark.parametrize("scatter", [0, 1])
def test_many_tiny_samples_keep_each_tail(sizes, scatter):
    rng, df = np.random.default_rng(0), np.resize(sizes, 20) - 1
    noises, true_se = [Noise(nu) for nu in df], rng.lognormal(0, scatter, 20) / np.sqrt(df + 1)
    ratios = np.sqrt(rng.chisquare(df, (2000, 20)) / df)
    scores, combined = special.ndtri(special.stdtr(df, rng.normal(size=ratios.shape) / ratios)), []
    for ratio, z in zip(ratios, scores, strict=True):
        weights, divisor = moderated_weights(true_se * ratio, noises)
        combined.append(weights @ z / np.linalg.norm(weights) / divisor)
    assert 0.01 < np.mean(np.abs(combined) > 1.96) / 2 < 0.04


def test_like_spreads_are_evened_out_and_unlike_ones_kept_apart():
    def weights(errors, df):
        found = cd.combine([cd.student_t(estimate=0, se=se, df=df) for se in errors]).weights
        return found / found[0]

    errors = np.array([1, 0.7, 1.2, 0.9, 1.4, 0.8])
    assert weights(errors, 2) == pytest.approx(1)
    assert weights(errors, 1000) == pytest.approx(1 / errors, rel=0.01)
    assert weights([1, 1, 1, 1, 100], 2)[-1] < 0.2
