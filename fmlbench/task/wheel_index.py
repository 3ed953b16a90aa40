"""Looks a wheel up where pip would: in its indexes and in its folders and pages of links."""

import html
import re
from urllib.parse import unquote, urljoin, urlsplit

from fmlbench.task.pip_settings import PipSettings, local_path
from fmlbench.task.transfer import Unreachable, http_client
from fmlbench.text import decode_output


def wheel_prefix(release: str) -> str:
    """Return how the names of the wheels begin, for a release that is given as name==version."""
    name, version = release.split("==")
    return f"{re.sub(r'[-_.]+', '_', name).lower()}-{version}-"


def wheel_address(release: str, sha256: str = "") -> str:
    """Return the address of a wheel of `release`, preferring the one with this checksum."""
    pip = PipSettings.read()
    project = re.sub(r"[-_.]+", "-", release.split("==")[0]).lower()
    indexes = [] if pip.no_index else [pip.index, *pip.extra_indexes]
    wheels, failures = [], []
    for page in [*(f"{index.rstrip('/')}/{project}/" for index in indexes), *pip.find_links]:
        try:
            wheels += [link for link in _links(page) if _is_wheel_of(release, link)]
        except Unreachable as failure:
            failures.append(str(failure))
        if found := next((address for address in wheels if sha256 in address), None):
            return found
    if not wheels:
        raise Unreachable(next(iter(failures), f"the package index has no wheel of {release}"))
    return wheels[0]


def _is_wheel_of(release: str, address: str) -> bool:
    file_name = unquote(urlsplit(address).path).rpartition("/")[2].lower()
    return file_name.startswith(wheel_prefix(release)) and file_name.endswith(".whl")


def _links(page: str) -> list[str]:
    """List the addresses on a page, or those of the files in a folder."""
    if path := local_path(page):
        if (path / "index.html").is_file():
            path /= "index.html"
        if not path.is_file():
            return [file.as_uri() for file in sorted(path.glob("*.whl"))]
        page, text = path.as_uri(), decode_output(path.read_bytes())
    else:
        text = _download_page(page)
    return [urljoin(page, html.unescape(link)) for link in re.findall(r'href="([^"]+)"', text)]


def _download_page(page: str) -> str:
    import httpx2

    try:
        with http_client(page, for_packages=True) as client:
            reply = client.get(page, headers={"Accept": "text/html"})
    except (httpx2.HTTPError, httpx2.InvalidURL) as error:
        raise Unreachable(str(error) or type(error).__name__) from None
    if reply.status_code != 200:
        raise Unreachable(f"the package index answered HTTP {reply.status_code}")
    return reply.text
