# %% [markdown]
# # Several parameters: from intervals to regions
#
# So far we have asked about one parameter. Now suppose that we care about two at once,
# $\theta = (\theta_1, \theta_2)$, and have a prior for the pair. We want a **confidence region**, a
# part of the plane that contains the true pair with a stated probability. How can we combine the
# prior with the data?
#
# The recipe used distribution functions, which give the probability below a value. Points in a
# plane have no natural order, so "below" no longer helps. Singh and Xie (2012, Section 6) ask
# instead how *central* each point is, according to the prior and according to the data. They give
# no numbers, so our example is made up: $\theta$ is the mean of a population of normal pairs.

# %% tags=["parameters"]
# Of a normal prior with mean (0, 0) and unit variances; needs -1 < prior_correlation < 1
prior_correlation = 0.6
true_mean = [1.0, 0.0]  # of the normal population; needs len(true_mean) == 2
noise_sd = 2.0  # of each coordinate of an observation; needs noise_sd > 0
sample_size = 12  # observations; needs sample_size >= 3
draws = 1000  # from the skewed prior; needs draws >= 10
level = 0.95  # of the regions; needs 0 < level < 1
replicates = 2000  # simulated studies, for coverage; needs replicates >= 1
seed = 1  # of the sample, the draws and the simulation; needs seed >= 0

# %% tags=["hide-input"]
# Setup, and a grid on which to draw regions and measure their areas
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy import optimize, special, stats
from scipy.special import ndtr, ndtri

import compendium
import confdist as cd

run = compendium.start("several_parameters", globals())
sample_rng, draw_rng, study_rng = np.random.default_rng(seed).spawn(3)
blue, orange, green = compendium.COLORS[:3]


def grid_over(sample, level):
    """Points that cover the prior's region and the data's, and each point's share of the area."""
    n, alpha = len(sample), min(1 - level, 0.5)
    prior_reach = np.sqrt(-2 * np.log(alpha / 20))
    data_reach = 1.1 * stats.sem(sample) * np.sqrt((n - 1) * (alpha ** (-2 / (n - 2)) - 1))
    steps = np.sinh(np.linspace(-2, 2, 160))[:, None] / np.sinh(2)  # finest at each centre
    u, v = np.sort([*steps * [prior_reach, prior_reach], *sample.mean(0) + steps * data_reach], 0).T
    return np.stack(np.meshgrid(u, v), axis=-1), np.outer(np.gradient(v), np.gradient(u))


def outline(ax, grid, pvalues, color, line="-"):
    ax.contour(*grid.T, pvalues.T, [1 - level], colors=color, linestyles=line, linewidths=1.5)


# %% [markdown]
# ## The prior's centrality
#
# A **depth** is a number that is large in the middle of a distribution and small at its outskirts.
# The simplest comes from the squared *Mahalanobis distance* of a point $x$ from the mean $\nu$,
#
# $$d^2(x) = (x - \nu)'\,\Sigma^{-1}(x - \nu),$$
#
# where $\Sigma$ is the covariance matrix. This is the two-dimensional form of a squared $z$-score.
# The smaller it is, the deeper the point. Points of equal depth lie on an ellipse.
#
# The **centrality** $c(x)$ is the prior probability of all the points that are no deeper than $x$.
# It is 1 at the centre and falls towards 0 in every direction. If $\theta$ is drawn from the prior,
# $c(\theta)$ is uniform: it is below 0.1, say, just when $\theta$ is among the outermost 10%. That
# is the property that the recipe needs.
#
# For a normal prior on $k$ parameters, $d^2(\theta)$ has a $\chi^2$ distribution with $k$ degrees
# of freedom, and $c$ is its upper tail. This is the paper's Example 4. For $k = 2$ that tail is
# simply $e^{-d^2/2}$.


# %%
def squared_distance(x, center, covariance):
    gap = x - center  # x is one point, or an array of points
    return np.sum(gap @ np.linalg.inv(covariance) * gap, axis=-1)


def centrality(x, covariance):  # for a normal prior centred at (0, 0)
    return np.exp(-squared_distance(x, 0, covariance) / 2)


covariance = np.array([[1, prior_correlation], [prior_correlation, 1]])
x = np.array([0.5, 0.5])
run.say(f"The point (0.5, 0.5) has the centrality {centrality(x, covariance):.3f}.")

