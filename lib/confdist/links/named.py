"""The Laplace, Fisher and uniform links, from normal scores to a normal score.

Each forms g_c, and then its null distribution's smaller tail, in logs. The largest weight is 1.
For a prior and one source of data, that tail has a closed form, and a reader can stop after
`uniform_scores`.

Three or more sources need the tail of a weighted sum of exponentials or uniforms, which SciPy has
only for equal weights. Its transform is inverted along a path through the saddlepoint, which keeps
the relative error small however far out the tail is (Rice 1980).
"""

import math

import numpy as np
from scipy.special import bernoulli, exprel, gammaln, log_ndtr, ndtr, ndtri_exp

from confdist._numerics.arrays import Array, Rows, blocks
from confdist._numerics.roots import find_roots

#: Below this, the first term that the series leaves out is under 1e-11.
_SERIES = 3e-6


def laplace_scores(scores: Array, weights: Array) -> Array:
    """Combine by g_c = Σ wᵢ F₀⁻¹(Hᵢ), for the standard Laplace F₀."""
    total = (weights * np.sign(scores) * -(np.log(2) + log_ndtr(-np.abs(scores)))).sum(axis=0)
    x = np.abs(total)
    if len(weights) == 2:
        small = weights.min(axis=0)
        log_tail = np.log1p(small / (1 + small) * _two_term_excess(x, small)) - x - np.log(2)
    else:
        poles = np.broadcast_to(1 / weights, scores.shape)
        log_tail = _log_tail(x, np.concatenate([poles, -poles]), upper=True)
    return -np.sign(total) * ndtri_exp(log_tail)


def fisher_scores(scores: Array, weights: Array) -> Array:
    """Combine by g_c = Σ wᵢ log Hᵢ."""
    k, weights = len(scores), np.broadcast_to(weights, scores.shape)
    x = -(weights * log_ndtr(scores)).sum(axis=0)
    z, correction = np.empty(len(x)), x * (1 / weights).sum(axis=0) / (k + 1)

    # When every Hᵢ is near 1, x may underflow, and the first terms of a series are exact enough.
    near = correction < _SERIES
    high = scores[:, near]
    # This is log(−log H), as −log H is 1 − H times a factor that rounds to 1 far out.
    log_terms = log_ndtr(-high) - np.log(exprel(log_ndtr(high)))
    log_weights = np.log(weights[:, near])
    log_x = np.logaddexp.reduce(log_weights + log_terms, axis=0)
    z[near] = -ndtri_exp(k * log_x - gammaln(k + 1) - log_weights.sum(axis=0) - correction[near])

    if k == 2:
        x, small = x[~near], weights.min(axis=0)[~near]
        z[~near] = ndtri_exp(np.log1p(_two_term_excess(x, small)) - x)
        return z
    upper = x >= weights.sum(axis=0)
    for side, chosen in [(1, upper), (-1, ~upper & ~near)]:
        z[chosen] = side * ndtri_exp(_log_tail(x[chosen], 1 / weights[:, chosen], upper=side > 0))
    return z


def _two_term_excess(x: Array, small: Array) -> Array:
    """eˣ·P(E₁ + small·E₂ > x) − 1, for standard exponentials and small ≤ 1."""
    return x * exprel(-x * (1 - small) / small)


def uniform_scores(scores: Array, weights: Array) -> Array:
    """Combine by g_c = Σ wᵢ Hᵢ."""
    # The sum is symmetric, so work from its nearer end.
    side = np.where((weights * (ndtr(scores) - 0.5)).sum(axis=0) > 0, -1, 1)
    log_weights = np.log(weights)
    log_x = np.logaddexp.reduce(log_weights + log_ndtr(side * scores), axis=0)
    # Below the smallest weight the region is a simplex.
    log_tail = len(scores) * log_x - gammaln(len(scores) + 1) - log_weights.sum(axis=0)
    rest = log_x > log_weights.min(axis=0)
    x, weights = np.exp(log_x[rest]), np.broadcast_to(weights, scores.shape)[:, rest]
    if len(scores) == 2:
        log_tail[rest] = np.log(x - weights.min(axis=0) / 2)
    else:
        log_tail[rest] = _uniform_log_cdf(x, weights)
    return side * ndtri_exp(log_tail)


# Sums of exponentials, for the Laplace and Fisher links.

# The contour is a hyperbola that leans 22.5° from the vertical, midway between the limits
# of convergence. The trapezoid rule's error is then about exp(−π²/(4·step)).
_LEAN = np.tan(np.pi / 8)
_CONTOUR_STEP = 0.08
#: A path need only pass within this many of the integrand's widths of the saddlepoint.
_NEAR_SADDLE = 0.05
#: The saddlepoint search stays this far from a pole. An integral stops at terms this small.
_OFF_POLE, _NEGLIGIBLE = 1e-9, 1e-15
#: A product of this many factors cannot overflow.
_FACTORS = 32
_NODE_BLOCKS = _CONTOUR_STEP * (np.arange(240) + 0.5).reshape(-1, 20)


