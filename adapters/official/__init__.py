"""Reads a checkout of the official FML-bench, for importing both its tasks and its results."""
