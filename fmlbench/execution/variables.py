"""The environment variables that a task's commands get. Keys and tokens are not among them."""

import os
import site
from collections.abc import Iterable
from pathlib import Path

from fmlbench.execution.access import TOOLKIT_VARIABLES, user_name
from fmlbench.places import is_trial

_INHERITED = (
    *TOOLKIT_VARIABLES,
    "CUDA_DEVICE_ORDER",
    "CUDA_VISIBLE_DEVICES",
    "GPU_DEVICE_ORDINAL",
    "HIP_VISIBLE_DEVICES",
    "HSA_ENABLE_SDMA",
    "HSA_OVERRIDE_GFX_VERSION",
    "HSA_XNACK",
    "MKL_NUM_THREADS",
    "OMP_NUM_THREADS",
    "OPENBLAS_CORETYPE",
    "OPENBLAS_NUM_THREADS",
    "PYTORCH_ROCM_ARCH",
    "ROCR_VISIBLE_DEVICES",
)
_FIXED = {
    "GIT_CONFIG_NOSYSTEM": "1",  # git gives up where Landlock keeps it from /etc/gitconfig
    "LANG": "C.UTF-8",
    "PYTHONDONTWRITEBYTECODE": "1",
    "PYTHONFAULTHANDLER": "1",  # so that a crash in compiled code shows where Python was
    "PYTHONHASHSEED": "0",
    "PYTHONUNBUFFERED": "1",
    "PYTHONUTF8": "1",
}
_PROXIES = ("ALL_PROXY", "FTP_PROXY", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY")
_CERTIFICATES = (
    "AWS_CA_BUNDLE",
    "CURL_CA_BUNDLE",
    "GIT_SSL_CAINFO",
    "NODE_EXTRA_CA_CERTS",
    "PIP_CERT",
    "REQUESTS_CA_BUNDLE",
    "SSL_CERT_DIR",
    "SSL_CERT_FILE",
)


def allowed_environment(bin_folder: Path, home: Path) -> dict[str, str]:
    """Return the environment variables that every command starts from."""
    inherited = _present(_INHERITED) | dict.fromkeys(("USER", "LOGNAME"), user_name())
    path = os.pathsep.join([str(bin_folder), os.environ.get("PATH", os.defpath)])
    if is_trial():
        inherited["FMLBENCH_TRIAL"] = "1"
    if site.ENABLE_USER_SITE:  # or it would be looked for in the new home
        inherited["PYTHONUSERBASE"] = site.getuserbase()
    return inherited | _FIXED | {"PATH": path, "HOME": str(home), "TMPDIR": str(home)}


def network_variables() -> dict[str, str]:
    """Return the user's proxies, mirror of the hub and certificates, for a command with network."""
    return _present([*_PROXIES, *map(str.lower, _PROXIES), "HF_ENDPOINT", *_CERTIFICATES])


def certificate_places() -> list[str]:
    """List the files and folders of certificates that `network_variables` names."""
    named = os.pathsep.join(_present(_CERTIFICATES).values()).split(os.pathsep)
    return [path for path in named if os.path.isabs(path)]


def _present(names: Iterable[str]) -> dict[str, str]:
    return {name: os.environ[name] for name in names if name in os.environ}
