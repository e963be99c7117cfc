# %% [markdown]
# # Small samples: does 95% mean 95%?
#
# A 95% interval can miss in two ways. It should lie wholly to the left of the truth 2.5% of the
# time, and wholly to the right as often. We call these two shares its *tail errors*. Theory says
# that those of $r^*$ approach 2.5% quickly as the sample grows. It says nothing about ten patients,
# three studies or a single event. **How often do the intervals really miss in such small studies,
# and what should we use when $r^*$ fails?**
#
# We first build two alternatives to $r^*$ by hand. Then we count every method's misses in 90 small
# studies, a collection that we call the *atlas*.

# %% tags=["parameters"]
n = 20  # patients an arm in the two worked examples; needs 6 <= n <= 100
level = 0.95  # of the intervals; needs 0 < level < 1

only = ""  # rerun only the designs with these words in their name, class or theme
replicates = 3000  # simulated data sets for each design that is quick; needs replicates >= 100
# The same for a model of cd.fit, with a fifth as many for the slowest designs; sets the replicates
custom_replicates = 1000  # needs custom_replicates >= 100
samples = 0  # data sets a design on which to compare two intervals' lengths; needs samples >= 0
seed = 14  # for all simulations; needs seed >= 0

# %% tags=["hide-input"]
# Setup
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy import optimize, special, stats

import compendium
import confdist as cd

run = compendium.start("small_samples", globals())
import atlas  # atlas.py, beside this notebook

blue, orange = compendium.COLORS[:2]
tail = (1 - level) / 2

# %% [markdown]
# ## An exact answer: add up the outcomes
#
# Suppose that none of $n$ patients has a side effect. The estimate of its risk $p$ is 0, on the
# bound of what is possible. The standard error is 0 too, so Wald's interval is useless, and $r^*$
# does not exist.
#
# But we know the exact distribution of the count $K$: it is binomial. The chance of a count larger
# than the $k$ that we saw rises with $p$, and so it can serve as a confidence distribution. What of
# the chance of exactly $k$? The *mid-p* rule gives half of it to each side:
#
# $$H(p) = \Pr\nolimits_p(K > k) + \tfrac12 \Pr\nolimits_p(K = k).$$
#
# The upper end of a 95% interval is the $p$ at which $H$ reaches 0.975.


# %%
def mid_p(k, p):
    return stats.binom.sf(k, n, p) + stats.binom.pmf(k, n, p) / 2


upper = optimize.brentq(lambda p: mid_p(0, p) - (1 - tail), 0, 1)
run.compare({"upper limit, with no events": (upper, cd.proportion(0, n).interval(level).high)})

# %% [markdown]
# How often does this interval miss? It lies to the left of the truth exactly when $H$ at the truth
# is above 0.975. So we list the counts from 0 to $n$, and add up the chances of those for which
# that happens. For comparison we do the same for the likelihood root $r$, whose $H$ is $\Phi(-r)$.


# %%
def loglik(k, p):
    return special.xlogy(k, p) + special.xlog1py(n - k, -p)  # k log p + (n − k) log(1 − p)


def by_r(k, p):
    r = np.sign(k / n - p) * np.sqrt(2 * abs(loglik(k, k / n) - loglik(k, p)))
    return stats.norm.cdf(-r)


def left_misses(H, p):
    k = np.arange(n + 1)
    return stats.binom.pmf(k, n, p) @ (H(k, p) > 1 - tail)


# %% tags=["hide-input"]
# Figure: the misses on the left, at every true risk
risks = np.linspace(0.001, 0.999, 700)
teeth = pd.DataFrame(
    {"r": [left_misses(by_r, p) for p in risks], "mid-p": [left_misses(mid_p, p) for p in risks]}
)
fig, ax = plt.subplots(figsize=(6, 3.2))
for name, color in ("r", orange), ("mid-p", blue):
    ax.plot(risks, 100 * teeth[name], color=color, linewidth=1.3, label=name)
ax.axhline(100 * tail, color="black", linestyle=":", linewidth=1, label=f"{100 * tail:.3g}%")
ax.set(xlabel="True risk p", ylabel="Misses on the left (%)", xlim=(0, 1), ylim=(0, None))
fig.legend(loc="outside upper center", ncols=3)
run.figure(fig, "teeth", alt="Tail errors for one proportion rise and fall like a saw.")
run.record(upper_limit=upper, worst_tail=teeth.max())
run.say(
    f"With {n} patients, r misses up to {teeth['r'].max():.1%} of the time on this side, and mid-p "
    f"up to {teeth['mid-p'].max():.1%}."
)

