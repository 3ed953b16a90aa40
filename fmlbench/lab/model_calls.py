"""Model calls, made through the Lab or reported to it."""

import copy
import json
import time
from collections.abc import Callable
from dataclasses import asdict, replace
from typing import Any

from pydantic import ValidationError

from fmlbench.digests import canonical_json
from fmlbench.errors import BudgetSpent, InputError
from fmlbench.events import ModelCalled
from fmlbench.keys import known_secrets, secrets_in, without_secrets
from fmlbench.lab.context import RunContext
from fmlbench.lab.model_request import ModelRequest
from fmlbench.lab.replay import RecordedValues
from fmlbench.lab.types import ModelFailed, PromptTooLong, Reply
from fmlbench.llm.client import (
    Client,
    ContextExceeded,
    ProviderError,
    UnexplainedFailure,
    unbilled,
)
from fmlbench.llm.completion import REFUSED, Completion
from fmlbench.llm.endpoint import find_endpoint, shares_server
from fmlbench.llm.messages import assistant_message, size_of, without_foreign_state
from fmlbench.llm.prices import Pricing
from fmlbench.terminal import warn
from fmlbench.validation import problems

# The reasons of calls that gave the agent no reply. A resume reads them, so they must not change.
TOO_LONG = "the prompt is too long for the model"
MAYBE_TOO_LONG = "the provider refused the prompt, which may be too long"
FAILED = "the call failed, and stopped the run"

_FITS_ANY_MODEL = 8_000  # characters


