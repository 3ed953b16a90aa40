"""The two states, which are all that passes from one stage to the next."""

import sys

from runner import OUT

STREAMS = ("characters", "photos")
STATE_BYTES = 1024


def checked(stream: str, state: object) -> bytes:
    if not isinstance(state, bytes):
        sys.exit(f"The state for {stream} must be bytes, and is {type(state).__name__}.")
    if len(state) > STATE_BYTES:
        sys.exit(f"The state for {stream} takes {len(state)} bytes, and may take {STATE_BYTES}.")
    return state


def write(stream: str, state: object) -> None:
    (OUT / stream).write_bytes(checked(stream, state))


def read() -> dict[str, bytes]:
    """Call this before importing the method, which could remove what it had left."""
    found = {path.name: path for path in OUT.iterdir()}
    if others := sorted(found.keys() - STREAMS):
        sys.exit(f"Only the states may be carried over, but $FMLBENCH_OUT also holds {others}.")
    return {s: checked(s, found[s].read_bytes()) if s in found else b"" for s in STREAMS}
