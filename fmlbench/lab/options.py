"""What a run is started with: the user's options, and the identity of its agent."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import BaseModel, ConfigDict, Field, JsonValue, ValidationError

from fmlbench.durations import duration_seconds
from fmlbench.errors import InputError, unknown_name
from fmlbench.events import Network, Split
from fmlbench.execution.machine import default_threads
from fmlbench.execution.sandboxes import SandboxChoice
from fmlbench.llm.endpoint import check_base_url
from fmlbench.llm.prices import Price, Pricing, read_price
from fmlbench.llm.settings import check_settings, model_settings
from fmlbench.task.spec import DEFAULT_PROFILE, GivenDraw
from fmlbench.validation import problems

_DEFAULT_CONFIRM_SEEDS = 3
_FEWEST_STEPS_TO_CONFIRM = 20


class OwnFile(NamedTuple):
    """One file of a user's agent."""

    name: str  # as the log has it, without the folders above the agent
    path: Path
    sha256: str


@dataclass(frozen=True)
class AgentIdentity:
    """What a run logs of its agent's code. A program with its own main loop has none."""

    hash: str  # runs with the same hash pool in the tables
    bytes_hash: str  # of the raw files, as provenance
    revision: int | None = None  # of a built-in agent
    proposer_revision: int | None = None  # where a user's agent imports the proposer
    format_1_hash: str | None = None  # what `hash` is in a log of format 1
    files: tuple[OwnFile, ...] = ()


class RunOptions(BaseModel):
    """All that a user decides about one run. Make one with `checked`."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    agent: Annotated[str, Field(min_length=1)]
    agent_source: str | None = None  # what `fmlbench run` loads; None for a loop of one's own
    agent_hash: str | None = None
    agent_isolation: Literal["in_process", "sandboxed"] = "in_process"
    network: Network | None = None  # of an outside program; the registry of agents sets it
    params: dict[str, JsonValue] = {}
    model: str | None = None
    base_url: str | None = None
    price: Price | None = None
    steps: Annotated[int, Field(ge=0, le=10**9)] = 100
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 0  # NumPy takes no other
    round: Annotated[int, Field(ge=0)] = 0
    profile: str = DEFAULT_PROFILE
    feedback: Split = "val"
    workers: Annotated[int, Field(ge=1, le=1024)] = 1
    # For each candidate. None sets no limit, as a run of format 1 may have had none.
    threads: Annotated[int, Field(ge=1, le=1024)] | None = Field(default_factory=default_threads)
    sandbox: SandboxChoice = "auto"
    max_seconds: Annotated[float, Field(gt=0)] | None = None
    max_tokens: Annotated[int, Field(gt=0, lt=2**63)] | None = None
    max_cost_usd: Annotated[float, Field(gt=0)] | None = None
    study: str | None = None
    confirm: Annotated[int, Field(ge=0, le=1000)] | None = None  # see `confirm_seeds`
    draw: GivenDraw | None = None  # None leaves it to the profile

    @property
    def confirm_seeds(self) -> int:
        """How many fresh seeds a new run is confirmed on. A loop of one's own must ask for any."""
        if self.confirm is not None:
            return self.confirm
        is_long = self.steps >= _FEWEST_STEPS_TO_CONFIRM
        return _DEFAULT_CONFIRM_SEEDS if is_long and self.agent_source else 0

    @property
    def model_settings(self) -> dict[str, Any]:
        return model_settings(self.params)

    @property
    def pricing(self) -> Pricing:
        return Pricing(self.model, self.base_url, self.price)

    @classmethod
    def checked(cls, **given: Any) -> "RunOptions":
        """Validate a user's options, with `max_time` (as in "1h30m") and `max_cost` among them."""
        if (time := given.pop("max_time", None)) is not None:
            is_text = isinstance(time, str)
            given["max_seconds"] = duration_seconds(time, "--max-time") if is_text else time
        if (cost := given.pop("max_cost", None)) is not None:
            given["max_cost_usd"] = cost
        if given.get("price") is not None:
            given["price"] = read_price(given["price"])
        try:
            options = cls(**given)
        except ValidationError as error:
            problem = problems(error, cls)[0]
            if problem.is_unknown_key:
                raise unknown_name("option", problem.key, cls.model_fields) from None
            raise InputError(f"Bad {problem.message}.") from None
        if options.base_url is not None:
            check_base_url(options.base_url)
        check_settings(options.model_settings)
        return options
