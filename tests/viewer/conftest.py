"""A browser, and one viewer over a study that no test changes."""

from types import SimpleNamespace

import pytest
from viewer.study import write_the_study

from browsing import CHROMIUM, chromium, viewer, watched_page


@pytest.fixture(scope="module")  # no other module could start Playwright while it is open
def browser():
    if not CHROMIUM:
        pytest.skip("needs chromium on the PATH")
    with chromium() as opened:
        yield opened


@pytest.fixture
def new_page(browser):
    """Opens pages that must end without a console error, or a request to a second server."""
    pages = []

    def open_one():
        pages.append(watched_page(browser, viewport={"width": 1280, "height": 800}))
        pages[-1].set_default_timeout(60_000)
        return pages[-1]

    yield open_one
    for opened in pages:
        opened.context.close()
    for opened in pages:
        assert opened.faults == []
        servers = {address.split("/")[2] for address in opened.requests_made}
        assert len(servers) == 1 and servers.pop().startswith("127.0.0.1:")


@pytest.fixture
def page(new_page):
    return new_page()


@pytest.fixture(scope="session")
def study(tmp_path_factory):
    """The viewer's `at`, `origin` and `address`, with the `store` and the ids of some runs."""
    folder = tmp_path_factory.mktemp("study")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FMLBENCH_STORE", str(store := folder / "store"))
        patch.setenv("FMLBENCH_CACHE", str(folder / "cache"))
        patch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
        runs = write_the_study(folder)
        logs = {log: log.read_bytes() for log in store.glob("runs/*")}
        with viewer(store, "--sql-limit", "5m") as server:
            patch.undo()
            yield SimpleNamespace(**vars(server), **runs, store=store)
    assert {log: log.read_bytes() for log in store.glob("runs/*")} == logs
