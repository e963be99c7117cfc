"""Ways to make a distribution from a prior, an estimate or a sample."""

from confdist.sources.parametric import normal, student_t
from confdist.sources.priors import as_distribution, histogram
from confdist.sources.ranks import signed_rank
from confdist.sources.resampling import bootstrap

__all__ = ["as_distribution", "bootstrap", "histogram", "normal", "signed_rank", "student_t"]
