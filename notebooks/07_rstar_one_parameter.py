# %% [markdown]
# # r* with one parameter: two rough answers make an accurate one
#
# The earlier notebooks began with a confidence distribution that somebody had already worked out,
# such as Student's. Most models have none. All that we have is a likelihood, and the two textbook
# ways to get a p-value from it are meant for large samples. **Can a likelihood give an accurate
# p-value from a handful of observations?**
#
# It can. A short formula, called $r^*$, joins the two textbook answers into one that is far better
# than either. Reid's (2008) slides start from that formula, and the next notebooks follow them.
# Here we derive it, in a problem so simple that we know the exact answer.

# %% tags=["hide-input"]
# Imports
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy import optimize, stats

import compendium
import confdist as cd

# %% tags=["parameters"]
lifetimes = [0.6, 1.9, 3.5]  # made up; exponential, with an unknown rate; needs min(lifetimes) > 0
# needs rate > 0 and abs(rate * sum(lifetimes) / len(lifetimes) - 1) >= 0.001
rate = 1.2  # the rate to test, away from its estimate, where r* is 0/0
# In the plot of errors; needs 1 <= min(sample_sizes) < max(sample_sizes) <= 100_000
sample_sizes = [2, 4, 8, 16, 32, 64, 128, 256]
observation = 1.32  # Brazzale's single Cauchy observation; needs abs(observation) >= 0.01
level = 0.95  # of the intervals; needs 0.5 <= level <= 0.9999

# %% tags=["hide-input"]
# Setup
run = compendium.start("rstar_one_parameter", globals())

BLUE, RED, GREEN, PINK = compendium.COLORS[:4]
Phi, tail = stats.norm.cdf, (1 - level) / 2

# %% [markdown]
# ## Two rough answers
#
# We watch $n$ components until they fail. Their lifetimes are exponential, with an unknown failure
# rate $\theta$, and they add up to $t$. The log-likelihood is
#
# $$\ell(\theta) = n\log\theta - \theta t.$$
#
# Its slope, $\ell'(\theta) = n/\theta - t$, is called the *score*. (This is not the normal score,
# $\Phi^{-1}(H)$, of the earlier notebooks.) The score is 0 at the peak, which is the maximum
# likelihood estimate $\hat\theta = n/t$. The curvature at the peak,
# $j = -\ell''(\hat\theta) = n/\hat\theta^2$, is the *observed information*. A sharp peak means a
# precise estimate, and the usual standard error is $1/\sqrt j$.
#
# To test a value $\theta$, we ask how far it is from the peak. The *Wald statistic* $q$ measures
# across: it is the gap between $\theta$ and the estimate, in standard errors. The *likelihood root*
# $r$ measures down: it says how far the log-likelihood has fallen.
#
# $$q = (\hat\theta - \theta)\sqrt j, \qquad
# r = \operatorname{sign}(\hat\theta - \theta)\sqrt{2\{\ell(\hat\theta) - \ell(\theta)\}}.$$
#
# If the log-likelihood were a parabola, the two would be equal. The figure shows that it is not.

# %%
n, total = len(lifetimes), sum(lifetimes)


def roots(theta, n=n, total=total):
    estimate = n / total
    fall = n * np.log(estimate / theta) - (estimate - theta) * total
    q = (estimate - theta) * np.sqrt(n) / estimate
    return q, np.sign(q) * np.sqrt(2 * fall)


q, r = roots(rate)

# %% tags=["hide-input"]
# Figure: q and r on the log-likelihood
estimate, se = n / total, np.sqrt(n) / total
reach = 1.2 * max(abs(q), abs(r), 1.5) * se
grid = np.linspace(max(estimate - reach, min(estimate / 20, rate / 2)), estimate + reach, 300)
depth, floor = -(r**2) / 2, -1.25 * max(r**2 / 2, 1) - 0.3

