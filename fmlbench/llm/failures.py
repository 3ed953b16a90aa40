"""What a failed try at a call means: whether it may pass, what would cure it, and how to say so.

Servers agree on few codes, so much of this is read from the words of their messages.
"""

import re
from collections.abc import Iterable

from fmlbench.llm.completion import CallFailed
from fmlbench.llm.endpoint import Endpoint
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
    r"string_above_max_length|range of input length",
)
# A prompt that alone is over the limit for one minute is answered as any other rate limit is.
_OVER_A_RATE_BY_ITSELF = _any_of(r"request too large")
_FILTERED = _any_of(
    r"content[ _]?(filter|policy|management|moderation)|usage polic|policy[ _]violation",
    r"invalid_prompt|(bio|cyber)_policy|ResponsibleAI|prohibited[ _]content|guardrail",
    r"\bflagged\b|(inappropriate|unsafe|sensitive|harmful) content|content exists risk",
    r"safety (system|filter|reasons|settings)|(prompt|response|output) (was )?blocked",
)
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
    return failure.status == 413 or _says(failure, _TOO_LONG, (400, 422, 500, 502))


def is_filtered(failure: CallFailed) -> bool:
    """Tell whether the provider's content filter stopped this prompt or its reply."""
    return _says(failure, _FILTERED, (400, 403, 422, 451, 502))


def may_pass(failure: BaseException) -> bool:
    """Tell whether the same request could succeed later."""
    if not isinstance(failure, CallFailed):
        return False
    if _lacks_money(failure) or is_too_long(failure) or is_filtered(failure):
        return False
    if (advice := failure.headers.get("x-should-retry")) in ("true", "false"):
        return advice == "true"
    return failure.status in _PASSING_STATUSES or (failure.status or 0) >= 500


def may_be_the_prompt(failure: CallFailed, settings: Iterable[str]) -> bool:
    """Tell whether another prompt might pass, since the failure blames nothing else."""
    if failure.status not in (400, 422):
        return failure.status == 500 or failure.timed_out or failure.charged is not None
    message = str(failure)
    blames_a_setting = any(name in message for name in settings)
    return not (blames_a_setting or _lacks_money(failure) or _NOT_THE_PROMPT.search(message))


def _says(failure: CallFailed, words: re.Pattern[str], statuses: tuple[int, ...]) -> bool:
    return failure.status in statuses and bool(words.search(str(failure)[:2000]))


def _lacks_money(failure: CallFailed) -> bool:
    if failure.status == 402 or _NO_MONEY.search(str(failure)):
        return True
    says_when_to_return = failure.status == 429 and "retry-after" in failure.headers
    return bool(_SPENDING_LIMIT.search(str(failure))) and not says_when_to_return


def describe(failure: CallFailed, endpoint: Endpoint) -> str:
    """Say in one sentence who failed, and how."""
    message = str(failure)
    if endpoint.key and len(endpoint.key) >= 8:  # some servers quote the key that they refuse
        message = message.replace(endpoint.key, "[key]")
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
