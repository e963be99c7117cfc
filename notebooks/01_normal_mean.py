# %% [markdown]
# # A normal mean: where the CD posterior is the Bayes posterior
#
# We have a prior $N(\nu, \tau^2)$ for a mean $\mu$, and an estimate $Y \sim N(\mu, s^2)$. Bayes'
# formula multiplies the prior's density by the likelihood. Singh and Xie (2012, Example 1) get the
# same answer from two *distribution functions*. They print no numbers, so our sample is made up.

# %% tags=["parameters"]
sample = [2.9, 0.4, 1.7, 3.6, 1.4]  # made-up observations; needs len(set(sample)) >= 2
sigma = 1.2  # their standard deviation, where it is taken as known; needs sigma > 0
prior_mean = 0.0  # ν
prior_sd = 1.0  # τ; needs prior_sd > 0
level = 0.95  # of the intervals; needs 0 < level < 1

# %% tags=["hide-input"]
# Setup
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy import stats

import compendium
import confdist as cd

run = compendium.start("normal_mean", globals())
blue, orange, green = compendium.COLORS[:3]

# %%
estimate, se = np.mean(sample), sigma / np.sqrt(len(sample))
w1, w2 = 1 / prior_sd, 1 / se


def combined_score(mu):
    z1, z2 = (mu - prior_mean) / prior_sd, (mu - estimate) / se  # Φ⁻¹ of H₁ and H₂
    return (w1 * z1 + w2 * z2) / np.hypot(w1, w2)


# %% tags=["hide-input"]
# Figure: the recipe's steps
precision = se**-2 + prior_sd**-2
bayes = stats.norm((estimate / se**2 + prior_mean / prior_sd**2) / precision, precision**-0.5)
sources = {"Prior": stats.norm(prior_mean, prior_sd), "Data": stats.norm(estimate, se)}
x = np.unique([np.linspace(*H.interval(0.999), 200) for H in (*sources.values(), bayes)])

fig, ((given, scores), (back, density)) = plt.subplots(2, 2, figsize=(7, 5), sharex=True)
for (name, H), line in zip(sources.items(), ["--", ":"], strict=True):
    given.plot(x, H.cdf(x), line, label=name)
    scores.plot(x, (x - H.mean()) / H.std(), line)
    back.plot(x, H.cdf(x), line, alpha=0.4)
    density.plot(x, H.pdf(x), line, alpha=0.4)
z, dots = combined_score(x), np.linspace(*bayes.interval(0.998), 15)
scores.plot(x, z)
back.plot(x, stats.norm.cdf(z), label="CD posterior")
density.plot(x, stats.norm.pdf(z) * (z[-1] - z[0]) / np.ptp(x))
density.plot(dots, bayes.pdf(dots), "o", color="black", markersize=3.5, label="Bayes")
given.set(title="1. Two distribution functions", ylabel="H(μ)")
scores.set(title="2. Add their normal scores", ylabel="Φ⁻¹(H)", ylim=(-4, 4))
back.set(title="3. Go back through Φ", xlabel="Mean μ", ylabel="H(μ)")
density.set(title="4. The density is Bayes'", xlabel="Mean μ", ylabel="Density")
fig.legend(loc="outside upper center", ncols=4)
run.figure(fig, "steps", alt="Two normal scores are added, and give the Bayes posterior's density.")

# %% [markdown]
# ## Why it works
#
# Let the true $\mu$ be drawn from the prior. At that value, the prior's distribution function
# $H_1$ and the data's confidence distribution $H_2$ are independent uniforms. So their normal
# scores $\Phi^{-1}(H_i)$ are independent standard normals. A weighted sum, rescaled, is standard
# normal again, and $\Phi$ turns it back into something uniform:
#
# $$H_c(\mu) = \Phi\left(\frac{w_1\Phi^{-1}(H_1(\mu)) + w_2\Phi^{-1}(H_2(\mu))}
# {\sqrt{w_1^2 + w_2^2}}\right).$$
#
# This is the **CD posterior**. The choice of $\Phi$ is called the *link*. With the weights
# $1/\tau$ and $1/s$ it is exactly the Bayes posterior, which is the paper's result:
#
# $$N\left(aY + (1 - a)\nu,\; \frac{1}{s^{-2} + \tau^{-2}}\right), \qquad
# a = \frac{s^{-2}}{s^{-2} + \tau^{-2}}.$$
#
# In the library the recipe is `cd.combine`, and that link and those weights are its defaults.

