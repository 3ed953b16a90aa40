"""Readers for the files in which a repository reports its own metric.

An adapter is a module here with `read(text, key)`. It returns a number, or a dict in the form of
one split of a scorer's line. If there is no number it raises `NoResult`.
"""

from collections.abc import Callable

Adapter = Callable[[str, str], object]


class NoResult(Exception):
    """The agent is told the message, so it never quotes the file, which may hold a test score."""
