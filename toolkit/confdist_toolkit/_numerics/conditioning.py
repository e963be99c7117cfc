"""The exact law of one sufficient statistic of independent counts, given the others.

The rows fall into parts that share no nuisance statistic. Within a part, a recursion over the
rows adds up all ways to the observed statistics (Hirji, Mehta and Patel 1987, JASA 82, 1110).
The parts' laws are then convolved. SciPy has no such law beyond one 2×2 table.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import sparse

from confdist._numerics.arrays import BLOCK, Array, Rows, distinct
from confdist_toolkit._numerics.lattice import LatticeLaw, Support, convolve

#: The limit of work for one data set: rows of a part, times partial sums at any one row.
#: A part counts as at least 40 rows, which bounds the memory, and the time to refuse.
MAX_WORK, _LEAST_ROWS = 10_000_000, 40
#: The most distinct rows. Beyond them, the recursion would take seconds even for pairs.
MAX_ROWS = 5000
#: A column that spans more steps than this is as good as continuous.
MAX_STEPS = 10_000
#: Elimination leaves errors far below this, in columns whose largest entry was 1.
ZERO = 1e-9
#: A limit on a count that is this near a whole number is that number.
_WHOLE = 1e-6
#: A grid has at most this many steps, and a value within this share of a step of it lies on it.
#: That allows for single precision, and for thirds that were typed with two decimals.
#: Values that differ by the last share, of their size and of their range, are one value.
_GRID_STEPS, _OFF_GRID, _SINGLE = np.arange(1.0, 101), 0.02, 1e-6


class Measures(NamedTuple):
    """Independent counts. Count i weighs y as exp(`log_measure`(y, size) + y offset), to `most`."""

    log_measure: Callable[[Array, Array], Array]
    size: Array
    offset: Array
    most: Array

    def take(self, rows: Rows) -> Measures:
        return Measures(self.log_measure, self.size[rows], self.offset[rows], self.most[rows])

    def merged(self, columns: Array) -> tuple[Rows, Rows, Measures]:
        """Add up counts that are alike, putting those of one stratum next to each other.

        Returns an order of the rows, where each group starts in it, and the groups' totals.
        """
        sparsest_last = np.argsort(-np.count_nonzero(columns, axis=0), kind="stable")
        keys = np.vstack([self.offset, columns.T[sparsest_last]])
        order = np.lexsort(keys)
        starts = np.flatnonzero(np.append(True, np.diff(keys[:, order]).any(axis=0)))
        size, most = (np.add.reduceat(part[order], starts) for part in (self.size, self.most))
        return order, starts, Measures(self.log_measure, size, self.offset[order[starts]], most)


def common_step(values: Array) -> float:
    """The largest step of which all values are multiples, by Euclid's algorithm, or else 0."""
    values = np.abs(values)
    top = step = values.max(initial=0)
    while step * MAX_STEPS >= top > 0:
        step = top / np.round(top / step)
        left = np.abs(values - step * np.round(values / step))
        if not (left := left[left > ZERO * top]).size:
            return float(step)
        step = left.min()
    return 0.0


def on_grid(column: Array) -> tuple[Array, bool]:
    """A column moved onto the coarsest grid that it is a rounded copy of, and whether it has one.

    >>> on_grid(np.array([0, 0.33, 0.67, 2]))[0] * 3
    array([0., 1., 2., 6.])
    """
    if len(values := np.unique(column)) <= 2:
        return column, True
    low, span = values[0], values[-1] - values[0]
    noise = _SINGLE * np.minimum(np.abs(values), span) + ZERO * span
    shares = (values[np.diff(values, prepend=-np.inf) > noise] - low) / span
    if len(shares) <= len(_GRID_STEPS) + 1:
        places = np.outer(_GRID_STEPS, shares)
        near, apart = np.abs(places - places.round()) < _OFF_GRID, np.diff(places.round()) > 0
        for step in span / _GRID_STEPS[near.all(axis=1) & apart.all(axis=1)]:
            origin = 0 if abs(low / step - round(low / step)) < _OFF_GRID**2 else low
            return origin + step * np.round((column - origin) / step), True
    return column, False


def in_steps(column: Array) -> Array:
    """A column as it is if its gaps are multiples of one step, and else `on_grid`."""
    return column if common_step(column - column[0]) else on_grid(column)[0]


def eliminate(nuisance: Array, statistic: Array) -> tuple[Array, Array]:
    """The nuisance columns in reduced echelon form from the last row, and the statistic's rest.

    Each column then ends at a row that is its alone, where its total decides the count.
    """
    matrix = np.vstack([nuisance.T, statistic])
    scales = np.abs(matrix).max(axis=1)
    matrix /= np.where(scales > 0, scales, 1)[:, None]
    waiting = np.arange(len(matrix)) < nuisance.shape[1]
    for entries in matrix.T[::-1]:
        pivot = np.argmax(np.abs(entries) * waiting)
        if waiting[pivot] and abs(entries[pivot]) > ZERO:
            waiting[pivot], column = False, matrix[pivot] / entries[pivot]
            touched = np.flatnonzero(entries)
            matrix[touched] -= np.outer(entries[touched], column)
            matrix[pivot] = column
    matrix[np.abs(matrix) < ZERO] = 0
    return matrix[:-1][~waiting[:-1]].T, matrix[-1] * scales[-1]


