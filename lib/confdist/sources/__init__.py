"""Ways to make a distribution from a prior, an estimate or a sample."""

from confdist.sources.correlations import correlation
from confdist.sources.from_scipy import as_distribution
from confdist.sources.opinions import from_quantiles, histogram, pool
from confdist.sources.parametric import from_interval, normal, student_t
from confdist.sources.ranks import signed_rank
from confdist.sources.resampling import bootstrap

__all__ = [
    "as_distribution",
    "bootstrap",
    "correlation",
    "from_interval",
    "from_quantiles",
    "histogram",
    "normal",
    "pool",
    "signed_rank",
    "student_t",
]