fig, ax = plt.subplots(figsize=(6, 3.8))
ax.plot(grid, -(roots(grid)[1] ** 2) / 2, color="black", label="Log-likelihood")
ax.plot(grid, -(roots(grid)[0] ** 2) / 2, "--", color="gray", label="Parabola at its peak")
ax.plot([estimate, estimate], [floor, 0], ":", color="gray", linewidth=1)
ax.plot([rate, rate], [0.92 * floor, depth], ":", color=RED, linewidth=1)
ax.plot([estimate - r * se, rate], [depth, depth], ":", color=BLUE, linewidth=1)
ax.plot(rate, depth, "o", color="black", label="The rate tested")
for name, size, height, color in ("r", r, depth, BLUE), ("q", q, 0.92 * floor, RED):
    arrow = {"arrowstyle": "->", "color": color, "linewidth": 1.8, "shrinkA": 0, "shrinkB": 0}
    ax.annotate("", (estimate, height), (estimate - size * se, height), arrowprops=arrow)
    middle = estimate - r * se / 2, height - floor / 40
    ax.annotate(f"{name} = {size:.2f}".replace("-", "−"), middle, color=color, ha="center")
ax.set(xlabel="Rate θ", ylabel="ℓ(θ), with its peak at 0", ylim=(floor, -floor / 12))
fig.legend(loc="outside upper center", ncols=3, columnspacing=1, handlelength=1.5)
run.figure(fig, "two_roots", alt="A skewed log-likelihood and its parabola, with r and q marked.")

# %% [markdown]
# Both arrows point to the estimate, and their lengths are in standard errors. The arrow $q$ starts
# at the rate that we test. The arrow $r$ turns the fall into a distance across: it starts where the
# parabola has fallen as far as the log-likelihood has.
#
# In large samples both statistics are standard normal when $\theta$ is the true rate. So $\Phi(q)$
# and $\Phi(r)$ each approximate the one-sided p-value, the chance of an estimate as low as ours.
# In this model we can check them. A low estimate means a high total $t$, and $\theta t$ has a gamma
# distribution with shape $n$. So the exact p-value is that distribution's upper tail.

# %%
exact = stats.gamma.sf(rate * total, n)
run.say(
    f"For a rate of {rate:g}, with n = {n}, the p-value is {Phi(q):.4f} by $q$ and {Phi(r):.4f} by "
    f"$r$. The exact p-value is {exact:.4f}."
)

# %% [markdown]
# ## Why the correction is log(q/r)/r
#
# To mend $r$, we need to know how its distribution differs from the normal. That takes three steps.
#
# **1. The density of the estimate looks like the likelihood.** The gamma density of $t$ is
# proportional to $\theta^n t^{n-1}e^{-\theta t}$. To make it a density for $\hat\theta$, put
# $t = n/\hat\theta$ and multiply by $|dt/d\hat\theta| = n/\hat\theta^2$. That gives
# $(\theta/\hat\theta)^n e^{-\theta t}/\hat\theta$, which apart from a constant is
#
# $$e^{\ell(\theta) - \ell(\hat\theta)}\sqrt j \;=\; e^{-r^2/2}\sqrt j.$$
#
# For lifetimes this is exact, and in other smooth models it is a very good approximation.
#
# **2. Change the variable from $\hat\theta$ to $r$.** With $t = n/\hat\theta$, the fall from the
# peak is $r^2/2 = n\log(\hat\theta/\theta) - n + n\theta/\hat\theta$. Differentiating this with
# respect to $\hat\theta$ gives $r\,dr = (\hat\theta - \theta)\,j\,d\hat\theta$. That is,
# $\sqrt j\,d\hat\theta = (r/q)\,dr$, so the density of $r$ is proportional to
#
# $$e^{-r^2/2}\;\frac rq.$$
#
# This is the normal curve, tilted by the factor $r/q$. The ratio of our two rough answers is
# exactly what the normal approximation leaves out.
#
# **3. A tilted normal curve is a shifted normal curve.** Put the factor into the exponent, and
# complete the square. With $c = \frac1r\log\frac qr$,
#
# $$e^{-r^2/2}\;\frac rq \;=\; e^{-r^2/2 - rc} \;=\; e^{-(r + c)^2/2}\;e^{c^2/2}.$$
#
# Near the estimate, $q/r$ is close to 1, and its logarithm grows in proportion to $r$. So $c$ is
# small and almost constant, and the last factor hardly varies. What remains says that $r + c$ is
# standard normal. We call it
#
# $$r^* = r + \frac1r\log\frac qr.$$


