"""Numerical kernels that only the toolkit uses."""
