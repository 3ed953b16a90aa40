"""A line that starts warm means what the shell would take it to mean."""

import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fmlbench.execution.warm.script import plain_script

PLAIN = ["a.py", "--n=1", "é", "'x y'", '"x y"', "''", "a'b'\"c\"", "'$HOME'", "'a\nb'", "A=1"]
FOR_THE_SHELL = ["$A", '"$A"', "*", "~", "a\\ b", ";", "|", ">f", "#", "`:`", "'", "\n", "{a,b}"]
SHOW = 'python() { printf \'%s\\0\' "${A-unset}" "$@"; }; '


@settings(max_examples=150)
@given(
    st.lists(st.sampled_from(["A=1", "A=", "A='x y'", "A=$B", "A=~"]), max_size=2),
    st.lists(st.sampled_from(PLAIN * 3 + FOR_THE_SHELL), min_size=1, max_size=4),
)
def test_a_line_is_read_as_the_shell_reads_it_or_is_left_to_the_shell(cases, variables, words):
    line = " ".join([*variables, "python", *words])
    script = plain_script(line)
    cases(plain=script, left_to_the_shell=not script)
    if script:
        printed = subprocess.check_output(["/bin/sh", "-c", SHOW + line], env={}, encoding="utf-8")
        assert printed.split("\0")[:-1] == [script.variables.get("A", "unset"), *script.argv]


@pytest.mark.parametrize(
    "line",
    ["PYTHONPATH=. python a.py", "LD_PRELOAD=./a.so python a.py", "python -m a", "python2 a.py"],
)
def test_a_line_that_changes_how_python_starts_is_left_to_the_shell(line):
    assert plain_script(line) is None
