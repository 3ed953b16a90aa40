"""Makes a work tree a git repository, since many training scripts log their commit."""

import hashlib
import os
import re
import zlib
from collections.abc import Iterable
from pathlib import Path

from fmlbench.execution.snapshot import Snapshot

_SIGNED = "fmlbench <> 0 +0000"
_CODE = ("*.py", "*.sh", "*.yaml", "*.yml", "*Makefile")


def uses_git(snapshot: Snapshot, lines: Iterable[str]) -> bool:
    """Tell whether these commands or the source's code name git."""
    return any(re.search(r"\bgit\b", line) for line in lines) or snapshot.has_word("git", _CODE)


def write_empty_repository(tree: Path) -> None:
    """Give `tree` a `.git` with one empty commit, which is always the same, and a clean status.

    The files are written directly, since this is done for each step and git would take three calls.
    """
    if os.path.lexists(tree / ".git"):
        return
    files = {"HEAD": b"ref: refs/heads/main\n", "info/exclude": b"*\n"}

    def add(kind: str, content: str) -> str:
        stored = f"{kind} {len(content)}\0{content}".encode()
        name = hashlib.sha1(stored, usedforsecurity=False).hexdigest()
        files[f"objects/{name[:2]}/{name[2:]}"] = zlib.compress(stored)
        return name

    header = f"tree {add('tree', '')}\nauthor {_SIGNED}\ncommitter {_SIGNED}\n"
    commit = add("commit", f"{header}\nA task's source comes without its history\n")
    files["refs/heads/main"] = f"{commit}\n".encode()
    for name, content in files.items():
        (tree / ".git" / name).parent.mkdir(parents=True, exist_ok=True)
        (tree / ".git" / name).write_bytes(content)
