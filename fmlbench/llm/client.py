"""One model, called until it answers or it is clear that it will not."""

import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

from tenacity import RetryCallState, Retrying, retry_if_exception, wait_exponential_jitter

from fmlbench.digests import digest
from fmlbench.errors import FmlbenchError
from fmlbench.llm import failures
from fmlbench.llm.completion import (
    EMPTY,
    REFUSED,
    CallFailed,
    Completion,
    Messages,
    Request,
    Tools,
    Usage,
)
from fmlbench.llm.endpoint import Endpoint
from fmlbench.llm.messages import size_of
from fmlbench.llm.providers import Provider, open_provider
from fmlbench.llm.truncation import fewest_tokens, is_a_context_size
from fmlbench.terminal import duration, note, warn

DEFAULT_TIMEOUT = 900.0
MAX_ATTEMPTS = 125  # about two hours of waiting
ATTEMPTS_AT_A_SILENT_ADDRESS = 3  # one that has never answered is more likely misspelt than busy
COSTLY_ATTEMPTS = 12  # those that timed out or were counted, and so may each be billed
LONGEST_WAIT = 300
BACK_OFF = wait_exponential_jitter(max=60)
PROMPT_CUT = "the server cut the prompt short"

_MORE_CONTEXT = "Give the server a longer context; for Ollama, set OLLAMA_CONTEXT_LENGTH."


class ProviderError(FmlbenchError):
    """The call has failed, and asking again would not help."""


class ContextExceeded(ProviderError):
    """The prompt is too long for the model; a shorter one might pass."""


class UnexplainedFailure(ProviderError):
    """The call has failed for no reason that we know, so another prompt might pass."""

    def __init__(self, message: str, status: int | None) -> None:
        super().__init__(message)
        self.is_bad_request = status in (400, 422)


def unbilled(text: str, problem: str) -> Completion:
    """Return what stands in the log for a request that was turned down before it cost anything."""
    return Completion(text, Usage(0, 0, 0, 0, 0), problem, billed_usd=0)


