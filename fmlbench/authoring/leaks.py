"""Looks for held-out labels among the files that a candidate can read."""

import re
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from fmlbench.authoring.findings import CheckResult
from fmlbench.digests import file_digest
from fmlbench.task.prepared import PreparedTask
from fmlbench.task.source import is_editable
from fmlbench.task.walking import walk, walk_through_links
from fmlbench.terminal import first_few
from fmlbench.text import decode_output

_SCRIPTS = {".py", ".sh", ".r", ".jl"}
_NO_DATA = _SCRIPTS | {".md", ".rst", ".toml", ".yaml", ".yml", ".cfg", ".ini", ".ipynb", ".pyi"}
_HELD_OUT = {"test", "val", "valid", "validation", "dev", "eval", "holdout", "heldout", "private"}
_LABELS = {"y", "label", "labels", "target", "targets", "gt", "gold"}
_ANSWERS = {"answers", "solution", "solutions", "truth", "groundtruth"}
_CURE = (
    "If that gives held-out labels away, list it in source.prepare_only, or name it as the "
    "`path` of a [[data]] table"
)


def check_leaks(task: PreparedTask) -> Iterator[CheckResult]:
    """Name the source's data files that seem to be meant for the scorer alone."""
    if not task.spec.score:  # a repository that scores itself needs its labels
        return
    visible = _visible_data(task)
    scripts = _trusted_scripts(task)
    suspicions = {
        "has the same bytes as a file that is kept from them": _copies(visible, _kept(task)),
        "is named by preparation or the scorer": [
            name for name in visible if PurePosixPath(name).name in scripts
        ],
        "is named like held-out labels": list(filter(_sounds_like_labels, visible)),
    }
    told: set[str] = set()
    for why, names in suspicions.items():
        if fresh := [name for name in names if name not in told]:
            told.update(fresh)
            text = f"candidates can read {first_few(fresh)}, which {why}. {_CURE}"
            yield CheckResult("note", "labels", text)


def _visible_data(task: PreparedTask) -> dict[str, Path]:
    """Return the files in and beside a candidate's copy that are neither code nor editable."""
    files = dict(task.version.source.files)
    for place, target in task.links.items():
        below = walk_through_links(target) if target.is_dir() else ()
        files |= {place: target} | {f"{place}/{name}": path for name, path in below}
    return {
        name: path
        for name, path in files.items()
        if PurePosixPath(name).suffix.lower() not in _NO_DATA
        and not is_editable(task.spec, name)
        and path.is_file()
        and path.stat().st_size
    }


def _kept(task: PreparedTask) -> list[Path]:
    """List the files of private/, of private places, and of the data that no stage gets."""
    given = {name for stage in task.spec.stage for name in stage.data}
    places = [task.folder / "private", *task.version.source.private_places]
    places += [path for path in task.data.iterdir() if path.name not in given]
    below = [path for place in places for _, path in walk(place)]
    return [path for path in (*places, *below) if path.is_file()]


def _copies(visible: dict[str, Path], kept: list[Path]) -> list[str]:
    """List the visible files that equal a kept one. Only those of a common size are read."""
    sizes = {path.stat().st_size for path in kept} & {p.stat().st_size for p in visible.values()}
    digests = {file_digest(path) for path in kept if path.stat().st_size in sizes}
    return [
        name
        for name, path in visible.items()
        if path.stat().st_size in sizes and file_digest(path) in digests
    ]


def _trusted_scripts(task: PreparedTask) -> set[str]:
    """Return the words of preparation and the scorer that could be names of files."""
    texts = [script.run for script in (task.spec.prepare, task.spec.score) if script]
    for _, path in walk(task.folder / "private"):
        if path.suffix.lower() in _SCRIPTS and path.is_file():
            texts.append(decode_output(path.read_bytes()))
    return {word for word in re.findall(r"[\w.+-]+", "\n".join(texts)) if "." in word}


def _sounds_like_labels(name: str) -> bool:
    words = set(re.findall("[a-z]+", name.lower()))
    return bool(words & _ANSWERS or (words & _HELD_OUT and words & _LABELS))
