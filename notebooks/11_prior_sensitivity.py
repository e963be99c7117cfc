# %% [markdown]
# # Sensitivity to priors, and the prior that matches
#
# In the [normal circle](08_normal_circle.ipynb), $y_i \sim N(\mu_i, 1/n)$, a flat prior on $\mu$
# gave a badly calibrated posterior for $\psi = \|\mu\|$. Would a more realistic prior do better?
# Is there one that agrees with the p-value exactly?
#
# **The published result** (Reid 2008). A prior enters $r^*_B$ only through the ratio
# $\pi(\hat\theta)/\pi(\hat\theta_\psi)$, so trying another costs no new fit. The slides try four.
# Setting $q_B = q_F$ and solving for that ratio gives the *strong matching* prior, which for the
# circle is $\|\mu\|^{-(k-1)}$. They also recall an example of Cox and Hinkley, in which flat priors
# give no posterior at all.
#
# The slides print no data or hyperparameters for these examples. **Those below are our choices**,
# so no number here is compared with a published one.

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
# The interest in the urine data; needs coefficient in "gravity ph osmo cond urea calc".split()
coefficient = "calc"
# Made-up exponential regression; needs len(decay) >= 5
decay = [9.1, 7.2, 6.9, 5.2, 5.4, 4.1, 4.6, 3.7]
x0 = 1.0  # its first covariate value; needs x0 >= 0
spacing = 1.0  # the step between its covariate values; needs spacing > 0
level = 0.95  # of the intervals; needs 0 < level < 1
draws = 400_000  # from each exact posterior; needs draws >= 1; sets the replicates
seed = 2008  # of those draws; needs seed >= 0

# %% tags=["hide-input"]
# Setup
run = compendium.start("prior_sensitivity", globals())

covariates = ["gravity", "ph", "osmo", "cond", "urea", "calc"]
rng, tail = np.random.default_rng(seed), (1 - level) / 2
BLUE, RED, GREEN, PINK = compendium.COLORS[:4]

# %% [markdown]
# ## A prior is one more term
#
# Reid's formula treats the prior as a correction to the flat-prior root. It looks at the prior in
# two places only: at $\hat\theta = y$, and at $\hat\theta_\psi = (\psi/\hat\psi)\,y$.
#
# $$r^*_B = r + \frac1r \log\left\{\left(\frac{\hat\psi}{\psi}\right)^{(k-1)/2}
# \frac{\pi(\hat\theta)}{\pi(\hat\theta_\psi)}\right\}, \qquad r = \sqrt n(\hat\psi - \psi).$$

# %%
observed, k = np.array(y), len(y)
psi_hat, se = np.linalg.norm(y), 1 / np.sqrt(n)


def survivor(psi, log_prior):
    r, held = (psi_hat - psi) / se, np.multiply.outer(observed, psi / psi_hat)
    log_ratio = log_prior(observed) - log_prior(held)
    return stats.norm.cdf(r + ((k - 1) / 2 * np.log(psi_hat / psi) + log_ratio) / r)


def normal_prior(sd):
    return lambda mu: -np.sum(mu**2, axis=0) / (2 * sd**2)


# %% tags=["hide-input"]
# Figure: the posterior under three normal priors
psi = psi_hat + se * np.linspace(-min(3.5, 0.7 * psi_hat / se), 3.5, 200)
fig, ax = plt.subplots(figsize=(7, 3.4))
ax.plot(psi, survivor(psi, normal_prior(np.inf)), color=RED, label="Flat prior")
for sd, line in (2 * tau, "--"), (tau, "-"), (2 * tau / 3, "-."):
    ax.plot(psi, survivor(psi, normal_prior(sd)), line, color=GREEN, label=f"Prior SD {sd:.3g}")
ax.plot(psi, stats.ncx2.cdf(n * psi_hat**2, k, n * psi**2), color=BLUE, label="p-value")
ax.set(xlabel="Length ψ", ylabel="Survivor function")
fig.legend(loc="outside right center")
run.figure(fig, "shrinkage", alt="A narrower normal prior pulls the posterior towards 0.")