# %% [markdown]
# Both curves look like a saw. Each time the true risk passes the upper limit of one more count,
# that count's whole chance is added to the misses at once. No interval computed from a count can
# avoid these jumps. We can ask only that the peaks be low, and the average about right.
#
# ## A simulated answer: find out how $r$ behaves
#
# With a nuisance parameter there is seldom an exact answer. Take two arms of $n$ patients, with no
# events in the first and 4 in the second, and let the interest be the difference of their risks,
# $\psi = p_1 - p_2$. Again $r^*$ does not exist. But $r$ does. Its only fault is that it is not
# close to normal. So we find its distribution, instead of assuming it. For any one $\psi$:
#
# 1. Fit the model with the difference held at $\psi$.
# 2. Draw many data sets from that fit, and compute $r$ at $\psi$ for each.
# 3. Take as $H(\psi)$ the share of them whose $r$ is above ours, counting ties as half.
#
# This is called the *parametric bootstrap*. Here there are so few possible data sets that we can
# list them all with their chances, in place of drawing them. We try $\psi = -0.05$.

# %%
psi, counts = -0.05, np.arange(n + 1)
first, second = np.meshgrid(counts, counts, indexing="ij")  # every pair of counts

# Fit each pair with the difference held at ψ, by trying a grid of values for p₁.
p1 = np.linspace(0, 1 + psi, 2001)
held = loglik(first[..., None], p1) + loglik(second[..., None], (p1 - psi).clip(0, 1))
drop = loglik(first, first / n) + loglik(second, second / n) - held.max(axis=2)
r = np.sign((first - second) / n - psi) * np.sqrt(2 * drop.clip(0))
r = r.round(6)  # so that rounding cannot break a tie

# Our own counts are (0, 4). Their fit gives each pair its chance.
ours, fitted = r[0, 4], p1[held[0, 4].argmax()]
chance = stats.binom.pmf(first, n, fitted) * stats.binom.pmf(second, n, fitted - psi)
share = chance[r > ours].sum() + chance[r == ours].sum() / 2

H = cd.two_binomials(0, n, 4, n).confidence("difference", "simulated")
run.compare({"H(−0.05)": (share, H.cdf(psi))}, digits=3, tolerance=0.01)

# %% [markdown]
# The library repeats this at several values of $\psi$, and draws a smooth curve through them, so
# the two numbers can differ slightly. The figure shows why the effort is needed: the true
# distribution of $r$ is a staircase, which can stand well away from the normal curve. Our $r$ falls
# on one of its steps, and $1 - H(\psi)$ is the average of the chances at the foot and the top of
# that step.

# %% tags=["hide-input"]
# Figure: the distribution of r, beside the normal
values = np.linspace(-4, 3, 1400)
fig, ax = plt.subplots(figsize=(6, 3.2))
ax.plot(values, stats.norm.cdf(values), "--", color=orange, label="Normal")
ax.plot(values, [chance[r <= v].sum() for v in values], color=blue, label="True")
ax.axvline(ours, color="black", linestyle=":", linewidth=1, label="Our r")
ax.set(xlabel="r", ylabel="Chance of an r this low\n(log scale)", yscale="log")
ax.set(ylim=(1e-4, 1.2), xlim=(-4, 3))
ax.yaxis.set_major_formatter("{x:g}")
fig.legend(loc="outside upper center", ncols=3)
run.figure(fig, "simulated", alt="The distribution of r is a staircase about the normal curve.")

# %% [markdown]
# ## Ninety small studies
#
# We now have three ways to get a confidence distribution, and the library's **default** chooses
# among them for each data set. It is exact in the textbook cases, such as a proportion or a normal
# regression. Elsewhere it is $r^*$, if that exists and corrects $r$ only modestly, since a large
# correction is a sign that the approximation is strained. Failing that, it is exact if it can be,
# and otherwise simulated.
#
# To test it, we use the 90 *designs* in [`data/atlas.csv`](../data/README.md). A design is a model,
# a sample size, true values and an interest. They include regressions, lifetimes, 2 × 2 tables and
# meta-analyses. All are made up, many to be hard, and no part of the default was tuned on the last
# ten. In each, we list the possible data sets if they are few, and otherwise simulate.
#
# The default's rivals are Wald's interval, $r$, $r^*$ used always, and the **usual remedy**. That
# is what a careful statistician would use for the model, where there is such a thing: an exact
# test, Firth's penalised likelihood for a logistic regression, or Hartung and Knapp's interval for
# a meta-analysis. (Firth's penalty pulls the estimates towards 0, and keeps them finite.)
#
# The count takes several minutes, so we read the stored results of a long run, at the 95% level. In
# the figure, each dot is one tail error of one design, counted among the data sets on which the
# method gives an answer. A perfect method would put every dot on the black line. Note the break in
# the axis, after which the scale is logarithmic.

