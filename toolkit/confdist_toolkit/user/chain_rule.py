"""Derivatives of a classic SciPy distribution by the chain rule.

A regression may have many parameters, but each observation feels them only through its shapes
and its standardised value z = (x − loc) / scale. Differences in those few need a small share of
SciPy's slow evaluations, and stay accurate in a narrow, curved valley of the likelihood.
"""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from confdist._numerics.arrays import Array, Mask, Rows
from confdist._numerics.differences import STEP, stencil
from confdist._numerics.linalg import dot
from confdist._numerics.tolerances import MAX_EXPONENT
from confdist.likelihood.coordinates import same_numbers
from confdist_toolkit.user.laws import Law

# The rounding error of a second difference, relative to the value.
_CURVATURE_ROUNDING = 1e-15 / STEP**2
# A predictor must give an argument to within this share, at probes of all these sizes.
_AGREES, _SIZES = 1e-10, np.geomspace(1, 1e9, 8)[:, None]


class _Jet(NamedTuple):
    """A quantity, (rows or 1, n or 1), with its slopes, (rows, p, n or 1), unless it is fixed."""

    value: Array
    slopes: Any = None
    #: Weights (rows, n) ↦ the weighted sum of its second derivatives, (rows, p, p).
    curvature: Any = None


class _Predictor(NamedTuple):
    """An argument that equals offset + values @ design, or the exponential of that."""

    offset: Array
    design: Array
    fixed: bool
    logged: bool

    def at(self, values: Array) -> Array:
        linear = self.offset[None] if self.fixed else self.offset + values @ self.design
        return np.exp(linear) if self.logged else linear

    def jet(self, values: Array, slopes: Array, curvatures: Any) -> _Jet:
        if self.fixed:
            return _Jet(self.at(values))
        value, moves = self.at(values), slopes @ self.design

        def curvature(weights: Array) -> Array:
            weights = weights * value if self.logged else weights
            inner = (curvatures @ _weighted(self.design[None], weights)[:, None])[..., 0]
            return inner + _products(moves, weights, moves) if self.logged else inner

        return _Jet(value, moves * value[:, None] if self.logged else moves, curvature)


def with_chain_rule(law: Law, y: Array) -> Law:
    """The same law with the chain rule, if that gives the same log densities."""
    if law.caller.way != "singly":
        with suppress(AttributeError, IndexError, TypeError, ValueError):
            chained = Chained(**vars(law))
            found = chained.at(law.density, law.caller.probes, y[None, None])[0, 1]
            if same_numbers(found, law.caller.expected[0, law.kept]):
                return chained
    return law


