"""Formulas, interests and bad input for regressions."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

import confdist as cd


def interval(fit, interest):
    return fit.confidence(interest).interval()


def test_counts_equal_their_binary_rows(doses):
    rows = [(dose, k < dead) for dose, dead, total in doses.to_numpy() for k in range(int(total))]
    binary = cd.glm("dead ~ dose", pd.DataFrame(rows, columns=["dose", "dead"]), link="probit")
    for trials in ("total", 20, doses.total, [20] * 6):
        counts = cd.glm("dead ~ dose", doses, link="probit", trials=trials)
        assert_allclose(interval(counts, "dose"), interval(binary, "dose"), rtol=1e-6)


@pytest.mark.parametrize("link", ["logit", "probit", "cloglog"])
def test_a_mean_is_an_intercept_after_centring(doses, link):
    fit = cd.glm("dead ~ dose", doses, link=link, trials=20)
    centred = cd.glm("dead ~ I(dose - 1.5)", doses, link=link, trials=20)
    mean = {"logit": special.expit, "probit": special.ndtr}.get(link, stats.gumbel_l.cdf)
    expected = mean(interval(centred, "Intercept"))
    assert_allclose(interval(fit, fit.mean_at({"dose": 1.5})), expected, rtol=1e-6)
    assert_allclose(interval(fit, lambda p: mean(p["Intercept"] + 1.5 * p["dose"])), expected, 1e-6)
    # The dose that kills p is above 1.5 just when the mean at 1.5 is below p.
    H = fit.confidence(fit.effective_dose(expected[1], "dose"))
    assert H.cdf(1.5) == pytest.approx(0.025, abs=1e-6)


def test_effective_dose_on_a_log_scale_and_within_a_group(doses):
    both = pd.concat([doses.assign(sex="m"), doses.assign(sex="f", dead=[0, 2, 6, 10, 12, 16])])
    both["mg"] = np.exp(both.dose)
    fit = cd.glm("dead ~ sex + np.log(mg)", both, trials=20)
    found = interval(fit, fit.effective_dose(0.5, "np.log(mg)", at={"sex": "m"}))
    by_hand = interval(fit, lambda p: -(p["Intercept"] + p["sex[T.m]"]) / p["np.log(mg)"])
    assert_allclose(found, by_hand, rtol=1e-6)
    with pytest.raises(ValueError, match="not linear in 'mg'"):
        fit.effective_dose(0.5, "mg", at={"sex": "m"})
    with pytest.raises(ValueError, match="sex"):
        fit.mean_at({"mg": 2})
    with pytest.raises(ValueError, match="unknown"):
        fit.mean_at({"mg": 2, "sex": "unknown"})
    with pytest.raises(ValueError, match="another fit"):
        cd.glm("dead ~ sex + dose", both, trials=20).confidence(fit.mean_at({"mg": 2, "sex": "m"}))


def test_a_contrast_is_a_coefficient_after_recoding():
    data = {"g": list("aabbcc") * 2, "x": [0, 1] * 6, "y": [3, 5, 2, 9, 7, 4, 4, 8, 1, 6, 9, 6]}
    fit = cd.glm("y ~ g * x", data, "poisson")
    recoded = cd.glm("y ~ g * x", data | {"g": list("bbaacc") * 2}, "poisson")
    contrast = {"g[T.c]:x": 1, "g[T.b]:x": -1}
    assert_allclose(interval(fit, contrast), interval(recoded, "g[T.c]:x"), rtol=1e-6)


def test_an_offset_shifts_a_coefficient(doses):
    for family in ("poisson", "gaussian", "gamma"):
        plain = cd.glm("dead ~ dose", doses, family)
        shifted = cd.glm("dead ~ dose", doses, family, offset="dose")
        assert_allclose(np.add(interval(shifted, "dose"), 1), interval(plain, "dose"), rtol=1e-6)
        at_two = shifted.mean_at({"dose": 2}, offset=2), plain.mean_at({"dose": 2})
        assert_allclose(interval(shifted, at_two[0]), interval(plain, at_two[1]), rtol=1e-6)


def test_summary_repeats_each_method(urine):
    row = urine.summary(0.9).loc["calc"]
    for method in ("wald", "r", "rstar"):
        ends = row[[f"{method}_low", f"{method}_high"]]
        assert_allclose(ends, urine.confidence("calc", method).interval(0.9))
    parts = urine.profile("calc", row[["r_low", "r_high"]])
    assert row.nuisance == pytest.approx(parts.nuisance.min(), abs=1e-5)
    assert row.information == pytest.approx(parts.information.min(), abs=1e-5)


def test_missing_values_are_left_out_and_counted(urine, doses):
    assert "2 of 79 rows left out" in repr(urine.confidence("calc"))
    holes = doses.astype("Float64").assign(unused=np.nan)
    holes.loc[1, "dose"] = holes.loc[4, "total"] = pd.NA
    fit = cd.glm("dead ~ center(dose)", holes, trials="total")
    assert fit.notes == ["Missing values: 2 of 6 rows left out."]
    assert fit.estimates == pytest.approx(
        cd.glm("dead ~ center(dose)", doses.drop([1, 4]), trials=20).estimates
    )
    own = cd.fit(
        lambda p: stats.norm(p["b"] * np.array([1, np.nan, 2, 3])), [1, 2, np.nan, 2], {"b": 0}
    )
    assert own.estimates["b"] == pytest.approx(0.7)
    assert "2 of 4" in own.notes[0]


@pytest.mark.parametrize(
    "text",
    [
        ["0,5", "1,5", "2,5", "3,5", "4,5", "5,5"],
        ["0", "1", "n/a", "3", "4", "5"],
        [0, 1, 2, "?", 4, 5],
        [f"{dose} mg" for dose in range(6)],
        ["0%", "1%", "2%", "3%", "4%", "5%"],
    ],
)
def test_numbers_read_as_text_are_never_a_factor(doses, text):
    with pytest.raises(ValueError, match="'dose' looks numeric"):
        cd.glm("dead ~ dose", doses.assign(dose=text), trials=20)
    assert len(cd.glm("dead ~ C(dose)", doses.assign(dose=text), trials=21).estimates) == 6


def test_powers_of_integers_do_not_wrap_around(doses):
    narrow = doses.assign(dose=(doses.dose * 20).astype("int8"))
    fits = [cd.glm("dead ~ I(dose**2)", t, trials=20) for t in (narrow, narrow.astype(float))]
    assert fits[0].estimates == pytest.approx(fits[1].estimates)


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("dead ~ dose", {"family": "binomal"}, "family 'binomal'. Did you mean 'binomial'"),
        ("dead ~ dose", {"family": "poisson", "link": "logit"}, "poisson link 'logit'"),
        ("dead ~ dose", {}, "give trials"),
        ("dead ~ dose", {"trials": 10}, "above its number of trials"),
        ("dead ~ dose", {"trials": "totl"}, "Did you mean 'total'"),
        ("dead ~ dose", {"trials": [20, 20]}, "trials has 2 values"),
        ("dead ~ dose", {"trials": 20, "family": "poisson"}, "trials is for"),
        ("I(-dead) ~ dose", {"family": "poisson"}, "negative count"),
        ("I(dead / 20) ~ dose", {}, "whole numbers"),
        ("dose ~ dead", {"family": "gamma"}, "above 0"),
        ("dead ~ Dose", {"trials": 20}, "Did you mean 'dose'"),
        ("dead ~ np.log(dose - 1)", {"trials": 20}, "infinite or undefined"),
        ("dead ~ np.log(dos)", {"trials": 20}, "dos"),
        ("dead + total ~ dose", {}, "one column"),
        ("~ dose", {}, "response ~ covariates"),
        ("dead ~ (dose", {}, "Cannot read the formula"),
        ("dead ~ C(dose)", {"family": "gaussian"}, "7 parameters and 6 complete rows"),
        ("I(2 * dose) ~ dose", {"family": "gaussian"}, "exactly"),
        ("dead ~ sex", {"trials": 20}, "differ only in case"),
    ],
)
def test_bad_models_are_refused(doses, formula, options, message):
    with pytest.raises(ValueError, match=message):
        cd.glm(formula, doses.assign(sex=list("mmMfff")), **options)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda fit: fit.confidence("calcium"), "Did you mean 'calc'"),
        (lambda fit: fit.confidence(lambda p: p["calcium"]), "Did you mean 'calc'"),
        (lambda fit: fit.confidence(lambda p: 3), "does not depend"),
        (lambda fit: fit.confidence(lambda p: [p["ph"], p["calc"]]), "one number"),
        (lambda fit: fit.confidence(lambda p: np.log(-p["calc"])), "not finite"),
        (lambda fit: fit.confidence(3), "interest must be"),
        (lambda fit: fit.confidence("calc", "r*"), "Unknown method"),
        (lambda fit: fit.confidence("calc").interval(90), "pass 0.9"),
        (lambda fit: fit.confidence({"calc": 2}, "rstar", continuity=True), "not multiples"),
        (lambda fit: fit.posterior("calc", "jeffreys"), "Unknown prior"),
        (lambda fit: fit.posterior("calc", method="exact"), "Unknown method"),
        (lambda fit: fit.posterior("calc", lambda p: -np.inf), "finite log density"),
        (lambda fit: fit.posterior("ph", lambda p: stats.expon.logpdf(-p["ph"])), "use combine"),
        (lambda fit: fit.posterior(lambda p: p["calc"] / p["ph"]), "either sign"),
        (lambda fit: fit.summary(95), "pass 0.95"),
    ],
)
def test_bad_questions_are_refused(urine, call, message):
    with pytest.raises(ValueError, match=message):
        call(urine)


def test_an_identifier_as_a_factor_is_refused_before_it_fills_memory():
    frame = pd.DataFrame({"id": np.arange(100_000), "y": 1})
    with pytest.raises(ValueError, match="limits are 500 coefficients"):
        cd.glm("y ~ C(id)", frame)


def test_results_can_be_pickled(doses):
    fit = cd.glm("dead ~ dose", doses, link="probit", trials=20)
    logit = cd.glm("dead ~ dose", doses, trials=20)
    for H in (
        fit.confidence(fit.mean_at({"dose": 1})),
        fit.posterior("dose"),
        logit.confidence("dose", continuity=True),
        cd.binomial_difference(33, 59, 31, 68),
        cd.counting(4, cd.subsidiary(3, 2)).posterior(),
    ):
        assert pickle.loads(pickle.dumps(H)).interval(0.9) == H.interval(0.9)


def test_names_stay_text_in_html():
    fit = cd.glm("y ~ `<b>`", {"y": [0, 1, 0, 1, 1], "<b>": [1, 2, 3, 4, 5]})
    assert "<b>" not in fit._repr_html_()
    assert "&lt;b&gt;" in fit._repr_html_()
