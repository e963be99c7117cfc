"""Simulated tail errors, from the same methods that give users' intervals."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from confdist._numerics.arrays import Array, blocks, quietly
from confdist._numerics.newton import Status
from confdist._numerics.tolerances import RESIDUE
from confdist.display.formatting import Table, method_label, percent
from confdist.inputs import checks
from confdist.likelihood.interest import Interest
from confdist.likelihood.profile import Profile
from confdist.likelihood.spread import spread_noise, spreads_with_prior
from confdist.likelihood.working import WorkingModel
from confdist.links import as_link, combine_scores, default_weights, widening
from confdist.methods.posterior import under
from confdist.methods.record import Method, Options, require_regular
from confdist.progress import progress
from confdist.sources.priors import as_distribution
from confdist.workers import run_tasks

if TYPE_CHECKING:
    import pandas as pd

MAX_REPLICATES = 10**9
#: A block of replicates holds about this many numbers, within these limits on its rows.
_BLOCK, _FEWEST, _MOST = 400_000, 4, 4000

#: (rng, size) ↦ the normal scores of H(true value): a row per method, NaN where it failed.
Simulation = Callable[[np.random.Generator, int], Array]


def block_size(model: WorkingModel) -> int:
    """How many replicates to fit at once: enough to hide Python's overhead, in a few megabytes."""
    return int(np.clip(_BLOCK // (len(model.y) + len(model.start) ** 2), _FEWEST, _MOST))


def method_names(methods: Sequence[str], choices: Sequence[str]) -> list[str]:
    """The distinct names of one method or several."""
    names = [methods] if isinstance(methods, str) else list(dict.fromkeys(methods))
    if not [checks.check_choice("method", name, choices) for name in names]:
        raise ValueError("methods is empty. Name at least one, such as 'default'.")
    return names


@dataclass(frozen=True)
class AtFixedTruth:
    """Draw data at one θ, and score the true interest. Fits begin at `start`."""

    model: WorkingModel
    interest: Interest
    theta: Array
    start: Array
    methods: Sequence[Method]
    options: Options

    def __call__(self, rng: np.random.Generator, size: int) -> Array:
        return self.scores(self.model.simulate(self.theta, size, rng))

    def profile(self, y: Array) -> Profile:
        return Profile(self.model, y, self.model.fit(y, self.start), self.interest, self.start)

    @quietly
    def scores(self, y: Array) -> Array:
        """Each method's score at the true value, for data sets from anywhere. They share fits."""
        profile, psi = self.profile(y), self.interest.value(self.theta)
        scores = np.array([method.scores(profile, psi, self.options) for method in self.methods])
        # No interval lies wholly beyond a true value that is on a bound.
        se = np.linalg.norm(self.interest.gradient(self.model.start[None]))
        low, high = np.isclose(self.interest.support, psi, RESIDUE, RESIDUE * se)
        return scores.clip(0 if high else -np.inf, 0 if low else np.inf)


class UnderPrior:
    """Draw ψ from a prior, then data, and score the CD posterior at that ψ (Theorem 4.1).

    None among the `methods` stands for the Bayes posterior under that prior. `link` and `weights`
    are as in `Fit.coverage`.
    """

    def __init__(
        self, profile: Profile, prior: Any, methods: list[Method | None], link: Any, weights: Any
    ) -> None:
        require_regular(profile, "A true value to simulate from")
        self.observed, self.prior, self.methods = profile, as_distribution(prior), methods
        self.link, self.weights = link, weights
        self.df = [self.prior.spread_noise.df, spread_noise(profile, exact=True).df]
        if isinstance(weights, str):
            checks.check_choice("weights", weights, ["observed"])
        elif weights is not None:
            self.weights = checks.check_vector("weights", weights)
            if len(self.weights) != 2 or (self.weights <= 0).any():
                raise ValueError("weights must be 2 numbers above 0: the prior's, then the data's.")

    def __call__(self, rng: np.random.Generator, size: int) -> Array:
        model, interest = self.observed.model, self.observed.interest
        prior_score = rng.normal(size=size)
        psi = self.prior._quantile(prior_score)
        theta, *_, status = self.observed.at(psi).optimum
        impossible = (status == Status.FAILED) | (np.clip(psi, *interest.support) != psi)
        if impossible.any():
            raise ValueError(
                f"The prior gives {interest.name} the value {psi[impossible][0]:.4g}, which the "
                "model cannot have. Use a prior within the parameter's range."
            )
        y = model.simulate(theta, size, rng)
        profile = Profile(model, y, model.fit(y, theta), interest, theta)
        return np.array([self._scores(m, profile, psi, prior_score) for m in self.methods])

    def _scores(self, method: Method | None, profile: Profile, psi: Array, prior: Array) -> Array:
        if method is None:
            bayes = under(lambda theta: np.log(self.prior.pdf(profile.interest.value(theta))))
            return bayes.scores(profile, psi, Options(expansion="mode"))
        scores, weights = np.array([prior, method.scores(profile, psi, Options())]), self.weights
        usable = ~np.isnan(scores[1])
        combined, divisor = np.full(len(psi), np.nan), np.ones(1)
        if not isinstance(weights, np.ndarray):
            observed = weights == "observed" or method.name == "wald"
            if (key := ("spreads", observed)) not in profile.memo:
                profile.memo[key] = spreads_with_prior(profile, self.prior, observed)
            usable &= (profile.memo[key] > 0).all(axis=0)
            weights = default_weights(profile.memo[key][:, usable], self.link)
            if as_link(self.link).weighs_by_spread and not observed:
                divisor = widening(weights, self.df)
        combined[usable] = combine_scores(scores[:, usable], weights, self.link) / divisor
        return combined


@quietly
def _count(simulation: Simulation, entropy: int, critical: float, block: slice) -> Array:
    z = simulation(np.random.default_rng([entropy, block.start]), block.stop - block.start)
    return np.sum([z > critical, np.abs(z) <= critical, z < -critical, np.isnan(z)], axis=2).T


def count_errors(
    simulation: Simulation, replicates: int, block: int, level: float, rng: Any, **workers: Any
) -> Array:
    """For each method, the intervals left of the truth, over it and right of it, and the failures.

    Each `block` of replicates has its own seed, so the `workers` of `run_tasks` change nothing.
    """
    replicates = checks.check_whole("replicates", replicates, 1, MAX_REPLICATES)
    entropy, totals = int(checks.check_rng(rng).integers(2**63)), np.zeros(1)
    count = partial(_count, simulation, entropy, checks.critical_value(level))
    with progress(replicates, "replicate", "coverage") as bar:
        for counts in run_tasks(count, blocks(replicates, 1, block), **workers):
            totals = totals + counts
            bar.update(counts[0].sum())
    return totals


def error_table(
    counts: Array, methods: Sequence[str], level: float, notes: Sequence[str] = ()
) -> pd.DataFrame:
    """Those counts as shares, displayed with `notes` on the model that they assume."""
    from confdist.display.summaries import SummaryFrame

    sides, used = ["left", "center", "right"], counts[:, :3].sum(axis=1, keepdims=True)
    shares, failed = counts[:, :3] / used, counts[:, 3].astype(int)
    errors = np.sqrt(shares * (1 - shares) / used)
    table = SummaryFrame(np.hstack([shares, errors]), methods, sides + [f"{s}_se" for s in sides])
    table["failed"], table.index.name = failed, "method"
    rows = [
        [method_label(name), *map("{:.2%} ± {:.2%}".format, shares[k], errors[k]), f"{failed[k]:,}"]
        for k, name in enumerate(methods)
    ]
    source = f"{counts[0].sum():,.0f} data sets from the model"
    title = f"Coverage of {percent(level)} intervals, in {source}"
    return table.showing(Table(title, rows, ["", *sides, "failed"], notes))
