"""A common effect in 2×2 tables, with no study dropped and nothing added to a zero cell."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit, logit, softmax

from confdist._numerics.arrays import Array, Function, Rows, blocks, pick, quietly
from confdist._numerics.roots import find_roots
from confdist._numerics.tolerances import CERTAIN, MAX_EXPONENT, NEGLIGIBLE
from confdist.core.distribution import Distribution
from confdist.fits.coverage import count_errors, error_table, method_names
from confdist.inputs.checks import check_choice, check_finite, check_flag, check_number
from confdist_toolkit._numerics.outcomes import chances_between
from confdist_toolkit._numerics.saddlepoint import score_below_zero
from confdist_toolkit.columns import check_counts, complete_rows
from confdist_toolkit.counting.binomials import best_at_odds_ratio, best_on_line, tables_law
from confdist_toolkit.extensions.continuity import tail_score

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

MAX_TABLES = 10_000
_NAMES = {"odds_ratio": "odds ratio", "ratio": "risk ratio", "difference": "risk difference"}
#: A log ratio beyond this is infinite to every digit.
_ENDLESS = 60.0
#: The curve starts from this many nodes. A cell whose score rises by more than `_RISE` is then cut
#: in four, for up to this many rounds.
_NODES, _RISE, _ROUNDS = 41, 0.25, 20
#: The furthest tilt, in steps of the statistic. Its tail there is below 1e-80.
_FAR = 200.0


class CommonEffect(Distribution):
    """The distribution that `meta_tables` returns.

    Attributes
    ----------
    tables : ndarray
        A row for each study: the first arm's events and non-events, then the second's.
    measure : str
        "odds_ratio", "ratio" or "difference".
    labels : list of str
        The studies' names.

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> import confdist as cd
    >>> H = cd.meta_tables([0, 1, 0, 2], 50, [3, 4, 0, 5], 50)
    >>> round(H.median(), 2), round(H.estimates["mantel_haenszel"], 2)
    (0.24, 0.23)
    >>> H.coverage(replicates=200).index.tolist()
    ['default', 'wald']
    >>> ax = H.forest(ax=Figure().subplots())
    """

    tolerance = 1e-9
    #: What a labelled argument must have for its index.
    _index: Any = None

    @quietly
    def __init__(self, tables: Array, measure: str, labels: list[str], continuity: bool) -> None:
        self.tables, self.measure, self.labels = tables, measure, labels
        self._continuity, self._test = continuity, CommonTest(measure, tables[None])
        self.log_axis = measure != "difference"
        (centre,), (se,) = inverse_variance(measure, tables[None])
        method = "exact" if self._test.exact[0] else "saddlepoint"
        super().__init__(
            method=method + " with a continuity correction" * continuity,
            center=np.exp(centre) if self.log_axis else centre,
            scale=np.exp(centre) * se if self.log_axis else se,
            support=(0, np.inf) if self.log_axis else (-1, 1),
            name=_NAMES[measure],
        )

    @cached_property
    @quietly
    def estimates(self) -> dict[str, float]:
        """The "mantel_haenszel" estimate, and for an exact odds ratio the "conditional" MLE."""
        a, b, c, d = self.tables.T
        top, bottom = {
            "odds_ratio": (a * d, b * c),
            "ratio": (a * (c + d), c * (a + b)),
            "difference": (a * d - b * c, (a + b) * (c + d)),
        }[self.measure] / (a + b + c + d)
        found = {"mantel_haenszel": float(top.sum() / bottom.sum())}
        if self._test.law and (support := self._test.law.supports[0]):
            gaps, log_weights = support

            def excess(psi: Array, _: object) -> Array:
                return softmax(log_weights + np.outer(psi, gaps), axis=1) @ gaps

            root = find_roots(excess, -_ENDLESS, _ENDLESS, gaps[0], gaps[-1], guess=0)[0]
            ends = [len(gaps) == 1, gaps[0] == 0, gaps[-1] == 0]
            found["conditional"] = float(np.select(ends, [np.nan, 0, np.inf], np.exp(root)))
        return found

    def median(self) -> float:
        """The median-unbiased estimate.

        Returns
        -------
        float
            The median of the mid-p distribution, with or without `continuity`.
        """
        return Distribution.median(self._for_combining)

    def forest(self, level: float = 0.95, ax: Axes | None = None) -> Axes:
        """Draw each table's own interval, by the same method, and below them the common one.

        Parameters
        ----------
        level : float
            The intervals' confidence level.
        ax : matplotlib Axes, optional
            Where to draw.

        Returns
        -------
        matplotlib Axes
            The axes drawn on.
        """
        from confdist_toolkit import plots

        alone = (CommonEffect(y[None], self.measure, [], self._continuity) for y in self.tables)
        shares = inverse_variance(self.measure, self.tables[:, None])[1] ** -2
        name = self.name.capitalize()
        return plots.forest(self.labels, alone, {"Common": self}, shares, name, level, False, ax)

    @quietly
    def coverage(
        self,
        methods: Sequence[str] = ("default", "wald"),
        replicates: int = 10_000,
        *,
        level: float = 0.95,
        effect: float | None = None,
        baselines: ArrayLike | None = None,
        rng: int | np.random.Generator | None = 0,
        n_jobs: int = 1,
        scheduler: str | None = None,
    ) -> pd.DataFrame:
        """Simulate how often intervals miss, for tables of these sizes.

        Parameters
        ----------
        methods : sequence of str
            "default" is this distribution's method. "wald" is the usual inverse-variance interval,
            with ½ added to tables that have a zero.
        replicates, level, rng, n_jobs, scheduler
            As in `Fit.coverage`.
        effect : float, optional
            The true effect. By default, its estimate.
        baselines : float or array_like, optional
            The second arms' true risks. By default, their estimates. A Series must have the index
            of the counts, or if they had none, the `labels`.

        Returns
        -------
        DataFrame
            A row for each method, as from `Fit.coverage`.
        """
        import pandas as pd

        names = method_names(methods, ["default", "wald"])
        psi = np.array([self.median() if effect is None else check_number("effect", effect)])
        p = constrained_risks(self.measure, self.tables[None], psi)[0]
        if baselines is not None:
            check_finite("baselines", baselines)
            given = {"the tables": pd.Series(p[:, 1], self._index), "baselines": baselines}
            p[:, 1] = base = complete_rows(given, "studies", shared=["baselines"])[0]["baselines"]
            odds = expit(logit(base) + np.log(psi))
            p[:, 0] = {"odds_ratio": odds, "ratio": base * psi}.get(self.measure, base + psi)
        if not (self.support[0] < psi[0] < self.support[1] and (np.abs(p - 0.5) <= 0.5).all()):
            raise ValueError(
                f"Cannot simulate at a true {self.name} of {psi[0]:g}. Give an effect inside its "
                "range, and baselines that leave every risk between 0 and 1."
            )
        simulation, block = partial(self._simulated_scores, psi, p, names), 20_000 // len(p)
        workers = {"n_jobs": n_jobs, "scheduler": scheduler}
        counts = count_errors(simulation, replicates, block, level, rng, **workers)
        return error_table(counts, names, level)

    def _simulated_scores(
        self, effect: Array, risks: Array, methods: list[str], rng: np.random.Generator, size: int
    ) -> Array:
        """Draw tables like the observed ones from true `risks`, and score the true effect."""
        trials = self.tables[:, ::2] + self.tables[:, 1::2]
        events = rng.binomial(trials.astype(np.int64), risks, (size, *trials.shape))
        y = np.stack([events, trials - events], axis=3).reshape(size, -1, 4)
        estimate, se = inverse_variance(self.measure, y)
        scores = {"wald": ((np.log(effect) if self.log_axis else effect) - estimate) / se}
        if "default" in methods:
            scores["default"] = CommonTest(self.measure, y).scores(effect, self._continuity)
        return np.array([scores[name] for name in methods])

    @quietly
    def _score(self, x: Array) -> Array:
        if self._test.exact[0]:
            return self._test.scores(x, self._continuity)
        return self._curve(np.log(x).clip(-_ENDLESS, _ENDLESS) if self.log_axis else x)

    @cached_property
    def _curve(self) -> Function:
        """A monotone cubic through the saddlepoint's scores, which in tiny tables can dip.

        The scores say where nodes are needed. No standard error could: with very unlike arms, the
        curve rises on the large arms' scale on one side, and on the small arms' on the other.
        """
        from scipy.interpolate import PchipInterpolator

        (centre,), (se,) = inverse_variance(self.measure, self.tables[None])
        end = _ENDLESS if self.log_axis else 1
        first, last = np.arcsinh((np.array([-end, end]) - centre) / se)
        new = (centre + se * np.sinh(np.linspace(first, last, _NODES))).clip(-end, end)
        nodes = z = np.empty(0)
        for _ in range(_ROUNDS):
            found = self._test.scores(np.exp(new) if self.log_axis else new, self._continuity)
            nodes, order = np.unique(np.append(nodes, new), return_index=True)
            z = np.append(z, found.clip(-CERTAIN, CERTAIN))[order]
            steep = np.abs(np.diff(z.clip(-NEGLIGIBLE, NEGLIGIBLE))) > _RISE
            if not (new := np.linspace(nodes[:-1], nodes[1:], 5)[1:-1, steep].ravel()).size:
                break
        middle = np.abs(z).argmin()
        left, right = np.minimum.accumulate(z[middle::-1]), np.maximum.accumulate(z[middle:])
        return PchipInterpolator(nodes, np.append(left[:0:-1], right))

    @cached_property
    def _for_combining(self) -> Distribution:
        return CommonEffect(self.tables, self.measure, [], False) if self._continuity else self


def meta_tables(
    a: ArrayLike,
    n1: ArrayLike,
    c: ArrayLike,
    n2: ArrayLike,
    measure: str = "odds_ratio",
    *,
    labels: ArrayLike | None = None,
    continuity: bool = False,
) -> CommonEffect:
    """The effect common to several 2×2 tables. No study is dropped, and nothing is added to a zero.

    Parameters
    ----------
    a, n1 : array_like
        The first arm's events and its size, in each of up to 10,000 studies. The size counts
        events and non-events together, and may be one number for all the studies. A study with a
        missing value is left out, with a note.
    c, n2 : array_like
        The same for the second arm.
    measure : {"odds_ratio", "ratio", "difference"}
        How the first arm's risk is compared with the second's.
    labels : array_like, optional
        The studies' names.
    continuity : bool
        Count the whole of the observed outcome in each tail, and not half of it.

    Returns
    -------
    CommonEffect
        A distribution for the measure, on its own scale.

    Notes
    -----
    An odds ratio has the exact law of the first arms' total, given every table's margins. With
    `continuity` that is R's ``mantelhaen.test(exact=TRUE)``.

    A ratio or difference uses a weighted sum of the counts, of Mantel and Haenszel's kind, whose
    mean is 0 at the true effect whatever the baseline risks. Its tails come from the saddlepoint,
    at estimated baselines. So do an odds ratio's, if the tables allow over 50,000 counts in all.
    The result's `method` says which was used.

    Examples
    --------
    >>> import confdist as cd
    >>> cd.meta_tables([0, 1, 0, 2], 50, [3, 4, 0, 5], 50).interval()
    (0.05243, 0.8023)
    """
    check_choice("measure", measure, _NAMES)
    if not 1 <= np.size(a) <= MAX_TABLES:
        raise ValueError(f"a has {np.size(a):,} studies. Give from 1 to {MAX_TABLES:,}.")
    given: dict[str, Any] = {"a": a, "n1": n1, "c": c, "n2": n2, "labels": labels}
    columns, kept, notes = complete_rows(given, "studies", shared=["n1", "n2"], carried=["labels"])
    studies = [f"Study {place + 1}" for place in np.flatnonzero(kept)]
    names = list(map(str, (labels := columns.pop("labels")) or studies))
    counts = np.array([check_counts(*column) for column in columns.items()]).T
    if (bad := ((counts[:, ::2] > counts[:, 1::2]) | (counts[:, 1::2] == 0)).any(axis=1)).any():
        raise ValueError(
            f"{studies[bad.argmax()]} has an arm with nobody in it, or more events than people. "
            "The order is a, n1, c, n2: events, then the arm's size."
        )
    counts[:, 1::2] -= counts[:, ::2]
    H = CommonEffect(counts, measure, names, check_flag("continuity", continuity))
    indexes = (x.index[kept] for x in given.values() if hasattr(x, "iloc") and len(x) == len(kept))
    H.notes, H._index = tuple(notes), next(indexes, labels)
    return H


class CommonTest:
    """The exact test of an odds ratio where that is in reach, and else a saddlepoint's.

    Here and below, the axes of `y` are data set, table and cell.
    """

    def __init__(self, measure: str, y: Array) -> None:
        self.measure, self.y = measure, y
        self.law = tables_law(y) if measure == "odds_ratio" else None
        self.exact = self.law.sizes > 0 if self.law else np.zeros(len(y), dtype=bool)

    def scores(self, psi: Array, continuity: bool) -> Array:
        """The normal score of H(ψ). There is one data set, or one ψ."""
        psi = np.broadcast_to(psi, max(len(psi), len(self.y)))
        found = self.law.log_chances(np.log(psi)) if self.law else np.empty((3, len(psi)))
        left = np.flatnonzero(np.broadcast_to(~self.exact, len(psi)))
        # The saddlepoint holds about ten arrays of the tables' size at once.
        for block in blocks(len(left), 10 * self.y[0].size):
            rows = left[block]
            y = np.broadcast_to(pick(self.y, rows), (len(rows), *self.y.shape[1:]))
            found[:, rows] = _log_chances(*_statistic(self.measure, y, psi[rows]))
        return tail_score(found, continuity)


def inverse_variance(measure: str, y: Array) -> tuple[Array, Array]:
    """The usual pooled estimate and its SE, on the log scale for ratios. It adds ½ at zeros."""
    a, b, c, d = np.moveaxis(y + 0.5 * (y == 0).any(axis=2, keepdims=True), 2, 0)
    p1, p2 = a / (a + b), c / (c + d)
    estimates, variances = {
        "odds_ratio": (np.log(a * d / (b * c)), 1 / a + 1 / b + 1 / c + 1 / d),
        "ratio": (np.log(p1 / p2), (1 - p1) / a + (1 - p2) / c),
        "difference": (p1 - p2, p1 * (1 - p1) / (a + b) + p2 * (1 - p2) / (c + d)),
    }[measure]
    precision = (1 / variances).sum(axis=1)
    return (estimates / variances).sum(axis=1) / precision, precision**-0.5


def constrained_risks(measure: str, y: Array, psi: Array) -> Array:
    """Each table's most likely risks, given a common effect for each data set."""
    cells, each = y.reshape(-1, 4), np.repeat(psi, y.shape[1])
    if measure == "odds_ratio":
        return best_at_odds_ratio(cells, each).reshape(*y.shape[:2], 2)
    slope, shift = (each, 0 * each) if measure == "ratio" else (1 + 0 * each, each)
    line = np.column_stack([np.ones(len(each)), -slope, -shift])
    return best_on_line(cells, line).reshape(*y.shape[:2], 2)


