"""Simulated tail errors, from the same roots that give users' intervals."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtri

from confdist._numerics.arrays import Array
from confdist._numerics.linalg import keep_freed_memory, pick
from confdist.checks import check_choice, check_vector
from confdist.distribution import Distribution
from confdist.likelihood import priors
from confdist.likelihood.derived import given_above
from confdist.likelihood.failures import quietly
from confdist.likelihood.interest import Interest
from confdist.likelihood.model import Model
from confdist.likelihood.rstar import Profile, Term, frequentist
from confdist.likelihood.spread import expected_se, weight_point
from confdist.links import combine_scores, default_weights
from confdist.workers import run_tasks

if TYPE_CHECKING:
    import pandas as pd

_TERMS: dict[str, Term] = {"rstar": frequentist, "flat": priors.flat, "matching": priors.matching}
METHODS = ("wald", "r", "rstar", "default", "flat", "matching")
MAX_REPLICATES = 10**9

#: (rng, size) ↦ the normal scores of H(true value): a row per method, NaN where it failed.
Simulation = Callable[[np.random.Generator, int], Array]


def scores(profile: Profile, psi: Array, methods: Sequence[str]) -> Array:
    """Each method's normal score at `psi`, for every data set. All methods share the two fits."""
    wanted = {"rstar" if method == "default" else method for method in methods}
    names = [name for name in _TERMS if name in wanted]
    found = {"wald": (psi - profile.estimate) / profile.se}
    if wanted - {"wald"}:
        terms = [_TERMS[name] for name in names]
        r, *corrections = profile.corrections(profile.at(psi), terms)
        found |= {"r": -r} | {name: -r - c for name, c in zip(names, corrections, strict=True)}
    if "flat" in found and profile.interest.truncated:
        bound = np.array(profile.interest.support[:1])
        at_bound = -profile.corrections(profile.at(bound), [priors.flat]).sum(axis=0)
        found["flat"] = given_above(found["flat"], np.where(np.isnan(at_bound), -np.inf, at_bound))

    # A flat prior on a parameter that the data leave infinite gives no posterior.
    limited = [name for name in found if name != "flat"]
    for rows, remaining in profile.remaining:
        for name, score in zip(limited, scores(remaining, pick(psi, rows), limited), strict=True):
            found[name][rows] = score
    if "default" in methods:
        found["default"] = np.where(np.isfinite(found["rstar"]), found["rstar"], found["r"])
    return np.array([found[method] for method in methods])


def weight_rule(weights: ArrayLike | str | None) -> Array | str:
    if isinstance(weights, str):
        return check_choice("weights", weights, ["observed"])
    if weights is None:
        return "expected"
    fixed = check_vector("weights", weights)
    if len(fixed) != 2 or (fixed <= 0).any():
        raise ValueError("weights must be two numbers above 0: the prior's, then the data's.")
    return fixed


