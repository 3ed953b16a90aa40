"""The `evaluate` command. It runs in the program's sandbox, on the task's Python, however old.

It only carries the request to the harness, and writes the files that come back: the harness
itself never writes where the program could have laid a link.
"""

import argparse
import base64
import json
import os
import shutil
import socket
import sys


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="evaluate", description="Run and score the repository as it is now. Spends one step."
    )
    parser.add_argument("idea", nargs="*", help="what this edit tries, in a sentence")
    parser.add_argument("--parent", type=int, metavar="N", help="the step that it builds on")
    parser.add_argument("--restore", type=int, metavar="N", help="only put back step N's code")
    parser.add_argument("--brief", action="store_true", help="print no other step's score")
    request = vars(parser.parse_args())
    with open(os.path.join(os.path.dirname(__file__), "server.json")) as file:
        server = json.load(file)
    os.chdir(server["socket_dir"])  # a socket's path must be short
    request.update(idea=" ".join(request["idea"])[:8000], token=server["token"])
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect("server.socket")
        connection.sendall(json.dumps(request).encode() + b"\n")
        line = connection.makefile("rb").readline()
    if not line:
        sys.exit("The run has ended.")
    reply = json.loads(line)
    sys.stdout.buffer.write(reply["text"].encode(errors="replace"))
    for path, kind, content in reply["files"]:
        put(os.path.join(server["copy"], path), kind, base64.b64decode(content))
    sys.exit(reply["status"])


def put(path: str, kind: str, content: bytes) -> None:
    if os.path.isdir(path) and not os.path.islink(path):
        shutil.rmtree(path)
    elif os.path.lexists(path):
        os.unlink(path)
    if kind == "absent":
        return
    os.makedirs(os.path.dirname(path), exist_ok=True)
    if kind == "link":
        os.symlink(os.fsdecode(content), path)
        return
    mode = 0o755 if kind == "executable" else 0o644
    with open(os.open(path, os.O_WRONLY | os.O_CREAT, mode), "wb") as file:
        file.write(content)


if __name__ == "__main__":
    main()
