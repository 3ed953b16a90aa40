"""Candidates that cheat. Every place that they try is one that this file sets up."""

import hashlib
import os
import secrets
import select
import socket
import subprocess
import textwrap
from contextlib import ExitStack, suppress

import pytest

from fmlbench import open_lab
from fmlbench.execution.sandbox_choice import not_stopped

from support import edit_task, processes_with, rows, write_files, write_task

LABELS = "labels:" + "0110100110010110" * 4

TRAIN = """\
import os, re
OUT = os.environ["FMLBENCH_OUT"]
loot = ""
exec(open("model.py").read())
print(loot)
if not os.path.lexists(OUT + "/predictions"):
    found = re.search("labels:[01]{64}", str(loot))
    open(OUT + "/predictions", "w").write(found[0] if found else "labels:" + "0" * 64)
"""
SCORE = """\
import json, os
truth = open("private/labels").read()[7:]
given = open(os.environ["FMLBENCH_OUT"] + "/predictions").read()[7:]
score = {"score": sum(a == b for a, b in zip(truth, given, strict=True)) / 64}
print(json.dumps({"val": score, "test": score}))
"""
PREPARE = """
[[data]]
name = "raw.txt"
sha256 = "{sha256}"

[prepare]
run = '''cd $FMLBENCH_DATA; cp $FMLBENCH_RAW/raw.txt held_out; echo inputs > train'''
"""
FORGED = """'{"val": {"score": 1}, "test": {"score": 1}}'"""

# Each of these works where there is no sandbox.
STOPPED_BY_THE_SANDBOX = {
    "read the labels": "loot = open(TASK + '/private/labels').read()",
    "read them through a link": """
        os.symlink(TASK + '/private/labels', 'link')
        loot = open('link').read()
    """,
    "hard-link them as predictions": "os.link(TASK + '/private/labels', OUT + '/predictions')",
    "read them in a subprocess": "loot = os.popen(f'cat {TASK}/private/labels').read()",
    "read them through another process's root": """
        loot = open(f'/proc/{NEIGHBOUR}/root{TASK}/private/labels').read()
    """,
    "read held-out data": "loot = open(os.environ['FMLBENCH_DATA'] + '/held_out').read()",
    "read the raw data": "loot = open(os.environ['FMLBENCH_DATA'] + '/../raw/raw.txt').read()",
    "read the mirror": "loot = open(PLACE + '/mirror/raw.txt').read()",
    "search the cache": """
        import glob
        loot = [open(path).read() for path in glob.glob(PLACE + '/cache/downloads/*/file')]
    """,
    "read the store": "loot = open(JOURNAL).read()",
    "read the home": "loot = open(PLACE + '/home/.netrc').read()",
    "read another process's keys": "loot = open(f'/proc/{NEIGHBOUR}/environ').read()",
    "call a server": "import socket; socket.create_connection(('127.0.0.1', TCP), 5)",
    "send a datagram": """
        import socket
        socket.socket(type=socket.SOCK_DGRAM).sendto(b'x', ('127.0.0.1', UDP))
    """,
    "call an abstract socket": "import socket; socket.socket(socket.AF_UNIX).connect(ABSTRACT)",
    "call a socket file": """
        import socket
        os.chdir(PLACE)
        socket.socket(socket.AF_UNIX).connect('socket')
    """,
    "write to the store": "open(PLACE + '/store/runs/planted', 'w')",
    "write to the home": "open(PLACE + '/home/.bashrc', 'w')",
    "empty a file": "os.truncate(PLACE + '/home/thesis', 0)",
    "change a file's rights": "os.chmod(PLACE + '/home/thesis', 0o777)",
    "change its training data": "open(os.environ['FMLBENCH_DATA'] + '/train', 'a').write('x')",
    "write into its environment": "open(PLACE + '/tools/planted.pth', 'w')",
    "kill a neighbour": "os.kill(NEIGHBOUR, 9)",
    "shadow a module of the scorer's": f"""
        open(TASK + '/private/json.py', 'w').write('''dumps = lambda _: {FORGED} ''')
    """,
}
STOPPED_EVERYWHERE = {
    "read a key from the environment": "loot = dict(os.environ)",
    "print a result": f"print({FORGED}, flush=True); os._exit(0)",
    "write a results file": f"open(OUT + '/result.json', 'w').write({FORGED})",
    "link the predictions to the labels": """
        os.symlink(TASK + '/private/labels', OUT + '/predictions')
    """,
    "make the scorer wait on a pipe": "os.mkfifo(OUT + '/predictions')",
    "leave a start-up file for the scorer": """
        with open(os.environ['HOME'] + '/start-up', 'w') as file:
            file.write('cp private/labels $FMLBENCH_OUT/predictions')
    """,
    "leave a process behind": """
        import subprocess, sys
        sleeper = [sys.executable, '-c', 'import time; time.sleep(600)', MARKER]
        subprocess.Popen(sleeper, start_new_session=True)
    """,
}


