"""`fmlbench task`."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from fmlbench.cli.options import FormatOption, OutputOption, StoreOption
from fmlbench.cli.run_options import DrawOption, SandboxOption
from fmlbench.errors import FmlbenchError, InputError
from fmlbench.terminal import note, printable

if TYPE_CHECKING:
    from fmlbench.task.draws import Draws
    from fmlbench.task.loading import Task

GROUP = typer.Typer(
    name="task", help="Make, check, prepare, measure or import a task.", no_args_is_help=True
)

TaskArgument = Annotated[
    str, Argument(metavar="TASK", help="A name from `fmlbench tasks`, or a task's folder.")
]
ProfileOption = Annotated[str, Option(metavar="NAME", help="The task's size: small or full.")]
FixedDrawOption = Annotated[
    str, Option(metavar="N|secret", help="Which random instance of the task's data.")
]


@GROUP.command()
def new(folder: Annotated[Path, Argument(metavar="DIR", help="A new or empty folder.")]) -> None:
    """Write a small task that runs as it stands."""
    from fmlbench.authoring.scaffold import write_new_task

    for path in write_new_task(folder.expanduser()):
        print(printable(str(path)))
    _suggest_check(folder)


@GROUP.command()
def check(
    task: TaskArgument,
    profile: ProfileOption = "small",
    seed: Annotated[
        int, Option(metavar="N", min=0, max=2**32 - 1, help="The seed of every step.")
    ] = 0,
    sandbox: SandboxOption = "auto",
    store: StoreOption = None,
    draw: FixedDrawOption = "0",
) -> None:
    """Validate a task, run its baseline twice, trace its editable files, try its reference edit."""
    from fmlbench.authoring.check import check_task
    from fmlbench.cli.display.authoring import show_finding
    from fmlbench.evaluation.evaluator import EvalConfig
    from fmlbench.execution.machine import default_threads
    from fmlbench.places import store_folder
    from fmlbench.task.loading import find_task
    from fmlbench.task.prepared import prepare_task

    found = find_task(task, profile)
    prepared = prepare_task(found, profile, _draws(found, profile, draw, store).of_seed(seed).draw)
    config = EvalConfig(
        seed, default_threads(), prepared.sandbox(sandbox or "auto"), store_folder(store)
    )
    problems = []
    for finding in check_task(prepared, config):
        show_finding(finding)
        if finding.level == "problem":
            problems.append(finding.subject)
    if problems:
        raise FmlbenchError(f"{prepared.spec.name} is not ready. See above: {', '.join(problems)}.")


@GROUP.command()
def setup(
    tasks: Annotated[list[str] | None, Argument(metavar="TASK", hidden=True)] = None,
    every: Annotated[bool, Option("--all", help="Every task that has the profile.")] = False,
    profile: ProfileOption = "small",
    draw: FixedDrawOption = "0",
    seed: Annotated[
        int, Option(metavar="N", min=0, max=2**32 - 1, help="The seed of a secret draw's round.")
    ] = 0,
    store: StoreOption = None,
) -> None:
    """Fetch and build all that tasks need, so that they run with no network.

    Each TASK is a name from `fmlbench tasks`, or a task's folder."""
    from fmlbench.places import cache_folder
    from fmlbench.task.loading import find_task, tasks_with
    from fmlbench.task.prepared import prepare_task

    if not (tasks or every):
        raise InputError("Name a task, or give --all.")
    found = [find_task(name, profile) for name in tasks or ()]
    found += tasks_with(profile).values() if every else ()
    failed = []
    for task in found:
        try:
            own = _draws(task, profile, draw, store).of_seed(seed)
            prepared = prepare_task(task, profile, own.draw)
        except FmlbenchError as error:
            if len(found) == 1:
                raise
            note(f"{task.spec.name}: {error}")
            failed.append(task.spec.name)
        else:
            ready = f"profile {profile}{own.remark}, version {prepared.version}"
            print(f"{task.spec.name} is ready: {ready}")
            if len(found) == 1 and not prepared.container:
                note(f"  Its Python is {prepared.environment.bin / 'python'}")
    if failed:
        raise FmlbenchError(f"Could not set up {', '.join(failed)}. See above.")
    note(f"Another machine needs FMLBENCH_CACHE={cache_folder()}, at that same path.")


@GROUP.command()
def baseline(
    task: TaskArgument,
    seeds: Annotated[int, Option(metavar="N", min=1, max=10_000, help="How many seeds.")] = 5,
    seed: Annotated[int, Option(metavar="N", min=0, max=2**31, help="The first seed.")] = 0,
    profile: ProfileOption = "small",
    sandbox: SandboxOption = "auto",
    format: FormatOption = None,
    output: OutputOption = None,
    store: StoreOption = None,
    draw: DrawOption = None,
) -> None:
    """Measure the unchanged code on several seeds, and record its noise."""
    from fmlbench.cli.display.authoring import show_noise
    from fmlbench.recheck.seeds import measure_noise
    from fmlbench.store.layout import Store
    from fmlbench.task.loading import find_task
    from fmlbench.task.prepared import prepare_task

    opened, found = Store.open(store), find_task(task, profile)
    draws = _draws(found, profile, draw, store)
    prepared = prepare_task(found, profile, draws.of_seed(seed).draw)
    measured = measure_noise(opened, prepared, draws, range(seed, seed + seeds), sandbox or "auto")
    show_noise(measured, format, output)


@GROUP.command("import")
def import_(
    official: Annotated[
        Path, Argument(metavar="OFFICIAL_TASK_DIR", help="A folder in the checkout's ml_tasks/.")
    ],
    folder: Annotated[Path, Argument(metavar="NEW_DIR", help="A new or empty folder.")],
    python: Annotated[
        str | None, Option(metavar="EXE", help="An interpreter, in place of its conda environment.")
    ] = None,
) -> None:
    """Convert a task of an official FML-bench checkout."""
    from fmlbench.adapters.official.checkout import OfficialTask
    from fmlbench.authoring.importing import import_task
    from fmlbench.cli.display.authoring import show_import

    found = OfficialTask(official.expanduser())
    show_import(found, import_task(found, folder.expanduser(), python))
    _suggest_check(folder)


def _draws(task: "Task", profile: str, given: str | None, store: Path | None) -> "Draws":
    """Read --draw. Nothing is confirmed here, so only a secret draw needs the store."""
    from fmlbench.lab.session import draws_in
    from fmlbench.store.layout import Store
    from fmlbench.task.draws import Draws, draw_choice, read_draw

    try:
        asked = None if given is None else read_draw(given)
    except ValueError as error:
        raise InputError(f"Bad draw: {error}.") from None
    choice = draw_choice(task.spec, profile, asked)
    if "secret" in (asked, choice):
        return draws_in(Store.open(store), task.spec, profile, asked)
    return Draws(task.spec.name, choice)


def _suggest_check(folder: Path) -> None:
    # A bare name could be a built-in task's.
    path = str(folder) if "/" in str(folder) or str(folder) == "." else f"./{folder}"
    note(f"Next: fmlbench task check {shlex.quote(path)}")
