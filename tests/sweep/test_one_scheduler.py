"""`run`, `sweep` and their functions start the same runs."""

import logging
from concurrent.futures import ThreadPoolExecutor

import pytest

import fmlbench
from fmlbench.terminal import logger

from support import column, rows, start, write_files

# Its score grows with each run that shares its process, and with the candidate's threads.
STATEFUL = """\
RUNS = []

def search(lab):
    RUNS.append(lab)
    threads = "int(__import__('os').environ.get('OMP_NUM_THREADS', 99))"
    lab.step({"model.py": f"VAL = {len(RUNS) / 10}; TEST = {threads}"})
"""
STUDY = 'tasks = ["toy"]\nagents = ["mine.py"]\nrounds = 2\nsteps = 1\nsandbox = "none"\n'
SCORES = "SELECT [seed, val_score, test_score] FROM runs JOIN steps USING (run_id) ORDER BY seed"


@pytest.fixture(autouse=True)
def study(task, tmp_path, monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    write_files(tmp_path, {"mine.py": STATEFUL, "study.toml": STUDY})


@pytest.mark.parametrize(
    "command",
    [
        "run toy mine.py --steps 1 --sandbox none --rounds 2 --jobs 1",
        "run toy mine.py --steps 1 --sandbox none --rounds 2 --jobs 2",
        "sweep study.toml",
    ],
)
def test_rounds_are_independent_and_have_the_same_threads(cli, command):
    assert cli(*command.split()).status == 0
    assert column(SCORES) == [[0, 0.1, 1], [1, 0.1, 1]]


def test_single_runs_in_the_callers_process_score_the_same():
    run_ids = [fmlbench.run("toy", "mine.py", steps=1, seed=n, sandbox="none") for n in (0, 1)]
    assert column(SCORES) == [[0, 0.1, 1], [1, 0.1, 1]]
    assert run_ids == column("SELECT [run_id] FROM runs ORDER BY seed")


def test_a_resumed_run_keeps_its_threads(cli, tmp_path):
    write_files(tmp_path, {"mine.py": STATEFUL.replace("RUNS.append(lab)", "open('go')")})
    assert cli("run", "toy", "mine.py", "--threads", 3, "--sandbox", "none").status == 1
    (tmp_path / "go").touch()
    ran = cli("resume", "latest")
    assert (ran.status, "other hardware" in ran.err) == (0, False)
    assert column("SELECT test_score FROM steps") == [3]


def test_run_starts_anew_and_sweep_takes_up_what_run_made():
    first, second = (fmlbench.run("toy", "mine.py", steps=1, sandbox="none") for _ in range(2))
    assert first != second
    round_0, round_1 = fmlbench.sweep("study.toml")
    assert round_0 in first + second
    assert rows("SELECT seed FROM runs WHERE run_id = ?", round_1) == [{"seed": 1}]
    assert column("SELECT count(*) FROM runs") == [3]


def test_a_run_that_fails_raises_once_the_others_are_done(tmp_path):
    agent = (
        "def search(lab):\n    assert lab.rng.random() < 0.5\n"  # seed 0 draws 0.84, seed 1 0.13
    )
    write_files(tmp_path, {"mine.py": agent})
    with pytest.raises(fmlbench.FmlbenchError, match=r"1 of 2 .* seed 0: .* AssertionError"):
        fmlbench.run("toy", "mine.py", rounds=2, sandbox="none")
    assert column("SELECT status FROM runs ORDER BY seed") == ["failed", "finished"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"step": 3}, "Did you mean steps"),
        ({"rounds": 0}, "rounds takes a whole number"),
        ({"threads": 0}, "Bad threads"),
        ({"agent": print}, "use fmlbench.open_lab"),
    ],
)
def test_a_wrong_argument_is_named(arguments, message, store):
    with pytest.raises(fmlbench.InputError, match=message):
        fmlbench.run(**{"task": "toy", "agent": "mine.py"} | arguments)
    assert not store.exists()


def test_a_program_can_silence_notes_and_warnings(capfd, request):
    request.addfinalizer(lambda: logger.setLevel(logging.INFO))
    printed = {}
    for seed, level in enumerate([logging.INFO, logging.ERROR]):
        logging.getLogger("fmlbench").setLevel(level)
        fmlbench.run("toy", "mine.py", steps=1, seed=seed, sandbox="none")
        printed[level] = "".join(capfd.readouterr())
    assert "Measuring the baseline" in printed[logging.INFO]
    assert printed[logging.ERROR] == ""


def test_a_query_comes_back_as_an_arrow_table_of_the_chosen_runs():
    (kept,), _ = (fmlbench.run("toy", "mine.py", name=name, sandbox="none") for name in "ab")
    assert fmlbench.query("performance").num_rows == 2
    for filters in ({"agent": "a"}, {"agent": ["a"], "task": None}, {"run": kept}):
        assert fmlbench.query("performance", **filters)["run_id"].to_pylist() == [kept]
    with pytest.raises(fmlbench.InputError, match="Did you mean agent"):
        fmlbench.query("performance", agents="a")


def test_an_agent_that_configures_logging_does_not_hide_its_error(tmp_path, cli):
    agent = "import logging.config\ndef search(lab):\n"
    agent += "    logging.config.dictConfig({'version': 1})\n    raise ValueError('no')\n"
    write_files(tmp_path, {"mine.py": agent})
    running = start("run", "toy", "mine.py", "--sandbox", "none")
    assert "Error: The agent raised ValueError" in running.communicate()[1]


def test_an_agent_that_raises_an_interrupt_ends_the_command(tmp_path, cli):
    write_files(tmp_path, {"mine.py": "def search(lab):\n    raise KeyboardInterrupt\n"})
    assert cli("run", "toy", "mine.py", "--rounds", 2, "--sandbox", "none").status == 130
    assert column("SELECT stop_reason FROM runs") == ["ctrl_c"]


def test_two_threads_share_the_work_of_a_sweep():
    with ThreadPoolExecutor(2) as threads:
        first, second = threads.map(fmlbench.sweep, ["study.toml"] * 2)
    assert first == second
    assert column(SCORES) == [[0, 0.1, 1], [1, 0.1, 1]]
