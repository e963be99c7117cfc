# %% [markdown]
# # Start here
#
# A 95% confidence interval gives two numbers. A reader who wants a 90% interval, or a p-value, has
# to go back to the data. Can we report one thing that holds the answer at every level?
#
# We can, and it is called a **confidence distribution**, or CD. This notebook builds one for the
# mean of a normal population, shows how to check it, and ends with a map of the course. You need a
# first course in statistical inference, and a little Python.
#
# Every notebook begins with a cell of parameters. If you are running it, you can change them and
# run all the cells again. Folded cells draw the figures and lay out the tables; you can skip them.

# %% tags=["parameters"]
true_mean = 10.0  # of the normal population
true_sd = 2.0  # of the normal population; needs true_sd > 0
sample_size = 5  # observations in each sample; needs sample_size >= 2
level = 0.95  # of the intervals; needs 0 < level < 1
replicates = 20000  # simulated samples; needs replicates >= 1
seed = 1  # of the simulation; needs seed >= 0

# %% tags=["hide-input"]
# Setup
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy import stats

import compendium
import confdist as cd

run = compendium.start("start_here", globals())
blue, orange = compendium.COLORS[:2]

# %% [markdown]
# ## Every interval in one function
#
# Take $n$ observations from a normal population with an unknown mean $\mu$. Let $\bar y$ be their
# mean and $s$ their standard deviation. The familiar $t$ interval rests on one fact: at the true
# $\mu$, the ratio $(\mu - \bar y)/(s/\sqrt n)$ has Student's distribution with $n - 1$ degrees of
# freedom. Write $T_{n-1}$ for that distribution function, hold the data fixed, and let $\mu$ vary:
#
# $$H(\mu) = T_{n-1}\left(\frac{\mu - \bar y}{s/\sqrt n}\right).$$
#
# This function rises from 0 to 1, so it is itself a distribution function, on the possible values
# of $\mu$. Its 2.5% and 97.5% quantiles are the ends of the 95% interval. Its 5% and 95% quantiles
# are the ends of the 90% interval, and so on for every level. We draw a sample and build $H$.

# %%
rng = np.random.default_rng(seed)
sample = rng.normal(true_mean, true_sd, sample_size)
standard_error = sample.std(ddof=1) / np.sqrt(sample_size)
t = stats.t(sample_size - 1, loc=sample.mean(), scale=standard_error)  # H is t.cdf

# %% tags=["hide-input"]
# Figure: from intervals to one function
fig, (left, right) = plt.subplots(1, 2, figsize=(7, 3.1), sharex=True)
x = np.linspace(*t.interval(max(0.99, (1 + level) / 2)), 401)
levels, ends = np.arange(0.1, 1, 0.1), np.array(t.interval(level))
left.hlines(levels, *t.interval(levels), linewidth=1.2)
left.plot(x, np.abs(2 * t.cdf(x) - 1), color="black", linewidth=1)
left.plot(ends, [level, level], "o-", color=orange)
right.plot(x, t.cdf(x), color="black")
right.hlines(t.cdf(ends), x[0], ends, color=orange, linestyle=":")
right.plot(ends, t.cdf(ends), "o", color=orange)
left.set(title="The t interval at every level", xlabel="Mean μ", ylabel="Level")
right.set(title="The same limits, as quantiles", xlabel="Mean μ", ylabel="H(μ)")
run.figure(fig, "intervals", alt="Stacked intervals, whose ends are the quantiles of one function.")

# %% [markdown]
# On the left, each horizontal line is a $t$ interval, drawn at the height of its level. The black
# line through their ends is called the *confidence curve*. On the right is $H$, which holds the
# same information. The orange dots mark the same interval in both panels.
#
# $H$ gives more than intervals. Its median is an estimate of $\mu$. Its height at any value $x$ is
# the p-value for testing $\mu \le x$ against $\mu > x$, because it is the chance of a $t$ statistic
# as large as ours when $\mu = x$. None of this makes $\mu$ random. It is $H$ that changes from
# sample to sample.
#
# The course has a Python library, imported as `cd`, in which `cd.student_t` builds this $H$. We
# will usually work a result out by hand first, and then compare it with the library's.

# %%
H = cd.student_t(sample)
test = stats.ttest_1samp(sample, true_mean, alternative="greater")
run.compare(
    {
        "estimate": (sample.mean(), H.median()),
        "interval": (t.interval(level), H.interval(level)),
        "p-value at the true mean": (test.pvalue, H.cdf(true_mean)),
    },
    digits=3,
)

# %% [markdown]
# ## What makes it a confidence distribution
#
# Any distribution function has quantiles. For them to be confidence limits, the true value must
# fall below the 10% quantile in 10% of samples, below the 90% quantile in 90% of samples, and so
# on. Now, the true value is below the $p$ quantile exactly when $H(\text{true value}) \le p$. So we
# need that event to have probability $p$, for every $p$. This is the definition of a CD:
#
# > **Over repeated samples, $H(\text{true value})$ is uniform between 0 and 1.**
#
# We can check it by simulation: draw many samples, and work out each one's $H$ at the true mean.
#
# For contrast we also try a shortcut. If the population's standard deviation $\sigma$ were known,
# $\Phi\big((\mu - \bar y)/(\sigma/\sqrt n)\big)$ would be a CD, where $\Phi$ is the standard normal
# distribution function. The shortcut uses that formula, with $s$ in place of $\sigma$.

