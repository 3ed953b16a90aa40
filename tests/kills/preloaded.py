"""Imports what the commands would, so that a process forked from here need not."""

import gc
import importlib
import pkgutil

import fmlbench
from kills import trials  # noqa: F401  # each fork imports the bench again

_UNUSED = ("__main__", "authoring", "embeddings", "hooks", "ray_", "report", "viewer")
_LIBRARIES = ("duckdb", "git", "httpcore2", "openai.resources", "pandas", "zstandard")

for module in pkgutil.walk_packages(fmlbench.__path__, "fmlbench."):
    if not any(word in module.name for word in _UNUSED):
        importlib.import_module(module.name)
for name in _LIBRARIES:
    importlib.import_module(name)
gc.freeze()  # or each fork's first collection would copy all pages
