"""What a failed try at a call means: whether it may pass, what would cure it, and how to say so.

Servers agree on few codes, so much of this is read from the words of their messages.
"""

import re
from collections.abc import Iterable

from fmlbench.llm.completion import CallFailed
from fmlbench.llm.endpoint import Endpoint, without_key
from fmlbench.llm.providers import PROVIDERS
from fmlbench.terminal import one_line


def _any_of(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns), re.IGNORECASE)


_NO_MONEY = _any_of("insufficient_quota", "credit balance")
_SPENDING_LIMIT = _any_of("spend(ing)? (limit|cap)", "usage limit")
_TOO_LONG = _any_of(
    r"context[ _](length|window|size|limit|overflow)",
    r"max(imum)?[ _](model|prompt|input|sequence|seq)[ _](len|tokens|size)",
    r"\b(prompt|input|request|message|conversation|payload)s?"
    r"[ _]((is|are|was) )?too[ _](long|large)",
    r"\b(prompt|input)[ _](length|tokens?|size)\b.{0,80}(exceed|longer than|greater than)",
    r"(maximum number of|too many (input|prompt|total text)) (tokens|bytes)",
    r"exceed\w* .{0,30}token limit|token limit (is |was )?exceeded",
    r"reduce the (length|size) of (the|your) (message|prompt|input)",
    r"`?inputs`? (tokens .{0,40}must be <=|must have less than)",
    r"(string|array)_above_max_length|string too long|range of input length",
    r"reduce the input token|shorter prompt|payload size exceeds|prompt exceeds",
    r"max_tokens must be at least 1, got -",  # vLLM gives the reply what the prompt has left
)
# A prompt that alone is over the limit for one minute is answered as any other rate limit is.
_OVER_A_RATE_BY_ITSELF = _any_of(r"request too large")
_FILTERED = _any_of(
    r"content[ _]?(filter|policy|management|moderation)|usage polic|policy[ _]violation",
    r"invalid_prompt|(bio|cyber)_policy|ResponsibleAI|prohibited[ _]content|guardrail",
    r"\bflagged\b|(inappropriate|unsafe|sensitive|harmful) content|content exists risk",
    r"safety (system|filter|reasons|settings)|(prompt|response|output) (was )?blocked",
)
# These borrow a filter's words, and would be said of every prompt.
_NO_FILTER = _any_of(
    r"\b(account|organi[sz]ation|access|key)\b.{0,40}(suspend|terminat|disabl|deactivat|banned)",
    r"\bbudget\b|guardrail (id|version)|invalid value",
)
_IS_BUSY = _any_of(r"overloaded|temporarily unavailable|currently available")
_OF_ITS_SIZE = _any_of(r"\b(tokens|length|too (long|large))\b")
_OF_ITS_CONTENT = _any_of(r"blocked|violat|safety")
_NOT_THE_PROMPT = _any_of(
    r"param|argument|\bfield|schema|\btool|\brole|messages[.\[]|unsupported|not supported",
    r"api.?key|credential|authenticat|account|organi[sz]ation|billing|deployment|region",
    r"model.{0,80}(not found|not exist|invalid|retired|deprecated)|(invalid|unknown|valid) model",
)
_PASSING_STATUSES = (None, 200, 408, 409, 424, 425, 429, 498, 499)


def is_too_long(failure: CallFailed) -> bool:
    """Tell whether the server says that a shorter prompt would pass."""
    if failure.status == 429:
        return bool(_OVER_A_RATE_BY_ITSELF.search(str(failure)))
    return failure.status == 413 or _says(failure, _TOO_LONG, (400, 422, 500, 502, 503))


def is_filtered(failure: CallFailed) -> bool:
    """Tell whether the provider's content filter stopped this prompt or its reply."""
    is_said = _says(failure, _FILTERED, (400, 403, 422, 451, 502))
    return is_said and not _NO_FILTER.search(str(failure))


def may_pass(failure: BaseException) -> bool:
    """Tell whether the same request could succeed later."""
    if not isinstance(failure, CallFailed):
        return False
    if _lacks_money(failure) or is_too_long(failure) or is_filtered(failure):
        return False
    if (advice := failure.headers.get("x-should-retry")) in ("true", "false"):
        return advice == "true"
    if failure.status in _PASSING_STATUSES or (failure.status or 0) >= 500:
        return True
    return _says(failure, _IS_BUSY, (400, 404))


def may_be_the_prompt(failure: CallFailed, settings: Iterable[str]) -> bool:
    """Tell whether another prompt might pass, since the failure blames nothing else."""
    message = str(failure)
    if _lacks_money(failure) or _NO_FILTER.search(message):
        return False
    if failure.status not in (400, 422):
        is_unexplained = failure.status in (451, 500) or _says(failure, _OF_ITS_CONTENT, (403,))
        return is_unexplained or failure.timed_out or failure.charged is not None
    if any(name in message for name in settings):
        return False
    return bool(_OF_ITS_SIZE.search(message) or not _NOT_THE_PROMPT.search(message))


def _says(failure: CallFailed, words: re.Pattern[str], statuses: tuple[int, ...]) -> bool:
    return failure.status in statuses and bool(words.search(str(failure)[:2000]))


def _lacks_money(failure: CallFailed) -> bool:
    if failure.status == 402 or _NO_MONEY.search(str(failure)):
        return True
    says_when_to_return = failure.status == 429 and "retry-after" in failure.headers
    return bool(_SPENDING_LIMIT.search(str(failure))) and not says_when_to_return


def describe(failure: CallFailed, endpoint: Endpoint) -> str:
    """Say in one sentence who failed, and how."""
    message = without_key(str(failure), endpoint.key)
    how = f"answered {failure.status}" if failure.status else "did not answer"
    return f"{endpoint.url or endpoint.provider} {how}: {one_line(message, 400).rstrip('.')}."


def explain(failure: CallFailed, endpoint: Endpoint) -> str:
    """Describe a failure, and add what the user can do about it."""
    return f"{describe(failure, endpoint)} {_hint(failure, endpoint.provider)}".strip()


def _hint(failure: CallFailed, provider: str | None) -> str:
    if failure.status in (401, 403):
        if provider:
            return f"Check {PROVIDERS[provider].credentials}."
        return "To send OPENAI_API_KEY to this server, write the model as openai/NAME."
    if _lacks_money(failure):
        return "Check the account's credit and limits."
    if failure.status in (200, 404):
        return "Check the model's name, and any --base-url: most end in /v1."
    if failure.timed_out:
        return "Check that the server is up. For a slow one, raise model.timeout with --set."
    return "" if failure.status else "Check the address, and that the server is up."
