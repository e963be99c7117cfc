# %% [markdown]
# # Planning a trial that uses a prior
#
# [Notebook 3](03_expert_opinion_trial.ipynb) joined experts' opinion to a finished trial. Now the
# trial is still to be run, and the experts are hopeful. Using their opinion promises a smaller
# trial. **What does the trial gain from the prior, and what does it risk?**
#
# As before, patients respond with probability $p_1$ in the treated arm and $p_0$ in the control
# arm, and the improvement is $\delta = p_1 - p_0$. We shall call the trial a *success* if its
# interval for $\delta$ lies wholly above 0. A trial has only so many possible outcomes, so we can
# list them all, and find the chance of success with no simulation.

# %% tags=["parameters"]
# Each expert's 5%, 50% and 95% points for δ (the defaults are made up); needs len(opinions) >= 1
opinions = [
    [-0.01, 0.10, 0.21],
    [0.04, 0.15, 0.26],
    [0.08, 0.20, 0.33],
]  # needs all(len(q) == 3 and -1 < q[0] < q[1] < q[2] < 1 for q in opinions)

size = 60  # patients in each arm; needs 5 <= size <= 1000
control_rate = 0.35  # the p₀ that we expect; needs 0 < control_rate < 1
effect = 0.15  # a δ that we should hate to miss; needs 0 < effect < 1 - control_rate
target_power = 0.8  # the chance of success wanted at that δ; needs 0 < target_power < 1

# A result to analyse: the shares who respond in the treated and the control arm
result = [0.45, 0.35]  # needs len(result) == 2 and 0 <= min(result) <= max(result) <= 1
level = 0.95  # of the intervals; needs 0 < level < 1

# %% tags=["hide-input"]
# Setup
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy import stats

import compendium
import confdist as cd

run = compendium.start("planning_a_trial", globals())
blue, orange, green = compendium.COLORS[:3]
DELTA, tail = "Improvement δ", (1 - level) / 2

# %% [markdown]
# ## From each expert's three numbers to one prior
#
# Few people can draw their opinion as a histogram. It is easier to ask each expert for three
# numbers: a value that $\delta$ is as likely to be above as below, one that it has only a 5% chance
# to fall below, and one that it has only a 5% chance to exceed. `cd.from_quantiles` draws a smooth
# distribution through the three. Asking in this way is called *elicitation*.
#
# Next we need one prior for the whole panel. `cd.combine` would be wrong for this. It treats its
# sources as independent evidence, whereas experts have read the same papers. So we *pool* them,
# which means that we average their distribution functions. The pool is wide when they disagree.

# %%
panel = [cd.from_quantiles({0.05: low, 0.5: middle, 0.95: high}) for low, middle, high in opinions]
prior = cd.pool(panel)

# %% tags=["hide-input"]
# Figure: the experts and their pool
x = np.linspace(min(prior.ppf(0.001), -0.02), max(prior.ppf(0.999), 0.02), 300)
fig, ax = plt.subplots(figsize=(6, 3.2))
for place, H in enumerate(panel):
    ax.plot(x, H.pdf(x), color="0.6", linewidth=1.1, label="Each expert" * (place == 0))
ax.plot(x, prior.pdf(x), color=blue, linewidth=2.4, label="Their pool, the prior")
ax.axvline(0, color="black", linewidth=0.8)
ax.set(xlabel=DELTA, ylabel="Density", ylim=(0, None))
fig.legend(loc="outside upper center", ncols=2)
run.figure(fig, "prior", alt="Each expert's density, and their average.")
run.record(prior_mean=prior.mean(), prior_sd=prior.std())
run.say(
    f"The prior has the mean {prior.mean():z.2f} and the standard deviation {prior.std():.2f}. It "
    f"gives a probability of {prior.cdf(0):.1%} to the treatment being no better."
)

# %% [markdown]
# ## How a result will be analysed
#
# The trial's confidence distribution (CD) is normal about the difference of the two shares, as in
# notebook 3. We make one small change, due to Agresti and Caffo: add to each arm one patient who
# responds and one who does not. The standard error is then never 0, so every possible outcome has
# an answer.
#
# At each $\delta$, the prior has a normal score $z_1$ and the trial has a normal score $z_2$. The
# CD posterior's score is $(w_1 z_1 + w_2 z_2) / \sqrt{w_1^2 + w_2^2}$, where each weight is one
# over that source's standard deviation. [The coverage theorem](04_coverage_theorem.ipynb) needs
# weights that do not depend on the data. So the trial's weight uses the standard error that we
# *expect*, which we know before the trial starts. The argument `trust` scales the prior's weight: 1
# is the usual CD posterior, and 0 ignores the prior.


