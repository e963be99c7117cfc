"""One proportion, one rate, and two binomial samples."""

import numpy as np

from confdist._numerics.arrays import Array
from confdist.core.distribution import Distribution, Wrapper
from confdist.fits.fit import Fit
from confdist.inputs.checks import check_number, check_positive
from confdist_toolkit.columns import check_counts
from confdist_toolkit.counting.binomials import Binomials, TwoBinomials
from confdist_toolkit.counting.channels import Channels, Rate


class OneCount(Wrapper):
    """The exact distribution from one count. Its `fit` has the other methods, and `coverage`."""

    def __init__(self, fit: Fit, continuity: bool) -> None:
        name = fit.model.coordinates.names[0]
        fit.notes.clear()  # An estimate on its bound is no trouble here.
        super().__init__(fit.confidence(name, "exact", continuity=continuity))
        self.fit = fit


def proportion(successes: int, trials: int, *, continuity: bool = False) -> OneCount:
    """The exact confidence distribution of a binomial probability.

    Parameters
    ----------
    successes, trials : int
        The number of successes, and the size of the sample.
    continuity : bool
        Count the whole of the observed outcome in each tail, and not half of it. This gives Clopper
        and Pearson's limits.

    Returns
    -------
    Distribution
        Its `fit` has the other methods, and `coverage`.

    Examples
    --------
    >>> import confdist as cd
    >>> cd.proportion(0, 20).interval()
    (0, 0.1391); the lower end is the parameter's bound
    """
    model = Binomials(*_samples(successes=successes, trials=trials), names=("proportion",))
    return OneCount(Fit(model, "binomial sample"), continuity)


def rate(events: int, exposure: float = 1.0, *, continuity: bool = False) -> OneCount:
    """The exact confidence distribution of a Poisson rate.

    Parameters
    ----------
    events : int
        The count.
    exposure : float
        The time or amount observed. The rate is in events per unit of it.
    continuity : bool
        Count the whole of the observed outcome in each tail, and not half of it. This gives
        Garwood's limits.

    Returns
    -------
    Distribution
        Its `fit` has the other methods, and `coverage`.

    Examples
    --------
    >>> import confdist as cd
    >>> cd.rate(3, exposure=1200).interval()
    (0.0006359, 0.006804)
    """
    known = Rate(np.zeros(1)), Rate(np.array([check_positive("exposure", exposure)]))
    model = Channels(_count("events", events), *known, name="rate")
    return OneCount(Fit(model, "Poisson count"), continuity)


def two_binomials(successes1: int, trials1: int, successes2: int, trials2: int) -> Fit:
    """Fit two independent binomials, of which either may have no successes or no failures.

    Parameters
    ----------
    successes1, trials1 : int
        The first sample's successes and its size. The size counts successes and failures together.
    successes2, trials2 : int
        The same for the second sample.

    Returns
    -------
    Fit
        Its parameters are "p1" and "p2". The interests "difference", "ratio" and "odds_ratio"
        compare the first with the second. The odds ratio is exact, given the table's margins.

    Examples
    --------
    >>> import confdist as cd
    >>> cd.two_binomials(33, 59, 31, 68).posterior("difference", prior="flat").interval()
    (-0.07041, 0.2679)
    """
    samples = _samples(
        successes1=successes1, trials1=trials1, successes2=successes2, trials2=trials2
    )
    return Fit(TwoBinomials(*samples), "pair of binomial samples")


def binomial_difference(
    successes1: int, trials1: int, successes2: int, trials2: int, method: str | None = None
) -> Distribution:
    """The confidence distribution of one binomial probability minus another.

    Parameters
    ----------
    successes1, trials1 : int
        The first sample's successes and its size. The size counts successes and failures together.
    successes2, trials2 : int
        The same for the second sample.
    method : str, optional
        As in `Fit.confidence`.

    Returns
    -------
    Distribution
        For the first probability minus the second.

    Examples
    --------
    >>> import confdist as cd
    >>> cd.binomial_difference(33, 59, 31, 68, method="wald").interval()
    (-0.06994, 0.2768)
    """
    return two_binomials(successes1, trials1, successes2, trials2).confidence("difference", method)


def _count(name: str, value: float) -> Array:
    return check_counts(name, np.array([check_number(name, value)]))


def _samples(**given: float) -> tuple[Array, Array]:
    """The successes and the trials, from arguments that alternate between them."""
    counts = [_count(name, value) for name, value in given.items()]
    successes, trials = np.reshape(counts, (-1, 2)).T
    if (successes > trials).any() or not trials.all():
        raise ValueError(
            "Each sample needs at least 1 trial, and no more successes than trials. "
            f"The order is {', '.join(given)}."
        )
    return successes, trials