# %%
def star(q, r):
    return r + np.log(q / r) / r


pvalues = {"q": Phi(q), "r": Phi(r), "r*": Phi(star(q, r)), "exact": exact}
run.table(pd.DataFrame(pvalues, ["p-value"]))

# %% [markdown]
# That is one data set. To see all the others, we work out the three statistics at the true rate,
# over repeated samples of the same size. Their distributions are the same for every true rate, so
# we make it 1. In place of random samples we take 10,000 evenly spaced quantiles of the total $t$,
# so the histograms have no simulation error.

# %%
totals = stats.gamma.ppf((np.arange(10_000) + 0.5) / 10_000, n)  # the true rate is 1
q_all, r_all = roots(1.0, n, totals)
repeated = {"q": q_all, "r": r_all, "r*": star(q_all, r_all)}

# %% tags=["hide-input"]
# Figure: histograms of the three statistics, against the normal curve
z = np.linspace(-4, 4, 161)
fig, axes = plt.subplots(3, figsize=(6, 5.4), sharex=True, sharey=True)
for ax, (name, values), color in zip(axes, repeated.items(), [RED, BLUE, GREEN], strict=True):
    heights = np.histogram(values, z[::4])[0] / len(values) / (z[4] - z[0])
    ax.stairs(heights, z[::4], fill=True, color=color, alpha=0.7)
    ax.plot(z, stats.norm.pdf(z), color="black", linewidth=1.2)
    below, above = (np.mean(side * values > stats.norm.isf(tail)) for side in (-1, 1))
    for x, share in (-3, below), (3, above):
        ax.axvline(np.sign(x) * stats.norm.isf(tail), color="gray", linestyle=":", linewidth=1)
        ax.text(x, 0.25, f"{share:.1%}", ha="center")
    ax.set(title=name, ylabel="Density")
ax.set_xlabel(f"Value at the true rate, with n = {n}")
run.figure(fig, "histograms", alt="q is skewed, r is shifted right, and r* fits the normal curve.")
run.say(
    "The black curve is the standard normal density. The percentages are the shares beyond the "
    f"dotted lines, and each should be {100 * tail:g}%."
)

# %% [markdown]
# In a small sample $q$ has the wrong shape. The root $r$ has the right shape in the wrong place,
# and $r^*$ moves it back.
#
# ## How fast do the errors shrink?
#
# For each of several sample sizes, we test the rate whose exact p-value is one tail of an interval,
# such as 2.5%. Then we see how far off each approximation is.
#
# We also try a halfway step. The shift $c$ is almost constant, so suppose that it were constant,
# and use its limit as $\theta$ nears the estimate. For lifetimes that is $-1/(3\sqrt n)$. We add
# this to $r$, and call the result "$r$, centred".

# %%
sizes = pd.Index(sorted(set(sample_sizes)), name="n")
q_n, r_n = roots(stats.gamma.isf(tail, sizes), sizes.to_numpy(), total=1.0)
statistics = {"q": q_n, "r": r_n, "r, centred": r_n - 1 / (3 * sizes**0.5), "r*": star(q_n, r_n)}
errors = pd.DataFrame({name: abs(Phi(z) - tail) for name, z in statistics.items()}, sizes)

# %% tags=["hide-input"]
# Figure: the errors against n
slopes = np.log(errors).diff().iloc[-1] / np.log(sizes[-1] / sizes[-2])
fig, ax = plt.subplots(figsize=(6, 3.8))
for name, color, marker in zip(errors, [RED, BLUE, PINK, GREEN], "v^so", strict=True):
    label = f"{name}\nslope {slopes[name]:.2f}".replace("-", "−")
    ax.loglog(errors[name], marker=marker, color=color, label=label)
