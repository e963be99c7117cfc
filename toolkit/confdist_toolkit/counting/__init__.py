"""A Poisson signal over a background."""
