"""Reads what an official checkout says of its tasks: configurations, baselines and code."""

import contextlib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Annotated, Literal, NamedTuple, TypeVar

import yaml
from pydantic import BaseModel, Field, JsonValue, ValidationError

from fmlbench.adapters.files import json_problems, read_json, read_output, read_saved
from fmlbench.adapters.official.scale import Scale
from fmlbench.adapters.results import NoResult, fml
from fmlbench.errors import InputError, suggest

TASKS_FOLDER = "ml_tasks"
RECORDED_FOLDER = "baseline_results"
_CONFIG = "config.json"
_DATASET_FOLDER = "configs/tasks"

_Model = TypeVar("_Model", bound=BaseModel)


class _CodeConfig(BaseModel):
    """The part of a config.json that says where the code is. Importing results needs no more."""

    repo_dir: str
    target_files: list[str] = []


class TaskConfig(_CodeConfig):
    """A task's config.json."""

    target_files: Annotated[list[str], Field(min_length=1)]
    conda_env: str
    val_command: str
    test_command: str
    metric: str
    metric_direction: Literal["higher", "lower"]


class _PromptFile(BaseModel):
    task_description: JsonValue = ""


class DatasetLists(NamedTuple):
    by_task: dict[str, list[str]]  # an empty list means all of the task's datasets
    unreadable: list[Path]


@dataclass(frozen=True)
class Checkout:
    """The folder of an official checkout."""

    folder: Path

    @classmethod
    def find(cls, given: Path | None, results: Path) -> "Checkout | None":
        """Return the checkout that is given, or else the one that the results lie in, if any."""
        if given and not (given / TASKS_FOLDER).is_dir():
            raise InputError(
                f"{given} has no {TASKS_FOLDER} folder. Give --checkout an official checkout."
            )
        places = [given] if given else [results.resolve(), *results.resolve().parents]
        return next((cls(place) for place in places if (place / TASKS_FOLDER).is_dir()), None)

    @cached_property
    def datasets(self) -> DatasetLists:
        """List, for each task, the datasets whose results make up its score."""
        found = DatasetLists({}, [])
        for file in sorted((self.folder / _DATASET_FOLDER).glob("*.y*ml")):
            try:
                config = yaml.safe_load(read_saved(file))
                listed = (config.get("metrics") or {}).get("include_datasets") or []
                names = [listed] if isinstance(listed, str) else list(map(str, listed))
                found.by_task.setdefault(config["benchmark"]["name"], names)
            except (AttributeError, KeyError, TypeError, yaml.YAMLError):
                found.unreadable.append(file)
        return found

    def baseline_results(self, task: str, split: str) -> object:
        """Return the results that are recorded for the task's baseline, or None."""
        file = _recorded_file(self.folder / TASKS_FOLDER / task, split)
        return read_json(file) if file.is_file() else None

    def baseline_code(self, task: str, targets: list[str]) -> dict[str, str]:
        """Return the text of those of these target files (default: all) that are there."""
        file = self.folder / TASKS_FOLDER / task / _CONFIG
        if not file.is_file():
            return {}
        config = _read_config(file, _CodeConfig)
        # The checkout's own list, so that a summary from elsewhere cannot name any file to read.
        paths = {
            target: self.folder / config.repo_dir / target
            for target in config.target_files
            if target in targets or not targets
        }
        return {name: read_saved(path) for name, path in paths.items() if path.is_file()}


class OfficialTask:
    """A task of a checkout, with all that converting it needs. Raises InputError if any lacks."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder.resolve()
        if not (self.folder / _CONFIG).is_file():
            message = f"{folder} has no {_CONFIG}. Name a folder in the checkout's {TASKS_FOLDER}/."
            if others := [path.parent.name for path in self.folder.parent.glob(f"*/{_CONFIG}")]:
                message += f" {suggest(folder.name, others)}"
            raise InputError(message)
        self.name, self.checkout = self.folder.name, self.folder.parent.parent
        self.config = _read_config(self.folder / _CONFIG, TaskConfig)
        self.scale = Scale(self.name, self.config.metric, self.config.metric_direction)
        self.repository = self.checkout / self.config.repo_dir
        if not self.repository.is_dir():
            raise InputError(
                f"The task's repository, {self.repository}, does not exist. Fetch it first, with "
                f"`python setup.py --task {self.name}` in {self.checkout}."
            )
        prompt = _read_config(self.folder / "prompt.json", _PromptFile)
        self.description = str(prompt.task_description)
        self.result_key = f"{','.join(self._datasets())}:{self.config.metric}".removeprefix(":")

    def _datasets(self) -> list[str]:
        by_task, unreadable = Checkout(self.checkout).datasets
        if self.name not in by_task:
            raise InputError(
                f"No file in {self.checkout / _DATASET_FOLDER} has benchmark.name {self.name}, so "
                "it is not known which datasets the metric averages."
                + "".join(f" {file.name} could not be read." for file in unreadable)
            )
        return by_task[self.name]

    def recorded_baseline(self) -> dict[str, object]:
        """Return the recorded raw metric of each split, read as the converted task will read it."""
        recorded = {}
        for split in ("val", "test"):
            with contextlib.suppress(InputError, NoResult):
                text = read_output(_recorded_file(self.folder, split))
                recorded[split] = fml.read(text, self.result_key)[self.config.metric]
        return recorded


def _recorded_file(task_folder: Path, split: str) -> Path:
    return task_folder / RECORDED_FOLDER / f"{split}_info.json"


def _read_config(file: Path, model: type[_Model]) -> _Model:
    try:
        return model.model_validate(read_json(file, read_saved))
    except ValidationError as error:
        raise InputError(
            f"{file} is not as the 2026 edition of FML-bench writes it; update the checkout. "
            f"{'; '.join(json_problems(error, model))}."
        ) from None
