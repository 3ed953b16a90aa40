"""Run after each stage of editable code, and decide what the next one finds in $FMLBENCH_OUT.

`keep N` follows phase N's training. It copies the chosen exemplars from the data itself, and puts
the state in the vault. `seal N` follows the predictions with that state, and puts the answers
there. Both delete all else, and neither imports the method or unpickles anything.
"""

import os
import sys
from pathlib import Path

import numpy as np
import vault
from handover import OUT, leave_only

PHASES = 6


def chosen_rows(available: int) -> np.ndarray:
    rows = np.load(OUT / "rows.npy")
    if rows.ndim != 1 or (rows.size and rows.dtype.kind not in "iu"):
        sys.exit("`learn` must return a flat list of row numbers, which may be empty.")
    if len(np.unique(rows)) < len(rows) or ((rows < 0) | (rows >= available)).any():
        sys.exit(f"`learn` must return different row numbers from 0 to {available - 1}.")
    return rows.astype(np.int64)


def keep(phase: int) -> None:
    held = vault.unlock(f"keep-{phase}") if phase > 1 else {}
    with np.load(Path(os.environ["FMLBENCH_DATA"], f"phase-{phase}.npz")) as file:
        pool = dict(file)
    if phase > 1:
        pool = {name: np.concatenate([held.pop(name), new]) for name, new in pool.items()}
    rows, state = chosen_rows(len(pool["labels"])), np.fromfile(OUT / "state.pt", np.uint8)
    held[f"state-{phase}"] = state
    held[f"carried-{phase}"] = np.array([len(rows), len(state)])
    leave_only({})
    if phase < PHASES:
        exemplars = {name: values[rows] for name, values in pool.items()}
        np.savez(OUT / "exemplars.npz", **exemplars)
        state.tofile(OUT / "state.pt")
        vault.lock(held | exemplars, f"keep-{phase + 1}")
    else:
        offer_state(held, 1)


def offer_state(held: vault.Arrays, phase: int) -> None:
    """Leave one phase's state for its predictions, and lock up the rest."""
    held.pop(f"state-{phase}").tofile(OUT / "state.pt")
    vault.lock(held, f"seal-{phase}")


def seal(phase: int) -> None:
    held = vault.unlock(f"seal-{phase}")
    held[f"answers-{phase}"] = np.fromfile(OUT / "answers.npy", np.uint8)
    leave_only({})
    if phase < PHASES:
        offer_state(held, phase + 1)
        return
    numbers = range(1, PHASES + 1)
    np.save(OUT / "carried.npy", [held[f"carried-{number}"] for number in numbers])
    for number in numbers:
        held[f"answers-{number}"].tofile(OUT / f"answers-{number}.npy")


if __name__ == "__main__":
    {"keep": keep, "seal": seal}[sys.argv[1]](int(sys.argv[2]))
