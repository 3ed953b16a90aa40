"""Decides whether commands get a GPU, by one real operation in their own Python and sandbox."""

import json
import os
import re
import shlex
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from fmlbench.execution import gpu_operation
from fmlbench.execution.access import Access, kernel_settings_are_writable
from fmlbench.execution.apptainer import Container
from fmlbench.execution.exits import describe_exit
from fmlbench.execution.further_reading import READ_VARIABLE
from fmlbench.execution.machine import driver_cuda_version, has_gpu
from fmlbench.execution.process import Command, Supervisor
from fmlbench.terminal import one_line, progress

_TIMEOUT_SECONDS = 600  # a cluster's file system can take minutes over one import
_LACKS_THE_CARD = re.compile("no kernel image|ARCH_MISMATCH|invalid device function|NoBinaryForGpu")
_DRIVER_TOO_OLD = re.compile("driver on your system is too old|driver version is insufficient")
_BUSY = re.compile("out of memory|busy or unavailable|ALLOC_FAILED", re.IGNORECASE)
_WAIT = "it is full or taken. Wait for it, or choose another with CUDA_VISIBLE_DEVICES"
_OTHER_BUILD = (
    "FMLBENCH_TORCH_BACKEND=cu126 chooses one for a task's requirements, and `uv pip install "
    "--reinstall --torch-backend cu126 torch` for an environment of your own"
)
_HIDING = {"CUDA_VISIBLE_DEVICES": "", "HIP_VISIBLE_DEVICES": "-1"}


@dataclass(frozen=True)
class GpuTrial:
    """What came of the trial. On a machine without a GPU there is none, and all is empty."""

    gpus: tuple[str, ...] = ()  # the names of those that commands get, if the operation worked
    library: str | None = None  # with its version
    problem: str | None = None  # why the machine's GPU is not used, with the cure
    failed: bool = False  # a library would crash on the GPU, so commands must not see it
    busy: bool = False  # it may work later

    @property
    def variables(self) -> dict[str, str]:
        """What a command's environment needs, for libraries to choose the CPU where they must."""
        return dict(_HIDING) if self.failed else {}


_trials: dict[str, GpuTrial] = {}


def try_gpu(
    variables: Mapping[str, str],
    sandbox: str,
    access: Access,
    *,
    python: str = "python",
    libraries: Sequence[str] = (),
    plain: bool = False,
    container: Container | None = None,
) -> GpuTrial:
    """Try the GPU with this Python, in this environment and sandbox, once in each process.

    `libraries` are those that the task is known to use. `plain` says that its commands only
    run a script, with no shell or launcher above it.
    """
    if not has_gpu():
        return GpuTrial()
    line = shlex.join([python, "operation.py", *libraries])
    line += "" if plain else " && true"
    command = Command(
        line, Path(), variables, _TIMEOUT_SECONDS, sandbox, access, container=container
    )
    if (key := repr(command)) not in _trials or _trials[key].busy:
        with progress("Trying the GPU"):
            _trials[key] = _judged(command, _operation(command))
    return _trials[key]


def _operation(command: Command) -> dict[str, Any]:
    """Run `gpu_operation.py` in a folder of its own, and return what it found."""
    with tempfile.TemporaryDirectory() as temporary, closing(Supervisor()) as supervisor:
        folder = os.path.realpath(temporary)
        shutil.copy(gpu_operation.__file__, Path(folder, "operation.py"))
        variables = {**command.env, "HOME": folder, "TMPDIR": folder}
        access = replace(command.access, writable=(folder,))
        done = supervisor.run(replace(command, folder=Path(folder), env=variables, access=access))
    if reports := re.findall(r'^\{(?:"library".*)?\}$', done.stdout, re.MULTILINE):
        return dict(json.loads(reports[-1]))
    how = "did not end" if done.limit_hit else describe_exit(done.exit_code)
    return {"error": f"Python {how}. {done.stderr.strip()[:200]}", "printed": done.stderr}


def _judged(command: Command, found: dict[str, Any]) -> GpuTrial:
    library = found.get("library")
    if found.get("gpus"):
        return GpuTrial(tuple(found["gpus"]), library)
    if not found:
        return GpuTrial(problem="the environment has no torch, JAX or TensorFlow to try it with")
    # Of a crash, only what it printed: our own words on a SIGKILL speak of memory too.
    if _BUSY.search(found.get("printed", found.get("error", ""))):
        return GpuTrial(library=library, problem=_WAIT, busy=True)
    problem = _known_problem(found) or _fault_of_the_sandbox(command)
    if "error" not in found:
        cure = f"{library} finds no GPU, or is a build for the CPU. Install a build for this GPU"
        return GpuTrial(library=library, problem=problem or cure)
    said = f"a trial with {library or 'python'} failed: {one_line(found['error'], 300).rstrip('.')}"
    return GpuTrial(library=library, problem=problem or said, failed=True)


def _known_problem(found: dict[str, Any]) -> str | None:
    if not (error := found.get("error")):
        return None
    library, built_for, driver = found.get("library"), found.get("cuda"), driver_cuda_version()
    is_newer = built_for and driver and _major(built_for) > _major(driver)
    if is_newer or _DRIVER_TOO_OLD.search(error):
        return (
            f"{library} is built for CUDA {built_for or 'of a later release'}, and the driver "
            f"supports only {f'CUDA {driver}' if driver else 'an older one'}. Have the driver "
            f"updated, or use a build for CUDA 12. {_OTHER_BUILD}"
        )
    if _LACKS_THE_CARD.search(error):
        return f"{library} has no code for this card, so it takes another build. {_OTHER_BUILD}"
    return None


def _fault_of_the_sandbox(command: Command) -> str | None:
    if command.sandbox == "none" or not _operation(replace(command, sandbox="none")).get("gpus"):
        return None
    cure = f"Name the folders of its driver and libraries in {READ_VARIABLE}"
    if command.sandbox == "landlock" and kernel_settings_are_writable():
        cure = (
            "CUDA writes in /proc, which Landlock cannot allow root without exposing the kernel's "
            "settings. Install bubblewrap, or run as another user"
        )
    return f"it works outside the sandbox, but not under {command.sandbox}. {cure}"


def _major(version: str) -> int:
    return int(version.partition(".")[0])