class ModelCalls:
    """Makes, prices and logs a run's calls. Each belongs to the `step` that it prepares."""

    def __init__(self, context: RunContext, values: RecordedValues) -> None:
        self._context = context
        self._values = values
        self._clients: dict[str | None, Client] = {}
        self._longest_read = dict(context.replay.longest_read)

    def ask(self, step: int, request: ModelRequest) -> Reply:
        """Return the logged reply to this request if one is left, and otherwise call the model."""
        if request.model == self._context.options.model:
            request = replace(request, model=None)
        # A resume skips what is inside `recorded`, so such a reply must not queue up.
        request_hash = None if self._values.active else request.hash
        call = self._logged_reply(request_hash) or self._call(step, request, request_hash)
        if call.reason in (TOO_LONG, MAYBE_TOO_LONG):
            raise PromptTooLong(f"{call.reason}. {call.response}")
        message = copy.deepcopy(call.result) if isinstance(call.result, dict) else None
        return Reply(call.response or "", call.reason, message)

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
            if _is_reply(call) or (call.reason != FAILED and self._was_worked_around(call)):
                return call
        return None

    def _was_worked_around(self, overflow: ModelCalled) -> bool:
        """Tell whether the agent went on after this prompt was refused as too long.

        Otherwise the refusal stopped the run, and the server may since have been given more room.
        """
        replay = self._context.replay
        place = next(n for n, call in enumerate(replay.calls) if call is overflow)
        replies = [call for call in replay.calls[place:] if call.request_hash and _is_reply(call)]
        went_on = bool(replies) or (overflow.step or 0) <= replay.last_ended
        return went_on and not any(
            (call.request_hash, call.step) == (overflow.request_hash, overflow.step)
            for call in replies
        )

    def _call(self, step: int, request: ModelRequest, request_hash: str | None) -> ModelCalled:
        started, model = time.monotonic(), request.model or self._context.options.model

        def log(completion: Completion, request_hash: str | None = None) -> ModelCalled:
            call = ModelCalled(
                step=step,
                model=model,
                label=request.label,
                **asdict(completion.usage),
                seconds=time.monotonic() - started,
                request=request.as_logged,
                request_hash=request_hash,
                **_reply_fields(completion, model or ""),
            )
            cost = self._pricing(model).cost(call, completion.billed_usd, completion.hour_writes)
            self._log(call := call.model_copy(update={"cost_usd": cost}))
            return call

        with self._context.log.harness_at_work():
            try:
                completion = self._complete(step, model, request, log)
            except ContextExceeded as error:
                completion = unbilled(str(error), TOO_LONG)
            except UnexplainedFailure as error:
                completion = unbilled(str(error), self._reason_for(error, step, model, request))
            except (ProviderError, InputError) as error:
                raise ModelFailed(str(error)) from None
            call = log(completion, request_hash)
            if call.reason == FAILED:
                raise ModelFailed(completion.text)
            return call

    def _complete(
        self,
        step: int,
        model: str | None,
        request: ModelRequest,
        on_charge: Callable[[Completion], object],
    ) -> Completion:
        messages = without_foreign_state(request.messages, model or "")
        with self._context.announce(step, f"a reply from {model}") as announced:
            on_wait = announced.write if announced else None
            completion = self._client(model).complete(
                messages, self._check_budget, on_charge, request.tools, request.settings, on_wait
            )
        if completion.problem != REFUSED:
            self._longest_read[model] = max(self._longest_read.get(model, 0), size_of(messages))
        return completion

    def _reason_for(
        self, error: UnexplainedFailure, step: int, model: str | None, request: ModelRequest
    ) -> str:
        """Decide from the run's history what a failure means, where its words do not tell.

        It stops the run at first, which loses no step. If the same prompt then fails again on a
        model that answered others, it counts as refused, or else the run could never be finished.
        """
        longest = self._longest_read.get(model)
        failed_before = any(
            call.step == step
            and call.request_hash in (request.hash, None)  # inside `recorded` there is no hash
            and call.reason in (FAILED, MAYBE_TOO_LONG)
            for call in self._context.replay.calls
        )
        if failed_before and longest is not None:
            warn(f"a prompt has failed again, and counts as refused: {error}")
            return REFUSED
        if error.is_bad_request and size_of(request.messages) > max(longest or 0, _FITS_ANY_MODEL):
            warn(f"the longest prompt so far was refused, and counts as too long: {error}")
            return MAYBE_TOO_LONG
        return FAILED

    def _client(self, model: str | None) -> Client:
        if model not in self._clients:
            settings = self._context.options.model_settings
            base_url = self._context.options.base_url
            if not self._is_on_the_runs_server(model):
                settings = {name: value for name, value in settings.items() if name == "timeout"}
                base_url = None
            self._clients[model] = Client(find_endpoint(model, base_url), settings)
        return self._clients[model]

    def _is_on_the_runs_server(self, model: str | None) -> bool:
        options = self._context.options
        return model is None or shares_server(model, options.model, options.base_url)

    def _pricing(self, model: str | None) -> Pricing:
        """Return how a model that the Lab calls is priced. --price is that of the run's own."""
        options = self._context.options
        if model == options.model:
            return options.pricing
        return Pricing(model, options.base_url if self._is_on_the_runs_server(model) else None)

    def _priced(self, call: ModelCalled) -> ModelCalled:
        return call.model_copy(update={"cost_usd": self._context.options.pricing.cost(call)})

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


def _is_reply(call: ModelCalled) -> bool:
    return call.reason not in (TOO_LONG, MAYBE_TOO_LONG, FAILED)


def _reply_fields(completion: Completion, model: str) -> dict[str, Any]:
    """Return the fields that log a reply, just as a replay will read them.

    The log holds no secret, so a reply with one is altered, and must then not be run.
    """
    secrets, problem = known_secrets(), completion.problem
    message = canonical_json(assistant_message(completion, model))
    if not problem and (found := secrets_in(completion.text + message, secrets)):
        problem = f"the reply held the {found[0][1:-1]}, which was taken out"
        warn(f"{problem}, so the reply is not used. If that is no secret, unset the variable.")
    return {
        "response": without_secrets(completion.text, secrets),
        "result": None if problem else json.loads(message),
        "reason": problem,
    }
