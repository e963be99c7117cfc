from itertools import combinations

import numpy as np
import pytest
from scipy import stats
from scipy.spatial.distance import mahalanobis

from confdist_toolkit.regions import centrality, combine, depth, wald
from confdist_toolkit.regions.depths import DEPTHS, ranking


def tukey_by_definition(point, draws):
    angles = np.linspace(0, 2 * np.pi, 20_000) + 0.1234
    return ((draws - point) @ [np.cos(angles), np.sin(angles)] >= 0).mean(axis=0).min()


def simplicial_by_definition(point, draws):
    def holds(corners):
        turns = [
            a[0] * b[1] - a[1] * b[0] for a, b in zip(corners, np.roll(corners, 1, 0), strict=True)
        ]
        in_box = (corners.min(axis=0) <= 0).all() and (corners.max(axis=0) >= 0).all()
        return in_box and (min(turns) >= 0 or max(turns) <= 0)

    return np.mean([holds(np.array(corners)) for corners in combinations(draws - point, 3)])


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("on_lattice", [False, True])
def test_planar_depths_match_their_definitions(seed, on_lattice):
    rng = np.random.default_rng(seed)
    # A lattice has repeated and collinear points.
    cloud = rng.integers(-2, 3, (20, 2)) if on_lattice else rng.normal(size=(20, 2))
    draws, points = cloud[:11], cloud[7:]
    for kind, naive in ("tukey", tukey_by_definition), ("simplicial", simplicial_by_definition):
        assert depth(points, draws, kind) == pytest.approx([naive(x, draws) for x in points])


def test_mahalanobis_depth_matches_scipy():
    draws = np.random.default_rng(0).gamma(2, size=(30, 4))
    distance = mahalanobis(np.ones(4), draws.mean(axis=0), np.linalg.inv(np.cov(draws.T)))
    assert depth(np.ones(4), draws) == pytest.approx(1 / (1 + distance**2))


@pytest.mark.parametrize("kind", DEPTHS)
def test_depth_is_affine_invariant(kind):
    cloud = np.random.default_rng(1).normal(size=(80, 2))
    moved = cloud @ [[1e-6, 2e6], [3e-6, -1e6]] + [1e-3, 1e8]
    assert depth(moved[:20], moved[20:], kind) == pytest.approx(depth(cloud[:20], cloud[20:], kind))


@pytest.mark.parametrize("kind", DEPTHS)
def test_each_draw_is_ranked_as_if_left_out(kind):
    draws = np.random.default_rng(2).normal(size=(15, 2))
    left_out = [ranking(np.delete(draws, i, 0), kind)[0](draws[i]) for i in range(15)]
    assert ranking(draws, kind)[1] == pytest.approx(np.array(left_out), rel=1e-9)


@pytest.mark.parametrize("kind", DEPTHS)
def test_centrality_from_normal_draws_approaches_the_closed_form(kind):
    prior = stats.multivariate_normal([1, -1], [[2, 1], [1, 1]], seed=3)
    points = prior.rvs(200)
    gap = centrality(prior.rvs(1500), kind)(points) - centrality(prior)(points)
    assert np.abs(gap).mean() < 0.03


@pytest.mark.parametrize("kind", DEPTHS)
def test_centrality_is_valid_for_a_skewed_prior_and_few_draws(kind):
    rng = np.random.default_rng(4)
    values = [
        centrality(rng.exponential(size=(39, 2)), kind)(rng.exponential(size=(20, 2)))
        for _ in range(200)
    ]
    for alpha in (0.05, 0.25, 0.5):
        shares = np.mean(np.array(values) <= alpha + 1e-9, axis=1)
        assert shares.mean() <= alpha + 3 * stats.sem(shares)
    assert np.mean(values) < 0.56


@pytest.mark.parametrize("kind", DEPTHS)
def test_data_far_from_the_draws_leave_an_empty_region(kind):
    prior = centrality(np.random.default_rng(6).normal(size=(500, 2)), kind)
    assert combine([prior, wald([20, 0], np.eye(2))]).region(0.95).empty


def test_the_depths_differ_for_a_skewed_prior():
    draws = np.random.default_rng(5).exponential(size=(500, 2))
    assert len({centrality(draws, kind)([0.3, 0.4]) for kind in DEPTHS}) == 3
    # Only Mahalanobis depth is blind to the edge of the support.
    assert centrality(draws, "tukey")([-0.1, 1]) < 0.05 < centrality(draws)([-0.1, 1])


@pytest.mark.parametrize(
    ("prior", "kind", "cause"),
    [
        (np.eye(5, 2), "tucky", "Did you mean 'tukey'"),
        (np.eye(5, 3), "tukey", "needs two parameters"),
        (np.zeros((10_001, 2)), "simplicial", "at most 10,000"),
        (np.eye(2, 5), "mahalanobis", "more rows than columns"),
        ([[0, 0], [1, 1], [2, 2], [3, 3]], "tukey", "linear function"),
        ([[0, 1], [1, np.nan], [2, 2]], "mahalanobis", "missing"),
        (stats.dirichlet([1, 1, 1]), "mahalanobis", "Pass draws"),
    ],
)
def test_bad_priors_are_refused(prior, kind, cause):
    with pytest.raises(ValueError, match=cause):
        centrality(prior, kind)
