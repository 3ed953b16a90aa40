"""What `task` prints."""

import textwrap
from pathlib import Path
from statistics import fmean, stdev
from typing import TYPE_CHECKING

from fmlbench.cli.display.tables import Table, cell_text, emit
from fmlbench.cli.options import Format
from fmlbench.terminal import note, printable

if TYPE_CHECKING:
    from fmlbench.adapters.official.checkout import OfficialTask
    from fmlbench.authoring.findings import CheckResult
    from fmlbench.events import SeedMeasured
    from fmlbench.task.loading import Task

_SEED_COLUMNS = ("task", "seed", "status", "val_score", "test_score", "seconds")


def show_finding(finding: "CheckResult") -> None:
    head = f"{finding.level:<9}{finding.subject:<11}"
    print(head + textwrap.indent(printable(finding.text), " " * len(head)).lstrip(), flush=True)


def show_noise(measured: "list[SeedMeasured]", format: Format | None, output: Path | None) -> None:
    rows = [[getattr(each, name) for name in _SEED_COLUMNS] for each in measured]
    emit(Table(_SEED_COLUMNS, rows), format, output)
    for label, name in (("Validation", "val_score"), ("Test", "test_score")):
        scores = [score for each in measured if (score := getattr(each, name)) is not None]
        if len(scores) > 1:
            spread = f"{cell_text(fmean(scores))} ± {cell_text(stdev(scores))}"
            note(f"{label}: {spread} (mean ± standard deviation over {len(scores)} seeds)")


def show_import(official: "OfficialTask", task: "Task") -> None:
    lines = [
        f"Wrote {task.folder}. Its runs are labelled self_reported.",
        f"The code and data stay in {official.repository.parent}, so keep that folder.",
    ]
    if recorded := official.recorded_baseline():
        figures = ", ".join(f"{split} {score:.6g}" for split, score in recorded.items())
        lines.append(f"The checkout records a baseline {official.config.metric} of {figures}.")
    if task.spec.result and task.spec.result.transform:
        lines.append("Its score is −log10 of that figure, so less is better.")
    if task.spec.prepare:
        lines.append("Its first use downloads data or weights once. Steps get no network.")
    if task.spec.sandbox.network:
        lines.append("Its code may download data or weights, so [sandbox] allows the network.")
    print(printable("\n".join(lines)))
