"""A task as an official FML-bench checkout describes it."""

import contextlib
import json
from pathlib import Path
from typing import Annotated, Any, Literal

import yaml
from pydantic import BaseModel, Field, ValidationError

from fmlbench.adapters.results import NoResult, fml
from fmlbench.errors import InputError, suggest
from fmlbench.text import read_text

TASKS_FOLDER = "ml_tasks"
RECORDED_FOLDER = "baseline_results"

# The official scorer holds these, and no file of a task does. Where more is better it is 0 to 1.
WORST_WHERE_LESS_IS_BETTER: dict[str, float | str] = {
    "Causality_causalml": "baseline",
    "Causality_gcastle": "baseline",
    "Fairness_and_Bias_aif360": 1.0,
    "Fairness_fairlearn": 1.0,
    "Privacy_privacymeter": 0.5,
    "Unlearning_open_unlearning": "baseline",
}
SCORED_BY_LOGARITHM = "Unlearning_open_unlearning"


class Config(BaseModel):
    repo_dir: str
    conda_env: str
    target_files: Annotated[list[str], Field(min_length=1)]
    val_command: str
    test_command: str
    metric: str
    metric_direction: Literal["higher", "lower"]


class OfficialTask:
    def __init__(self, folder: Path) -> None:
        self.folder = folder.resolve()
        if not (self.folder / "config.json").is_file():
            others = [path.parent.name for path in self.folder.parent.glob("*/config.json")]
            raise InputError(
                f"{folder} has no config.json. Name a folder in the checkout's {TASKS_FOLDER}/. "
                + suggest(folder.name, others) * bool(others)
            )
        self.name, self.checkout = self.folder.name, self.folder.parent.parent
        try:
            self.config = Config.model_validate(_json(self.folder / "config.json"))
        except ValidationError as error:
            problems = (f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors())
            raise InputError(
                f"{self.folder / 'config.json'} is not as the 2026 edition of FML-bench writes it; "
                f"update the checkout. {'; '.join(problems)}."
            ) from None
        self.repository = self.checkout / self.config.repo_dir
        if not self.repository.is_dir():
            raise InputError(
                f"The task's repository, {self.repository}, does not exist. Fetch it first, with "
                f"`python setup.py --task {self.name}` in {self.checkout}."
            )
        self.description = str(_json(self.folder / "prompt.json").get("task_description", ""))
        self.result_key = f"{','.join(self._datasets())}:{self.config.metric}".removeprefix(":")

    def _datasets(self) -> list[str]:
        folder = self.checkout / "configs" / "tasks"
        unreadable = ""
        for path in sorted(folder.glob("*.y*ml")):
            try:
                said = yaml.safe_load(read_text(path))
                if said["benchmark"]["name"] == self.name:
                    listed = (said.get("metrics") or {}).get("include_datasets") or []
                    return [listed] if isinstance(listed, str) else list(map(str, listed))
            except (yaml.YAMLError, KeyError, TypeError, AttributeError):
                unreadable += f" {path.name} could not be read."
        raise InputError(
            f"No file in {folder} has benchmark.name {self.name}, so it is not known which "
            f"datasets the metric averages.{unreadable}"
        )

    def recorded_baseline(self) -> dict[str, object]:
        recorded = {}
        for split in ("val", "test"):
            with contextlib.suppress(InputError, NoResult):
                text = read_text(self.folder / RECORDED_FOLDER / f"{split}_info.json")
                recorded[split] = fml.read(text, self.result_key)[self.config.metric]
        return recorded


def _json(path: Path) -> dict[str, Any]:
    try:
        value = json.loads(read_text(path))
    except ValueError as error:
        raise InputError(f"{path} is not valid JSON: {error}.") from None
    if not isinstance(value, dict):
        raise InputError(f"{path} holds no JSON object.")
    return value
