"""Counting experiments: a Poisson signal over a background, in any number of channels."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from confdist._numerics.arrays import Array
from confdist.checks import check_choice, check_level, check_vector
from confdist.distribution import Distribution
from confdist.fits.fit import Fit, InterestSpec
from confdist.likelihood.coordinates import ParameterFunction
from confdist.likelihood.failures import quietly
from confdist.methods import METHODS, Method
from confdist.models.counting import limits
from confdist.models.counting.channels import Channels, Rate
from confdist.models.counting.flat_posterior import ExactPosterior, FlatPosteriors
from confdist.models.inputs import check_counts

MAX_CHANNELS = 300

_EXACT_FLAT = Method(
    "exact_flat",
    lambda profile, _: ExactPosterior(profile.model),
    lambda profile, psi, _: FlatPosteriors(profile.model, profile.y).scores(psi),
    bayesian=True,
)
_CLS = Method("cls", None, lambda profile, psi, _: limits.cls_scores(profile.model, profile, psi))


class CountingFit(Fit):
    """A fitted counting experiment. It adds upper limits and an exact posterior to `Fit`.

    Its `coverage` has two more methods for the signal: "cls", and the "exact" flat posterior.
    An upper limit at level 0.9 misses as often as `left` shows at `level=0.8`.
    """

    model: Channels
    methods = METHODS | {"exact_flat": _EXACT_FLAT, "cls": _CLS}

    @quietly
    def upper_limit(self, level: float = 0.9) -> float:
        """The CLs upper limit on the signal. It is infinite if no acceptance count is above 0.

        Known rates give exact Poisson tails. Measured ones are averaged over, under a prior
        that is flat in the total background and acceptance.

        >>> import confdist as cd
        >>> round(cd.counting(0).upper_limit(0.95), 3)
        2.996
        """
        return limits.upper_limit(self.model, self._profile("signal"), check_level(level))

    def confidence(
        self,
        interest: InterestSpec = "signal",
        method: str | None = None,
        *,
        continuity: bool = False,
    ) -> Distribution:
        """As `Fit.confidence`. Mass on 0 is the p-value for the hypothesis of no signal."""
        return super().confidence(interest, method, continuity=continuity)

    def posterior(
        self,
        interest: InterestSpec = "signal",
        prior: str | ParameterFunction = "flat",
        method: str | None = None,
    ) -> Distribution:
        """As `Fit.posterior`, on signals of 0 or more, with the further method "exact".

        That is for the signal under the flat prior, and is used where r*_B does not exist.
        """
        if method is not None:
            check_choice("method", method, ["rstar", "mode", "exact"])
        solvable = interest == "signal" and prior == "flat"
        if prior == "flat" and not self.model.flat_is_proper:
            raise ValueError(
                "The flat-prior posterior is improper: the only acceptance count is 0, so any "
                "signal is possible. Measure the acceptance with more exposure."
            )
        zero_subsidiary = not self.model.y[self.model.count :].all()
        on_boundary = bool(self._unsettled) or zero_subsidiary
        if solvable and (method == "exact" or (method is None and on_boundary)):
            return ExactPosterior(self.model)
        if method == "exact":
            raise ValueError('method="exact" needs the interest "signal" and prior="flat".')
        if zero_subsidiary:
            raise ValueError(
                "r*_B needs every subsidiary count above 0, since a zero puts the mode on a "
                'boundary. Use method="exact" with the flat prior, or combine() with confidence().'
            )
        return super().posterior(interest, prior, method)


def subsidiary(counts: ArrayLike, exposure: ArrayLike) -> Rate:
    """A rate that was measured: each channel's count is Poisson with mean `exposure` × rate."""
    values = check_counts("counts", check_vector("counts", np.atleast_1d(counts)))
    exposures = check_vector("exposure", np.atleast_1d(exposure))
    if (exposures <= 0).any():
        raise ValueError(f"exposure must be above 0, not {exposures.min():g}.")
    return Rate(values, _per_channel("exposure", exposures, len(values)))


def counting(
    counts: ArrayLike, background: ArrayLike | Rate = 0.0, acceptance: ArrayLike | Rate = 1.0
) -> CountingFit:
    """Fit counts that are Poisson with mean acceptance × signal + background in each channel.

    A background or acceptance is a `subsidiary` measurement, or known: one number that holds in
    every channel, or a number for each. The interest is "signal".

    >>> import confdist as cd
    >>> fit = cd.counting([5, 2, 4], background=cd.subsidiary([15, 19, 13], exposure=16),
    ...                   acceptance=cd.subsidiary([9, 7, 10], exposure=25))
    >>> round(float(fit.confidence("signal").ppf(0.9)), 2)
    13.69
    """
    events = check_counts("counts", check_vector("counts", np.atleast_1d(counts)))
    if not 1 <= len(events) <= MAX_CHANNELS:
        raise ValueError(f"counts has {len(events)} channels. Give from 1 to {MAX_CHANNELS}.")
    b, epsilon = _rate("background", background, events), _rate("acceptance", acceptance, events)
    if epsilon.exposure is None and not epsilon.values.any():
        raise ValueError("acceptance is 0 in every channel, so no signal can be seen.")
    if b.exposure is None and epsilon.exposure is None and not (b.values + epsilon.values).all():
        raise ValueError("A channel has no background and no acceptance. Leave it out.")
    plural = "s" * (len(events) > 1)
    description = f"counting experiment with {len(events)} channel{plural}"
    return CountingFit(Channels(events, b, epsilon), description)


def _rate(name: str, given: ArrayLike | Rate, events: Array) -> Rate:
    if isinstance(given, Rate):
        if len(given.values) != len(events):
            raise ValueError(
                f"{name} has {len(given.values)} subsidiary counts for {len(events)} channels. "
                "Give one for each."
            )
        return given
    values = check_vector(name, np.atleast_1d(given))
    if (values < 0).any():
        raise ValueError(f"{name} must not be negative, but has {values.min():g}.")
    return Rate(_per_channel(name, values, len(events)))


def _per_channel(name: str, values: Array, channels: int) -> Array:
    if len(values) not in (1, channels):
        raise ValueError(
            f"{name} has {len(values)} values for {channels} channels. Give one, or one for each."
        )
    return np.broadcast_to(values, channels)