# %% [markdown]
# A prior that shrinks $\mu$ pulls against the flat prior's push. The library takes any log density
# of the named parameters, and with `method="rstar"` it applies the same formula.

# %%
names = [f"mu{i + 1}" for i in range(k)]


def means(p):
    return np.array([p[name] for name in names])


def length(p):
    return np.linalg.norm(means(p), axis=0)


def posterior(log_prior, method):
    return circle.posterior(length, lambda p: log_prior(means(p)), method)


circle = cd.fit(lambda p: stats.norm(means(p), se), y, dict(zip(names, y, strict=True)))
prior, above = normal_prior(tau), psi_hat + se / 2
pair = survivor(above, prior), posterior(prior, "rstar").sf(above)
run.compare({"half a standard error above the estimate": pair})

# %% [markdown]
# ## Four priors
#
# The slides' priors are:
#
# 1. $\mu_i \sim N(0, \tau^2)$.
# 2. $\mu_i \sim N(a, \tau^2)$, with a common centre $a \sim N(0, \nu^2)$.
# 3. $\mu_i \sim N(0, \sigma^2)$, with an unknown spread $1/\sigma^2 \sim \Gamma(\alpha, \beta)$.
# 4. $\mu_i \sim N(a, \sigma^2)$, with both.
#
# Given the spread, each is normal, with variance $\sigma^2 + k\nu^2$ along $(1, \dots, 1)$ and
# $\sigma^2$ across it. So one function serves all four: a mixture over a fine grid of $\sigma^2$,
# which for priors 1 and 2 is the single point $\tau^2$.

# %% tags=["hide-input"]
# The grid of σ². Each prior is its values of σ², their log weights, and ν.
precision = stats.gamma(alpha, scale=1 / beta)
widest = 1e6 * max(psi_hat**2 + k / n, beta / alpha)
grid = np.exp(np.arange(-np.log(precision.isf(1e-12)), np.log(widest), 0.5 / np.sqrt(alpha + k)))
known = np.array([tau**2]), np.zeros(1)
unknown = grid, special.log_softmax(precision.logpdf(1 / grid) - np.log(grid))

PRIORS = {"Prior 1": (*known, 0.0), "Prior 2": (*known, nu)}
PRIORS |= {"Prior 3": (*unknown, 0.0), "Prior 4": (*unknown, nu)}


# %%
def log_normal(mu, variance, nu):
    along = k * mu.mean(axis=0)[..., None] ** 2
    across = k * mu.var(axis=0)[..., None]
    wide = variance + k * nu**2
    log_det = np.log(wide) + (k - 1) * np.log(variance)
    return -(along / wide + across / variance + log_det) / 2


def mixture(variance, log_weight, nu):
    return lambda mu: special.logsumexp(log_weight + log_normal(mu, variance, nu), -1)


# %% [markdown]
# Reid's formula expands about the estimate, and assumes that the prior is weak beside the data.
# With `method="mode"`, the library moves the prior into the log-likelihood and expands about the
# posterior mode, at the price of new fits. Left to itself, `fit.posterior` takes the mode for a
# strong prior.
#
# To judge both, we draw from the exact posteriors, with no Markov chain: first $\sigma^2$ given
# $y$, then $\mu$, which is normal and shrunk towards the prior's centre.


# %%
def exact_draws(variance, log_weight, nu):
    log_chances = log_weight + log_normal(observed, variance + 1 / n, nu)
    across = rng.choice(variance, draws, p=special.softmax(log_chances))
    along, squares = across + k * nu**2, 0.0
    parts = (along, 1, observed.mean() ** 2), (across, k - 1, observed.var())
    for prior_variance, dimensions, size in parts:
        kept = prior_variance / (prior_variance + 1 / n)
        squares += kept / n * rng.noncentral_chisquare(dimensions, n * kept * k * size)
    return np.sort(np.sqrt(squares))


exact = {name: exact_draws(*PRIORS[name]) for name in PRIORS}