ax.set(xlabel="Sample size n", ylabel=f"Error in a p-value of {tail:.3g}")
fig.legend(loc="outside right center", labelspacing=1.2)
run.figure(fig, "orders", alt="On log scales the errors fall with slopes of 1/2, 1 and 3/2.")

run.record(pvalue=pvalues)
run.record_table("errors", errors)
run.say(
    f"With n = {sizes[0]}, $r^*$ is off by {errors['r*'].iloc[0]:.5f}. "
    f"With n = {sizes[-1]}, $r$ is off by {errors.r.iloc[-1]:.5f}."
)

# %% [markdown]
# Both axes are logarithmic, so a slope of $-1/2$ means an error that falls as $n^{-1/2}$. That is
# called *first-order* accuracy, and it is what $q$ and $r$ have. An error that falls as $n^{-1}$ is
# *second-order*, and centring $r$ achieves that. The error of $r^*$ falls as $n^{-3/2}$, which is
# *third-order*.
#
# ## The same formula gives a posterior
#
# A Bayesian with a prior density $\pi(\theta)$ has the posterior density
# $e^{\ell(\theta)}\pi(\theta)$, divided by its integral. *Laplace's method* approximates that
# integral. Nearly all of it comes from near the peak, where $\ell$ is close to its parabola and the
# prior is close to $\pi(\hat\theta)$. What is left is a normal integral:
#
# $$\int e^{\ell(\theta)}\pi(\theta)\,d\theta
# \;\approx\; e^{\ell(\hat\theta)}\pi(\hat\theta)\int e^{-j(\theta - \hat\theta)^2/2}\,d\theta
# \;\propto\; \frac{e^{\ell(\hat\theta)}\pi(\hat\theta)}{\sqrt j}.$$
#
# Divide by this. Apart from the normal curve's usual constant, the posterior density is
#
# $$e^{-r^2/2}\,\sqrt j\;\frac{\pi(\theta)}{\pi(\hat\theta)}.$$
#
# Now change the variable to $r$, as in step 2. This time the data are fixed and $\theta$ varies, so
# $r\,dr = -\ell'(\theta)\,d\theta$. The posterior density of $r$ is then proportional to
#
# $$e^{-r^2/2}\;\frac r{q_B}, \qquad\text{where}\quad
# q_B = \frac{\ell'(\theta)}{\sqrt j}\;\frac{\pi(\hat\theta)}{\pi(\theta)}.$$
#
# It is the same tilted normal curve, so step 3 applies as it stands. Put $q_B$ in place of $q$, and
# call the result $r^*_B$. Then $\Phi(r^*_B)$ is the posterior probability that the rate exceeds
# $\theta$. The B is for Bayes, and where we need to tell them apart, the earlier $q$ and $r^*$ get
# an F, for frequentist.
#
# We can check this too. Under a flat prior, $\pi(\theta) = 1$, the exact posterior is a gamma
# distribution with shape $n + 1$.

# %%
score, information = n / rate - total, total**2 / n
q_B = score / np.sqrt(information)

above = {"r": Phi(r), "r*B": Phi(star(q_B, r)), "exact": stats.gamma.sf(rate * total, n + 1)}
run.table(pd.DataFrame(above, [f"Pr(θ > {rate:g})"]))

