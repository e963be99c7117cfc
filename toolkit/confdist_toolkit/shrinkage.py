"""The default weights of `combine` when several spreads are estimated, as in a meta-analysis."""

import numpy as np
from scipy.special import polygamma

from confdist._numerics.arrays import Array, Mask
from confdist.links import widening
from confdist.tuning import SHRINKAGE_DF, WIDENING_POWER


def shrunk_weights(weights: Array, noisy: Mask, df: Array, bias: Array) -> tuple[Array, float]:
    """The weights, with the `noisy` ones shrunk towards each other, and their widening.

    Among many tiny samples, the largest weights would go to those whose spread fell short by
    chance. So log spreads are shrunk as far as their noise explains their scatter, by empirical
    Bayes with DerSimonian and Laird's estimate of the true scatter. Each keeps a share b of its
    distance from their mean. The combined score is then divided by the root of

        1 + 2 Σ aᵢ(1 − aᵢ)(1 + 1/νᵢ) cᵢ/νᵢ + Σ_(i≠j) βᵢβⱼ √(aᵢaⱼ),    aᵢ = wᵢ²/Σ wⱼ²,

    where ν and β are each source's `df` and `bias`, and c is a power of b, plus a little for the
    noise in the mean. `tuning.py` has the evidence.
    """
    y, nu, kept = np.log(weights[noisy]), df[noisy], np.ones(len(weights))
    precision = 4 / polygamma(1, nu / 2)
    shares = precision / precision.sum()
    # k − 3 in place of k − 1, as in James and Stein's rule, allows for estimating the scatter.
    excess = max(precision @ (y - shares @ y) ** 2 - (len(y) - 3), 0)
    scatter = excess / (precision @ (1 - shares))
    precision = 1 / (scatter + 1 / precision)
    shares = precision / precision.sum()
    own = np.fmin(scatter * precision, nu / (nu + SHRINKAGE_DF))
    weights[noisy] = np.exp(own * y + (1 - own) * (shares @ y))
    # Against the sources of known spread, the noise in the common level counts as well.
    parts = weights / np.hypot.reduce(weights)
    kept[noisy] = own**WIDENING_POWER + (1 - own) * shares * (parts[~noisy] ** 2).sum()
    # Similar sources are biased in the same direction, so k of them have √k times the bias.
    together = (bias @ parts) ** 2 - bias**2 @ parts**2
    return weights, float(np.sqrt(widening(weights, df, kept) ** 2 + together))
