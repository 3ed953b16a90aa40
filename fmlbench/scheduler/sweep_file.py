"""Finding and reading a sweep file."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, cast

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    JsonValue,
    ValidationError,
    model_validator,
)

from fmlbench.errors import InputError, unknown_name
from fmlbench.execution.machine import default_threads
from fmlbench.task.spec import GivenDraw
from fmlbench.text import read_text
from fmlbench.validation import Problem, parse_toml, problems

STUDIES = Path(__file__).parent / "studies"
_MOST_BYTES = 2**20
_SINGULAR = {"task": "tasks", "agent": "agents", "model": "models", "entries": "entry"}

Text = Annotated[str, Field(min_length=1)]
Names = Annotated[list[Text], BeforeValidator(lambda v: [v] if isinstance(v, str) else v)]


def _with_dotted_keys(given: Any) -> Any:
    """Flatten `model.temperature = 1`, which TOML reads as a table, back into one key."""
    if not isinstance(given, dict) or not isinstance(given.get("model"), dict):
        return given
    rest = {key: value for key, value in given.items() if key != "model"}
    return rest | {f"model.{key}": value for key, value in given["model"].items()}


class RunKeys(BaseModel):
    """The options of `run`, for the whole file or for one entry. `RunOptions` judges them."""

    model_config = ConfigDict(frozen=True, extra="forbid", strict=True, allow_inf_nan=False)

    name: Text | None = None
    set: Annotated[dict[str, JsonValue], BeforeValidator(_with_dotted_keys)] = {}
    steps: int | None = None
    profile: Text | None = None
    feedback: Text | None = None
    workers: int | None = None
    sandbox: Text | None = None
    base_url: Text | None = None
    price: JsonValue = None
    max_time: Text | float | None = None
    max_tokens: int | None = None
    max_cost: float | None = None
    confirm: int | None = None

    def run_options(self) -> dict[str, Any]:
        passed_on = RunKeys.model_fields.keys() - {"name", "set"}
        return self.model_dump(include=passed_on, exclude_none=True)


class EntryTable(RunKeys):
    agent: Text
    model: Text | None = None
    grid: Annotated[dict[str, JsonValue], BeforeValidator(_with_dotted_keys)] = {}

    @model_validator(mode="after")
    def _check_grid(self) -> "EntryTable":
        for key, values in self.grid.items():
            if not isinstance(values, list) or not values:
                raise ValueError(f"grid takes a list of values for each key, as in {key} = [1, 2]")
            if key in self.set:
                raise ValueError(f"{key} is in both `set` and `grid`. Keep one")
        return self

    @property
    def axes(self) -> dict[str, list[JsonValue]]:
        """The values that `grid` gives each parameter."""
        return cast(dict[str, list[JsonValue]], self.grid)


class SweepSpec(RunKeys):
    """What a sweep file may say."""

    tasks: Annotated[Names, Field(min_length=1)]
    agents: Names = []
    models: Names = []
    entry: list[EntryTable] = []
    rounds: Annotated[int, Field(ge=1, le=10_000)] = 1
    seed: Annotated[int, Field(ge=0)] = 0
    draw: GivenDraw | None = None
    study: Text | None = None
    jobs: Annotated[int, Field(ge=1, le=10_000)] | None = None
    threads: Annotated[int, Field(ge=1, le=1024)] | None = None
    max_total_cost: Annotated[float, Field(gt=0)] | None = None
    ship: Names = []

    @property
    def threads_each(self) -> int:
        """The threads that each candidate gets."""
        return self.threads or default_threads()


@dataclass(frozen=True)
class SweepFile:
    path: Path
    spec: SweepSpec

    def place(self, written: str) -> Path:
        """Resolve a path in the file, which counts from the file's folder."""
        return self.path.resolve().parent / os.path.expanduser(written)

    def with_models(self, models: list[str]) -> "SweepFile":
        """Return the sweep with these models in place of every model that it names."""
        if not all(models):
            raise InputError("--model takes a name, such as mutator.")
        entries = [table.model_copy(update={"model": None}) for table in self.spec.entry]
        spec = self.spec.model_copy(update={"models": models, "entry": entries})
        return SweepFile(self.path, spec)


def shipped_studies() -> dict[str, Path]:
    return {path.stem: path for path in sorted(STUDIES.glob("*.toml"))}


def find_sweep(wanted: str) -> SweepFile:
    """Read a sweep file, or the shipped study of that name."""
    path = Path(os.path.expanduser(wanted))
    if not path.exists() or path.is_dir():
        if wanted not in shipped_studies():
            raise unknown_name("sweep", wanted, shipped_studies(), "No file has that name either.")
        path = shipped_studies()[wanted]
    if path.stat().st_size > _MOST_BYTES:
        raise InputError(f"{path} is larger than a sweep file may be, {_MOST_BYTES:,} bytes.")
    return SweepFile(path, _parse(read_text(path), path))


def _parse(text: str, path: Path) -> SweepSpec:
    try:
        given = _respelt(parse_toml(text, str(path)), _SINGULAR, path)
        if isinstance(entries := given.get("entry"), list):
            given["entry"] = [_respelt(e, {}, path) if isinstance(e, dict) else e for e in entries]
        spec = SweepSpec.model_validate(given)
    except ValidationError as error:
        messages = map(_explain, problems(error, SweepSpec))
        raise InputError("\n  ".join([f"{path} is wrong:", *messages])) from None
    if not spec.agents and not spec.entry:
        raise InputError(f'{path} names no agent. Add agents = ["random-search"], or an [[entry]].')
    return spec


def _respelt(table: dict[str, Any], aliases: dict[str, str], path: Path) -> dict[str, Any]:
    """Spell a table's keys in our way, since they may be written as the options of `run` are."""
    respelt: dict[str, Any] = {}
    for key, value in table.items():
        if (ours := aliases.get(key, key.replace("-", "_"))) in respelt:
            raise InputError(f"{path} gives {ours} twice, in two spellings. Keep one.")
        respelt[ours] = value
    return respelt


def _explain(problem: Problem) -> str:
    """Word a problem, and say where a key belongs that is only in the wrong place."""
    name = problem.key.rpartition(".")[2]
    if problem.is_unknown_key and name in SweepSpec.model_fields:
        return f"{problem.key} holds for the whole sweep. Move it above the first table."
    if problem.is_unknown_key and name == "grid":
        return "grid varies the parameters of one agent. Move it into an [[entry]]."
    if problem.is_unknown_key and name in ("gpus", "ray", "shard", "store"):
        return f"{problem.key} belongs on the command line, as --{name}."
    return problem.message