def _log_tail(x: Array, poles: Array, *, upper: bool) -> Array:
    """One log tail of Σ Eⱼ/poleⱼ at x ≥ 0, where the smallest positive pole is 1.

    The Eⱼ are standard exponentials. Partial fractions would cancel when poles are close.
    The tail is the integral of Π(1 − t/poleⱼ)⁻¹ e^(−tx)/t over a contour that crosses the real
    axis just left of an anchor: the pole at 1 for the upper tail, and 0 for the lower.
    """
    anchor = float(upper)
    offsets = np.concatenate([poles, np.zeros((1, len(x)))]) - anchor

    def imbalance(nearness: Array, rows: Rows) -> Array:
        slopes = 1 / (offsets[:, rows] + 1 / nearness)
        return (slopes.sum(axis=0) - x[rows]) / np.sqrt((slopes**2).sum(axis=0))

    # The saddlepoint is found as its inverse distance from the anchor, which keeps its digits.
    low = np.maximum(x / len(offsets), anchor * (1 + _OFF_POLE))
    high = x + anchor * 2 * len(offsets)
    gap = 1 / find_roots(imbalance, low, high, ftol=_NEAR_SADDLE)
    distances = offsets + gap
    width = 1 / np.sqrt((1 / distances**2).sum(axis=0))
    log_height = -np.log(np.abs(distances[:-1] / poles)).sum(axis=0) - (anchor - gap) * x
    area = _contour_area(width / distances, width * x)
    return log_height + np.log(area * width / np.abs(distances[-1]))


def _contour_area(slopes: Array, rate: Array) -> Array:
    """(1/2πi) ∫ Π(1 − slopeⱼ·s)⁻¹ e^(−rate·s) ds along the hyperbola through s = 0."""
    area, rows = np.zeros(len(rate)), np.arange(len(rate))
    for u in _NODE_BLOCKS:
        s, ds = _LEAN * (np.cosh(u) - 1) + 1j * np.sinh(u), _LEAN * np.sinh(u) + 1j * np.cosh(u)
        # Logarithms are slow and products overflow, so take logarithms of short products.
        factors = 1 - slopes[:, rows, None] * s
        products = np.multiply.reduceat(factors, np.arange(0, len(slopes), _FACTORS), axis=0)
        terms = np.exp(-np.log(products).sum(axis=0) - rate[rows, None] * s) * ds
        area[rows] += terms.imag.sum(axis=1)
        rows = rows[np.abs(terms[:, -1]) > _NEGLIGIBLE]
        if not rows.size:
            break
    return area * _CONTOUR_STEP / np.pi


# Sums of uniforms.

#: Each term taken out doubles the work, and after this many the inversion is always quick.
_MOST_TAKEN_OUT = 8
_BERNOULLI = bernoulli(_MOST_TAKEN_OUT)
# The trapezoid rule's step, in inverse standard deviations, puts aliases 32 of them away.
_LINE_STEP = 2 * np.pi / 32
#: Nodes are added to the line this many at a time.
_BLOCK = 48
#: Inversion is quick if the log of the transform has fallen by the second number at the first,
#: a frequency in inverse SDs.
_REACH, _DECAYED = 150, 30
#: The sum is sub-Gaussian, so less than 1e-17 of it lies this many SDs above its mean.
_TOP = 9
#: Below this exponential tilt, a term's moments hardly change, and their formulas lose accuracy.
_LEAST_TILT = 1e-3


