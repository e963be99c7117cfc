"""Confidence distributions: make them from data, priors or likelihoods, and combine them."""

from confdist import regions, robustness
from confdist.combining import combine
from confdist.distribution import Distribution
from confdist.fits.fit import Fit
from confdist.interval import Interval
from confdist.links import combine_scores, default_weights
from confdist.models.counting.experiment import CountingFit, counting, subsidiary
from confdist.models.glm.families import Family
from confdist.models.glm.fitted import GLMFit
from confdist.models.glm.glm_fit import glm, glm_arrays
from confdist.models.meta.random_effects import MetaFit, meta
from confdist.models.meta.tables import CommonEffect, meta_tables
from confdist.models.two_binomials import binomial_difference, proportion, rate, two_binomials
from confdist.models.user.user_fit import fit
from confdist.reading import read_table
from confdist.sources.correlations import correlation
from confdist.sources.from_scipy import as_distribution
from confdist.sources.opinions import from_quantiles, histogram, pool
from confdist.sources.parametric import from_interval, normal, student_t
from confdist.sources.ranks import signed_rank
from confdist.sources.resampling import bootstrap

__all__ = [
    "CommonEffect",
    "CountingFit",
    "Distribution",
    "Family",
    "Fit",
    "GLMFit",
    "Interval",
    "MetaFit",
    "as_distribution",
    "binomial_difference",
    "bootstrap",
    "combine",
    "combine_scores",
    "correlation",
    "counting",
    "default_weights",
    "fit",
    "from_interval",
    "from_quantiles",
    "glm",
    "glm_arrays",
    "histogram",
    "meta",
    "meta_tables",
    "normal",
    "pool",
    "proportion",
    "rate",
    "read_table",
    "regions",
    "robustness",
    "signed_rank",
    "student_t",
    "subsidiary",
    "two_binomials",
]
