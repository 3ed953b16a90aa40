"""What an agent does between steps: model calls, and other things that would not repeat."""

import json
import threading
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from pydantic import ValidationError

from fmlbench.errors import BudgetSpent, InputError
from fmlbench.events import ModelCalled, ValueRecorded
from fmlbench.lab.budget import Budget
from fmlbench.lab.options import RunOptions
from fmlbench.lab.randomness import CountingRandom
from fmlbench.lab.recorder import Recorder
from fmlbench.lab.replay import Replay
from fmlbench.llm.prices import cost_usd

_PRICED_COUNTS = {"input_tokens", "output_tokens", "cached_input_tokens", "cache_write_tokens"}


class Calls:
    """`step` is the step that a call prepares."""

    def __init__(
        self, options: RunOptions, recorder: Recorder, replay: Replay, budget: Budget
    ) -> None:
        self._options = options
        self._recorder = recorder
        self._replay = replay
        self._budget = budget
        self._thread = threading.local()

    @property
    def inside_recorded(self) -> bool:
        return getattr(self._thread, "depth", 0) > 0

    def ask(self, step: int, messages: str | Sequence[Mapping[str, str]]) -> str:
        raise InputError("This agent asks a model. Name one with --model.")

    def record_usage(self, step: int, columns: dict[str, Any]) -> None:
        try:
            call = ModelCalled.model_validate({"step": step} | columns)
        except ValidationError as error:
            details = error.errors()[0]
            raise ValueError(f"record_usage: {details['loc'][0]}: {details['msg']}") from None
        if call.cost_usd is None:
            price = cost_usd(call.model, **call.model_dump(include=_PRICED_COUNTS))
            call = call.model_copy(update={"cost_usd": price})
        # Inside `recorded` a call has really been made; outside, the report may be a replay's.
        if self.inside_recorded or not self._replay.repeats(call):
            spent = self._budget.overspent()
            self._log(call)
            if spent:
                raise BudgetSpent(spent)

    def recorded(
        self, step: int, key: str, function: Callable[[], object], rng: CountingRandom
    ) -> Any:
        logged = self._replay.next_value(ValueRecorded(key=key).key)
        if logged is None:
            self._thread.depth = getattr(self._thread, "depth", 0) + 1
            try:
                value = function()
            finally:
                self._thread.depth -= 1
            result = _as_logged(key, value)
            logged = ValueRecorded(step=step, key=key, result=result, rng_position=rng.position)
            # What is recorded within another is never asked for again, so it must not queue up.
            if not self.inside_recorded:
                with self._recorder.at_work() as journal:
                    journal.append(logged)
        rng.skip_to(logged.rng_position or 0)  # past what the function drew
        return logged.result

    def _check_budget(self) -> None:
        """Before a call is paid for."""
        if spent := self._budget.overspent() or "max_time" * (self._budget.seconds_left() <= 0):
            raise BudgetSpent(spent)

    def _log(self, call: ModelCalled) -> None:
        with self._recorder.at_work() as journal:
            journal.append(call)
            self._budget.charge(call)
            if option := self._budget.cannot_count(call):
                raise InputError(
                    f"{option} cannot be kept, since the tokens or the price of a call to "
                    f"{call.model or 'a model'} are unknown. Report them, or run without it."
                )


def _as_logged(key: str, value: object) -> Any:
    """The first call must return what a replay would: lists for tuples, and sorted keys."""
    try:
        plain = json.loads(json.dumps(value, allow_nan=False))
    except (TypeError, ValueError) as error:
        raise TypeError(f"The result of lab.recorded({key!r}) must be JSON: {error}") from None
    return json.loads(json.dumps(plain, sort_keys=True))
