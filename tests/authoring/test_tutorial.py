import os
import re
import shlex
import subprocess

from support import FMLBENCH, ROOT, column, rows


def test_the_tutorial_leads_from_a_git_repository_to_a_confirmed_run():
    page = (ROOT / "docs/new-task.md").read_text()
    blocks = re.findall(r"^```sh\n(.*?)^```", page, re.MULTILINE | re.DOTALL)
    script = "\n".join([f'fmlbench() {{ {shlex.join(FMLBENCH)} "$@"; }}', *blocks])
    identity = {
        f"GIT_{who}_{what}": "a" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")
    }
    env = os.environ | identity
    done = subprocess.run(["bash", "-ec", script], env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "the reference edit wins" in done.stdout
    assert "Confirmed: " in done.stdout
    assert rows("SELECT status, scoring FROM runs") == [
        {"status": "finished", "scoring": "self_reported"}
    ]
    assert column("SELECT normalized_improvement > 0 FROM performance") == [True]