def _statistic(measure: str, y: Array, psi: Array) -> tuple[Array, ...]:
    """A sum of Mantel and Haenszel's (1959) kind, then its terms' trials, risks and weights.

    Its mean is 0 whatever the baseline risks, so their estimates affect only its spread and shape.
    """
    psi = psi if measure == "difference" else psi.clip(np.exp(-_ENDLESS), np.exp(_ENDLESS))
    events, trials = y[..., ::2], y[..., ::2] + y[..., 1::2]
    p = constrained_risks(measure, y, psi)
    if measure == "difference":
        sizes, p = trials, _levelled(p, events, trials, psi)
    elif measure == "ratio":
        sizes = trials * np.column_stack([psi, np.ones(len(psi))])[:, None]
    else:
        sizes = trials * p * (1 - p) + np.exp(-_ENDLESS)
    weights = sizes[..., ::-1] / sizes.sum(axis=2, keepdims=True) * [1, -1]
    terms = (weights * (events - trials * p)).sum(axis=2)
    if measure == "odds_ratio":
        # This makes each term a multiple of ad − ψbc, whose mean is exactly 0.
        first, second = p[..., 0] * trials[..., 0], p[..., 1] * trials[..., 1]
        divisor = first + trials[..., 1] - second + psi[:, None] * (trials[..., 0] - first + second)
        terms += np.nan_to_num(terms**2 * (1 - psi[:, None]) / divisor)
    # Miettinen and Nurminen's (1985) factor N/(N − 1) allows for each estimated baseline.
    counted = trials / (1 - 1 / trials.sum(axis=2, keepdims=True))
    flat = (part.reshape(len(y), -1) for part in (counted, p, weights))
    return terms.sum(axis=1), *flat