# %%
def estimate_and_se(treated, control, n):
    p1, p0 = (treated + 1) / (n + 2), (control + 1) / (n + 2)
    return p1 - p0, np.sqrt((p1 * (1 - p1) + p0 * (1 - p0)) / (n + 2))


def weights(n, trust):
    expected_se = np.sqrt(2 * control_rate * (1 - control_rate) / n)
    return trust / prior.std(), 1 / expected_se


# %% [markdown]
# Here is that analysis of one `result`. As in notebook 3, we also check whether the result
# conflicts with the prior.

# %%
counts = np.round(np.multiply(result, size)).astype(int)
trial = cd.normal(*estimate_and_se(*counts, size))
posterior = cd.combine([prior, trial], weights=weights(size, trust=1))

# %% tags=["hide-input"]
# Table: the result, without and with the prior
RULES = {"Trial alone": 0, "With the prior": 1}
analysis = pd.DataFrame(
    [[H.median(), *H.interval(level)] for H in (trial, posterior)],
    pd.Index(RULES, name="analysis"),
    ["median", "low", "high"],
)
run.record_table("result", analysis)
run.record(conflict=(p := posterior.conflict))
run.say(f"Suppose that {counts[0]} of {size} treated patients respond, and {counts[1]} controls.")
run.table(analysis.assign(success=np.where(analysis.low > 0, "yes", "no")), digits=3)
run.say(
    f"The test for conflict has p {f'= {p:.2g}' if p >= 1e-4 else '< 0.0001'}, so "
    + ("**the result contradicts the prior**." if p < 0.05 else "it raises no alarm.")
)

# %% [markdown]
# ## Every possible outcome
#
# With $n$ patients in each arm, an outcome is a pair of counts from 0 to $n$. We lay the pairs out
# as a square array, and compute the CD posterior's normal score for all of them at once. An
# interval lies wholly above $\delta$ when the score at $\delta$ is below the normal's lower
# critical value, which is $-1.96$ for a 95% interval.


# %%
def scores(delta, n, trust):
    """The normal score at δ. A row is a count of treated responders, and a column of controls."""
    k = np.arange(n + 1)
    estimate, se = estimate_and_se(k[:, None], k, n)
    w1, w2 = weights(n, trust)
    return (w1 * prior.score(delta) + w2 * (delta - estimate) / se) / np.hypot(w1, w2)


critical = stats.norm.ppf((1 + level) / 2)
by_hand = stats.norm.cdf(scores(0, size, trust=1)[counts[0], counts[1]])
run.compare({"probability that δ ≤ 0, for our result": (by_hand, posterior.cdf(0))})

# %% [markdown]
# At a given true $\delta$, the chance of an outcome is the product of two binomial probabilities.
# Adding these over the successful outcomes gives the chance of success. It has three uses:
#
# - At $\delta = 0$ it is the **type I error**: the chance of approving a useless treatment. For a
#   95% interval, the accepted value is 2.5%.
# - At $\delta$ = `effect` it is the **power**: the chance of finding an improvement that matters.
# - Averaged over the prior it is the **assurance**: the experts' own forecast of success.


# %%
def chance(outcomes, delta):
    """The total chance of the outcomes that are marked True, when the truth is δ."""
    n, p1 = len(outcomes) - 1, np.clip(control_rate + delta, 0, 1)
    k = np.arange(n + 1)
    return stats.binom.pmf(k, n, p1) @ outcomes @ stats.binom.pmf(k, n, control_rate)


def successes(n, trust):
    return scores(0, n, trust) < -critical


# To average over the prior: its quantiles at evenly spaced normal scores, with normal weights
z = np.linspace(-4, 4, 161)
deltas, masses = prior.ppf(stats.norm.cdf(z)), stats.norm.pdf(z) / stats.norm.pdf(z).sum()


def chances_of_success(n, trust):
    wins = successes(n, trust)
    assurance = masses @ [chance(wins, delta) for delta in deltas]
    return {"type I error": chance(wins, 0), "power": chance(wins, effect), "assurance": assurance}


# %% tags=["hide-input"]
# Table: the three chances, without and with the prior
design = pd.DataFrame([chances_of_success(size, t) for t in RULES.values()], analysis.index)
run.record_table("design", design)
run.table(100 * design.add_suffix(", %"), digits=1)
alone, joined = design.iloc[0], design.iloc[1]
run.say(
    f"With {size} patients an arm, the prior takes the power from {alone.power:.0%} to "
    f"{joined.power:.0%}. **It takes the type I error from {alone['type I error']:.1%} to "
    f"{joined['type I error']:.1%}**, where the level promises {100 * tail:.3g}%."
)
if (impossible := 1 - prior.cdf(1 - control_rate) + prior.cdf(-control_rate)) > 0.005:
    run.say(
        f"The prior puts {impossible:.0%} on treated rates below 0 or above 1, which are "
        "impossible. Averages over it count these as 0 or 1, and are off. Ask the experts again."
    )

