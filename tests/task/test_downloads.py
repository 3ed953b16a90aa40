"""Downloads that break, against a server on loopback that misbehaves as it is told."""

import hashlib
import random

import pytest

from fmlbench import FmlbenchError
from fmlbench.task import transfer
from fmlbench.task.cache_entries import cache_entries
from fmlbench.task.loading import load_task
from fmlbench.task.prepared import prepare_task

from support import start, wait_until, write_files, write_task

CONTENT = random.Random(0).randbytes(100_000)


@pytest.fixture
def flaky(web, monkeypatch):
    """Each request takes the next of `plan`: a status, or where to break off. Then all is well."""

    class Handler(web.RequestHandlerClass.func):
        def do_GET(self):
            if self.path != "/big":
                return super().do_GET()
            asked = int(self.headers.get("Range", "bytes=0-")[6:-1])
            web.starts.append(asked)
            step = web.plan.pop(0) if web.plan else {}
            if "status" in step:
                return self.send_error(step["status"])
            first = 0 if step.get("no_ranges") else asked
            self.send_response(206 if first else 200)
            if first:
                self.send_header("Content-Range", f"bytes {first}-99999/100000")
            self.send_header("Content-Length", str(len(CONTENT) - first))
            self.end_headers()
            self.wfile.write(step.get("content", CONTENT)[first : step.get("until")])
            if step.get("hang"):
                self.rfile.read()

    web.RequestHandlerClass = lambda *request: Handler(*request, directory=web.folder)
    web.plan, web.starts = [], []
    monkeypatch.setattr(transfer, "_PAUSES", (0, 0))
    return web


@pytest.fixture
def declare(tmp_path, flaky):
    def write(*paths):
        urls = [flaky.url + path for path in paths or ["/big"]]
        sha256 = hashlib.sha256(CONTENT).hexdigest()
        table = f'[[data]]\nname = "big"\nurl = {urls}\nsha256 = "{sha256}"'
        return write_task(tmp_path / "toy", extra=table)

    return write


def fetched(task):
    ready = prepare_task(load_task(task), "small")
    assert (ready.data / "big").read_bytes() == CONTENT
    assert not [entry for entry in cache_entries() if not entry.is_complete]
    return ready


@pytest.mark.parametrize(
    ("plan", "starts"),
    [
        ([{"until": 90_000}], [0, 90_000]),
        ([{"until": n * 10_000} for n in range(1, 7)], [n * 10_000 for n in range(7)]),
        ([{"status": 503}, {"status": 429}], [0, 0, 0]),
        ([{"until": 90_000}, {"no_ranges": True}], [0, 90_000]),
        ([{"until": 90_000, "content": bytes(100_000)}], [0, 90_000, 0]),
    ],
    ids=["one break", "many breaks", "a busy server", "no ranges", "a wrong first part"],
)
def test_a_broken_download_goes_on(flaky, declare, plan, starts):
    flaky.plan = plan
    fetched(declare())
    assert flaky.starts == starts


def test_a_download_that_was_given_up_goes_on_the_next_time(flaky, declare):
    flaky.plan = [{"until": 90_000}, *[{"status": 503}] * 2]
    with pytest.raises(FmlbenchError, match="HTTP 503"):
        fetched(declare())
    fetched(declare())
    assert flaky.starts == [0, *[90_000] * 3]


def test_a_download_that_was_killed_goes_on_the_next_time(flaky, declare, tmp_path):
    flaky.plan = [{"until": 90_000, "hang": True}]
    with start("task", "setup", declare()) as process:
        parts = "cache/partial-downloads/*/*"
        wait_until(lambda: any(path.stat().st_size > 80_000 for path in tmp_path.glob(parts)))
        process.kill()
    fetched(declare())
    assert flaky.starts[1] > 80_000


def test_addresses_are_tried_in_turn_and_further_ones_keep_the_version(flaky, declare):
    write_files(flaky.folder, {"pointer": "version https://git-lfs.github.com/spec/v1\n"})
    with pytest.raises(FmlbenchError, match=r"/gone: HTTP 404.*/pointer .* a Git LFS pointer"):
        fetched(declare("/gone", "/pointer"))
    with_more = fetched(declare("/gone", "/pointer", "/big"))
    assert str(fetched(declare("/gone")).version) == str(with_more.version)
