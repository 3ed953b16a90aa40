"""Running one candidate: a clean copy, the stages in order, then the scorer."""

import dataclasses
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from fmlbench.events import CommandRan, StepStatus
from fmlbench.execution.process import Command, CutOff, Finished, Processes
from fmlbench.lab.feedback import shortened, type_and_place
from fmlbench.lab.ready import ReadyTask
from fmlbench.lab.scoring import Verdict, read_verdicts

CommandLog = Callable[[CommandRan], None]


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


class Evaluator:
    """One worker: a work tree of its own, and one command at a time."""

    def __init__(self, task: ReadyTask, seed: int) -> None:
        self._task = task
        self._workspace = task.workspace()
        self._processes = Processes()
        self._variables = task.variables(self._workspace.tmp) | {
            "FMLBENCH_OUT": str(self._workspace.out),
            "FMLBENCH_SEED": str(seed),
        }

    def evaluate(self, step: int, files: Mapping[str, str], log: CommandLog) -> Outcome:
        started = time.monotonic()
        task = self._task
        self._workspace.lay_out(dict.fromkeys(task.editable_files) | dict(files))

        def run(stage: str, command: Command) -> Finished:
            done = self._processes.run(command)
            log(
                CommandRan(step=step, stage=stage, command=command.line, **dataclasses.asdict(done))
            )
            return done

        output, quiet = "", False
        for name, stage in zip(task.spec.stage_names, task.spec.stage, strict=True):
            # A later stage could print what a quiet one saved, so it is quiet too.
            quiet = quiet or stage.quiet
            timeout = task.spec.profiles[task.profile].timeout or stage.timeout
            done = run(name, Command(stage.run, self._workspace.tree, self._variables, timeout))
            if not quiet:
                output += self._without_places(done.stdout + done.stderr)
            if not done.succeeded:
                status: StepStatus = "timeout" if done.limit_hit == "timeout" else "crashed"
                reason = f"`{stage.run}` {self._failure(done, timeout, quiet, files)}"
                return Outcome.failed(status, reason, shortened(output), time.monotonic() - started)

        if edited := task.version.edited_since():
            raise CutOff(
                f"{task.folder / edited[0]} changed during the run, so new scores would not be "
                "comparable. Put it back as it was."
            )
        scorer = task.spec.score
        done = run("score", Command(scorer.run, task.folder, self._variables, scorer.timeout))
        if done.succeeded:
            val, test = read_verdicts(done.stdout, task.spec.metric.name)
        else:
            how = "ran out of time" if done.limit_hit else "failed"
            val = test = Verdict("no_result", f"the scorer {how}; {self._what_was_written(quiet)}")
        return Outcome(val, test, shortened(output), time.monotonic() - started)

    def _failure(
        self, done: Finished, timeout: float, quiet: bool, files: Mapping[str, str]
    ) -> str:
        if done.limit_hit:
            return f"ran past its limit of {timeout:g} s"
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
