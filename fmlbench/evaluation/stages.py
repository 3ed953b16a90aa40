"""Running one candidate: a clean copy, the stages in order, then the scorer or the result."""

import dataclasses
import errno
import math
import os
import shutil
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import psutil

from fmlbench.evaluation.feedback import shortened, tracebacks, type_and_place
from fmlbench.evaluation.results import ResultReader
from fmlbench.evaluation.scoring import Verdict, read_verdicts
from fmlbench.events import CommandRan, Split, StepStatus
from fmlbench.execution.process import Command, CommandAborted, ProcessResult, Supervisor
from fmlbench.execution.usage import bytes_on_disk
from fmlbench.task.prepared import PreparedTask
from fmlbench.task.spec import Script, Stage

CommandLog = Callable[[CommandRan], None]

_MB = 10**6
_SHARE_OF_MEMORY = 0.9
_AMPLE_ROOM = 1000 * _MB


@dataclass(frozen=True)
class Outcome:
    """A step's status is that of `val`: nothing on the test side may show in it."""

    val: Verdict
    test: Verdict
    output: str
    seconds: float

    @classmethod
    def failed(cls, status: StepStatus, reason: str, output: str, seconds: float) -> "Outcome":
        verdict = Verdict(status, reason)
        return cls(verdict, verdict, output, seconds)


@dataclass(frozen=True)
class EvalConfig:
    seed: int
    sandbox: str  # a back end, or "none"
    store: Path  # to be hidden
    test_late: bool = False  # test stages run only for the baseline, and on request


class _Job(NamedTuple):
    step: int
    files: Mapping[str, str]
    log: CommandLog
    seconds_left: Callable[[], float]
    again: bool  # an earlier attempt at this step was cut off


class _Ran(NamedTuple):
    last: ProcessResult
    output: str  # as the agent may see it
    quiet: bool
    failure: Verdict | None


