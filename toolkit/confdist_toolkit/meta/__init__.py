"""Meta-analysis, of estimates with standard errors and of 2×2 tables."""