# %% tags=["hide-input"]
# Checks: prior 3 is a multivariate t, and under prior 1, ψ² is a scaled noncentral χ²
points = np.outer(observed, [0.1, 0.5, 1, 2])
student = stats.multivariate_t(np.zeros(k), beta / alpha, df=2 * alpha).logpdf(points.T)
assert np.allclose(np.diff(mixture(*PRIORS["Prior 3"])(points)), np.diff(student), atol=1e-6)

kept = tau**2 / (tau**2 + 1 / n)
closed_form = stats.ncx2(k, n * kept * psi_hat**2, scale=kept / n)
assert stats.kstest(exact["Prior 1"] ** 2, closed_form.cdf).pvalue > 1e-6

# %% tags=["hide-input"]
# Table: both expansions beside the exact posteriors
METHODS = {"about the estimate": "rstar", "about the mode": "mode"}
approximate = {name: {} for name in PRIORS}
for name, found in approximate.items():
    for label, method in METHODS.items():
        try:
            found[label] = posterior(mixture(*PRIORS[name]), method)
        except ValueError as refusal:  # A posterior with two peaks, say, has no such expansion.
            run.say(f"{name} has no expansion {label}. {compendium.escape_markdown(refusal)}")
confidence, flat = circle.confidence(length, "rstar"), circle.posterior(length, prior="flat")

ends, percents = [tail, 0.5, 1 - tail], np.arange(1, 100) / 100
rows = {}
for name, sample in exact.items():
    rows[name, "exact"] = [*np.quantile(sample, ends), np.nan]
    for method, H in approximate[name].items():
        error = np.abs(H.cdf(np.quantile(sample, percents)) - percents).max()
        rows[name, method] = [*H.ppf(ends), error]
rows["Flat prior", "r*B"] = [*flat.ppf(ends), np.nan]
rows["No prior", "r*F"] = [*confidence.ppf(ends), np.nan]
table = pd.DataFrame(rows, ["low", "median", "high", "largest error of H"]).T
run.record_table("priors", table)
run.table(table, digits=3)

errors = table["largest error of H"].groupby(level=1).max().reindex(METHODS)
medians = [np.median(sample) for sample in exact.values()]
run.say(
    f"The exact medians run from {min(medians):.2f} to {max(medians):.2f}, beside "
    f"{flat.median():.2f} for the flat prior and {confidence.median():.2f} with no prior. "
    f"The largest error in a probability is {errors['about the estimate']:.3f} by Reid's "
    f"formula and {errors['about the mode']:.3f} about the mode. The draws themselves have a "
    f"standard error of at most {0.5 / np.sqrt(draws):.4f}."
)
if run.at_defaults:
    assert all(len(found) == len(METHODS) for found in approximate.values())
    assert max(medians) < flat.median()
    assert errors["about the mode"] < 0.01 < errors["about the estimate"] < 0.1

# %% tags=["hide-input"]
# Figure: the four posteriors
reach = [np.quantile(sample, [0.005, 0.995]) for sample in exact.values()]
reach += [H.interval(0.99) for H in (flat, confidence)]
psi = np.linspace(np.min(reach), np.max(reach), 201)[1:]

STYLES = {
    "about the estimate": {"color": GREEN, "ls": "--"},
    "about the mode": {"color": PINK, "ls": "", "marker": "o", "ms": 4, "markevery": 8},
}

fig, axes = plt.subplots(2, 2, figsize=(7, 5.4), sharex=True, sharey=True)
for ax, name in zip(axes.flat, PRIORS, strict=True):
    ax.plot(psi, 1 - np.searchsorted(exact[name], psi) / draws, color="black", label="Exact")
    for label, H in approximate[name].items():
        ax.plot(psi, H.sf(psi), label=label.capitalize(), **STYLES[label])
    ax.plot(psi, flat.sf(psi), color=RED, linewidth=1, label="Flat prior")
    ax.plot(psi, confidence.sf(psi), color=BLUE, linewidth=1, label="p-value")
    ax.set(title=name, xlabel="Length ψ", ylabel="Survivor function")
    ax.label_outer()
