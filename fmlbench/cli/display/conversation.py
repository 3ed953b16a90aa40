"""Prints the conversation of one step, or of each. The connection holds that run alone."""

import textwrap

from fmlbench.cli.display.show import find_run_record, find_step, say
from fmlbench.cli.display.tables import cell_text
from fmlbench.store.conversation import CallFacts, Turn, conversation
from fmlbench.store.sql import Connection
from fmlbench.terminal import duration, one_line, printable

_COLOURS = {"system": "magenta", "user": "cyan", "reply": "green", "error": "red"}
_SPOKEN_STEPS = """
SELECT DISTINCT step FROM log
WHERE run_id = ? AND type IN ('model_called', 'agent_acted') AND step IS NOT NULL
ORDER BY step
"""


def show_conversation(db: Connection, number: int | None) -> None:
    """Print this step's turns, or with None every step's. A step need not have ended."""
    run_id = find_run_record(db).run_id
    spoken = [step for (step,) in db.execute(_SPOKEN_STEPS, [run_id]).fetchall()]
    if number is not None and number not in spoken:
        find_step(db, number)
        say(f"No model call or transcript is logged for step {number} of run {run_id}.")
    elif not spoken:
        say(f"No model call or transcript is logged for a step of run {run_id}.")
    for step in spoken:
        if number in (None, step):
            say(f"Step {step} of run {run_id}\n", bold=True)
            for turn in conversation(db, run_id, step):
                _show_turn(turn)


def _show_turn(turn: Turn) -> None:
    facts = [turn.name] if turn.name else []
    if turn.exit_code is not None:
        facts.append(f"exit {turn.exit_code}")
    if turn.call:
        facts.append(call_text(turn.call))
    heading = f"[{turn.kind.replace('_', ' ')}] {'; '.join(facts)}"
    say(one_line(heading, 500), _COLOURS.get(turn.kind, "yellow"), bold=True)
    # Indented, so that no text can pass for the heading of another turn.
    if text := printable(turn.text).strip("\n"):
        say(textwrap.indent(text, "  "))
    say()


def call_text(call: CallFacts) -> str:
    """Say what a call was for and what it took, as far as that is known."""
    parts = [call.model, call.label]
    if call.input_tokens is not None:
        cached = f" ({call.cached_input_tokens:,} cached)" if call.cached_input_tokens else ""
        parts.append(f"{call.input_tokens:,} tokens in{cached}")
    if call.output_tokens is not None:
        thought = f" ({call.reasoning_tokens:,} reasoning)" if call.reasoning_tokens else ""
        parts.append(f"{call.output_tokens:,} out{thought}")
    if call.cost_usd is not None:
        parts.append(f"{cell_text(call.cost_usd)} USD")
    if call.seconds is not None:
        parts.append(duration(call.seconds))
    return ", ".join(filter(None, [*parts, call.reason]))
