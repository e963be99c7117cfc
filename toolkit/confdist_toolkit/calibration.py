"""The toolkit's statistical choices, with their evidence. The library's are in `tuning.py`."""

#: A fit notes overdispersion when it is significant at this level, and the variance is this many
#: times too large. A 95% interval then misses over 7% of the time.
OVERDISPERSION_LEVEL, OVERDISPERSION_RATIO = 0.01, 1.2
#: The default takes a regression's conditional law only if it has this many outcomes, unless it is
#: given nothing but strata's totals. Over 17 enumerated designs of 8 to 40 trials, coarser laws
#: gave mean tails as low as 0.7%. The bootstrap gave 1.4% to 2.1% there, and no tail above 4.7%.
ENOUGH_OUTCOMES = 10
#: A negative binomial's log-likelihood is concave at each size. With fewer rows for each parameter
#: than this, a second maximum is sought, which makes an interval ten times as slow.
ROWS_TO_FIX_SIZE = 10
#: Channels count as alike until a χ² test of their subsidiary counts says otherwise at this level.
ALIKE_LEVEL = 0.001
#: That test is for upper limits. An interval's weights take the channels' rates to vary with this
#: squared coefficient of variation, which is like adding 3 to each count. If it is estimated, or is
#: 1, weights swing so far that an end can rise with a count of background.
CHANNEL_VARIATION = 1 / 3
