"""Run notebooks over a grid of parameters, away from the committed results.

spec reads what to run, worker performs one run, and driver keeps the output folder up to date.
runs reads such a folder, tidy makes tables of its results, and report makes a page of them.
"""
