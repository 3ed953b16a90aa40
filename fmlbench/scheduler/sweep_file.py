"""Finding and reading a sweep file."""

import os
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, JsonValue, ValidationError
from pydantic_core import ErrorDetails

from fmlbench.errors import InputError, suggest, unknown_name
from fmlbench.text import read_text

STUDIES = Path(__file__).parent / "studies"
_MOST_BYTES = 2**20
_SINGULAR = {"task": "tasks", "agent": "agents", "model": "models", "entries": "entry"}

Text = Annotated[str, Field(min_length=1)]
Names = Annotated[list[Text], BeforeValidator(lambda v: [v] if isinstance(v, str) else v)]


def _with_dotted_keys(given: Any) -> Any:
    """TOML reads `model.temperature = 1` as a table."""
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

    def run_options(self) -> dict[str, Any]:
        passed_on = RunKeys.model_fields.keys() - {"name", "set"}
        return self.model_dump(include=passed_on, exclude_none=True)


class EntryTable(RunKeys):
    agent: Text
    model: Text | None = None


class SweepSpec(RunKeys):
    tasks: Annotated[Names, Field(min_length=1)]
    agents: Names = []
    models: Names = []
    entry: list[EntryTable] = []
    rounds: Annotated[int, Field(ge=1, le=10_000)] = 1
    seed: Annotated[int, Field(ge=0)] = 0
    study: Text | None = None
    jobs: Annotated[int, Field(ge=1, le=10_000)] | None = None
    threads: Annotated[int, Field(ge=1, le=1024)] | None = None
    max_total_cost: Annotated[float, Field(gt=0)] | None = None
    ship: Names = []


@dataclass(frozen=True)
class SweepFile:
    path: Path
    spec: SweepSpec

    def place(self, written: str) -> Path:
        """A path in the file counts from the file's folder."""
        return self.path.resolve().parent / os.path.expanduser(written)


def shipped_studies() -> dict[str, Path]:
    return {path.stem: path for path in sorted(STUDIES.glob("*.toml"))}


def find_sweep(wanted: str) -> SweepFile:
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
        given = _respelt(tomllib.loads(text), _SINGULAR, path)
        if isinstance(entries := given.get("entry"), list):
            given["entry"] = [_respelt(e, {}, path) if isinstance(e, dict) else e for e in entries]
        spec = SweepSpec.model_validate(given)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        quotes = " Use plain quotation marks." * any(mark in text for mark in "“”\u2018\u2019")
        raise InputError(f"{path} is not valid TOML: {error}.{quotes}") from None
    except ValidationError as error:
        problems = dict.fromkeys(map(_explain, error.errors()))
        raise InputError("\n  ".join([f"{path} is wrong:", *problems])) from None
    if not spec.agents and not spec.entry:
        raise InputError(f'{path} names no agent. Add agents = ["random-search"], or an [[entry]].')
    return spec


def _respelt(table: dict[str, Any], aliases: dict[str, str], path: Path) -> dict[str, Any]:
    """Keys may be written as the options of `run` are."""
    respelt: dict[str, Any] = {}
    for key, value in table.items():
        if (ours := aliases.get(key, key.replace("-", "_"))) in respelt:
            raise InputError(f"{path} gives {ours} twice, in two spellings. Keep one.")
        respelt[ours] = value
    return respelt


def _explain(details: ErrorDetails) -> str:
    key, *rest = details["loc"]
    table: type[BaseModel] = SweepSpec
    where = ""
    if key == "entry" and len(rest) > 1:
        where, key, table = f"entry {int(rest[0]) + 1}: ", rest[1], EntryTable
    if details["type"] == "missing":
        return f"{where}{key} is missing"
    if details["type"] == "extra_forbidden":
        if key in SweepSpec.model_fields:
            return f"{where}{key} holds for the whole sweep. Move it above the first table."
        if key in ("gpus", "ray", "shard", "store"):
            return f"{where}{key} belongs on the command line, as --{key}."
        return f"{where}{key} is an unknown key. {suggest(str(key), table.model_fields)}"
    if key == "entry":
        return "entry is a list of tables: write [[entry]]"
    return f"{where}{key}: {details['msg']}, but it is {repr(details['input'])[:100]}"
