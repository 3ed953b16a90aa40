"""Checks a strategy's options before anything is set up."""

from collections.abc import Collection

from fmlbench.agents.proposer.prompting import SMALLEST_PROMPT
from fmlbench.errors import InputError
from fmlbench.lab.options import RunOptions
from fmlbench.llm.endpoint import MUTATOR, find_endpoint
from fmlbench.llm.settings import MODEL_PREFIX


def check_strategy(options: RunOptions, counts: Collection[str] = ()) -> None:
    """Raise InputError unless there is a model and the parameters are in range.

    No parameter may be negative, a `_prob` is at most 1, and each of `counts` is at least 1.
    """
    if not options.model:
        raise InputError(
            f"{options.agent} needs --model: PROVIDER/NAME, or {MUTATOR} to run with no key."
        )
    if options.model != MUTATOR:
        find_endpoint(options.model, options.base_url)
    for name, value in options.params.items():
        if isinstance(value, int | float) and not name.startswith(MODEL_PREFIX):
            least = 1 if name in counts else 0
            if name == "prompt_chars":
                least = SMALLEST_PROMPT
            if value < least:
                raise InputError(f"{name} must be at least {least}, not {value}.")
            if name.endswith("_prob") and value > 1:
                raise InputError(f"{name} is a probability, so at most 1, not {value}.")
