"""Opens the gateway's ports in the program's own network, and hands them to the harness.

It runs in the sandbox just before the program, on the task's Python, however old. The harness then
serves those ports from outside, so no process is left in there that the program could end.
"""

import array
import os
import socket
import sys


def main() -> None:
    folder, *ports = sys.argv[1:]
    listeners = [socket.socket() for _ in ports]
    for number, listener in enumerate(listeners):
        listener.bind(("127.0.0.1", int(ports[number])))
        listener.listen(128)
    descriptors = array.array("i", [listener.fileno() for listener in listeners])
    os.chdir(folder)  # a socket's path must be short
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as harness:
        message = [(socket.SOL_SOCKET, socket.SCM_RIGHTS, descriptors)]
        harness.sendmsg([b"+"], message, 0, "ports.socket")


if __name__ == "__main__":
    main()
