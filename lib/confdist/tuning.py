"""The library's statistical choices, each with its evidence.

These numbers decide answers, and another statistician might set them otherwise. Guards against
rounding are in `_numerics/tolerances.py`, and a search's step sizes stay beside that search.
"""

# The default method. It takes r* only within the limits below, which are judged about two standard
# errors to each side of the estimate. With them, every tail of a 95% interval is under 4% in the
# 80 designs of the small-samples notebook.

#: The largest nuisance and information parts of r* − r (Pierce and Peters, 1992). The first is
#: large with many nuisance parameters, and the second near separation.
MAX_NUISANCE, MAX_INFORMATION = 1.0, 0.5
#: The most that r* may widen both limits alike. At this size it gives Student's t a tail of 3.0%.
MAX_WIDENING = 0.4
#: A bound is plausible if it lowers the log-likelihood by less than this, which is an r of 3.
PLAUSIBLE = 4.5

# The bootstrap of r.

#: The default number of draws. With these, a 2.5% tail has a simulation error of 0.35 points.
SIMULATIONS = 2000
#: Beyond this normal score the tail is under 1 in 6,000, so those draws no longer reach it.
MAX_SIMULATED_SCORE = 3.6
#: A tail that holds fewer draws than this is extended as a normal tail.
MIN_TAIL_DRAWS = 4

# Posteriors.

#: A prior with more than this share of the data's information is no small correction, as q_B
#: assumes it is. The posterior is then expanded about its mode.
INFORMATIVE_SHARE = 0.3
#: A ratio's denominator must be this many standard errors from 0. It then has the wrong sign with
#: probability 0.005, which is the mass that r*_B leaves out.
SURE_SIGN = 2.58

# The weight of a likelihood in a combination, which is one over its standard error.

#: The information is taken within this many standard errors of the estimate. Further out it can
#: vanish, as a logistic model's does, and a distant prior would then silence the data.
INFORMATION_RANGE = 3.0
#: On a boundary the information is infinite, so it is taken this share of the way back inside.
#: In a corner that is still too much, so a standard error keeps this share of its interior value.
STEP_INSIDE, MIN_SPREAD_SHARE = 0.05, 0.7
#: With more degrees of freedom than this, allowing for a weight's noise would widen by under 0.2%.
AMPLE_DF = 200
#: Weighted scores of sparse 2×2 tables, summed over all outcomes, were off centre by up to 0.06,
#: and mostly by under 0.15/√ν. These allowances keep a tail under 4% when such errors add up.
MAX_COUNT_BIAS, COUNT_BIAS = 0.07, 0.2