def conditional_law(
    measures: Measures, nuisance: Array, echelon: Array, statistic: Array, y: Array
) -> LatticeLaw | None:
    """The law of y·`statistic` given y·`nuisance`, for each data set. None without a lattice."""
    steps = [common_step(column) for column in (*echelon.T, statistic)]
    if not all(steps):
        return None
    whole = np.round(np.column_stack([echelon, statistic]) / np.array(steps)).astype(np.int64)
    touches = sparse.csr_array(echelon != 0)
    graph = sparse.block_array([[None, touches], [touches.T, None]])
    labels = sparse.csgraph.connected_components(graph)[1][: len(statistic)]

    # Parts that are alike, such as matched pairs, are worked out together.
    kinds: dict[bytes, list[Rows]] = {}
    for label in np.unique(labels[statistic != 0]):
        rows = np.flatnonzero(labels == label)
        table = np.column_stack([*measures.take(rows)[1:], _own_columns(whole[rows])])
        kinds.setdefault(table.T.tobytes(), []).append(rows)
    pieces: list[Support | None] = []
    places = []
    for rows, *others in kinds.values():
        part, counts = _own_columns(whole[rows]), y[:, [rows, *others]].reshape(-1, len(rows))
        first, index = distinct(counts @ part[:, :-1])
        places.append(len(pieces) + index.reshape(len(y), -1))
        pieces += _laws(measures.take(rows), part, nuisance[rows], counts[first])

    cases = np.column_stack([np.sort(np.hstack(places)), y @ whole[:, -1]])
    first, index = distinct(cases)
    sums = [_sum([pieces[int(i)] for i in case[:-1]], case[-1]) for case in cases[first]]
    return LatticeLaw([law and (law[0] * steps[-1], law[1]) for law in sums], index)


def _own_columns(rows: Array) -> Array:
    return rows[:, rows.any(axis=0)]


def _laws(measures: Measures, whole: Array, nuisance: Array, y: Array) -> list[Support | None]:
    """One part's statistic: its values and log weights, given each data set's nuisance statistics.

    `whole` has the echelon columns and then the statistic, each in whole steps.
    """
    (log_measure, size, offset, most), echelon, statistic = measures, whole[:, :-1], whole[:, -1]
    # The design's own columns are mostly of one sign, and so rule out more partial sums.
    columns = np.unique(np.column_stack([echelon, nuisance]), axis=1)
    targets, limit = y @ columns, MAX_WORK // max(len(columns), _LEAST_ROWS)
    extremes = columns * np.where([columns < 0, columns > 0], most[:, None], 0)
    later = np.zeros_like(extremes)
    later[:, :-1] = np.cumsum(extremes[:, :0:-1], axis=1)[:, ::-1]

    # Each state is a set of partial sums, and is known by a 64-bit hash of them.
    salt = np.random.default_rng(0).integers(2**63, size=echelon.shape[1] + 2)
    codes = echelon @ salt[2:] + statistic * salt[1]
    owner = np.arange(len(y))
    left: dict[np.intp, Array] = {}
    key, total, log_weight = owner * salt[0], np.zeros(len(y)), np.zeros(len(y))
    for i, row in enumerate(columns):
        low, high = np.zeros(len(key)), np.full(len(key), most[i])
        for k in np.flatnonzero(row):
            ends = (left.setdefault(k, targets[owner, k]) - later[:, i, k, None]) / row[k]
            low, high = np.maximum(low, ends.min(axis=0)), np.minimum(high, ends.max(axis=0))
        low = np.ceil(low - _WHOLE)
        choices = np.maximum(np.floor(high + _WHOLE) - low + 1, 0)
        if not choices.sum() <= limit:
            # Fewer data sets at once have fewer partial sums.
            halves = np.array_split(y, 2) if len(y) > 1 else []
            return [law for h in halves for law in _laws(measures, whole, nuisance, h)] or [None]
        parent = np.repeat(np.arange(len(key)), choices.astype(int))
        count = (low + choices - np.cumsum(choices))[parent] + np.arange(len(parent))
        key = key[parent] + count.astype(np.int64) * codes[i]
        log_weight = log_weight[parent] + log_measure(count, size[i]) + count * offset[i]
        order = np.argsort(key)
        starts = np.flatnonzero(np.append(True, np.diff(key[order])))
        log_weight, kept = np.logaddexp.reduceat(log_weight[order], starts), order[starts]
        key, parent, count = key[kept], parent[kept], count[kept]
        owner, total = owner[parent], total[parent] + count * statistic[i]
        left = {k: v[parent] - count * row[k] for k, v in left.items() if later[:, i, k].any()}
    order = np.lexsort([total, owner])
    ends = np.flatnonzero(np.diff(owner[order])) + 1
    return [(total[rows], log_weight[rows]) for rows in np.split(order, ends)]


def _sum(pieces: list[Support | None], observed: float) -> Support | None:
    """The law of the sum of the parts' statistics, measured from its observed value."""
    laws = [piece for piece in pieces if piece is not None]
    if len(laws) < len(pieces):
        return None
    if len(laws) == 1:
        return laws[0][0] - observed, laws[0][1]
    width = 1 + int(max(values[-1] - values[0] for values, _ in laws))
    if len(laws) * width > 4 * BLOCK:
        return None
    table = np.full((len(laws), width), -np.inf)
    for row, (values, log_weights) in zip(table, laws, strict=True):
        row[(values - values[0]).astype(int)] = log_weights
    return convolve(table, observed - sum(values[0] for values, _ in laws))
