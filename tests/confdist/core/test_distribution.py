import pickle
import subprocess
import sys

import matplotlib
import numpy as np
import pytest
from scipy import special, stats

import confdist as cd
from confdist.inputs.checks import check_choice

matplotlib.use("agg")


class FromScore(cd.Distribution):
    """Knows only its score, as a likelihood root does, and counts the calls."""

    def __init__(self, score, **options):
        super().__init__(**{"method": "a test", "center": 0, "scale": 1, **options})
        self.function, self.calls = score, []

    def _score(self, x):
        assert x.ndim == 1 and np.isfinite(x).all()
        assert (x >= self.support[0]).all() and (x <= self.support[1]).all()
        self.calls.append(x)
        return self.function(x)


def disguised(known):
    def score(x):
        with np.errstate(all="ignore"):
            lower, upper = known.logcdf(x), known.logsf(x)
        return np.where(lower < upper, special.ndtri_exp(lower), -special.ndtri_exp(upper))

    return FromScore(
        score, center=known.ppf(0.6), scale=known.ppf(0.8) - known.ppf(0.3), support=known.support()
    )


@pytest.fixture
def ax():
    import matplotlib.pyplot as plt

    yield plt.subplots()[1]
    plt.close("all")


@pytest.mark.parametrize(
    ("known", "mode"),
    [
        (stats.norm(1e8, 3), 1e8),
        (stats.gamma(3, scale=1e-8), 2e-8),
        (stats.beta(2, 5), 0.2),
        (stats.t(3), 0),
        (stats.lognorm(1), np.exp(-1)),
        (stats.gumbel_r(4, 2), 4),
    ],
)
def test_everything_follows_from_the_score(known, mode):
    H, p = disguised(known), np.array([1e-9, 0.01, 0.3, 0.5, 0.9, 0.999])
    x, sd = known.ppf(p), known.std()
    np.testing.assert_allclose(H.ppf(p), x, rtol=1e-6, atol=1e-6 * sd)
    for name in ["cdf", "sf", "logcdf", "logsf"]:
        np.testing.assert_allclose(getattr(H, name)(x), getattr(known, name)(x), rtol=1e-9)
    np.testing.assert_allclose(H.pdf(x[1:]), known.pdf(x[1:]), rtol=1e-4)
    assert H.mean() == pytest.approx(known.mean(), abs=1e-6 * sd)
    assert H.std() == pytest.approx(sd, rel=1e-6)
    assert H.mode() == pytest.approx(mode, abs=1e-3 * sd)


def test_heavy_tails_have_far_quantiles_and_no_moments():
    cauchy, t2 = disguised(stats.cauchy()), disguised(stats.t(2))
    assert cauchy.ppf(1e-100) == pytest.approx(-1e100 / np.pi, rel=1e-5)
    assert np.isnan(cauchy.mean()) and cauchy.std() == np.inf
    assert t2.mean() == pytest.approx(0, abs=1e-6) and t2.std() == np.inf
    assert disguised(stats.pareto(0.8)).mean() == np.inf


def test_broadcasts_and_respects_the_support():
    H = FromScore(lambda x: x, support=(0, 2))
    assert H.cdf([[-1, 0], [2, 3]]).tolist() == [[0, 0.5], [1, 1]]
    assert isinstance(H.cdf(1), float) and isinstance(H.ppf(0.6), float)
    assert np.isnan(H.cdf(np.nan)) and np.isnan(H.ppf(np.nan))
    assert H.ppf([0, 0.2, 0.99, 1]).tolist() == [0, 0, 2, 2]
    assert H.pdf([-1, 3, np.inf]).tolist() == [0, 0, 0]
    assert H.cdf([]).shape == H.ppf([]).shape == (0,)


def test_mass_on_a_bound(ax):
    H = FromScore(lambda x: x - 1, support=(0, np.inf))
    phi, Phi = stats.norm.pdf(1), stats.norm.cdf(1)
    assert H.interval() == pytest.approx((0, 2.959964))
    assert "lower end is the parameter's bound" in repr(H)
    assert H.mean() == pytest.approx(Phi + phi)
    assert H.std() ** 2 == pytest.approx(2 * Phi + phi - (Phi + phi) ** 2)
    assert H.pdf(0) == pytest.approx(phi, rel=1e-3)
    assert (H.pvalue(0, "greater"), H.pvalue(0, "less")) == pytest.approx((1 - Phi, 1))
    assert H.transform(np.negative).cdf([-1e-9, 0]) == pytest.approx([Phi, 1])
    assert H.plot(ax=ax).lines[0].get_xdata()[0] == 0


@pytest.mark.parametrize("shift", [1, 9])
def test_nearly_all_mass_on_a_bound(shift, ax):
    H = FromScore(lambda x: x + shift, support=(0, np.inf))
    assert H.median() == H.mode() == 0
    assert H.mean() == pytest.approx(stats.norm.pdf(shift) - shift * stats.norm.sf(shift))
    assert H.spread(0) > 0
    assert np.ptp(H.plot(ax=ax).lines[0].get_xdata()) > 0


