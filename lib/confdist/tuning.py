"""The library's statistical choices, each with its evidence.

These numbers decide answers, and another statistician might set them otherwise. Guards against
rounding are in `_numerics/tolerances.py`, and a search's step sizes stay beside that search.
"""

# The default method. It takes r* only within the limits below, which are judged about two standard
# errors to each side of the estimate. With them, every tail of a 95% interval is under 4% in the
# 90 designs of the small-samples notebook.

#: The largest nuisance and information parts of r* − r (Pierce and Peters, 1992). The first is
#: large with many nuisance parameters, and the second near separation.
MAX_NUISANCE, MAX_INFORMATION = 1.0, 0.5
#: The most that r* may widen both limits alike. At this size it gives Student's t a tail of 3.0%.
MAX_WIDENING = 0.4
#: A bound is plausible if it lowers the log-likelihood by less than this, which is an r of 3.
PLAUSIBLE = 4.5

# The curve.

#: Where r turns back, the score may follow at most this many times as fast. Where r is nearly
#: level, the correction can grow without limit, and would add a false piece to the confidence set.
#: In 900 small regressions, this moved no limit of a ratio.
MAX_TURN_RATE = 4.0

# The bootstrap of r.

#: The default number of draws. With these, a 2.5% tail has a simulation error of 0.35 points.
SIMULATIONS = 2000
#: The normal score of that tail. No other score is simulated more precisely than it is.
USUAL_SCORE = 1.96
#: Beyond this normal score the tail is under 1 in 3,000, and is not simulated.
MAX_SIMULATED_SCORE = 3.4
#: A tail that holds fewer draws than this is extended as a normal tail.
MIN_TAIL_DRAWS = 4

# The bootstrap of a sample. The docstring of `bootstrap` has the miss rates.

#: How fast the bootstrap t is stretched on the side to which a sample leans, and by what at most.
#: At n = 10 this cuts an exponential SD's worst tail from 17% to 7%, and lengthens a normal mean's
#: interval by a tenth. Both were chosen on normal, uniform and exponential samples alone.
STRETCH, MAX_STRETCH = 2.0, 2.0
#: More groups cost a pass over the sample each, and so large a sample needs little correction.
JACKKNIFE_GROUPS = 2000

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

# The default weights of `combine`, which are inverse spreads. In simulations, the worst tails of
# 95% intervals, nominally 2.5%, were:
#
#   2 to 100 normal samples of 2 to 30           2.9%, against 15% with no shrinkage; intervals
#                                                average 1.3 times as long as with known variances
#   5 to 200 sparse trials, difference or ratio  3.1%; widened by up to about 10% for 20 trials,
#                                                15% for 50 and 40% for 200
#   two such trials                              4.3%; one table's own mid-p tail can reach 5%
#   a prior and a coefficient of the urine data  2.1% to 2.8%, by r*
#   a log-normal prior, a far vaguer estimate    3.4%
#
# Other rules do worse. A t source weighed by 1/SE, with no widening, covers about 94% at n = 5.
# Half its 68% interval helps little, as does σ from the squares about the prior's median. Squares
# about each hypothesised value are exact, but blame a conflict on a huge σ, so that H can fall.
# Squares about the pooled median tie weights to scores: 20 samples of three miss 8% a side. A
# prior's SD, or half its 68% interval, changes with the scale, and so would the answer.

#: A prior gets at most this many times the weight that it would at the data's median. A tighter cap
#: would make ordinary weights depend on the data; with none, a vague skewed prior could dominate.
MAX_PRIOR_GAIN = 3.0
#: A log spread on ν degrees of freedom keeps at most ν/(ν + this) of its distance from the mean.
SHRINKAGE_DF = 3.0
#: The share that it keeps tends to be high when its noise is, so the widening uses this power of
#: that share. This and the last were chosen by the first simulation above.
WIDENING_POWER = 0.75
#: A display says that the sources conflict when their p-value is below this conventional level.
CONFLICT_LEVEL = 0.05