fig.legend(*axes[0, 0].get_legend_handles_labels(), loc="outside lower center", ncols=3)
run.figure(fig, "four_priors", alt="Exact and approximate posteriors under four proper priors.")

# %% [markdown]
# Reid's formula sees a prior only on the ray through $y$. It suffers when the prior is strong, or
# pulls $\mu$ off that ray, as a common centre can.
#
# A posterior may happen to land near the p-value. But how far a prior pulls depends on the data and
# the hyperparameters, so that is luck.
#
# ## Strong matching
#
# Turn the question round, and ask which prior makes $q_B = q_F$. The equation fixes the prior only
# along the curve of constrained estimates $\hat\theta_\psi$, which is all that $r^*_B$ looks at.
# For the circle, $r^*_F$ has $(\hat\psi/\psi)^{-(k-1)/2}$ where $r^*_B$ has its inverse, so the
# prior must be $\psi^{-(k-1)}$. `fit.profile` solves the equation for any model.


# %%
def matching_prior(mu):
    return -(k - 1) * np.log(np.linalg.norm(mu, axis=0) / psi_hat)


at_above = circle.profile(length, above).log_matching_prior.iloc[0]
pairs = {
    "log prior": (matching_prior(observed * above / psi_hat), at_above),
    "its posterior; r*F": (survivor(above, matching_prior), confidence.sf(above)),
}
run.compare(pairs, digits=3)

# %% [markdown]
# For a coefficient of a logistic regression there is no such simple form, and the answer depends
# on the responses. We compare it with the usual matching prior of
# [notebook 9](09_logistic_regression.ipynb), which depends only on the covariates. As a density
# for the coefficients, that prior is $(|j|\,|j_{\lambda\lambda}|)^{1/2}$, where $j$ is the
# information and $\lambda$ the nuisance coefficients. The data are the urine data of that
# notebook.

# %%
urine = cd.read_table(run.input("data/urine.csv"), ["r", *covariates]).dropna()
logistic = cd.glm("r ~ " + " + ".join(covariates), urine, family="binomial")

estimate = logistic.estimates[coefficient]
values = estimate + logistic.standard_errors[coefficient] * np.linspace(-3, 3, 25)
strong = logistic.profile(coefficient, values).log_matching_prior.to_numpy()
path = logistic.constrained_estimates(coefficient, values)

