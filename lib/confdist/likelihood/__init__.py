"""The likelihood engine: r, r* and their coverage, written once for every model.

Arrays carry a leading batch axis throughout. A row is one data set at one value of ψ, and an
array with a single row stands for every row.
"""
