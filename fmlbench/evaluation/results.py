"""Reads the scores of a task whose repository reports its own.

The files are a candidate's work, so none is trusted.
"""

import inspect
import math
import os
import runpy
from collections.abc import Iterator, Mapping
from pathlib import Path

from fmlbench.adapters.results import Adapter, NoResult, adapters, reports_violation
from fmlbench.adapters.results.values import as_shown, number
from fmlbench.errors import InputError, suggest
from fmlbench.evaluation.scoring import Verdict, verdict_of
from fmlbench.execution.capture import TAIL_BYTES
from fmlbench.execution.process import ProcessResult
from fmlbench.execution.workspace import Workspace, remove
from fmlbench.task.patterns import is_listed
from fmlbench.task.spec import IN_OUT, STANDARD_OUTPUT, Result, ResultPlace
from fmlbench.text import decode_output

MAX_RESULT_BYTES = 32 * 2**20
_DEEPEST_RESULT = 12

_Stamp = tuple[int, int, int]


class ResultReader:
    """Reads the places that a task's [result] names, with its adapter."""

    def __init__(self, result: Result, metric: str, task_folder: Path) -> None:
        self._result = result
        self._metric = metric
        names = dict.fromkeys(map(result.adapter_of, result.places))
        self._adapters = {name: _load_adapter(name, task_folder) for name in names}
        self._left_by_validation: set[_Stamp] = set()

    def clear(self, workspace: Workspace, *, for_test_stages: bool = False) -> None:
        """Delete the result files before the stages run, since an old one is not their result."""
        files = {place.file for place in self._result.places}
        self._left_by_validation = set()
        if for_test_stages:  # they may add to the file that the others wrote
            files.remove(self._result.val.file)
            self._left_by_validation = set(map(_stamp, _matching(workspace, self._result.val.file)))
        for file in files - {STANDARD_OUTPUT}:
            for path in _matching(workspace, file):
                if _is_direct(path.parent):
                    remove(path)

    def read(self, place: ResultPlace | None, workspace: Workspace, last: ProcessResult) -> Verdict:
        """Return one split's verdict. `last` is the last stage, whose output may be the result."""
        if place is None:
            return Verdict("no_result", "the task reports no test score")
        printed = place.file == STANDARD_OUTPUT
        try:
            stale = self._left_by_validation
            text = _printed(last) if printed else _written(workspace, place.file, stale)
            if not text.strip():
                raise NoResult("it is empty")
            return self._verdict(place, text)
        except NoResult as missing:
            why = str(missing)
        except (Exception, SystemExit) as error:  # its message could quote a test score
            why = f"reading it raised {type(error).__name__}"
        if printed and self._has_result(place, last.stderr):  # where `logging` writes by default
            why += ". The standard error has the number, so end the stage's command with 2>&1"
        return Verdict("no_result", f"{'the standard output' if printed else place.file}: {why}")

    def shows_violation(self, failed: ProcessResult) -> bool:
        """Tell whether a stage failed because a constraint was broken."""
        printed = failed.stdout + failed.stderr
        return any(reports_violation(name, printed) for name in self._adapters)

    def _verdict(self, place: ResultPlace, text: str) -> Verdict:
        read = self._adapters[self._result.adapter_of(place)]
        found = read(as_shown(text), place.key or self._metric)
        return verdict_of(self._report(found, place.key), self._metric)

    def _has_result(self, place: ResultPlace, text: str) -> bool:
        try:
            return bool(text) and self._verdict(place, text).status == "ok"
        except (Exception, SystemExit):
            return False

    def _report(self, found: object, key: str) -> dict[str, object]:
        """Turn what an adapter found into one split of a scorer's line."""
        report = dict(found) if isinstance(found, Mapping) else {self._metric: found}
        # The task may call its metric otherwise than the file does.
        if name := next((n for n in (key.rpartition(":")[2], self._metric) if n in report), None):
            value = number(report[name], name)
            if self._result.transform and value <= 0:
                raise NoResult(f"{name} is not positive, so it has no logarithm")
            report[self._metric] = -math.log10(value) if self._result.transform else value
        if self._may_mix_splits():
            report = {name: report[name] for name in (self._metric, "violation") if name in report}
        return {str(name): value for name, value in report.items()}

    def _may_mix_splits(self) -> bool:
        """Tell whether the numbers beside the metric may include a test score.

        The agent sees those of `val`, and a built-in adapter cannot tell whose they are.
        """
        result = self._result
        in_one_file = result.test is not None and result.test.file == result.val.file
        return in_one_file and result.adapter_of(result.val) in adapters()


def _printed(done: ProcessResult) -> str:
    """Return a stage's standard output, or only its end if the middle was dropped.

    A number in the start may then not be the last one.
    """
    if len(whole := done.stdout.encode()) <= TAIL_BYTES or not done.dropped_bytes:
        return done.stdout
    return decode_output(whole[-TAIL_BYTES:]).partition("\n")[2]


def _written(workspace: Workspace, file: str, stale: set[_Stamp]) -> str:
    """Return the text of the one plain file that matches, unless its stamp is among `stale`."""
    paths = _matching(workspace, file)
    if len(paths) != 1:
        raise NoResult("several files match" if paths else "no such file was written")
    if not (_is_direct(paths[0]) and paths[0].is_file()):
        raise NoResult("it is a link or no plain file")
    if _stamp(paths[0]) in stale:
        raise NoResult("the test stages did not write to it")
    with paths[0].open("rb") as opened:
        data = opened.read(MAX_RESULT_BYTES + 1)
    if len(data) > MAX_RESULT_BYTES:
        raise NoResult(f"it is larger than {MAX_RESULT_BYTES // 2**20} MiB")
    return decode_output(data)


def _matching(workspace: Workspace, file: str) -> list[Path]:
    root = workspace.out if file.startswith(IN_OUT) else workspace.tree
    pattern = file.removeprefix(IN_OUT)
    if os.path.lexists(root / pattern):
        return [root / pattern]
    if "**" in pattern:
        return [path for path in _below(root) if is_listed([pattern], str(path.relative_to(root)))]
    return list(root.glob(pattern)) if "*" in pattern else []


def _below(root: Path) -> Iterator[Path]:
    """Yield the files below a folder. It follows no link, and goes only so deep."""
    for folder, subfolders, files in os.walk(root):
        if len(Path(folder).parts) - len(root.parts) >= _DEEPEST_RESULT:
            subfolders.clear()
        yield from (Path(folder, name) for name in files)


def _stamp(path: Path) -> _Stamp:
    status = path.lstat()
    return status.st_ino, status.st_mtime_ns, status.st_size


def _is_direct(path: Path) -> bool:
    """Tell whether the way to `path` goes through no link."""
    return os.path.realpath(path) == str(path)


def _load_adapter(name: str, task_folder: Path) -> Adapter:
    """Return a built-in adapter, or the task's own function that `name` gives as file:function."""
    if built_in := adapters().get(name):
        return built_in
    file, _, wanted = name.rpartition(":")
    try:
        defined = runpy.run_path(str(task_folder / file))
    except (Exception, SystemExit) as error:
        raise InputError(
            f"Could not load result.adapter from {task_folder / file}: {error!r}. It is run by "
            "fmlbench's own Python."
        ) from None
    functions = {name: value for name, value in defined.items() if inspect.isfunction(value)}
    if wanted not in functions:
        raise InputError(f"{file} has no function {wanted}. {suggest(wanted, functions)}")
    function = functions[wanted]
    takes_key = len(inspect.signature(function).parameters) > 1
    return lambda text, key: function(text, key) if takes_key else function(text)
