"""Runs uv so that it reaches packages as pip does."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from fmlbench.errors import FmlbenchError
from fmlbench.task.pip_settings import PipSettings, local_path, system_certificates
from fmlbench.task.transfer import http_client, without_login
from fmlbench.terminal import warn
from fmlbench.tether import run_tethered
from fmlbench.text import decode_output

_PROBE_SECONDS = 15
_SAME_IN_UV = {"retries": "UV_HTTP_RETRIES", "keyring-provider": "UV_KEYRING_PROVIDER"}


class UvFailed(FmlbenchError):
    """uv failed. `said` is the end of its standard error."""

    def __init__(self, said: str) -> None:
        super().__init__(said)
        self.said = said

    def __str__(self) -> str:
        return (
            "Could not build the task's environment. Check the network and the [environment] "
            f"table of task.toml. uv said:\n{self.said}"
        )


class Uv(NamedTuple):
    """uv in one folder. Calling it runs one of its commands, or raises `UvFailed`."""

    folder: Path
    env: dict[str, str]
    options: list[str]  # for the commands that look for packages

    def __call__(self, *arguments: str) -> None:
        from uv import find_uv_bin

        options = self.options if arguments[0] == "pip" else []
        command = [find_uv_bin(), "--color", "never", *arguments, *options]
        if (done := run_tethered(command, self.folder, self.env)).returncode:
            raise UvFailed(decode_output(done.stderr).strip()[-2000:])


@contextmanager
def open_uv(folder: Path) -> Iterator[Uv]:
    """Yield uv with pip's settings. Those of uv's own variables that are set come first."""
    pip = PipSettings.read()
    env = _translated(pip) | dict(os.environ)
    if pip.proxy:
        env |= dict.fromkeys(["HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"], pip.proxy)
    with tempfile.NamedTemporaryFile(suffix=".pem") as bundle:
        # Left alone, uv trusts only the authorities that it ships with, and no company's.
        if files := dict.fromkeys([*system_certificates(), *pip.certificates()]):
            bundle.write(b"\n".join(file.read_bytes() for file in files))
            bundle.flush()
            env["SSL_CERT_FILE"] = bundle.name
        yield Uv(folder, env, ["--no-index"] if pip.no_index else [])


def _translated(pip: PipSettings) -> dict[str, str]:
    """Return uv's variables for pip's settings."""
    extra = [] if pip.no_index else list(filter(_answers, pip.extra_indexes))
    variables = {name: pip.options.get(option, "") for option, name in _SAME_IN_UV.items()}
    variables |= {
        "UV_EXTRA_INDEX_URL": " ".join(extra),
        # pip takes the best version of all indexes, and uv by default looks only at the first.
        "UV_INDEX_STRATEGY": "unsafe-best-match" if extra else "",
        "UV_FIND_LINKS": ",".join(filter(_answers, pip.find_links)),
        "UV_INSECURE_HOST": " ".join(pip.trusted_hosts),
        "UV_HTTP_TIMEOUT": pip.options.get("timeout", "").partition(".")[0].lstrip("0"),
        "SSL_CLIENT_CERT": str(pip.path("client-cert") or ""),
    }
    if "index-url" in pip.options and "UV_INDEX_URL" not in os.environ:
        variables["UV_DEFAULT_INDEX"] = pip.index
    if variables["UV_KEYRING_PROVIDER"] != "subprocess":  # the only one that both have
        del variables["UV_KEYRING_PROVIDER"]
    return {name: value for name, value in variables.items() if value}


def _answers(address: str) -> bool:
    """Tell whether a further index can be reached. pip goes on without one, where uv stops."""
    import httpx2

    if local_path(address):
        return True
    try:
        with http_client(address, for_packages=True) as client:
            client.head(address, timeout=_PROBE_SECONDS)
    except (httpx2.HTTPError, httpx2.InvalidURL) as error:
        warn(f"pip's settings name {without_login(address)}, which is passed over: {error}.")
        return False
    return True
