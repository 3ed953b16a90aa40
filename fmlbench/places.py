"""Where things live, and the settings that move them."""

import contextlib
import os
from pathlib import Path

from fmlbench.errors import InputError

PACKAGE = Path(__file__).resolve().parent
DEFAULT_STORE = "fmlbench-store"
DEFAULT_EMBEDDER = "microsoft/graphcodebert-base"
STORE_MARKER = "fmlbench-format"
SECRET_FILE = "fmlbench-secret"  # in a store; beside a sweep file, the end of a name
_DRAW_CACHE_MB = "2000"
_MOST_CPU_SCALE = 10

StrPath = str | os.PathLike[str]


def store_folder(given: StrPath | None = None) -> Path:
    return _absolute(given or os.environ.get("FMLBENCH_STORE") or DEFAULT_STORE)


def cache_folder() -> Path:
    from platformdirs import user_cache_dir

    return _absolute(os.environ.get("FMLBENCH_CACHE") or user_cache_dir("fmlbench"))


def draw_cache_bytes() -> int:
    """Return how much of the cache the data of draws may take."""
    given = os.environ.get("FMLBENCH_DRAW_CACHE_MB") or _DRAW_CACHE_MB
    if not given.isdecimal():
        raise InputError(f"FMLBENCH_DRAW_CACHE_MB takes a whole number of MB, not {given!r}.")
    return int(given) * 10**6


def mirror_folder() -> Path | None:
    mirror = os.environ.get("FMLBENCH_MIRROR")
    return _absolute(mirror) if mirror else None


def embedder_names(given: str | None = None) -> list[str]:
    """List the embedders' hub names or folders, in order of preference."""
    listed = given or os.environ.get("FMLBENCH_EMBEDDER", "")
    names = [name.strip() for name in listed.split(",") if name.strip()] or [DEFAULT_EMBEDDER]
    return [str(_absolute(name)) if _absolute(name).is_dir() else name for name in names]


def is_trial() -> bool:
    """Tell whether a `full` profile is to run only a few iterations."""
    return os.environ.get("FMLBENCH_TRIAL", "") not in ("", "0")


def cpu_scale() -> float:
    """Return the factor on every budget of CPU time, for a processor that needs more."""
    given = os.environ.get("FMLBENCH_CPU_SCALE") or "1"
    with contextlib.suppress(ValueError):
        if 1 <= float(given) <= _MOST_CPU_SCALE:
            return float(given)
    raise InputError(
        f"FMLBENCH_CPU_SCALE takes a number from 1 to {_MOST_CPU_SCALE}, as in 1.5, not {given!r}."
    )


def warm_starts_are_on() -> bool:
    return os.environ.get("FMLBENCH_WARM_START") != "0"


def _absolute(path: StrPath) -> Path:
    return Path(os.path.expanduser(path)).resolve()
