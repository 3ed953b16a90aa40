"""Model calls, made through the Lab or reported to it."""

import json
import time
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from functools import cached_property
from typing import Any

from pydantic import ValidationError

from fmlbench.digests import digest
from fmlbench.errors import BudgetSpent, InputError
from fmlbench.events import ModelCalled
from fmlbench.keys import known_secrets, without_secrets
from fmlbench.lab.context import RunContext
from fmlbench.lab.replay import RecordedValues
from fmlbench.lab.types import ModelFailed, PromptTooLong, Question, Reply
from fmlbench.llm.client import Client, ContextExceeded, ProviderError
from fmlbench.llm.completion import Completion, Messages, Usage
from fmlbench.llm.endpoint import find_endpoint
from fmlbench.validation import problems

TOO_LONG = "the prompt is too long for the model"


class ModelCalls:
    """Makes, prices and logs a run's calls. Each belongs to the `step` that it prepares."""

    def __init__(self, context: RunContext, values: RecordedValues) -> None:
        self._context = context
        self._values = values

    def ask(self, step: int, question: Question, label: str | None) -> Reply:
        """Return the logged reply to this question if one is left, and otherwise call the model."""
        messages = _as_messages(question)
        # A resume skips what is inside `recorded`, so such a reply must not queue up.
        request_hash = None if self._values.active else digest(messages)
        call = self._logged_reply(request_hash) or self._call(step, messages, request_hash, label)
        if call.reason == TOO_LONG:
            raise PromptTooLong(f"{TOO_LONG}. {call.response}")
        return Reply(call.response or "", call.reason)

    def record_usage(self, step: int, columns: dict[str, Any]) -> None:
        """Log a call that the agent made itself, unless the log has this report already."""
        try:
            call = ModelCalled.model_validate({"step": step} | columns)
        except ValidationError as error:
            raise ValueError(f"record_usage: {problems(error, ModelCalled)[0].message}") from None
        if call.cost_usd is None:
            call = self._priced(call)
        # Inside `recorded` a call has really been made; outside, the report may be a replay's.
        if self._values.active or not self._context.replay.repeats(call):
            spent = self._context.budget.overspent()
            self._log(call)
            if spent:
                raise BudgetSpent(spent)

    def _logged_reply(self, request_hash: str | None) -> ModelCalled | None:
        while request_hash and (call := self._context.replay.next_reply(request_hash)):
            if call.reason != TOO_LONG or self._was_worked_around(call):
                return call
        return None

    def _was_worked_around(self, overflow: ModelCalled) -> bool:
        """Tell whether the agent went on after this prompt was refused as too long.

        Otherwise the refusal stopped the run, and the server may since have been given more room.
        """
        replay = self._context.replay
        return (overflow.step or 0) <= replay.last_ended and not any(
            (call.request_hash, call.step) == (overflow.request_hash, overflow.step)
            and call.reason != TOO_LONG
            for call in replay.calls
        )

    def _call(
        self, step: int, messages: Messages, request_hash: str | None, label: str | None
    ) -> ModelCalled:
        started = time.monotonic()

        def log(completion: Completion, request_hash: str | None = None) -> ModelCalled:
            call = ModelCalled(
                step=step,
                model=self._context.options.model,
                **asdict(completion.usage),
                seconds=time.monotonic() - started,
                request=[*messages],
                response=without_secrets(completion.text, known_secrets()),  # as a replay reads it
                request_hash=request_hash,
                reason=completion.problem,
                label=label,
            )
            self._log(call := self._priced(call, completion.billed_usd))
            return call

        with self._context.log.harness_at_work():
            try:
                completion = self._client.complete(messages, self._check_budget, log)
            except ContextExceeded as error:
                completion = Completion(str(error), Usage(0, 0, 0, 0, 0), TOO_LONG, billed_usd=0)
            except (ProviderError, InputError) as error:
                raise ModelFailed(str(error)) from None
            return log(completion, request_hash)

    @cached_property
    def _client(self) -> Client:
        options = self._context.options
        return Client(find_endpoint(options.model, options.base_url), options.model_settings)

    def _priced(self, call: ModelCalled, billed_usd: float | None = None) -> ModelCalled:
        cost = self._context.options.pricing.cost(call, billed_usd)
        return call.model_copy(update={"cost_usd": cost})

    def _check_budget(self) -> None:
        """End the run before a call is paid for, if a budget is spent."""
        budget = self._context.budget
        if spent := budget.overspent():
            raise BudgetSpent(spent)
        if budget.seconds_left() <= 0:
            raise BudgetSpent("max_time")

    def _log(self, call: ModelCalled) -> None:
        log, budget = self._context.log, self._context.budget
        log.append(call)
        budget.charge(call)
        if option := budget.cannot_count(call):
            log.stop(
                f"{option} cannot be kept, since the tokens or the price of a call to "
                f"{call.model or 'a model'} are unknown. Report them, or start a run without it."
            )
            if not self._values.active:  # which first logs the result that was paid for
                log.raise_if_stopped()


def _as_messages(question: Question) -> Messages:
    given = [{"role": "user", "content": question}] if isinstance(question, str) else question
    if not (
        isinstance(given, Sequence)
        and given
        and all(isinstance(each, Mapping) and {"role", "content"} <= each.keys() for each in given)
    ):
        raise TypeError('lab.ask takes a text, or a list of {"role": ..., "content": ...}.')
    plain = json.loads(json.dumps([dict(each) for each in given], allow_nan=False))
    storable: Any = ModelCalled(request=plain).request  # what is sent is what is logged
    return list(storable)
