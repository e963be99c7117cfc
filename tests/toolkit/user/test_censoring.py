

@pytest.mark.parametrize("tail", ["sf", "cdf"])
def test_a_chance_far_beyond_the_data_has_the_interval_of_its_log_hazard(tail):
    def law(p):
        return stats.weibull_min(p["shape"], scale=p["scale"])

    time = np.array([22, 41, 66] + [80] * 60)
    fit = cd.fit(law, time, {"shape": 1, "scale": 1000}, observed=time < 80)
    log_hazard = fit.confidence(lambda p: p["shape"] * np.log(800 / p["scale"]))
    chance = fit.confidence(lambda p: getattr(law(p), tail)(800))
    survival = np.exp(-np.exp(log_hazard.interval()))
    assert chance.method == log_hazard.method
    expected = survival[::-1] if tail == "sf" else 1 - survival
    assert list(chance.interval()) == pytest.approx(expected, rel=1e-3)
