"""Builds a virtual environment from requirements, with a Python and a torch that will work."""

import platform
import sys
from functools import partial
from pathlib import Path

from fmlbench.task.cache import built_once, complete_folder, place_for
from fmlbench.task.interpreters import is_prerelease, named_interpreter
from fmlbench.task.source import SourceFiles
from fmlbench.task.source_install import copy_source, redirect_imports
from fmlbench.task.torch_build import VARIABLE, TorchBuild, torch_build
from fmlbench.task.uv import Uv, UvFailed, open_uv
from fmlbench.terminal import note, one_line, progress, warn

_KIND = "environments"
_OLDEST_MINOR = 11  # a task that names no Python must work with each that fmlbench runs on


def built_environment(
    task_name: str, python: str | None, requirements: list[str], source: SourceFiles | None = None
) -> Path:
    """Return the folder of the virtual environment, building it if the cache lacks it.

    `source` is given if the requirements install it.
    """
    key = [python or _own_python(), requirements, sys.platform, platform.machine()]
    if source:
        key.append(source.digest)
    build = partial(_build, task_name, python, requirements, source)
    torch, ordinary = torch_build(requirements), complete_folder(place_for(_KIND, key))
    if torch and not (ordinary and not _has_torch(ordinary)):
        try:
            return built_once(_KIND, [*key, torch.name], partial(build, torch)) / "venv"
        except UvFailed as failure:
            if not torch.driver:
                raise
            folder = built_once(_KIND, key, partial(build, None))
            warn(
                f"the GPU driver {torch.driver} needs a torch for {torch.name}, which could not be "
                "installed, so the package index's own is used and may not work on the GPU. Run "
                f"`fmlbench task setup` where download.pytorch.org can be reached, or set "
                f"{VARIABLE}=pypi to stop trying. uv said: {one_line(failure.said, 400)}"
            )
            return folder / "venv"
    return built_once(_KIND, key, partial(build, None)) / "venv"


def _own_python() -> str:
    return ".".join(platform.python_version_tuple()[:2])


def _has_torch(folder: Path) -> bool:
    return any(folder.glob("venv/lib/*/site-packages/torch-*.dist-info"))


def _build(
    task_name: str,
    python: str | None,
    requirements: list[str],
    source: SourceFiles | None,
    torch: TorchBuild | None,
    folder: Path,
) -> None:
    (folder / "requirements.txt").write_text("\n".join(requirements), encoding="utf-8")
    if source:
        copy_source(source, folder)
    label = f"Building the environment of {task_name} (once; it can take minutes)"
    with progress(label), open_uv(folder) as uv:
        uv.env.pop("UV_TORCH_BACKEND", None)  # it counts only through the environment's key
        if torch:
            uv.options.extend(["--torch-backend", torch.backend])
        if torch and torch.driver:
            uv.env["UV_CUDA_DRIVER_VERSION"] = torch.driver
        _create(uv, python or (_python_with_wheels(uv) if requirements else _own_python()))
        if requirements:
            # Stages write no bytecode, so without this each would compile its imports anew.
            install = ("pip", "install", "--compile-bytecode", "-r", "requirements.txt")
            uv(*install, "--python", str(folder / "venv"))
    if source:
        redirect_imports(source, folder)


def _python_with_wheels(uv: Uv) -> str:
    """Return our own version of Python, or the newest before it for which there are wheels."""
    newest = int(platform.python_version_tuple()[1])
    versions = [f"3.{minor}" for minor in range(newest, _OLDEST_MINOR - 1, -1)]
    resolve = ("pip", "compile", "--quiet", "requirements.txt", "--python", sys.executable)
    # The second round is for requirements of which one comes only as source code.
    for only in (["--only-binary", ":all:"], []) if len(versions) > 1 else ():
        for version in versions:
            try:
                uv(*resolve, "--python-version", version, *only)
            except UvFailed as failure:
                if only and "No solution found" not in failure.said:  # such as no network
                    return _own_python()
            else:
                if version != _own_python():
                    note(
                        f"Using Python {version}, since a requirement has no wheel for a newer one."
                    )
                return version
    return _own_python()


def _create(uv: Uv, python: str) -> None:
    """Make the empty environment with a released Python, which uv fetches if there is none."""
    create = ("venv", "--clear", "--no-project", str(uv.folder / "venv"), "--python")
    uv(*create, python)
    if is_prerelease(found := named_interpreter("venv", uv.folder).version):
        major, minor = map(int, python.split(".")[:2])
        try:
            uv(*create, f">={major}.{minor}.1,<{major}.{minor + 1}")
        except UvFailed as failure:
            raise UvFailed(
                f"{failure.said}\nThe only Python {python} here is {found}, which is no release. "
                "Put a released one on the PATH."
            ) from None
