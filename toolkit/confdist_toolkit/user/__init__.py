"""Models that users write, as a SciPy distribution or a log-likelihood."""