# %% [markdown]
# The posterior probability is not the p-value. Each version of $r^*$ gives its own answer
# accurately, and the two answers differ.
#
# ## Other models
#
# The root $r$ is the same whether we speak of the rate or of the mean life, $1/\theta$. The Wald
# statistic is not, so which scale should $q_F$ use? Step 2 worked on the scale of the rate because
# the rate multiplies the data in $\ell$. A parameter that does so is called *canonical*.
#
# Not every model has such a parameter. But we can always ask what multiplies a small change in the
# data $y$, by differentiating $\ell$ with respect to $y$. For lifetimes,
# $\partial\ell/\partial t = -\theta$, which is the rate again, apart from a sign that cancels
# below. Call the derivative $\varphi(\theta)$, and take the Wald statistic on its scale:
#
# $$\varphi(\theta) = \frac{\partial\ell(\theta; y)}{\partial y}, \qquad
# q_F = \frac{\varphi(\hat\theta) - \varphi(\theta)}{\varphi'(\hat\theta)}\sqrt j.$$
#
# Brazzale (2005) tries this where no normal approximation should work. She has a single
# observation $y$ from a Cauchy distribution, and tests whether its centre $\theta$ is 0. Here
# $\ell = -\log\{1 + (y - \theta)^2\}$, so $\hat\theta = y$ and $j = 2$. Also
# $\varphi = -2(y - \theta)/\{1 + (y - \theta)^2\}$, which is 0 at the estimate and has slope 2.

# %%
y = abs(observation)
cauchy_r = np.sqrt(2 * np.log(1 + y**2))
cauchy_q = np.sqrt(2) * y / (1 + y**2)
two_sided = 2 * Phi(-star(cauchy_q, cauchy_r))

# %% [markdown]
# The library does this algebra for any model. We describe the model in a class with three methods:
#
# - `loglik` returns the log-likelihood, with its first and second derivatives.
# - `simulate` draws new data.
# - `pivot` returns a function of each observation whose distribution does not depend on the
#   parameters, here $y - \theta$. From it the library works out $\varphi$.
#
# Each method takes many cases at once, one in each row of `theta` and `y`. Once the model is
# fitted, `confidence` returns the confidence distribution $H(\theta) = \Phi(-r^*)$.


# %%
class Cauchy(cd.Model):
    def loglik(self, theta, y):
        e = y - theta
        first, second = 2 * e / (1 + e**2), 2 * (e**2 - 1) / (1 + e**2) ** 2
        return -np.log(1 + e**2)[:, 0], first, second[:, :, None]

    def simulate(self, theta, rng):
        return theta + rng.standard_cauchy(theta.shape)

    def pivot(self, theta, y):
        return y - theta


cauchy = cd.Fit(Cauchy([y], start={"centre": y}))
found = {m: cauchy.confidence("centre", m).pvalue(0) for m in ["wald", "r", "rstar"]}
run.compare({"two-sided p-value by r*": (two_sided, found["rstar"])})

# %% [markdown]
# Here are the library's p-values beside those that she printed. With one observation $r^*$ is not
# perfect, but it is far nearer to the exact value than the other two.

# %% tags=["hide-input"]
# Table: beside Brazzale's p-values
found["exact"] = 2 * stats.cauchy.sf(y)
run.record(cauchy=found)
run.reproduce({f"cauchy_{method}": p for method, p in found.items()})

