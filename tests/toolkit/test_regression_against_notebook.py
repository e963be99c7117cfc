"""The toolkit's glm and fit agree with the models that the notebooks write out for themselves."""

import runpy

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import confdist as cd
from compendium import paths

circle = runpy.run_path(str(paths.NOTEBOOKS / "models" / "circle.py"))
logistic = runpy.run_path(str(paths.NOTEBOOKS / "models" / "logistic.py"))


def interval(fit, interest, method):
    ask = fit.posterior if method in ("flat", "matching") else fit.confidence
    return tuple(ask(interest, method).interval())


@pytest.fixture(scope="module")
def urine():
    """The toolkit's fit and the notebook's, each with the probability for one specimen."""
    data = pd.read_csv(paths.ROOT / "data" / "urine.csv").dropna()
    x = data.drop(columns="r")
    toolkit = cd.glm("r ~ " + " + ".join(x), data, family="binomial")
    notebook = cd.Fit(logistic["Logistic"](x, data.r))
    return (toolkit, toolkit.mean_at(x.loc[56])), (notebook, logistic["probability_at"](x.loc[56]))


@pytest.mark.parametrize("method", ["wald", "r", "rstar", "flat", "matching"])
def test_glm_gives_the_logistic_models_intervals(urine, method):
    toolkit, notebook = (
        interval(fit, "calc", method) + interval(fit, probability, method)
        for fit, probability in urine
    )
    assert toolkit == pytest.approx(notebook, abs=1e-5)


def test_glm_scores_simulated_data_as_the_logistic_model_does(urine):
    """So the two give the same coverage, on which the stored long studies rest."""
    methods = ["r", "rstar", "flat", "matching"]
    toolkit, notebook = (fit.study(probability, methods) for fit, probability in urine)
    y = notebook.model.simulate(notebook.theta, 200, np.random.default_rng(0))
    found, expected = toolkit.scores(y), notebook.scores(y)
    # A simulation's fits stop within 0.003 standard errors, and r* divides that error by r.
    tails = np.abs(expected[0]) > 1
    assert tails.sum() > 50
    assert found[:, tails] == pytest.approx(expected[:, tails], abs=0.01)


@pytest.mark.parametrize("method", ["r", "rstar", "flat"])
def test_glm_gives_the_logistic_models_ed50(method):
    dose = pd.DataFrame({"dose": np.repeat([0, 1, 2, 3], 10)})
    y = np.concatenate([np.arange(10) < count for count in (1, 3, 6, 9)]).astype(int)
    toolkit = cd.glm("y ~ dose", dose.assign(y=y), family="binomial")
    notebook = cd.Fit(logistic["Logistic"](dose, y))
    expected = interval(notebook, lambda beta: -beta["Intercept"] / beta["dose"], method)
    found = interval(toolkit, toolkit.effective_dose(0.5, "dose"), method)
    assert found == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("method", ["r", "rstar", "flat"])
def test_fit_gives_the_circles_intervals(method):
    y, n = [1.0, -2.0, 2.0], 4.0
    model = circle["Circle"](y, n)
    toolkit = cd.fit(lambda p: stats.norm([p[mu] for mu in model.start], n**-0.5), y, model.start)
    expected = interval(cd.Fit(model), circle["length"], method)
    assert interval(toolkit, circle["length"], method) == pytest.approx(expected, abs=1e-4)
