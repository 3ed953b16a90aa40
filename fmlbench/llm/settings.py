"""A model's settings, given as `--set model.KEY=VALUE`.

Being parameters of the run, they keep runs with different settings apart in the tables.
"""

from collections.abc import Mapping
from typing import Any

from fmlbench.errors import InputError

MODEL_PREFIX = "model."
_OURS = ("", "model", "messages", "system", "stream", "n")
_APIS = ("chat", "responses")


def model_settings(params: Mapping[str, Any]) -> dict[str, Any]:
    """Pick the model's settings out of a run's parameters, without their prefix."""
    return {
        name.removeprefix(MODEL_PREFIX): value
        for name, value in params.items()
        if name.startswith(MODEL_PREFIX)
    }


def split_params(params: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """Divide a run's parameters into the agent's and the model's, which keep their prefix."""
    of_model = {name: value for name, value in params.items() if name.startswith(MODEL_PREFIX)}
    return {name: value for name, value in params.items() if name not in of_model}, of_model


def check_settings(settings: Mapping[str, Any], prefix: str = MODEL_PREFIX) -> None:
    """Refuse settings that cannot work. The error names each with the prefix that the user gave."""
    for name, value in settings.items():
        if name in _OURS:
            raise InputError(f"{prefix}{name} cannot be set; fmlbench decides it.")
        if name in ("max_tokens", "timeout") and not (type(value) is int and 0 < value < 10**9):
            raise InputError(f"{prefix}{name} takes a whole number above 0, not {value!r}.")
        if name == "api" and value not in _APIS:
            raise InputError(f"{prefix}api takes {' or '.join(_APIS)}, not {value!r}.")
