"""What the two makers' SDKs have in common."""

import json
from collections.abc import Callable
from types import ModuleType
from typing import Any

from fmlbench.llm.completion import CallFailed, dig

NO_KEY = "none"  # the SDKs insist on one


def json_body(sdk: ModuleType, request: Callable[[], Any]) -> Any:
    """Make a request and return its raw body, whose holes the SDKs' own types would hide."""
    try:
        response = request().http_response
    except sdk.APIStatusError as error:
        message = describe_error(error.body) or error.message
        raise CallFailed(message, error.status_code, error.response.headers) from None
    except sdk.APIConnectionError as error:
        raise CallFailed(str(error.__cause__ or "") or error.message) from None
    try:
        return json.loads(response.content)
    except ValueError:
        raise CallFailed(f"the answer is not JSON: {response.text!r}", 200) from None


def describe_error(body: Any) -> str:
    """Find the message in the body of an error, whichever way its server lays that out."""
    body = dig(body, 0) if isinstance(body, list) else body  # Gemini wraps it in a list
    error = dig(body, "error") or body
    message, code = dig(error, "message"), dig(error, "code") or dig(error, "type")
    if not message:
        return str(error or "")
    return f"{message} ({code})" if isinstance(code, str) else str(message)
