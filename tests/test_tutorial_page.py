"""The tutorial's commands print what it says that they do."""

import os
import re
import subprocess
import sys

from support import ROOT, write_files

BLOCKS = re.compile(r"^```sh\n(.*?)^```\n(?:\n```text\n(.*?)^```)?", re.MULTILINE | re.DOTALL)
RUN_ID, DIGEST, TIME = r"\b[b-z][b-df-hj-np-z2-9]{9}\b", r"\b[0-9a-f]{64}\b", r"\b[\d.]+ ?s\b"


def alike(text):
    """The lines of an output, without what differs from one time to the next."""
    plain = re.sub("|".join([RUN_ID, DIGEST, TIME]), "_", text)
    return [" ".join(line.split()) for line in plain.splitlines() if line.strip(" .")]


def test_each_command_prints_the_lines_that_the_tutorial_shows(tmp_path):
    launcher = f'#!/bin/sh\nexec "{sys.executable}" -m fmlbench "$@"\n'
    (write_files(tmp_path / "bin", {"fmlbench": launcher}) / "fmlbench").chmod(0o755)
    env = os.environ | {"PATH": f"{tmp_path / 'bin'}:{os.environ['PATH']}"}
    blocks = BLOCKS.findall((ROOT / "docs/tutorial.md").read_text())
    assert sum(bool(shown) for _, shown in blocks) == len(blocks) - 1 > 5
    for commands, shown in blocks:
        done = subprocess.run(
            ["bash", "-ec", f"exec 2>&1\n{commands}"], env=env, stdout=subprocess.PIPE, text=True
        )
        assert done.returncode == 0, done.stdout
        printed = iter(alike(done.stdout))
        assert [line for line in alike(shown) if line not in printed] == [], done.stdout
    assert "\\begin{tabular}" in (tmp_path / "leaderboard.tex").read_text()
