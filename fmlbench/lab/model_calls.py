"""Model calls, made through the Lab or reported to it."""

import time
from dataclasses import asdict
from functools import cached_property
from typing import Any

from pydantic import ValidationError

from fmlbench.digests import digest
from fmlbench.errors import BudgetSpent, InputError
from fmlbench.events import ModelCalled
from fmlbench.keys import known_keys, without_keys
from fmlbench.lab.asking import TOO_LONG, ModelFailed, PromptTooLong, Question, Reply, as_messages
from fmlbench.lab.budget import Budget
from fmlbench.lab.options import RunOptions
from fmlbench.lab.recording import Recording
from fmlbench.lab.replay import Replay
from fmlbench.lab.run_log import RunLog
from fmlbench.llm.client import Client, ContextExceeded, ProviderError
from fmlbench.llm.completion import Completion, Messages, Usage
from fmlbench.llm.endpoint import find_endpoint
from fmlbench.llm.prices import cost_usd

_PRICED_COUNTS = {"input_tokens", "output_tokens", "cached_input_tokens", "cache_write_tokens"}


class Calls:
    """`step` is the step that a call prepares."""

    def __init__(
        self,
        options: RunOptions,
        recorder: RunLog,
        replay: Replay,
        budget: Budget,
        recording: Recording,
    ) -> None:
        self._options = options
        self._recorder = recorder
        self._replay = replay
        self._budget = budget
        self._recording = recording

    def ask(self, step: int, question: Question) -> Reply:
        messages = as_messages(question)
        # A resume skips what is inside `recorded`, so such a reply must not queue up.
        request_hash = None if self._recording.active else digest(messages)
        call = self._logged_reply(request_hash) or self._call(step, messages, request_hash)
        if call.reason == TOO_LONG:
            raise PromptTooLong(f"{TOO_LONG}. {call.response}")
        return Reply(call.response or "", call.reason)

    def _logged_reply(self, request_hash: str | None) -> ModelCalled | None:
        while request_hash and (call := self._replay.next_reply(request_hash)):
            if call.reason != TOO_LONG or self._was_worked_around(call):
                return call
        return None

    def _was_worked_around(self, overflow: ModelCalled) -> bool:
        """Otherwise it stopped the run, and the server may since have been given more room."""
        return (overflow.step or 0) <= self._replay.last_ended and not any(
            (call.request_hash, call.step) == (overflow.request_hash, overflow.step)
            and call.reason != TOO_LONG
            for call in self._replay.calls
        )

    def _call(self, step: int, messages: Messages, request_hash: str | None) -> ModelCalled:
        started = time.monotonic()

        def log(completion: Completion, request_hash: str | None = None) -> ModelCalled:
            call = ModelCalled(
                step=step,
                model=self._options.model,
                **asdict(completion.usage),
                seconds=time.monotonic() - started,
                request=[*messages],
                response=without_keys(completion.text, known_keys()),  # as a replay will read it
                request_hash=request_hash,
                reason=completion.problem,
            )
            self._log(call := self._priced(call, completion.billed_usd))
            return call

        with self._recorder.at_work():
            try:
                completion = self._client.complete(messages, self._check_budget, log)
            except ContextExceeded as error:
                completion = Completion(str(error), Usage(0, 0, 0, 0, 0), TOO_LONG, billed_usd=0)
            except (ProviderError, InputError) as error:
                raise ModelFailed(str(error)) from None
            return log(completion, request_hash)

    @cached_property
    def _client(self) -> Client:
        options = self._options
        return Client(find_endpoint(options.model, options.base_url), options.model_settings)

    def _priced(self, call: ModelCalled, billed_usd: float | None = None) -> ModelCalled:
        """At the user's price, or else as the provider billed it, or else at the list price."""
        options, counts = self._options, call.model_dump(include=_PRICED_COUNTS)
        is_the_runs = call.model == options.model
        if is_the_runs and options.price:
            cost = cost_usd(call.model, price=options.price, **counts)
        elif billed_usd is not None or (is_the_runs and options.model_is_self_hosted):
            cost = billed_usd
        else:
            cost = cost_usd(call.model, **counts)
        return call.model_copy(update={"cost_usd": cost})

    def record_usage(self, step: int, columns: dict[str, Any]) -> None:
        try:
            call = ModelCalled.model_validate({"step": step} | columns)
        except ValidationError as error:
            details = error.errors()[0]
            raise ValueError(f"record_usage: {details['loc'][0]}: {details['msg']}") from None
        if call.cost_usd is None:
            call = self._priced(call)
        # Inside `recorded` a call has really been made; outside, the report may be a replay's.
        if self._recording.active or not self._replay.repeats(call):
            spent = self._budget.overspent()
            self._log(call)
            if spent:
                raise BudgetSpent(spent)

    def _check_budget(self) -> None:
        """Before a call is paid for."""
        if spent := self._budget.overspent() or "max_time" * (self._budget.seconds_left() <= 0):
            raise BudgetSpent(spent)

    def _log(self, call: ModelCalled) -> None:
        with self._recorder.at_work() as journal:
            journal.append(call)
            self._budget.charge(call)
        if option := self._budget.cannot_count(call):
            self._recorder.stop(
                f"{option} cannot be kept, since the tokens or the price of a call to "
                f"{call.model or 'a model'} are unknown. Report them, or start a run without it."
            )
            if not self._recording.active:  # which first logs the result that was paid for
                self._recorder.raise_if_stopped()
