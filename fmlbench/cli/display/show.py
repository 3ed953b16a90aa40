"""Prints one run's search tree, or one step in full. The connection holds that run alone."""

import shutil
import sys
from collections import defaultdict
from collections.abc import Iterator

import typer

from fmlbench.cli.display.tables import cell_text
from fmlbench.errors import InputError
from fmlbench.ranking import better_word, merit
from fmlbench.store.selection import selections
from fmlbench.store.sql import Connection, Record, records
from fmlbench.task.draws import Draw
from fmlbench.terminal import duration, one_line, printable

_DIFF_COLOURS = {"+": "green", "-": "red", "@": "cyan"}


def say(text: str = "", colour: str | None = None, bold: bool = False) -> None:
    """Print a text with nothing in it that a terminal would obey."""
    typer.secho(printable(text), fg=colour, bold=bold or None)


def find_run_record(db: Connection) -> Record:
    """Return the row of `runs` for the connection's run."""
    runs = records(db, "FROM runs")
    if not runs:
        raise InputError("That run's log holds no readable event.")
    return runs[0]


def find_step(db: Connection, number: int) -> Record:
    """Return the row of this step, or of the baseline for 0."""
    steps = records(db, "FROM steps_and_baselines WHERE step = ?", number)
    if not steps:
        last = records(db, "SELECT max(step) AS step FROM steps_and_baselines")[0].step
        raise InputError(f"This run has no step {number}. Its last is {last}.")
    return steps[0]


def selection_message(run: Record, selected: Record) -> str:
    """Say which step is selected, and whether the baseline is as good or better."""
    message = f"Step {selected.step} is selected as the run's result"
    if selected.val_score is None or run.baseline_val is None:  # an import may lack either
        return f"{message}."
    if selected.val_score == run.baseline_val:
        return f"{message}, but it only equals the baseline on val."
    if merit(run.baseline_val, run.goal) > merit(selected.val_score, run.goal):
        return f"{message}, but the baseline beats it on val."
    return f"{message}."


def show_run(db: Connection) -> None:
    """Print what the run was, which step is its result, and its tree with the best step starred."""
    run = find_run_record(db)
    steps = records(db, "FROM steps_and_baselines ORDER BY step")
    best, selected = selections(db)[run.run_id]

    show_heading(run)
    say(state_of(run, steps_taken=sum(step.step > 0 for step in steps)))
    say(f"{run.metric}: {better_word(run.goal)} is better; * is the best on val")
    if selected is None:
        say("No step is selected, since none after the baseline is valid.")
    else:
        say(selection_message(run, next(step for step in steps if step.step == selected)))
    say()
    _show_tree(steps, best)
    if selected is not None:
        _show_fresh_seeds(db, selected)
    if run.error:
        say(f"\n{run.error.rstrip()}", "red")


def _show_fresh_seeds(db: Connection, number: int) -> None:
    """Print how the step and the baseline scored on each fresh seed, if there were any."""
    scored = records(db, "FROM confirmations WHERE step = ? ORDER BY ts, seed", number)
    if scored:
        fresh = "fresh seeds and draws" if scored[0].draw else "fresh seeds"
        say(f"\nTest scores of step {number} on {fresh}", bold=True)
        say(f"{'seed':<10} {'step':>8} {'baseline':>8}", bold=True)
    for each in scored:
        scores = f"{cell_text(each.test_score):>8} {cell_text(each.baseline_test):>8}"
        say(f"{each.seed:<10} {scores} {one_line(each.reason or '', 160)}".rstrip())


def show_heading(run: Record) -> None:
    """Print who ran on what, and which run it began from, if any."""
    agent = f"{run.agent} with {run.model}" if run.model else run.agent
    profile = f" ({run.profile})" if run.profile else ""
    draw = Draw(run.draw, run.secret_id).remark
    source = f"seed {run.seed}{draw}" if run.origin == "native" else f"from {run.origin}"
    say(f"Run {run.run_id}: {agent} on {run.task}{profile}, {source}", bold=True)
    if run.extended_from:
        say(f"It extends run {run.extended_from}.")
    if run.forked_from:
        say(f"It was forked from run {run.forked_from} after step {run.forked_at}.")
    if run.rescored_from:
        say(f"It is the code of run {run.rescored_from}, scored again.")


def state_of(run: Record, steps_taken: int) -> str:
    """Say how the run ended, and how far it came."""
    ending = f"{run.status} ({run.stop_reason})" if run.stop_reason else run.status
    budget = "" if run.steps_assigned is None else f" of {run.steps_assigned}"
    time = "" if run.seconds is None else f" in {duration(run.seconds)}"
    return f"{ending}; {steps_taken}{budget} steps{time}"


