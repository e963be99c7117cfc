import numpy as np
import pytest
from scipy import stats

import confdist as cd
from confdist.robustness import error_bound, least_spread_weight


def uniform_link(sources, w):
    return cd.combine(sources, link="uniform", weights=[w, 1 - w])


def test_the_bound_has_the_theorems_two_cases():
    expected = [0.2 / 0.8 * 0.1 + 0.03, 0.1 + 0.03, 0.1 + 0.1 / 0.9 * 0.03]
    assert error_bound([0.2, 0.5, 0.9], 0.1, 0.03) == pytest.approx(expected)


@pytest.mark.parametrize("w", [0.1, 0.3, 0.7, 0.9])
def test_shifted_uniform_sources_attain_the_bound(w):
    right = uniform_link([stats.uniform(), stats.uniform()], w)
    wrong = uniform_link([stats.uniform(0.1), stats.uniform(0.03)], w)
    assert right.cdf(0.5) - wrong.cdf(0.5) == pytest.approx(error_bound(w, 0.1, 0.03))


@pytest.mark.parametrize("seed", range(60))
def test_no_perturbation_exceeds_the_bound(seed):
    rng = np.random.default_rng(seed)
    w, edges, x = rng.uniform(0.01, 0.99), np.arange(7), np.linspace(0, 6, 121)
    masses = rng.dirichlet(np.ones(6), size=2)
    changed = masses * rng.lognormal(0, rng.uniform(0, 2, (2, 1)), masses.shape)
    right, wrong = ([cd.histogram(edges, row) for row in rows] for rows in (masses, changed))
    errors = [np.abs(a.cdf(edges) - b.cdf(edges)).max() for a, b in zip(right, wrong, strict=True)]
    moved = np.abs(uniform_link(right, w).cdf(x) - uniform_link(wrong, w).cdf(x)).max()
    assert moved <= error_bound(w, *errors) + 1e-12


@pytest.mark.parametrize("prior_sd", [0.1, 1, 4])
def test_with_the_normal_link_least_spread_gives_the_bayes_weights(prior_sd):
    found = least_spread_weight(stats.norm(0, prior_sd), cd.normal(3, 1), link="normal")
    assert found == pytest.approx(1 / (1 + prior_sd), abs=2e-3)


@pytest.mark.parametrize(("estimate", "level"), [(0, 0.95), (2, 0.95), (2, 0.5), (8, 0.95)])
def test_no_weight_on_a_grid_gives_a_shorter_interval(estimate, level):
    sources = [stats.norm(0, 1.5), cd.normal(estimate, 1)]
    found = least_spread_weight(*sources, level)
    lengths = [
        np.ptp(uniform_link(sources, w).interval(level)) for w in [found, *np.linspace(0.01, 0.99)]
    ]
    assert lengths[0] <= min(lengths) * (1 + 1e-6)


def test_an_interval_that_is_always_unbounded_is_refused():
    tiny = cd.signed_rank([1, 2, 4])
    with pytest.raises(ValueError, match="unbounded"):
        least_spread_weight(tiny, tiny, 0.999)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [((1, 0.1), "weight"), ((0.5, 5), "prior_error"), ((0.5, 0.1, np.nan), "data_error")],
)
def test_bad_arguments_are_named(arguments, cause):
    with pytest.raises(ValueError, match=cause):
        error_bound(*arguments)
