"""A fitted regression: its interests at new covariates, and how well it fits."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import special

from confdist._numerics.arrays import Array, Mask, quietly
from confdist.fits.fit import Fit
from confdist.inputs.checks import check_number
from confdist.likelihood.interest import Interest, Linear, Ratio
from confdist_toolkit.calibration import OVERDISPERSION_LEVEL, OVERDISPERSION_RATIO
from confdist_toolkit.extensions.toolkit_model import ToolkitModel
from confdist_toolkit.glm.families import Family
from confdist_toolkit.glm.predictor import Data

if TYPE_CHECKING:
    from confdist_toolkit.glm.formulas import Design


class GLMFit(Fit):
    """The result of `glm`. It adds two kinds of interest to `Fit`, and diagnostics.

    `fitted` and `residuals` have an entry for each row of the table: NaN if it was left out.

    Attributes
    ----------
    family : Family
        The family, with its link.
    notes : list of str
        Rows that were left out, separation, or overdispersion.

    Examples
    --------
    >>> import confdist as cd
    >>> data = {"dose": [0, 1, 2, 3, 4, 5], "dead": [1, 4, 9, 13, 18, 20]}
    >>> fit = cd.glm("dead ~ dose", data, family="binomial", trials=20)
    >>> round(fit.loglik, 2), round(fit.deviance, 2)
    (-8.11, 1.88)
    >>> fit.fitted[:2].round(2).tolist(), fit.residuals[:2].round(2).tolist()
    ([0.06, 0.17], [-0.13, 0.3])
    """

    _design: Design | None = None

    def __init__(
        self, model: ToolkitModel, title: str, family: Family, data: Data, used: Mask
    ) -> None:
        """`data` holds the `used` rows of the table, with their weights."""
        super().__init__(model, f"{title}, on {len(data.y)} rows")
        values = model.coordinates.values(self._mle.theta[0])
        self._coefficients, further = np.split(values, [len(data.names)])
        self.family = family._with(extra=further[0]) if further.size else family
        self._data, self._used = data, used
        if family.discrete and not further.size:
            self.notes += self._overdispersion()

    @property
    @quietly
    def loglik(self) -> float:
        """The maximised log-likelihood, with all its constants."""
        return float(self._data.weights @ self.family.log_density(self._data.y, self._means()))

    @property
    def deviance(self) -> float:
        """Twice the drop from a model that fits each row exactly, at unit `sigma` or `shape`.

        For a Gaussian model it is the residual sum of squares.
        """
        return float(np.sum(self.residuals[self._used] ** 2))

    @property
    @quietly
    def fitted(self) -> Array:
        """Each row's estimated mean. For a binomial, its probability."""
        return self._by_row(np.minimum(self._means() / self._data.trials, self.family.means[1]))

    @property
    @quietly
    def residuals(self) -> Array:
        """Each row's deviance residual, times the root of any weight."""
        y, means = self._data.y, self._means()
        squares = self._data.weights * np.maximum(self.family._deviances(y, means), 0)
        return self._by_row(np.copysign(np.sqrt(squares), y - means))

    def mean_at(self, covariates: Mapping[str, Any], offset: float = 0.0) -> Interest:
        """The mean response at new covariates. For a binomial, the probability.

        Parameters
        ----------
        covariates : dict
            A value for each column that the formula's right side uses.
        offset : float
            The offset there.

        Returns
        -------
        Interest
            To pass to `confidence`, `posterior` or `coverage`.

        Examples
        --------
        >>> import confdist as cd
        >>> data = {"dose": [0, 1, 2, 3, 4, 5], "dead": [1, 4, 9, 13, 18, 20]}
        >>> fit = cd.glm("dead ~ dose", data, family="binomial", trials=20)
        >>> fit.confidence(fit.mean_at({"dose": 3})).interval()
        (0.598, 0.8273)
        """
        family = self.family
        form = self._predictor_at(self._formula().row(dict(covariates)), offset)
        return Linear("mean", form, family.link, family.means, self.model.coordinates)

    def effective_dose(
        self, p: float, dose: str, at: Mapping[str, Any] | None = None, offset: float = 0.0
    ) -> Interest:
        """ED(p), the dose at which a binomial's probability is `p`.

        Parameters
        ----------
        p : float
            The probability, such as 0.5 for the ED50.
        dose : str
            A column, or a term such as "np.log(dose)", in which the model is linear.
        at : dict, optional
            The values of the other covariates.
        offset : float
            The offset there.

        Returns
        -------
        Interest
            To pass to `confidence`, `posterior` or `coverage`.

        Examples
        --------
        >>> import confdist as cd
        >>> data = {"dose": [0, 1, 2, 3, 4, 5], "dead": [1, 4, 9, 13, 18, 20]}
        >>> fit = cd.glm("dead ~ dose", data, family="binomial", trials=20)
        >>> fit.confidence(fit.effective_dose(0.5, "dose")).interval()
        (1.824, 2.647)
        """
        if self.family.means != (0, 1):
            raise ValueError("effective_dose needs family='binomial'. Use a function of p instead.")
        if not 0 < check_number("p", p) < 1:
            raise ValueError(f"p must lie strictly between 0 and 1, not {p:g}. For ED50, pass 0.5.")
        target = float(self.family.link.inverse(np.array(p)))
        at_zero, per_unit = self._formula().dose_rows(dose, dict(at or {}))
        top = -self._predictor_at(at_zero, offset - target)
        bottom = self._predictor_at(per_unit, 0.0)
        return Ratio(f"ED{100 * p:g}", top, bottom, coordinates=self.model.coordinates)

    def _formula(self) -> Design:
        if self._design is None:
            raise ValueError("This fit has no formula. Give the interest as a function of p.")
        return self._design

    def _predictor_at(self, row: Array, offset: float) -> Array:
        """The linear predictor at a row of the design, as an affine form in θ."""
        coordinates, size = self.model.coordinates, len(row)
        constant = row @ coordinates.origin[:size] + check_number("offset", offset)
        return self.family.link.sign * np.append(row @ coordinates.basis[:size], constant)

    def _means(self) -> Array:
        eta = self._data.columns @ self._coefficients + self._data.offset
        return self.family._mean(self.family.link.sign * eta)

    def _by_row(self, values: Array) -> Array:
        whole = np.full(len(self._used), np.nan)
        whole[self._used] = values
        return whole

    def _overdispersion(self) -> list[str]:
        """A note, if the counts vary more than the family allows.

        Each row gives its term of Dean's (1992) test, (y − μ)² − V′(y − μ) − V. Over
        1 + V, these add up to Pearson's statistic in large counts, and stay tame in sparse ones.
        """
        means, weights = self._means(), self._data.weights
        below, variance, above = (self.family.variance(means + move) for move in (-1, 0, 1))
        miss, df = self._data.y - means, weights.sum() - len(self._coefficients)
        # 1 + V″/2, which is 0 for a binary response: that cannot be overdispersed.
        room = np.round(1 + (above + below) / 2 - variance, 3).clip(0)
        share, unfitted = (room > 0) / (1 + variance), df / weights.sum()
        expected = unfitted * weights @ (share * variance)
        if not expected > 0:
            return []
        # One pair of counts in the same sparse row is no evidence, and is taken off.
        seen = weights @ (share * miss * (miss - (above - below) / 2)) - 2 * share.max()
        freedom = expected**2 / (unfitted * weights @ (room * (share * variance) ** 2))
        ratio = seen / expected
        pvalue = special.chdtrc(freedom, freedom * ratio)
        if not (ratio > OVERDISPERSION_RATIO and pvalue < OVERDISPERSION_LEVEL):
            return []
        remedy = "Use family='negative_binomial'"
        if self.family.means[1] == 1:
            remedy = "Look for a missing covariate, or fit a beta-binomial with fit"
        return [
            f"Overdispersion: the counts vary {ratio:,.1f} times as much as this model allows "
            f"(deviance {self.deviance:,.1f} on {df:,.0f} degrees of freedom), so its intervals "
            f"are too short, whatever coverage reports. {remedy}."
        ]