# %% [markdown]
# ## But does the CD posterior not cover?
#
# It does, *on average over the prior*. That is a weaker promise than covering at every $\delta$.
# The CD posterior pulls each interval towards the experts' opinion. If the truth is lower than they
# think, the interval too often lies above it. If the truth is higher, it hardly ever does. The two
# balance only if $\delta$ really is drawn from the prior.
#
# So we find, at each true $\delta$, the chance that the interval lies wholly above it. At
# $\delta = 0$ this is the type I error again. The curves zigzag because counts are whole numbers.
# The lower panel shows the prior, by which the average weights each $\delta$.


# %%
def too_high(delta, trust):
    return chance(scores(delta, size, trust) < -critical, delta)


def too_low(delta, trust):
    return chance(scores(delta, size, trust) > critical, delta)


above = np.array([too_high(delta, trust=1) for delta in deltas])
below = np.array([too_low(delta, trust=1) for delta in deltas])

# %% tags=["hide-input"]
# Figure: the misses on one side, at each true δ
span = np.union1d(np.linspace(min(prior.ppf(0.01), -0.01), max(prior.ppf(0.99), 0.01), 80), 0)
span = span[(-control_rate <= span) & (span <= 1 - control_rate)]
fig, (ax, under) = plt.subplots(2, figsize=(6, 4.4), sharex=True, height_ratios=[3.5, 1])
for (name, trust), color in zip(RULES.items(), [orange, green], strict=True):
    ax.plot(span, [100 * too_high(delta, trust) for delta in span], color=color, label=name)
ax.axhline(100 * tail, color="black", linestyle=":", linewidth=1, label=f"{100 * tail:.3g}%")
mark = 0, 100 * joined["type I error"]
ax.plot(*mark, "o", color=green)
ax.annotate(f"Type I error, {mark[1]:.1f}%", mark, (8, 5), textcoords="offset points")
ax.set(ylabel="Intervals wholly above\nthe truth (%)", ylim=(0, None))
under.fill_between(span, prior.pdf(span), color=blue, alpha=0.4, linewidth=0)
under.set(xlabel="True improvement δ", ylabel="Prior", yticks=[], ylim=(0, None))
fig.legend(loc="outside upper center", ncols=3)
run.figure(fig, "errors", alt="With the prior, misses are common where δ is low, and rare above.")
run.record(average_miss={"above": masses @ above, "below": masses @ below})
run.say(
    f"Averaged over the prior, the interval lies above the truth {masses @ above:.1%} of the time, "
    f"and below it {masses @ below:.1%}. The theorem promises {100 * tail:.3g}% for each, if the "
    f"trial's CD is exact. **The same analysis has a type I error of {mark[1]:.1f}%.**"
)

# %% [markdown]
# ## How many patients?
#
# We raise the size of each arm until the power first reaches its target. The power zigzags too as
# it rises, so the answer is good only to a few patients. We try steps of 5 up to 300, and then
# steps of 50 up to 2,000.


# %%
def size_needed(trust):
    for n in [*range(5, 300, 5), *range(300, 2001, 50)]:
        if chance(successes(n, trust), effect) >= target_power:
            return n
    return np.nan


# %% tags=["hide-input"]
# Table: the size that each analysis needs, and its type I error at that size
sizes = [size_needed(trust) for trust in RULES.values()]
errors = [
    np.nan if np.isnan(n) else chance(successes(n, trust), 0)
    for n, trust in zip(sizes, RULES.values(), strict=True)
]
needed = pd.DataFrame({"size": sizes, "type I error": errors}, analysis.index)
run.record_table("needed", needed)
run.say(f"For a power of {100 * target_power:g}% at δ = {effect:g}:")
shown = {"patients an arm": needed["size"], "type I error, %": 100 * needed["type I error"]}
run.table(pd.DataFrame(shown), {"patients an arm": 0, "type I error, %": 1})
if needed["size"].isna().any():
    run.say("A dash means that 2,000 patients an arm are not enough.")

# %% [markdown]
# ## How much rests on the prior?
#
# We need not choose between all of the prior and none of it. Let `trust` run from 0 to 1, and watch
# the power and the type I error. We can ask the same of our one result. Its **tipping point** is
# the least trust at which the verdict differs from that of the trial alone. A reader who doubts the
# experts can then judge whether they deserve that much.

# %%
trusts = np.linspace(0, 1, 101)
verdicts = np.array([successes(size, trust)[counts[0], counts[1]] for trust in trusts])
tipping_point = next(iter(trusts[verdicts != verdicts[0]]), np.nan)

