"""The toolkit's counting experiment and two binomials, against the notebooks' own versions."""

import ast
import runpy
from functools import reduce

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

import confdist as cd
from compendium import paths

Counting = runpy.run_path(paths.NOTEBOOKS / "models" / "counting.py")["Counting"]
Trial = runpy.run_path(paths.NOTEBOOKS / "models" / "trial.py")["Trial"]

T, U = 16, 25
ONE_CHANNEL = [13], [48], [25]
THREE_CHANNELS = [5, 2, 4], [15, 19, 13], [9, 7, 10]
WITH_ZEROS = [0, 3, 1, 0], [4, 0, 7, 2], [2, 5, 0, 1]


def toolkit_counting(n, y, z):
    return cd.counting(n, cd.subsidiary(y, T), cd.subsidiary(z, U))


@pytest.fixture(scope="module")
def flat_posterior():
    """The function as the notebook defines it, without running the rest of the notebook."""
    script = paths.find_script("poisson_counting")
    tree = ast.parse(script.read_text("utf-8"))
    tree.body = [node for node in tree.body if getattr(node, "name", "") == "flat_posterior"]
    namespace = {"np": np, "reduce": reduce, "special": special, "stats": stats}
    exec(compile(tree, script, "exec"), namespace)
    return namespace["flat_posterior"]


def assert_same_roots(ours, theirs, interest, name):
    psi = theirs.confidence(name, "wald").ppf([0.05, 0.3, 0.9, 0.99])
    columns = ["r", "rstar", "rstar_flat"]
    found, expected = ours.profile(interest, psi), theirs.profile(name, psi)
    assert_allclose(found[columns], expected[columns], atol=1e-4)


@pytest.mark.parametrize("counts", [ONE_CHANNEL, THREE_CHANNELS])
def test_counting_agrees_with_the_notebooks_model(counts):
    ours, theirs = cd.Fit(Counting(*counts, T, U)), toolkit_counting(*counts)
    assert_allclose([*ours.estimates.values()], [*theirs.estimates.values()], rtol=1e-5)
    assert_same_roots(ours, theirs, "signal", "signal")
    prior = stats.gamma(8, scale=1.5)
    found, expected = (cd.combine([prior, f.confidence("signal", "rstar")]) for f in (ours, theirs))
    assert_allclose(found.interval(), expected.interval(), rtol=1e-3)


@pytest.mark.parametrize("counts", [ONE_CHANNEL, THREE_CHANNELS, WITH_ZEROS])
def test_the_exact_posterior_agrees_with_the_notebooks(flat_posterior, counts):
    levels = np.array([0.001, 0.1, 0.5, 0.9, 0.999])
    quantiles = toolkit_counting(*counts).posterior(method="exact").ppf(levels)
    assert_allclose(flat_posterior(*counts, T, U)(quantiles[:, None]), levels, atol=1e-6)


@pytest.mark.parametrize("counts", [(33, 59, 31, 68), (3, 12, 9, 10)])
def test_two_binomials_agrees_with_the_notebooks_model(counts):
    ours, theirs = cd.Fit(Trial(*counts)), cd.two_binomials(*counts)
    assert ours.estimates == pytest.approx(theirs.estimates, rel=1e-5)
    assert_same_roots(ours, theirs, {"p1": 1, "p2": -1}, "difference")
