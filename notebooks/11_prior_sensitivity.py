# %% [markdown]
# # Trying many priors, and finding the one that matches
#
# In the [normal circle](08_normal_circle.ipynb) we observe $k$ independent values
# $y_i \sim N(\mu_i, 1/n)$, and want the length $\psi = \|\mu\|$ of the vector of means. A flat
# prior on $\mu$ gave a posterior that lay well to the right of the confidence distribution, so its
# intervals missed too often. But nobody really believes a flat prior. **Would a more realistic one
# agree with the confidence distribution? If not, which prior does?**
#
# Reid (2008) answers both with one formula. We follow her slides, and end with two short sequels on
# her other examples. The slides print no data or settings for any of these, so **all of them are
# our choice**, and no number here is compared with a published one.

# %% tags=["hide-input"]
# Imports
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy import integrate, special, stats

import compendium
import confdist as cd

# %% tags=["parameters"]
y = [4.0, 2.0, 2.0, 1.0, 0.0]  # made-up circle data, of length 5; needs len(y) >= 2 and any(y)
n = 1.0  # each y has variance 1/n; needs n > 0
tau = 3.0  # τ, the means' standard deviation in priors 1 and 2; needs tau > 0
nu = 3.0  # ν, that of their common centre in priors 2 and 4; needs nu >= 0
alpha = 2.0  # α, the shape of 1/σ² in priors 3 and 4; needs alpha > 0
beta = 4.0  # β, its rate; needs beta > 0
level = 0.95  # of the intervals; needs 0 < level < 1
draws = 400_000  # from each exact posterior; needs draws >= 1; sets the replicates
seed = 2008  # of those draws; needs seed >= 0

# The first sequel's covariate; needs coefficient in "gravity ph osmo cond urea calc".split()
coefficient = "calc"

# The second sequel's made-up responses; needs len(decay) >= 5
decay = [9.1, 7.2, 6.9, 5.2, 5.4, 4.1, 4.6, 3.7]
x0 = 1.0  # the time of the first response; needs x0 >= 0
spacing = 1.0  # the time between responses; needs spacing > 0

# %% tags=["hide-input"]
# Setup
run = compendium.start("prior_sensitivity", globals())
from models.circle import Circle, length
from models.logistic import Logistic

rng, tail = np.random.default_rng(seed), (1 - level) / 2
BLUE, RED, GREEN, PINK, ORANGE = compendium.COLORS[:5]

# %% [markdown]
# ## The prior enters as one ratio
#
# Trying a new prior usually means computing a new integral over all the parameters. The
# approximation $r^*_B$ avoids that. Its posterior distribution function is $\Phi(-r^*_B)$, and for
# the circle with a prior density $\pi$,
#
# $$r^*_B = r + \frac1r \log\left\{\left(\frac{\hat\psi}{\psi}\right)^{(k-1)/2}
# \frac{\pi(\hat\mu)}{\pi(\hat\mu_\psi)}\right\}.$$
#
# Here $\hat\psi = \|y\|$ is the estimate, and $r = \sqrt n(\hat\psi - \psi)$ is the likelihood
# root. The prior is evaluated at just two points. One is the best fit, $\hat\mu = y$. The other is
# the best fit of length $\psi$, which is $y$ rescaled: $\hat\mu_\psi = (\psi/\hat\psi)\,y$. Neither
# point depends on the prior, so each new prior costs almost nothing. Only a ratio is needed, so
# constant factors in $\pi$ can be left out.

# %%
observed, k = np.array(y), len(y)
psi_hat, se = np.linalg.norm(y), 1 / np.sqrt(n)


def best_fit(psi):
    return np.multiply.outer(observed, psi / psi_hat)


def posterior_cdf(psi, log_prior):
    r = (psi_hat - psi) / se
    log_ratio = log_prior(observed) - log_prior(best_fit(psi))
    return stats.norm.cdf(-(r + ((k - 1) / 2 * np.log(psi_hat / psi) + log_ratio) / r))


# %% [markdown]
# The library does the same for any model, given a log prior density of the named parameters. We
# check one value, under independent $N(0, \tau^2)$ priors on the means.

# %%
circle, above = cd.Fit(Circle(y, n)), psi_hat + se / 2
by_hand = posterior_cdf(above, lambda mu: -np.sum(mu**2) / (2 * tau**2))
H = circle.posterior(length, lambda means: -(length(means) ** 2) / (2 * tau**2), method="rstar")
run.compare({"H, half a standard error above the estimate": (by_hand, H.cdf(above))})

