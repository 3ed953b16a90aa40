"""The evaluator: a clean copy of the code, the task's stages in order, and then its scorer."""

import dataclasses
import errno
import os
import shutil
import time
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import psutil

from fmlbench.diffs import Files
from fmlbench.evaluation.evaluator import EvalConfig, EvalRequest, Evaluator
from fmlbench.evaluation.feedback import shortened, tracebacks, type_and_place
from fmlbench.evaluation.results import ResultReader
from fmlbench.evaluation.scoring import Outcome, Verdict, read_verdicts
from fmlbench.events import CommandRan, Split, StepStatus
from fmlbench.execution.machine import thread_variables
from fmlbench.execution.process import Command, CommandAborted, ProcessResult, Supervisor
from fmlbench.execution.usage import bytes_on_disk
from fmlbench.task.prepared import PreparedTask
from fmlbench.task.spec import Stage
from fmlbench.terminal import one_line, warn

_MB = 10**6
_SHARE_OF_MEMORY = 0.9
_AMPLE_ROOM = 1000 * _MB


def open_evaluator(task: PreparedTask, config: EvalConfig) -> Evaluator:
    """Make an evaluator for this task. All code that runs a candidate gets its evaluator here."""
    return StageEvaluator(task, config)


def evaluate_once(task: PreparedTask, config: EvalConfig, request: EvalRequest) -> Outcome:
    """Run one candidate outside any run."""
    with closing(open_evaluator(task, config)) as evaluator:
        return evaluator.evaluate(request)


class _StagesRan(NamedTuple):
    last: ProcessResult
    output: str  # as the agent may see it
    held_back: str  # the tracebacks of stages that report their own result, and exited with 0
    quiet: bool  # one of them saw held-out data
    failure: Verdict | None


