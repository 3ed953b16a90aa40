"""`lab.recorded`: a function's result, logged once and given back on every resume."""

import json
import sys
import threading
from collections.abc import Callable
from typing import Any

from fmlbench.events import ValueRecorded
from fmlbench.lab.randomness import CountingRandom
from fmlbench.lab.replay import Replay
from fmlbench.lab.run_log import RunLog


class Recording:
    def __init__(self, recorder: RunLog, replay: Replay, rng: CountingRandom) -> None:
        self._recorder = recorder
        self._replay = replay
        self._rng = rng
        self._thread = threading.local()

    @property
    def active(self) -> bool:
        """Whether this thread is inside a recorded function, which a resume would skip whole."""
        return getattr(self._thread, "active", False)

    def result(self, step: int, key: str, function: Callable[[], object]) -> Any:
        if self.active:
            return _as_logged(key, function())
        logged = self._replay.next_value(ValueRecorded(key=key).key)
        if logged is None:
            logged = self._call(step, key, function)
        self._rng.skip_to(logged.rng_position or 0)  # past what the function drew
        if logged.kind:
            raise _rebuilt(logged.kind, logged.error or "")
        return logged.result

    def _call(self, step: int, key: str, function: Callable[[], object]) -> ValueRecorded:
        def log(**outcome: Any) -> ValueRecorded:
            event = ValueRecorded(step=step, key=key, rng_position=self._rng.position, **outcome)
            if not self._recorder.journal.closed:  # even if the run is stopping: it is paid for
                with self._recorder.at_work(even_if_stopped=True) as journal:
                    journal.append(event)
            return event

        self._recorder.raise_if_stopped()
        self._thread.active = True
        try:
            result = _as_logged(key, function())
        except Exception as error:
            log(kind=f"{type(error).__module__}:{type(error).__qualname__}", error=str(error))
            raise
        finally:
            self._thread.active = False
        logged = log(result=result)
        self._recorder.raise_if_stopped()
        return logged


def _as_logged(key: str, value: object) -> Any:
    """The first call must return what a replay would: lists for tuples, and sorted keys."""
    try:
        plain = json.loads(json.dumps(value, allow_nan=False))
    except (TypeError, ValueError) as error:
        raise TypeError(f"The result of lab.recorded({key!r}) must be JSON: {error}") from None
    return json.loads(json.dumps(plain, sort_keys=True))


def _rebuilt(kind: str, message: str) -> Exception:
    """Of the same class and text, so that the agent handles it as it did before."""
    module, _, name = kind.partition(":")
    found: Any = sys.modules.get(module)
    for part in name.split("."):
        found = getattr(found, part, None)
    if not (isinstance(found, type) and issubclass(found, Exception)):
        return RuntimeError(message)
    same_text: Any = type(found.__name__, (found,), {"__str__": lambda _: message})
    error: Exception = same_text.__new__(same_text, message)
    return error
