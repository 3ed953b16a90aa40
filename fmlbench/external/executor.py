"""For programs in the official harness's style: edit a folder, then run an experiment."""

import sys
from contextlib import ExitStack, closing
from types import TracebackType
from typing import Any, Self

from fmlbench.errors import FmlbenchError
from fmlbench.external.working_copy import WorkingCopy, steps_that_ran, take_step
from fmlbench.lab.lab import Lab
from fmlbench.lab.session import open_own_run
from fmlbench.lab.types import Step
from fmlbench.places import StrPath


class BenchmarkExecutor:
    """A run for a program that edits a folder and then runs an experiment.

    Use it in a `with` block, or between `setup_workspace()` and `cleanup()`.

    Args:
        task: As for `open_lab`.
        **options: The other arguments of `open_lab`, `resume` included.

    Example:
        ```python
        with BenchmarkExecutor("fairness", agent="mine", steps=1) as executor:
            file = Path(executor.repo_dir, executor.lab.task.suggested[0])
            file.write_text(file.read_text().replace("num_epochs=50", "num_epochs=100"))
            print(executor.run_experiment(idea="train for longer")["score"])
        ```
    """

    def __init__(self, task: StrPath | None = None, **options: Any) -> None:
        self._task = task
        self._options = options
        self._stack = ExitStack()
        self._opened: tuple[Lab, WorkingCopy] | None = None
        self._ended = False

    @property
    def lab(self) -> Lab:
        """The run's `Lab`, for `record_usage` and the steps so far."""
        return self._opened[0] if self._opened else self._open()[0]  # also after the run

    @property
    def repo_dir(self) -> str:
        """The folder to edit."""
        return str(self._open()[1].folder)

    def setup_workspace(self) -> str:
        """Start the run, and return the folder to edit."""
        return self.repo_dir

    def run_experiment(self, run_id: object = None, idea: str = "") -> dict[str, Any]:
        """Take the folder as it is now as one step.

        Args:
            run_id: A label that is logged as the idea if `idea` is empty. It is not `lab.run_id`.
            idea: What the change tries, for the log.

        Returns:
            A dict with `success`, `results` (the validation metrics), `error`, `step`, `status`,
            `score` and `output`.
        """
        lab, copy = self._open()
        step = take_step(lab, copy.read(), idea or ("" if run_id is None else f"run {run_id}"))
        return {
            "success": step.valid,
            "results": dict(step.metrics),
            "error": None if step.valid else step.output,
            "step": step.number,
            "status": step.status,
            "score": step.score,
            "output": step.output,
        }

    def restore(self, step: Step | int = 0) -> None:
        """Leave one step's code in the folder, and nothing else.

        Args:
            step: The step, or its number. By default the baseline.
        """
        lab, copy = self._open()
        known = {each.number: each for each in (lab.baseline, *lab.steps)}
        number = step.number if isinstance(step, Step) else step
        if number not in known:
            raise ValueError(f"There is no step {number!r}; the last is {max(known)}.")
        copy.checkout(known[number])

    def cleanup(self) -> None:
        """End the run and remove the folder."""
        # Called from `finally` on Ctrl-C or a crash, it must leave the run open to a resume.
        self.__exit__(*sys.exc_info())

    def __enter__(self) -> Self:
        self._open()
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        trace: TracebackType | None,
    ) -> bool | None:
        self._ended = True
        return self._stack.__exit__(kind, error, trace)

    def _open(self) -> tuple[Lab, WorkingCopy]:
        if self._ended:  # its folder may be another run's by now
            raise FmlbenchError("This executor has been cleaned up. Make a new one.")
        if self._opened is None:
            with ExitStack() as stack:
                lab, context = stack.enter_context(open_own_run(self._task, **self._options))
                task = context.task
                workspace = stack.enter_context(closing(task.workspace()))
                self._opened = lab, WorkingCopy(task, workspace, steps_that_ran(lab)[-1])
                self._stack = stack.pop_all()
        return self._opened
