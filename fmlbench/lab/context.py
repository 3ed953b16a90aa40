"""All that one attempt at a run works with."""

from collections.abc import Callable
from dataclasses import dataclass

from fmlbench.evaluation.evaluator import Announce, EvalConfig, EvaluatorPool
from fmlbench.execution.sandbox_choice import choose_sandbox
from fmlbench.lab.budget import Budget
from fmlbench.lab.inheritance import Inheritance
from fmlbench.lab.options import RunOptions
from fmlbench.lab.replay import Replay
from fmlbench.lab.run_log import RunLog
from fmlbench.lab.types import CountingRandom, Step
from fmlbench.task.draws import Draw
from fmlbench.task.prepared import PreparedTask


@dataclass(frozen=True)
class RunContext:
    """Made by `open_run` for the Lab and for the host of an outside program. No agent gets it."""

    task: PreparedTask
    draw: Draw
    options: RunOptions
    config: EvalConfig
    evaluators: EvaluatorPool
    log: RunLog
    announce: Announce
    replay: Replay  # what earlier attempts logged
    inheritance: Inheritance
    budget: Budget
    rng: CountingRandom
    on_step: Callable[[Step], None]  # hears of each step that ends in this attempt
    tests_late: bool  # the task's test stages wait until the search has ended
    confirm_seeds: int  # on how many fresh seeds the selected step is scored after the search

    @property
    def agent_sandbox(self) -> str:
        """What confines an outside program. It runs on the machine, also if stages use an image."""
        return choose_sandbox(self.options.sandbox)