# %% [markdown]
# ## Four realistic priors
#
# The slides try four priors. Each says that the means are like a sample from one normal population.
# They differ in whether that population's centre and spread are known.
#
# | | Centre | Spread |
# |---|---|---|
# | Prior 1 | 0 | a known $\tau$ |
# | Prior 2 | an unknown $a \sim N(0, \nu^2)$ | a known $\tau$ |
# | Prior 3 | 0 | an unknown $\sigma$, with $1/\sigma^2 \sim \text{Gamma}(\alpha, \beta)$ |
# | Prior 4 | unknown, as in prior 2 | unknown, as in prior 3 |
#
# The gamma distribution has shape $\alpha$ and rate $\beta$.
#
# One function serves for all four. If the variance $\sigma^2$ is known, then $\mu$ is multivariate
# normal. An unknown centre moves all the means together, so it adds $k\nu^2$ to the variance in the
# direction $(1, \dots, 1)$ and nothing in the other directions. In the code, `along` and `across`
# are the parts of $\|\mu\|^2$ in that direction and in the others. If $\sigma^2$ is unknown, we
# average that normal density over a fine grid of its values.

# %% tags=["hide-input"]
# The values of σ² and their log probabilities: `known` is τ² alone, and `unknown` is the grid
precision = stats.gamma(alpha, scale=1 / beta)
widest = 1e6 * max(psi_hat**2 + k / n, beta / alpha)
grid = np.exp(np.arange(-np.log(precision.isf(1e-12)), np.log(widest), 0.5 / np.sqrt(alpha + k)))
known = np.array([tau**2]), np.zeros(1)
unknown = grid, special.log_softmax(precision.logpdf(1 / grid) - np.log(grid))


# %%
def log_normal(mu, variance, nu):
    along, across = k * mu.mean(axis=0)[..., None] ** 2, k * mu.var(axis=0)[..., None]
    wide = variance + k * nu**2
    return -(along / wide + across / variance + np.log(wide) + (k - 1) * np.log(variance)) / 2


def averaged(variances, log_chances, nu):
    return lambda mu: special.logsumexp(log_chances + log_normal(mu, variances, nu), axis=-1)


SETTINGS = {
    "Prior 1": (*known, 0),
    "Prior 2": (*known, nu),
    "Prior 3": (*unknown, 0),
    "Prior 4": (*unknown, nu),
}
log_priors = {name: averaged(*setting) for name, setting in SETTINGS.items()}
log_priors["Flat prior"] = lambda mu: np.zeros(mu.shape[1:])

# %% [markdown]
# With the flat prior we have five posteriors. Their distribution functions are similar S-shaped
# curves, which would be hard to tell apart. So we take each from the formula for $r^*_B$, and
# subtract the circle's exact confidence distribution. A posterior that agreed with it would give a
# line at 0. A curve below 0 belongs to a posterior that favours longer vectors, and a curve above 0
# to one that favours shorter ones.

# %%
psi = np.linspace(max(psi_hat - 4 * se, 0.3 * psi_hat), psi_hat + 4 * se, 200)
confidence_cdf = stats.ncx2.sf(n * psi_hat**2, k, n * psi**2)
gaps = {name: posterior_cdf(psi, prior) - confidence_cdf for name, prior in log_priors.items()}

# %% tags=["hide-input"]
# Figure: each posterior minus the confidence distribution
LOOKS = {
    "Prior 1": {"color": BLUE},
    "Prior 2": {"color": GREEN, "linestyle": "--"},
    "Prior 3": {"color": PINK, "linestyle": "-."},
    "Prior 4": {"color": ORANGE, "linestyle": (0, (4, 1, 1, 1, 1, 1))},
    "Flat prior": {"color": RED, "linestyle": ":"},
}
fig, ax = plt.subplots(figsize=(7, 3.8))
ax.axhline(0, color="black", linewidth=1)
for name, gap in gaps.items():
    ax.plot(psi, gap, label=name, **LOOKS[name])
ax.set(xlabel="Length ψ", ylabel="Posterior minus confidence")
fig.legend(loc="outside upper center", ncols=3)
run.figure(fig, "four_priors", alt="The posteriors fall on both sides of the confidence curve.")

