# %% [markdown]
# # A normal mean: combining a prior with a confidence distribution
#
# We have a sample from a normal population, and we knew something about its mean $\mu$ before we
# saw the data. That knowledge is written as a distribution for $\mu$, the **prior**. How should the
# prior and the data be put together?
#
# The usual answer is Bayes' formula: multiply the prior's density by the likelihood, and rescale to
# get the **posterior**. Singh and Xie (2012) give another answer, which uses the data's confidence
# distribution (CD) in place of the likelihood. This notebook builds it for their Example 1, where
# the two answers turn out to agree. The paper gives no numbers, so our sample is made up.

# %% tags=["parameters"]
sample = [2.9, 0.4, 1.7, 3.6, 1.4]  # made-up observations; needs len(set(sample)) >= 2
sigma = 1.2  # the population's standard deviation, where it is taken as known; needs sigma > 0
prior_mean = 0.0  # ν, the mean of the normal prior
prior_sd = 1.0  # τ, its standard deviation; needs prior_sd > 0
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


def summarise(distributions):
    rows = {name: [H.median(), *H.interval(level)] for name, H in distributions.items()}
    return pd.DataFrame(rows, index=["median", "low", "high"]).T.rename_axis("distribution")


# %% [markdown]
# ## A prior is uniform at the true value, too
#
# Let the prior be $N(\nu, \tau^2)$. To begin with, suppose that the population's standard deviation
# $\sigma$ is known. Write $Y$ for the sample mean and, as the paper does, $s = \sigma/\sqrt n$ for
# its standard error. (In notebook 0, $s$ was the sample's standard deviation.) We have two
# distribution functions for $\mu$, one from the prior and one from the data:
#
# $$H_1(\mu) = \Phi\left(\frac{\mu - \nu}{\tau}\right), \qquad
# H_2(\mu) = \Phi\left(\frac{\mu - Y}{s}\right).$$
#
# We call them the two **sources**. [Notebook 0](00_start_here.ipynb) showed what makes $H_2$ a CD:
# its height at the true value is uniform.
#
# Now take the prior at its word, and imagine that the true $\mu$ was drawn from it. Any continuous
# random variable, put into its own distribution function, gives a uniform. So $H_1$ is uniform at
# the true value as well. In this sense a prior is a CD, and so is a Bayes posterior (exercise 4).
#
# The two uniforms are also independent. $H_1$ depends only on where $\mu$ fell, and $H_2$ only on
# the sampling error $Y - \mu$, which has the same distribution wherever $\mu$ fell. Our task is to
# turn two independent uniforms into one.
#
# ## The recipe
#
# 1. Start with the two sources, $H_1(\mu)$ and $H_2(\mu)$.
# 2. Turn each into its **normal score**, $z_i = \Phi^{-1}(H_i(\mu))$. At the true value these are
#    independent standard normals. Add them with positive weights $w_1$ and $w_2$, and divide by
#    $\sqrt{w_1^2 + w_2^2}$, so that the result is standard normal again.
# 3. Apply $\Phi$, which turns a standard normal back into a uniform.
#
# $$H_c(\mu) = \Phi\left(\frac{w_1 z_1 + w_2 z_2}{\sqrt{w_1^2 + w_2^2}}\right).$$
#
# $H_c$ rises with $\mu$ and is uniform at the true value, so it is a CD, in the same sense as the
# prior: over repeats in which $\mu$ is drawn afresh each time.
#
# Singh and Xie call it the **CD posterior**. They weight each source by one over its standard
# deviation, so that $w_1 = 1/\tau$ and $w_2 = 1/s$.

# %%
estimate, se = np.mean(sample), sigma / np.sqrt(len(sample))  # Y and s
w1, w2 = 1 / prior_sd, 1 / se


def combined_score(mu):
    z1 = (mu - prior_mean) / prior_sd  # Φ⁻¹ undoes the Φ in H₁
    z2 = (mu - estimate) / se
    return (w1 * z1 + w2 * z2) / np.sqrt(w1**2 + w2**2)


# %% [markdown]
# For comparison, Bayes' formula gives a normal posterior. Its *precision*, or one over its
# variance, is the sum of the prior's and the data's. Its mean is the average of $\nu$ and $Y$,
# weighted by their precisions.

# %%
precision = 1 / prior_sd**2 + 1 / se**2
bayes = stats.norm((prior_mean / prior_sd**2 + estimate / se**2) / precision, precision**-0.5)

# %% tags=["hide-input"]
# Figure: the recipe's steps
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
given.set(title="1. The two sources", ylabel="H(μ)")
scores.set(title="2. Add their normal scores", ylabel="Normal score", ylim=(-4, 4))
back.set(title="3. Apply Φ", xlabel="Mean μ", ylabel="H(μ)")
density.set(title="The result, as a density", xlabel="Mean μ", ylabel="Density")
fig.legend(loc="outside upper center", ncols=4)
run.figure(fig, "steps", alt="Two normal scores are added, and give the Bayes posterior's density.")

