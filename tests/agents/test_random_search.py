import ast
import random

from hypothesis import given
from hypothesis import strategies as st

from fmlbench.agents.shared.constants import Move, apply_moves, draw_moves, find_constants

from support import column, write_task

CODE = """\ufeff\
import numpy as np  # 12 é\r
SEED = 42\r
def fit(x, epochs=50, *, momentum=0.9, verbose=2):\r
    \"\"\"Takes 3 minutes.\"\"\"\r
    é = 'ü'; learning_rate = 1e-3\r
    np.random.seed(7)\r
    if epochs % 200 == 0:\r
        print(f'{x:5}', 8)\r
    return x[3].reshape(4, 5).sum(axis=2) ** 2 * 0.25\r
"""


def test_it_finds_hyper_parameters_and_leaves_structure_and_seeds_alone():
    found = [(c.name, c.value) for c in find_constants({"a.py": CODE, "b.txt": "k = 5"})]
    assert found == [("epochs", 50), ("momentum", 0.9), ("learning_rate", 0.001), ("", 0.25)]


@given(seed=st.integers(0, 10**6), generations=st.integers(1, 30))
def test_moves_change_only_their_numbers_and_keep_them_sensible(seed, generations):
    rng, files = random.Random(seed), {"a.py": CODE}
    for _ in range(generations):
        files = apply_moves(files, draw_moves(find_constants(files), 2, 4.0, rng))
    ast.parse(files["a.py"].encode())
    moved = find_constants(files)
    epochs, *fractions = (constant.value for constant in moved)
    assert isinstance(epochs, int)
    assert epochs >= 1
    assert all(0 < fraction < 1 for fraction in fractions)

    def between(text, constants):
        edges = [0, *(edge for c in constants for edge in (c.start, c.end)), None]
        return [text.encode()[a:b] for a, b in zip(edges[::2], edges[1::2], strict=True)]

    assert between(files["a.py"], moved) == between(CODE, find_constants({"a.py": CODE}))


def test_it_climbs_and_its_seed_decides_its_steps(tmp_path, cli):
    hill = "RATE = 0.01\nVAL = TEST = -abs(RATE * len('x' * True) - float('0.2'))\n"
    task = write_task(tmp_path / "toy", files={"repo/model.py": hill})
    for seed in (0, 0, 1):
        assert cli("run", task, "random-search", "--steps", 12, "--seed", seed).status == 0
    first, again, other = column(
        "SELECT list(code_hash ORDER BY step) FROM steps JOIN runs USING (run_id) "
        "GROUP BY started_at ORDER BY started_at"
    )
    assert first == again != other
    assert column("SELECT bool_or(unchanged) FROM steps") == [False]
    assert column("SELECT signed_improvement > 0 FROM performance") == [True] * 3


def test_code_without_numbers_is_explained(tmp_path, cli):
    task = write_task(tmp_path / "toy", files={"repo/model.py": "VAL = TEST = len('a')"})
    assert "found no number" in cli("run", task, "random-search").err


def test_settings_files_are_tuned_if_the_code_has_no_number():
    settings = {
        "a.yaml": 'seed: 7\nlr: 1.0e-5  # was: 3\nname: "size: 8, v2"\nsave_steps: 50\nv: 1.2.3\n',
        "b.json": '{"depth": 4, "net": {"dropout": 0.1}}',
    }
    found = find_constants(settings)
    assert [(c.name, c.value) for c in found] == [("lr", 1e-5), ("depth", 4), ("dropout", 0.1)]
    moved = apply_moves(settings, [Move(found[0], 2e-5)])
    assert moved == {"a.yaml": settings["a.yaml"].replace("1.0e-5", "2.0e-05")}
    assert [c.name for c in find_constants(settings | {"c.py": "K = 3"})] == ["K"]
