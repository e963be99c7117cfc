"""The toolkit's names that `confdist` offers, for editors and type checkers.

At run time, the table in `confdist/__init__.py` imports each on first use. A new name goes in both.
"""

from confdist_toolkit import regions as regions
from confdist_toolkit.correlations import correlation as correlation
from confdist_toolkit.counting.experiment import CountingFit as CountingFit
from confdist_toolkit.counting.experiment import counting as counting
from confdist_toolkit.counting.experiment import subsidiary as subsidiary
from confdist_toolkit.counting.proportions import binomial_difference as binomial_difference
from confdist_toolkit.counting.proportions import proportion as proportion
from confdist_toolkit.counting.proportions import rate as rate
from confdist_toolkit.counting.proportions import two_binomials as two_binomials
from confdist_toolkit.elicitation import from_interval as from_interval
from confdist_toolkit.elicitation import from_quantiles as from_quantiles
from confdist_toolkit.elicitation import pool as pool
from confdist_toolkit.glm.families import Family as Family
from confdist_toolkit.glm.glm_fit import GLMFit as GLMFit
from confdist_toolkit.glm.glm_fit import glm as glm
from confdist_toolkit.glm.glm_fit import glm_arrays as glm_arrays
from confdist_toolkit.meta.random_effects import MetaFit as MetaFit
from confdist_toolkit.meta.random_effects import meta as meta
from confdist_toolkit.meta.tables import CommonEffect as CommonEffect
from confdist_toolkit.meta.tables import meta_tables as meta_tables
from confdist_toolkit.user.user_fit import UserFit as UserFit
from confdist_toolkit.user.user_fit import fit as fit