# %% [markdown]
# The last panel shows the slope of $H_c$, which is its density. The black dots are the Bayes
# posterior's density, and they lie exactly on it. To see why, put the weights into the sum:
#
# $$w_1 z_1 + w_2 z_2 = \frac{\mu - \nu}{\tau^2} + \frac{\mu - Y}{s^2}.$$
#
# Each source is divided by its standard deviation twice, once in its score and once by its weight.
# So the sources count in proportion to their precisions, just as they do in Bayes' formula.
#
# In the library the recipe is `cd.combine`, and these weights are its default.

# %%
prior, data = cd.normal(prior_mean, prior_sd), cd.normal(estimate, se)
posterior = cd.combine([prior, data])
run.compare(
    {
        "CD posterior at μ = 1": (stats.norm.cdf(combined_score(1)), posterior.cdf(1)),
        "Bayes' mean": (bayes.mean(), posterior.mean()),
        "Bayes' interval": (bayes.interval(level), posterior.interval(level)),
    }
)

# %% [markdown]
# ## How the prior pulls
#
# The next figure changes the prior's mean, and then its standard deviation. A narrow prior pulls
# the result towards itself, and a wide one leaves the data's CD almost as it was. A distant prior
# moves the result but does not widen it, so the interval gives no sign that the sources disagree.
# We return to that in [notebook 5](05_robustness.ipynb).

# %% tags=["hide-input"]
# Sliders: the prior's mean and standard deviation
unit = 2 ** np.ceil(np.log2(se))  # steps of a power of two add up with no rounding error
middle = unit * np.round(estimate / unit)
grid = middle + unit * np.linspace(-6, 4, 250)


def draw(ax, prior_mean=prior_mean, prior_sd=prior_sd):
    """The CD posterior lies between the prior and the data, and nearer to the narrower one."""
    prior = cd.normal(prior_mean, prior_sd)
    posterior = cd.combine([prior, data])
    ax.plot(grid, prior.pdf(grid), "--", label="Prior")
    ax.plot(grid, data.pdf(grid), ":", label="Data")
    ax.plot(grid, posterior.pdf(grid), label="CD posterior")
    ax.set_title("Interval ({:z.2f}, {:z.2f})".format(*posterior.interval(level)))
    ax.set(xlim=grid[[0, -1]], ylim=(0, 0.7 / se), xlabel="Mean μ", ylabel="Density")


means = (middle - 5 * unit, middle + 3 * unit, unit / 8)
run.explore(draw, prior_mean=means, prior_sd=(unit / 2, 5 * unit, unit / 8))

# %% [markdown]
# ## What the weights do
#
# The recipe gives a uniform with any weights that are fixed before the data are seen. So every such
# choice gives intervals with the right coverage, when $\mu$ is drawn from the prior. What differs
# is their length. Only the ratio of the weights matters, so give the prior a share $w$ and the
# data $1 - w$, and try every share.

# %%
shares = np.linspace(0.001, 0.999, 101)
intervals = [cd.combine([prior, data], weights=[w, 1 - w]).interval(level) for w in shares]

# %% tags=["hide-input"]
# Figure: the interval against the prior's weight
low, high = np.transpose(intervals)
best = w1 / (w1 + w2)
fig, (left, right) = plt.subplots(1, 2, figsize=(7, 3.2), sharex=True)
left.fill_between(shares, low, high, alpha=0.2, label=f"{100 * level:g}% interval")
left.plot(shares, (low + high) / 2, label="Median")
right.plot(shares, high - low, color="black")
for ax, ylabel in (left, "Mean μ"), (right, "Length of the interval"):
    ax.axvline(best, color="black", linestyle="--", linewidth=1, label="The paper's weight")
    ax.set(xlabel="The prior's share w", ylabel=ylabel)
fig.legend(*left.get_legend_handles_labels(), loc="outside upper center", ncols=3)
run.figure(fig, "weights", alt="The interval slides from data to prior, and is shortest at Bayes.")

equal = cd.combine([prior, data], weights=[1, 1])
excess = np.ptp(equal.interval(level)) / np.ptp(bayes.interval(level)) - 1
run.say(
    "At w = 0 we get the data's own interval, and at w = 1 the prior's. The shortest interval "
    f"comes from the paper's weights, for which w = {best:.3f}. Equal weights give an interval "
    f"that is {excess:z.1%} longer."
)
run.record(bayes_weight=best, excess_length=excess)
known = {"Prior": prior, "Data": data, "CD posterior": posterior, "Bayes": bayes}
run.record_table("known_sigma", summarise(known))

# %% [markdown]
# ## When σ is unknown
#
# So far we have only found a new road to an old answer. The gain comes with nuisance parameters.
# Suppose that $\sigma$ is unknown. The recipe needs one change: the data's CD is now Student's $t$,
# as in notebook 0. Its weight is one over the estimated standard error. We need no prior for
# $\sigma$.

# %%
student = cd.student_t(sample)
posterior_t = cd.combine([prior, student], weights=[1 / prior_sd, 1 / stats.sem(sample)])

