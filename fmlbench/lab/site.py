"""What an outside program needs from its run, beyond what the Lab shows an agent."""

import dataclasses
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from fmlbench.evaluation.stages import EvalConfig
from fmlbench.events import Event
from fmlbench.execution.access import Access
from fmlbench.lab.budget import Budget
from fmlbench.lab.options import RunOptions
from fmlbench.lab.replay import Replay
from fmlbench.lab.run_log import RunLog
from fmlbench.task.prepared import PreparedTask


@dataclass(frozen=True)
class Site:
    task: PreparedTask
    options: RunOptions
    conditions: EvalConfig
    budget: Budget
    _recorder: RunLog
    _replay: Replay

    def access(self, readable: Iterable[Path], writable: Iterable[Path]) -> Access:
        """That of a stage with no data, and the network."""
        own = self.task.access(writable, self.conditions.store)
        return dataclasses.replace(own, readable=(*own.readable, *map(str, readable)), network=True)

    def log(self, *events: Event) -> None:
        with self._recorder.at_work() as journal:
            journal.append(*events)

    def expect_no_replay(self) -> None:
        """Every report of usage from now on is of a new call, however like a logged one."""
        for call in self._replay.calls:
            self._replay.repeats(call)