def _levelled(p: Array, events: Array, trials: Array, difference: Array) -> Array:
    """Move the baselines together, until on average they are those of the pooled table.

    With rare events a table's own estimate often stops at 0, so their average is too high.
    """
    shares = 1 / (1 / trials).sum(axis=2, keepdims=True)
    shares /= shares.sum(axis=1, keepdims=True)
    mean, size = (shares * events / trials).sum(axis=1), 1 / (shares**2 / trials).sum(axis=1)
    pooled = (np.stack([mean, 1 - mean], axis=2).clip(0) * size[..., None]).reshape(-1, 1, 4)
    room = 1 - np.abs(difference)[:, None, None]
    own = np.nan_to_num(p.min(axis=2, keepdims=True) / room).clip(0, 1)
    wanted = constrained_risks("difference", pooled, difference).min(axis=2, keepdims=True)
    wanted, average = np.nan_to_num(wanted / room), (shares * own).sum(axis=1, keepdims=True)
    up, down = own * wanted * (1 - average), (1 - own) * (1 - wanted) * average
    moved = np.where(up + down > 0, up / (up + down), wanted)
    return (p + room * (moved - own)).clip(0, 1)


def _log_chances(observed: Array, trials: Array, p: Array, weights: Array) -> Array:
    """Those of a centred, weighted sum of binomials being below, at and above the observed."""
    # Counting the rarer outcome changes nothing but the rounding.
    weights, p = np.where(p > 0.5, -weights, weights), np.minimum(p, 1 - p)
    variances = trials * p * (1 - p) * weights**2
    step = (variances * np.abs(weights)).sum(axis=1) / variances.sum(axis=1)
    cuts, steps = np.append(observed - step / 2, observed + step / 2), np.tile(step, 2)

    def cumulants(t: Array, rows: Rows) -> tuple[Array, Array, Array]:
        n, risk, w = (part[rows % len(p)] for part in (trials, p, weights))
        tilt = np.minimum(w * t[:, None], MAX_EXPONENT)
        growth = risk * np.expm1(tilt)
        tilted, rest = risk * np.exp(tilt) / (1 + growth), (1 - risk) / (1 + growth)
        return (
            (n * (np.log1p(growth) - risk * tilt)).sum(axis=1) - t * cuts[rows],
            (n * w * growth * rest).sum(axis=1) - cuts[rows],
            (n * w**2 * tilted * rest).sum(axis=1),
        )

    scores = score_below_zero(cumulants, -_FAR / steps, _FAR / steps, steps).reshape(2, -1)
    # With no variance, the sum is 0 for certain.
    certain = np.where([observed > 0, observed >= 0], np.inf, -np.inf)
    below, through = np.sort(np.where(step > 0, scores, certain), axis=0)
    return chances_between(-through, -below)
