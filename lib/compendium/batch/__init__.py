"""Run notebooks over a grid of parameters, away from the committed results.

spec reads what to run, worker performs one run, store writes the output folder, and driver joins
them. runs reads such a folder, tidy makes tables of its results, and report makes a page of them.
"""
