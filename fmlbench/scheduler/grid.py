"""A grid of runs: one cell for each task, entry and round."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from fmlbench.agents.loading.registry import Agent
from fmlbench.digests import canonical_json, digest
from fmlbench.errors import FmlbenchError, InputError
from fmlbench.keys import known_secrets, without_secrets
from fmlbench.lab.options import RunOptions
from fmlbench.llm.endpoint import MUTATOR, Endpoint, find_endpoint, provider_of
from fmlbench.scheduler.job import Job
from fmlbench.store.layout import Store
from fmlbench.task.draws import Draw, Draws
from fmlbench.task.loading import Task
from fmlbench.task.version import TaskVersion
from fmlbench.terminal import one_line

# The fields of `run_started` that say which cell a run fills. No host or path is among them.
CELL_FIELDS = (
    *("task", "task_version", "profile", "feedback", "agent", "params", "model", "seed", "study"),
    *("steps_assigned", "max_seconds", "max_tokens", "max_cost_usd", "draw"),
)


def cell_key(started: Mapping[str, Any]) -> str:
    """Return a digest that a cell shares with the runs that fill it."""
    return digest([started.get(name) for name in CELL_FIELDS])


@dataclass(frozen=True, eq=False)
class Entry:
    """An agent with its parameters, model and budget: one row of the leaderboard."""

    agent: Agent
    options: RunOptions  # of round 0
    varied: tuple[str, ...] = ()  # the parameters in which it differs from the rest of its `grid`

    @classmethod
    def of(
        cls,
        agent: Agent,
        rounds: int,
        *,
        name: str | None = None,
        params: Mapping[str, Any] | None = None,
        **options: Any,
    ) -> "Entry":
        """Validate what a user gave for an entry. `options` are further fields of `RunOptions`."""
        resolved = agent.resolve_params(params or {})
        first = RunOptions.checked(
            agent=name or agent.name,
            agent_source=agent.source,
            agent_hash=agent.identity.hash,
            agent_isolation=agent.isolation,
            network=agent.network(resolved),
            params=resolved,
            **options,
        )
        RunOptions.checked(**first.model_dump() | {"seed": first.seed + rounds - 1})  # the last
        return cls(agent, first)

    @property
    def may_pay(self) -> bool:
        return self.agent.uses_model and self.options.model != MUTATOR

    @property
    def grid_values(self) -> str:
        """Its place in its `grid`, as in "explore=0.5". Empty if it has none."""
        params = json.loads(self.fields["params"])
        values = {key: json.dumps(params[key], ensure_ascii=False) for key in self.varied}
        return ", ".join(f"{key}={value}" for key, value in values.items())

    @cached_property
    def label(self) -> str:
        agent, model = self.options.agent, self.options.model
        if self.varied:
            agent += f" [{one_line(self.grid_values, 100)}]"
        return f"{agent} with {model}" if model else agent

    @cached_property
    def fields(self) -> dict[str, Any]:
        """Its part of `CELL_FIELDS`, as the log will have them."""
        params = without_secrets(canonical_json(self.options.params), known_secrets())
        return self.options.model_dump() | {"params": params, "steps_assigned": self.options.steps}

    def check_can_run(self) -> None:
        """Raise InputError for all that is known to stop its runs, such as a missing key."""
        options, model = self.options, self.options.model
        self.agent.check(options)
        # To an outside program the model is a label, as is a name with no provider to any agent.
        if self.agent.isolation == "in_process" and provider_of(model):
            find_endpoint(model, options.base_url)
        needs_a_price = options.max_cost_usd and model not in (None, MUTATOR)
        if needs_a_price and not options.pricing.knows_the_price:
            raise InputError(
                f"--max-cost needs the price of {model}, which is not known. Give it with --price."
            )

    @cached_property
    def endpoint(self) -> Endpoint | None:
        """Where the harness will call its model. None if the harness calls none for it."""
        options = self.options
        is_served = provider_of(options.model) or (options.model and options.base_url)
        harness_calls = self.agent.calls_through_harness(options.params)
        if self.may_pay and options.steps and is_served and harness_calls:
            return find_endpoint(options.model, options.base_url)
        return None

    def refusal(self, limit_usd: float | None) -> str | None:
        """Say why it cannot run in a sweep with this spending limit, if it cannot."""
        preface = ""
        try:
            self.check_can_run()
            if limit_usd and self.may_pay:
                preface = "max_total_cost cannot be kept, as --max-cost cannot: "
                limited = self.options.model_copy(update={"max_cost_usd": limit_usd})
                Entry(self.agent, limited).check_can_run()
        except InputError as error:
            return f"{replace(self, varied=()).label}: {preface}{error}"  # once for a whole grid
        return None


@dataclass(frozen=True, eq=False)
class GridTask:
    """A task at one profile. Where its version cannot be had, `problem` says why."""

    task: Task
    profile: str
    draws: Draws
    version: TaskVersion | None
    problem: FmlbenchError | None = None

    @cached_property
    def fields(self) -> dict[str, str | None]:
        """Its part of `CELL_FIELDS`."""
        version = str(self.version) if self.version else None
        return {"task": self.task.spec.name, "task_version": version, "profile": self.profile}


@dataclass(frozen=True, eq=False)
class Cell:
    """The place of one run in the grid."""

    on: GridTask
    entry: Entry
    round: int

    @property
    def seed(self) -> int:
        return self.entry.options.seed + self.round

    @property
    def options(self) -> RunOptions:
        return self.entry.options.model_copy(update={"seed": self.seed, "round": self.round})

    @property
    def task(self) -> str:
        return self.on.task.spec.name

    @property
    def label(self) -> str:
        return f"{self.entry.label} on {self.task}, seed {self.seed}"

    @cached_property
    def draw(self) -> Draw:
        return self.on.draws.of_seed(self.seed)

    @property
    def fields(self) -> dict[str, Any]:
        own = {"seed": self.seed, "draw": self.draw.draw, "secret_id": self.draw.secret_id}
        return self.entry.fields | self.on.fields | own

    @cached_property
    def key(self) -> str:
        return cell_key(self.fields)

    def job(self, store: Store, resume: str | None = None) -> Job:
        """Return the job that fills this cell: with a new run, or by continuing one."""
        assert self.on.version
        agent, parts = self.entry.agent.identity, self.on.version.parts
        return Job(store, self.on.task.folder, self.options, agent, resume, parts, self.draw)
