"""What the two makers' SDKs have in common."""

import contextlib
import json
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from types import ModuleType
from typing import Any, NoReturn

import httpx2

from fmlbench.llm.completion import CallFailed, dig

NO_KEY = "none"  # the SDKs insist on one
LOOK_UP_SECONDS = 15  # for a request that is no completion

# A request that is made on entering, as an SDK's `with_streaming_response` gives it.
Sending = Callable[[], AbstractContextManager[Any]]

_SIGN_IN_LIBRARIES = ("botocore", "google.auth")


def time_limits(seconds: float) -> httpx2.Timeout:
    return httpx2.Timeout(seconds, connect=10)


@contextlib.contextmanager
def exchange(sdk: ModuleType, send: Sending, seconds: float) -> Iterator[Any]:
    """Make a request and yield the SDK's unread response, which must be read within `seconds`.

    Whatever goes wrong, also while it is read, is raised as `CallFailed`.
    """
    ends = time.monotonic() + seconds
    with as_call_failed(sdk), send() as response, _deadline(response.http_response, ends):
        yield response


def json_body(sdk: ModuleType, send: Sending, seconds: float) -> Any:
    """Make a request and return its raw body, whose holes the SDKs' own types would hide."""
    with exchange(sdk, send, seconds) as response:
        return read_json(response.http_response)


def look_up(sdk: ModuleType, client: Any, path: str) -> Any:
    """Return the JSON that a GET of this path gives."""
    with as_call_failed(sdk):
        ends = time.monotonic() + LOOK_UP_SECONDS
        options = {"timeout": time_limits(LOOK_UP_SECONDS)}
        response = client.get(path, cast_to=httpx2.Response, options=options, stream=True)
        with contextlib.closing(response), _deadline(response, ends):
            return read_json(response)


def read_json(response: httpx2.Response) -> Any:
    try:
        return json.loads(response.read(), parse_constant=lambda _: None)
    except ValueError:
        raise CallFailed(f"the answer is not JSON: {response.text!r}", 200) from None


@contextlib.contextmanager
def as_call_failed(sdk: ModuleType) -> Iterator[None]:
    """Turn the errors of an SDK, and of the libraries below it, into `CallFailed`."""
    try:
        yield
    except sdk.APIStatusError as error:
        message = describe_error(error.body) or error.message
        status = error.status_code if error.status_code != 200 else status_of(error.body)
        raise CallFailed(message, status, error.response.headers) from None
    except sdk.APIConnectionError as error:
        _raise_no_answer(error.__cause__ or error)
    except httpx2.HTTPError as error:
        _raise_no_answer(error)
    except CallFailed:
        raise
    except Exception as error:
        origin = type(error).__module__
        if origin.startswith("socksio") or type(error).__name__ == "TransportError":
            raise CallFailed(str(error), connected=False) from None
        if origin.startswith((*_SIGN_IN_LIBRARIES, sdk.__name__)) or "credentials" in str(error):
            raise CallFailed(f"no request could be signed: {error}", 401) from None
        raise


def _raise_no_answer(error: BaseException) -> NoReturn:
    unreached = isinstance(error, httpx2.ConnectError | httpx2.ConnectTimeout | httpx2.ProxyError)
    raise CallFailed(
        str(error) or type(error).__name__,
        timed_out=isinstance(error, httpx2.TimeoutException) and not unreached,
        connected=not unreached,
    ) from None


@contextlib.contextmanager
def _deadline(response: httpx2.Response, ends: float) -> Iterator[None]:
    """Break the connection at the time `ends`. A time-out alone starts anew with every byte."""
    connection = response.extensions["network_stream"].get_extra_info("socket")
    passed = threading.Event()

    def hang_up() -> None:
        passed.set()
        with contextlib.suppress(OSError):
            socket.socket.shutdown(connection, socket.SHUT_RDWR)  # below any TLS

    timer = threading.Timer(ends - time.monotonic(), hang_up)
    timer.daemon = True
    timer.start()
    try:
        yield
    except Exception:
        if passed.is_set():
            raise CallFailed("timed out", timed_out=True) from None
        raise
    finally:
        timer.cancel()


def status_of(body: Any) -> int:
    """Return the HTTP status that an error stands for, where it came after a 200."""
    error = dig(body, "error") or body
    code = dig(error, "code")
    if type(code) is int and 400 <= code < 600:
        return code
    kind = str(code or dig(error, "type")).lower()
    return 400 if kind.startswith(("invalid_", "validation")) else 502


def describe_error(body: Any) -> str:
    """Find the message in the body of an error, whichever way its server lays that out."""
    body = dig(body, 0) if isinstance(body, list) else body  # Gemini wraps it in a list
    error = dig(body, "error") or body
    message, code = dig(error, "message"), dig(error, "code") or dig(error, "type")
    if not message:
        return str(error or "")
    if upstream := dig(error, "metadata", "raw"):  # OpenRouter's own message says next to nothing
        message = f"{message}: {upstream}"
    return f"{message} ({code})" if isinstance(code, str) else str(message)
