"""What a run is started with: the user's options, and the identity of its agent."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import BaseModel, ConfigDict, Field, JsonValue, ValidationError

from fmlbench.errors import InputError, unknown_name
from fmlbench.events import Network, Split
from fmlbench.execution.machine import default_threads
from fmlbench.execution.sandboxes import SandboxChoice
from fmlbench.llm.endpoint import check_base_url
from fmlbench.llm.prices import Price, Pricing, read_price
from fmlbench.llm.settings import check_settings, model_settings
from fmlbench.task.spec import DEFAULT_PROFILE
from fmlbench.validation import problems

_UNITS = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86400}
_UNIT = r"(s)(?:ec(?:ond)?s?)?|(m)(?:in(?:ute)?s?)?|(h)(?:ours?|rs?)?|(d)(?:ays?)?"
_AMOUNT = rf"(\d+(?:\.\d*)?|\.\d+) *(?:{_UNIT}) *"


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
    confirm: Annotated[int, Field(ge=0, le=1000)] | None = None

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
            given["max_seconds"] = _seconds(time) if isinstance(time, str) else time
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


def _seconds(duration: str) -> float:
    text = duration.strip().lower()
    if re.fullmatch(r"\d+\.?\d*", text):
        return float(text)
    if clock := re.fullmatch(r"(\d+):(\d\d):(\d\d)", text):
        text = "{}h{}m{}s".format(*clock.groups())
    if len(text) > 100 or not re.fullmatch(f"(?:{_AMOUNT})+", text):
        raise InputError(f"--max-time takes a duration such as 90s, 1h30m or 2d, not {duration!r}.")
    return sum(float(n) * _UNITS["".join(unit)] for n, *unit in re.findall(_AMOUNT, text))
