"""The evaluator: a clean copy of the code, the task's stages in order, and then its scorer."""

import dataclasses
import os
import re
import time
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from pydantic import JsonValue

from fmlbench.cache_users import refresh_marks
from fmlbench.diffs import Files
from fmlbench.evaluation.evaluator import EvalConfig, EvalRequest, Evaluator
from fmlbench.evaluation.feedback import own_traceback, shortened, tracebacks, type_and_place
from fmlbench.evaluation.results import ResultReader
from fmlbench.evaluation.scoring import Outcome, Verdict, read_verdicts
from fmlbench.events import CommandRan, Split, StepStatus
from fmlbench.execution.empty_repository import uses_git, write_empty_repository
from fmlbench.execution.exits import NOT_FOUND, describe_exit, known_cause
from fmlbench.execution.library_caches import LibraryCaches
from fmlbench.execution.machine import hardware, thread_variables
from fmlbench.execution.memory import cgroup_share, default_memory
from fmlbench.execution.process import Command, CommandAborted, ProcessResult, Supervisor
from fmlbench.execution.room import holds_ample, lack_of_room
from fmlbench.execution.usage import bytes_on_disk
from fmlbench.execution.variables import network_variables
from fmlbench.keys import known_secrets, without_secrets
from fmlbench.task.prepared import PreparedTask
from fmlbench.task.spec import Stage
from fmlbench.terminal import one_line, warn

_MB = 10**6
_MISSING_COMMAND = re.compile(r"([\w./+-]{1,200}): (?:(?:command )?not found|No such file)")


def open_evaluator(task: PreparedTask, config: EvalConfig) -> Evaluator:
    """Make an evaluator for this task. All code that runs a candidate gets its evaluator here."""
    return StageEvaluator(task, config)


def evaluate_once(task: PreparedTask, config: EvalConfig, request: EvalRequest) -> Outcome:
    """Run one candidate outside any run."""
    with closing(open_evaluator(task, config)) as evaluator:
        return evaluator.evaluate(request)


