"""Admitting calls while the budget lasts, and logging each with its price."""

import json
import math
import time
from collections import Counter
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from fmlbench.digests import digest
from fmlbench.errors import FmlbenchError, RunStopped
from fmlbench.evaluation.feedback import shortened
from fmlbench.events import AgentActed, Event, ModelCalled
from fmlbench.gateway.refusals import Refusal
from fmlbench.gateway.replies import PassingReply
from fmlbench.lab.session import OpenRun
from fmlbench.llm.completion import Usage
from fmlbench.llm.endpoint import provider_of
from fmlbench.llm.providers import PROVIDERS
from fmlbench.llm.usage import billed_usd, hour_writes
from fmlbench.terminal import one_line

CALLS_PER_STEP = 2000
NOTES_PER_STEP = 200
CUT_OFF = "the reply was cut off, so its tokens are estimated"
NOT_COUNTED = "the server gave no count, so the tokens are estimated"

_CHARACTERS_PER_TOKEN = 4
_LONGEST_LOGGED_REQUEST = 10**6


@dataclass
class Call:
    """A call that has been admitted."""

    step: int
    request: dict[str, Any]
    size: int  # of the request, in bytes
    reply: PassingReply
    started: float = field(default_factory=time.monotonic)
    is_logged: bool = False


class Meter:
    """Keeps a run's account at the gateway.

    The gateway's thread calls it, since the harness's own is busy for as long as a step runs.
    """

    def __init__(self, run: OpenRun) -> None:
        self._lab, self._context = run
        self._calls: Counter[int] = Counter()
        self._notes: Counter[int] = Counter()
        self._logged_messages: set[str] = set()
        self._is_stopped = False
        self.spent: str | None = None  # the budget for which a call has been refused
        self.is_flooded = False  # it has made too many calls without a step
        options = self._context.options
        self.has_limit = bool(options.max_tokens or options.max_cost_usd)
        self._priced(ModelCalled(model=options.model, input_tokens=1, output_tokens=1))  # loads

    def admit(self) -> int:
        """Return the step that a new call belongs to, or refuse the call."""
        budget, step = self._context.budget, self._step()
        if spent := "max_time" if budget.seconds_left() <= 0 else budget.overspent():
            self.spent = spent
            raise Refusal("budget", f"The run's budget is spent ({spent}).")
        self._calls[step] += 1
        self.is_flooded |= self._calls[step] > CALLS_PER_STEP
        if self.is_flooded or self._is_stopped:
            raise Refusal("budget", "The run is being stopped.")
        return step

    def log(self, call: Call, *, is_whole: bool) -> None:
        """Log a call and charge it to the budget, unless that has been done."""
        if call.is_logged:
            return
        call.is_logged, reply = True, call.reply
        if reply.error:
            self.note("error", f"The provider answered: {json.dumps(reply.error)}")
            if not reply.characters and reply.usage == Usage():
                return
        usage, reason = reply.usage, None
        is_final = reply.counted or (is_whole and not reply.error)
        if not (is_final and usage.input_tokens and usage.output_tokens is not None):
            usage, reason = _estimated(call), NOT_COUNTED if is_final else CUT_OFF
        event = ModelCalled(
            step=call.step,
            model=self._context.options.model,
            **asdict(usage),
            seconds=time.monotonic() - call.started,
            request=self._new_messages(call.request),
            response="".join(reply.text),
            reason=reason,
        )
        billed = None if reason else self._billed_usd(reply)
        event = self._priced(event, billed, hour_writes(reply.raw_usage))
        self._context.budget.charge(event)
        self._append(event)

    def note(self, kind: str, text: str) -> None:
        """Add a row to the transcript. Of a flood, only the first are kept."""
        step = self._step()
        self._notes[step] += 1
        if self._notes[step] == NOTES_PER_STEP + 1:
            kind, text = "gap", "The gateway's further rows for this step are left out."
        if self._notes[step] <= NOTES_PER_STEP + 1:
            self._append(AgentActed(step=step, kind=kind, response=one_line(text, 2000)))

    def stop(self, why: str) -> None:
        """Refuse all further calls, and have the harness's own thread stop the run."""
        self._is_stopped = True
        self._context.log.stop(why)

    def _step(self) -> int:
        return len(self._lab.steps) + 1

    def _billed_usd(self, reply: PassingReply) -> float | None:
        provider = provider_of(self._context.options.model)
        return (
            billed_usd(reply.raw_usage) if provider and PROVIDERS[provider].reports_cost else None
        )

    def _priced(
        self, call: ModelCalled, billed: float | None = None, for_an_hour: int | None = None
    ) -> ModelCalled:
        pricing = self._context.options.pricing
        cost = pricing.cost(call, billed, for_an_hour)
        if cost is None:  # as for counts that contradict each other, which must not come free
            uncached = {"cached_input_tokens": None, "cache_write_tokens": None}
            cost = pricing.cost(call.model_copy(update=uncached))
        return call.model_copy(update={"cost_usd": cost})

    def _new_messages(self, request: dict[str, Any]) -> list[Any]:
        """Return the messages that no earlier call had in their place.

        Each call repeats the whole conversation, so the log would grow with its square.
        """
        given = request.get("messages") or request.get("input") or []
        messages = given if isinstance(given, list) else [{"role": "user", "content": given}]
        if system := request.get("system") or request.get("instructions"):
            messages = [{"role": "system", "content": system}, *messages]
        by_digest = {digest([place, each]): each for place, each in enumerate(messages)}
        new = [each for key, each in by_digest.items() if key not in self._logged_messages]
        self._logged_messages.update(by_digest)
        if len(text := json.dumps(new)) > _LONGEST_LOGGED_REQUEST:
            return [{"role": "user", "content": shortened(text)}]
        return new

    def _append(self, event: Event) -> None:
        log = self._context.log
        try:
            with log.harness_at_work(even_if_stopped=True):  # the call has been paid for
                log.journal.append(event)
        except RunStopped:  # which the log raises again in the harness's own thread
            self._is_stopped = True


def too_many_calls(program: str) -> FmlbenchError:
    return FmlbenchError(f"{program} made over {CALLS_PER_STEP:,} model calls without a step.")


def _estimated(call: Call) -> Usage:
    """Fill in what the server has not counted, from the sizes of the request and the reply."""
    usage = call.reply.usage
    written = math.ceil(call.reply.characters / _CHARACTERS_PER_TOKEN)
    return replace(
        usage,
        input_tokens=usage.input_tokens or math.ceil(call.size / _CHARACTERS_PER_TOKEN),
        output_tokens=max(usage.output_tokens or 0, written),
    )
