"""What must hold for every source, wrapper and combination."""

import pickle

import numpy as np
import pytest
from scipy import integrate, special, stats

import confdist as cd
from confdist.core.distribution import Wrapper

SAMPLE = np.random.default_rng(0).gamma(3, size=12)


class OnABound(cd.Distribution):
    def __init__(self):
        super().__init__(method="a test", center=1, scale=1, support=(0, np.inf))

    def _score(self, x):
        return x - 1


class InPieces(cd.Distribution):
    """Like a ratio's, its test rejects a stretch of values and accepts those beyond."""

    def __init__(self):
        super().__init__(method="a test", center=0, scale=1)

    def _score(self, x):
        return x.clip(max=3)

    def _raw_score(self, x):
        return np.minimum(x, np.maximum(6 - x, 1))

    def confidence_set(self, level=0.95):
        z = special.ndtri((1 + level) / 2)
        return [cd.Interval(-z, z), cd.Interval(6 - z, np.inf, status=(None, "unsettled"))]


SOURCES = {
    "normal": lambda: cd.normal(2, 0.7),
    "t": lambda: cd.student_t(SAMPLE),
    "interval": lambda: cd.from_interval(0.8, 4.2, 0.9, "log"),
    "correlation": lambda: cd.correlation(r=0.6, n=9),
    "scipy": lambda: cd.as_distribution(stats.gamma(3)),
    "histogram": lambda: cd.histogram([0, 1, 2, 3, 5], [1, 3, 0, 2]),
    "quantiles": lambda: cd.from_quantiles({0.1: 0.2, 0.5: 0.3, 0.9: 0.7}, "logit"),
    "pool": lambda: cd.pool([stats.gamma(2), cd.normal(4, 1), stats.uniform(1, 2)]),
    "signed rank": lambda: cd.signed_rank(SAMPLE.round(1)),
    "bootstrap": lambda: cd.bootstrap(SAMPLE, replicates=999),
    "bound": OnABound,
    "pieces": InPieces,
    "combined": lambda: cd.combine([stats.gamma(3), cd.student_t(SAMPLE)]),
    "combined steps": lambda: cd.combine([stats.norm(3), cd.signed_rank(SAMPLE)], "laplace"),
}
STEPS = {"signed rank", "bootstrap", "combined steps"}
WRAPPERS = {
    "bare": lambda H: H,
    "relabelled": lambda H: Wrapper(H, method="another name"),
    "rising": lambda H: H.transform(np.exp),
    "falling": lambda H: H.transform(lambda x: 1 - np.arcsinh(x)),
}


def probes(H):
    """Points across the distribution and beyond it, with the bounds but off any step."""
    low, high = H.ppf([0.01, 0.99])
    points = low + (high - low) * np.random.default_rng(1).uniform(-0.6, 1.8, 25)
    return [*points, *(end for end in H.support if np.isfinite(end))]


@pytest.mark.parametrize("wrapper", WRAPPERS)
@pytest.mark.parametrize("source", SOURCES)
def test_a_value_is_in_the_set_exactly_when_its_p_value_says_so(source, wrapper):
    H = WRAPPERS[wrapper](SOURCES[source]())
    pvalues = {x: H.pvalue(x) for x in probes(H)}
    for level in (0.8, 0.95):
        pieces = H.confidence_set(level)
        for x, p in pvalues.items():
            assert any(low <= x <= high for low, high in pieces) == (p > 1 - level), x


@pytest.mark.parametrize("source", SOURCES)
def test_the_identity_transform_changes_nothing(source):
    def answers(H):
        posterior = cd.combine([stats.logistic(1), H])
        tests = [H.pvalue(v, side) for v in x[-8:] for side in ("two-sided", "greater", "less")]
        return np.concatenate(
            [
                *(H.cdf(x), H.pdf(x[:25]), tests, *H.confidence_set(), H.simulation_error()),
                *([H.median(), H.spread(middle), *H.spread_noise], H.rvs(3, rng=0)),
                *(posterior.weights, posterior.interval(), [posterior.conflict]),
            ]
        )

    H = SOURCES[source]()
    x, middle, same = probes(H), H.median(), H.transform(lambda x: x)
    np.testing.assert_allclose(answers(same), answers(H), rtol=1e-5, atol=1e-9)
    assert (same.interval().status, same.notes) == (H.interval().status, H.notes)


@pytest.mark.parametrize("source", sorted(set(SOURCES) - {"pieces"}))
def test_a_pool_of_one_is_that_source_even_in_a_conflict(source):
    def answers(H):
        posterior = cd.combine([H, rival], weights=[1, 1])
        return [*H.ppf([0.1, 0.9]), *H.simulation_error(), *posterior.interval()]

    H = SOURCES[source]()
    rival = cd.normal(H.ppf(0.99) + 2 * H.scale, H.scale / 3)
    np.testing.assert_allclose(answers(cd.pool([H])), answers(H), rtol=1e-4, atol=1e-6)


def test_a_pool_has_the_simulation_error_that_other_draws_show():
    pools = [
        cd.pool([cd.bootstrap(SAMPLE, replicates=499, rng=seed), cd.normal(3, 0.3)])
        for seed in range(150)
    ]
    scatter = np.std([H.interval() for H in pools], axis=0)
    stated = np.mean([H.simulation_error() for H in pools[:30]], axis=0)
    np.testing.assert_allclose(stated, scatter, rtol=0.25)


def test_a_ratio_keeps_its_log_axis_when_combined():
    ratio = cd.bootstrap(SAMPLE, replicates=199).transform(np.exp)
    assert cd.combine([ratio, ratio]).log_axis


@pytest.mark.parametrize("wrapper", ["bare", "falling"])
@pytest.mark.parametrize("source", sorted(set(SOURCES) - STEPS))
def test_all_routes_to_a_quantity_agree(source, wrapper):
    H, p = WRAPPERS[wrapper](SOURCES[source]()), np.array([0.2, 0.45, 0.5, 0.8])
    x = H.ppf(p)
    tails = [H.cdf(x), 1 - H.sf(x), np.exp(H.logcdf(x)), -np.expm1(H.logsf(x))]
    tests = [[H.pvalue(v, "greater") for v in x], [1 - H.pvalue(v, "less") for v in x]]
    np.testing.assert_allclose([*tails, *tests, special.ndtr(H.score(x))], [p] * 7, atol=1e-6)
    assert H.median() == pytest.approx(x[2])
    assert H.cdf(x).tolist() == pytest.approx([H.cdf(v) for v in x])
    grid = np.linspace(x[0], x[1], 401)
    assert integrate.simpson(H.pdf(grid), x=grid) == pytest.approx(0.25, abs=2e-3)


@pytest.mark.parametrize("source", SOURCES)
def test_many_draws_are_the_quantiles_of_normal_scores(source):
    H = SOURCES[source]()
    size = 2100 if source in STEPS else 20_000
    draws = H.rvs((size // 100, 100), rng=3)
    p = special.ndtr(np.random.default_rng(3).standard_normal(size)[:100])
    np.testing.assert_allclose(draws[0], H.ppf(p), atol=1e-3 * H.scale)


@pytest.mark.parametrize("source", SOURCES)
def test_pickling_and_displays(source):
    H = SOURCES[source]()
    shown = repr(H)
    assert repr(pickle.loads(pickle.dumps(H))) == shown
    assert all(repr(piece) in shown for piece in H.confidence_set())
