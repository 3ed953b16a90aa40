"""What can befall a command: a signal, a power cut, a full disk, or one without inodes."""

import ctypes
import errno
import fcntl
import itertools
import os
import shutil
import struct
import subprocess
import time

from kills.processes import kill_all

from killing import send_signal

PLACES = ("store", "cache")

_CLONE_NEWNS = 0x20000
_LOOP_DEVICES = 7  # their major number
_EXT4_IOC_SHUTDOWN = 0x8004587D
_KEEP_METADATA, _KEEP_NOTHING = 1, 2  # of what was not synced; the data is lost either way


def hide_mounts():
    """Give this process mounts of its own, which end with it. Only root may."""
    assert ctypes.CDLL(None).unshare(_CLONE_NEWNS) == 0
    _run("mount", "--make-rprivate", "/")


def _run(*command):
    subprocess.run(command, check=True)


class Fault:
    """Acts on a trial's folder, which has one folder for each of the `PLACES`."""

    loses_last_write = False
    may_be_survived = False  # otherwise a command that succeeds had ended before the strike

    def __init__(self, folder):
        self.folder = folder

    def strike(self, process, rng):
        """Act on a running command. It may return a few words on how."""

    def is_explained_by(self, printed):
        """Tell whether a command that it stopped has said as much as it could."""
        return True

    def mend(self, rng):
        """Make the machine fit for the next command, once the last has no process left."""

    def close(self):
        pass


class Kill(Fault):
    def strike(self, process, rng):
        return send_signal(process.pid, rng)


class PowerCut(Fault):
    """Each place is an ext4 image, which is shut down without writing what it has in memory."""

    loses_last_write = True  # if the cut came before its fsync had returned

    def __init__(self, folder):
        super().__init__(folder)
        for place in PLACES:
            _run("truncate", "--size=256M", folder / f"{place}.img")
            _run("mkfs.ext4", "-q", "-b4096", folder / f"{place}.img")
        self._mount()

    def strike(self, process, rng):
        kill_all()

    def mend(self, rng):
        for place in PLACES:
            disk = os.open(self.folder / place, os.O_RDONLY)
            assert os.major(os.fstat(disk).st_dev) == _LOOP_DEVICES
            assert os.path.ismount(self.folder / place)
            kept = rng.choice([_KEEP_METADATA, _KEEP_NOTHING])
            fcntl.ioctl(disk, _EXT4_IOC_SHUTDOWN, struct.pack("I", kept))
            os.close(disk)
        self.close()
        self._mount()

    def close(self):
        _run("umount", *(self.folder / place for place in PLACES))

    def _mount(self):
        # Without the favours by which ext4 saves programs that forget to sync.
        options = "loop,noauto_da_alloc,commit=600"
        for place in PLACES:
            _run("mount", "-o", options, self.folder / f"{place}.img", self.folder / place)


class FullDisk(Fault):
    """One place is a small tmpfs. It is filled, and stays so until the command has ended."""

    may_be_survived = True

    def __init__(self, place, folder):
        super().__init__(folder)
        self._disk = folder / place
        self._filling = self._disk / "filling"
        _run("mount", "-t", "tmpfs", "-o", "size=32m,nr_inodes=1500", "tmpfs", self._disk)

    def strike(self, process, rng):
        self._filling.mkdir()
        deadline = time.monotonic() + 60
        # Also what the command frees is taken, as by a busy neighbour.
        while process.is_alive() and time.monotonic() < deadline:
            try:
                self._fill()
            except OSError as error:
                if error.errno != errno.ENOSPC:
                    raise
            process.join(rng.choice([0.01, 1]))

    def _fill(self):
        with (self._filling / "bytes").open("ab", buffering=0) as file:
            while True:
                file.write(bytes(2**20))

    def is_explained_by(self, printed):
        return "space" in printed and "Traceback" not in printed

    def mend(self, rng):
        shutil.rmtree(self._filling)

    def close(self):
        _run("umount", self._disk)


class NoInodes(FullDisk):
    def _fill(self):
        for number in itertools.count(len(os.listdir(self._filling))):
            os.mknod(self._filling / str(number))