# %% [markdown]
# All four priors pull the means towards a centre, which works against the flat prior's push
# outwards. But the strength of the pull depends on the prior's settings and on the data. One prior
# may pull too little and another too much. If one lands near 0, that is luck, as exercise 2 shows.
#
# ## Can we trust the formula?
#
# Reid's formula for $r^*_B$ comes from Laplace's method, in
# [notebook 7](07_rstar_one_parameter.ipynb). It is an *expansion about the estimate*: it uses the
# shape of the likelihood near its peak, and treats the prior as a small correction. A narrow prior
# is not a small correction. A prior can also pull $\mu$ sideways, off the line through 0 and $y$,
# and the formula looks only at points on that line.
#
# There is a remedy. Add the log prior to the log-likelihood, and expand about the peak of their
# sum, which is the **posterior mode**. The library calls this `method="mode"`. The price is that
# every prior needs new fits.
#
# We can judge both versions, because these four posteriors can be sampled exactly: first draw
# $\sigma^2$ given $y$, and then $\mu$, which is normal given both. Below, $H$ is a posterior's
# distribution function. The left panel shows how far each curve of the last figure is from its
# exact value, which matters most for a curve that lay near 0.


# %% tags=["hide-input"]
# Draw from the exact posteriors, and compare both expansions with the draws
def exact_draws(variances, log_chances, nu):
    log_chances = log_chances + log_normal(observed, variances + 1 / n, nu)
    across = rng.choice(variances, draws, p=special.softmax(log_chances))
    parts = (across + k * nu**2, 1, observed.mean() ** 2), (across, k - 1, observed.var())
    squares = 0.0
    for prior_variance, dimensions, size in parts:
        kept = prior_variance / (prior_variance + 1 / n)
        squares += kept / n * rng.noncentral_chisquare(dimensions, n * kept * k * size)
    return np.sort(np.sqrt(squares))


def expansion(log_prior, method):
    return circle.posterior(length, lambda means: log_prior(np.array([*means.values()])), method)


METHODS = {"about the estimate": "rstar", "about the mode": "mode"}
ends, percents = [tail, 0.5, 1 - tail], np.arange(1, 100) / 100
exact = {name: exact_draws(*setting) for name, setting in SETTINGS.items()}
rows, errors = {}, {}
for name, sample in exact.items():
    rows[name, "exact"] = [*np.quantile(sample, ends), np.nan]
    for label, method in METHODS.items():
        try:
            H = expansion(log_priors[name], method)
        except ValueError as refusal:  # A posterior with two peaks, say, has no such expansion.
            run.say(f"{name} has no expansion {label}. {compendium.escape_markdown(refusal)}")
            continue
        errors[name, label] = H.cdf(np.quantile(sample, percents)) - percents
        rows[name, label] = [*H.ppf(ends), np.abs(errors[name, label]).max()]
rows["Flat prior", "r*B"] = [*circle.posterior(length, "flat").ppf(ends), np.nan]
rows["No prior", "r*F"] = [*circle.confidence(length, "rstar").ppf(ends), np.nan]

# %% tags=["hide-input"]
# Figure: the error of each expansion
fig, axes = plt.subplots(1, 2, figsize=(7, 3.6), sharey=True)
for ax, label in zip(axes, METHODS, strict=True):
    ax.axhline(0, color="black", linewidth=1)
    for (name, method), error in errors.items():
        if method == label:
            ax.plot(percents, error, label=name, **LOOKS[name])
    ax.set(title=label.capitalize(), xlabel="Exact posterior probability")
axes[0].set_ylabel("Approximate minus exact")
fig.legend(*axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=4)
run.figure(fig, "errors", alt="Expanding about the mode has much smaller errors.")

table = pd.DataFrame(rows, ["low", "median", "high", "largest error of H"]).T
run.record_table("priors", table.rename_axis(["prior", "method"]))
worst = table["largest error of H"].groupby(level=1).max().reindex(METHODS)
run.say(
    f"The largest error in a probability is {worst['about the estimate']:.3f} by Reid's formula, "
    f"and {worst['about the mode']:.3f} about the mode. (The draws themselves have a standard "
    f"error of at most {0.5 / np.sqrt(draws):.4f}.) Here are the medians and the {100 * level:g}% "
    "intervals. The last row is the confidence distribution."
)
run.table(table, digits=3)

