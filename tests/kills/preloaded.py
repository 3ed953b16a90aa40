"""Imports what the commands would, so that a process forked from here need not."""

import gc
import importlib
import pkgutil

import fmlbench
from fmlbench.llm.prices import cost_usd
from kills import trials  # noqa: F401  # each fork imports the bench again

_UNUSED = ("__main__", "authoring", "embeddings", "hooks", "ray_", "report", "viewer")
_LIBRARIES = ("duckdb", "git", "httpcore2", "openai.resources", "pandas", "tenacity", "zstandard")

for module in pkgutil.walk_packages(fmlbench.__path__, "fmlbench."):
    if not any(word in module.name for word in _UNUSED):
        importlib.import_module(module.name)
for name in _LIBRARIES:
    importlib.import_module(name)
cost_usd("openai/gpt-5.4", input_tokens=1, output_tokens=1)  # loads the list of prices
gc.freeze()  # or each fork's first collection would copy all pages
