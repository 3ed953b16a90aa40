"""Which commands count as failed, and what the agent is told of them."""

import math
import os
from contextlib import closing

import pytest

from fmlbench import FmlbenchError, open_lab
from fmlbench.evaluation.reseeding import reseeded
from fmlbench.execution.process import Command, Supervisor

from support import edit_task, model, scripted_run, write_task

DIES = "sh -c 'kill -PIPE $$'"
# Each line, with its exit code and what it prints.
LINES = {
    "(echo 1; exit 3) | cat": (3, "1\n"),
    "false |& cat && echo went on": (1, ""),
    "false | cat || echo caught": (0, "caught\n"),
    "set -e\nfalse | cat\necho went on": (1, ""),
    "cd / && (false | cat)": (1, ""),
    "sh <<END | cat\nexit 3\nEND": (3, ""),
    "yes | head -n 1": (0, "y\n"),
    "yes | head -n 1 && echo went on || echo caught # it's | fine": (0, "y\nwent on\n"),
    'first="$(yes | head -n 1)" && echo $first | cat': (0, "y\n"),
    "yes | (exit 3)": (3, ""),
    "(yes; exit 3) | cat | head -n 1": (3, "y\n"),
    "! true | true": (1, ""),
    "echo 'a && b' \"|| c\" \\&\\& | cat": (0, "a && b || c &&\n"),
    "cat <<END | cat\na && b\nEND": (0, "a && b\n"),
    "[[ a = a && b = c ]] || (( 1 && 0 )) || echo neither | cat": (0, "neither\n"),
    "set +o pipefail; false | cat": (0, ""),
    "source /dev/null && echo {a,b} &>/dev/stdout": (0, "{a,b}\n"),
    r"echo 'a\tb' --sizes={64,128}": (0, "a\tb --sizes={64,128}\n"),
    "echo ${X:-a&&b} ${X:-${Y:-c||d}} | cat": (0, "a&&b c||d\n"),
    f"{DIES} 2>&1 | tee log": (141, ""),
    f"yes | {DIES} | tee log && ls | head -n 1": (141, ""),
    f"({DIES} | grep -v 'a|b' || exit 4) | cat": (4, ""),
    f"{DIES} $(echo 1) | tee log": (141, ""),
    "(yes | head -n 1) 2>&1 | tee log": (0, "y\n"),
    "{ yes | head -n 1; } | tee log": (0, "y\n"),
    "(yes | head -n 1 | tee log)": (0, "y\n"),
    "last=$(yes | head -n 5 | tail -n 1) && echo $last": (0, "y\n"),
    'yes | head -n "$(echo a | wc -l)"': (0, "y\n"),
    "for n in 1 2; do yes | head -n 1; done | tee log": (0, "y\ny\n"),
    f"{DIES} && ls | head -n 1": (141, ""),
    f"yes | {DIES}": (141, ""),
    "yes | tee /dev/null | head -n 1": (0, "y\n"),
    "yes | grep -q y": (0, ""),
}


def test_a_pipeline_fails_with_any_of_its_commands_unless_its_reader_left(tmp_path):
    variables = {"PATH": os.environ["PATH"]}
    with closing(Supervisor()) as supervisor:
        ran = {line: supervisor.run(Command(line, tmp_path, variables, math.inf)) for line in LINES}
    assert {line: (done.exit_code, done.stdout) for line, done in ran.items()} == LINES


@pytest.mark.parametrize(
    ("old", "new", "told"),
    [
        ("private/score.py", "private/score.py | (cat; exit 3) | cat", "the scorer failed"),
        ("[score]", '[prepare]\nrun = "(exit 3) | tee log"\n[score]', "exited with status 3"),
        ("python train.py", "pyhton train.py", r"a command was not found \(pyhton\)"),
        ("python train.py", "./train.py", "a command could not be executed"),
        ("python train.py", "sh -c 'g=gi; ${g}t rev-parse HEAD'", "add `# uses git`"),
    ],
)
def test_the_author_is_told_why_a_command_failed(task, old, new, told):
    edit_task(task, old, new)
    with pytest.raises(FmlbenchError, match=told), open_lab(task):
        pass


def test_of_a_quiet_stage_the_agent_learns_a_cause_and_no_number(tmp_path):
    task = write_task(tmp_path / "toy", stage="quiet = true")
    edit_task(task, "python train.py", "python train.py 2>&1 | cat")
    codes = [f"import os; print('held out'); os._exit({code})" for code in (3, 77, 128 + 10)]
    codes += ["import os; os.kill(os.getpid(), 9)", "raise KeyError('held out')"]
    steps = scripted_run(task, [model(0.6, before=code) for code in codes]).steps
    assert len({step.output for step in steps[:3]}) == 1
    assert "SIGKILL: most likely because the system ran out of memory (its" in steps[3].reason
    assert "failed: KeyError at model.py, line 1" in steps[4].reason


@pytest.mark.parametrize(
    "code",
    [
        f"random.seed(3{' + 1' * 900})",
        f"@decorator{'.a' * 900}\ndef f(): random.seed(3)",
        f"seed = 3; x = {'-' * 100_000}1",
        f"seed = 3; x = {'(' * 5000}1{')' * 5000}",
    ],
    ids=["sum", "decorator", "signs", "brackets"],
)
def test_the_seeds_of_deeply_nested_code_are_varied(code):
    assert "777777" in reseeded({"model.py": ""}, {"model.py": code}, 777777)[1]["model.py"]


def test_deeply_nested_code_is_a_step_like_any_other(task):
    deep = model(0.6, before=f"import random; random.seed(3{' + 1' * 400})")
    too_deep = model(0.7, before=f"x = {'-' * 100_000}1")
    lab = scripted_run(task, [deep, too_deep], confirm=1)
    assert [step.status for step in lab.steps] == ["ok", "crashed"]
