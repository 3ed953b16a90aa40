"""The places that an installed program reads in order to run, and no more of the user's files."""

import os
import re
import shutil
from pathlib import Path

from fmlbench.text import decode_output


def installation(program: Path) -> list[Path]:
    """List what must be readable for this program, and for its interpreter, to run."""
    places = _own_places(program)
    if interpreter := _interpreter(program):
        places += _own_places(interpreter)
    return places


def _own_places(program: Path) -> list[Path]:
    real = program.resolve()
    # npm puts a program's native part in a package beside it.
    if packages := [up for up in real.parents if up.name == "node_modules"]:
        return [packages[-1]]
    for prefix in (program.parent.parent, real.parent.parent):
        if (prefix / "pyvenv.cfg").is_file():
            inside = [prefix / name for name in ("bin", "lib", "lib64", "pyvenv.cfg")]
            return [program, *inside, *_base_python(prefix)]
    if re.fullmatch(r"python[\d.]*|node(js)?", real.name):
        return [program, real.parent, real.parent.parent / "lib"]
    return [program]


def _base_python(environment: Path) -> list[Path]:
    lines = decode_output((environment / "pyvenv.cfg").read_bytes()).splitlines()
    settings = {key.strip(): value.strip() for key, _, value in (s.partition("=") for s in lines)}
    folders = [(environment / "bin" / "python").resolve().parent]
    folders += [Path(settings["home"])] if os.path.isabs(settings.get("home", "")) else []
    return [place for folder in folders for place in (folder, folder.parent / "lib")]


def _interpreter(program: Path) -> Path | None:
    with program.open("rb") as file:
        first = file.readline(4096)
    words = os.fsdecode(first[2:]).split() if first.startswith(b"#!") else []
    named = [word for word in words if os.path.basename(word) != "env" and word[0] != "-"]
    found = shutil.which(named[0]) if named else None
    return Path(found).absolute() if found else None
