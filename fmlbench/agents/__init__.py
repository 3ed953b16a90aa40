"""Holds the built-in agents: one module each, with a `search(lab)` function.

`fmlbench agents` shows the first line of each module's docstring, so `search` has none.
"""
