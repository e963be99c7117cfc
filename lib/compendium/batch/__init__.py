"""Run notebooks over a grid of parameters, away from the committed results.

spec reads what to run, values checks each parameter, worker performs one run, store keeps the
output folder, and driver joins them.
"""
