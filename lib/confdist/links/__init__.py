"""Links: the recipe H_c = G_c(g_c(H₁, …, H_k)), from normal scores to a normal score."""

from confdist.links.recipe import Link, as_link, combine_scores, default_weights, widening

__all__ = ["Link", "as_link", "combine_scores", "default_weights", "widening"]
