"""Reads another program's files, within a size limit, and says what is wrong with one."""

import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from fmlbench.errors import InputError
from fmlbench.text import decode_output, decode_saved
from fmlbench.validation import problems

MAX_FILE_BYTES = 256 * 2**20


def read_saved(path: Path) -> str:
    """Read a file that a person may have edited."""
    return decode_saved(_read_bytes(path), str(path))


def read_output(path: Path) -> str:
    """Read a file that a program wrote."""
    return decode_output(_read_bytes(path))


def read_json(path: Path, read: Callable[[Path], str] = read_output) -> Any:
    """Read a JSON file. A bare NaN, which Python writes, is read as one."""
    text = read(path)
    if text.startswith("version https://git-lfs"):
        raise InputError(f"{path.name} is a Git LFS pointer. Fetch it with `git lfs pull`.")
    try:
        return json.loads(text)
    except RecursionError:
        raise InputError(f"{path.name} nests its objects or lists too deeply to be read.") from None
    except ValueError as error:
        raise InputError(f"{path.name} is not JSON ({error}).") from None


def json_problems(error: ValidationError, model: type[BaseModel]) -> list[str]:
    """Describe what is wrong with a JSON value, with keys as the result adapters write them.

    Those count a list's entries from 0, as in `steps.0.id`.
    """
    messages = []
    for problem in problems(error, model):
        key = re.sub(r"\[(\d+)\]", lambda place: f".{int(place[1]) - 1}", problem.key)
        messages.append((key or "the file") + problem.message.removeprefix(problem.key))
    return messages


def _read_bytes(path: Path) -> bytes:
    if path.exists() and not path.is_file():
        raise InputError(f"{path} is not a file. Check the path.")
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise InputError(f"{path} is larger than {MAX_FILE_BYTES // 2**20} MiB, the limit.")
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
