# %% [markdown]
# # A normal mean: where the CD posterior is the Bayes posterior
#
# We have a prior for a mean $\mu$, and a sample. Bayes' formula multiplies the prior's density by
# the likelihood. Can we get the same answer from two *distribution functions*, with no likelihood?
#
# **The published result** (Singh and Xie 2012, Example 1). Take the prior $N(\nu, \tau^2)$ and an
# estimate $Y \sim N(\mu, s^2)$. With the normal link and the weights $1/\tau$ and $1/s$, the CD
# posterior is exactly the Bayes posterior,
#
# $$N\left(aY + (1 - a)\nu,\; \frac{1}{s^{-2} + \tau^{-2}}\right), \qquad
# a = \frac{s^{-2}}{s^{-2} + \tau^{-2}}.$$
#
# The example is algebra and prints no numbers, so the sample below is made up for illustration.

# %%
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy import stats

import compendium
import confdist as cd

# %% tags=["parameters"]
sample = [2.9, 0.4, 1.7, 3.6, 1.4]  # made-up observations
sigma = 1.2  # their standard deviation, where it is taken as known
prior_mean = 0.0  # ν
prior_sd = 1.0  # τ
level = 0.95  # of the intervals

# %%
run = compendium.start("normal_mean", globals())

# %% [markdown]
# ## The idea
#
# Let the true $\mu$ be drawn from the prior. At that value, the prior's distribution function
# $H_1$ and the data's confidence distribution $H_2$ are independent uniforms. So their normal
# scores $\Phi^{-1}(H_i)$ are independent standard normals. A weighted sum, rescaled, is standard
# normal again, and $\Phi$ turns it back into something uniform:
#
# $$H_c(\mu) = \Phi\left(\frac{w_1\Phi^{-1}(H_1(\mu)) + w_2\Phi^{-1}(H_2(\mu))}
# {\sqrt{w_1^2 + w_2^2}}\right).$$
#
# This is the **CD posterior**. The choice of $\Phi$ is called the *link*.

# %%
estimate, se = np.mean(sample), sigma / np.sqrt(len(sample))
prior = cd.normal(prior_mean, prior_sd)
data = cd.normal(estimate, se)
posterior = cd.combine([prior, data])  # by default, the normal link with weights 1/τ and 1/s

# %% [markdown]
# ## Known σ: the reproduction

# %%
precision = se**-2 + prior_sd**-2
a = se**-2 / precision
bayes = stats.norm(a * estimate + (1 - a) * prior_mean, precision**-0.5)

far = bayes.mean() + bayes.std() * np.linspace(-30, 30, 601)
assert np.allclose(posterior.logcdf(far), bayes.logcdf(far), rtol=1e-9, atol=0)
assert np.allclose(posterior.logsf(far), bayes.logsf(far), rtol=1e-9, atol=0)

# %% [markdown]
# Both tails agree to rounding error, out to 30 standard deviations.


# %%
def summarise(distributions):
    rows = {name: [H.median(), *H.interval(level)] for name, H in distributions.items()}
    return pd.DataFrame(rows, index=["median", "low", "high"]).T


known = summarise({"Prior": prior, "Data": data, "CD posterior": posterior, "Bayes": bayes})
run.record_table("known_sigma", known)
run.table(known)

# %%
fig, ax = plt.subplots()
x = np.union1d(*(np.linspace(*H.interval(0.9995), 300) for H in (prior, data)))
x = np.union1d(x, np.linspace(*bayes.interval(0.9995), 300))
prior.plot(ax=ax, x=x, label="Prior", linestyle="--")
data.plot(ax=ax, x=x, label="Data", linestyle=":")
posterior.plot(ax=ax, x=x, label="CD posterior")
dots = np.linspace(*bayes.interval(0.998), 21)
ax.plot(dots, bayes.pdf(dots), "o", color="black", markersize=3.5, label="Bayes posterior")
ax.set_xlabel("Mean μ")
ax.legend()
run.figure(fig, "known_sigma", alt="The Bayes posterior's density lies on the CD posterior's.")

# %% [markdown]
# ## Unknown σ
#
# Now $\sigma$ is a nuisance parameter. The CD posterior needs one change: Student's $t$ replaces
# the normal as the data's distribution. We check its limits against the formula for $H_c$.

# %%
student = cd.student_t(sample)
weights = np.array([1 / prior_sd, 1 / stats.sem(sample)])
posterior_t = cd.combine([prior, student], weights=weights)

