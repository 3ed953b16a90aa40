"""What follows the search: the selected step's test stages, and its confirmation."""

from fmlbench.errors import RunStopped
from fmlbench.evaluation.evaluator import EvalRequest
from fmlbench.evaluation.fresh_seeds import describe, fresh_seeds, no_valid_step, score_on_seed
from fmlbench.events import RunEnded, RunResumed, StepConfirmed, StepEnded, StepTested
from fmlbench.lab.context import RunContext
from fmlbench.lab.lab import Lab
from fmlbench.ranking import selected_step
from fmlbench.terminal import note, one_line, warn


def score_selected_step(lab: Lab, context: RunContext) -> None:
    """Log whatever scores of the selected step the run still lacks."""
    if context.tests_late:
        _test_selected_step(lab, context)
    if context.confirm_seeds:
        with context.log.journal.off_the_clock():
            _confirm_selected_step(lab, context)


def score_despite_error(lab: Lab, context: RunContext, error: BaseException) -> None:
    """Confirm a run whose agent has raised, since the tables count it at its best step so far."""
    is_replayed = len(lab.steps) >= context.replay.last_ended
    if not (context.confirm_seeds and is_replayed and isinstance(error, Exception | SystemExit)):
        return
    if lab.best.number:
        raised = one_line(f"{type(error).__name__}: {error}", 200)
        note(f"The agent of run {lab.run_id} raised {raised}. Ctrl-C skips the confirmation.")
    try:
        with context.log.harness_at_work():
            score_selected_step(lab, context)
    except (Exception, RunStopped) as stop:  # the agent's error is the one to report
        warn(f"run {lab.run_id} was not confirmed; `fmlbench confirm --all` does that. {stop}")


def was_confirming(context: RunContext) -> bool:
    """Tell whether an earlier attempt had ended its search, and was cut off while confirming."""
    confirming = False
    for row in context.log.journal.rows():
        is_a_pause = row["type"] in (RunEnded.type, RunResumed.type)
        if not is_a_pause or row.get("status") == "failed":
            confirming = row["type"] == StepConfirmed.type and not row.get("inherited")
    return confirming


def _test_selected_step(lab: Lab, context: RunContext) -> None:
    """Run the test stages for the selected step, after its other stages, whose files they read."""
    steps, journal = {step.number: step for step in lab.steps}, context.log.journal
    number = selected_step({n: step.score for n, step in steps.items()}, lab.task.goal)
    if number is None or number in context.replay.tested:
        return
    note(f"Running step {number} of run {lab.run_id} again, with its test stages ...")
    request = EvalRequest(number, steps[number].files, journal.append, announce=context.announce)
    test = context.evaluators.evaluate(request).test
    if test.score is None:
        warn(f"step {number} of run {lab.run_id} got no test score: {test.reason}.")
    tested = StepTested(step=number, test_score=test.score, reason=test.reason)
    journal.append(*test.events(number, "test"), tested)


def _confirm_selected_step(lab: Lab, context: RunContext) -> None:
    """Score the selected step and the baseline on each fresh seed that the log lacks."""
    journal, task, count = context.log.journal, context.task, context.confirm_seeds
    # From the log, since under `--feedback test` the Lab does not have the validation scores.
    val_scores, done = {}, set()
    for row in journal.rows():
        if row["type"] == StepEnded.type:
            val_scores[row["step"]] = row.get("val_score")
        elif row["type"] == StepConfirmed.type:
            done.add((row["step"], row["seed"]))
    number = selected_step(val_scores, lab.task.goal) or 0
    seeds = fresh_seeds(str(task.version), task.profile, context.options.seed, count)
    missing = [seed for seed in seeds if (number, seed) not in done]
    if not missing:
        return
    if not number:
        journal.append(*(no_valid_step(seed, count) for seed in missing))
        return
    files = next(step.files for step in lab.steps if step.number == number)
    note(f"Confirming step {number} of run {lab.run_id} on {count} fresh seed(s) ...")
    for seed in missing:
        scored = score_on_seed(
            task, context.config, context.draw, number, files, seed, count, context.announce
        )
        journal.append(scored)
        note(f"  {lab.run_id}  seed {seeds.index(seed) + 1}/{count}  {describe(scored)}")