# %% [markdown]
# ## More than one parameter
#
# Usually $\theta$ has several parts. One is the *parameter of interest*, $\psi$, and the rest are
# *nuisance parameters*, $\lambda$. The formula for $r^*$ stays as it is, and its ingredients
# change.
#
# **The root.** Fit the model twice: freely, which gives $\hat\theta$, and with $\psi$ held fixed,
# which gives $\hat\theta_\psi$. The height of the second fit is the *profile log-likelihood*,
# $\ell_p(\psi) = \ell(\hat\theta_\psi)$. The root $r$ measures its fall from the peak. The
# information $j = -\ell''$ is now a matrix. We write $j_{\lambda\lambda}$ for its block of nuisance
# parameters, and $|\cdot|$ for a determinant.
#
# **The Bayesian $q$.** The posterior density of $\psi$ is an integral over $\lambda$, divided by an
# integral over all of $\theta$. Use Laplace's method on both. The first has its peak at
# $\hat\theta_\psi$, with a width of $|j_{\lambda\lambda}|^{-1/2}$. The second has its peak at
# $\hat\theta$, with a width of $|j|^{-1/2}$. Changing the variable to $r$ as before gives
#
# $$q_B = \ell_p'(\psi)\,
# \frac{|j_{\lambda\lambda}(\hat\theta_\psi)|^{1/2}}{|j(\hat\theta)|^{1/2}}\,
# \frac{\pi(\hat\theta)}{\pi(\hat\theta_\psi)}.$$
#
# **The frequentist $q$.** With many observations, we must choose the directions in which to move
# the data when we differentiate $\ell$. The pivot chooses one for each parameter. For normal data,
# write $y = \mu + \sigma e$ and hold $e$ fixed. Raising $\mu$ moves every $y$ by 1, and raising
# $\sigma$ moves each by its own $e$. We use the fitted $e = (y - \hat\mu)/\hat\sigma$. The
# derivatives of $\ell$ in these two directions make up $\varphi$, which is now a vector with one
# entry for each parameter. (The slides call the directions $V$, and write $\ell_{;V}$ for
# $\varphi$.) Then
#
# $$q_F = \frac{|\varphi(\hat\theta) - \varphi(\hat\theta_\psi) \;\;\;
# \varphi_\lambda(\hat\theta_\psi)|}{|\varphi_\theta(\hat\theta)|}\,
# \frac{|j(\hat\theta)|^{1/2}}{|j_{\lambda\lambda}(\hat\theta_\psi)|^{1/2}}.$$
#
# A subscript on $\varphi$ is a derivative. The top left matrix has the change in $\varphi$ as its
# first column, and the derivatives in $\lambda$ as its others. We do not derive this, but with no
# nuisance parameters it is the $q_F$ of the last section.
#
# Notice that $|j_{\lambda\lambda}|$ is on top in $q_B$, and underneath in $q_F$.
# [Notebook 9](09_logistic_regression.ipynb) shows what that does.
#
# ## A test on real data
#
# Brazzale also analyses [27 measurements](../data/README.md) of the calcium that cells have taken
# up after $t$ minutes. The mean rises to a ceiling $b_0$, and the variance may grow with time:
#
# $$\text{calcium} \sim N\{b_0(1 - e^{-b_1 t}),\; \sigma^2(1 + t)^g\}.$$
#
# Does the variance grow? The interest is $g$, and there are three nuisance parameters. The pivot is
# each measurement minus its mean, divided by its standard deviation. To save algebra, we take the
# derivatives numerically.
#
# The tables set our results under hers. Her limits were interpolated, so we ask them to agree only
# to a thousandth of the interval's width. That is the allowance after the word *within*.

# %%
time, calcium = cd.read_table(run.input("data/calcium.csv")).to_numpy().T


def mean_and_sd(theta):
    b1, b0, log_variance, *g = np.moveaxis(theta[..., None], -2, 0)  # if g is left out, it is 0
    return b0 * (1 - np.exp(-b1 * time)), np.sqrt(np.exp(log_variance) * (1 + time) ** sum(g))


def log_density(theta, y):
    mean, sd = mean_and_sd(theta)
    return -np.sum(((y - mean) / sd) ** 2 / 2 + np.log(sd), axis=-1)


def derivative(f, x, h=1e-4):  # by central differences, in each parameter at once
    steps = np.array([np.broadcast_to(step, x.shape) for step in h * np.eye(x.shape[-1])])
    return np.moveaxis(f(x + steps) - f(x - steps), 0, -1) / (2 * h)


class Uptake(cd.Model):
    def loglik(self, theta, y):
        def gradient(theta):
            return derivative(lambda t: log_density(t, y), theta, h=1e-5)

        return log_density(theta, y), gradient(theta), derivative(gradient, theta)

    def simulate(self, theta, rng):
        return rng.normal(*mean_and_sd(theta))

    def pivot(self, theta, y):
        mean, sd = mean_and_sd(theta)
        return (y - mean) / sd