class Client:
    """Calls one model. `settings` go in each request's body, but for `timeout` and `api`."""

    def __init__(self, endpoint: Endpoint, settings: Mapping[str, Any]) -> None:
        self._endpoint = endpoint
        self._settings = dict(settings)
        self._has_answered = False  # with any status
        self._has_replied = False
        self._size_by_count: dict[int, int] = {}  # of the first prompt that got each count

    def complete(
        self,
        messages: Messages,
        before_attempt: Callable[[], None],
        on_charge: Callable[[Completion], object],
        tools: Tools | None = None,
        settings: Mapping[str, Any] | None = None,
        on_wait: Callable[[str], None] | None = None,
    ) -> Completion:
        """Get a reply, trying again while the failure may pass.

        `on_charge` hears of each failed attempt that the provider counted tokens for. `settings`
        replace the client's own for this call, and one that is None takes its namesake away.
        `on_wait` hears of each error that is being waited out.
        """
        request = self._request(messages, tools or [], settings or {})
        try:
            completion = self._retried(request, before_attempt, on_charge, on_wait)
        except CallFailed as failure:
            if not failures.is_filtered(failure):
                raise self._error_for(failure, request) from None
            what = failures.describe(failure, self._endpoint)
            warn(f"a content filter stopped a prompt, which counts as a refused reply. {what}")
            return unbilled(what, REFUSED)
        self._check_prompt_was_read(messages, completion, on_charge)
        if completion.problem:  # its last tool call may be half written
            return replace(completion, tool_calls=[], state=None)
        if not completion.text.strip() and not completion.tool_calls:
            return replace(completion, problem=EMPTY)
        return _with_call_ids(completion, messages)

    def _request(self, messages: Messages, tools: Tools, changes: Mapping[str, Any]) -> Request:
        fields = self._settings | dict(changes)
        for name, value in changes.items():
            if value is None:
                del fields[name]
        timeout, api = fields.pop("timeout", DEFAULT_TIMEOUT), fields.pop("api", None)
        return Request(messages, tools, fields, timeout, api)

    @cached_property
    def _provider(self) -> Provider:
        return open_provider(self._endpoint)

    def _retried(
        self,
        request: Request,
        before_attempt: Callable[[], None],
        on_charge: Callable[[Completion], object],
        on_wait: Callable[[str], None] | None,
    ) -> Completion:
        costly = 0

        def announce_wait(state: RetryCallState) -> None:
            what = failures.describe(_failure(state), self._endpoint)
            note(news := f"{what} Trying again in {duration(state.upcoming_sleep)}.")
            if on_wait:
                on_wait(news)

        def given_up(state: RetryCallState) -> bool:
            nonlocal costly
            failure = _failure(state)
            if failure.timed_out or failure.charged:
                costly += 1
            plausible = self._has_replied or (self._has_answered and failure.status != 200)
            allowed = MAX_ATTEMPTS if plausible else ATTEMPTS_AT_A_SILENT_ADDRESS
            return state.attempt_number >= allowed or costly >= COSTLY_ATTEMPTS

        retrying = Retrying(
            retry=retry_if_exception(failures.may_pass),
            stop=given_up,
            wait=_seconds_to_wait,
            before=lambda _: before_attempt(),
            before_sleep=announce_wait,
            reraise=True,
        )
        return retrying(self._attempt, request, on_charge)

    def _attempt(self, request: Request, on_charge: Callable[[Completion], object]) -> Completion:
        try:
            completion = self._provider.complete(request)
        except CallFailed as failure:
            self._has_answered |= failure.status is not None
            if failure.charged:
                problem = failures.describe(failure, self._endpoint)
                on_charge(replace(failure.charged, problem=problem))
            raise
        self._has_replied = True
        return completion

    def _error_for(self, failure: CallFailed, request: Request) -> ProviderError:
        message = failures.explain(failure, self._endpoint)
        if failures.is_too_long(failure):
            return ContextExceeded(message)
        if failures.may_be_the_prompt(failure, request.settings):
            return UnexplainedFailure(message, failure.status)
        return ProviderError(message)

    def _check_prompt_was_read(
        self, messages: Messages, completion: Completion, on_charge: Callable[[Completion], object]
    ) -> None:
        """Raise ContextExceeded where the count shows that the server cut the prompt."""
        counted, least = completion.usage.input_tokens, fewest_tokens(messages)
        if not counted:
            return
        server = self._endpoint.url or self._endpoint.provider
        if is_a_context_size(counted) and (self._came_before(counted, messages) or counted < least):
            warn(f"{server} cuts long prompts to {counted:,} tokens. {_MORE_CONTEXT}")
            on_charge(replace(completion, problem=PROMPT_CUT))
            raise ContextExceeded(f"{server} read only {counted:,} tokens. {_MORE_CONTEXT}")
        if counted < least:
            warn(
                f"{server} counts fewer tokens than a prompt has words, so it either counts "
                f"wrongly or cuts prompts to its context. {_MORE_CONTEXT}"
            )

    def _came_before(self, counted: int, messages: Messages) -> bool:
        """Tell whether a prompt of quite another length got this very count."""
        size = size_of(messages)
        return abs(self._size_by_count.setdefault(counted, size) - size) > size / 10


def _with_call_ids(completion: Completion, messages: Messages) -> Completion:
    """Give an id to each tool call that the server sent without one."""
    calls = [
        call if call["id"] else call | {"id": f"call_{digest([messages, place])[:24]}"}
        for place, call in enumerate(completion.tool_calls)
    ]
    return replace(completion, tool_calls=calls)


def _failure(state: RetryCallState) -> CallFailed:
    failure = state.outcome and state.outcome.exception()
    assert isinstance(failure, CallFailed)
    return failure


def _seconds_to_wait(state: RetryCallState) -> float:
    asked = _failure(state).headers.get("retry-after", "")
    if re.fullmatch(r"[0-9]+(\.[0-9]+)?", asked):
        return min(float(asked), LONGEST_WAIT)
    return BACK_OFF(state)
