"""Fetches one address over HTTP: it tries again after a break, and goes on where that was."""

import re
import shutil
import ssl
import time
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from fmlbench.errors import InputError
from fmlbench.task.pip_settings import PipSettings, local_path, system_certificates
from fmlbench.terminal import note, progress

if TYPE_CHECKING:
    import httpx2

_TIMEOUT_SECONDS = 120
_PAUSES = (0.5, 2, 5)  # in seconds, after each try in a row that got no further
_PASSING_STATUSES = {408, 429, 500, 502, 503, 504}


class Unreachable(Exception):
    """A download failed. The message is a clause that says why."""


class _Broken(Unreachable):
    """A download failed in a way that may pass."""


def http_client(address: str, *, for_packages: bool = False) -> "httpx2.Client":
    """Make a client that trusts what pip trusts. For packages, it takes pip's proxy too."""
    import httpx2

    pip, parts = PipSettings.read(), urlsplit(address)
    verify: ssl.SSLContext | bool
    if {parts.hostname, parts.netloc.rpartition("@")[2]} & set(pip.trusted_hosts):
        verify = False
    else:
        verify = _tls(pip, for_packages)
    return httpx2.Client(
        verify=verify,
        proxy=pip.proxy if for_packages else None,
        follow_redirects=True,
        timeout=_TIMEOUT_SECONDS,
    )


def _tls(pip: PipSettings, for_packages: bool) -> ssl.SSLContext:
    import httpx2

    context: ssl.SSLContext = httpx2.create_ssl_context()
    try:
        for file in set(pip.certificates()) - set(system_certificates()):
            context.load_verify_locations(file)
        if for_packages and (file_of_client := pip.path("client-cert")):
            context.load_cert_chain(file_of_client)
    except ssl.SSLError as error:
        raise InputError(
            f"A certificate that pip's settings or REQUESTS_CA_BUNDLE name is no PEM file: {error}"
        ) from None
    return context


def without_login(address: str) -> str:
    """Return an address as it may be shown."""
    return re.sub(r"//[^/]*@", "//", address)


def complete_file(address: str, file: Path, label: str, *, for_packages: bool = False) -> bool:
    """Add to `file` what it lacks of the content at `address`, and tell whether it had a part.

    The caller checks the whole, since the content may have changed in between.
    """
    import httpx2

    if path := local_path(address):
        shutil.copyfile(path, file)
        return False
    pauses, furthest = list(_PAUSES), file.stat().st_size
    while True:
        try:
            with http_client(address, for_packages=for_packages) as client:
                _fetch_rest(client, address, file, label)
            return furthest > 0
        except (_Broken, httpx2.HTTPError, httpx2.InvalidURL, ValueError) as error:
            why = str(error) or type(error).__name__
            if file.stat().st_size > furthest:
                pauses, furthest = list(_PAUSES), file.stat().st_size
            if not (pauses and _may_pass(error, begun=furthest > 0)):
                raise Unreachable(why) from None
        note(f"The download of {label} broke off ({why}). Trying again.")
        time.sleep(pauses.pop(0))


def _may_pass(error: Exception, begun: bool) -> bool:
    """Tell whether to try again. A host that has never answered is more likely out of reach."""
    import httpx2

    if isinstance(error, httpx2.ConnectError | httpx2.ConnectTimeout | httpx2.ProxyError):
        return begun
    return isinstance(error, _Broken | httpx2.TransportError)


def _fetch_rest(client: "httpx2.Client", address: str, file: Path, label: str) -> None:
    had = file.stat().st_size
    headers = {"Accept-Encoding": "identity"} | ({"Range": f"bytes={had}-"} if had else {})
    with client.stream("GET", address, headers=headers) as reply:
        status = f"HTTP {reply.status_code} {reply.reason_phrase}"
        if had and reply.status_code == 416:  # there is no more
            return
        if reply.status_code in _PASSING_STATUSES:
            raise _Broken(status)
        if reply.status_code not in (200, 206):
            raise Unreachable(status)
        # A server may send all of it, or another range than was asked for.
        sent = re.fullmatch(r"bytes (\d+)-\d+/(\d+|\*)", reply.headers.get("Content-Range", ""))
        start = int(sent[1]) if sent else 0
        size = start + int(reply.headers.get("Content-Length", 0))
        if sent and sent[2].isdecimal():
            size = int(sent[2])
        with file.open("r+b") as opened, progress(f"Downloading {label}", size) as advance:
            opened.truncate(start)
            advance(opened.seek(start))
            for chunk in reply.iter_raw():
                advance(opened.write(chunk))
    if file.stat().st_size < size:
        raise _Broken("the server sent only a part")
