"""Each mistaken call of a model gets a ValueError that names its cause."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import confdist as cd

TABLE = pd.DataFrame({"x": [0, 1, 2, 3, 4, 5], "y": [1, 4, 9, 13, 18, 20]})
PAIRS = {"set": [1, 1, 2, 2, 3, 3], "x": [0, 1, 1, 0, 2, 0], "y": [1, 0] * 3}
Y, START = [1.2, 0.3, 2.2, 1.9], {"m": 1, "s": 1}


def assay(formula="y ~ x", table=TABLE):
    return cd.glm(formula, table, trials=20)


def normal(p):
    return stats.norm(p["m"], p["s"])


def loglik(p, y):
    return normal(p).logpdf(y)


def draw(p, rng):
    return rng.normal(p["m"], p["s"], 4)


def measured(count):
    return cd.counting(3, cd.subsidiary(count, 2))


REFUSALS = {
    "DataFrame or a dict": lambda: assay(table="doses.csv"),
    "two columns named 'x'": lambda: assay(table=pd.concat([TABLE, TABLE.x], axis=1)),
    "'x' is empty": lambda: assay(table=TABLE.assign(x=np.nan)),
    "intercept's name": lambda: assay("y ~ Intercept", TABLE.assign(Intercept=TABLE.x)),
    "'x' is all zeros": lambda: assay(table=TABLE.assign(x=0)),
    "Cannot read the formula": lambda: assay("y ~ I(x"),
    "2 coefficients and 1 complete": lambda: assay(table=TABLE[:1]),
    "not all finite": lambda: assay("y ~ np.log(x + 1)").mean_at({"x": -3}),
    "For ED50, pass 0.5": lambda: assay().effective_dose(50, "x"),
    "needs family='binomial'": lambda: cd.glm("y ~ x", TABLE, "poisson").effective_dose(0.5, "x"),
    "y has 1 values for the 2 rows": lambda: cd.glm_arrays([[1], [1]], [1]),
    "1 different names": lambda: cd.glm_arrays([[1]], [1], names=["a", "b"]),
    "has no formula": lambda: cd.glm_arrays([[1]], [1], trials=2).mean_at({}),
    "no intercept": lambda: cd.glm("y ~ x", PAIRS, strata="set").mean_at({"x": 1}),
    "is all 0": lambda: cd.glm("y ~ 1", {"y": [0, 0, 0]}, "negative_binomial"),
    "end of its range": lambda: (fit := assay()).confidence(fit.mean_at({"x": 100})),
    "No exact distribution": lambda: assay().coverage(
        lambda p: p["x"] ** 2 + p["Intercept"], "exact"
    ),
    "has no method=": lambda: assay().posterior("x", "matching", "mode"),
    "has no mode": lambda: assay().posterior("x", lambda p: 50 * p["x"] ** 2, "mode"),
    "could not be maximised with": lambda: cd.two_binomials(3, 9, 4, 9).profile("difference", 2),
    "the model cannot have": lambda: measured(4).coverage("signal", prior=stats.norm()),
    "infinite or out of range": lambda: measured(4).coverage("signal", at={"signal": -1}),
    "is negative": lambda: measured(4).coverage("signal", at={"background[1]": -1, "signal": 9}),
    'need the interest "signal"': lambda: measured(4).confidence("background[1]", "cls"),
    'and prior="flat"': lambda: measured(4).posterior(prior=lambda p: 0, method="exact"),
    "every subsidiary count above 0": lambda: measured(0).posterior(method="rstar"),
    "no background and no acceptance": lambda: cd.counting([1, 0], acceptance=[1, 0]),
    "true tau2 is negative": lambda: cd.meta(Y, [1] * 4).coverage("mean", at={"tau2": -0.1}),
    "give each parameter a value": lambda: cd.fit(normal, Y, [1, 1]),
    "must be a pair": lambda: cd.fit(normal, Y, START, bounds={"s": 0}),
    "strictly inside its bounds": lambda: cd.fit(normal, Y, START, bounds={"s": (1, None)}),
    "only together with simulate": lambda: cd.fit(normal, Y, START, simulations=100),
    "must be a function": lambda: cd.fit(lambda: None, Y, START),
    "gets y as an array": lambda: cd.fit(loglik, TABLE, START),
    "y is empty": lambda: cd.fit(normal, [], START),
    "The limits are 50": lambda: cd.fit(normal, Y, dict.fromkeys(map(str, range(51)), 1)),
    "from 20 to": lambda: cd.fit(loglik, Y, START, simulate=draw, simulations=5),
    "y has missing values": lambda: cd.fit(loglik, [*Y, np.nan], START),
    "y must be a flat list": lambda: cd.fit(normal, [Y, Y], START),
    "must return a one-dimensional": lambda: cd.fit(lambda p: p["m"], Y, START),
    "describes shape": lambda: cd.fit(lambda p: stats.norm(p["m"] * np.ones(3)), Y, START),
    "2 parameters and 1 complete": lambda: cd.fit(normal, [1, np.nan], START),
    r"y\[1\] = -1 is impossible": lambda: cd.fit(
        lambda p: stats.expon(0, p["s"]), [1, -1], {"s": 1}
    ),
    "undefined there": lambda: cd.fit(lambda p: stats.norm(np.log(p["m"] - 2), p["s"]), Y, START),
}


@pytest.mark.parametrize("message", REFUSALS)
def test_a_mistake_is_named(message):
    with pytest.raises(ValueError, match=message):
        REFUSALS[message]()
