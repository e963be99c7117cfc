"""Confidence distributions: make them from data, priors or likelihoods, and combine them."""

from confdist.distribution import Distribution, Interval
from confdist.tables import read_table

__all__ = [
    "Distribution",
    "Interval",
    "read_table",
]
