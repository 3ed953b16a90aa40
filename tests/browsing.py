"""Headless Chromium, for the tests and benchmarks of the report and the viewer."""

import shutil
import signal
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from support import start

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=["--disable-quic"])
        yield browser
        browser.close()


def watched_page(browser, **options):
    """A new page, whose `faults` and `requests_made` collect what should not happen."""
    page = browser.new_page(**options)
    page.faults, page.requests_made = [], []
    page.on("console", lambda message: page.faults.append(message.text))
    page.on("pageerror", lambda error: page.faults.append(str(error)))
    page.on("dialog", lambda dialog: (page.faults.append(dialog.message), dialog.dismiss()))
    page.on("request", lambda request: page.requests_made.append(request.url))
    return page


@contextmanager
def browser_page(**options):
    with chromium() as browser:
        yield watched_page(browser, **options)


@contextmanager
def viewer(store, *options):
    """Yields the process of `fmlbench view`, with `at(path, query)` for its addresses."""
    process = start("view", "--no-open", "--store", store, *options)
    try:
        process.address = process.stdout.readline().strip()
        assert process.address, process.stderr.read()
        process.origin, token = process.address.split("/?")
        process.at = lambda path, query="": f"{process.origin}{path}?{query}&{token}"
        yield process
    finally:
        process.send_signal(signal.SIGINT)
        more, process.errors = process.communicate()
    assert (process.returncode, more) == (0, "") and "Traceback" not in process.errors, (
        process.errors
    )