# %%
samples = rng.normal(true_mean, true_sd, (replicates, sample_size))  # one sample in each row
ratios = (true_mean - samples.mean(axis=1)) / stats.sem(samples, axis=1)  # sem is s/√n
at_truth = {
    "Student's t": stats.t.cdf(ratios, sample_size - 1),
    "Normal, with s plugged in": stats.norm.cdf(ratios),
}

# %% tags=["hide-input"]
# Figure: H at the true mean, over all the samples
fig, axes = plt.subplots(1, 2, figsize=(7, 2.9), sharey=True)
for ax, name, color in zip(axes, at_truth, (blue, orange), strict=True):
    ax.hist(at_truth[name], bins=20, range=(0, 1), density=True, color=color, edgecolor="white")
    ax.axhline(1, color="black", linestyle="--", linewidth=1)
    ax.set(title=name, xlabel="H(true mean)")
axes[0].set_ylabel("Density over samples")
run.figure(fig, "uniformity", alt="Histograms of H at the true mean, beside the uniform density.")

# %% [markdown]
# The first histogram is flat, up to the noise of the simulation. In small samples the second has
# too much at both ends: the shortcut is too sure of itself, and too often puts the truth far out in
# a tail. Those are the samples whose intervals miss.
#
# The share of intervals that contain the true value is called their **coverage**. A method whose
# coverage equals its stated level is **calibrated**. Here we can also find each coverage from
# Student's distribution, as a check on the simulation. The *simulation error* is the standard error
# of a simulated coverage.

# %% tags=["hide-input"]
# Table: coverage, simulated and in theory
covered = (pd.DataFrame(at_truth) - 0.5).abs() <= level / 2
shortcut = 2 * stats.t.cdf(stats.norm.ppf((1 + level) / 2), sample_size - 1) - 1
coverage = pd.DataFrame({"simulated coverage": covered.mean(), "theory": [level, shortcut]})
coverage["simulation error"] = np.sqrt(coverage.theory * (1 - coverage.theory) / replicates)
run.table(coverage, digits=3)

coverage["simulated coverage_se"] = coverage["simulation error"]
run.record(interval=H.interval(level))
run.record_table("coverage", coverage.rename_axis("method"))

# %% [markdown]
# ## Other parameters
#
# We asked about $\mu$, so it is our **parameter of interest**. The unknown $\sigma$ had to be dealt
# with, though we did not ask about it. It is a **nuisance parameter**. A CD is always for one
# parameter of interest, however many nuisance parameters there are.
#
# Singh and Xie, whose paper we study first, give more examples in their Section 2. Suppose that we
# observe normal pairs $(x, y)$. The model has five parameters: two means, two variances and a
# correlation. Any one number made from these can be the parameter of interest.
#
# - **The slope of the regression of $y$ on $x$** has a $t$ interval, and so an exact CD.
# - **The correlation** has an approximate CD, because the inverse hyperbolic tangent of the sample
#   correlation is nearly normal, with standard error $1/\sqrt{n - 3}$. We build a normal CD on that
#   scale, and map its quantiles back with $\tanh$.
# - **The larger of the two means**, and **the largest eigenvalue** of the covariance matrix, have
#   no such simple formula. For them we use the *bootstrap*: draw $n$ pairs from our own sample,
#   with replacement, compute the estimate again, and repeat many times. The scatter of these
#   estimates imitates the scatter over real samples, and gives an approximate CD.

# %%
pairs = rng.multivariate_normal([0, 1], [[1, 0.6], [0.6, 1]], 50, method="cholesky")
line = stats.linregress(*pairs.T)


def larger_mean(rows):
    return rows.mean(axis=0).max()


def largest_eigenvalue(rows):
    return np.linalg.eigvalsh(np.cov(rows.T)).max()


examples = {
    "Slope": cd.student_t(estimate=line.slope, se=line.stderr, df=50 - 2),
    "Correlation": cd.normal(np.arctanh(line.rvalue), 1 / np.sqrt(50 - 3)).transform(np.tanh),
    "Larger mean": cd.bootstrap(pairs, larger_mean, replicates=999),
    "Largest eigenvalue": cd.bootstrap(pairs, largest_eigenvalue, replicates=999),
}

# %% tags=["hide-input"]
# Table: each parameter's estimate and interval
rows = {name: [CD.median(), *CD.interval(level)] for name, CD in examples.items()}
others = pd.DataFrame(rows, index=["median", "low", "high"]).T
others.insert(0, "true value", [0.6, 0.6, 1.0, 1.6])
run.say(f"From these 50 pairs, the medians and the {100 * level:g}% intervals are:")
run.table(others, digits=2)

