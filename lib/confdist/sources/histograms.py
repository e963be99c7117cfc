"""An expert's histogram as a prior."""

import numpy as np
from numpy.typing import ArrayLike

from confdist._numerics.arrays import Array
from confdist.core.distribution import Distribution
from confdist.inputs.checks import check_same_index, check_vector, check_weights
from confdist.sources.analytic import Analytic
from confdist.sources.from_scipy import Prior

#: The relative rounding in a histogram's running sums.
_SUM_ERROR = 1e-14


def histogram(edges: ArrayLike, weights: ArrayLike, *, name: str = "ψ") -> Distribution:
    """A prior that spreads each bin's weight evenly between its two edges.

    Parameters
    ----------
    edges : array_like
        The bins' edges, in rising order. There is one more than there are bins.
    weights : array_like
        Counts or probabilities, not heights. They need not add up to 1.
    name : str, default "ψ"
        The parameter's name, for displays.

    Returns
    -------
    Distribution
        A piecewise uniform distribution.

    Examples
    --------
    >>> histogram([0, 1, 3], [6, 2]).cdf([0, 1, 2, 3]).round(6)
    array([0.   , 0.75 , 0.875, 1.   ])
    """
    if hasattr(edges, "align") and hasattr(weights, "align"):
        # There is one edge more, so only the rows that have a weight can be compared.
        check_same_index({"edges": edges.align(weights, "inner", axis=0)[0], "weights": weights})
    edges, weights = check_vector("edges", edges), check_vector("weights", weights)
    if len(edges) != len(weights) + 1:
        raise ValueError(f"edges needs one more entry than weights: {len(weights) + 1} in all.")
    if (np.diff(edges) <= 0).any():
        raise ValueError("edges must increase strictly. Sort the bins and drop repeated edges.")
    first, last = np.flatnonzero(check_weights(weights, len(weights)))[[0, -1]]
    return Histogram(edges[first : last + 2], weights[first : last + 1] / weights.sum(), name)


class Histogram(Prior, Analytic):
    """A piecewise uniform distribution, whose first and last bins hold some mass."""

    def __init__(self, edges: Array, mass: Array, name: str) -> None:
        self._edges, self._heights = edges, mass / np.diff(edges)
        # Each tail is summed from its own end, so that it reaches exactly 0 there.
        self._tails = {side: np.append(0, np.cumsum(mass[::-side])) for side in (-1, 1)}
        self._middles, ends = (edges[1:] + edges[:-1]) / 2, (edges[0], edges[-1])
        mean = float(mass @ self._middles)
        sd = float(mass @ ((self._middles - mean) ** 2 + np.diff(edges) ** 2 / 12)) ** 0.5
        super().__init__(method="histogram", center=mean, scale=sd, support=ends, name=name)

    def mean(self) -> float:
        return self.center

    def std(self) -> float:
        return self.scale

    def mode(self) -> float:
        return float(self._middles[self._heights.argmax()])

    def _log_density(self, x: Array) -> Array:
        return np.log(self._heights[np.searchsorted(self._edges[1:-1], x, side="right")])

    def _log_tail(self, x: Array, side: int) -> Array:
        return np.log(np.interp(-side * x, -side * self._edges[::-side], self._tails[side]))

    def _tail_point(self, p: Array, side: int) -> Array:
        tail, edges = self._tails[side], self._edges[::-side]
        # Across empty bins the quantile is the gap's left end, from whichever tail.
        end = np.searchsorted(tail, p * (1 + side * _SUM_ERROR))
        share = ((p - tail[end - 1]) / (tail[end] - tail[end - 1])).clip(0, 1)
        return edges[end - 1] + share * (edges[end] - edges[end - 1])
