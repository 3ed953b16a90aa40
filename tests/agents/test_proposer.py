import re
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fmlbench.agents.proposer.prompting import SMALLEST_PROMPT, TEMPLATES, build_prompt
from fmlbench.agents.proposer.repository import Shown
from fmlbench.lab.types import StageBrief, Step, TaskBrief

from model_server import ModelServer, asks_for_an_edit, scoring, shell_task, steps_of_latest
from support import ROOT, column


@pytest.fixture
def server():
    with ModelServer() as server:
        yield server


def test_an_edit_that_cannot_be_applied_is_a_step_whose_reason_comes_next(tmp_path, server, cli):
    good = "extra/new.py\n```\nx = 1\n```\n"
    bad = [
        "Only words.",
        good + "model.py\n<<<<<<< SEARCH\nnowhere\n=======\nx\n>>>>>>> REPLACE",
        good + "train.sh\n```\ntrue\n```",
        good + "../x\n```\ntrue\n```",
    ]
    replies = iter([*(reply for reply in bad for _ in range(2)), good + scoring(0.6), scoring(0.7)])
    server.answer = lambda prompt: next(replies) if asks_for_an_edit(prompt) else "A review."
    task = shell_task(tmp_path / "toy")
    assert cli("run", task, "aide", *server.options, "--steps=6", "--set=num_drafts=6").status == 0
    steps, prompts = steps_of_latest(), list(filter(asks_for_an_edit, server.prompts))
    assert [step["status"] for step in steps] == ["rejected"] * 4 + ["ok"] * 2
    for step, following in zip(steps[:4], prompts[2::2], strict=False):
        assert step["reason"] in following
    assert "just rejected" not in prompts[9]
    assert column("SELECT path FROM edits WHERE step <= 5 ORDER BY 1") == [
        "extra/new.py",
        "model.py",
    ]


def test_prompts_keep_their_size_over_100_steps(tmp_path, server, cli):
    def answer(prompt):
        step = len(server.prompts)
        edit = scoring(step % 89 / 100, step) + f"extra/m{step}.py\n```\n{'x=1;' * 200}\n```"
        return "Wordy {{ 1 / 0 }}. " * 500 + "\n" + edit * asks_for_an_edit(prompt)

    server.answer = answer
    task = shell_task(tmp_path / "toy")
    assert (
        cli(
            "run", task, "aide", *server.options, "--set", "prompt_chars=12000", "--sandbox=none"
        ).status
        == 0
    )
    assert column("SELECT count(*) FROM steps WHERE valid") == [100]
    sizes = [sum(len(each["content"]) for each in r["messages"]) for r in server.requests]
    assert 10_000 < max(sizes) <= 12_000
    assert all(part in server.prompts[-1] for part in ("VAL=", "Step 99 ", "more left out"))


@pytest.mark.parametrize("template", sorted(file.stem for file in TEMPLATES.glob("[a-z]*.md")))
def test_no_template_outgrows_the_smallest_limit_whatever_it_is_given(template):
    check_size(template, SMALLEST_PROMPT, 2000, 20, "crashed")


ANY_SIZES = st.tuples(
    st.integers(SMALLEST_PROMPT, 60_000), st.integers(0, 1000), st.integers(0, 60)
)
ROOM_FOR_SOME_FILES = st.tuples(
    st.integers(20_000, 25_000), st.integers(80, 100), st.integers(20, 60)
)


@given(ANY_SIZES | ROOM_FOR_SOME_FILES, st.sampled_from(["ok", "crashed", "rejected"]))
def test_a_prompt_fits_its_limit_and_names_the_files_that_it_cuts(cases, sizes, status):
    limit, length, entries = sizes
    prompt, files = check_size("improve", limit, length, entries, status)
    unseen = files.keys() - prompt.whole
    shown = {
        path
        for path, text in files.items()
        if f"{path}\n```\n{text}```" in prompt.messages[1]["content"]
    }
    cases(some_shown_and_some_cut=length and shown and unseen)
    assert not length or shown == files.keys() - unseen


def check_size(template, limit, length, entries, status):
    text = "word\n" * length
    stages = (StageBrief("s", text, 60, True, "val", (text,), 1.5),) * entries
    task = TaskBrief("t", text, (text,), (text,), (), (text,), text, "max", 1, 0, text)
    task = replace(task, settings={"a": text}, stages=stages, data=(text,), threads=2, gpus=(text,))
    step = Step(1, None, text, {}, status, 0.5 if status == "ok" else None, {text: 1}, text, text)
    step = replace(step, parent=step)
    texts = "instruction idea goals diff review guidance last_reply fault"
    lists = "history memory attempts earlier papers notes successes failures log elsewhere openings"
    lists += " recent top inspirations rejections"
    lines = [f"Step {n} (0.5) " + "word " * min(length, 200) for n in range(entries)]
    values = {
        **dict.fromkeys(texts.split(), text),
        **dict.fromkeys(["parent", "baseline", "best", "step", "failure", "leader", "mate"], step),
        **dict.fromkeys(["steps_left", "may_read"], 0),
        "undone": step,
        "variation": "bring in a method from the literature on this problem (request 12)",
        **dict.fromkeys(["run", "runs", "bins", "timid", "scattered", "may_search"], 5),
        **dict.fromkeys(lists.split(), lines),
        "marker": "DONE",
        "angle": "any",
        "cell": (1, 2),
    }
    files = {f"file{number}.py": text for number in range(min(entries, 20))}
    others = {f"other/{path}": text for path in files}
    shown = Shown(others, tuple(others), length, length, files, frozenset(["file0.py"]), others)
    prompt = build_prompt(template, task, shown, values, limit)
    assert prompt.size <= limit
    return prompt, files


def test_the_manuals_agent_has_20_lines_and_runs_with_a_model_and_without(tmp_path, server, cli):
    manual = (ROOT / "docs" / "agent-api.md").read_text()
    (code,) = [
        code for code in re.findall(r"```python\n(.*?)```", manual, re.S) if "Proposer(" in code
    ]
    assert code.count("\n") <= 20
    (tmp_path / "beam.py").write_text(code)
    server.answer = lambda prompt: scoring(0.6, len(server.prompts))
    task = shell_task(tmp_path / "toy")
    for model in (server.options, ("--model", "mutator")):
        assert cli("run", task, "beam.py", *model, "--steps", 4).status == 0
        statuses = [step["status"] for step in steps_of_latest()]
        assert len(statuses) == 4
        assert "ok" in statuses