@pytest.mark.parametrize("top", [1.5, 0.0, -0.5])
def test_mass_at_infinity(top, ax):
    H = FromScore(lambda x: np.minimum(x, top) - 0.01)
    low, high = H.interval()
    assert (low, high) == pytest.approx((-1.949964, np.inf))
    assert "no finite upper limit" in repr(H) and "no finite upper" in H._repr_html_()
    assert H.summary()[["mean", "std"]].tolist() == [np.inf, np.inf]
    assert H.transform(np.exp).interval() == pytest.approx((np.exp(low), np.inf))
    assert H.transform(special.expit).interval().high == 1
    assert np.isfinite(H.plot(ax=ax).lines[0].get_xydata()).all()
    assert np.isfinite(cd.combine([cd.normal(0, 1), H]).summary()).all()


def test_an_interval_takes_few_calls_near_the_centre():
    H = FromScore(lambda x: x + 0.1 * np.tanh(x))
    H.interval()
    assert len(H.calls) <= 4
    assert np.abs(np.concatenate(H.calls)).max() <= 3


def test_noise_in_the_score_does_not_reach_the_density():
    H, x = FromScore(lambda x: x + 1e-7 * np.sin(1e9 * x)), np.linspace(-3, 3, 50)
    np.testing.assert_allclose(H.pdf(x), stats.norm.pdf(x), rtol=1e-4)
    assert (H.mean(), H.std()) == pytest.approx((0, 1), abs=1e-6)
    assert sum(map(len, H.calls)) < 1500


def test_pvalues():
    H = cd.normal(1, 0.5)
    assert H.pvalue(0, "greater") == pytest.approx(stats.norm.sf(2))
    assert H.pvalue(0, "less") == pytest.approx(stats.norm.cdf(2))
    assert H.pvalue(2) == pytest.approx(2 * stats.norm.sf(2))


@pytest.mark.parametrize(
    ("H", "function", "known"),
    [
        (cd.normal(1, 0.5), np.exp, stats.lognorm(0.5, scale=np.e)),
        (cd.normal(1, 0.5), lambda x: np.exp(-x), stats.lognorm(0.5, scale=1 / np.e)),
        (cd.normal(1, 0.5), lambda x: 3 - 2 * x, stats.norm(1, 1)),
        (cd.normal(0, 1), lambda x: np.exp(x) / (1 + np.exp(x)), stats.johnsonsb(0, 1)),
        (cd.as_distribution(stats.gamma(5)), np.reciprocal, stats.invgamma(5)),
        (cd.as_distribution(stats.lognorm(2)), np.log, stats.norm(0, 2)),
    ],
)
def test_transform(H, function, known):
    T, x = H.transform(function), known.ppf([0.001, 0.2, 0.5, 0.9])
    assert T.interval(0.9) == pytest.approx(known.interval(0.9))
    assert T.ppf(0.2) == pytest.approx(x[1])
    np.testing.assert_allclose(T.cdf(x), known.cdf(x), rtol=1e-9)
    np.testing.assert_allclose(T.pdf(x), known.pdf(x), rtol=1e-4)
    assert (T.mean(), T.std()) == pytest.approx((known.mean(), known.std()), abs=1e-6)


def test_transform_needs_a_function_that_is_monotone_where_the_mass_is():
    assert cd.normal(10, 1).transform(np.log).median() == pytest.approx(np.log(10))
    for function in [np.log, np.square, np.reciprocal, np.zeros_like, np.sin]:
        with pytest.raises(ValueError, match="monotone"):
            cd.normal(1, 1).transform(function)


def test_plots_show_the_functions_and_keep_names_literal(ax):
    H = cd.normal(0, 1, name=r"$\oops$ <b>")
    expected = {"density": H.pdf, "cdf": H.cdf, "curve": lambda x: special.erf(abs(x) / 2**0.5)}
    for kind, function in expected.items():
        x, y = H.plot(kind, ax=ax).lines[-1].get_data()
        np.testing.assert_allclose(y, function(x), atol=1e-12)
    ax.figure.canvas.draw()
    assert "&lt;b&gt;" in H._repr_html_()
    assert len(cd.combine([stats.norm(), H]).plot().lines) == 3
    assert len(cd.combine([stats.norm(), H]).plot(sources=False).lines) == 1


def test_intervals_display_enough_digits_and_pickle():
    assert repr(cd.Interval(1e6 + 0.25, 1e6 + 0.5)) == "(1000000.25, 1000000.5)"
    interval = pickle.loads(pickle.dumps(cd.Interval(0, 2, (0, 9))))
    assert interval == (0, 2) and "bound" in repr(interval)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda H: H.interval(90), "pass 0.9"),
        (lambda H: H.ppf(95), "between 0 and 1"),
        (lambda H: H.cdf("x"), "only numbers"),
        (lambda H: H.pvalue(0, "two_sided"), "Did you mean 'two-sided'"),
        (lambda H: H.plot("pdf"), "Choose from 'density'"),
        (lambda H: check_choice("link", "Normal", ["normal"]), "Did you mean 'normal'"),
    ],
)
def test_bad_arguments(call, message):
    with pytest.raises(ValueError, match=message):
        call(cd.normal(0, 1))


def test_import_is_light():
    code = "import sys, confdist; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    )
    assert "confdist" in loaded.stdout.split()
    assert not {"matplotlib", "IPython", "ipykernel"} & set(loaded.stdout.split())
