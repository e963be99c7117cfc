"""Confidence distributions: make them from data, priors or likelihoods, and combine them.

This package holds the mathematics of the two works. It also offers the names of
`confdist_toolkit`, such as `glm` and `meta`, and imports each when it is first used.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from confdist import robustness
from confdist.core.distribution import Distribution
from confdist.core.interval import Interval
from confdist.fits.fit import Fit
from confdist.inputs.reading import read_table
from confdist.likelihood.model import Model
from confdist.links import combine_scores, default_weights
from confdist.links.combining import combine
from confdist.sources.from_scipy import as_distribution
from confdist.sources.histograms import histogram
from confdist.sources.parametric import from_interval, normal, student_t
from confdist.sources.ranks import signed_rank
from confdist.sources.resampling import bootstrap

_TOOLKIT = {
    "correlations": ["correlation"],
    "counting.experiment": ["CountingFit", "counting", "subsidiary"],
    "elicitation": ["from_quantiles", "pool"],
    "glm.families": ["Family"],
    "glm.fitted": ["GLMFit"],
    "glm.glm_fit": ["glm", "glm_arrays"],
    "meta.random_effects": ["MetaFit", "meta"],
    "meta.tables": ["CommonEffect", "meta_tables"],
    "regions": ["regions"],
    "two_binomials": ["binomial_difference", "proportion", "rate", "two_binomials"],
    "user.user_fit": ["fit"],
}

if TYPE_CHECKING:
    from confdist_toolkit import regions
    from confdist_toolkit.correlations import correlation
    from confdist_toolkit.counting.experiment import CountingFit, counting, subsidiary
    from confdist_toolkit.elicitation import from_quantiles, pool
    from confdist_toolkit.glm.families import Family
    from confdist_toolkit.glm.fitted import GLMFit
    from confdist_toolkit.glm.glm_fit import glm, glm_arrays
    from confdist_toolkit.meta.random_effects import MetaFit, meta
    from confdist_toolkit.meta.tables import CommonEffect, meta_tables
    from confdist_toolkit.two_binomials import binomial_difference, proportion, rate, two_binomials
    from confdist_toolkit.user.user_fit import fit
else:  # hidden from type checkers, so that they still report a misspelt name

    def __getattr__(name: str) -> Any:
        for place, names in _TOOLKIT.items():
            if name in names:
                module = import_module(f"confdist_toolkit.{place}")
                return module if name == "regions" else getattr(module, name)
        raise AttributeError(f"module 'confdist' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})


__all__ = [
    "CommonEffect",
    "CountingFit",
    "Distribution",
    "Family",
    "Fit",
    "GLMFit",
    "Interval",
    "MetaFit",
    "Model",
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