def block_size(model: Model) -> int:
    """How many replicates to fit at once: enough to hide Python's overhead, in a few megabytes."""
    return int(np.clip(400_000 // (len(model.y) + len(model.start) ** 2), 4, 4000))


@dataclass(frozen=True)
class AtFixedTruth:
    """Draw data at one θ, and score the true interest."""

    model: Model
    interest: Interest
    theta: Array
    methods: Sequence[str]
    scores: Callable[[Profile, Array, Sequence[str]], Array]

    def __call__(self, rng: np.random.Generator, size: int) -> Array:
        y = self.model.simulate(self.theta, size, rng)
        profile = Profile(self.model, y, self.model.fit(y, self.theta), self.interest, self.theta)
        return self.scores(profile, self.interest.value(self.theta), self.methods)


@dataclass(frozen=True)
class UnderPrior:
    """Draw ψ from a prior, then data, and score the CD posterior at that ψ (Theorem 4.1)."""

    observed: Profile
    prior: Distribution
    methods: Sequence[str]
    link: Any
    #: Fixed weights, or the information that gives the data's: "expected" or "observed".
    weights: Array | str

    @property
    def model(self) -> Model:
        return self.observed.model

    @property
    def interest(self) -> Interest:
        return self.observed.interest

    def __call__(self, rng: np.random.Generator, size: int) -> Array:
        prior_score = rng.normal(size=size)
        psi = self.prior._quantile(prior_score)
        theta, loglik = self.observed.at(psi).optimum[:2]
        impossible = np.isnan(loglik) | (np.clip(psi, *self.interest.support) != psi)
        if impossible.any():
            raise ValueError(
                f"The prior gives {self.interest.name} the value "
                f"{psi[impossible][0]:.4g}, which the model cannot have. "
                "Use a prior within the parameter's range."
            )
        y = self.model.simulate(theta, size, rng)
        profile = Profile(self.model, y, self.model.fit(y, theta), self.interest, theta)
        sources = [method for method in self.methods if method != "bayes"]
        found = dict(zip(sources, scores(profile, psi, sources), strict=True)) if sources else {}
        expected = isinstance(self.weights, str) and self.weights == "expected" and bool(sources)
        observed_se, spread = self._spreads(profile, expected)
        for method, score in found.items():
            own = observed_se if method == "wald" else spread
            found[method] = self._combine(prior_score, score, own)
        if "bayes" in self.methods:
            found["bayes"] = self._bayes(profile, psi, theta)
        return np.array([found[method] for method in self.methods])

    def _spreads(self, profile: Profile, expected: bool) -> Array:
        """Rows: the standard error at the estimate, then that again or `Curve.spread`."""
        spreads = np.array([profile.se, profile.se])
        if expected:
            median = self.prior.median()
            at = np.where(profile.regular, weight_point(profile, median), median)
            theta = profile.at(at.clip(*self.interest.support)).optimum.theta
            spreads[1] = expected_se(
                profile, np.where(profile.regular[:, None], theta, profile.model.start)
            )
        for rows, remaining in profile.remaining:
            spreads[:, rows] = self._spreads(remaining, expected)
        return spreads

    def _combine(self, prior_score: Array, score: Array, spread: Array) -> Array:
        weights, usable = self.weights, ~np.isnan(score)
        if isinstance(weights, str):
            usable &= np.isfinite(spread) & (spread > 0)
            own = np.full(usable.sum(), self.prior.spread(self.prior.median()))
            weights = default_weights(np.array([own, spread[usable]]), self.link)
        combined = np.full(len(score), np.nan)
        both = np.array([prior_score, score])[:, usable]
        combined[usable] = combine_scores(both, weights, self.link)
        return combined

    def _bayes(self, profile: Profile, psi: Array, start: Array) -> Array:
        """r*_B under the prior's density in ψ times a flat prior on all the parameters."""

        def log_prior(theta: Array) -> Array:
            density = self.prior.pdf(self.interest.value(theta))
            return np.log(density) + self.model.coordinates.log_jacobian(theta)

        penalised = priors.about_mode(profile, log_prior, start)
        return -penalised.corrections(penalised.at(psi), [priors.absorbed]).sum(axis=0)


@quietly
def _count(task: tuple[Simulation, int, range, float]) -> Array:
    """Misses on the left, misses on the right and failures, over a range of blocks."""
    simulation, entropy, blocks, critical = task
    keep_freed_memory()
    counts = []
    for first in blocks:
        rng = np.random.default_rng(np.random.SeedSequence([entropy, first]))
        score = simulation(rng, min(blocks.step, blocks.stop - first))
        counts.append(np.array([score > critical, score < -critical, np.isnan(score)]).sum(axis=2))
    return np.sum(counts, axis=0)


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
) -> pd.DataFrame:
    """Run a simulation in blocks, each with its own seed, so that workers change nothing."""
    import pandas as pd

    if not (isinstance(replicates, int | np.integer) and 1 <= replicates <= MAX_REPLICATES):
        raise ValueError(
            f"replicates must be a whole number from 1 to {MAX_REPLICATES:,}, not {replicates!r}."
        )
    entropy = int(np.random.default_rng(rng).integers(2**63))
    critical = -ndtri((1 - level) / 2)
    # In a long study a task holds several blocks, so that less time goes on sending the model.
    span = block * int(np.clip(replicates // block // 64, 1, 16))
    tasks = (
        (simulation, entropy, range(first, min(first + span, replicates), block), critical)
        for first in range(0, replicates, span)
    )
    left, right, failed = reduce(
        np.add, run_tasks(_count, tasks, n_jobs=n_jobs, scheduler=scheduler)
    )
    used = np.where(failed < replicates, replicates - failed, np.nan)
    shares = {"left": left / used, "center": (used - left - right) / used, "right": right / used}
    errors = {f"{name}_se": np.sqrt(p * (1 - p) / used) for name, p in shares.items()}
    return pd.DataFrame(shares | errors | {"failed": failed}, pd.Index(methods, name="method"))
