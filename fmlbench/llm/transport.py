"""What the two makers' SDKs have in common."""

import json
from collections.abc import Callable
from types import ModuleType
from typing import Any

from fmlbench.llm.completion import CallFailed, dig

NO_KEY = "none"  # the SDKs insist on one


def json_body(sdk: ModuleType, request: Callable[[], Any]) -> Any:
    """The body of a raw response. The SDKs' own types would not check it, only hide its holes."""
    try:
        response = request().http_response
    except sdk.APIStatusError as error:
        told = describe_error(error.body) or error.message
        raise CallFailed(told, error.status_code, error.response.headers) from None
    except sdk.APIConnectionError as error:
        raise CallFailed(str(error.__cause__ or "") or error.message) from None
    try:
        return json.loads(response.content)
    except ValueError:
        raise CallFailed(f"the answer is not JSON: {response.text!r}", 200) from None


def describe_error(body: Any) -> str:
    body = dig(body, 0) if isinstance(body, list) else body  # Gemini wraps it in a list
    error = dig(body, "error") or body
    message, code = dig(error, "message"), dig(error, "code") or dig(error, "type")
    if not message:
        return str(error or "")
    return f"{message} ({code})" if isinstance(code, str) else str(message)
