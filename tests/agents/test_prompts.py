"""What a model is shown, what it may ask for, and what it must never see."""

import json
from contextlib import contextmanager

import numpy as np
import pytest

import fmlbench
from fmlbench.agents.loading.registry import find_agent
from fmlbench.agents.proposer import Proposer
from fmlbench.execution import machine

from model_server import ModelServer, Raw, asks_for_an_edit, scoring, shell_task
from support import column, edit_task, model, write_files, write_task

NO_MEMORY = {"log": [], "elsewhere": [], "openings": [], "timid": False, "scattered": False}
PREPARATION = """
[prepare]
run = "cp -r private/data/. $FMLBENCH_DATA"

[profile.small]
settings = { epochs = 7 }
"""
STAGES = """\
data = ["train.npz", "tables"]
[[stage]]
run = "echo SECRET_OUTPUT | tr A-Z a-z"
data = ["held_out.npy", "held"]
quiet = true
"""
# How torchrun 2.13 reports two workers that failed, with fewer of its own frames.
TORCHRUN = """\
[rank0]: Traceback (most recent call last):
[rank1]: Traceback (most recent call last):
[rank0]:   File "train.py", line 1, in <module>
[rank0]:   File "model.py", line 1, in fit
[rank1]:   File "train.py", line 2, in <module>
[rank0]:   File "/env/torch/nn/linear.py", line 9, in forward
[rank1]: RuntimeError: Connection closed by peer
[rank0]: IndexError: list index out of range
Traceback (most recent call last):
  File "<frozen runpy>", line 198, in _run_module_as_main
  File "/env/torch/distributed/launcher/api.py", line 383, in launch_agent
    raise ChildFailedError(
torch.distributed.elastic.multiprocessing.errors.ChildFailedError:
""" + ("  error_file: <N/A>\n" * 100)


@pytest.fixture
def server():
    with ModelServer() as server:
        yield server


@contextmanager
def lab_with(server, task, **options):
    at_server = {"model": "local-model", "base_url": server.url, "sandbox": "none"}
    with fmlbench.open_lab(task, **at_server | options) as lab:
        yield lab


def sent(server, at=-1):
    return "\n".join(message["content"] for message in server.requests[at]["messages"])


def test_a_prompt_shows_the_validation_side_in_full_and_nothing_of_the_test(tmp_path, server):
    def scored(val):
        splits = {"score": val, "accuracy": val + 0.01}, {"score": 0.9871, "secret_metric": 0.9872}
        return model(*splits, before=f"print('10%\\r100%\\nloss', {val} * 2)")

    files = {"repo/model.py": scored(0.5)["model.py"], "private/data/held/secret_name.csv": "1\n"}
    files |= {"private/data/tables/a.csv": "secret,2\n3,4\n", "private/data/secret_labels": ""}
    files["private/data/shown-to-agents.txt"] = "Ages are in months."
    task = write_task(tmp_path / "toy", files=files, stage=STAGES, extra=PREPARATION)
    np.savez(task / "private/data/train.npz", images=np.zeros((30, 8), "uint8"))
    np.save(task / "private/data/held_out.npy", np.zeros((987, 8), "float32"))
    with lab_with(server, task, steps=9, threads=3) as lab:
        step = lab.step(scored(0.625), idea="Wider.")
        Proposer(lab).write("next_idea", step, **NO_MEMORY | {"log": [step]})
    system, user = (message["content"] for message in server.requests[0]["messages"])
    facts = ["small profile", '{"epochs": 7}', "3 CPU threads", "at most 60 s. The baseline took"]
    facts += ["images uint8[30, 8]", "float32[n, 8]", "a.csv: 2 lines of 2 columns", "in months"]
    facts += ["scores 0.5.", "accuracy 0.51", "\n100%\nloss 1.0"]
    assert [fact for fact in facts if fact not in system] == []
    results = ["scores 0.625.", "has: accuracy 0.635", "loss 1.25", "(0.625; accuracy 0.635) Wider"]
    assert [each for each in [*results, "Experiments left: 8"] if each not in user] == []
    # The model's own file holds the test scores here, so that the scorer can report them.
    shown = (system + user).replace(step.files["model.py"].strip(), "")
    assert ["secret" in shown, "987" in shown, "10%" in shown] == [False, False, False]
    assert column("SELECT test_score FROM steps") == [0.9871]


def test_a_step_that_nears_its_limit_shows_its_time_and_a_resume_the_same(tmp_path, server, cli):
    task = shell_task(tmp_path / "toy")
    edit_task(task, "timeout = 60", "timeout = 8")
    slow = scoring(0.6).replace("# edit 0", "sleep 0.8")
    server.script = [slow, "lengthy " * 100, Raw(401), scoring(0.7)]
    options = [*server.options, "--steps=2", "--sandbox=none", "--set=num_drafts=1"]
    assert cli("run", task, "aide", *options).status == 1
    assert cli("resume", "latest").status == 0
    (seconds,) = column("SELECT seconds FROM steps WHERE step = 1")
    assert f"It took {seconds:.1f} s in all" in server.prompts[2]
    assert " lengthy…" in server.prompts[2]  # the review, cut between two words
    assert server.requests[3:] == [server.requests[2]]


@pytest.fixture
def library(tmp_path):
    """A task with a file of each kind. Each holds its own name in capitals."""
    names = ["extra/base.py", "extra/other.py", "lib/util.py", "run.py", "labels.csv"]
    task = shell_task(tmp_path / "toy", files={f"repo/{n}": f"# {n.upper()}\n" for n in names})
    edit_task(task, "Report a number.", "See ./run.py, and never labels.csv.")
    edit_task(task, "[source]", 'suggested = ["model.py"]\n[source]')
    return task