def hardware_of(task: PreparedTask, config: EvalConfig) -> dict[str, JsonValue]:
    """Describe the machine as this task's stages have it, with only the GPUs that work there."""
    return hardware(config.threads, task.gpu(config.sandbox, config.store))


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
        task.access((), config.store)  # what it refuses should leave no work tree behind
        self._gpu = task.gpu(config.sandbox, config.store)
        self._uses_git = uses_git(task.snapshot, (stage.run for stage in spec.stage))
        self._workspace = task.workspace()
        self._caches = LibraryCaches(self._workspace.tmp, task.data)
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

    @property
    def tree(self) -> Path:
        return self._workspace.tree

    def evaluate(self, request: EvalRequest) -> Outcome:
        started = time.monotonic()
        refresh_marks()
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
        output = without_secrets(output, known_secrets())
        return Outcome(val, test, shortened(output), time.monotonic() - started)

    def stop(self) -> None:
        self._supervisor.stop()

    def close(self) -> None:
        self._supervisor.close()
        self._workspace.close()

    def _stage_command(self, stage: Stage) -> Command:
        task, workspace = self._task, self._workspace
        own_folders = (workspace.tree, workspace.out, workspace.tmp)
        variables = self._variables(workspace.tmp) | {"FMLBENCH_SOURCE": str(workspace.tree)}
        if stage.cpu_seconds:
            variables["FMLBENCH_CPU_SECONDS"] = f"{stage.cpu_seconds:g}"
        if environment := task.spec.environment:
            # A cold stage gets them too, so that it behaves as a warm one does.
            variables |= environment.preload_variables
        if task.spec.sandbox.network:
            variables |= network_variables()
        store, in_image = self._config.store, bool(task.container)
        access = task.access(own_folders, store, stage.data, workspace.beside, in_image=in_image)
        line, variables = self._caches.redirect(stage.run, variables, access)
        return Command(
            line,
            workspace.tree,
            variables,
            task.timeout_of(stage),
            self._config.sandbox,
            dataclasses.replace(access, gpus=not self._gpu.failed),
            self._memory_of(stage),
            int(stage.output_mb * _MB),
            stage.cpu_seconds,
            task.preload,
            container=task.container,
        )

    def _memory_of(self, stage: Stage) -> int:
        if not stage.memory_mb:
            return default_memory(self._config.workers)
        asked, share = int(stage.memory_mb * _MB), cgroup_share(self._config.workers)
        if share and share < asked:
            warn(
                f"`{stage.run}` gets {share // _MB} MB of memory, its share of the job's, and not "
                f"{stage.memory_mb:g} MB. Ask for more memory, or use fewer jobs or workers."
            )
        return min(asked, share or asked)

    def _scorer_command(self) -> Command | None:
        if not (scorer := self._task.spec.score):
            return None
        # A home of its own, since Python would run what a candidate had left in its.
        home = self._workspace.scorer_home
        variables = self._variables(home) | self._task.trusted_variables
        return self._task.trusted_command(scorer, variables, home)

    def _variables(self, home: Path) -> dict[str, str]:
        own = {"FMLBENCH_OUT": str(self._workspace.out), "FMLBENCH_SEED": str(self._config.seed)}
        own |= self._gpu.variables
        return self._task.variables(home) | thread_variables(self._config.threads) | own

    def _checkout(self, files: Files, *, keep_out: bool = False) -> None:
        layout = dict.fromkeys(self._task.editable_files) | dict(files)
        self._workspace.checkout(layout, keep_out=keep_out)
        if self._uses_git:
            write_empty_repository(self._workspace.tree)
        self._caches.forget()

    def _warm_up(self) -> None:
        """Have the warm processes ready, before any stage has written to their home."""
        for command in list(self._to_warm_up):
            self._caches.lay_out(command.access)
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
            self._caches.lay_out(command.access)
            with request.announce(request.step, f"stage {name}") as announced:
                live_file = str(announced.output_file) if announced else None
                watched = dataclasses.replace(command, live_file=live_file)
                done = self._run_within(watched, request.seconds_left())
            self._log(request, name, stage.run, done)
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

    def _log(self, request: EvalRequest, stage: str, line: str, done: ProcessResult) -> None:
        if not done.succeeded:
            self._check_disk(done, request.is_retry)
        request.log(CommandRan(step=request.step, stage=stage, command=line, **vars(done)))

    def _run_scorer(
        self, request: EvalRequest, scorer: Command, quiet: bool
    ) -> tuple[Verdict, Verdict]:
        """Have the task's trusted scorer judge $FMLBENCH_OUT, on validation and on test."""
        self._task.check_unchanged()
        self._workspace.sanitize_output()
        with request.announce(request.step, "the scorer"):
            done = self._supervisor.run(scorer)
        self._log(request, "score", scorer.line, done)
        if done.succeeded:
            return read_verdicts(done.stdout, self._task.spec.metric.name)
        how = "ran out of time" if done.limit_hit else known_cause(done.exit_code) or "failed"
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
        workspace = self._workspace
        # The scratch folder of a deep cache lies elsewhere, maybe on another disk.
        for folder in dict.fromkeys([workspace.folder, workspace.tmp.parent]):
            lack = lack_of_room(folder, failed.stdout + failed.stderr)
            # A candidate that fills ample room twice is at fault, and must not block the run.
            if lack and not (is_retry and holds_ample(folder, len(self._task.snapshot.paths))):
                raise CommandAborted(f"the disk that holds {folder} {lack}.")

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
            return "crashed", describe_exit(done.exit_code) + _missing_command(stage, done)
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

        # Either a cause or an exception, so that the two cannot spell out more than one could.
        if not (failed := known_cause(done.exit_code)):
            printed = done.stderr if own_traceback(done.stderr) else done.stdout  # as after `2>&1`
            raised = type_and_place(self._without_paths(printed), read, files)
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
            text = text.replace(os.fsencode(path).decode(errors="replace"), name)
        return text


def _missing_command(stage: Stage, done: ProcessResult) -> str:
    """Name the command that was not found, if it is a word of the stage's own line."""
    named = _MISSING_COMMAND.findall((done.stdout + done.stderr)[-2000:])
    if done.exit_code == NOT_FOUND and named and named[-1] in re.split(r"[\s;&|()]", stage.run):
        return f" ({named[-1]})"
    return ""
