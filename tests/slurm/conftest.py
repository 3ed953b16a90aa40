"""A real Slurm of one node, inside a network namespace that has only loopback.

Its key, configuration and state lie in a temporary folder. Every daemon and client runs in that
namespace, and the daemons have their own process ids, so that no job outlives them.
"""

import contextlib
import os
import secrets
import shutil
import subprocess
import tempfile
from pathlib import Path

import psutil
import pytest

from support import wait_until, write_files

# The node's CPUs and GPUs are only declared. A requeued job waits for as long as `cred_expire`.
CONFIGURATION = """\
ClusterName=test
SlurmctldHost=node(127.0.0.1)
SlurmUser=root
AuthInfo=socket={folder}/munge.socket,cred_expire=10
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=sched_interval=1,batch_sched_delay=0
SlurmdParameters=config_overrides
GresTypes=gpu
MinJobAge=3600
KillWait=120
NodeName=node NodeAddr=127.0.0.1 CPUs=4 Gres=gpu:2
PartitionName=all Nodes=node Default=YES
"""
GPUS = "Name=gpu File=/dev/zero\nName=gpu File=/dev/full\n"

DAEMONS = """\
set -e
ip link set lo up
ip address add 127.0.0.2/8 dev lo  # with 127.0.0.1 alone, getaddrinfo sees no IPv4 for Slurm
hostname node
mount --bind hosts /etc/hosts
munged --foreground --key-file="$PWD/munge.key" --socket="$PWD/munge.socket" \\
    --pid-file="$PWD/munge.pid" --seed-file="$PWD/munge.seed" &
until [ -S munge.socket ]; do kill -0 $!; sleep 0.1; done
slurmctld -D &
slurmd -D &
touch started
wait
"""


class Slurm:
    def __init__(self, folder):
        files = {"slurm.conf": CONFIGURATION.format(folder=folder), "gres.conf": GPUS}
        files |= {"munge.key": secrets.token_bytes(128), "hosts": "127.0.0.1 localhost node\n"}
        write_files(folder, files)
        (folder / "munge.key").chmod(0o600)
        folder.chmod(0o755)  # munged insists that anybody can reach its socket
        self._folder, self._log = folder, folder / "daemons.log"
        self._conf = {"SLURM_CONF": str(folder / "slurm.conf")}
        apart = ["unshare", "--net", "--uts", "--pid", "--kill-child", "--mount-proc"]
        with self._log.open("w") as log:
            self._daemons = subprocess.Popen(
                [*apart, "sh", "-c", DAEMONS],
                cwd=folder,
                env={"PATH": os.environ["PATH"]} | self._conf,
                stdout=log,
                stderr=log,
            )

    def wait_until_ready(self):
        wait_until(lambda: (self._folder / "started").exists() or self._daemons.poll() is not None)
        links = self.run("ip", "-brief", "link").splitlines()
        assert [link.split()[0] for link in links] == ["lo"]
        wait_until(lambda: self.run("sinfo", "--noheader", "--format=%T") == "idle")

    def run(self, *command, **variables):
        """Run a client inside the namespace, and return what it printed."""
        assert self._daemons.poll() is None, self._log.read_text()
        inside = ["nsenter", f"--target={self._daemons.pid}", "--net", "--uts"]
        # The tests may themselves run in a job of another Slurm.
        ours = {k: v for k, v in os.environ.items() if not k.startswith(("SLURM", "SBATCH"))}
        done = subprocess.run(
            [*inside, *command], env=ours | self._conf | variables, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr + self._log.read_text()
        return done.stdout.strip()

    def job(self, element):
        """Return the fields of one element of an array, such as `JobState` and `Restarts`."""
        words = self.run("scontrol", "show", "job", element).split()
        return dict(word.split("=", 1) for word in words if "=" in word)

    def close(self):
        if self._daemons.poll() is None:
            processes = psutil.Process(self._daemons.pid).children()
            self._daemons.kill()
            psutil.wait_procs(processes, timeout=10)
        self._daemons.wait()
        print(self._log.read_text())  # which pytest shows if the test has failed


@pytest.fixture
def slurm():
    assert os.geteuid() == 0, "needs root, for the namespaces"
    assert shutil.which("slurmctld"), "needs Debian's slurm-wlm"
    # Not below tmp_path, which is too long for a socket's name.
    with (
        tempfile.TemporaryDirectory() as folder,
        contextlib.closing(Slurm(Path(folder))) as slurm,
    ):
        slurm.wait_until_ready()
        yield slurm