def capitals_in(prompt):
    names = ["base.py", "other.py", "util.py", "run.py", "labels.csv"]
    return [name for name in names if name.upper() in prompt]


def test_code_that_the_description_names_is_shown_unless_context_says_otherwise(library, server):
    def first_prompt():
        with lab_with(server, library) as lab:
            Proposer(lab).write("brainstorm", lab.baseline, earlier=[])
        return sent(server)

    assert capitals_in(first_prompt()) == ["run.py"]
    assert "not shown: extra/base.py, extra/other.py, lib/, train.py, train.sh" in sent(server)
    edit_task(library, "[source]", 'context = ["lib/*.py", "extra/base.py"]\n[source]')
    assert capitals_in(first_prompt()) == ["base.py", "util.py"]
    write_files(library, {"repo/lib/util.py": b"\xff\xfe\0"})
    with pytest.raises(fmlbench.InputError, match="not UTF-8 text"):
        first_prompt()


def test_other_code_is_shown_on_request_and_once_it_has_changed(library, server):
    rewrite = "extra/other.py\n```\n# EXTRA/OTHER.PY\nx = 1\n```"
    server.script = ["READ `other.py`\nREAD labels.csv, lib/", "READ lib/util.py", rewrite, "Hm."]
    with lab_with(server, library) as lab:
        proposer = Proposer(lab)
        step = proposer.edit(lab.baseline, "Go.")
        proposer.write("brainstorm", step, earlier=[])
    assert (step.number, step.valid) == (1, True)
    assert [capitals_in(sent(server, at)) for at in (1, 2, 3)] == [
        ["other.py", "run.py"],
        ["other.py", "util.py", "run.py"],
        ["other.py", "run.py"],
    ]
    assert "labels.csv (not available)" in sent(server, 1)
    assert "lib/\n```\nutil.py\n```" in sent(server, 1)
    assert len({request["messages"][0]["content"] for request in server.requests}) == 1


def test_a_model_that_only_ever_asks_to_read_spends_its_step(library, server):
    server.answer = lambda prompt: "READ lib/util.py"
    with lab_with(server, library) as lab:
        assert Proposer(lab).edit(lab.baseline, "Go.").status == "rejected"
        assert Proposer(lab).write("brainstorm", lab.baseline, earlier=[]) == ""
    labels = column("SELECT label FROM llm_calls ORDER BY seq")
    assert labels == ["edit"] * 3 + ["retry"] + ["brainstorm"] * 3


@pytest.mark.parametrize(
    ("first", "told"),
    [
        ("My plan.\nmodel.py\n```\n# as before\n```", "in place of code"),
        ("My plan.\nrun.py\n```\nx = 1\n```", "run.py may not be changed"),
        ("My plan.\nextra/other.py\n```\nx = 1\n```", "EXTRA/OTHER.PY"),
    ],
)
def test_an_edit_that_cannot_be_applied_is_asked_for_once_more(library, server, first, told):
    server.script = [first, "model.py\n```\nVAL=0.7\n```"]
    with lab_with(server, library) as lab:
        step = Proposer(lab).edit(lab.baseline, "Go.")
    assert (step.number, step.score, step.idea) == (1, 0.7, "edit: My plan.")
    assert first in server.prompts[1]
    assert told in server.prompts[1]


@pytest.mark.parametrize(
    ("agent", "params"),
    [
        ("openevolve", {}),
        ("fm-agent", {"cold_start": 10}),
        ("ai-scientist-v2", {"num_ideas": 1, "stage_budgets": [1, 0, 0, 0]}),
    ],
)
def test_no_two_requests_for_an_edit_are_the_same(tmp_path, server, agent, params):
    server.answer = lambda prompt: scoring(0.6, len(server.prompts))
    with lab_with(server, shell_task(tmp_path / "toy"), steps=10, params=params) as lab:
        find_agent(agent).search(lab)
    assert len(set(filter(asks_for_an_edit, server.prompts))) == 10


@pytest.mark.parametrize(
    ("stage", "told"),
    [
        ("", "IndexError: list index out of range"),
        ("quiet = true", "IndexError at model.py, line 1: `import sys`"),
    ],
)
def test_the_candidates_own_error_is_found_under_a_launcher(tmp_path, server, stage, told):
    hidden = json.dumps(TORCHRUN.encode().hex())
    with lab_with(server, write_task(tmp_path / "toy", stage=stage)) as lab:
        step = lab.step({"model.py": f"import sys\nsys.exit(bytes.fromhex({hidden}).decode())"})
        Proposer(lab).write("brainstorm", step, earlier=[])
    assert told in server.prompts[0]
    assert "by peer" not in server.prompts[0]


def test_a_run_resumed_on_another_machine_sends_the_same_prompts(
    library, server, cli, monkeypatch, tmp_path
):
    server.script = ["READ lib/util.py", "No edit.", scoring(0.6), Raw(401)]
    options = [*server.options, "--steps=2", "--sandbox=none"]
    assert cli("run", library, "aide", *options).status == 1
    other = machine.hardware() | {"cores": 96, "gpus": ["Another GPU"]}
    monkeypatch.setattr(machine, "_machine", lambda: other)
    monkeypatch.setenv("FMLBENCH_CACHE", str(tmp_path / "other-cache"))
    server.script = ["A review.", scoring(0.7)]
    ran = cli("resume", "latest")
    assert (ran.status, "other hardware" in ran.err) == (0, True), ran.err
    assert (len(server.requests), server.requests[4]) == (6, server.requests[3])