class StageEvaluator:
    """An `Evaluator` with a work tree and a supervisor of its own, on this machine."""

    def __init__(self, task: PreparedTask, config: EvalConfig) -> None:
        spec = task.spec
        self._task = task
        self._config = config
        self._reader = spec.result and ResultReader(spec.result, spec.metric.name, task.folder)
        self._workspace = task.workspace()
        self._stages = [
            (name, stage, self._stage_command(stage))
            for name, stage in zip(spec.stage_names, spec.stage, strict=True)
        ]
        self._to_warm_up = [command for *_, command in self._stages if command.preload]
        self._scorer = self._scorer_command()
        self._supervisor = Supervisor()

    @property
    def out(self) -> Path:
        return self._workspace.out

    def evaluate(self, request: EvalRequest) -> Outcome:
        started = time.monotonic()
        self._checkout(request.files)
        self._warm_up()
        if self._reader:
            self._reader.clear(self._workspace)
        ran = self._run_stages(request, "val")
        output = ran.output
        if ran.failure:
            val = test = ran.failure
        elif self._scorer:
            val, test = self._run_scorer(request, self._scorer, ran.quiet)
        else:
            val, test = self._read_results(request, ran)
            if val.status == "no_result":  # a command can hide a crash, as by ending in `; true`
                output += ran.held_back
        return Outcome(val, test, shortened(output), time.monotonic() - started)

    def stop(self) -> None:
        self._supervisor.stop()

    def close(self) -> None:
        self._supervisor.close()
        self._workspace.close()

    def _stage_command(self, stage: Stage) -> Command:
        task, workspace = self._task, self._workspace
        own_folders = (workspace.tree, workspace.out, workspace.tmp)
        most_memory = _SHARE_OF_MEMORY * psutil.virtual_memory().total
        variables = self._variables(workspace.tmp)
        if stage.cpu_seconds:
            variables["FMLBENCH_CPU_SECONDS"] = f"{stage.cpu_seconds:g}"
        if environment := task.spec.environment:
            # A cold stage gets them too, so that it behaves as a warm one does.
            variables |= environment.preload_variables
        return Command(
            stage.run,
            workspace.tree,
            variables,
            task.timeout_of(stage),
            self._config.sandbox,
            task.access(own_folders, self._config.store, stage.data, workspace.beside),
            int(stage.memory_mb * _MB if stage.memory_mb else most_memory),
            int(stage.output_mb * _MB),
            stage.cpu_seconds,
            task.preload,
        )

    def _scorer_command(self) -> Command | None:
        if not (scorer := self._task.spec.score):
            return None
        # A home of its own, since Python would run what a candidate had left in its.
        variables = self._variables(self._workspace.scorer_home) | self._task.trusted_variables
        return Command(scorer.run, self._task.folder, variables, scorer.timeout)

    def _variables(self, home: Path) -> dict[str, str]:
        own = {"FMLBENCH_OUT": str(self._workspace.out), "FMLBENCH_SEED": str(self._config.seed)}
        return self._task.variables(home) | thread_variables(self._config.threads) | own

    def _checkout(self, files: Files, *, keep_out: bool = False) -> None:
        layout = dict.fromkeys(self._task.editable_files) | dict(files)
        self._workspace.checkout(layout, keep_out=keep_out)

    def _warm_up(self) -> None:
        """Have the warm processes ready, before any stage has written to their home."""
        for command in list(self._to_warm_up):
            if why_cold := self._supervisor.warm_up(command):
                self._to_warm_up.remove(command)
                warn(f"`{command.line}` starts cold, which is slower: {one_line(why_cold, 200)}.")

    def _run_stages(self, request: EvalRequest, split: Split) -> _StagesRan:
        """Run the stages of one split in order, until one fails."""
        output, held_back, quiet, verdict = "", "", False, None
        for name, stage, command in self._stages:
            if stage.split != split:
                continue
            # A later stage could print what a quiet one saved, so it is quiet too.
            quiet = quiet or stage.quiet
            with request.announce(request.step, f"stage {name}") as announced:
                live_file = announced and str(announced.output_file)
                watched = dataclasses.replace(command, live_file=live_file)
                done = self._run_within(watched, request.seconds_left())
            self._log(request, name, command, done)
            shown = "" if quiet else self._shown(done)
            if self._reader and done.succeeded:
                held_back += shown
            else:
                output += shown
            if stage.cpu_seconds:  # of a quiet stage too, or its margin could only be guessed
                output += f"[{name} used {done.cpu_seconds:.1f} of {stage.cpu_seconds:g} CPU s]\n"
            if failure := self._failure(stage, command, done, quiet, request.files):
                verdict = Verdict(failure[0], f"`{stage.run}` {failure[1]}")
                break
            if stage.carry_mb:
                self._checkout(request.files, keep_out=True)
        return _StagesRan(done, output, held_back, quiet, verdict)

    def _run_within(self, command: Command, seconds_left: float) -> ProcessResult:
        """Run a command, and cut it short if the run's time ends before its own."""
        if seconds_left >= command.timeout:
            return self._supervisor.run(command)
        done = self._supervisor.run(dataclasses.replace(command, timeout=seconds_left))
        if done.limit_hit == "timeout":
            return dataclasses.replace(done, limit_hit="max_time")
        return done

    def _log(self, request: EvalRequest, stage: str, command: Command, done: ProcessResult) -> None:
        if not done.succeeded:
            self._check_disk(done, request.is_retry)
        request.log(CommandRan(step=request.step, stage=stage, command=command.line, **vars(done)))

    def _run_scorer(
        self, request: EvalRequest, scorer: Command, quiet: bool
    ) -> tuple[Verdict, Verdict]:
        """Have the task's trusted scorer judge $FMLBENCH_OUT, on validation and on test."""
        self._task.check_unchanged()
        self._workspace.sanitize_output()
        with request.announce(request.step, "the scorer"):
            done = self._supervisor.run(scorer)
        self._log(request, "score", scorer, done)
        if done.succeeded:
            return read_verdicts(done.stdout, self._task.spec.metric.name)
        how = "ran out of time" if done.limit_hit else "failed"
        failed = Verdict("no_result", f"the scorer {how}; {self._what_was_written(quiet)}")
        return failed, failed

    def _read_results(self, request: EvalRequest, ran: _StagesRan) -> tuple[Verdict, Verdict]:
        """Read the scores that the repository reports itself, running its test stages if asked."""
        reader, result = self._reader, self._task.spec.result
        assert reader
        assert result
        self._task.check_unchanged()
        val = reader.read(result.val, self._workspace, ran.last)
        if self._task.spec.has_test_stages:
            if val.status != "ok":
                return val, val
            if not request.with_test:
                return val, Verdict("no_result", "only the selected step is tested")
            reader.clear(self._workspace, for_test_stages=True)
            ran = self._run_stages(request, "test")
        return val, ran.failure or reader.read(result.test, self._workspace, ran.last)

    def _check_disk(self, failed: ProcessResult, is_retry: bool) -> None:
        """Stop the run if a full disk, and not the candidate, made a command fail."""
        # A program that runs out of room may clear up before it exits.
        folder = self._workspace.folder
        too_little = _AMPLE_ROOM if os.strerror(errno.ENOSPC) in failed.stderr else _MB
        if shutil.disk_usage(folder).free >= too_little:
            return
        # A candidate that fills ample room twice is itself at fault, and must not block the run.
        if not (is_retry and bytes_on_disk([str(folder)]) > _AMPLE_ROOM):
            raise CommandAborted(
                f"the disk that holds {folder} is full. Free some space, 1 GB at least."
            )

    def _failure(
        self, stage: Stage, command: Command, done: ProcessResult, quiet: bool, files: Files
    ) -> tuple[StepStatus, str] | None:
        """Return the step's status and what the stage did, if that ends the step."""
        match done.limit_hit:
            case "timeout":
                return "timeout", f"ran past its limit of {command.timeout:g} s"
            case "cpu":
                return "timeout", f"used more than its {stage.cpu_seconds:g} s of CPU time"
            case "max_time":
                return "timeout", "was stopped because the run's time was up"
            case "memory":
                most = (command.memory_bytes or 0) // _MB
                return "crashed", f"used more than {most} MB of memory"
            case "output":
                return "crashed", f"wrote more than {stage.output_mb:g} MB"
        if done.exit_code and quiet:
            return "crashed", self._quiet_crash(done, files)
        if done.exit_code and self._reader and self._reader.shows_violation(done):
            return "violation", "reported a broken constraint"
        if done.exit_code:
            return "crashed", f"exited with status {done.exit_code}"
        if stage.carry_mb:
            self._workspace.sanitize_output()
            if bytes_on_disk([str(self._workspace.out)]) > stage.carry_mb * _MB:
                return "violation", f"left more than {stage.carry_mb:g} MB in $FMLBENCH_OUT"
        return None

    def _quiet_crash(self, done: ProcessResult, files: Files) -> str:
        def read(path: str) -> str | None:
            if path in files or path not in self._task.snapshot:
                return files.get(path)
            return self._task.read_text(path)

        raised = type_and_place(self._without_paths(done.stderr), read, files)
        failed = f"failed: {raised}" if raised else "failed"
        return f"{failed} (its output is withheld: it sees held-out data)"

    def _shown(self, done: ProcessResult) -> str:
        """Return what the agent may see of a stage that is not quiet."""
        if not self._reader:
            return self._without_paths(done.stdout + done.stderr)
        # A repository that computes its own metric may print its test score.
        return self._without_paths(tracebacks(done.stderr) or tracebacks(done.stdout))

    def _what_was_written(self, quiet: bool) -> str:
        files = sorted(self._workspace.out.iterdir())
        if not files:
            return "nothing was written to $FMLBENCH_OUT"
        if quiet:  # names and sizes could spell out held-out data
            return "a result file may be misnamed, empty or cut short"
        listed = ", ".join(f"{path.name} ({path.lstat().st_size} bytes)" for path in files[:10])
        return f"$FMLBENCH_OUT holds {listed}"

    def _without_paths(self, text: str) -> str:
        """Replace this machine's paths, so that a candidate reads the same wherever it ran."""
        for path, name in (
            (f"{self._workspace.tree}/", ""),
            (self._workspace.tree, "."),
            (self._workspace.out, "$FMLBENCH_OUT"),
            (self._workspace.tmp, "$TMPDIR"),
            (self._task.data, "$FMLBENCH_DATA"),
        ):
            text = text.replace(str(path), name)
        return text
