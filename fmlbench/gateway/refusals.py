"""What the gateway does not pass on."""

import re
from collections.abc import Iterator
from typing import Any, Literal

from fmlbench.llm.completion import dig

Cause = Literal["key", "request", "model", "way_out", "budget", "upstream"]

# The tools that the program runs itself. Any other runs at the provider, which has the network.
_OWN_TOOLS = re.compile(
    r"function|custom|namespace|apply_patch|local_shell|computer(_use_preview)?|tool_search"
    r"|(bash|text_editor|computer|memory)_\d{8}|tool_search_tool_(bm25|regex)(_\d{8})?"
)
# Fields that turn on the provider's own tools, another model, or work that outlasts the request.
_WAYS_OUT = re.compile(
    r".*(search|web|mcp|plugin|fallback|grounding).*"
    r"|background|container|extra_body|google|models|preset|prompt|route|api_base|base_url"
)
_FIELD_NAME = re.compile(r"[a-z0-9_]+")  # some servers would take "Model" for "model"
_ADDRESS_FIELD = re.compile(r"(.*_)?ur[il]|file_data", re.IGNORECASE)
# These hold whatever the program or the model likes, and the provider does not act on it.
_FREE_FORM = {"parameters", "input_schema", "input_examples", "output_schema", "schema", "metadata"}


class Refusal(Exception):
    """The gateway answers a request itself, with an error."""

    def __init__(self, cause: Cause, message: str) -> None:
        super().__init__(message)
        self.cause = cause


def check_ways_out(request: dict[str, Any]) -> None:
    """Refuse a request that would have the provider reach the network, or call another model."""
    for name, value in request.items():
        if not _FIELD_NAME.fullmatch(name):
            raise Refusal("request", f"The field {name!r} is not known.")
        if _WAYS_OUT.fullmatch(name) and value is not False and value not in (None, []):
            raise Refusal("way_out", f"The field {name!r} is not allowed in this run.")
    for name, value in _fields(request):
        if name == "tools":
            for tool in value if isinstance(value, list) else ():
                _check_tool(tool)
        elif _ADDRESS_FIELD.fullmatch(name) and _is_address(value):
            raise Refusal("way_out", f"The provider may not fetch {value!r} in this run.")


def _check_tool(tool: Any) -> None:
    kind = dig(tool, "type") or ("custom" if dig(tool, "input_schema") is not None else None)
    is_local_shell = kind == "shell" and dig(tool, "environment", "type") in (None, "local")
    if not is_local_shell and not _OWN_TOOLS.fullmatch(str(kind)):
        raise Refusal(
            "way_out", f"The tool {kind or tool!r} runs at the provider, and is not allowed."
        )


def _is_address(value: Any) -> bool:
    """Tell whether a text is anything but content, which comes as a data URL or in Base64."""
    return isinstance(value, str) and ":" in value and not value.startswith("data:")


def _fields(value: Any) -> Iterator[tuple[str, Any]]:
    """Yield each field of a request, however deep, that the provider reads."""
    if isinstance(value, list):
        for item in value:
            yield from _fields(item)
    elif isinstance(value, dict):
        for name, item in value.items():
            is_arguments = name in ("input", "arguments") and isinstance(item, dict)
            if name not in _FREE_FORM and not is_arguments:
                yield name, item
                yield from _fields(item)
