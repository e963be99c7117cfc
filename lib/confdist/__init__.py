"""Confidence distributions: make them from data, priors or likelihoods, and combine them.

This package holds the mathematics of the two works. It also offers the names of
`confdist_toolkit`, such as `glm` and `meta`, and imports each when it is first used.
"""

from typing import TYPE_CHECKING, Any

# "x as x" tells editors and type checkers that a name is public.
from confdist import extras
from confdist import links as links
from confdist import robustness as robustness
from confdist.core.distribution import Distribution as Distribution
from confdist.core.interval import Interval as Interval
from confdist.fits.fit import Fit as Fit
from confdist.inputs.reading import read_table as read_table
from confdist.likelihood.model import Model as Model
from confdist.links import combine_scores as combine_scores
from confdist.links import default_weights as default_weights
from confdist.links.combined import Combined as Combined
from confdist.links.combining import combine as combine
from confdist.sources.parametric import normal as normal
from confdist.sources.parametric import student_t as student_t
from confdist.sources.priors import as_distribution as as_distribution
from confdist.sources.priors import histogram as histogram
from confdist.sources.ranks import signed_rank as signed_rank
from confdist.sources.resampling import bootstrap as bootstrap

#: The toolkit's names, by the module that defines them.
_TOOLKIT = {
    "correlations": ["correlation"],
    "counting.experiment": ["CountingFit", "counting", "subsidiary"],
    "elicitation": ["from_interval", "from_quantiles", "pool"],
    "glm.families": ["Family"],
    "glm.glm_fit": ["GLMFit", "glm", "glm_arrays"],
    "meta.random_effects": ["MetaFit", "meta"],
    "meta.tables": ["CommonEffect", "meta_tables"],
    "": ["regions"],
    "counting.proportions": ["binomial_difference", "proportion", "rate", "two_binomials"],
    "user.user_fit": ["UserFit", "fit"],
}

if TYPE_CHECKING:
    from confdist_toolkit.public import *  # noqa: F403
else:  # Hidden from type checkers, so that they still report a misspelt name.
    _PLACES = {name: place for place, names in _TOOLKIT.items() for name in names}
    _OWN = [n for n, v in globals().items() if getattr(v, "__module__", "").startswith("confdist.")]
    __all__ = ["links", "robustness", *_OWN, *_PLACES]

    def __getattr__(name: str) -> Any:
        if name not in _PLACES:
            raise AttributeError(f"module 'confdist' has no attribute {name!r}")
        return extras.from_toolkit(_PLACES[name], name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
