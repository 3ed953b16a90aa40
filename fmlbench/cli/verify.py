"""`fmlbench verify`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from fmlbench.cli.options import StoreOption
from fmlbench.cli.run_options import MovedTaskOption, SandboxOption
from fmlbench.errors import FmlbenchError, InputError
from fmlbench.places import store_folder
from fmlbench.platforms import require_linux
from fmlbench.terminal import note, printable

if TYPE_CHECKING:
    from collections.abc import Iterable

    from fmlbench.recheck.rerun import Rerun
    from fmlbench.store.logs import Log


def verify(
    run: Annotated[
        str | None,
        Argument(metavar="RUN", help="One run, or an export's folder. Default: the whole store."),
    ] = None,
    digest: Annotated[
        str | None, Option(metavar="HEX", help="Fail unless the digest is this published one.")
    ] = None,
    rerun: Annotated[
        bool, Option("--rerun", help="Also run the selected step again, and compare scores.")
    ] = False,
    tolerance: Annotated[
        float, Option(metavar="X", min=0, help="By how much a score may differ.")
    ] = 1e-9,
    task: MovedTaskOption = None,
    sandbox: SandboxOption = "auto",
    store: StoreOption = None,
) -> None:
    """Check that the logs are unchanged, and print their digest."""
    from fmlbench.store.layout import Store
    from fmlbench.store.logs import logs_in, stored_logs
    from fmlbench.store.views import find_run

    if rerun:
        require_linux("`fmlbench verify --rerun`")
    if run is None or Path(run).exists():
        if rerun:
            raise InputError("--rerun needs a run, as in: fmlbench verify --rerun latest")
        _check(logs_in(Path(run) if run else store_folder(store)), digest)
        return
    opened = Store.open(store)
    on_disk = opened.files(".jsonl") | opened.files(".parquet")
    run_id = run if run in on_disk else find_run(opened, run)
    _check(stored_logs(opened, [run_id]), digest)
    if rerun:
        from fmlbench.recheck.rerun import rerun_selected

        _compare(rerun_selected(opened, run_id, task, sandbox or "auto", tolerance), tolerance)


def _check(logs: "Iterable[Log]", expected: str | None) -> None:
    from fmlbench.store.verify import check_log, store_digest

    checked = [check_log(log.rows, log.run_id, must_end=log.sealed) for log in logs]
    if problems := [each.problem for each in checked if each.problem]:
        print(printable("\n".join(problems)))
        raise FmlbenchError(f"{len(problems)} of {len(checked)} logs are not as they were written.")
    found = store_digest({each.run_id: each.last_hash for each in checked})
    print(f"Intact: {len(checked):,} logs, {sum(each.events for each in checked):,} events")
    print(f"Digest: {found}")
    if redacted := sum(each.redacted for each in checked):
        note(f"{redacted:,} events came without their transcripts.")
    if unfinished := [each.run_id for each in checked if not each.ended]:
        note(f"Without an end, so that a lost tail would not show: {', '.join(unfinished)}")
    if expected is not None and expected.strip().lower() != found:
        raise FmlbenchError("The digest differs: a run was added, removed, cut short or rewritten.")


def _compare(rerun: "Rerun", tolerance: float) -> None:
    for each in rerun.comparisons:
        now = ", ".join(map(str, each.now))
        noise = "; its noise allows {:.6g} to {:.6g}".format(*each.noise) if each.noise else ""
        print(f"Step {rerun.step}, {each.split}: logged {each.logged}, now {now}{noise}")
    if differing := [each.split for each in rerun.comparisons if not each.agrees(tolerance)]:
        failed = rerun.outcomes[0].val
        why = f"{failed.status}: {failed.reason}" if failed.reason else None
        raise FmlbenchError(
            f"The {' and '.join(differing)} score did not repeat. "
            + (why or "If the task is not deterministic on this hardware, give a --tolerance.")
        )


COMMANDS = [verify]
