"""The scheduler: which runs to start, and where.

`planning.py` turns `fmlbench run` or a sweep file into a grid of cells, and `scheduler.py` has a
job run for each. `job.py` is what happens inside one.
"""
