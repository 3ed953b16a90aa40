"""A step of a stored run, made ready to be run again."""

from dataclasses import dataclass

from fmlbench.errors import FmlbenchError
from fmlbench.evaluation.evaluator import EvalConfig, EvalRequest
from fmlbench.evaluation.scoring import Outcome
from fmlbench.evaluation.stages import evaluate_once
from fmlbench.lab.edits import EditScope
from fmlbench.lab.resume import LoggedRun
from fmlbench.places import StrPath
from fmlbench.ranking import selected_step
from fmlbench.store.history import step_code
from fmlbench.store.layout import Store
from fmlbench.store.views import open_views
from fmlbench.task.prepared import PreparedTask, prepare_task


@dataclass(frozen=True)
class StoredRun:
    """A run's scores and code, as the store has them."""

    store: Store
    logged: LoggedRun
    val_scores: dict[int, float | None]  # by step
    test_scores: dict[int, float | None]
    code: dict[int, dict[str, str]]

    @classmethod
    def read(cls, store: Store, run_id: str) -> "StoredRun":
        logged = LoggedRun.read(store, run_id)
        with open_views(store, [run_id]) as db:
            val, test = (
                dict(db.execute(f"SELECT step, {column} FROM steps_and_baselines").fetchall())
                for column in ("val_score", "test_score")
            )
            code = {each.step: each.files for each in step_code(db, [run_id])}
        return cls(store, logged, val, test, code)

    @property
    def selected_step(self) -> int | None:
        return selected_step(self.val_scores, self.logged.started.goal)

    def prepare(
        self, step: int, moved_task: StrPath | None, sandbox: str, option: str = "--task"
    ) -> "RunnableStep":
        """Set the run's task up, and check that it is the same and allows this step's code."""
        logged = self.logged
        found = logged.task(moved_task, option)
        task = prepare_task(found, logged.started.profile or "", logged.started.draw)
        logged.check_task(task)
        # The log may be a stranger's.
        for path, why in EditScope(task).refusals(self.code[step], task.editable_files).items():
            raise FmlbenchError(f"Step {step} of run {logged.run_id} edits {path!r}, which {why}.")
        seed, sandbox_name = logged.started.seed or 0, task.sandbox(sandbox)
        config = EvalConfig(seed, logged.threads, sandbox_name, self.store.folder)
        return RunnableStep(task, config, step, self.code[step])


@dataclass(frozen=True)
class RunnableStep:
    """A step's code, with the task and the conditions that its run had."""

    task: PreparedTask
    config: EvalConfig
    number: int
    files: dict[str, str]

    def evaluate(self) -> Outcome:
        return evaluate_once(self.task, self.config, EvalRequest(self.number, self.files))
