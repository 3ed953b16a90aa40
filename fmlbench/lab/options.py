"""The settings of one run."""

from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, JsonValue, ValidationError

from fmlbench.errors import InputError, suggest
from fmlbench.events import Split
from fmlbench.task.spec import DEFAULT_PROFILE


class RunOptions(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    agent: Annotated[str, Field(min_length=1)]
    agent_source: str | None = None  # what `fmlbench run` loads; None for a loop of one's own
    agent_hash: str | None = None
    params: dict[str, JsonValue] = {}
    model: str | None = None
    steps: Annotated[int, Field(ge=0, le=10**9)] = 100
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 0  # NumPy takes no other
    round: Annotated[int, Field(ge=0)] = 0
    profile: str = DEFAULT_PROFILE
    feedback: Split = "val"
    workers: Annotated[int, Field(ge=1, le=1024)] = 1
    study: str | None = None

    @classmethod
    def checked(cls, **given: Any) -> "RunOptions":
        try:
            return cls(**given)
        except ValidationError as error:
            details = error.errors()[0]
            name = str(details["loc"][0])
            if details["type"] == "extra_forbidden":
                problem = f"Unknown option {name!r}. {suggest(name, cls.model_fields)}"
            else:
                problem = f"Bad {name}: {details['msg']}, but it is {details['input']!r}."
            raise InputError(problem) from None