# %%
prior, data = cd.normal(prior_mean, prior_sd), cd.normal(estimate, se)
posterior = cd.combine([prior, data])
run.compare(
    {
        "mass on μ ≤ 1": (stats.norm.cdf(combined_score(1)), posterior.cdf(1)),
        "Bayes' mean": (bayes.mean(), posterior.mean()),
        "Bayes' interval": (bayes.interval(level), posterior.interval(level)),
    }
)

# %% tags=["hide-input"]
# Checks: both tails agree with Bayes' to rounding error, out to 30 standard deviations
far = bayes.mean() + bayes.std() * np.linspace(-30, 30, 601)
assert np.allclose(posterior.logcdf(far), bayes.logcdf(far), rtol=1e-9, atol=0)
assert np.allclose(posterior.logsf(far), bayes.logsf(far), rtol=1e-9, atol=0)


def summarise(distributions):
    rows = {name: [H.median(), *H.interval(level)] for name, H in distributions.items()}
    return pd.DataFrame(rows, index=["median", "low", "high"]).T


known = {"Prior": prior, "Data": data, "CD posterior": posterior, "Bayes": bayes}
run.record_table("known_sigma", summarise(known))

# %% [markdown]
# ## Move the prior
#
# A sharper prior pulls harder. A more distant one moves the posterior without widening it.

# %% tags=["hide-input"]
# Sliders: the prior's mean and standard deviation
grid = estimate + se * np.linspace(-10, 7, 250)


def draw(ax, prior_mean=prior_mean, prior_sd=prior_sd):
    """The CD posterior lies between the prior and the data, and nearer to the sharper one."""
    prior = cd.normal(prior_mean, prior_sd)
    posterior = cd.combine([prior, data])
    ax.plot(grid, prior.pdf(grid), "--", label="Prior")
    ax.plot(grid, data.pdf(grid), ":", label="Data")
    ax.plot(grid, posterior.pdf(grid), label="CD posterior")
    ax.set_title("Interval ({:z.2f}, {:z.2f})".format(*posterior.interval(level)))
    ax.set(xlim=grid[[0, -1]], ylim=(0, 1 / se), xlabel="Mean μ", ylabel="Density")


run.explore(draw, prior_mean=(estimate - 9 * se, estimate + 5 * se), prior_sd=(se / 2, 10 * se))

# %% [markdown]
# ## What the weights do
#
# Give the prior the weight $w$ and the data $1 - w$. The combined score is still linear in $\mu$,
# so the CD posterior is normal, with standard deviation
#
# $$\frac{\sqrt{w^2 + (1 - w)^2}}{w/\tau + (1 - w)/s}.$$
#
# By the Cauchy–Schwarz inequality this is least when the weights are in the ratio
# $1/\tau : 1/s$, which is the Bayes posterior.

# %%
shares = np.linspace(0.001, 0.999, 101)
posteriors = [cd.combine([prior, data], weights=[w, 1 - w]) for w in shares]
low, high = np.transpose([H.interval(level) for H in posteriors])

# %% tags=["hide-input"]
# Figure: the interval against the prior's weight
best = se / (se + prior_sd)
fig, (left, right) = plt.subplots(1, 2, figsize=(7, 3.2), sharex=True)
left.fill_between(shares, low, high, alpha=0.2, label=f"{100 * level:g}% interval")
left.plot(shares, (low + high) / 2, label="Median")
right.plot(shares, high - low)
for ax, ylabel in (left, "Mean μ"), (right, "Length of the interval"):
    ax.axvline(best, color="black", linestyle="--", linewidth=1, label="Bayes weight")
    ax.set(xlabel="The prior's weight w", ylabel=ylabel)
fig.legend(*left.get_legend_handles_labels(), loc="outside upper center", ncols=3)
run.figure(fig, "weights", alt="The interval slides from data to prior, and is shortest at Bayes.")

equal = cd.combine([prior, data], weights=[1, 1])
excess = np.ptp(equal.interval(level)) / np.ptp(bayes.interval(level)) - 1
run.say(
    f"The Bayes weight is w = {best:.3f}. Equal weights give an interval {excess:z.1%} longer, "
    f"centred at {equal.median():z.3f} instead of {bayes.mean():z.3f}."
)