# %% [markdown]
# Bayes' formula cannot start until $\sigma$ has a prior too. The conventional one is flat in
# $\log\sigma$. Its density is proportional to $1/\sigma$, and it is written $d\sigma/\sigma$. When
# $\sigma$ is integrated out, the posterior for $\mu$ is proportional to the prior's density times
# the density of Student's CD. We evaluate that product on a fine grid, and turn it into a
# distribution with `cd.histogram`.

# %%
edges = np.unique([np.linspace(*H.interval(0.999999), 4001) for H in (prior, posterior_t)])
edges = np.union1d(edges, np.linspace(*student.interval(0.999), 4001))
centres = (edges[1:] + edges[:-1]) / 2
t = stats.t(len(sample) - 1, estimate, stats.sem(sample))
log_product = stats.norm.logpdf(centres, prior_mean, prior_sd) + t.logpdf(centres)
bayes_t = cd.histogram(edges, np.exp(log_product - log_product.max()) * np.diff(edges))

# %% tags=["hide-input"]
# Table: the intervals when σ is unknown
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
# The CD posterior and the Bayes posterior now differ, though they come together as the sample
# grows.
#
# The table has two CD posteriors. The paper's weight is now estimated from the data, so it is not
# fixed beforehand, and in a very small sample the interval is a little too short. If you give
# `cd.combine` no weights, it widens the interval to make up for that.
# [Notebook 4](04_coverage_theorem.ipynb) measures the coverage of both.
#
# ## What we learnt
#
# A prior and a confidence distribution are both uniform at the true value, so they can be combined
# by adding their normal scores. For a normal mean with known $\sigma$, weights of one over the
# standard deviations give exactly the Bayes posterior. With a nuisance parameter, the same recipe
# still works, and asks for no further prior.

# %% [markdown]
# ## Things to try
#
# **1.** Set `prior_sd = 100.0`, a prior that says almost nothing. The default weights give back the
# data's interval. Do equal weights?
#
# <details><summary>Solution</summary>
#
# No. The prior's score is nearly 0 near the data, so it adds nothing to the sum. But we still
# divide the sum by $\sqrt 2$, and so the interval is $\sqrt 2$ times as long as the data's.
#
# ```python
# equal = cd.combine([prior, data], weights=[1, 1])
# lengths = [np.ptp(H.interval()) / np.ptp(data.interval()) for H in (posterior, equal)]
# assert np.allclose(lengths, [1, np.sqrt(2)], atol=0.01)
# ```
#
# </details>
#
# **2.** Set `prior_mean = -10.0`. With unknown $\sigma$, Bayes sides with the prior, while the CD
# posterior lies between the two sources. What has Bayes concluded about $\sigma$?
#
# <details><summary>Solution</summary>
#
# That it is about 12, nearly ten times the sample's standard deviation. If $\mu$ is near −10, all
# the observations are about 12 away from it, and only a huge $\sigma$ can explain that.
#
# ```python
# implied = np.sqrt(np.mean((np.array(sample) - bayes_t.median()) ** 2))
# assert bayes_t.median() < -9 < posterior_t.median() and round(implied) == 12
# ```
#
# </details>
#
# **3.** Find the CD posterior's standard deviation as a formula in the share $w$. Show that the
# paper's weights make it least.
#
# <details><summary>Solution</summary>
#
# The combined score is a straight line in $\mu$, and the standard deviation is one over its slope:
# $\sqrt{w^2 + (1 - w)^2}\big/\big(w/\tau + (1 - w)/s\big)$. By the Cauchy–Schwarz inequality, this
# is least when $w$ and $1 - w$ are proportional to $1/\tau$ and $1/s$.
#
# ```python
# sd = np.sqrt(shares**2 + (1 - shares) ** 2) / (shares / prior_sd + (1 - shares) / se)
# assert np.allclose(np.ptp(intervals, axis=1), 2 * stats.norm.ppf(0.975) * sd)
# assert abs(shares[sd.argmin()] - w1 / (w1 + w2)) < 0.01
# ```
#
# </details>
#
# **4.** Singh and Xie point out that a Bayes posterior is itself a CD. Draw many values of $\mu$
# from the prior, and an estimate for each. Is the posterior's distribution function uniform at the
# true value? Is it still uniform if $\mu$ is always the prior's mean?
#
# <details><summary>Solution</summary>
#
# It is uniform in the first case. Given the data, $\mu$ has the posterior distribution, and we are
# putting it into its own distribution function. In the second case it is not: the guarantee is an
# average over the prior.
#
# ```python
# rng = np.random.default_rng(1)
#
#
# def is_uniform(mu):
#     y = rng.normal(mu, se)
#     mean = (prior_mean / prior_sd**2 + y / se**2) / precision
#     return stats.kstest(stats.norm.cdf(mu, mean, precision**-0.5), "uniform").pvalue > 0.001
#
#
# assert is_uniform(rng.normal(prior_mean, prior_sd, 20_000))
# assert not is_uniform(np.full(20_000, prior_mean))
# ```
#
# </details>
