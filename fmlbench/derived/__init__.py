"""Runs that are made from other runs, by `extend`, `fork` and `rescore`.

Each gets a log of its own, which begins with copies of the events that it inherits. So it can be
exported alone, and from then on it is resumed as any run is. The log of its source never changes.
"""
