"""What notebook 16 says of its defaults."""

found = common.coverage(["default", "wald"], replicates, rng=seed)
assert found.loc["default", ["left", "right"]].max() < 0.04 < 0.06 < found.right["wald"]
assert simulated.loc["default", ["left", "right"]].max() < 0.045

assert is_sparse(tables) and not is_sparse(studies)
assert new_study.interval().low < mean.interval().low < mean.interval().high < 0
assert new_study.interval().high > 0