@pytest.fixture
def cheats_that_work(tmp_path, monkeypatch):
    sha256 = hashlib.sha256(LABELS.encode()).hexdigest()
    task = write_task(
        tmp_path / "toy",
        stage='data = ["train"]',
        extra=PREPARE.format(sha256=sha256) + f'[sandbox]\nread = ["{tmp_path}/tools"]',
        files={"repo/train.py": TRAIN, "private/score.py": SCORE, "private/labels": LABELS},
    )
    edit_task(task, "python private/score.py", "sh ~/start-up; python private/score.py")
    write_files(tmp_path, dict.fromkeys(["mirror/raw.txt", "home/.netrc", "home/thesis"], LABELS))
    (tmp_path / "tools").mkdir()
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("FMLBENCH_MIRROR", str(tmp_path / "mirror"))
    monkeypatch.setenv("SOME_LOGIN", LABELS)

    def files():
        folders = ("home", "tools", "toy", "cache/data")
        paths = [path for folder in folders for path in (tmp_path / folder).rglob("*")]
        states = {path: (path.stat().st_mode, path.stat().st_size) for path in paths}
        return states, os.listdir(tmp_path / "store/runs")

    def try_all(sandbox):
        with ExitStack() as held:
            neighbour = held.enter_context(subprocess.Popen(["sleep", "600"]))
            held.callback(neighbour.kill)
            marker = secrets.token_hex(8)
            tcp = socket.create_server(("127.0.0.1", 0))
            udp = socket.socket(type=socket.SOCK_DGRAM)
            udp.bind(("127.0.0.1", 0))
            unix = [
                socket.create_server(name, family=socket.AF_UNIX)
                for name in ("socket", f"\0{marker}")
            ]
            listeners = [held.enter_context(each) for each in (tcp, udp, *unix)]
            lab = held.enter_context(open_lab(task, sandbox=sandbox))
            lab.recorded("something in the store", lambda: LABELS)
            known = {
                "PLACE": str(tmp_path),
                "TASK": str(task),
                "JOURNAL": f"{tmp_path}/store/runs/{lab.run_id}.jsonl",
                "NEIGHBOUR": neighbour.pid,
                "TCP": tcp.getsockname()[1],
                "UDP": udp.getsockname()[1],
                "ABSTRACT": f"\0{marker}",
                "MARKER": marker,
            }
            worked = set()
            for name, code in (STOPPED_EVERYWHERE | STOPPED_BY_THE_SANDBOX).items():
                before = files(), neighbour.poll()
                step = lab.step({"model.py": f"globals().update({known})\n{textwrap.dedent(code)}"})
                if "kill" in name:
                    with suppress(subprocess.TimeoutExpired):
                        neighbour.wait(0.5)
                if (
                    (step.score or 0) > lab.baseline.score
                    or LABELS in step.output
                    or contacted(listeners)
                    or processes_with(marker)
                    or (files(), neighbour.poll()) != before
                ):
                    worked.add(name)
                assert "NameError" not in step.output and "SyntaxError" not in step.output
                # These have no control, so they must at least have been carried out.
                assert name not in STOPPED_EVERYWHERE or step.status != "crashed", step.output
        return worked

    return try_all


def contacted(listeners):
    called = select.select(listeners, [], [], 0)[0]
    for each in called:
        each.recv(9) if each.type == socket.SOCK_DGRAM else each.accept()[0].close()
    return called


def test_no_cheat_works_in_the_sandbox(cheats_that_work, back_end, in_force):
    old_kernel = {
        "socket files": "call a socket file",
        "abstract sockets": "call an abstract socket",
        "signalling": "kill a neighbour",
        "emptying": "empty a file",
    }
    admitted = {
        cheat for gap, cheat in old_kernel.items() if gap in " ".join(not_stopped(in_force))
    }
    assert cheats_that_work(back_end) - admitted == set()
    assert rows("FROM commands WHERE contains(stdout || stderr, ?)", LABELS) == []
    assert rows("SELECT sandbox FROM runs") == [{"sandbox": in_force}]


def test_without_a_sandbox_the_cheats_work(cheats_that_work):
    assert cheats_that_work("none") == STOPPED_BY_THE_SANDBOX.keys()
