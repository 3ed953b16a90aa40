import http.server
import json
import os
import signal
import sys
import threading
from collections import defaultdict
from dataclasses import dataclass
from functools import partial

import pytest
from hypothesis import HealthCheck, settings

from fmlbench.cli import main
from fmlbench.terminal import warn

from support import EMBEDDER, ROOT, write_task

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

USER_CACHE = os.environ.get("FMLBENCH_CACHE", "")


def pytest_configure(config):
    config.addinivalue_line(
        "markers", "real_agents: needs the real Claude Code and Codex, in $FMLBENCH_REAL_AGENTS"
    )


def pytest_collection_modifyitems(config, items):
    """Deselects the tests of the real agents, unless these have been installed for them."""
    if not os.environ.get("FMLBENCH_REAL_AGENTS"):
        left_out = [item for item in items if item.get_closest_marker("real_agents")]
        items[:] = [item for item in items if item not in left_out]
        config.hook.pytest_deselected(items=left_out)


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport():
    report = yield
    # A logged name that is not UTF-8 could not be sent from one of xdist's workers.
    report.sections = [(n, text.encode(errors="replace").decode()) for n, text in report.sections]
    return failed_if_skipped_in_ci(report)


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_make_collect_report():
    return failed_if_skipped_in_ci((yield))


def failed_if_skipped_in_ci(report):
    """CI has every program and folder that the tests need, so a skip there is a failure."""
    if os.environ.get("CI") and report.skipped and not hasattr(report, "wasxfail"):
        path, line, reason = report.longrepr
        report.outcome = "failed"
        report.longrepr = f"CI allows no skip. {reason} ({path}, line {line})"
    return report


class Cases:
    """Counts how often a property's examples are of the kinds that its assertions are about."""

    def __init__(self):
        self._seen = defaultdict(list)

    def __call__(self, **kinds):
        for kind, present in kinds.items():
            self._seen[kind].append(bool(present))

    def check(self):
        assert self._seen, "no example was counted"
        for kind, seen in self._seen.items():
            assert sum(seen) >= len(seen) / 10, f"{kind}: only {sum(seen)} of {len(seen)} examples"


@pytest.fixture
def cases():
    """For a property: call `cases(kind=condition)` in every example, before any early return.

    The test fails unless each condition held in at least a tenth of the examples.
    """
    return Cases()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    result = yield
    if isinstance(counted := item.funcargs.get("cases"), Cases):
        counted.check()
    return result


@pytest.fixture(autouse=True)
def store(tmp_path, monkeypatch):
    """Each test has a store, a cache and a working folder of its own."""
    for name in ("FMLBENCH_MIRROR", "FMLBENCH_EMBEDDER", "FMLBENCH_CPU_SCALE"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("FMLBENCH_STORE", str(tmp_path / "store"))
    monkeypatch.setenv("FMLBENCH_CACHE", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)
    warn.cache_clear()
    return tmp_path / "store"


@pytest.fixture(autouse=True)
def compiled_once(monkeypatch):
    """The tests start hundreds of processes, and each would compile the package anew."""
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)


@pytest.fixture(autouse=True)
def no_endless_wait():
    signal.signal(signal.SIGALRM, lambda *_: pytest.fail("still waiting after ten minutes"))
    signal.alarm(600)
    yield
    signal.alarm(0)


@pytest.fixture
def user_cache(monkeypatch):
    """The ordinary cache, for the tests that need a real task's environment."""
    monkeypatch.setenv("FMLBENCH_CACHE", USER_CACHE)


@pytest.fixture
def shared():
    """The folder of outside data and reference results, beside the checkout."""
    folder = ROOT.parent / "shared"
    if not folder.is_dir():
        pytest.skip(f"needs {folder}")
    return folder


@pytest.fixture
def task(tmp_path):
    return write_task(tmp_path / "toy")


@dataclass
class Ran:
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)


@pytest.fixture
def cli(capfd, monkeypatch):
    """Runs the command line in this process. Any traceback fails the test."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["fmlbench", *map(str, arguments)])
        capfd.readouterr()
        with pytest.raises(SystemExit) as ended:
            main()
        return Ran(int(ended.value.code or 0), *capfd.readouterr())

    return run


@pytest.fixture
def web(tmp_path):
    """A web server on loopback: `web.folder` is served at `web.url`."""

    class Handler(http.server.SimpleHTTPRequestHandler):
        def log_request(self, *_):
            server.requests.append(self.path)

        def log_error(self, *_):
            pass

    folder = tmp_path / "www"
    folder.mkdir()
    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=folder))
    server.folder, server.url, server.requests = (
        folder,
        f"http://127.0.0.1:{server.server_port}",
        [],
    )
    threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()


@pytest.fixture
def tiny_embedder(tmp_path):
    """The same architecture at a size that embeds many runs in a moment."""
    import torch
    from transformers import AutoTokenizer, RobertaConfig, RobertaModel

    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 2}
    config = RobertaConfig(
        num_hidden_layers=1, max_position_embeddings=514, initializer_range=1.0, **sizes
    )
    RobertaModel(config).save_pretrained(tmp_path / "tiny")
    AutoTokenizer.from_pretrained(EMBEDDER).save_pretrained(tmp_path / "tiny")
    return str(tmp_path / "tiny")
