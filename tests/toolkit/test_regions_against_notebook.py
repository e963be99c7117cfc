"""The toolkit's regions, against the few plain functions with which notebook 6 teaches them."""

import ast
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import special, stats

from compendium import paths
from confdist_toolkit import regions

COVARIANCE = np.array([[1, 0.6], [0.6, 1]])
SAMPLE = np.random.default_rng(1).normal([1, 0], 2, (12, 2))
CLOUD = np.random.default_rng(2).gamma(2, size=(200, 2))
POINTS = np.random.default_rng(3).normal(1, 1.5, (300, 2))


@pytest.fixture(scope="module")
def notebook():
    """The notebook's functions, defined from its source without running its other code."""
    script = paths.find_script("several_parameters")
    module = ast.parse(script.read_text("utf-8"))
    module.body = [node for node in module.body if isinstance(node, ast.FunctionDef)]
    names = {"np": np, "special": special, "stats": stats}
    names |= {"ndtr": special.ndtr, "ndtri": special.ndtri}
    exec(compile(module, script, "exec"), names)
    return SimpleNamespace(**names)


def combined(sample, link):
    prior = stats.multivariate_normal([0, 0], COVARIANCE)
    return regions.combine([prior, regions.hotelling(sample)], link)


def exact_count(points, cloud):
    return np.rint(regions.depth(points, cloud, "tukey") * len(cloud))


@pytest.mark.parametrize("link", ["fisher", "normal"])
def test_combined_pvalues_agree(notebook, link):
    c, p = notebook.centrality(POINTS, COVARIANCE), notebook.hotelling(POINTS, SAMPLE)
    expected = getattr(notebook, f"{link}_link")(c, p)
    np.testing.assert_allclose(combined(SAMPLE, link)(POINTS), expected, rtol=1e-7)


@pytest.mark.parametrize("link", ["fisher", "normal"])
@pytest.mark.parametrize("shift", [0, 2, 6], ids=["agreement", "tension", "conflict"])
def test_combined_regions_have_the_same_area(notebook, link, shift):
    sample = SAMPLE - SAMPLE.mean(axis=0) + [shift, 0]
    grid, cell_areas = notebook.grid_over(sample, 0.95)
    c, p = notebook.centrality(grid, COVARIANCE), notebook.hotelling(grid, sample)
    inside = getattr(notebook, f"{link}_link")(c, p) >= 0.05
    region = combined(sample, link).region(0.95)
    assert region.empty == (not inside.any()) == (link == "fisher" and shift == 6)
    # Each area comes from a grid, and the islands of a conflict hold few of its points.
    assert region.area() == pytest.approx(cell_areas[inside].sum(), rel=0.01, abs=0.005)


def test_mahalanobis_depth_agrees(notebook):
    distance = notebook.squared_distance(POINTS, CLOUD.mean(axis=0), np.cov(CLOUD.T))
    np.testing.assert_allclose(regions.depth(POINTS, CLOUD), 1 / (1 + distance))


def test_tukey_depth_agrees(notebook):
    """The notebook tries a line at each degree, so it can overlook the best but never beat it."""
    exact = exact_count(POINTS, CLOUD)
    excess = notebook.tukey_count(POINTS, CLOUD) - exact
    assert exact.max() > 50
    assert excess.min() == 0 and excess.max() <= 2 and np.mean(excess == 0) > 0.8


def test_tukey_centrality_agrees_but_for_ties(notebook, monkeypatch):
    """The toolkit orders the draws that share a point's depth, and the notebook counts them all."""
    # With exact depths on both sides, ties are the only difference that is left.
    monkeypatch.setitem(notebook.tukey_centrality.__globals__, "tukey_count", exact_count)
    gaps = notebook.tukey_centrality(POINTS, CLOUD) - regions.centrality(CLOUD, "tukey")(POINTS)
    in_draws = np.rint(gaps * (len(CLOUD) + 1))
    tied = np.sum(exact_count(POINTS, CLOUD)[:, None] == exact_count(CLOUD, CLOUD) - 1, axis=1)
    assert (tied == 0).any() and (in_draws >= 0).all() and (in_draws <= tied).all()