def _show_tree(steps: list[Record], best: int | None) -> None:
    """Print a line for each step, with its branch, its scores and as much of its idea as fits."""
    tree = list(_tree(steps))
    pad = max([4, *(len(branch) for branch, _ in tree)])
    room = shutil.get_terminal_size().columns - pad - 33 if sys.stdout.isatty() else 200
    say(f"{'step':<{pad}}    {'status':<9} {'val':>8} {'test':>8} idea", bold=True)
    for branch, step in tree:
        star, colour = " ", None
        if step.step == best:
            star, colour = "*", "green"
        elif not step.valid:
            colour = "red"
        say(
            f"{branch:<{pad}} {star}  {step.status:<9} "
            f"{cell_text(step.val_score):>8} {cell_text(step.test_score):>8} "
            f"{one_line(step.idea or '', max(room, 12))}",
            colour,
        )


def _tree(steps: list[Record]) -> Iterator[tuple[str, Record]]:
    """Yield each step with the drawing of its branch, parents before children.

    The largest subtree continues its parent's line, as in a git graph, so that a long chain of
    steps does not drift off the screen.
    """
    numbers = {step.step for step in steps}
    children = defaultdict(list)
    size = dict.fromkeys(numbers, 1)
    for step in reversed(steps):
        parent = step.parent_step if step.parent_step in numbers else None
        children[parent].append(step)
        if parent is not None:
            size[parent] += size[step.step]
    pending = [("", "", root) for root in children[None]]
    while pending:
        lead, indent, step = pending.pop()
        yield f"{lead}{step.step}", step
        by_size = sorted(children[step.step], key=lambda child: (size[child.step], child.step))
        if by_size:
            *side, trunk = by_size
            pending.append((indent, indent, trunk))
            side.sort(key=lambda child: -child.step)
            pending += [(indent + "├─", indent + "│ ", child) for child in side]


def show_step(db: Connection, number: int) -> None:
    """Print one step's idea, scores, tokens, transcript, diff and output."""
    step = find_step(db, number)
    origin = "" if step.parent_step is None else f", from step {step.parent_step}"
    say(f"Step {number} of run {step.run_id}{origin}: {step.status}", bold=True)
    if step.inherited:
        say("This run inherited the step.")
    if step.reason:
        say(step.reason, "red")
    say(f"Idea: {step.idea or '-'}")
    for score in records(db, "FROM scores WHERE step = ? ORDER BY split DESC, metric", number):
        say(f"{score.split:<4} {score.metric}: {cell_text(score.value)}")
    for call in records(db, "FROM all_llm_calls WHERE step = ? ORDER BY seq", number):
        tokens = f"{cell_text(call.input_tokens)} in, {cell_text(call.output_tokens)} out"
        say(f"Tokens: {tokens}; {cell_text(call.cost_usd)} USD; {cell_text(call.model)}")
    _show_transcript(db, number)
    if step.unchanged:
        say("The code is the same as its parent's.")
    for edit in records(db, "FROM edits WHERE step = ? ORDER BY path", number):
        say()
        for line in (edit.diff or f"{edit.change} {edit.path}").rstrip("\n").split("\n"):
            say(line.removesuffix("\r"), _DIFF_COLOURS.get(line[:1]))
    commands = records(db, "FROM commands WHERE step = ? ORDER BY seq", number)
    if step.output and not commands:
        say(f"\n{step.output.rstrip()}")
    for command in commands:
        ending = f"limit: {command.limit_hit}" if command.limit_hit else f"exit {command.exit_code}"
        say(f"\n$ {command.command}  ({ending}, {duration(command.seconds or 0)})", bold=True)
        for stream in (command.stdout, command.stderr):
            if stream:
                say(stream.rstrip())


def _show_transcript(db: Connection, number: int) -> None:
    """Print what an outside agent said and did on its way to this step."""
    entries = records(db, "FROM transcripts WHERE step = ? ORDER BY seq", number)
    if entries:
        say("\nTranscript:", bold=True)
    for entry in entries:
        lines = []
        if entry.command:
            lines.append(f"$ {entry.command}")
        if text := (entry.text or "").rstrip():
            lines.append(text)
        ending = f" (exit {entry.exit_code})" if entry.exit_code else ""
        say(f"[{entry.kind}{ending}] " + "\n".join(lines))