@dataclass(eq=False)
class Chained(Law):
    """It calls the family's `_logpdf` or `_logpmf`, which skip SciPy's costly checks.

    Those names are private. If one is missing, `with_chain_rule` keeps the plain `Law`.
    """

    def __post_init__(self) -> None:
        self.predictors = self._as_predictors()

    def at(self, method: str, values: Array, x: Array) -> Array:
        known = [each.at(values) for each in self.predictors]
        *shapes, loc, scale = known or self._arguments(values)
        scale = np.where(scale > 0, scale, np.nan)
        if method == "ppf":
            result = loc + scale * self._family.ppf(x, *shapes)
        elif method == self.density:
            z = (x - loc) / scale
            result = self._masked(self._log_density(z, *shapes), z, *shapes) - np.log(scale)
        else:
            result = getattr(self._family, method)((x - loc) / scale, *shapes)
        return np.broadcast_to(result, (len(x), len(values), result.shape[-1]))

    def totals(self, values: Array, x: Array, hidden: Mask | None) -> tuple[Array, Array, Array]:
        """The log-likelihood of x, (rows or 1, n), with its gradient and Hessian on the stencil."""
        jets = self._jets(values, 2)
        inner, terms, first, second = self._inner(jets, x, hidden, 4)
        count, _, size = values.shape
        gradient, hessian = np.zeros((count, size)), np.zeros((count, size, size))
        for k, (jet, weights) in enumerate(zip(inner, first, strict=True)):
            gradient += _weighted(jet.slopes, weights)[..., 0]
            hessian += jet.curvature(weights) + _products(jet.slopes, second[k, k], jet.slopes)
            for other, mixed in zip(inner[:k], second[k], strict=False):
                across = _products(jet.slopes, mixed, other.slopes)
                hessian += across + across.mT
        scale = jets[-1]
        # Each density has a factor of 1 / scale. A tail has none.
        share = np.broadcast_to(1.0 if hidden is None else ~hidden, terms.shape)
        share = share if scale.value.shape[1] > 1 else share.sum(axis=1, keepdims=True)
        if scale.slopes is not None:
            gradient -= _weighted(scale.slopes, share / scale.value)[..., 0]
            hessian += _products(scale.slopes, share / scale.value**2, scale.slopes)
            hessian -= scale.curvature(share / scale.value)
        return terms.sum(axis=1) - (share * np.log(scale.value)).sum(axis=1), gradient, hessian

    def gradients(self, values: Array, x: Array, hidden: Mask | None) -> tuple[Array, Array]:
        jets = self._jets(values, 1)
        inner, terms, first = self._inner(jets, x, hidden, 1)
        slopes: Any = sum(g[..., None, :] * jet.slopes for jet, g in zip(inner, first, strict=True))
        scale, share = jets[-1], 1 if hidden is None else ~hidden
        if scale.slopes is not None:
            slopes -= (share / scale.value)[..., None, :] * scale.slopes
        return terms - share * np.log(scale.value), slopes

    def directions(self, values: Array, x: Array) -> tuple[Array, Array]:
        *shapes, loc, scale = self._jets(values, 1)
        if any(shape.slopes is not None for shape in shapes):
            return super().directions(values, x)
        z = _standardised(x, loc, scale)
        step = self._step(z.value, *(shape.value for shape in shapes))
        return -z.slopes * scale.value[:, None], step * scale.value

    def _arguments(self, values: Array) -> list[Array]:
        """The shapes, the location and the scale, each of shape (rows or 1, n or 1)."""
        from scipy import stats  # Slow to import.

        made = self.function(self.caller.named(values))
        frozen = stats.norm(made.mu, made.sigma) if isinstance(made, stats.Normal) else made
        self._family, self._log_density = frozen.dist, getattr(frozen.dist, "_" + self.density)
        shapes, *others = frozen.dist._parse_args(*frozen.args, **frozen.kwds)
        tables = [np.atleast_2d(np.asarray(given, dtype=float)) for given in (*shapes, *others)]
        return [self._in_use(table.T if self.caller.way == "rows" else table) for table in tables]

    def _jets(self, values: Array, order: int) -> list[_Jet]:
        """The arguments at the centres of stencils of parameter values."""
        rule = stencil(values.shape[2], order)
        if self.predictors:
            slopes, curvatures = rule.slopes(values), None
            if order > 1:
                curvatures = rule.curvatures(values)
                curvatures *= np.abs(curvatures) > _CURVATURE_ROUNDING * np.abs(values[:, None, :1])
            return [each.jet(values[:, 0], slopes, curvatures) for each in self.predictors]

        def jet(table: Array) -> _Jet:
            if len(table) == 1:
                return _Jet(table)
            table = table.reshape(*values.shape[:2], -1)

            def curvature(weights: Array) -> Array:
                return rule.curvatures(_weighted(table - table[:, :1], weights)[..., 0])

            return _Jet(table[:, 0], rule.slopes(table), curvature)

        return [jet(table) for table in self._arguments(values.reshape(-1, values.shape[2]))]

    def _inner(self, jets: list[_Jet], x: Array, hidden: Any, order: int) -> tuple[Any, ...]:
        """Those of z and the shapes that move, the standardised terms, and their derivatives."""
        variables: list[Any] = [_standardised(x, *jets[-2:]), *jets[:-2]]
        moving = [k for k, jet in enumerate(variables) if jet.slopes is not None]
        inner, centre = [variables[k] for k in moving], [jet.value for jet in variables]
        if moving == [0]:
            rule, steps = stencil(1, 2, True), [self._step(*centre)]
        else:
            # A batch of data sets serves a simulation, which needs few digits.
            rule = stencil(len(moving), 2, True) if x.shape[-2] > 1 else stencil(len(moving), order)
            # Each steps as far as a step of the parameters would take it, by an exact amount.
            lengths = [STEP * order / 4 * np.sqrt(dot(j.slopes.mT, j.slopes.mT)) for j in inner]
            steps = [jet.value - (jet.value - h) for jet, h in zip(inner, lengths, strict=True)]
        # Counts and censored times repeat, so each distinct one is worked out once.
        copies: Any = slice(None)
        if hidden is not None or self.density == "logpmf":
            (*parts, hidden), copies = _distinct(*centre, *steps, 0 if hidden is None else hidden)
            centre, steps = parts[: len(centre)], parts[len(centre) :]
        points = centre.copy()
        for k, step, offsets in zip(moving, steps, rule.points.T, strict=True):
            points[k] = points[k] + offsets.reshape(-1, *[1] * centre[0].ndim) * step
        table = self._log_terms(points, centre, hidden)
        spans = np.array(np.broadcast_arrays(*steps, table[0])[:-1])
        per_step = 1 / np.where(spans == 0, np.inf, spans)
        found = [table[0], rule.slopes(table[None], 1)[0] * per_step]
        if order > 1:
            found.append(rule.curvatures(table[None], 1)[0] * per_step * per_step[:, None])
        return inner, *(each[..., copies] for each in found)

    def _log_terms(self, points: list[Array], centre: list[Array], hidden: Any) -> Array:
        """The standardised log density at each point of a stencil, or if `hidden` the log tail."""
        if np.any(hidden):
            seen, table = hidden == 0, np.empty(np.broadcast(*points).shape)
            chosen = [x[..., seen] for x in points], [x[seen] for x in centre]
            table[:, seen] = self._log_terms(*chosen, None)
            table[:, ~seen] = getattr(self._family, self.tail)(*(x[..., ~seen] for x in points))
            return table
        table = self._log_density(*points)
        table[0] = self._masked(table[0], *centre)
        return table

    def _masked(self, terms: Array, z: Array, *shapes: Array) -> Array:
        low, high = self._family._get_support(*shapes)
        outside, valid = (z < low) | (z > high), self._family._argcheck(*shapes)
        if outside.any() or not np.all(valid):
            return np.where(valid, np.where(outside, -np.inf, terms), np.nan)
        return terms

    def _step(self, z: Array, *shapes: Array) -> Array:
        """A step in z that suits a standard distribution, and stays inside its support."""
        low, high = self._family._get_support(*shapes)
        # At this relative step, rounding and truncation cost a second difference equally.
        return 2e-4 * np.minimum(1 + np.abs(z), np.minimum(z - low, high - z))

    def _as_predictors(self) -> list[_Predictor]:
        """Each argument as a linear or log-linear predictor, if all are so at every magnitude.

        The function is then never called for a derivative. SciPy takes longer to make a
        distribution than we take for a whole step.
        """
        centre, lengths = self.caller.probes[0], np.ptp(self.caller.probes, axis=0)
        size = len(centre)
        noise = _SIZES * np.random.default_rng(0).normal(size=(len(_SIZES), size))
        # Powers of 2 are exact, and such small ones keep exp(move × year) finite.
        moves = np.minimum(2.0**-10, 2 ** np.ceil(np.log2(lengths)))
        probes = centre + np.vstack([lengths * noise, -noise * moves])
        values = np.vstack([np.zeros(size), np.diag(moves), probes])
        found = []
        for table in self._arguments(values):
            table = np.broadcast_to(table, (len(values), table.shape[1]))
            for logged in (False, True):
                linear, most = (np.log(table), MAX_EXPONENT) if logged else (table, np.inf)
                moved = linear[1 : size + 1]
                design = np.where(moved == linear[0], 0, moved - linear[0]) / moves[:, None]
                slack = np.abs(design) + logged * (design != 0)
                error = _AGREES * (np.abs(linear[0]) + np.abs(values) @ slack)
                predicted = (linear[0] + values @ design).clip(-most, most)
                given = linear.clip(-most, most)
                if ((predicted == given) | (np.abs(predicted - given) < error)).all():
                    found.append(_Predictor(linear[0], design, not design.any(), logged))
                    break
            else:
                return []
        return found