# %% [markdown]
# So Reid's formula is a quick way to see which priors matter, and the mode does better when a prior
# pulls hard. If you name no method, the library chooses between them by the prior's strength. Both
# are approximations, and a posterior that matters is worth checking by sampling.
#
# ## Solving for the prior
#
# We could go on guessing priors. It is better to turn the question round. The confidence
# distribution is very nearly $\Phi(-r^*_F)$, and for the circle
#
# $$r^*_F = r + \frac1r \log\left\{\left(\frac{\hat\psi}{\psi}\right)^{-(k-1)/2}\right\}.$$
#
# Compare this with $r^*_B$ above. The two are equal when the contents of the braces are equal, that
# is, when
#
# $$\frac{\pi(\hat\mu_\psi)}{\pi(\hat\mu)} = \left(\frac{\psi}{\hat\psi}\right)^{-(k-1)}.$$
#
# So the prior must be $\pi(\mu) \propto \|\mu\|^{-(k-1)}$. This makes sense. The sphere of radius
# $\psi$ has an area proportional to $\psi^{k-1}$, which is why a flat prior favours long vectors.
# The new prior cancels that exactly, and gives every length the same weight.
#
# The same equation, $r^*_B = r^*_F$, can be solved in any model. Its solution is called the
# **strong matching prior**, where *strong* describes the match, and does not mean that the prior is
# narrow. The library's `profile` reports its log. We check that against our answer, and then check
# that its posterior is the confidence distribution.


# %%
def log_matching(mu):
    return -(k - 1) * np.log(np.linalg.norm(mu, axis=0) / psi_hat)


solved = circle.profile(length, above).log_matching_prior.iloc[0]
by_rstar = circle.confidence(length, "rstar").cdf(above)
run.compare(
    {
        "log matching prior": (log_matching(best_fit(above)), solved),
        "its posterior; the confidence distribution": (
            posterior_cdf(above, log_matching),
            by_rstar,
        ),
    },
    digits=3,
)

# %% [markdown]
# Now we can explain the first figure. The formula sees each prior only along the line of best fits
# $\hat\mu_\psi$, so we draw each prior along that line, on a log scale, and subtract the log of the
# matching prior. Constant factors do not matter, so we make every curve 0 at the estimate. A curve
# that rises to the right gives long vectors too much weight, and one that falls gives them too
# little. Only a level one matches.

# %% tags=["hide-input"]
# Figure: each log prior minus the log of the matching prior
near = psi[np.abs(psi - psi_hat) < 2.5 * se]
fig, ax = plt.subplots(figsize=(7, 3.8))
ax.axhline(0, color="black", linewidth=1)
for name, prior in log_priors.items():
    excess = prior(best_fit(near)) - prior(observed) - log_matching(best_fit(near))
    ax.plot(near, excess, label=name, **LOOKS[name])
ax.set(xlabel="Length ψ", ylabel="Log prior minus log matching prior")
fig.legend(loc="outside upper center", ncols=3)
run.figure(fig, "slopes", alt="The flat prior rises most steeply against the matching prior.")

# %% [markdown]
# ## What we learnt
#
# - A prior enters $r^*_B$ through one ratio, so it is cheap to try many.
# - Realistic priors do not reliably agree with the confidence distribution.
# - Setting $r^*_B = r^*_F$ gives the prior that does. It is far from flat, and it suits only the
#   parameter of interest for which it was found. For the single mean $\mu_1$, the flat prior
#   matches and $\|\mu\|^{-(k-1)}$ does not.
#
# That is Reid's conclusion: a prior that is to give good coverage must be *targeted* on the
# parameter of interest. She notes that the same goes for Bernardo's *reference priors*, which are
# designed to add as little information as possible. Each new question needs a new prior, and that,
# as the slides say, "is a lot of work". It may be simpler to take coverage from $r^*_F$, and to
# keep priors for what we really know. [Notebook 12](12_third_order_posterior.ipynb) does that, and
# you can go straight there. The two sequels below complete Reid's talk.
#
# ## Sequel 1: strong matching in logistic regression
#
# For the circle, the strong matching prior did not depend on the data. In most models it does, so
# it is not a prior in the usual sense. The matching prior of
# [notebook 9](09_logistic_regression.ipynb) is a true prior, fixed before the responses are seen,
# but it matches less closely. How different are the two?
#
# We use that notebook's urine data, with one coefficient as the parameter of interest. As a density
# for all the coefficients, the usual matching prior is notebook 9's
# $j_p^{1/2}\,|j_{\lambda\lambda}|$, which equals $(|j|\,|j_{\lambda\lambda}|)^{1/2}$. Here $|j|$ is
# the determinant of the information matrix, and $|j_{\lambda\lambda}|$ is the same without the row
# and column of the parameter of interest. We follow both priors along the best fits, for three
# standard errors on each side of the estimate. As before, we subtract the log of the strong
# matching prior, so a level curve is a perfect match.

