"""A placebo test of the inferred logistic design: every complete row of the urine data as x*.

It takes about two minutes, and writes data/placebo.csv, which the notebook on logistic regression
shows. Run it from the project's root: python studies/placebo.py
"""

import pandas as pd

import confdist as cd

REPLICATES = 100_000
SEED = 2008

urine = cd.read_table("data/urine.csv")
urine.index += 1
covariates = urine.dropna().drop(columns="r")
fit = cd.glm("r ~ " + " + ".join(covariates), urine, family="binomial")

rows = {}
for row, x in covariates.iterrows():
    probability = fit.mean_at(x)
    study = fit.coverage(probability, ["r", "flat"], REPLICATES, rng=SEED)
    shares = study[["left", "right"]].stack()
    rows[row] = {
        "fitted": fit.confidence(probability, method="wald").median(),
        **{f"{method}_{side}": share for (method, side), share in shares.items()},
        "replicates": REPLICATES,
        "failed": study.failed.max(),
    }
table = pd.DataFrame.from_dict(rows, orient="index").rename_axis("row")
table.to_csv("data/placebo.csv", float_format="%.5f")
