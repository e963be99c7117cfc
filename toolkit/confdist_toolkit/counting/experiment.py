"""Counting experiments: a Poisson signal over a background, in any number of channels."""

from copy import deepcopy
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from confdist._numerics.arrays import Array, Function, quietly
from confdist.core.distribution import Distribution
from confdist.fits.fit import Fit, InterestSpec
from confdist.inputs.checks import check_choice, check_finite, check_level
from confdist.likelihood.coordinates import ParameterFunction
from confdist.likelihood.profile import Profile
from confdist.methods import METHODS, Method, Options
from confdist.tuning import SIMULATIONS
from confdist_toolkit.columns import check_counts, complete_rows
from confdist_toolkit.counting.channels import Channels, Rate
from confdist_toolkit.counting.flat_posterior import FlatPosteriors
from confdist_toolkit.counting.limits import limit_scores
from confdist_toolkit.extensions.exact import STRICTLY_EXACT

MAX_CHANNELS = 300


def _channels(profile: Profile) -> Channels:
    model = profile.model
    if not (isinstance(model, Channels) and profile.interest is model.signal):
        raise ValueError('CLs and the exact posterior need the interest "signal".')
    return model


class _Signal(Distribution):
    """A distribution for the signal, from a function that gives its normal scores."""

    def __init__(self, model: Channels, scores: Function, method: str) -> None:
        mean, sd = model.coordinates.values(model.start)[0], model.coordinates.basis[0, 0]
        super().__init__(method=method, center=mean, scale=sd, support=(0, np.inf), name="signal")
        self._scores = scores

    @quietly
    def _score(self, x: Array) -> Array:
        return self._scores(x)


def _limits(model: Channels) -> Distribution:
    """1 − CLs as a function of the signal. Its quantiles are the upper limits."""
    method = "CLs" if model.count == 1 else f"a ratio of tails over {model.count} channels"
    return _Signal(model, partial(limit_scores, model, model.y[None]), method)


def _posterior(profile: Profile, options: Options) -> Distribution:
    model = _channels(profile)
    return _Signal(model, FlatPosteriors(model, profile.y).scores, "exact posterior (flat prior)")


def _limit_scores(profile: Profile, psi: Array, options: Options) -> Array:
    return limit_scores(_channels(profile), profile.y, psi)


def _posterior_scores(profile: Profile, psi: Array, options: Options) -> Array:
    return FlatPosteriors(_channels(profile), profile.y).scores(psi)


class CountingFit(Fit):
    """The result of `counting`. It adds upper limits and an exact posterior to `Fit`.

    Its `coverage` has two more methods for the signal: "cls", which is `upper_limit`, and
    "exact_flat", the exact posterior. An upper limit at level 0.9 misses as often as `left`
    shows at `level=0.8`.

    Attributes
    ----------
    notes : list of str
        What was left out, and whether an estimate is on a boundary.

    Examples
    --------
    >>> import confdist as cd
    >>> fit = cd.counting(7, background=3)
    >>> fit.confidence().interval(0.68)
    (1.789, 7.205)
    >>> round(fit.posterior(method="exact").median(), 1)
    4.7
    """

    model: Channels
    methods = METHODS | {
        "exact": STRICTLY_EXACT,
        "cls": Method("cls", lambda profile, _: _limits(_channels(profile)), _limit_scores),
        "exact_flat": Method("exact_flat", _posterior, _posterior_scores, bayesian=True),
    }

    def upper_limit(self, level: float = 0.9) -> float:
        """The CLs upper limit on the signal, which stays positive under a deficit of events.

        Parameters
        ----------
        level : float
            The one-sided confidence level.

        Returns
        -------
        float
            The limit. It is infinite if no acceptance count is above 0.

        Notes
        -----
        With known rates it is exact: outcomes are summed in order of their likelihood ratio, up
        to 300,000 of them. An event in a channel with no background then outranks all other
        evidence, so that channel alone sets the limit.

        A rate measured by the count z at exposure u is averaged over the gamma distribution with
        shape z and scale 1/u. Over a known background, the limit is then the flat prior's. A
        measured background gives a higher limit than the flat prior, which adds a count to it and
        can undercover badly. Above 300 events, tails come from the saddlepoint, to about 1%.

        Channels are added up as alike unless their known rates differ, or a χ² test of their
        subsidiary counts says so at the 0.1% level. Each is then weighted by its acceptance over
        its variance, from rates that are pulled towards their mean. A subsidiary count is weighted
        as if it were one less, so that lucky counts bias nothing. Each weighted sum is treated as
        gamma, so this limit only approximates CLs.

        Examples
        --------
        >>> import confdist as cd
        >>> round(cd.counting(0, background=3).upper_limit(0.95), 3)
        2.996
        """
        return float(_limits(self.model).ppf(check_level(level)))

    def confidence(
        self,
        interest: InterestSpec = "signal",
        method: str | None = None,
        *,
        continuity: bool = False,
        simulations: int = SIMULATIONS,
    ) -> Distribution:
        """The confidence distribution, by default of the signal.

        Parameters
        ----------
        interest, method, continuity, simulations
            As in `Fit.confidence`.

        Returns
        -------
        Distribution
            For the signal, its mass on 0 is the p-value of the hypothesis of no signal.

        Notes
        -----
        For the signal, the default is exact if known backgrounds are proportional to known
        acceptances. Otherwise its `method` is "saddlepoint". That is the mid-p tail of a weighted
        sum of the channels, with each measured rate averaged over the gamma distribution that its
        count gives it. With one channel or known rates, each end must rise with the events and
        fall with the background. With measured rates in several channels, a count of background
        also moves the weights, and can raise an end very slightly.
        """
        return super().confidence(interest, method, continuity=continuity, simulations=simulations)

    @quietly
    def posterior(
        self,
        interest: InterestSpec = "signal",
        prior: str | ParameterFunction = "flat",
        method: str | None = None,
    ) -> Distribution:
        """The marginal posterior, on signals of 0 or more.

        Parameters
        ----------
        interest, prior
            As in `Fit.posterior`.
        method : {"rstar", "mode", "exact"}, optional
            "exact" is for the signal under the flat prior. It is the default there if r*_B does
            not exist, or the signal is estimated below 0.

        Returns
        -------
        Distribution
            The posterior.
        """
        if method is not None:
            check_choice("method", method, ["rstar", "mode", "exact"])
        if prior == "flat" and not self.model.flat_is_proper:
            raise ValueError(
                "The flat-prior posterior is improper: the only acceptance count is 0, so any "
                "signal is possible. Measure the acceptance with more exposure."
            )
        zero_subsidiary = not self.model.y[self.model.count :].all()
        doubtful = zero_subsidiary or self._edge_estimates or self.estimates["signal"] < 0
        needed = method is None and interest == "signal" and doubtful
        if prior == "flat" and (needed or method == "exact"):
            return super().posterior(interest, "exact_flat")
        if method == "exact":
            raise ValueError('method="exact" needs the interest "signal" and prior="flat".')
        if zero_subsidiary:
            raise ValueError(
                "r*_B needs every subsidiary count above 0, since a zero puts the mode on a "
                'boundary. Use method="exact" with the flat prior, or combine() with confidence().'
            )
        return super().posterior(interest, prior, method)


