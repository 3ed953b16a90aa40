"""One model, called until it answers or it is clear that it will not."""

import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

from tenacity import RetryCallState, Retrying, retry_if_exception, wait_exponential_jitter

from fmlbench.errors import FmlbenchError
from fmlbench.llm.completion import EMPTY, CallFailed, Completion, Messages
from fmlbench.llm.endpoint import Endpoint
from fmlbench.llm.providers import PROVIDERS, Provider, provider_class
from fmlbench.terminal import duration, note, one_line

DEFAULT_TIMEOUT = 900.0
MAX_ATTEMPTS = 12  # about seven minutes of waiting
ATTEMPTS_AT_A_SILENT_ADDRESS = 3  # one that has never answered is more likely misspelt than busy
LONGEST_WAIT = 300
BACK_OFF = wait_exponential_jitter(max=60)

_NO_MONEY = re.compile(r"insufficient_quota|credit balance|spend(ing)? limit|usage limits?", re.I)
_TOO_LONG = re.compile(
    r"context[ _](length|window|size)|prompt is too long|maximum number of tokens", re.I
)


class ProviderError(FmlbenchError):
    """The call has failed, and asking again would not help."""


class ContextExceeded(ProviderError):
    """The prompt is too long for the model; a shorter one might pass."""


class Client:
    """Calls one model. `settings` go into each request's body as they are, but for `timeout`."""

    def __init__(self, endpoint: Endpoint, settings: Mapping[str, Any]) -> None:
        self._endpoint = endpoint
        self._settings = dict(settings)
        self._timeout = self._settings.pop("timeout", DEFAULT_TIMEOUT)
        self._has_answered = False

    def complete(
        self,
        messages: Messages,
        before_attempt: Callable[[], None],
        on_charge: Callable[[Completion], object],
    ) -> Completion:
        """Get a reply, trying again while the failure may pass.

        `on_charge` hears of each failed attempt that the provider counted tokens for.
        """
        retrying = Retrying(
            retry=retry_if_exception(_may_pass),
            stop=self._given_up,
            wait=_seconds_to_wait,
            before=lambda _: before_attempt(),
            before_sleep=self._announce_wait,
            reraise=True,
        )
        try:
            completion = retrying(self._attempt, messages, on_charge)
        except CallFailed as failure:
            too_long = failure.status == 413 or (
                failure.status in (400, 422) and _TOO_LONG.search(str(failure))
            )
            error = ContextExceeded if too_long else ProviderError
            raise error(f"{self._describe(failure)} {self._hint(failure)}".strip()) from None
        if not completion.problem and not completion.text.strip():
            return replace(completion, problem=EMPTY)
        return completion

    @cached_property
    def _provider(self) -> Provider:
        kind = provider_class(self._endpoint.provider)
        return kind(self._endpoint, self._settings, self._timeout)

    def _attempt(self, messages: Messages, on_charge: Callable[[Completion], object]) -> Completion:
        try:
            completion = self._provider.complete(messages)
        except CallFailed as failure:
            self._has_answered |= failure.status is not None
            if failure.charged:
                on_charge(replace(failure.charged, problem=self._describe(failure)))
            raise
        self._has_answered = True
        return completion

    def _given_up(self, state: RetryCallState) -> bool:
        plausible = self._has_answered and _failure(state).status != 200
        return state.attempt_number >= (MAX_ATTEMPTS if plausible else ATTEMPTS_AT_A_SILENT_ADDRESS)

    def _announce_wait(self, state: RetryCallState) -> None:
        note(f"{self._describe(_failure(state))} Trying again in {duration(state.upcoming_sleep)}.")

    def _describe(self, failure: CallFailed) -> str:
        endpoint, message = self._endpoint, str(failure)
        if endpoint.key and len(endpoint.key) >= 8:  # some servers quote the key that they refuse
            message = message.replace(endpoint.key, "[key]")
        how = f"answered {failure.status}" if failure.status else "did not answer"
        return f"{endpoint.url or endpoint.provider} {how}: {one_line(message, 400).rstrip('.')}."

    def _hint(self, failure: CallFailed) -> str:
        provider = self._endpoint.provider
        if failure.status in (401, 403):
            if provider:
                return f"Check {PROVIDERS[provider].key_variables[0]}."
            return "To send OPENAI_API_KEY to this server, write the model as openai/NAME."
        if failure.status == 402 or _NO_MONEY.search(str(failure)):
            return "Check the account's credit and limits."
        if failure.status in (200, 404):
            return "Check the model's name, and any --base-url: most end in /v1."
        if not failure.status and "timed out" in str(failure):
            return "Check that the server is up. For a slow one, raise model.timeout with --set."
        return "" if failure.status else "Check the address, and that the server is up."


def _failure(state: RetryCallState) -> CallFailed:
    failure = state.outcome and state.outcome.exception()
    assert isinstance(failure, CallFailed)
    return failure


def _may_pass(failure: BaseException) -> bool:
    if not isinstance(failure, CallFailed) or _NO_MONEY.search(str(failure)):
        return False
    if (advice := failure.headers.get("x-should-retry")) in ("true", "false"):
        return advice == "true"
    return failure.status is None or failure.status in (200, 408, 409, 429) or failure.status >= 500


def _seconds_to_wait(state: RetryCallState) -> float:
    asked = _failure(state).headers.get("retry-after", "")
    if re.fullmatch(r"[0-9]+(\.[0-9]+)?", asked):
        return min(float(asked), LONGEST_WAIT)
    return BACK_OFF(state)
