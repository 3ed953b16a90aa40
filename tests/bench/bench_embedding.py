"""Embedding beside the plain method, which runs the whole model on each piece of each step.

The plain method's time is linear in its tokens, so it is timed on every fourth step and scaled.
Both times are CPU seconds, with the model already loaded.
"""

import random
import re
import subprocess
import time

import numpy as np
import torch
from transformers import AutoModel, AutoTokenizer

import fmlbench
from fmlbench.analysis.embeddings import compute
from fmlbench.analysis.embeddings.embedder import Embedder, embedded_text
from fmlbench.analysis.embeddings.vectors import Vectors
from fmlbench.store.history import step_code
from fmlbench.store.layout import Store

from measuring import bench, idle_task, report
from support import EMBEDDER, FMLBENCH, ROOT

STEPS, SAMPLED = 24, slice(3, None, 4)
TASKS = ("causal-discovery", "causality", "demographic-parity", "fairness")
SOURCE = "\n".join(
    file.read_text() for task in TASKS for file in sorted(ROOT.glob(f"tasks/{task}/repo/*.py"))
)


def change_a_number(code, rng):
    found = rng.choice(list(re.finditer(r"\b\d+\b", code)))
    return f"{code[: found.start()]}{rng.randint(1, 99)}{code[found.end() :]}"


def insert_lines(code, rng, replaced=0):
    lines = code.splitlines(keepends=True)
    at = rng.randrange(len(lines))
    lines[at : at + replaced] = rng.sample(lines, rng.randint(2, 8))
    return "".join(lines)


def rewrite_a_block(code, rng):
    return insert_lines(code, rng, replaced=rng.randint(3, 10))


def add_a_function(code, rng):
    return f"{code}\n\ndef scaled_{rng.randrange(99)}(x):\n    return x * {rng.random():.3f}\n"


def mixed_edits(task, store):
    """Each kind of edit in turn, at a random place, on a random earlier step."""
    rng, kinds = random.Random(0), [change_a_number, insert_lines, rewrite_a_block, add_a_function]
    with fmlbench.open_lab(task, steps=STEPS, store=store) as lab:
        while lab.steps_left:
            parent, edit = rng.choice([lab.baseline, *lab.steps]), kinds[lab.steps_left % 4]
            lab.step({"model.py": edit(parent.files["model.py"], rng)}, parent)


def random_search(task, store):
    command = ["run", task, "random-search", "--steps", str(STEPS), "--store", store]
    subprocess.run([*FMLBENCH, *command], check=True, capture_output=True)


def plain_embedding(tokens):
    pieces = ([0, *tokens[start : start + 510], 2] for start in range(0, len(tokens), 510))
    with torch.inference_mode():
        states = [network(torch.tensor([piece])).last_hidden_state[0, 0] for piece in pieces]
    return sum(states).numpy()


def compare(label, store, at_least):
    with fmlbench.connect(store) as db:
        steps = list(step_code(db, db.sql("SELECT run_id FROM runs").fetchall()[0]))
        started = time.process_time()
        vectors = Vectors(db, Store.open(store), EMBEDDER)
        ours = vectors.matrix([step.code_hash for step in steps])
        quick = time.process_time() - started
    tokens = [tokenizer.encode(embedded_text(s.files), add_special_tokens=False) for s in steps]
    started = time.process_time()
    plain = [plain_embedding(each) for each in tokens[SAMPLED]]
    slow = (time.process_time() - started) * sum(map(len, tokens)) / sum(map(len, tokens[SAMPLED]))
    pieces = [piece for step in steps for piece in loaded.cut(embedded_text(step.files))]
    report(f"{label}: pieces for each distinct one", len(pieces) / len(set(pieces)), "")
    report(f"{label}: the plain method", slow / len(steps), "s a step")
    report(f"{label}: ours", quick / len(steps), "s a step")
    report(f"{label}: faster by", slow / quick, "times", at_least=at_least)
    report(f"{label}: largest difference", np.abs(ours[SAMPLED] - plain).max(), "", at_most=1e-4)


with bench() as folder:
    loaded = Embedder(EMBEDDER)
    compute._load = lambda _: loaded
    tokenizer, network = (
        AutoTokenizer.from_pretrained(EMBEDDER),
        AutoModel.from_pretrained(EMBEDDER),
    )
    task = idle_task(folder / "idle", files={"repo/model.py": SOURCE})
    report("Code of a step", len(SOURCE) / 1000, "kB")
    mixed_edits(task, folder / "mixed")
    compare("Mixed edits", folder / "mixed", at_least=2)
    random_search(task, folder / "numbers")
    compare("random-search", folder / "numbers", at_least=4)

    query = ["query", "diversity", "--embedder", EMBEDDER, "--store", folder / "mixed"]
    python = [FMLBENCH[0], "-X", "importtime", *FMLBENCH[1:]]
    second = subprocess.run([*python, *query], check=True, capture_output=True, text=True)
    loads = len(re.findall(r"\| +(torch|transformers)$", second.stderr, re.MULTILINE))
    report("Model libraries that a second query loads", loads, "", at_most=0)