# %%
designs = atlas.read_designs(run.input("data/atlas.csv"))
long = atlas.read_results(run.input("data/atlas_long.csv"))

# %% tags=["hide-input"]
# Figure: every tail error in the long run
NAMES = {"wald": "Wald", "r": "r", "rstar": "r*", "remedy": "Usual remedy", "default": "Default"}
BREAK = 10  # the percentage at which the scale changes


def tails(errors, method):
    return errors.reindex(columns=[f"{method} left", f"{method} right"])


def picture(errors):
    fig, (near, far) = plt.subplots(1, 2, figsize=(5, 5), sharey=True, width_ratios=[2, 1])
    in_pairs = designs.model[errors.index].str.endswith("_pairs")
    groups = [
        (~in_pairs, blue, "o", "Most designs"),
        (in_pairs, orange, "^", "A parameter per pair"),
    ]
    for place, (method, name) in enumerate(NAMES.items()):
        for chosen, color, marker, label in groups:
            x = tails(errors[chosen], method).dropna().to_numpy().ravel()
            y = place + 0.42 * ((np.arange(len(x)) * 0.618) % 1)  # spread out, so that few overlap
            style = {"color": color, "marker": marker, "linewidths": 0, "clip_on": False}
            near.scatter(x[x <= BREAK], y[x <= BREAK], 20, alpha=0.7, **style)
            far.scatter(x[x > BREAK], y[x > BREAK], 20, alpha=0.7, **style)
            far.scatter([], [], 60, label=label * (place == 0), **style)
        if not np.isnan(worst := tails(errors, method).max(axis=None)):
            far.text(100, place - 0.12, f"worst {worst:.1f}%", ha="right", fontsize=12)
        box = {"facecolor": "white", "edgecolor": "none", "pad": 1}
        near.text(0, place - 0.14, name, fontsize=13, fontweight="bold", bbox=box)
    nominal = errors["nominal"].iloc[0]
    near.axvline(nominal, color="black", linewidth=1, zorder=0)
    near.text(nominal, -0.55, f"Promised: {nominal:.3g}%", ha="center", fontsize=12)
    near.set(xlim=(-0.2, BREAK), ylim=(4.6, -0.5), yticks=[], xlabel="linear scale")
    near.set_xticks([0, 2.5, 5, 7.5, 10], ["0", "2.5", "5", "7.5", "10"])
    far.set(xscale="log", xlim=(BREAK, 100), xlabel="log scale", facecolor="0.95")
    far.set_xticks([20, 50, 100], ["20", "50", "100"])
    far.minorticks_off()
    for ax, end in (near, 1), (far, 0):
        ax.spines["left"].set_visible(False)
        ax.tick_params(labelsize=12, pad=5)
        slash = {"marker": [(-1, -2), (1, 2)], "markersize": 9, "color": "black", "clip_on": False}
        ax.plot(end, 0, transform=ax.transAxes, **slash)
    fig.supxlabel("Intervals that miss on one side (%)", fontsize=13)
    fig.legend(loc="outside upper center", ncols=2, handletextpad=0, columnspacing=1, fontsize=12)
    return fig


alt = "Tail errors of five 95% intervals in 90 designs. Only the default's are all under 4%."
run.figure(picture(long), "tail_errors", alt=alt)

over = {m: int((tails(long, m).max(axis=1) > 4).sum()) for m in NAMES}
run.say(
    f"A tail error passes 4% in {over['wald']} designs for Wald's method, {over['r']} for r, and "
    f"{over['rstar']} for r\\*. It does so in {over['remedy']} of the "
    f"{long['remedy left'].count()} that have a usual remedy, and in {over['default']} for the "
    "default."
)