X = urine[covariates].assign(Intercept=1.0)[path.columns].to_numpy()
interest = path.columns.get_loc(coefficient)
p = special.expit(path.to_numpy() @ X.T)
j = np.einsum("mi,ia,ib->mab", p * (1 - p), X, X)
whole = np.linalg.slogdet(j)[1]
nuisance = np.linalg.slogdet(np.delete(np.delete(j, interest, 1), interest, 2))[1]
usual = (whole + nuisance) / 2
usual -= usual[len(values) // 2]

# %% tags=["hide-input"]
# Figure: the two strong matching priors
lengths = np.linspace(max(psi_hat - 3 * se, psi_hat / 2), psi_hat + 3 * se, 19)
found = circle.profile(length, lengths).log_matching_prior
assert np.allclose(found, -(k - 1) * np.log(lengths / psi_hat), atol=1e-3)

# The flat prior's q over q_F, from the table in notebook 9.
centre = len(values) // 2
off = np.arange(len(values)) != centre
score = (urine.r.to_numpy() - p) @ X[:, interest]
ratio = score[off] / (estimate - values[off]) * np.exp(nuisance[off] - whole[centre])
assert np.allclose(strong[off], np.log(ratio), atol=1e-4)

fig, (left, right) = plt.subplots(1, 2, figsize=(7, 3.6))
left.plot(lengths, found, "o", ms=4, label="Strong matching")
smooth = np.linspace(lengths[0], lengths[-1], 200)
left.plot(smooth, -(k - 1) * np.log(smooth / psi_hat), color=GREEN)
right.plot(values, strong, "o", ms=4, label="Strong matching")
right.plot(values, usual, color=GREEN, label="Usual matching prior")
left.set(title="Normal circle", xlabel="Length ψ", ylabel="Log prior, 0 at the estimate")
right.set(title="Logistic regression", xlabel=f"Coefficient of {coefficient}")
for ax in left, right:
    ax.axhline(0, color=RED, linewidth=1, label="Flat prior")
fig.legend(*right.get_legend_handles_labels(), loc="outside lower center", ncols=3)
run.figure(fig, "strong_matching", alt="The strong matching prior is far from flat in both models.")

run.record_table("matching", pd.DataFrame({"strong": strong, "usual": usual}, values.round(6)))
run.say(
    "Within 3 standard errors of the estimate, the strong matching prior for the coefficient "
    f"varies by a factor of {np.exp(np.ptp(strong)):,.0f}. The usual matching prior stays within "
    f"a factor of {np.exp(np.abs(strong - usual).max()):.2f} of it."
)
if run.at_defaults:
    assert np.abs(strong - usual).max() < np.ptp(strong) / 10

# %% [markdown]
# ## A posterior that does not exist
#
# Cox and Hinkley's exponential regression has $Y_i \sim N(\beta_0 + \beta_1\rho^{x_i}, \sigma^2)$
# at $m$ equally spaced points $x_0 < x_1 < \cdots$, with $0 \le \rho \le 1$. Take the prior
# $d\beta_0\, d\beta_1\, d\log\sigma\, d\rho$. Given $\rho$ this is a straight-line regression on
# $\rho^x$, so the other three parameters integrate out exactly:
#
# $$\pi(\rho \mid y) \propto S(\rho)^{-1/2}\, \mathrm{RSS}(\rho)^{-(m-2)/2},$$
#
# where $S$ is the sum of squares of $\rho^{x_i}$ about its mean, and RSS that of the residuals. At
# both ends that covariate becomes constant, and $S$ tends to 0, while RSS stays finite. The
# density grows like $1/(1 - \rho)$ at 1, and like $\rho^{-x_0}$ at 0. So the mass near 1 is always
# infinite, and the mass near 0 is infinite if $x_0 \ge 1$. We work with
# $t = \operatorname{logit}\rho$, to see the ends.

# %%
m = len(decay)
steps, response = spacing * np.arange(m), np.array(decay) - np.mean(decay)


def log_density(t, x0=x0):
    log_rho = special.log_expit(t)
    shape = np.expm1(np.outer(log_rho, steps))  # ρˣ/ρ^x₀ − 1, accurate near ρ = 1
    shape -= shape.mean(axis=1, keepdims=True)
    size = np.linalg.norm(shape, axis=1)
    rss = response @ response - (shape @ response / size) ** 2
    jacobian, log_root_S = log_rho + special.log_expit(-t), x0 * log_rho + np.log(size)
    return jacobian - log_root_S - (m - 2) / 2 * np.log(rss)


# %% tags=["hide-input"]
# Figure: the density on two scales
t = np.linspace(-12, 12, 961)
height = (log_density(t) - log_density(t).max()) / np.log(10)
in_rho = height - (special.log_expit(t) + special.log_expit(-t)) / np.log(10)
inside = np.abs(t) < special.logit(0.9999)

fig, (left, right) = plt.subplots(1, 2, figsize=(7, 3.3))
left.plot(special.expit(t[inside]), in_rho[inside])
left.set(xlabel="ρ", ylabel="log₁₀ density of ρ", title="On its own scale")
right.plot(t, height)
right.set(xlabel="t = logit ρ", ylabel="log₁₀ density of t")
right.set_title("On the logit scale")
run.figure(fig, "improper", alt="The density has a central peak and infinite mass at its ends.")

# %% [markdown]
# Far out, the log density of $t$ is level on the right, and has the slope $1 - x_0$ on the
# left. Any slope of 0 or less there means infinite mass.

# %% tags=["hide-input"]
# Table: the mass near each end
far = 40 / min(spacing, 1)
assert np.isclose(np.diff(log_density(np.array([40, 41])))[0], 0, atol=1e-6)
assert np.isclose(np.diff(log_density(np.array([-far - 1, -far])))[0], 1 - x0, atol=1e-6)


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
    "The $\\log_{10}$ of the mass below ρ = 0.01 and above 0.99, relative to the mass between, "
    "as the integral comes ever closer to the ends. A finite mass would settle down."
)
run.table(masses.reset_index(), digits=2)