start = {"b1": 0.2, "b0": 4.0, "log_variance": -1.0}
uptake = cd.Fit(Uptake(calcium, start | {"g": 0.0}))
power = {m: uptake.confidence("g", m).interval(level) for m in ["wald", "r", "rstar"]}


# %% tags=["hide-input"]
# Tables: beside Brazzale's estimates and limits
def reproduce(name, rows, labels, columns):
    """Compare pairs of numbers, whose ids are NAME_ROW_COLUMN, in a table of that shape."""
    ids = [[f"{name}_{row}_{column.lower()}" for column in columns] for row in rows]
    values = dict(zip(np.ravel(ids).tolist(), np.ravel([*rows.values()]), strict=True))
    run.record(**{name: values})
    run.reproduce(values, layout=pd.DataFrame(ids, labels, columns))


names = {"b0": "b₀", "b1": "b₁", "g": "g", "log_variance": "log σ²"}
fitted = {name: (uptake.estimates[name], uptake.standard_errors[name]) for name in names}
reproduce("calcium", fitted, [*names.values()], ["estimate", "SE"])
reproduce("calcium_g", power, ["g, Wald", "g, r", "g, r*"], ["low", "high"])
low, high = power["rstar"]
run.say(
    f"By $r^*$, the {100 * level:g}% interval for $g$ runs from {low:.2f} to {high:.2f}. It "
    f"{'includes' if low < 0 else 'excludes'} 0, which is a constant variance.".replace("-", "−")
)

# %% [markdown]
# She then takes the variance to be constant, and asks what share of the ceiling is reached in 15
# minutes. An interest can be any smooth function of the parameters, and this one is
# $1 - e^{-15 b_1}$. The folded cell checks the library's interval against the formula for $q_F$,
# worked out directly.


# %%
def share(parameters):
    return 1 - np.exp(-15 * parameters["b1"])


steady = cd.Fit(Uptake(calcium, start))
reached = {m: steady.confidence(share, m).interval(level) for m in ["r", "rstar"]}


# %% tags=["hide-input"]
# Tables: r* from its formula, with Fraser's φ (ours) and Skovgaard's, beside Brazzale's limits
def ell(theta):
    return log_density(theta, calcium)


def maximise(f, start):
    return optimize.minimize(lambda t: -f(t), start, jac="3-point", tol=1e-8).x


top = maximise(ell, [*start.values()])
mean_hat = mean_and_sd(top)[0]
X = derivative(lambda theta: mean_and_sd(theta)[0], top)[:, :2]


def fraser(theta):
    mean, sd = mean_and_sd(theta)
    return (mean - calcium) / sd**2 @ np.column_stack([X, calcium - mean_hat])  # ∂ℓ/∂y times V


def skovgaard(theta):  # the covariance of ℓ(θ) with the score at the estimate, up to constants
    mean, sd = mean_and_sd(theta)
    return np.concatenate([(mean - mean_hat) / sd**2 @ X, 1 / sd[..., :1] ** 2], axis=-1)


def rstar_by_hand(b1, phi):
    held = np.r_[b1, maximise(lambda rest: ell(np.r_[b1, rest]), top[1:])]
    j_top, j_held = (-derivative(lambda t: derivative(ell, t), at) for at in (top, held))
    moved = np.column_stack([phi(top) - phi(held), derivative(phi, held)[:, 1:]])
    det = np.linalg.det
    q_F = det(moved) / det(derivative(phi, top)) * np.sqrt(det(j_top) / det(j_held[1:, 1:]))
    return star(q_F, np.sign(top[0] - b1) * np.sqrt(2 * (ell(top) - ell(held))))


def limit_by_hand(z, phi):
    guess = top[0] - z * steady.standard_errors["b1"]
    return share({"b1": optimize.newton(lambda b1: rstar_by_hand(b1, phi) - z, guess, tol=1e-6)})


zs = stats.norm.isf([tail, 1 - tail])
by_fraser, by_skovgaard = ([limit_by_hand(z, phi) for z in zs] for phi in (fraser, skovgaard))
run.compare({"the share, by r*": (by_fraser, reached["rstar"])}, digits=5)
labels = ["r", "Fraser's r*", "Skovgaard's r*"]
reproduce("calcium_share", reached | {"skovgaard": by_skovgaard}, labels, ["low", "high"])

