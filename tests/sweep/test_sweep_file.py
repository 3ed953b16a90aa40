import socket
import tomllib

import pytest
import tomli_w
from hypothesis import given
from hypothesis import strategies as st
from sweep.grids import write_sweep

from fmlbench.keys import known_secrets
from fmlbench.scheduler.shards import Shard
from fmlbench.store.reading import Tail

PLAIN = 'tasks = ["toy"]\nagents = ["mine.py"]\n'


@pytest.fixture
def plan(task, cli):
    def dry_run(text, *options):
        study = write_sweep(task.parent, {"study.toml": text})
        return cli("sweep", study, "--dry-run", "--no-measure", "--format", "json", *options)

    return dry_run


def test_the_grid_gives_no_model_to_an_agent_that_takes_none(plan):
    ran = plan(
        'tasks = ["toy"]\nagents = ["mine.py", "random-search"]\nmodels = ["a", "b"]\nrounds = 2\n'
        "set = { usd = 1, changes = 2 }\n"
        '[[entry]]\nagent = "mine.py"\nmodel = "c"\nname = "short"\nsteps = 5\n'
    )
    assert [(row["agent"], row["model"], row["steps_left"]) for row in ran.json] == [
        ("mine", "a", 200),
        ("mine", "b", 200),
        ("random-search", None, 200),
        ("short", "c", 10),
    ]


@pytest.mark.parametrize(
    "text",
    [
        PLAIN.replace("\n", "\r\n").encode("utf-8-sig"),
        (PLAIN + "# Größe\n").encode("utf-16"),
        'task = "toy"\nagent = "mine.py"\nmax-total-cost = 5\n',
        'tasks = ["toy", "./toy/"]\nagents = ["mine.py", "mine.py:search"]\n',
    ],
)
def test_other_spellings_give_the_same_grid(plan, text):
    assert plan(text).json == plan(PLAIN).json


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("", "", "tasks is missing"),
        ('tasks = ["toy"]', "", "names no agent"),
        ("tasks = [“toy”]", "", "plain quotation marks"),
        (PLAIN + "round = 3", "", "Did you mean rounds?"),
        (PLAIN + "rounds = 0", "", "rounds: Input should be greater"),
        (PLAIN + "steps = true", "", "steps: Input should be a valid integer"),
        (PLAIN + 'max_time = "soon"', "", "takes a duration"),
        (PLAIN + 'profile = "ful"', "", "Unknown profile of toy"),
        (PLAIN + "set = { scal = 2 }", "", "Did you mean scale?"),
        (
            PLAIN + "set = { scale = nan }",
            "",
            "study.toml is wrong:\n  set: Input should be a finite",
        ),
        (PLAIN + "seed = 4294967295\nrounds = 2", "", "Bad seed"),
        (PLAIN + f"rounds = 10000\nmodels = {['m'] * 21}", "", "may have 200,000"),
        (PLAIN + '[entry]\nagent = "mine.py"', "", "write [[entry]]"),
        (PLAIN + '[[entry]]\nagent = "mine.py"\nrounds = 2', "", "Move it above"),
        (PLAIN + '[[entry]]\nagent = "mine.py"\nworkers = 2', "", "another `name`"),
        (PLAIN + 'models = ["odd"]\nmax_total_cost = 1', "", "needs the price of odd"),
        (PLAIN.replace("mine.py", "random-serch"), "", "Did you mean random-search"),
        (PLAIN.replace("toy", "fairnes"), "", "Did you mean fairness"),
        (PLAIN, "--max-total-cost nan", "dollars above 0"),
        (PLAIN, "--shard 3/2", "I from 1 to N"),
        (PLAIN, "--shard 0/0", "I from 1 to N"),
        (PLAIN, "--gpus 2", "not a count"),
        (PLAIN, "--gpus 0,0", "different GPUs"),
        (PLAIN, "--gpus 0,1 --jobs 3", "needs as many GPUs"),
        (PLAIN, "--ray local", "HOST:PORT"),
        (PLAIN, "--ray auto --gpus 0,1", "how many each run gets"),
    ],
)
def test_a_mistake_is_named_before_anything_runs(
    task, store, cli, monkeypatch, text, options, message
):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0,1")
    ran = cli("sweep", write_sweep(task.parent, {"study.toml": text}), *options.split())
    assert (ran.status, message in ran.err) == (2, True), ran.err
    assert not store.exists()


def test_a_price_lets_the_limit_hold_for_an_unlisted_model(plan):
    text = PLAIN + 'model = "odd"\nmax_total_cost = 1\n'
    assert "cannot be kept" in plan(text).err
    assert "Warning" not in plan(text + 'price = "1,2"\nthreads = 1').err


def test_a_cluster_that_does_not_answer_is_named_at_once(task, cli):
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        ran = cli("sweep", write_sweep(task.parent), "--ray", "{}:{}".format(*silent.getsockname()))
    assert (ran.status, "Nothing answers" in ran.err) == (1, True)


def test_a_shipped_study_is_found_by_name(cli):
    assert 'study = "laptop"' in cli("sweep", "laptop", "--show-file").out
    assert "Did you mean laptop?" in cli("sweep", "laptp").err


@given(st.integers(0, 50), st.integers(1, 12), st.booleans())
def test_shards_part_the_cells_evenly(size, count, from_one):
    cells = list(range(size))
    parts = [Shard.parse(f"{n + from_one}/{count}").of(cells) for n in range(count)]
    assert sorted(cell for part in parts for cell in part) == cells
    assert max(map(len, parts)) - min(map(len, parts)) <= 1


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 40)), max_size=12))
def test_a_copy_follows_a_journal_whose_writes_are_cut_and_taken_back(tmp_path, cases, writes):
    journal, tail, kept, copy = tmp_path / "journal", Tail(), b"", b""
    taken_back = False
    for number, (lines, cut) in enumerate(writes):
        write = b"".join(b"event %d.%d\n" % (number, n) for n in range(lines))
        journal.write_bytes(kept + write[:cut])
        kept += write if cut >= len(write) else b""
        position, read = tail.read(journal)
        taken_back |= position < len(copy)
        copy = copy[:position] + b"".join(read)
        assert copy == journal.read_bytes()[: journal.read_bytes().rfind(b"\n") + 1]
    cases(taken_back=taken_back)


@pytest.mark.parametrize(
    ("name", "entries", "steps"),
    [
        ("demo", 3, 9),
        ("laptop", 3, 12),
        ("paper-2025", 5, 300),
        ("paper-2026", 7, 300),
        ("lite", 7, 300),
        ("breadth", 5, 90),
        ("hard", 4, 300),
    ],
)
def test_a_shipped_study_can_be_planned_without_keys(plan, cli, monkeypatch, name, entries, steps):
    """On the toy task, since the real ones would fetch their sources."""
    for key in known_secrets():
        monkeypatch.delenv(key.removeprefix("[key from $").removesuffix("]"))
    study = tomllib.loads(cli("sweep", name, "--show-file").out)
    ran = plan(tomli_w.dumps(study | {"tasks": ["toy"], "profile": "small"}))
    assert [row["steps_left"] for row in ran.json] == [steps] * entries
    assert ("needs a key" in ran.err) == (name not in ("demo", "laptop"))