if run.at_defaults:  # On a level tail, each further power of 10 adds the same mass.
    added = np.diff(10 ** masses.to_numpy(), axis=0) / np.diff(powers)[:, None]
    assert np.allclose(added, added[-1], rtol=0.01)

# %% [markdown]
# The divergence can be slow, and the tail low, so a sampler may stay on the central peak and report
# a tidy interval. The likelihood needs no prior, and has no such trouble.

# %%
x = x0 + steps
rough, noise = 0.5 ** (3 / steps[-1]), np.std(decay) / 3
slope, intercept = np.polyfit(rough**x, decay, 1)
regression = cd.fit(
    lambda p: stats.norm(p["beta0"] + p["beta1"] * p["rho"] ** x, p["sigma"]),
    decay,
    start={"beta0": intercept, "beta1": slope, "rho": rough, "sigma": noise},
    bounds={"rho": (0, 1), "sigma": (0, None)},
)
H = regression.confidence("rho")

# %% tags=["hide-input"]
# The interval
low, high = H.interval(level)
run.record(rho_interval=H.interval(level))
run.say(
    f"The {100 * level:g}% confidence interval for ρ is ({low:.2f}, {high:.2f}), by the method "
    f"that the library chose, {H.method.replace('rstar', '$r^*$')}."
)

# %% [markdown]
# ## What it means
#
# With $r^*_B$, a sensitivity analysis costs next to nothing, and it shows that no prior on a whole
# vector is neutral about a curved function of it. A prior that is calibrated for one interest is
# far from flat, and is wrong for the next interest. That is the slides' conclusion: a prior must
# be *targeted*. Matching priors and Bernardo's reference priors both are, so each must be worked
# out afresh for every interest, and even then matching is in general only to $O(n^{-1})$.
#
# It may be simpler to take calibration from $r^*_F$, and keep priors for what we really know:
# [notebook 12](12_third_order_posterior.ipynb) does that.

# %% [markdown]
# ## Things to try
#
# **1.** Make prior 1 as strong as the data, with a standard deviation of 1. The exact posterior of
# $2\psi^2$ is then $\chi^2_5(12.5)$. Which expansion survives?
#
# <details><summary>Solution</summary>
#
# The one about the mode. At the exact median it gives 0.50, and Reid's formula is off by over 0.1.
#
# ```python
# median = np.sqrt(stats.ncx2.median(5, 12.5) / 2)
# assert abs(posterior(normal_prior(1.0), "mode").sf(median) - 0.5) < 0.005
# assert abs(survivor(median, normal_prior(1.0)) - 0.5) > 0.1
# ```
#
# </details>
#
# **2.** Set `y = [2.2, 2.2, 2.3, 2.2, 2.3]`, of almost the same length. Which priors notice?
#
# <details><summary>Solution</summary>
#
# Priors 2 and 4. They allow a common centre, so they hardly shrink five like values, and their
# medians now stand well above those of priors 1 and 3, which see only the length.
#
# ```python
# one, two, three, four = (np.median(sample) for sample in exact.values())
# assert two > one + 0.3 and four > three + 0.3
# ```
#
# </details>
#
# **3.** In the exponential regression, does starting the covariate at 0.5 make the posterior
# proper?
#
# <details><summary>Solution</summary>
#
# No. The left tail now falls away, so the mass near 0 is finite. The right tail is still level.
#
# ```python
# slopes = np.diff(log_density(np.array([-41, -40, 40, 41]), x0=0.5))
# assert np.allclose(slopes[[0, 2]], [0.5, 0], atol=1e-6)
# ```
#
# </details>