# %% [markdown]
# An approximate CD is one for which $H(\text{true value})$ gets closer to uniform as the sample
# grows. In a small sample it may be far from uniform, as our shortcut can be.
#
# ## What we learnt
#
# A confidence distribution holds an estimate, every interval and every p-value for one parameter.
# It is right if its height at the true value is uniform over repeated samples, and a simulation can
# check that. The rest of the course takes up two questions, each from one published work.
#
# - **How can prior knowledge be added to a CD?** Singh and Xie (2012), *CD posterior: combining
#   prior and data through confidence distributions*, need a prior for the parameter of interest
#   only. They call their result the CD posterior.
# - **How can we get an accurate CD when there is no exact one?** Reid (2008), *Applied asymptotics:
#   Bayesian and frequentist inference*, corrects the usual large-sample approximation to the
#   likelihood ratio test. The corrected statistic is called $r^*$, read "r star".
#
# ## The map
#
# Read the notebooks in the order of their numbers. Each assumes only the earlier ones, and you need
# not have read either work.
#
# | Notebook | Its question |
# |---|---|
# | **Part 1. Singh and Xie** | |
# | 0. Start here | What is a confidence distribution? |
# | [1. A normal mean](01_normal_mean.ipynb) | How is a prior combined with a CD? |
# | [2. The signed-rank test](02_laplace_signed_rank.ipynb) | Can we do so with no likelihood? |
# | [3. Expert opinion](03_expert_opinion_trial.ipynb) | How do experts' views join a trial? |
# | [4. The coverage theorem](04_coverage_theorem.ipynb) | Why do the intervals cover? |
# | [5. Robustness](05_robustness.ipynb) | What if the prior is a little wrong? |
# | [6. Several parameters](06_several_parameters.ipynb) | What if we ask about two at once? |
# | **Part 2. Reid** | |
# | [7. r* with one parameter](07_rstar_one_parameter.ipynb) | How is a rough p-value corrected? |
# | [8. The normal circle](08_normal_circle.ipynb) | How far off can a flat prior be? |
# | [9. Logistic regression](09_logistic_regression.ipynb) | How often does each interval miss? |
# | [10. Counting](10_poisson_counting.ipynb) | What harm do many flat priors do? |
# | [11. Priors](11_prior_sensitivity.ipynb) | Which priors give confidence limits? |
# | **Part 3. The two together** | |
# | [12. A third-order posterior](12_third_order_posterior.ipynb) | How is a prior added to r*? |
# | **Part 4. With the toolkit** | |
# | [13. Your own data](13_your_own_data.ipynb) | How do I analyse my file? |
# | [14. Your own model](14_your_own_model.ipynb) | How do I use a model that is not built in? |
# | [15. Planning a trial](15_planning_a_trial.ipynb) | What does a prior gain, and risk? |
# | [16. Meta-analysis](16_meta_analysis.ipynb) | How do I pool a few studies, or rare events? |
# | [17. Small samples](17_small_samples.ipynb) | How often do the intervals really miss? |
#
# Parts 1 to 3 build each method from its formula. Part 4 uses the *toolkit*, the library's
# ready-made models for your own work.

# %% [markdown]
# ## Things to try
#
# **1.** Set `sample_size = 2`. How often does the shortcut's 95% interval cover? How large must the
# sample be for it to reach 94%?
#
# <details><summary>Solution</summary>
#
# It covers 70% of the time, and needs 30 observations to reach 94%.
#
# ```python
# sizes = np.arange(2, 100)
# covers = 2 * stats.t.cdf(stats.norm.ppf(0.975), sizes - 1) - 1
# assert round(covers[0], 2) == 0.70 and sizes[covers >= 0.94][0] == 30
# ```
#
# </details>
#
# **2.** Build a CD for $\sigma$, from the fact that $(n - 1)s^2/\sigma^2$ is $\chi^2$ with $n - 1$
# degrees of freedom. Check on `samples` that it is uniform at the true value.
#
# <details><summary>Solution</summary>
#
# The ratio falls as $\sigma$ grows. $H$ must rise, so it is the ratio's *upper* tail probability.
#
# ```python
# ratio = (sample_size - 1) * samples.var(axis=1, ddof=1) / true_sd**2
# u = stats.chi2.sf(ratio, sample_size - 1)
# plt.hist(u, bins=20)
# assert stats.kstest(u, "uniform").pvalue > 0.001
# ```
#
# </details>
#
# **3.** Draw the samples from an exponential population. On which side does the 95% $t$ interval
# fail?
#
# <details><summary>Solution</summary>
#
# It lies wholly below the truth about 11% of the time, and hardly ever above. A sample with no
# large value has both a low mean and a small $s$.
#
# ```python
# y = rng.exponential(1, (replicates, sample_size))
# u = stats.t.cdf((1 - y.mean(axis=1)) / stats.sem(y, axis=1), sample_size - 1)
# assert 0.09 < np.mean(u > 0.975) < 0.13 and np.mean(u < 0.025) < 0.01
# ```
#
# </details>
