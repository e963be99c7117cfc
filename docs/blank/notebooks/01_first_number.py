# %% [markdown]
# # A first published number
#
# Brazzale (2005, *R News* 5(1)) takes one observation from a Cauchy distribution, and tests whether
# its location is 0. She prints an exact two-sided p-value of 0.413. Do we get the same?

# %% tags=["parameters"]
observation = 1.32  # as in the paper; needs observation != 0

# %%
from scipy import stats

import compendium

run = compendium.start("first_number", globals())

# %% [markdown]
# ## The exact p-value
#
# It is the chance of an observation at least this far from 0. `run.reproduce` shows our value
# beside the row of `data/published.csv` that has the same id.

# %%
exact = 2 * stats.cauchy.sf(abs(observation))
run.record(exact=exact)
run.reproduce({"cauchy_exact": exact})
