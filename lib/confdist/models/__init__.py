"""Models for the likelihood engine, and the functions that fit them."""