# %%
covariates = ["gravity", "ph", "osmo", "cond", "urea", "calc"]
urine = cd.read_table(run.input("data/urine.csv"), ["r", *covariates]).dropna()
model = Logistic(urine[covariates] - urine[covariates].mean(), urine.r)
logistic = cd.Fit(model)

estimate = logistic.estimates[coefficient]
values = estimate + logistic.standard_errors[coefficient] * np.linspace(-3, 3, 25)
strong = logistic.profile(coefficient, values).log_matching_prior.to_numpy()

fits = logistic.constrained_estimates(coefficient, values)
j, rest = -model.loglik(fits.to_numpy(), model.y)[2], fits.columns != coefficient
usual = (np.linalg.slogdet(j)[1] + np.linalg.slogdet(j[:, rest][:, :, rest])[1]) / 2
usual -= usual[len(values) // 2]  # Make it 0 at the estimate, as `strong` is.

# %% tags=["hide-input"]
# Figure: two priors minus the strong matching prior
fig, ax = plt.subplots(figsize=(7, 3.4))
ax.axhline(0, color="black", linewidth=1)
ax.plot(values, -strong, label="Flat prior", **LOOKS["Flat prior"])
ax.plot(values, usual - strong, color=GREEN, label="Usual matching prior")
ax.set(xlabel=f"Coefficient of {coefficient}", ylabel="Log prior minus\nlog strong matching prior")
ax.legend()
run.figure(fig, "strong_matching", alt="The usual matching prior is close; the flat one is not.")

index = pd.Index(values.round(6), name="value")
run.record_table("matching", pd.DataFrame({"strong": strong, "usual": usual}, index))
run.say(
    f"Over this range the strong matching prior varies by a factor of {np.exp(np.ptp(strong)):,.0f}"
    f". The usual matching prior stays within a factor of {np.exp(abs(strong - usual).max()):.2f} "
    "of it."
)

# %% [markdown]
# ## Sequel 2: flat priors that give no posterior
#
# Flat priors can do worse than give poor coverage. The slides recall an example of Cox and Hinkley.
# A response decays towards a floor, and is measured at $m$ equally spaced times
# $x_0 < x_1 < \cdots$:
#
# $$Y_i \sim N(\beta_0 + \beta_1\rho^{x_i},\ \sigma^2), \qquad 0 \le \rho \le 1.$$
#
# Take flat priors on $\beta_0$, $\beta_1$, $\log\sigma$ and $\rho$. For a given $\rho$ this is a
# straight-line regression on the covariate $\rho^x$, so the other three parameters can be
# integrated out exactly. That leaves
#
# $$\pi(\rho \mid y) \propto S(\rho)^{-1/2}\, \mathrm{RSS}(\rho)^{-(m-2)/2},$$
#
# where $S$ is the covariate's sum of squares about its mean, and RSS is the residual sum of
# squares.
#
# The trouble is in $S$. As $\rho$ nears 1 the covariate becomes constant, so $S$ tends to 0. A huge
# range of slopes $\beta_1$ then fits about equally well, and the flat prior gives weight to them
# all. The density grows like $1/(1 - \rho)$, whose integral is infinite. Near 0 it grows like
# $\rho^{-x_0}$, whose integral is also infinite if $x_0 \ge 1$. A density with an infinite integral
# is called **improper**. It cannot be scaled to a total of 1, so it has no quantiles.
#
# To see the two ends, we stretch them out by working with $t = \log\{\rho/(1 - \rho)\}$. This
# change of variable multiplies the density by $\rho(1 - \rho)$. So a density that grows like
# $1/(1 - \rho)$ becomes a tail that stays level for ever. The figure shows the density of $t$
# relative to its highest point.

# %%
m = len(decay)
steps, response = spacing * np.arange(m), np.array(decay) - np.mean(decay)


def log_density(t, x0=x0):
    log_rho = special.log_expit(t)
    covariate = np.expm1(np.outer(log_rho, steps))  # ρˣ/ρ^x₀ − 1, which keeps its digits near 1
    covariate -= covariate.mean(axis=1, keepdims=True)
    size = np.linalg.norm(covariate, axis=1)
    rss = response @ response - (covariate @ response / size) ** 2
    log_root_S = x0 * log_rho + np.log(size)
    log_stretch = log_rho + special.log_expit(-t)  # dρ/dt = ρ(1 − ρ)
    return log_stretch - log_root_S - (m - 2) / 2 * np.log(rss)


# %% tags=["hide-input"]
# Figure: the density of t, and a table of the mass near each end
t = np.linspace(-12, 12, 961)
fig, ax = plt.subplots(figsize=(7, 3.2))
ax.plot(t, (log_density(t) - log_density(t).max()) / np.log(10))
ax.set(xlabel="t (ρ nears 0 to the left, and 1 to the right)", ylabel="log₁₀ posterior density")
run.figure(fig, "improper", alt="The density has a peak, but its tails level off and never fall.")


def log10_mass(start, stop):
    t = np.linspace(start, stop, 20_001)
    height = log_density(t)
    area = integrate.trapezoid(np.exp(height - height.max()), t)
    return np.log10(area) + height.max() / np.log(10)


edge = special.logit(0.99)
middle, powers = log10_mass(-edge, edge), [3, 10, 30, 100]
masses = {
    "near 0": [log10_mass(-power * np.log(10), -edge) - middle for power in powers],
    "near 1": [log10_mass(edge, power * np.log(10)) - middle for power in powers],
}
masses = pd.DataFrame(masses, pd.Index([f"1e-{power}" for power in powers], name="stop short by"))
run.record_table("log10_mass", masses)
run.say(
    "A tail that levels off has an infinite area, however low it is. The table shows the area "
    "below ρ = 0.01 and above ρ = 0.99, as the integral is taken ever closer to the ends. Each "
    "entry is the $\\log_{10}$ of its ratio to the area in between. A finite area would "
    "settle down."
)
run.table(masses.reset_index(), digits=2)

# %% [markdown]
# This failure is easy to miss. The tails can be so low that a computer which samples from the
# posterior stays on the peak, and reports a tidy interval from a distribution that does not exist.

# %% [markdown]
# ## Things to try
#
# **1.** Make prior 1 as informative as the data, with $\tau = 1$. The exact posterior of $2\psi^2$
# is then noncentral $\chi^2_5(12.5)$. Which expansion still finds its median?
#
# <details><summary>Solution</summary>
#
# The one about the mode. At the exact median it gives 0.50, while Reid's formula is off by more
# than 0.1.
#
# ```python
# strong_prior = averaged(np.array([1.0]), np.zeros(1), 0)
# median = np.sqrt(stats.ncx2.median(5, 12.5) / 2)
# assert abs(expansion(strong_prior, "mode").cdf(median) - 0.5) < 0.005
# assert abs(posterior_cdf(median, strong_prior) - 0.5) > 0.1
# ```
#
# </details>
#
# **2.** At the defaults, prior 4 comes closest to the confidence distribution. Set
# `y = [2.2, 2.2, 2.3, 2.2, 2.3]`, which has almost the same length, and so almost the same
# confidence distribution. Is prior 4 still close?
#
# <details><summary>Solution</summary>
#
# No. Priors 2 and 4 allow a common centre, so they hardly shrink five values that are alike. Their
# medians now stand well above those of priors 1 and 3, which depend only on the length.
#
# ```python
# one, two, three, four = (np.median(sample) for sample in exact.values())
# assert two > one + 0.3 and four > three + 0.3
# assert four > circle.confidence(length, "rstar").median() + 0.4
# ```
#
# </details>
#
# **3.** Go back to the defaults. Find the strong matching prior when the parameter of interest is
# the first mean, `"mu0"`.
#
# <details><summary>Solution</summary>
#
# It is flat. The same model needs different priors for different questions.
#
# ```python
# found = circle.profile("mu0", [2, 3, 5, 6]).log_matching_prior
# assert np.allclose(found, 0, atol=1e-6)
# ```
#
# </details>
#
# **4.** In the second sequel, does starting the times at 0.5 make the posterior proper?
#
# <details><summary>Solution</summary>
#
# No. The left tail now falls away, so the area near 0 is finite. But the right tail is still level.
#
# ```python
# slopes = np.diff(log_density(np.array([-41, -40, 40, 41]), x0=0.5))
# assert np.allclose(slopes[[0, 2]], [0.5, 0], atol=1e-6)
# ```
#
# </details>
