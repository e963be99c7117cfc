"""Guards against rounding, shared by the library and the toolkit."""

#: The rounding error of a log-likelihood of ordinary size.
LOGLIK_ROUNDING = 1e-9
#: A change in a log-likelihood that is too slight for any interval to show.
SLIGHT = 0.01
#: A component of a unit vector that is only rounding.
UNIT_ROUNDING = 1e-7
#: Beyond this normal score a tail is under 1e-15, so a fit that fails there does not matter.
NEGLIGIBLE = 8.0
#: These stand for ∞ and 0 where a product, a ratio or a log must stay finite.
HUGE, TINY = 1e100, 1e-100
#: Beyond this normal score, a tail underflows to 0.
CERTAIN = 40.0
#: Beyond this, exp overflows or loses its digits.
MAX_EXPONENT = 700
#: Relative differences below this are what a few operations on floats leave behind.
RESIDUE = 1e-12
#: Two ways to compute one number agree to this share, even over long sums.
ROUNDING = 1e-9
#: Beyond this normal score a tail is under 3e-7, which no usual level reaches.
REMOTE = 5.0
#: Searches stop here, so that the width of a bracket cannot overflow.
LARGEST = 1e300
#: A central difference over this step, in units of the function's scale, is good to eight digits.
FINE_STEP = 1e-4