# %% [markdown]
# ## Where the worst errors come from
#
# The table has the worst designs for Wald's method, $r$ and $r^*$, and the worst logistic
# regression. It gives each method's larger tail error, counted among the data sets on which that
# method exists. The last column says how often $r^*$ does not.

# %% tags=["hide-input"]
# Table: the designs with the worst errors
larger = pd.DataFrame({NAMES[m]: tails(long, m).max(axis=1) for m in NAMES if m != "remedy"})
hardest = [*larger["Wald"].nlargest(3).index, larger["r"].idxmax(), larger["r*"].idxmax()]
hardest += [larger["r"][designs.model == "binomial"].idxmax()]
shown = larger.assign(**{"no r*": long["rstar fails"]}).loc[list(dict.fromkeys(hardest))]
run.table(shown.add_suffix(", %"), digits=1)

# %% [markdown]
# These designs show four causes of large errors.
#
# - **A parameter for every pair.** These designs fit a separate intercept to each pair of
#   observations. (In a *discordant* pair, one response is a yes and the other a no.) Every
#   intercept is estimated from just two values, which biases the estimate of the interest. More
#   pairs shorten the interval but leave the bias, so in the end it nearly always misses. The errors
#   near 100% all arise in this way. An experienced analyst would never fit such a model by plain
#   maximum likelihood, so do not take them as typical of Wald's method or of $r$.
# - **Rare events in many trials.** Here Wald's method adds ½ to empty cells. As
#   [notebook 16](16_meta_analysis.ipynb) showed, that is another bias that more data do not remove.
# - **A true value on a bound.** When the variance $\tau^2$ between studies is really 0, it is
#   usually estimated as 0, and $r^*$ does not exist. The data sets on which it does exist are those
#   that overestimate $\tau^2$, so its error among them is huge.
# - **Separation.** In a logistic regression (*logit*) with ten responses and a strong effect, a
#   line often separates the yeses from the noes perfectly. The estimate is then infinite, and $r$
#   is far from normal.
#
# The many smaller errors of Wald's method and $r$ have ordinary causes. A spread that is estimated
# from few observations makes the interval too short on both sides, and a skewed likelihood moves
# misses from one side to the other. Those are the errors that $r^*$ repairs.
#
# ## Is the default good enough?
#
# We hold it to a target that depends on the kind of design, since counts must zigzag, and a truth
# on a bound can be missed from one side only. The table gives its least, mean and greatest tail
# error in each class, and the number of tails outside the target.

# %% tags=["hide-input"]
# Table: each class against its target
CLASSES = {"regular": "Continuous", "bound": "Bounds, or many parameters", "discrete": "Counts"}


def verdict(errors):
    rows, nominal, table = atlas.judge(errors, designs), errors["nominal"].iloc[0], {}
    for name, group in rows.groupby("class", sort=False):
        table[CLASSES[name]] = {
            "designs": len(group) // 2,
            "target, %": " to ".join(f"{nominal * times:.2g}" for times in atlas.TARGETS[name]),
            **group["tail"].agg(["min", "mean", "max"]),
            "outside": int(group["over"].sum()),
        }
    run.table(pd.DataFrame.from_dict(table, orient="index"), digits=1)
    return rows


judged = verdict(long)

# %% [markdown]
# No tail is outside its target, and the default always gave an answer. Some tails are near 0. A
# count may be too small ever to be extreme on one side. And with two studies that hardly differ,
# the default is far too cautious, because two numbers cannot rule out a large $\tau^2$.
#
# Longer intervals are a cheap way to miss less often. So there is a second target: where $r^*$ was
# already accurate, the default's intervals should be at most 2% longer than those of $r^*$.

# %% tags=["hide-input"]
# The lengths, where r* was accurate
is_near = (tails(long, "rstar").sub(long["nominal"], axis=0).abs() <= 0.5).all(axis=1)
accurate = long[is_near & (long["rstar fails"] < 1)]
longer = accurate.loc[accurate["growth"] > 2, ["growth"]]
run.say(
    f"Both tails of r\\* were within half a point of 2.5% in {len(accurate)} designs. "
    f"**The default misses the target for length in {len(longer)} of them.** Mostly it prefers an "
    "exact answer there, such as Student's t interval, which is a little longer. An entry of `inf` "
    "means that it left an end open where r\\* gave a limit."
)
run.table(longer.set_axis(["longer by, %"], axis=1), digits=1)