t = stats.t(len(sample) - 1, estimate, stats.sem(sample))
limits = np.array(posterior_t.interval(level))
scores = [(limits - prior_mean) / prior_sd, stats.norm.ppf(t.cdf(limits))]
by_hand = stats.norm.cdf(weights @ scores / np.linalg.norm(weights))
assert np.allclose(by_hand, [(1 - level) / 2, (1 + level) / 2])

# %% [markdown]
# A Bayesian must also choose a prior for $\sigma$, and integrate it out. With the usual
# $d\sigma/\sigma$, the posterior for $\mu$ is the prior's density times that of the $t$ above.

# %%
edges = np.union1d(*(np.linspace(*H.interval(1 - 1e-9), 4001) for H in (prior, posterior_t)))
edges = np.union1d(edges, np.linspace(*t.interval(0.999), 4001))
log_density = stats.norm.logpdf(edges, prior_mean, prior_sd) + t.logpdf(edges)
height = np.exp(log_density - log_density.max())
bayes_t = cd.histogram(edges, (height[1:] + height[:-1]) * np.diff(edges))  # the trapezoid rule

unknown = summarise(
    {
        "Data (t)": student,
        "CD posterior, the paper's weights": posterior_t,
        "CD posterior, default": cd.combine([prior, student]),
        "Bayes, dσ/σ": bayes_t,
    }
)
run.record_table("unknown_sigma", unknown)
run.table(unknown, digits=3)

# %% [markdown]
# The posteriors are no longer the same, though they meet as the sample grows. The paper's weight
# $1/s$ is now estimated from the data, which costs a little coverage in very small samples. Left
# to its default weights, `combine` widens the result to make up for that;
# [notebook 7](07_coverage_theorem.ipynb) measures both.
#
# ## What the weights do
#
# Go back to known $\sigma$, and give the prior the weight $w$ and the data $1 - w$. The combined
# score is still linear in $\mu$, so the CD posterior is normal, with standard deviation
#
# $$\frac{\sqrt{w^2 + (1 - w)^2}}{w/\tau + (1 - w)/s}.$$
#
# By the Cauchy–Schwarz inequality this is least when the weights are in the ratio
# $1/\tau : 1/s$, which is the Bayes posterior.

# %%
w = np.linspace(0.001, 0.999, 101)
low, high = np.transpose([cd.combine([prior, data], weights=[v, 1 - v]).interval(level) for v in w])
sd = np.hypot(w, 1 - w) / (w / prior_sd + (1 - w) / se)
best = se / (se + prior_sd)

assert np.allclose(high - low, 2 * stats.norm.ppf((1 + level) / 2) * sd)
assert abs(w[np.argmin(high - low)] - best) < 0.01

# %%
fig, (left, right) = plt.subplots(1, 2, figsize=(8, 3.3), sharex=True)
left.fill_between(w, low, high, alpha=0.2, label=f"{100 * level:g}% interval")
left.plot(w, (low + high) / 2, label="Median")
right.plot(w, high - low)
for ax, ylabel in (left, "Mean μ"), (right, "Length of the interval"):
    ax.axvline(best, color="black", linestyle="--", linewidth=1, label="Bayes weight")
    ax.set(xlabel="The prior's weight w", ylabel=ylabel)
fig.legend(*left.get_legend_handles_labels(), loc="outside upper center", ncols=3)
run.figure(fig, "weights", alt="The interval slides from data to prior, and is shortest at Bayes.")

# %%
equal = cd.combine([prior, data], weights=[1, 1])
excess = np.ptp(equal.interval(level)) / np.ptp(bayes.interval(level)) - 1
run.record(bayes_weight=best, excess_length=excess)
run.say(
    f"The Bayes weight is w = {best:.3f}. Equal weights give an interval {excess:z.1%} longer, "
    f"centred at {equal.median():z.3f} instead of {bayes.mean():z.3f}."
)

# %% [markdown]
# ## What it means
#
# In the one case where everybody agrees on the answer, the recipe gives that answer. The weights
# are inverse standard deviations, not inverse variances, because each score already carries one
# factor of its source's precision. For the same reason, even equal weights lean towards the
# sharper source. Any weights that are fixed beforehand give intervals that cover, on average over
# the prior; good ones give short intervals.
#
# ## Things to try
#
# - Set `prior_sd = 100.0`. The default weights give back the data's interval. Do equal weights?
# - Set `prior_mean = -10.0`. With unknown $\sigma$, Bayes sides with the prior, while the CD
#   posterior compromises. What has Bayes concluded about $\sigma$?
# - Pass `link="laplace"` to `cd.combine`, and see which check fails first.