# %% tags=["hide-input"]
# Figure: power and type I error, against the trust in the prior
wins = (successes(size, trust) for trust in trusts)
power, false_alarm = 100 * np.transpose([[chance(w, effect), chance(w, 0)] for w in wins])
fig, ax = plt.subplots(figsize=(6, 3.6))
ax.plot(trusts, power, color=blue, label="Power")
ax.plot(trusts, false_alarm, "--", color=orange, label="Type I error")
ax.set(xlabel="Trust: the share of its usual weight that the prior gets", xlim=(0, 1))
ax.set(ylabel="Chance of success (%)", ylim=(0, None))
if not np.isnan(tipping_point):
    ax.axvline(tipping_point, color="black", linestyle=":", label="Tipping point")
fig.legend(loc="outside upper center", ncols=3)
run.figure(fig, "trust", alt="Power and type I error move together as the prior gains weight.")
run.record(tipping_point=tipping_point)
first, other = ("a success", "a failure") if verdicts[0] else ("a failure", "a success")
run.say(
    f"Our result is {first} at every trust from 0 to 1, so it has no tipping point."
    if np.isnan(tipping_point)
    else f"By itself our result is {first}. It becomes {other} when the prior gets "
    f"{tipping_point:.0%} of its usual weight."
)

# %% [markdown]
# The two curves move together, and the formula in `scores` shows why. At $\delta = 0$, the prior's
# score is the same number whatever the outcome. So the prior cannot help to tell a good treatment
# from a useless one. All that it does is to move the bar that the trial's own score must clear. A
# prior that is hopeful enough lowers the bar. A sceptical one raises it. So can one that is only
# mildly hopeful, since any weight on the prior also enlarges the divisor $\sqrt{w_1^2 + w_2^2}$.
#
# ## What we learnt
#
# - A prior that is hopeful enough gives more power, or a smaller trial, and it pays for that in
#   type I error.
# - The CD posterior covers on average over the prior. That is the right promise for someone who
#   believes the prior. It is little comfort to a regulator who asks what happens if the treatment
#   is useless.
# - So state the prior and its weight before the trial, with the type I error beside the power.
#   Afterwards, report the trial alone, the test for conflict and the tipping point.
#
# All of these chances assume that the control rate is `control_rate`. Try a few other values too.

# %% [markdown]
# ## Things to try
#
# **1.** Set `opinions = [[0.0184, 0.15, 0.2816]]`. These are the three points of a normal prior
# with the mean 0.15 and the standard deviation 0.08. What is the type I error?
#
# <details><summary>Solution</summary>
#
# About 19%, although the misses on that side average about 2.5% over the prior.
#
# ```python
# assert round(chance(successes(60, 1), 0), 2) == 0.19
# assert abs(masses @ above - 0.025) < 0.003
# ```
#
# </details>
#
# **2.** Set `opinions = [[-0.13, 0.0, 0.13]]`, a sceptic who expects no improvement. What happens
# to the type I error and to the power?
#
# <details><summary>Solution</summary>
#
# Both fall. The type I error is under 0.5%, and the power is under half that of the trial alone.
#
# ```python
# assert joined["type I error"] < 0.005 and joined.power < alone.power / 2
# ```
#
# </details>
#
# **3.** Could the test for conflict protect us? Among the false successes at $\delta = 0$, how many
# would it flag?
#
# <details><summary>Solution</summary>
#
# Almost none. A false success is a lucky result, and that is just what hopeful experts expect. The
# test catches the outcomes in which the treatment looks harmful, and those fail anyway.
#
# ```python
# wins, flagged = successes(size, 1), np.zeros((size + 1, size + 1), dtype=bool)
# for a, c in np.argwhere(wins):
#     if stats.binom.pmf([a, c], size, control_rate).prod() > 1e-4:
#         data = cd.normal(*estimate_and_se(a, c, size))
#         flagged[a, c] = cd.combine([prior, data]).conflict < 0.05
#     else:
#         flagged[a, c] = True  # too rare to matter, so give the test the benefit of the doubt
# assert chance(flagged, 0) < 0.03 * chance(wins, 0)
# ```
#
# </details>
#
# **4.** Ignore the prior, but lower the trial's own bar until its type I error is the same as with
# the prior. How much power does that give?
#
# <details><summary>Solution</summary>
#
# The same as the prior gave, to within a point. The gain came from the lower bar alone.
#
# ```python
# lenient = scores(0, size, 0) < stats.norm.ppf(joined["type I error"])
# assert abs(chance(lenient, effect) - joined.power) < 0.01
# ```
#
# </details>