# %% [markdown]
# ## Count them yourself
#
# The code that builds each design and counts its misses is in `atlas.py`, beside this notebook.
# Here is a short run of it, made now. It has a tenth as many data sets as the long run, unless you
# change the parameters, and the extra noise can put some tails outside their targets.

# %%
plan = atlas.Plan(level, replicates, custom_replicates, samples, seed)
errors = atlas.survey(atlas.read_designs(run.input("data/atlas.csv"), only), plan)
rerun = verdict(errors)

# %% tags=["hide-input"]
# Whether chance explains the tails that are outside their targets
run.record_table("tail_errors", errors)
run.say(f"Tails outside their target by more than two simulation errors: {rerun['miss'].sum()}.")
if rerun["miss"].any():
    run.table(rerun.loc[rerun["miss"], ["side", "tail", "se"]], digits=2)
if not run.at_defaults:
    run.figure(picture(errors), "this_run", alt="The tail errors of five intervals in this run.")

# %% [markdown]
# ## What we learnt
#
# - In small studies, Wald's interval and $r$ often miss twice as often as they promise on one side,
#   and sometimes far more.
# - $r^*$ repairs most of that. It does not exist on a bound or under separation, and it falls short
#   when there are very many nuisance parameters.
# - An exact or a simulated distribution can take over there. Choosing among the three kept every
#   tail error of the long run under 4%.
#
# Ninety designs are not a guarantee. Outside the atlas, a tail error of the default has reached
# about 4% in meta-analysis and 5% for counts. So check your own study with `fit.coverage`, as
# [notebook 13](13_your_own_data.ipynb) does.
#
# ## For reference: every design
#
# Each pair is the percentage of misses on the left and on the right, in the long run. *No r\** is
# the percentage of data sets on which $r^*$ does not exist. *Longer* is the percentage by which the
# default's intervals exceed those of $r^*$, on the log scale for a ratio. It is rough, as it rests
# on at most 15 data sets where the two differ. The header of `studies/atlas.yml` says how to renew
# the long run.

# %% tags=["hide-input"]
# Table: all of the long run
for name, label in CLASSES.items():
    part = long[designs["class"] == name]
    pairs = {NAMES[m]: tails(part, m).map("{:.1f}".format).agg("/".join, axis=1) for m in NAMES}
    table = pd.DataFrame(pairs).replace("nan/nan", "–")
    table = table.assign(**{"No r*": part["rstar fails"], "Longer": part["growth"]})
    run.table(table.rename_axis(label), digits=0)

# %% [markdown]
# ## Things to try
#
# **1.** Clopper and Pearson's interval gives the whole chance of the observed count to each side,
# where mid-p gives half. What does that do to the saw?
#
# <details><summary>Solution</summary>
#
# No peak passes 2.5%, but the average falls to about half of that, so the intervals are longer than
# they need be. In the library this is `continuity=True`.
#
# ```python
# def whole(k, p):
#     return stats.binom.sf(k, n, p)
#
# misses = np.array([left_misses(whole, p) for p in risks])
# assert misses.max() <= 0.025 and 0.008 < misses.mean() < 0.016
# ```
#
# </details>
#
# **2.** Set `level = 0.99` and `only = "strong effects"`. Does the default hold further out in the
# tails?
#
# <details><summary>Solution</summary>
#
# Roughly. Each tail should now be 0.5%. The default's stay under about 1%, and $r$ still misses
# several times as often.
#
# ```python
# assert tails(errors, "default").max(axis=None) < 1.1
# assert tails(errors, "r").max(axis=None) > 3
# ```
#
# </details>
#
# **3.** In the atlas, Hartung and Knapp's interval misses up to twice as often as it should with
# three studies, whose standard errors run from 0.1 to 0.4. Make a design of your own, with equal
# standard errors. Is the interval still wrong?
#
# <details><summary>Solution</summary>
#
# No. It is then Student's $t$ interval, which is exact. Its fault is to treat the studies'
# estimated weights as known, and equal weights need no estimating.
#
# ```python
# equal = cd.meta([0.1, -0.3, 0.5], se=[0.25, 0.25, 0.25])
# found = equal.coverage("mean", "hartung_knapp", 20000, at={"mean": 0, "tau2": 0.1})
# assert np.allclose(found[["left", "right"]], 0.025, atol=0.004)
# ```
#
# </details>