sd = np.hypot(shares, 1 - shares) / (shares / prior_sd + (1 - shares) / se)
assert np.allclose(high - low, 2 * stats.norm.ppf((1 + level) / 2) * sd)
assert abs(shares[np.argmin(high - low)] - best) < 0.01
run.record(bayes_weight=best, excess_length=excess)

# %% [markdown]
# ## Unknown σ
#
# Now $\sigma$ is a nuisance parameter. The CD posterior needs one change: Student's $t$ replaces
# the normal as the data's distribution.

# %%
t = stats.t(len(sample) - 1, estimate, stats.sem(sample))
weights = np.array([1 / prior_sd, 1 / stats.sem(sample)])
z = [(1 - prior_mean) / prior_sd, stats.norm.ppf(t.cdf(1))]
by_hand = stats.norm.cdf(weights @ z / np.hypot(*weights))

student = cd.student_t(sample)
posterior_t = cd.combine([prior, student], weights=weights)
run.compare({"mass on μ ≤ 1": (by_hand, posterior_t.cdf(1))})

# %% [markdown]
# A Bayesian must also choose a prior for $\sigma$, and integrate it out. With the usual
# $d\sigma/\sigma$, the posterior for $\mu$ is the prior's density times that of the $t$ above.

# %% tags=["hide-input"]
# Table: three posteriors, with Bayes' by the trapezoid rule
edges = np.union1d(*(np.linspace(*H.interval(1 - 1e-9), 4001) for H in (prior, posterior_t)))
edges = np.union1d(edges, np.linspace(*t.interval(0.999), 4001))
log_density = stats.norm.logpdf(edges, prior_mean, prior_sd) + t.logpdf(edges)
height = np.exp(log_density - log_density.max())
bayes_t = cd.histogram(edges, (height[1:] + height[:-1]) * np.diff(edges))

unknown = summarise(
    {
        "Data (t)": student,
        "CD posterior, the paper's weights": posterior_t,
        "CD posterior, default": cd.combine([prior, student]),
        "Bayes, dσ/σ": bayes_t,
    }
)
run.table(unknown, digits=3)
run.record_table("unknown_sigma", unknown)

# %% [markdown]
# The posteriors are no longer the same, though they meet as the sample grows. The paper's weight
# $1/s$ is now estimated from the data, which costs a little coverage in very small samples. Left
# to its default weights, `combine` makes up for that; [notebook 4](04_coverage_theorem.ipynb)
# measures both.
#
# ## What it means
#
# In the one case where everybody agrees on the answer, the recipe gives that answer. The weights
# are inverse standard deviations, not inverse variances, because each score already carries one
# factor of its source's precision. For the same reason, even equal weights lean towards the
# sharper source. Any weights that do not depend on the data give intervals that cover, on average
# over the prior; good ones give short intervals.

# %% [markdown]
# ## Things to try
#
# **1.** Set `prior_sd = 100.0`. The default weights give back the data's interval.
# Do equal weights?
#
# <details><summary>Solution</summary>
#
# No. The vague prior's score is nearly 0 everywhere, but it still adds to the divisor, so the
# interval is about $\sqrt 2$ times as long.
#
# ```python
# lengths = [np.ptp(H.interval()) / np.ptp(data.interval()) for H in (posterior, equal)]
# assert np.allclose(lengths, [1, np.sqrt(2)], atol=0.01)
# ```
#
# </details>
#
# **2.** Set `prior_mean = -10.0`. With unknown $\sigma$, Bayes sides with the prior, while the CD
# posterior compromises. What has Bayes concluded about $\sigma$?
#
# <details><summary>Solution</summary>
#
# That it is about 12, ten times the sample's standard deviation. Given $\mu$, it is estimated from
# the squares about $\mu$, and a huge $\sigma$ explains the conflict away.
#
# ```python
# implied = np.sqrt(np.mean((np.array(sample) - bayes_t.median()) ** 2))
# assert bayes_t.median() < -9 < posterior_t.median() and round(implied) == 12
# ```
#
# </details>
#
# **3.** Pass `link="laplace"` to `cd.combine`. Is the result still the Bayes posterior?
#
# <details><summary>Solution</summary>
#
# No: only the normal link keeps the score linear in $\mu$. The other links give different
# intervals, with the same coverage.
#
# ```python
# laplace = cd.combine([prior, data], link="laplace")
# laplace.plot()
# assert not np.allclose(laplace.interval(), bayes.interval(0.95), atol=0.05)
# ```
#
# </details>
