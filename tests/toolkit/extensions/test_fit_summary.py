import numpy as np
from numpy.testing import assert_allclose

import confdist as cd


def test_summary_shows_the_default_and_can_exponentiate():
    fit = cd.glm("events ~ treated", {"events": [0, 5], "treated": [1, 0]}, trials=20)
    table, interval = fit.summary(exponentiate=True), fit.confidence("treated").interval()
    assert_allclose(table.loc["treated", ["low", "high"]], np.exp(interval))
    assert table.attrs["method"]["treated"] == "exact"
    assert "exp(treated)" in repr(table)
    assert "95% lower" in table._repr_html_()
