"""Reads how pip reaches packages on this machine, since uv reads none of pip's settings."""

import configparser
import os
import ssl
import sys
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote, urlsplit

from fmlbench.errors import InputError
from fmlbench.text import read_text

_PYPI = "https://pypi.org/simple"
_ALIASES = {"default-timeout": "timeout", "pypi-url": "index-url"}
_TRUE = {"y", "yes", "t", "true", "on", "1"}


@dataclass(frozen=True)
class PipSettings:
    """The options that `pip install` would have, by their long names."""

    options: dict[str, str]

    @classmethod
    def read(cls) -> "PipSettings":
        """Read pip's files and variables. As in pip, a later one wins."""
        files = [_sections(path) for path in _config_files() if path.is_file()]
        given = [
            pair
            for section in ("global", "install")
            for file in files
            if file.has_section(section)
            for pair in file.items(section)
        ]
        given += [(name[4:], value) for name, value in os.environ.items() if name[:4] == "PIP_"]
        named = ((name.lower().replace("_", "-").lstrip("-"), value) for name, value in given)
        return cls({_ALIASES.get(name, name): value.strip() for name, value in named if value})

    @property
    def no_index(self) -> bool:
        return self.options.get("no-index", "").lower() in _TRUE

    @property
    def index(self) -> str:
        return _address(self.options.get("index-url") or _PYPI)

    @property
    def extra_indexes(self) -> list[str]:
        return self._places("extra-index-url")

    @property
    def find_links(self) -> list[str]:
        return self._places("find-links")

    @property
    def trusted_hosts(self) -> list[str]:
        return self.options.get("trusted-host", "").split()

    @property
    def proxy(self) -> str | None:
        proxy = self.options.get("proxy")
        return f"http://{proxy}" if proxy and "://" not in proxy else proxy

    def path(self, option: str) -> Path | None:
        """Return the file or folder that an option such as `cert` names."""
        given = self.options.get(option)
        if given and not os.path.exists(os.path.expanduser(given)):
            raise InputError(
                f"pip's setting `{option}` names {given}, which does not exist. Fix it."
            )
        return Path(given).expanduser().absolute() if given else None

    def certificates(self) -> list[Path]:
        """List the files of the authorities that pip trusts, besides those of the system."""
        bundles = (os.environ.get(name) for name in ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"))
        places = filter(None, [self.path("cert"), *(Path(name) for name in bundles if name)])
        files = [file for place in places for file in (place, *sorted(place.glob("*")))]
        return [file for file in dict.fromkeys(files) if file.is_file()]

    def _places(self, option: str) -> list[str]:
        """List an option's addresses, but for local ones that do not exist, as pip does."""
        addresses = map(_address, self.options.get(option, "").split())
        return [each for each in addresses if not (path := local_path(each)) or path.exists()]


def system_certificates() -> list[Path]:
    """List the files in which the system keeps the authorities that it trusts."""
    paths = ssl.get_default_verify_paths()
    if paths.cafile:
        return [Path(paths.cafile)]
    return sorted(filter(Path.is_file, Path(paths.capath).glob("*.0"))) if paths.capath else []


def local_path(address: str) -> Path | None:
    """Return the file or folder behind a `file:` address."""
    return Path(unquote(urlsplit(address).path)) if address.startswith("file:") else None


def _address(given: str) -> str:
    return given if "://" in given else Path(given).expanduser().absolute().as_uri()


def _config_files() -> list[Path]:
    """List the files that pip reads, from the weakest to the strongest."""
    named = os.environ.get("PIP_CONFIG_FILE", "")
    if named == os.devnull:
        return []
    shared = (os.environ.get("XDG_CONFIG_DIRS") or "/etc/xdg").split(os.pathsep)
    files = [*(f"{folder}/pip/pip.conf" for folder in shared), "/etc/pip.conf"]
    if not os.path.exists(named):
        own = os.environ.get("XDG_CONFIG_HOME") or "~/.config"
        files += ["~/.pip/pip.conf", f"{own}/pip/pip.conf"]
    return [Path(os.path.expanduser(file)) for file in (*files, f"{sys.prefix}/pip.conf", named)]


def _sections(path: Path) -> configparser.RawConfigParser:
    parser = configparser.RawConfigParser()
    try:
        parser.read_string(read_text(path) if os.access(path, os.R_OK) else "", str(path))
    except configparser.Error as error:  # its message would quote a line, with any password
        raise InputError(
            f"{path} is no valid pip configuration ({type(error).__name__}). "
            "`pip config list` shows where it is wrong."
        ) from None
    return parser
