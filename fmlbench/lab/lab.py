"""The Lab: everything that an agent can see and do."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from fmlbench.diffs import Edits
from fmlbench.lab.brief import task_brief
from fmlbench.lab.context import RunContext
from fmlbench.lab.model_calls import ModelCalls
from fmlbench.lab.model_request import ModelRequest
from fmlbench.lab.replay import RecordedValues
from fmlbench.lab.steps import Steps
from fmlbench.lab.types import Candidate, Question, Reply, Step


class Lab:
    """What an agent acts through. `fmlbench run` hands one to it, and `open_lab` makes one.

    Every act is logged. When a run is resumed the agent starts again from its first line, and the
    Lab answers from the log until the log ends.

    Attributes:
        task: The `TaskBrief`, which is all that the agent may know of its task.
        params: The agent's parameters: its `DEFAULTS`, and what `--set` changed.
        model: The value of `--model`, or None.
        rng: A `random.Random` with the run's seed, which draws the same again on resume.
        run_id: The run's id in the store.

    Example:
        ```python
        def search(lab):
            while lab.steps_left:
                k = lab.rng.randint(1, 30)
                lab.step({"model.py": f"K = {k}"}, parent=lab.best, idea=f"{k} neighbours")
        ```
    """

    def __init__(self, context: RunContext) -> None:
        self._context = context
        self._steps = Steps(context)
        self._values = RecordedValues(context.log, context.replay, context.rng)
        self._calls = ModelCalls(context, self._values)
        self.task = task_brief(context, self.baseline)
        self.params: dict[str, Any] = context.options.model_dump()["params"]
        self.model = context.options.model
        self.rng = context.rng
        self.run_id = context.log.journal.run_id

    @property
    def baseline(self) -> Step:
        """Step 0, which is the task's unchanged code."""
        return self._steps.by_number[0]

    @property
    def best(self) -> Step:
        """The step with the best score so far, the baseline included; the earliest on a tie."""
        return self._steps.best

    @property
    def steps(self) -> list[Step]:
        """The steps so far, from step 1. In a fork, an agent may find some here as it starts."""
        return [step for number, step in sorted(self._steps.by_number.items()) if number]

    @property
    def steps_left(self) -> int:
        """How many more steps may be taken. It is 0 also once time, tokens or money are spent."""
        return 0 if self.stop_reason else self._steps.budget - self._steps.taken

    @property
    def stop_reason(self) -> str | None:
        """The budget that is spent ("steps", "max_time", "max_tokens", "max_cost"), or None."""
        return self._steps.stop_reason

    def step(self, files: Edits, parent: Step | int | None = None, idea: str = "") -> Step:
        """Lay `files` over a parent's code, then run and score the result.

        Args:
            files: Each path with its whole new text, or with None to delete it.
            parent: The step to build on, or its number. By default the baseline.
            idea: What the change tries, for the log.

        Returns:
            The step. A bad candidate is a step with a bad status, and never an exception.

        Raises:
            BudgetSpent: If no step is left. That ends the run as finished.

        Example:
            ```python
            code = lab.best.files["model.py"].replace("K = 3", "K = 9")
            step = lab.step({"model.py": code}, lab.best, idea="more neighbours")
            print(step.status, step.score)
            ```
        """
        return self.step_all([Candidate(files, parent, idea)])[0]

    def step_all(self, candidates: Iterable[Candidate | Mapping[str, Any]]) -> list[Step]:
        """Take several steps, side by side where the run has `--workers`.

        Args:
            candidates: For each step a `Candidate`, the arguments of `step` as a tuple or a dict,
                or the `files` mapping alone.

        Returns:
            The steps, numbered in the order given. Those beyond the budget are left out.
        """
        given = [_as_candidate(each) for each in candidates]
        if given and self._values.active:
            raise ValueError("Take steps outside lab.recorded: a resume would skip them.")
        return self._steps.take(given)

    def reject(self, reason: str, parent: Step | int | None = None, idea: str = "") -> Step:
        """Spend a step on an edit that could not be applied.

        Args:
            reason: What was wrong with the edit.
            parent: The step that it was meant for. By default the baseline.
            idea: What it was meant to try.

        Returns:
            A step with the status "rejected".
        """
        return self.step_all([Candidate({}, parent, idea, str(reason) or "no reason given")])[0]

    def paths(self) -> list[str]:
        """List every file of the repository as the task ships it, protected ones included."""
        return self._context.task.snapshot.paths

    def read(self, path: str | os.PathLike[str]) -> str:
        """Read a file of the repository as the task ships it.

        Args:
            path: One of `paths()`.

        Returns:
            The file's text.
        """
        name = os.fspath(path).removeprefix("./")
        if name not in self._context.task.snapshot:
            raise FileNotFoundError(f"{name} is not in the repository; see lab.paths()")
        return self._context.task.read_text(name)

    def ask(
        self,
        messages: Question,
        tools: Sequence[Mapping[str, Any]] | None = None,
        model: str | None = None,
        label: str | None = None,
        **settings: Any,
    ) -> Reply:
        """Call a model once, and log the call with its tokens and its price.

        Messages and tools are in the form of OpenAI's chat completions, whatever the provider.

        Args:
            messages: A text, or a list of `{"role": ..., "content": ...}`.
            tools: Functions that the model may ask for, each as `{"type": "function", "function":
                {"name": ..., "description": ..., "parameters": JSON_SCHEMA}}`.
            model: Another model than the run's, written as for `--model`.
            label: What the call is for, such as "plan". The query `cost_by_label` groups by it.
            **settings: Settings for this call alone, such as `temperature=0`. None takes away
                one that the run has from `--set model.KEY=VALUE`.

        Returns:
            The reply's text, as a `Reply`, which also has its `tool_calls` and its `message`.

        Raises:
            BudgetSpent: If the run's time, tokens or money are spent.
            PromptTooLong: If the prompt does not fit the model. Uncaught, it fails the run.

        Example:
            ```python
            reply = lab.ask(f"Suggest one change to this code: {lab.best.files['model.py']}")
            if not reply.problem:
                print(reply)
            ```
        """
        request = ModelRequest.checked(messages, tools, model, label, settings)
        return self._calls.ask(self._steps.taken + 1, request)

    def record_usage(self, **columns: Any) -> None:
        """Log a call that the agent made with a client of its own.

        Args:
            **columns: Columns of the view `llm_calls`. If `cost_usd` is missing, it is worked out
                from the model's price.

        Example:
            ```python
            lab.record_usage(model="openai/gpt-5.4", input_tokens=1200, output_tokens=80)
            ```
        """
        self._calls.record_usage(self._steps.taken + 1, columns)

    def recorded(self, key: str, function: Callable[[], object]) -> Any:
        """Call a function whose result may differ next time, and log it for a resumed run.

        Args:
            key: A name for the result. If it is used again, its results come back in their order.
            function: Takes no arguments, and returns anything that JSON can hold.

        Returns:
            The result as JSON gives it back. On resume it comes from the log, with no call.

        Example:
            ```python
            started = lab.recorded("clock", time.time)
            ```
        """
        return self._values.result(self._steps.taken + 1, str(key), function)

    def catch_up(self, through: int | None = None) -> None:
        """Load the logged steps into `steps`, without the agent proposing them again.

        `open_lab(resume=...)` calls this for you.

        Args:
            through: The last step to load. By default the last that has ended.
        """
        self._steps.catch_up(self._context.replay.last_ended if through is None else through)
        self._context.replay.forget_calls_before(self._steps.taken + 1)


def _as_candidate(given: Candidate | Mapping[str, Any]) -> Candidate:
    if not isinstance(given, Mapping):
        return Candidate(*given)
    return Candidate(**given) if isinstance(given.get("files"), Mapping) else Candidate(given)
