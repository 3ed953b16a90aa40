"""Running a real agent against the scripted server, in a network that has only loopback."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

from outside.programs import FIND_KEY, KEY, fetch
from outside.scripted_api import PORT

from support import FMLBENCH, ROOT

# Turns in which an agent's shell tries the scripted server's own port, and looks for the key.
LOOK_AROUND = [fetch(f"http://127.0.0.1:{PORT}/page"), {"shell": f'echo "found: $(\n{FIND_KEY})."'}]


def run_offline(folder, script, *arguments):
    """Runs fmlbench, and returns how it ended and the calls that the server answered."""
    (folder / "script.json").write_text(json.dumps(script))
    tools = filter(None, map(shutil.which, ("node", "ip", "unshare", "git")))
    variables = {name: os.environ[name] for name in ("FMLBENCH_STORE", "FMLBENCH_CACHE")}
    variables |= {"HOME": str(folder / "home"), "PYTHONPATH": str(ROOT)}
    variables["PATH"] = os.pathsep.join([*map(os.path.dirname, tools), os.defpath])
    for maker in ("ANTHROPIC", "OPENAI"):
        variables |= {f"{maker}_BASE_URL": f"http://127.0.0.1:{PORT}/v1", f"{maker}_API_KEY": KEY}
    server = [sys.executable, Path(__file__).with_name("scripted_api.py"), folder]
    done = subprocess.run(
        ["unshare", "--map-root-user", "--net", *server, *FMLBENCH, *arguments],
        env=variables,
        capture_output=True,
        text=True,
        timeout=600,
    )
    return done, json.loads((folder / "served.json").read_text())
