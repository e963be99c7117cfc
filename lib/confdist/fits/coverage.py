"""Simulated tail errors, from the same methods that give users' intervals."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from confdist._numerics.arrays import Array, quietly
from confdist._numerics.newton import Status
from confdist.core.distribution import Distribution
from confdist.fits.reports import coverage_table
from confdist.inputs.checks import (
    check_choice,
    check_rng,
    check_vector,
    check_whole,
    critical_value,
)
from confdist.likelihood.interest import Interest
from confdist.likelihood.profile import Profile
from confdist.likelihood.spread import spread_noise, spreads_with_prior
from confdist.likelihood.working import WorkingModel
from confdist.links import as_link, combine_scores, default_weights, widening
from confdist.methods import Method, Options
from confdist.methods.posterior import under
from confdist.progress import progress
from confdist.workers import run_tasks

if TYPE_CHECKING:
    import pandas as pd

MAX_REPLICATES = 10**9
#: A block of replicates holds about this many numbers, within these limits on its rows.
_BLOCK, _FEWEST, _MOST = 400_000, 4, 4000
#: A long study is cut into about this many tasks, of at most this many blocks each.
_TASKS, _BLOCKS_A_TASK = 64, 16
#: A true value this near a bound, for its size or its standard error, is on it.
_ON_BOUND = 1e-12

#: (rng, size) ↦ the normal scores of H(true value): a row per method, NaN where it failed.
Simulation = Callable[[np.random.Generator, int], Array]


def block_size(model: WorkingModel) -> int:
    """How many replicates to fit at once: enough to hide Python's overhead, in a few megabytes."""
    return int(np.clip(_BLOCK // (len(model.y) + len(model.start) ** 2), _FEWEST, _MOST))


def method_names(methods: Sequence[str], choices: Sequence[str]) -> list[str]:
    """The distinct names of one method or several."""
    names = [methods] if isinstance(methods, str) else list(dict.fromkeys(methods))
    if not [check_choice("method", name, choices) for name in names]:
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
        low, high = np.isclose(self.interest.support, psi, _ON_BOUND, _ON_BOUND * self._se)
        return scores.clip(0 if high else -np.inf, 0 if low else np.inf)

    @property
    def _se(self) -> float:
        return float(np.linalg.norm(self.interest.gradient(self.model.start[None])))


@dataclass(frozen=True)
class UnderPrior:
    """Draw ψ from a prior, then data, and score the CD posterior at that ψ (Theorem 4.1).

    None among the `methods` stands for the Bayes posterior under that prior.
    """

    observed: Profile
    prior: Distribution
    methods: Sequence[Method | None]
    options: Options
    link: Any
    #: Fixed weights, or the information that gives the data's: "expected" or "observed".
    weights: Array | str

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
        scores, weights = np.array([prior, method.scores(profile, psi, self.options)]), self.weights
        usable = ~np.isnan(scores[1])
        combined, divisor = np.full(len(psi), np.nan), np.ones(1)
        if isinstance(weights, str):
            observed = weights == "observed" or method.name == "wald"
            if (key := ("spreads", observed)) not in profile.memo:
                profile.memo[key] = spreads_with_prior(profile, self.prior, observed)
            usable &= (profile.memo[key] > 0).all(axis=0)
            weights = default_weights(profile.memo[key][:, usable], self.link)
            if as_link(self.link).weighs_by_spread and not observed:
                noises = self.prior.spread_noise, spread_noise(self.observed, exact=True)
                divisor = widening(weights, [noise.df for noise in noises])
        combined[usable] = combine_scores(scores[:, usable], weights, self.link) / divisor
        return combined


def weight_rule(weights: ArrayLike | str | None) -> Array | str:
    if isinstance(weights, str):
        return check_choice("weights", weights, ["observed"])
    if weights is None:
        return "expected"
    fixed = check_vector("weights", weights)
    if len(fixed) != 2 or (fixed <= 0).any():
        raise ValueError("weights must be two numbers above 0: the prior's, then the data's.")
    return fixed


@quietly
def _count(task: tuple[Simulation, int, range, float]) -> tuple[Array, int]:
    """Misses on the left, misses on the right and failures over some blocks, and their size."""
    simulation, entropy, blocks, critical = task
    counts = []
    for first in blocks:
        rng = np.random.default_rng(np.random.SeedSequence([entropy, first]))
        score = simulation(rng, min(blocks.step, blocks.stop - first))
        counts.append(np.array([score > critical, score < -critical, np.isnan(score)]).sum(axis=2))
    return np.sum(counts, axis=0), blocks.stop - blocks.start


def tail_errors(
    simulation: Simulation,
    methods: Sequence[str],
    *,
    replicates: int,
    block: int,
    level: float,
    rng: int | np.random.Generator | None,
    n_jobs: int,
    scheduler: str | None,
    notes: Sequence[str] = (),
) -> pd.DataFrame:
    """Run a simulation in blocks, each with its own seed, so that workers change nothing."""
    import pandas as pd

    replicates = check_whole("replicates", replicates, 1, MAX_REPLICATES)
    entropy, critical = int(check_rng(rng).integers(2**63)), critical_value(level)
    # In a long study a task holds several blocks, so that less time goes on sending the model.
    span = block * int(np.clip(replicates // block // _TASKS, 1, _BLOCKS_A_TASK))
    tasks = (
        (simulation, entropy, range(first, min(first + span, replicates), block), critical)
        for first in range(0, replicates, span)
    )
    totals = np.zeros((3, len(methods)), dtype=int)
    with progress(replicates, "replicate", "coverage") as bar:
        for counts, size in run_tasks(_count, tasks, n_jobs=n_jobs, scheduler=scheduler):
            totals += counts
            bar.update(size)
    left, right, failed = totals
    used = np.where(failed < replicates, replicates - failed, np.nan)
    shares = {"left": left / used, "center": (used - left - right) / used, "right": right / used}
    errors = {f"{name}_se": np.sqrt(p * (1 - p) / used) for name, p in shares.items()}
    table = pd.DataFrame(shares | errors | {"failed": failed}, pd.Index(methods, name="method"))
    return coverage_table(table, replicates, level, notes)