# %% [markdown]
# ## The data's p-value
#
# From the data we take $p(x)$, the p-value for the hypothesis $\theta = x$. It too is 1 at a
# centre, the sample mean, and falls in every direction. It too is uniform at the true value.
#
# We use **Hotelling's test**, the two-dimensional $t$ test. Its statistic $T^2$ is the squared
# Mahalanobis distance from $x$ to the sample mean, measured with that mean's estimated covariance.
# The population's covariance is a nuisance parameter, and needs no prior. At the true value a
# multiple of $T^2$ has an $F$ distribution, and for $n$ pairs its upper tail is
#
# $$p(x) = \left(1 + \frac{T^2}{n - 1}\right)^{-(n - 2)/2}.$$


# %%
def t_squared(x, sample):
    return squared_distance(x, sample.mean(axis=0), np.cov(sample.T) / len(sample))


def hotelling(x, sample):
    n = len(sample)
    return (1 + t_squared(x, sample) / (n - 1)) ** (-(n - 2) / 2)


sample = sample_rng.normal(true_mean, noise_sd, (sample_size, 2))

# %% [markdown]
# ## Combining the two
#
# At the true value, $c$ and $p$ are independent uniforms, by the argument of
# [notebook 4](04_coverage_theorem.ipynb). So any link turns them into one p-value, $p_c(x)$. The
# 95% region holds the points where $p_c$ is at least 0.05, and the estimate is the point where
# $p_c$ is highest. Only a small $p_c$ counts against a point, so we cut off one tail and not two.
#
# The paper leaves the choice of link open. We take Fisher's, which adds logarithms, or in other
# words multiplies. The product of two independent uniforms is below $t$ with probability
# $t - t\log t$, so that function is $G_c$, and $p_c = cp - cp\log(cp)$. We evaluate everything on a
# grid, and estimate each region's area by adding up the grid's cells.


# %%
def fisher_link(c, p):
    return c * p - special.xlogy(c * p, c * p)  # xlogy(t, t) is t log t, and 0 at t = 0


grid, cell_areas = grid_over(sample, level)  # a fine grid of points, and the area around each
c, p = centrality(grid, covariance), hotelling(grid, sample)
pvalues = {"Prior": c, "Data": p, "Combined": fisher_link(c, p)}
sizes = {name: cell_areas[values >= 1 - level].sum() for name, values in pvalues.items()}

# %% tags=["hide-input"]
# Figure and table: the three regions, their estimates and their areas
styles = {"Prior": (blue, "--"), "Data": (orange, ":"), "Combined": (green, "-")}
fig, (left, right) = plt.subplots(1, 2, figsize=(7, 3.8), sharex=True, sharey=True)
for ax, (name, (color, line)) in zip([left, left, right], styles.items(), strict=True):
    for least in np.linspace(1 - level, 1, 6)[:-1]:
        ax.contourf(*grid.T, pvalues[name].T, [least, 2], colors=color, alpha=0.16)
    outline(right, grid, pvalues[name], color, line)
    right.plot([], [], line, color=color, label=name)
right.plot(*true_mean, "x", color="black", label="True mean")
left.set(title="The two sources", xlabel="θ₁", ylabel="θ₂")
right.set(title="Their combination", xlabel="θ₁")
fig.legend(loc="outside upper center", ncols=4)
run.figure(fig, "regions", alt="The prior's, the data's and the combined p-values, as shading.")


def minus_log_product(x):  # far from both sources, the product itself would round to 0
    from_data = (sample_size - 2) * np.log1p(t_squared(x, sample) / (sample_size - 1))
    return (squared_distance(x, 0, covariance) + from_data) / 2


start = grid.reshape(-1, 2)[minus_log_product(grid).argmin()]
estimates = [[0, 0], sample.mean(axis=0), optimize.minimize(minus_log_product, start).x]
table = pd.DataFrame(estimates, list(sizes), ["θ₁", "θ₂"]).rename_axis("source")
table["area of the region"] = pd.Series(sizes)
run.say(f"Darker shading is a higher p-value, and the lines bound the {100 * level:g}% regions.")
run.table(table, digits={"θ₁": 2, "θ₂": 2, "area of the region": 1})
run.record_table("regions", table)

