"""Confidence regions for several parameters, from a prior's centrality and data's p-values.

>>> from scipy import stats
>>> prior = centrality(stats.multivariate_normal([0, 0], [[1, 0], [0, 1]]))
>>> posterior = combine([prior, wald([2, 1], [[1, 0], [0, 1]])])
>>> posterior.estimate().round(3).tolist()
[1.0, 0.5]
>>> [0, 0] in posterior.region(0.95)
True
"""

from confdist_toolkit.regions.combination import combine
from confdist_toolkit.regions.depths import centrality, depth
from confdist_toolkit.regions.pvalues import PValueFunction, Region, RegionTest
from confdist_toolkit.regions.sources import hotelling, likelihood_ratio, pvalue_function, wald

__all__ = [
    "PValueFunction",
    "Region",
    "RegionTest",
    "centrality",
    "combine",
    "depth",
    "hotelling",
    "likelihood_ratio",
    "pvalue_function",
    "wald",
]