def _distinct(*parts: Any) -> tuple[Array, Rows]:
    """A row for each part and a column for each distinct observation, then each one's column."""
    table = np.array(np.broadcast_arrays(*parts))
    # Sorting each data set apart is quicker than `np.unique`, which would sort them all together.
    order = table[0].argsort().reshape(-1, table.shape[-1])
    order = (order + order.shape[1] * np.arange(len(order))[:, None]).ravel()
    ordered, copies = table.reshape(len(parts), -1).take(order, axis=1), np.empty_like(order)
    new = np.append(True, (ordered[:, 1:] != ordered[:, :-1]).any(axis=0))
    copies[order] = new.cumsum() - 1
    return ordered[:, new], copies.reshape(table.shape[1:])


def _standardised(x: Array, loc: _Jet, scale: _Jet) -> _Jet:
    z = (x - loc.value) / scale.value
    if loc.slopes is None and scale.slopes is None:
        return _Jet(z)
    slopes: Any = 0 if loc.slopes is None else loc.slopes
    slopes = slopes if scale.slopes is None else z[..., None, :] * scale.slopes + slopes
    slopes = slopes * (-1 / scale.value[:, None])

    def curvature(weights: Array) -> Array:
        weights = -weights / scale.value
        total: Any = 0 if loc.slopes is None else loc.curvature(weights)
        if scale.slopes is None:
            return total
        across = _products(slopes, weights, scale.slopes)
        return total + scale.curvature(weights * z) + across + across.mT

    return _Jet(z, slopes, curvature)


def _weighted(slopes: Array, weights: Array) -> Array:
    """The weighted sum over observations, (rows, p, 1)."""
    if slopes.shape[-1] == 1:
        return slopes * weights.sum(axis=1)[:, None, None]
    return slopes @ weights[..., None]


def _products(left: Array, weights: Array, right: Array) -> Array:
    """The weighted sum over observations of outer products, (rows, p, p)."""
    if right.shape[-1] == 1:
        return _weighted(left, weights) * right.mT
    return (left * weights[:, None]) @ right.mT
