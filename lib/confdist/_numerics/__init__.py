"""Numerical kernels, which know no model. Arrays carry a leading batch axis."""
