"""A stopped shell in a command's sandbox, which holds the sandbox open for a warm start."""

import os
import socket
import struct

from fmlbench.execution.launch import STARTED, Launch

_NAMESPACES = {
    "user": 0x10000000,
    "mnt": 0x00020000,
    "pid": 0x20000000,
    "net": 0x40000000,
    "ipc": 0x08000000,
    "uts": 0x04000000,
    "cgroup": 0x02000000,
}
_CREDENTIALS = struct.Struct("iII")  # a process, its user and its group
_PATIENCE_SECONDS = 60


class StartReport:
    """A socket on which a process says that it has started, or why it has not.

    Unlike a pipe it names the sender, by the id that the sender has outside its sandbox.
    """

    def __init__(self) -> None:
        self._ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        self._ours.setsockopt(socket.SOL_SOCKET, socket.SO_PASSCRED, 1)
        self._ours.settimeout(_PATIENCE_SECONDS)
        self._theirs = theirs
        self.descriptor = theirs.fileno()

    def sender(self) -> int:
        """Wait for the report, once `descriptor` is handed on. Raise `OSError` for a failure."""
        self._theirs.close()
        with self._ours:
            message, extras, *_ = self._ours.recvmsg(4096, socket.CMSG_SPACE(_CREDENTIALS.size))
        if message != STARTED:
            raise OSError(message.decode(errors="replace") or "a process ended before it began")
        return int(_CREDENTIALS.unpack(extras[0][2])[0])


class Placeholder:
    """The shell's `pid`, and the process `group` whose end closes the sandbox."""

    def __init__(self, launch: Launch) -> None:
        report = StartReport()
        with open(os.devnull, "wb") as nowhere:
            silent = nowhere.fileno()
            self.group = launch.start("kill -STOP $$", silent, silent, report.descriptor)
        self.pid = report.sender()
        self.root = f"/proc/{self.pid}/root"

    def namespaces(self) -> int:
        """Return the flags for `setns` of the namespaces that it does not share with us."""
        return sum(
            flag
            for name, flag in _NAMESPACES.items()
            if os.readlink(f"/proc/{self.pid}/ns/{name}") != os.readlink(f"/proc/self/ns/{name}")
        )
