"""The hashes that agents have in stores of format 1, so that those runs still pool with new ones.

Such a hash covered raw bytes, those of fmlbench's own agents included. `format_1.json` has the hash
of each built-in agent, and the digest and imports of each of their files. Neither that file nor the
rules here may change, their blind spots included.
"""

import json
import re
from functools import cache
from pathlib import Path, PurePosixPath
from typing import Any

from fmlbench.digests import digest, file_digest

_IMPORT = re.compile(r"^\s*(?:from ([\w.]+) import (\([^)]*|.*)|import ([\w.]+))", re.MULTILINE)
_NAMES_IMPORTED = re.compile(
    r"^\s*(?:from|import) +([\w.]+(?:(?: as \w+)?, *[\w.]+)*)", re.MULTILINE
)
_PROPOSER = "agents/proposer/"


@cache
def _recorded() -> dict[str, Any]:
    return dict(json.loads(Path(__file__).with_suffix(".json").read_bytes()))


def built_in_hash(name: str) -> str | None:
    """Return the hash of a built-in agent, or None for one that was added later."""
    hashes: dict[str, str] = _recorded()["agents"]
    return hashes.get(name)


def own_hash(name: str, file: Path, *, with_neighbours: bool) -> str:
    """Return the hash of a user's agent. `name` is that of its function or its entry point."""
    own = [file, *_modules_beside(file)] if with_neighbours else [file]
    shared = _shared_files("".join(f"{_text(each)}\n" for each in own))
    digests = [*map(file_digest, own), *(_recorded()["files"][path]["sha256"] for path in shared)]
    return digest([name, *digests])[:16]


def _text(file: Path) -> str:
    return file.read_text(encoding="utf-8", errors="replace")


def _modules_beside(agent: Path) -> list[Path]:
    found: set[Path] = set()
    pending = [agent]
    while pending:
        statements = " ".join(_NAMES_IMPORTED.findall(_text(pending.pop())))
        names = {each.split(".")[0] for each in re.findall(r"\w[\w.]*", statements)}
        for name in names - {"fmlbench"}:
            place = agent.parent / name
            files = [place.with_suffix(".py"), *place.rglob("*.py")]
            new = set(filter(Path.is_file, files)) - found - {agent}
            found |= new
            pending += new
    return sorted(found)


def _shared_files(code: str) -> list[str]:
    """List the modules of fmlbench's agents that `code` imports, and the prompts that it names."""
    known = _recorded()["files"]
    pending = [f"{_PROPOSER}prompts/{word}.md" for word in re.findall(r"""["'](\w+)["']""", code)]
    pending += [path for path in known if path.startswith(f"{_PROPOSER}prompts/_")]
    for package, names, plain in _IMPORT.findall(code):
        for module in [package, plain, *(f"{package}.{n}" for n in re.findall(r"\w+", names))]:
            if module.startswith("fmlbench.agents"):
                place = module.removeprefix("fmlbench.").replace(".", "/")
                pending += [f"{place}.py", f"{place}/__init__.py"]
    found: set[str] = set()
    while pending:
        if (path := pending.pop()) in known and path not in found:
            found.add(path)
            pending += known[path].get("uses", ())
    modules = {path for path in found if path.endswith(".py")}
    uses_prompts = any(path.startswith(_PROPOSER) for path in modules)
    return sorted(found if uses_prompts else modules, key=PurePosixPath)
