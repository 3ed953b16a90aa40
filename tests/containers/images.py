"""Makes container images of this machine's own programs, so that nothing is downloaded."""

import os
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import psutil
from sandbox.test_gpus import TORCH

PROGRAMS = "bash cat cp env false ls sleep tee true"
SITE_PACKAGES = Path(sysconfig.get_path("purelib"))
_LEFT_OUT = ("site-packages", "test", "idlelib", "ensurepip", "config-*", "*.opt-?.pyc")


def shell_root(root, programs="cat"):
    """Fill a root folder with a shell and these programs."""
    for name in ("usr/bin", "usr/lib", "usr/lib64", "etc"):
        (root / name).mkdir(parents=True)
    for name in ("bin", "lib", "lib64"):
        (root / name).symlink_to(f"usr/{name}")
    paths = [shutil.which(name, path="/usr/bin:/bin") for name in ("sh", *programs.split())]
    _copy(root, [*paths, *_libraries(paths)])
    return root


def python_root(root):
    """Add our Python with psutil, at the paths that they have here, which tests name."""
    shell_root(root, PROGRAMS)
    standard = Path(sysconfig.get_path("stdlib"))
    for folder in (standard, Path(psutil.__file__).parent, *SITE_PACKAGES.glob("psutil-*")):
        shutil.copytree(folder, f"{root}{folder}", ignore=shutil.ignore_patterns(*_LEFT_OUT))
    python = os.path.realpath(sys.executable)
    compiled = [python, *standard.glob("lib-dynload/*"), *SITE_PACKAGES.glob("torch/lib/*cpu.so")]
    libraries = [each for each in _libraries(compiled) if not each.startswith(str(SITE_PACKAGES))]
    _copy(root, [python, Path(sys.prefix, "pyvenv.cfg"), *libraries])
    Path(f"{root}{sys.prefix}/bin").mkdir()
    Path(f"{root}{sys.prefix}/bin/python3").symlink_to(python)  # as in Debian, there is no `python`
    variables = f"export PATH={shlex.quote(sys.prefix)}/bin:$PATH OF_THE_IMAGE=yes LANG=POSIX\n"
    (root / ".singularity.d/env").mkdir(parents=True)
    (root / ".singularity.d/env/10-docker2singularity.sh").write_text(variables)
    # A stand-in, since the real torch would take minutes to pack.
    Path(f"{root}{SITE_PACKAGES}/torch.py").write_text(TORCH.format(on_the_gpu="pass", cuda="12.6"))
    (root / "etc/only-in-the-image").write_text("inside")
    return root


def build(image, root):
    """Make a .sif file of a root folder, or an unpacked image if the name has no ending."""
    options = ["--mksquashfs-args", "-comp lz4"] if image.suffix else ["--sandbox"]
    command = ["apptainer", "--silent", "build", "--disable-cache", "--force", *options]
    subprocess.run([*command, image, root], check=True)
    return image


def _libraries(programs):
    listing = subprocess.run(["ldd", *programs], capture_output=True, text=True).stdout
    return set(re.findall(r"(/\S+) \(0x", listing))


def _copy(root, paths):
    for path in paths:
        target = Path(os.path.normpath(f"{root}{path}"))
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, target)
