"""Confidence distributions: make them from data, priors or likelihoods, and combine them."""

from confdist.distribution import Distribution, Interval

__all__ = [
    "Distribution",
    "Interval",
]