class Evaluator:
    """One worker: a work tree of its own, and one command at a time."""

    def __init__(self, task: PreparedTask, conditions: EvalConfig) -> None:
        self._task = task
        self._conditions = conditions
        result = task.spec.result
        self._reader = ResultReader(result, task.spec.metric.name, task.folder) if result else None
        self._workspace = task.workspace()
        self._processes = Supervisor()

    @property
    def out(self) -> Path:
        """$FMLBENCH_OUT, as the last candidate left it."""
        return self._workspace.out

    def evaluate(
        self,
        step: int,
        files: Mapping[str, str],
        log: CommandLog,
        seconds_left: Callable[[], float] = lambda: math.inf,
        *,
        with_test: bool = False,
        again: bool = False,
    ) -> Outcome:
        """`seconds_left` is the run's; it cuts a stage short, but never the scorer."""
        started = time.monotonic()
        job = _Job(step, files, log, seconds_left, again)
        self._lay_out(files)
        if self._reader:
            self._reader.clear(self._workspace)
        ran = self._run_stages(job, "val")
        if ran.failure:
            val = test = ran.failure
        elif scorer := self._task.spec.score:
            val, test = self._scored(job, scorer, ran.quiet)
        else:
            val, test = self._reported(job, ran, with_test or not self._conditions.test_late)
        return Outcome(val, test, shortened(ran.output), time.monotonic() - started)

    def _lay_out(self, files: Mapping[str, str], *, keep_out: bool = False) -> None:
        layout = dict.fromkeys(self._task.editable_files) | dict(files)
        self._workspace.checkout(layout, keep_out=keep_out)

    def _run_stages(self, job: _Job, split: Split) -> _Ran:
        spec = self._task.spec
        output, quiet, verdict = "", False, None
        for name, stage in zip(spec.stage_names, spec.stage, strict=True):
            if stage.split != split:
                continue
            # A later stage could print what a quiet one saved, so it is quiet too.
            quiet = quiet or stage.quiet
            command = self._stage_command(stage)
            done = self._logged(job, name, command, self._run_within(command, job.seconds_left()))
            if not quiet:
                output += self._shown(done)
            if failure := self._failure(stage, command, done, quiet, job.files):
                verdict = Verdict(failure[0], f"`{stage.run}` {failure[1]}")
                break
            if stage.carry_mb:
                self._lay_out(job.files, keep_out=True)
        return _Ran(done, output, quiet, verdict)

    def _shown(self, done: ProcessResult) -> str:
        if not self._reader:
            return self._without_places(done.stdout + done.stderr)
        # A repository that computes its own metric may print its test score.
        raised = "" if done.succeeded else tracebacks(done.stderr) or tracebacks(done.stdout)
        return self._without_places(raised)

    def _logged(
        self, job: _Job, stage: str, command: Command, done: ProcessResult
    ) -> ProcessResult:
        if not done.succeeded:
            self._check_disk(done, job.again)
        fields = dataclasses.asdict(done)
        job.log(CommandRan(step=job.step, stage=stage, command=command.line, **fields))
        return done

    def _scored(self, job: _Job, scorer: Script, quiet: bool) -> tuple[Verdict, Verdict]:
        self._check_task_unchanged()
        self._workspace.sanitize_output()
        # A home of its own, since Python would run what a candidate had left in its.
        variables = self._variables(self._workspace.scorer_home)
        command = Command(scorer.run, self._task.folder, variables, scorer.timeout)
        done = self._logged(job, "score", command, self._processes.run(command))
        if done.succeeded:
            return read_verdicts(done.stdout, self._task.spec.metric.name)
        how = "ran out of time" if done.limit_hit else "failed"
        failed = Verdict("no_result", f"the scorer {how}; {self._what_was_written(quiet)}")
        return failed, failed

    def _reported(self, job: _Job, ran: _Ran, test_now: bool) -> tuple[Verdict, Verdict]:
        reader, result = self._reader, self._task.spec.result
        assert reader
        assert result
        self._check_task_unchanged()
        val = reader.read(result.val, self._workspace, ran.last)
        if self._task.spec.has_test_stages:
            if val.status != "ok":
                return val, val
            if job.step and not test_now:
                return val, Verdict("no_result", "only the selected step is tested")
            reader.clear(self._workspace, for_test_stages=True)
            ran = self._run_stages(job, "test")
        return val, ran.failure or reader.read(result.test, self._workspace, ran.last)

    def _check_task_unchanged(self) -> None:
        if edited := self._task.version.edited_since():
            raise CommandAborted(
                f"{self._task.folder / edited[0]} changed during the run, so new scores would not "
                "be comparable. Put it back as it was."
            )

    def _variables(self, home: Path) -> dict[str, str]:
        return self._task.variables(home) | {
            "FMLBENCH_OUT": str(self._workspace.out),
            "FMLBENCH_SEED": str(self._conditions.seed),
        }

    def _stage_command(self, stage: Stage) -> Command:
        task, workspace = self._task, self._workspace
        own_folders = (workspace.tree, workspace.out, workspace.tmp)
        most_memory = _SHARE_OF_MEMORY * psutil.virtual_memory().total
        return Command(
            stage.run,
            workspace.tree,
            self._variables(workspace.tmp),
            task.spec.profiles[task.profile].timeout or stage.timeout,
            self._conditions.sandbox,
            task.access(own_folders, self._conditions.store, stage.data, workspace.beside),
            int(stage.memory_mb * _MB if stage.memory_mb else most_memory),
            int(stage.output_mb * _MB),
        )

    def _run_within(self, command: Command, seconds_left: float) -> ProcessResult:
        if seconds_left >= command.timeout:
            return self._processes.run(command)
        done = self._processes.run(dataclasses.replace(command, timeout=seconds_left))
        return (
            dataclasses.replace(done, limit_hit="max_time") if done.limit_hit == "timeout" else done
        )

    def _check_disk(self, failed: ProcessResult, again: bool) -> None:
        # A program that runs out of room may clear up before it exits.
        folder = self._workspace.folder
        too_little = _AMPLE_ROOM if os.strerror(errno.ENOSPC) in failed.stderr else _MB
        if shutil.disk_usage(folder).free >= too_little:
            return
        # A candidate that fills ample room twice is itself at fault, and must not block the run.
        if not (again and bytes_on_disk([str(folder)]) > _AMPLE_ROOM):
            raise CommandAborted(
                f"the disk that holds {folder} is full. Free some space, 1 GB at least."
            )

    def _failure(
        self,
        stage: Stage,
        command: Command,
        done: ProcessResult,
        quiet: bool,
        files: Mapping[str, str],
    ) -> tuple[StepStatus, str] | None:
        match done.limit_hit:
            case "timeout":
                return "timeout", f"ran past its limit of {command.timeout:g} s"
            case "max_time":
                return "timeout", "was stopped because the run's time was up"
            case "memory":
                most = (command.memory_bytes or 0) // _MB
                return "crashed", f"used more than {most} MB of memory"
            case "output":
                return "crashed", f"wrote more than {stage.output_mb:g} MB"
        if done.exit_code:
            return "crashed", self._crash(done, quiet, files)
        if stage.carry_mb:
            self._workspace.sanitize_output()
            if bytes_on_disk([str(self._workspace.out)]) > stage.carry_mb * _MB:
                return "violation", f"left more than {stage.carry_mb:g} MB in $FMLBENCH_OUT"
        return None

    def _crash(self, done: ProcessResult, quiet: bool, files: Mapping[str, str]) -> str:
        if not quiet:
            return f"exited with status {done.exit_code}"

        def read(path: str) -> str | None:
            if path in files or path not in self._task.snapshot:
                return files.get(path)
            return self._task.snapshot.read(path).decode(errors="replace")

        raised = type_and_place(self._without_places(done.stderr), read)
        return f"failed{raised and ': '}{raised} (its output is withheld: it sees held-out data)"

    def _what_was_written(self, quiet: bool) -> str:
        files = sorted(self._workspace.out.iterdir())
        if not files:
            return "nothing was written to $FMLBENCH_OUT"
        if quiet:  # names and sizes could spell out held-out data
            return "a result file may be misnamed, empty or cut short"
        listed = ", ".join(f"{path.name} ({path.lstat().st_size} bytes)" for path in files[:10])
        return f"$FMLBENCH_OUT holds {listed}"

    def _without_places(self, text: str) -> str:
        """The same candidate reads the same, whichever worker or machine ran it."""
        for place, name in (
            (f"{self._workspace.tree}/", ""),
            (self._workspace.tree, "."),
            (self._workspace.out, "$FMLBENCH_OUT"),
            (self._workspace.tmp, "$TMPDIR"),
            (self._task.data, "$FMLBENCH_DATA"),
        ):
            text = text.replace(str(place), name)
        return text

    def stop(self) -> None:
        self._processes.stop()

    def close(self) -> None:
        self._processes.close()
        self._workspace.close()