def _uniform_log_cdf(x: Array, weights: Array) -> Array:
    """log P(Σ wᵢUᵢ ≤ x), for x up to the mean.

    Inclusion–exclusion has 2ᵏ terms and cancels when weights differ widely. Fourier inversion
    converges slowly when a few weights dominate. So each does the part that the other cannot.
    With Iⱼ(y) = E(y − R)₊ʲ/j! for a sum R, the distribution function is I₀, and taking the largest
    term w·U out of R turns Iⱼ(y) into (Iⱼ₊₁(y) − Iⱼ₊₁(y − w))/w. Terms are taken out until y is
    past all that remains, where Iⱼ is a polynomial, or until the inversion converges quickly.
    """
    weights = -np.sort(-weights, axis=0)
    y, column, sign = x, np.arange(len(x)), np.ones(len(x))
    terms = []
    for order in range(min(len(weights), _MOST_TAKEN_OUT) + 1):
        rest = weights[order:]
        total, sd = rest.sum(axis=0), np.sqrt((rest**2).sum(axis=0) / 12)
        past = y >= np.minimum(total, total / 2 + _TOP * sd)[column]
        done = past | _inverts_quickly(rest, sd, order)[column]
        log_value = np.zeros(len(y))
        log_value[past] = _log_polynomial(y[past], rest[:, column[past]], order)
        hard = np.flatnonzero(done & ~past)
        for part in blocks(len(hard), 4 * _BLOCK * len(rest)):
            rows = hard[part]
            log_value[rows] = _log_inverse(y[rows], rest[:, column[rows]], order=order)
        log_value -= np.log(weights[:order]).sum(axis=0)[column]
        terms.append((column[done], sign[done], log_value[done]))
        if done.all():
            break
        y, column, sign = y[~done], column[~done], sign[~done]
        shifted = y - rest[0, column]
        alive = shifted > 0
        y, sign = np.append(y, shifted[alive]), np.append(sign, -sign[alive])
        column = np.append(column, column[alive])

    column, sign, log_term = map(np.concatenate, zip(*terms, strict=True))
    largest = np.full(len(x), -np.inf)
    np.maximum.at(largest, column, log_term)
    return largest + np.log(np.bincount(column, sign * np.exp(log_term - largest[column])))


def _inverts_quickly(weights: Array, sd: Array, order: int) -> np.ndarray:
    """Whether the transform soon becomes negligible."""
    if order + len(weights) <= _MOST_TAKEN_OUT or order == _MOST_TAKEN_OUT:
        return np.full(len(sd), order == _MOST_TAKEN_OUT)
    decay = np.log1p((_REACH * weights / sd) ** 2 / 12).sum(axis=0) / 2
    return decay + order * math.log(_REACH / 3) > _DECAYED


def _log_polynomial(y: Array, weights: Array, order: int) -> Array:
    """log E(y − R)ʲ/j! for j = `order`, from the central moments of R, by way of its cumulants."""
    distance = y - weights.sum(axis=0) / 2
    even = range(2, order + 1, 2)
    cumulants = {r: _BERNOULLI[r] / r * ((weights / distance) ** r).sum(axis=0) for r in even}
    moments = {0: np.ones(len(y))}
    for r in even:
        terms = [math.comb(r - 1, s - 1) * cumulants[s] * moments[r - s] for s in even[: r // 2]]
        moments[r] = np.sum(terms, axis=0)
    series = np.sum([math.comb(order, r) * moment for r, moment in moments.items()], axis=0)
    return order * np.log(distance) + np.log(series) - math.lgamma(order + 1)


def _log_inverse(y: Array, weights: Array, *, order: int) -> Array:
    """log Iⱼ(y), by inverting its Laplace transform on the vertical through the saddlepoint."""
    weights, power = weights / y, order + 1

    def tilted(rate: Array, rows: Rows | slice = slice(None)) -> tuple[Array, Array]:
        """The means and variances of the terms under the weight e^(−rate·R)."""
        w = weights[:, rows]
        a = np.maximum(w * rate, _LEAST_TILT)
        odds = np.exp(-a) / -np.expm1(-a)
        return w * (1 / a - odds), w**2 * (1 / a**2 - odds * (1 + odds))

    def imbalance(length: Array, rows: Rows) -> Array:
        means, variances = tilted(1 / length, rows)
        excess = means.sum(axis=0) + power * length - 1
        return excess / np.sqrt(variances.sum(axis=0) + power * length**2)

    low, high = np.full(len(y), 1 / (len(weights) + power)), np.full(len(y), 1 / power)
    rate = 1 / find_roots(imbalance, low, high, ftol=_NEAR_SADDLE)
    variances = tilted(rate)[1]
    step = _LINE_STEP / np.sqrt(variances.sum(axis=0) + power / rate**2)
    heights = exprel(-weights * rate)

    area, rows, nodes = np.zeros(len(y)), np.arange(len(y)), np.arange(_BLOCK) + 0.5
    while rows.size:
        t = step[rows, None] * nodes
        s = rate[rows, None] + 1j * t
        exponent = -weights[:, rows, None] * s
        transform = (np.expm1(exponent) / (exponent * heights[:, rows, None])).prod(axis=0)
        kernel = np.exp(1j * t) * (rate[rows, None] / s) ** power
        area[rows] += (transform * kernel).real.sum(axis=1)
        # The transform has zeros, so stop by a bound on it rather than by its last value.
        bound = np.exp(-np.log1p(variances[:, rows] * t[:, -1] ** 2).sum(axis=0) / 2)
        rows, nodes = rows[bound * np.abs(kernel[:, -1]) > _NEGLIGIBLE], nodes + _BLOCK
    log_height = rate + np.log(heights).sum(axis=0) - power * np.log(rate)
    return log_height + np.log(area * step / np.pi) + order * np.log(y)
