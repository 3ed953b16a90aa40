"""Moves the downloads of an imported task out of its steps, and into its preparation."""

import re
from pathlib import Path
from typing import Any

from fmlbench.adapters.official.checkout import OfficialTask
from fmlbench.adapters.official.known_tasks import STEP_DOWNLOADS
from fmlbench.text import decode_output

_DOWNLOADS = re.compile(
    r"fetch_openml|from_pretrained|load_dataset|load_mnist|pretrained *= *True|torch\.hub|"
    r"urlretrieve|urlopen|requests\.get"
)
_SCRIPT = "download.py"
_HOME = '"$FMLBENCH_DATA/home"'
# A step could not open a lock that is linked to a read-only file, so none is kept.
_PREPARE = (
    f'mkdir {_HOME} && HOME={_HOME} PYTHONPATH="$FMLBENCH_SOURCE" python {_SCRIPT} && '
    f"find {_HOME} -name '*.lock' -delete"
)
# Real folders with links in them, since libraries write beside what they have cached.
_BEFORE_A_STAGE = f'cp -rsf {_HOME}/. "$HOME" && HF_HUB_OFFLINE=1 HF_DATASETS_OFFLINE=1 '


def provide_downloads(
    spec: dict[str, Any], task: OfficialTask, scripts: list[Path], folder: Path
) -> None:
    """Change `spec` so that its steps find what they download, or else may use the network."""
    if not _seems_to_download(task, scripts):
        return
    if task.name not in STEP_DOWNLOADS:
        spec["sandbox"] = {"network": True}
    elif code := STEP_DOWNLOADS[task.name]:
        (folder / _SCRIPT).write_text(code)
        spec["prepare"] = {"run": _PREPARE}
        for stage in spec["stage"]:
            stage |= {"run": _BEFORE_A_STAGE + stage["run"], "data": ["home"]}


def _seems_to_download(task: OfficialTask, scripts: list[Path]) -> bool:
    code = [path for folder in scripts for path in folder.rglob("*.py")]
    code += [task.repository / name for name in task.config.target_files]
    return any(_DOWNLOADS.search(decode_output(path.read_bytes())) for path in code)