# %% [markdown]
# She prints two versions of $r^*$, named after their authors. Fraser's is the one that we have
# built, and Skovgaard's gets $\varphi$ in another way. At her level of 95%, both of our versions
# give her Skovgaard interval. Her Fraser interval is the one result of hers that we cannot
# reproduce: see [the errata](../docs/errata.md).
#
# ## What it means
#
# - A log-likelihood holds more than its peak and its curvature. The ratio $q/r$ measures how far it
#   is from a parabola, and $r^*$ uses that ratio to shift $r$ back to a standard normal.
# - The price is two fits and some derivatives. Nothing is integrated or simulated.
# - One formula gives both p-values and posterior probabilities. Only $q$ differs.
# - It needs a smooth likelihood whose peak is finite, and not on the edge of the possible values.
#   For counts it is only second-order. There it approximates the *mid-p value*, which includes half
#   of the chance of the observed count.
#
# [The next notebook](08_normal_circle.ipynb) shows how far apart the p-value and the posterior can
# be.

# %% [markdown]
# ## Things to try
#
# **1.** Is $r^*$ any good with a single lifetime? Use `roots` to test the rate at which the exact
# p-value is 2.5%.
#
# <details><summary>Solution</summary>
#
# A lifetime of 1 is exceeded with probability $e^{-\theta}$, so we test $\theta = -\log 0.025$.
# There $r^*$ gives 2.5% to within a tenth of a point, where $r$ gives 4.8%.
#
# ```python
# one = roots(-np.log(0.025), n=1, total=1.0)
# assert abs(Phi(star(*one)) - 0.025) < 0.001 and round(Phi(one[1]), 3) == 0.048
# ```
#
# </details>
#
# **2.** Put the Wald statistic for the *mean life*, $1/\theta$, into `star`. Does it still help?
#
# <details><summary>Solution</summary>
#
# No. The mean life is not the canonical parameter. The correction changes sign, and the p-value is
# worse than that of $r$ alone.
#
# ```python
# wrong = (1 / rate - total / n) * np.sqrt(n) / (total / n)
# assert Phi(star(wrong, r)) > Phi(r) > exact
# ```
#
# </details>
#
# **3.** Find a prior for the rate that makes the posterior probability equal to the p-value.
#
# <details><summary>Solution</summary>
#
# We need $q_B = q_F$, and the prior $\pi(\theta) = 1/\theta$ gives that. The exact posterior is
# then a gamma distribution with shape $n$, so the exact answers agree too.
#
# ```python
# def prior(theta):
#     return 1 / theta
#
#
# assert np.isclose(q_B * prior(n / total) / prior(rate), q)
# ```
#
# </details>
#
# **4.** Write the lifetimes as a `cd.Model` whose parameter is the mean life. Does the library find
# the canonical scale by itself?
#
# <details><summary>Solution</summary>
#
# Yes. The pivot is each lifetime divided by the mean, and the p-value is the one that we found for
# the rate.
#
# ```python
# class Lifetimes(cd.Model):
#     def loglik(self, theta, y):
#         t = y.sum(axis=1, keepdims=True)
#         first, second = t / theta**2 - n / theta, n / theta**2 - 2 * t / theta**3
#         return (-n * np.log(theta) - t / theta)[:, 0], first, second[:, :, None]
#
#     def simulate(self, theta, rng):
#         return rng.exponential(theta, (len(theta), n))
#
#     def pivot(self, theta, y):
#         return y / theta
#
#
# model = Lifetimes(lifetimes, start={"mean": 1.0}, bounds={"mean": (0, None)})
# H = cd.Fit(model).confidence("mean", "rstar")
# assert np.isclose(H.cdf(1 / rate), pvalues["r*"], atol=1e-5)
# ```
#
# </details>
