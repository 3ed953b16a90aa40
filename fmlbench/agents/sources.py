"""The shared code and prompts that an agent is made of, for its hash."""

import re
from collections.abc import Iterable
from pathlib import Path

from fmlbench.places import PACKAGE

BUILT_IN = ("fmlbench.agents", "fmlbench.adapters.agents")

_PROMPTS = PACKAGE / "agents" / "proposer" / "prompts"
_HOSTING = PACKAGE / "adapters" / "agents" / "hosting"
_IMPORT = re.compile(r"^\s*(?:from ([\w.]+) import (\([^)]*|.*)|import ([\w.]+))", re.MULTILINE)
_NAMES_IMPORTED = re.compile(
    r"^\s*(?:from|import) +([\w.]+(?:(?: as \w+)?, *[\w.]+)*)", re.MULTILINE
)


def built_in_files(own: Iterable[Path]) -> list[Path]:
    """The built-in agents' modules that these files import, and the prompts that they name."""
    found: set[Path] = set()
    texts, left = [], list(own)
    while left:
        texts.append(left.pop().read_text(errors="replace"))
        new = _imported_by(texts[-1]) - found
        found |= new
        left += new
    if any(file.is_relative_to(_PROMPTS.parent) for file in found):
        words = set(re.findall(r"""["'](\w+)["']""", "".join(texts)))
        found |= {f for f in _PROMPTS.glob("*.md") if f.stem in words or f.stem.startswith("_")}
    if any(file.is_relative_to(_HOSTING) for file in found):  # none imports `evaluate` or a prompt
        found |= {*_HOSTING.glob("*.py"), *_HOSTING.glob("*.md")}
    return sorted(found)


def files_beside(agent: Path) -> list[Path]:
    """The user's modules and packages beside an agent's file that it imports, directly or not.

    Read from the text, so that the answer does not depend on what else this process has loaded.
    """
    found: set[Path] = set()
    left = [agent]
    while left:
        for imported in _NAMES_IMPORTED.findall(left.pop().read_text(errors="replace")):
            for name in {each.split(".")[0] for each in re.findall(r"\w[\w.]*", imported)}:
                place = agent.parent / name
                files = [place.with_suffix(".py"), *place.rglob("*.py")] * (name != "fmlbench")
                new = {file for file in files if file.is_file()} - found - {agent}
                found |= new
                left += new
    return sorted(found)


def _imported_by(code: str) -> set[Path]:
    files = set()
    for package, names, plain in _IMPORT.findall(code):
        for module in [package, plain, *(f"{package}.{n}" for n in re.findall(r"\w+", names))]:
            if module.startswith(BUILT_IN):
                place = PACKAGE.joinpath(*module.split(".")[1:])
                files |= {place.with_suffix(".py"), place / "__init__.py"}
    return {file for file in files if file.is_file()}