c_true, p_true = centrality(np.array(true_mean), covariance), hotelling(np.array(true_mean), sample)
by_data, by_both = (
    f"{value:.3f}, so its region {'contains' if value >= 1 - level else '**misses**'} the truth"
    for value in (p_true, fisher_link(c_true, p_true))
)
run.say(
    f"Look at the cross, the true mean. There the sample has the p-value {by_data}. The "
    f"combination has {by_both}. A {100 * level:g}% region is meant to miss in "
    f"{100 * (1 - level):.3g}% of studies, so one sample cannot tell us whether a method works. We "
    "count the misses over many studies below."
)

# %% [markdown]
# ## A prior of any shape
#
# Ellipses suit a normal prior, but not a skewed one. **Tukey's depth** follows the shape of any
# distribution. Draw a line through the point $x$, and note the probability on one side of it. Turn
# the line until that probability is least. The least value is the depth: it is near ½ in the middle
# of the distribution, and near 0 at its edge.
#
# We need no formula for the prior, only a cloud of draws from it. We try a line at every degree,
# and count the draws on one side. A point's centrality is then the share of the draws that are no
# deeper than it. As an example, let $\theta_1$ and $\theta_2$ have independent gamma priors of
# shape 2, which are skewed to the right.


# %%
def tukey_count(x, cloud):
    """The fewest draws on one side of a line through x."""
    fewest = len(cloud)
    for angle in np.radians(np.arange(360)):
        direction = [np.cos(angle), np.sin(angle)]
        behind = np.searchsorted(np.sort(cloud @ direction), x @ direction, side="right")
        fewest = np.minimum(fewest, behind)
    return fewest


def tukey_centrality(x, cloud):
    own = np.sort(tukey_count(cloud, cloud) - 1)  # each draw's depth, not counting itself
    no_deeper = np.searchsorted(own, tukey_count(x, cloud), side="right")
    return (no_deeper + 1) / (len(cloud) + 1)  # x is ranked as one more draw


cloud = draw_rng.gamma(2, size=(draws, 2))

# %% tags=["hide-input"]
# Figure: one point's depth, and the prior's central regions
point, angles = np.array([1.0, 3.0]), np.radians(np.arange(360))
behind = (cloud - point) @ [np.cos(angles), np.sin(angles)] <= 0
emptiest = behind.sum(axis=0).argmin()
side = np.linspace(-0.5, 8, 86)
central = tukey_centrality(np.stack(np.meshgrid(side, side), axis=-1), cloud)

fig, (left, right) = plt.subplots(1, 2, figsize=(7, 3.7), sharex=True, sharey=True)
for ax in left, right:
    ax.plot(*cloud.T, ".", color="0.7", markersize=2)
left.plot(*cloud[behind[:, emptiest]].T, ".", color=orange, markersize=3)
along = [-np.sin(angles[emptiest]), np.cos(angles[emptiest])]
left.axline(point, point + along, color="black", linewidth=1)
left.plot(*point, "o", color="black")
for share, line in (0.5, "-"), (0.9, "--"):
    right.contour(side, side, central, [1 - share], colors=blue, linestyles=line)
    right.plot([], [], line, color=blue, label=f"Deepest {share:.0%}")
right.legend(loc="upper right", frameon=True)
depth = behind[:, emptiest].mean()
left.set(title=f"A point of depth {depth:.2f}", ylabel="θ₂")
left.set(xlabel="θ₁", xlim=side[[0, -1]], ylim=side[[0, -1]])
right.set(title="The prior's central regions", xlabel="θ₁")
run.figure(fig, "depths", alt="The line that cuts off fewest draws, and contours of Tukey's depth.")
run.record(tukey_depth=depth)

# %% [markdown]
# On the left, the orange draws are the fewest that a line through the black point can cut off. On
# the right, the contours of centrality follow the skewed cloud.
#
# ## Do the regions cover?
#
# As in notebook 4, we draw $\theta$ from the prior, draw a sample around it, and repeat. A region
# contains $\theta$ when $p_c(\theta)$ is large enough, so we need only the p-values at that one
# point. We try three links with the normal prior, and Fisher's link with the skewed one.


