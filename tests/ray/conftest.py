"""Real Ray nodes, inside a network namespace that has only loopback.

Ray probes outside addresses as it starts, so nothing of it may run outside that namespace.
"""

import contextlib
import os
import secrets
import subprocess
import sys
import tempfile
from pathlib import Path

import psutil
import pytest

from support import wait_until


class Nodes:
    address = "127.0.0.2:6379"

    def __init__(self, folder, unseen):
        """`unseen` is a folder of the driver's, which is empty for every node."""
        self._folder, self._unseen, self._started = folder, unseen, []
        self._holder = subprocess.Popen(
            ["unshare", "--net", "sh", "-c", "ip link set lo up && ip -brief link && exec cat"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        assert self._holder.stdout.readline().startswith("lo "), "needs root, unshare and ip"
        self.inside = ["nsenter", f"--net=/proc/{self._holder.pid}/ns/net"]
        assert subprocess.check_output([*self.inside, "ip", "route", "show"]) == b""
        self.env = {
            name: value for name, value in os.environ.items() if "proxy" not in name.lower()
        } | {
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_AUTH_MODE": "token",
            "RAY_AUTH_TOKEN": secrets.token_hex(16),
            "RAY_TMPDIR": str(folder),
            "RAY_enable_worker_prestart": "0",
        }

    def start(self, name, *options):
        """Each node has its own host name, cache and process ids, so it dies as a machine does."""
        ray = [Path(sys.executable).with_name("ray"), "start", "--block", "--disable-usage-stats"]
        ray += ["--num-cpus=1", "--num-gpus=1", f"--object-store-memory={80 * 2**20}", *options]
        ray += [f"--node-ip-address=127.0.0.{2 + len(self._started)}"]
        apart = ["unshare", "--uts", "--pid", "--kill-child", "--mount-proc", "sh", "-c"]
        apart += ['hostname "$0" && mount -t tmpfs none "$1" && shift && exec "$@"', name]
        log = self._folder / f"{name}.log"
        with log.open("w") as output:
            node = subprocess.Popen(
                [*self.inside, *apart, self._unseen, *ray],
                cwd=self._folder,
                env=self.env
                | {"FMLBENCH_CACHE": str(self._folder / name), "PYTHONUNBUFFERED": "1"},
                stdout=output,
                stderr=output,
            )
        self._started.append(node)
        wait_until(lambda: "runtime started" in log.read_text() or node.poll() is not None, 300)
        assert node.poll() is None, log.read_text()
        return node

    def kill(self, node):
        with contextlib.suppress(psutil.NoSuchProcess):
            processes = psutil.Process(node.pid).children()
            node.kill()
            psutil.wait_procs(processes, timeout=10)
        node.wait()

    def close(self):
        for node in self._started:
            if node.poll() is None:
                self.kill(node)
        self._holder.communicate()


@pytest.fixture
def nodes(tmp_path):
    if os.geteuid():
        pytest.skip("needs root")
    # Not below tmp_path, which the nodes cannot see and which is too long for a socket's name.
    with (
        tempfile.TemporaryDirectory() as folder,
        contextlib.closing(Nodes(Path(folder), tmp_path)) as nodes,
    ):
        nodes.gate = Path(folder) / "gate"
        nodes.env["GATE"] = str(nodes.gate)
        yield nodes