def subsidiary(counts: ArrayLike, exposure: ArrayLike) -> Rate:
    """A background or acceptance that was measured by a count of its own.

    Parameters
    ----------
    counts : array_like
        A count for each channel, which is Poisson with mean `exposure` × rate.
    exposure : float or array_like
        One for all channels, or one for each.

    Returns
    -------
    Rate
        To pass to `counting`.

    Examples
    --------
    >>> import confdist as cd
    >>> fit = cd.counting(9, background=cd.subsidiary(30, exposure=10))
    >>> round(fit.estimates["signal"], 2)
    6.0
    """
    given: dict[str, Any] = {"counts": counts, "exposure": exposure}
    columns = complete_rows(given, "channels", shared=["exposure"])[0]
    check_counts("counts", columns["counts"])
    if (least := check_finite("exposure", columns["exposure"]).min(initial=1)) <= 0:
        raise ValueError(f"exposure must be above 0, not {least:g}.")
    # The columns keep their indexes and their gaps until `counting` pairs them with its own.
    return Rate(*deepcopy(given).values())


def counting(
    counts: ArrayLike,
    background: ArrayLike | Rate = 0.0,
    acceptance: ArrayLike | Rate = 1.0,
) -> CountingFit:
    """Fit counts that are Poisson with mean acceptance × signal + background in each channel.

    Parameters
    ----------
    counts : array_like
        The events in each of up to 300 channels. A channel with a missing value is left out, with
        a note, and the others are numbered without it.
    background, acceptance : float, array_like or Rate
        Each is a `subsidiary` measurement, or known: one number for all channels, or one for each.

    Returns
    -------
    CountingFit
        Its interest is "signal".

    References
    ----------
    Heinrich, J. (2005). Proceedings of Phystat05.

    Examples
    --------
    >>> import confdist as cd
    >>> fit = cd.counting([5, 2, 4], background=cd.subsidiary([15, 19, 13], exposure=16),
    ...                   acceptance=cd.subsidiary([9, 7, 10], exposure=25))
    >>> round(float(fit.confidence("signal").ppf(0.9)), 2)
    13.7
    """
    given: dict[str, Any] = {"counts": counts}
    rates = {"background": background, "acceptance": acceptance}
    for name, rate in rates.items():
        if isinstance(rate, Rate):
            given |= {f"{name}.counts": rate.values, f"{name}.exposure": rate.exposure}
        else:
            given[name] = rate
    shared = [name for name in given if not name.endswith("counts")]
    columns, _, notes = complete_rows(given, "channels", shared=shared)
    events = check_counts("counts", columns["counts"])
    if not 1 <= len(events) <= MAX_CHANNELS:
        raise ValueError(f"counts has {len(events)} channels. Give from 1 to {MAX_CHANNELS}.")
    b, epsilon = (_rate(name, columns) for name in rates)
    if epsilon.exposure is None and not epsilon.values.any():
        raise ValueError("acceptance is 0 in every channel, so no signal can be seen.")
    if b.exposure is None and epsilon.exposure is None and not (b.values + epsilon.values).all():
        raise ValueError("A channel has no background and no acceptance. Leave it out.")
    plural = "s" * (len(events) > 1)
    description = f"counting experiment with {len(events)} channel{plural}"
    return CountingFit(Channels(events, b, epsilon), description, notes)


def _rate(name: str, columns: dict[str, Array]) -> Rate:
    if name not in columns:
        return Rate(columns[f"{name}.counts"], columns[f"{name}.exposure"])
    if (least := check_finite(name, columns[name]).min()) < 0:
        raise ValueError(f"{name} must not be negative, but has {least:g}.")
    return Rate(columns[name])