# %%
def normal_link(c, p):
    return ndtr((ndtri(c) + ndtri(p)) / np.sqrt(2))


def data_pvalues(truths):
    """For each true mean, draw a sample and test that mean."""
    return np.array([hotelling(t, study_rng.normal(t, noise_sd, (sample_size, 2))) for t in truths])


truths = study_rng.multivariate_normal([0, 0], covariance, replicates, method="cholesky")
u1, u2 = centrality(truths, covariance), data_pvalues(truths)
skewed = study_rng.gamma(2, size=(replicates, 2))
studies = {
    "Fisher link": fisher_link(u1, u2),
    "Normal link": normal_link(u1, u2),
    "Uniform link": ndtr(cd.combine_scores(ndtri([u1, u2]), [1, 1], "uniform")),
    "Skewed prior, Tukey depth": fisher_link(tukey_centrality(skewed, cloud), data_pvalues(skewed)),
}

# %% tags=["hide-input"]
# Table: coverage
covered = (pd.DataFrame(studies) >= 1 - level).mean().rename_axis("study").to_frame("coverage")
covered["simulation error"] = np.sqrt(covered.coverage * (1 - covered.coverage) / replicates)
run.table(covered, digits=3)
run.record_table("coverage", covered.assign(coverage_se=covered["simulation error"]))

# %% [markdown]
# In theory the first three rows equal the stated level exactly. The last is approximate, because
# the prior is known only through a finite number of draws.
#
# ## When prior and data conflict
#
# With one parameter, $H_c$ runs from 0 to 1, so there is always an interval. Here $p_c$ can be
# small everywhere, because every point may be far from one source or the other. What happens to the
# region then?
#
# We slide our sample along the first axis, away from the prior. The distance is measured in
# standard deviations (SD) of the sample mean's first coordinate, counting both the prior's variance
# and the sampling variance.


# %%
def slid(distance):
    """A grid, its cells' areas, and c and p on it, for the sample at this distance."""
    shift = distance * np.sqrt(1 + noise_sd**2 / sample_size)
    moved = sample - sample.mean(axis=0) + [shift, 0]
    grid, cell_areas = grid_over(moved, level)
    return grid, cell_areas, centrality(grid, covariance), hotelling(grid, moved)


links, areas = {"Fisher link": fisher_link, "Normal link": normal_link}, {}
for distance in np.arange(26) / 5:
    _, cell_areas, c, p = slid(distance)
    areas[distance] = {k: cell_areas[link(c, p) >= 1 - level].sum() for k, link in links.items()}

# %% tags=["hide-input"]
# Figures: the regions at three distances, and their areas at every distance
fig, axes = plt.subplots(3, 2, figsize=(7, 6.8), sharex=True, sharey=True)
for row, distance in zip(axes, [1, 2.6, 4], strict=True):
    grid, _, c, p = slid(distance)
    for ax, (name, link) in zip(row, links.items(), strict=True):
        outline(ax, grid, c, *styles["Prior"])
        outline(ax, grid, p, *styles["Data"])
        ax.contourf(*grid.T, link(c, p).T, [1 - level, 2], colors=green)
        size = f"area {areas[distance][name]:.1f}" if areas[distance][name] else "empty"
        ax.set(title=f"{name}, {distance} SD: {size}", xlabel="θ₁", ylabel="θ₂")
        ax.label_outer()
for name, (color, line) in styles.items():
    ax.plot([], [], line, color=color, label=name)
fig.legend(loc="outside upper center", ncols=3)
run.figure(fig, "conflict", alt="Combined regions under two links as the data leave the prior.")

by_distance = pd.DataFrame(areas).T.rename_axis("SD apart")
fig, ax = plt.subplots(figsize=(5.5, 3.2))
for name, line in zip(links, ["-", "--"], strict=True):
    ax.plot(by_distance[name], line, color="black", label=name)
ax.set(xlabel="Distance of the data from the prior, in SD", ylabel="Area of the region")
ax.legend()
run.figure(fig, "areas", alt="The area of each link's region against the distance.")
run.record_table("areas", by_distance.rename(index="{:g}".format))

# %% [markdown]
# Under both links, a growing conflict makes the region *smaller*. So a very small region need not
# mean that we know $\theta$ precisely. It may mean that hardly any point satisfies both sources.
# The links differ in how this ends.
#
# - **Fisher's** region shrinks to a point between the sources, and then is empty. An empty region
#   is a clear message that the prior and the data disagree. If the prior and the model are right, a
#   95% region is empty in at most 5% of studies, since an empty region always misses. But just
#   before it vanishes, the region is tiny and gives no such message.
# - The **normal** link's region is never empty. At the prior's centre $c = 1$, and at the sample
#   mean $p = 1$. But $\Phi^{-1}(1)$ is infinite, so $p_c = 1$ at both centres whatever the other
#   source says. There is no single best estimate, and a strong conflict leaves one small island
#   around each centre.
#
# We prefer Fisher's link here, because it gives one estimate and can report a conflict. With either
# link, draw the two sources' own regions as well. A combined region that is far smaller than both
# of them is a warning.
#
# ## What we learnt
#
# With several parameters, the prior's centrality and the data's p-value take the place of the two
# distribution functions. They are independent uniforms at the true value, so the same recipe gives
# regions with the right coverage. But right coverage on average does not make every single region
# sensible: under conflict, a region can be misleadingly small.
#
# This ends Singh and Xie's paper. Their recipe is only as accurate as the data's CD, and most
# models have no exact one. [Notebook 7](07_rstar_one_parameter.ipynb) begins on that problem.

# %% [markdown]
# ## Things to try
#
# **1.** Suppose that the population's covariance is known, so that the data's p-value is
# $e^{-d^2/2}$ too, with $d$ now the Mahalanobis distance from the sample mean. Check that the
# combined estimate under Fisher's link is then the Bayes posterior mean, and explain why.
#
# <details><summary>Solution</summary>
#
# Each p-value is now proportional to a normal density. So their product is proportional to the
# prior times the likelihood, and has its peak in the same place.
#
# ```python
# mean, variance = sample.mean(axis=0), noise_sd**2 / sample_size * np.eye(2)
#
#
# def combined(x):
#     return fisher_link(centrality(x, covariance), centrality(x - mean, variance))
#
#
# peak = optimize.minimize(lambda x: -combined(x), mean).x
# assert np.allclose(peak, covariance @ np.linalg.solve(covariance + variance, mean), atol=1e-3)
# ```
#
# </details>
#
# **2.** The paper rejects a hypothesis when the region contains none of its points. So the p-value
# for $\theta_1 = \theta_2$ is the largest $p_c$ along that line. Move the sample so that its mean
# is (5, 5), exactly on the line. Is the hypothesis rejected?
#
# <details><summary>Solution</summary>
#
# Yes, although the data agree with it perfectly. The combined p-value tests the hypothesis and the
# prior together, and here the prior is at fault. To judge the hypothesis alone, use the data's own
# p-value.
#
# ```python
# line = np.linspace(-2, 8, 1001)[:, None] * [1, 1]
# from_data = hotelling(line, sample - sample.mean(axis=0) + 5)
# from_both = fisher_link(centrality(line, covariance), from_data)
# assert from_both.max() < 0.01 and from_data.max() > 0.99
# ```
#
# </details>
#
# **3.** The paper says that for a normal prior, Tukey's depth gives the same centrality as the
# Mahalanobis distance. Check that on draws from our normal prior.
#
# <details><summary>Solution</summary>
#
# Both depths have the same elliptical contours, so they put the points in the same order, and
# centrality depends only on that order. With 1,000 draws the two differ by less than 0.03 on
# average.
#
# ```python
# normal_cloud = draw_rng.multivariate_normal([0, 0], covariance, 1000, method="cholesky")
# gaps = tukey_centrality(truths, normal_cloud) - centrality(truths, covariance)
# assert np.abs(gaps).mean() < 0.03
# ```
#
# </details>
#
# **4.** Set `sample_size = 500`, so that the prior has little to add. Is the combined region
# smaller than the data's own?
#
# <details><summary>Solution</summary>
#
# No, it is larger. Our link gives the two sources equal weight, however little the prior says. We
# saw the same for one parameter in exercise 1 of notebook 1, and the remedy is again a smaller
# weight for the prior.
#
# ```python
# assert sizes["Combined"] > 1.2 * sizes["Data"]
# ```
#
# </details>
