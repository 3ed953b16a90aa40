"""Machines that misbehave: locks that fail, power cuts, full disks, rights, Ctrl-C, odd input."""

import errno
import fcntl
import os
import platform
import resource
import signal
import subprocess
import sys
import threading
import time
import traceback
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np
import psutil
import pytest
from studies import chained, write_run

import fmlbench
from fmlbench.agents.proposer import apply_reply
from fmlbench.agents.proposer.forms import BadEdit
from fmlbench.errors import FmlbenchError
from fmlbench.events import RunEnded, RunStarted, ValueRecorded
from fmlbench.store import writers
from fmlbench.store.journal import Journal
from fmlbench.store.layout import Store
from fmlbench.store.merge import add_log
from fmlbench.store.secret import store_secret
from fmlbench.store.vector_parts import add_vectors

from support import FMLBENCH, column, start, wait_until

STARTED = RunStarted(task="t", agent="a", metric="m", goal="max")
STATUS = "SELECT status FROM runs"


def sealed_run(run_id):
    add_log(Store.open(), chained(run_id, [STARTED, RunEnded(status="finished")]))


def keys():
    return column("SELECT key FROM log WHERE key IS NOT NULL ORDER BY seq")


@pytest.fixture
def idle_locks(monkeypatch):
    monkeypatch.setattr(fcntl, "flock", lambda *_: None)


def test_the_workers_of_a_killed_agent_do_not_keep_its_run_alive():
    script = """if True:
        import os, sys
        from fmlbench.events import RunStarted
        from fmlbench.store.journal import Journal
        from fmlbench.store.layout import Store
        journal = Journal(Store.open())
        journal.append(RunStarted(task="t", agent="a", metric="m", goal="max"))
        if os.fork() == 0:
            print(journal.run_id, flush=True)
        sys.stdin.read()
    """
    piped = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", script], **piped) as agent:
        run_id = agent.stdout.readline().strip()
        [worker] = psutil.Process(agent.pid).children()
        assert column(STATUS) == ["running"]
        agent.kill()
        agent.wait()
        assert (column(STATUS), worker.is_running()) == (["interrupted"], True)
        Journal(Store.open(), run_id).close()


def test_a_run_on_another_node_is_live_until_its_heartbeat_stops(idle_locks, monkeypatch, store):
    monkeypatch.setattr(writers, "_SECONDS_BETWEEN_BEATS", 0.05)
    with closing(Journal(Store.open())) as journal:
        with monkeypatch.context() as node:
            node.setattr(platform, "node", lambda: "node7")
            journal.append(STARTED)
        [heartbeat] = store.glob("runs/.*.writer")
        os.utime(heartbeat, (0, 0))
        wait_until(lambda: heartbeat.stat().st_mtime)
        assert column(STATUS) == ["running"]
        with pytest.raises(FmlbenchError, match="still running on node7"):
            Journal(Store.open(), journal.run_id)
    assert not heartbeat.exists()

    heartbeat.write_text("node7")  # as a kill leaves it
    os.utime(heartbeat, (0, time.time() - writers.DEAD_AFTER_SECONDS))
    assert column(STATUS) == ["interrupted"]
    Journal(Store.open(), journal.run_id).close()


@pytest.mark.parametrize("winner", ["first", "second"])
def test_of_two_writers_one_is_stopped_and_the_journal_stays_whole(idle_locks, cli, winner):
    with closing(Journal(Store.open())) as first:
        first.append(STARTED)
        with closing(Journal(Store.open(), first.run_id)) as second:
            wins, loses = (first, second) if winner == "first" else (second, first)
            wins.append(ValueRecorded(key="kept"))
            for _ in range(2):
                with pytest.raises(FmlbenchError, match="by another process"):
                    loses.append(ValueRecorded(key="lost" * 100))
            wins.append(ValueRecorded(key="kept too"))
    assert (keys(), cli("verify").status) == (["kept", "kept too"], 0)


@pytest.mark.parametrize("number", [errno.ENOLCK, errno.ENOSYS])
def test_a_store_without_locks_is_read_and_not_written(monkeypatch, store, cli, number):
    def refuse(*_):
        raise OSError(number, os.strerror(number))

    write_run([0.5], status="failed")
    store.rename("lockless")
    monkeypatch.setattr(fcntl, "flock", refuse)
    assert column(STATUS, store="lockless") == ["failed"]
    ran = cli("resume", "latest", "--store", "lockless")
    assert (ran.status, "has no file locks" in ran.err) == (1, True)


def test_everything_is_on_disk_before_it_is_named_and_its_name_after(monkeypatch, tmp_path):
    """A power cut keeps only the contents, and the names in a folder, that were last synced."""
    synced, real_sync, real_replace = {}, os.fsync, os.replace

    def state(path):
        if path.is_dir():
            return {each.name: each.stat().st_ino for each in path.iterdir()}
        return path.read_bytes()

    def fsync(descriptor):
        synced[os.fstat(descriptor).st_ino] = state(Path(f"/proc/self/fd/{descriptor}"))
        real_sync(descriptor)

    def replace(draft, target):
        assert synced[os.stat(draft).st_ino] == state(Path(draft))
        real_replace(draft, target)

    def survives(path):
        named = path == tmp_path or (
            synced[path.parent.stat().st_ino][path.name] == path.stat().st_ino
            and survives(path.parent)
        )
        return named and (path.is_dir() or synced[path.stat().st_ino] == state(path))

    monkeypatch.setattr(os, "fsync", fsync)
    monkeypatch.setattr(os, "replace", replace)
    store = Store.open(tmp_path / "new/store")
    run_id = None
    for event in (STARTED, RunEnded(status="finished")):
        with closing(Journal(store, run_id)) as journal:
            journal.append(event)
            run_id = journal.run_id
            assert survives(store.journal(run_id))
            assert survives(store.folder / "fmlbench-format")
    with closing(Journal(store, run_id)) as journal:
        journal.seal()
    store_secret(store)
    assert survives(store.sealed(run_id))
    assert survives(store.secret_file)
    add_vectors(store, "model", ["hash"], np.ones((1, 2), np.float32))
    assert column(STATUS, store=store.folder) == ["finished"]


def test_a_secret_that_a_power_cut_blanked_is_made_again():
    (store := Store.open()).migrate()
    store.secret_file.write_bytes(bytes(33))
    assert store_secret(store, "a" * 32) == store_secret(store) == "a" * 32


@pytest.mark.parametrize("blank", [b"\0" * 4096, b'{"run_id": "' + b"\0" * 4096 + b'"}\n{"run'])
def test_a_journal_that_ends_in_zeros_goes_on(cli, blank):
    run_id = write_run([0.5], status="failed")
    with Store.open().journal(run_id).open("ab") as file:
        file.write(blank)
    with closing(Journal(Store.open(), run_id)) as journal:
        journal.append(ValueRecorded(key="later"))
    assert (keys(), cli("verify").status) == (["later"], 0)


def test_what_a_colleague_keeps_private_is_named_and_left_out(store, tmp_path):
    for run_id in ("mine", "theirs"):
        sealed_run(run_id)
    journal = store / f"runs/{write_run([0.5], status='failed')}.jsonl"
    store_secret(Store.open())
    add_vectors(Store.open(), "model", ["hash"], np.ones((1, 2), np.float32))
    [vectors] = store.glob("cache/embeddings/*/*.parquet")
    assert len(column(STATUS)) == 3
    private = [journal, store / "runs/theirs.parquet", vectors]
    for file in [*private, store / "fmlbench-secret", *store.glob("cache/log/*")]:
        file.chmod(0)

    def as_a_colleague(*arguments):
        plain = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"]
        command = [*(plain if os.getuid() == 0 else []), *FMLBENCH, *arguments]
        return subprocess.run(command, capture_output=True, text=True)

    ran = as_a_colleague("sql", "SELECT run_id FROM runs", "--format", "csv")
    assert ran.stdout.split() == ["run_id", "mine"], ran.stderr
    assert [file for file in private if f"{file} cannot be read" not in ran.stderr] == []
    assert vectors.exists()
    ran = as_a_colleague("import", "fmlbench", store, "--store", "copy")
    assert ran.stdout == "1 added, 0 extended, 0 unchanged, 2 skipped\n", ran.stderr


@contextmanager
def files_of_at_most(size):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.mark.parametrize(
    "command",
    [["sql", "FROM range(9999)"], ["query", "leaderboard", "--show-sql"], ["query"]],
)
def test_a_full_disk_leaves_the_old_output(cli, tmp_path, command):
    (old := tmp_path / "old.csv").write_text("a week of work")
    with files_of_at_most(1500):
        ran = cli(*command, "--output", old)
    assert (ran.status, f"'{old}'" in ran.err) == (1, True)
    assert (old.read_text(), list(tmp_path.glob(".*"))) == ("a week of work", [])


def test_output_goes_through_a_link_or_to_a_device_and_keeps_its_mode(cli, tmp_path):
    (real := tmp_path / "real.csv").touch(mode=0o600)
    Path("link.csv").symlink_to(real)
    for output in ("link.csv", "/dev/null"):
        assert cli("sql", "SELECT 1 AS n", "--output", output).status == 0
    assert (real.read_text(), real.stat().st_mode & 0o777) == ("n\n1\n", 0o600)
    assert Path("/dev/null").is_char_device()


def test_ctrl_c_ends_a_statement_that_duckdb_cannot_interrupt():
    os.mkfifo("endless.csv")
    with start("sql", "FROM read_csv('endless.csv')") as process, open("endless.csv", "w"):
        process.send_signal(signal.SIGINT)
        assert (process.wait(60), "Traceback" in process.stderr.read()) == (130, False)


def test_ctrl_c_in_an_export_leaves_no_draft():
    script = """if True:
        import sys
        from fmlbench.cli import main
        from fmlbench.store import export
        write, slow = export._write_table, "SELECT sum(hash(range)) FROM range(10000000000000)"
        export._write_table = lambda db, query, file: write(db, slow, file)
        sys.argv[1:] = ["export", "out"]
        main()
    """
    sealed_run("one")
    with subprocess.Popen([sys.executable, "-c", script], stderr=subprocess.PIPE) as process:
        try:
            wait_until(lambda: list(Path("out").glob(".*")))
            process.send_signal(signal.SIGINT)
            assert (process.wait(60), process.stderr.read().strip()) == (130, b"")
        finally:
            process.kill()
    assert list(Path("out").iterdir()) == []


def test_ctrl_c_reaches_a_notebook_as_an_interrupt():
    Path("slow.sql").write_text("SELECT sum(hash(range)) FROM range(10000000000000)")
    main = threading.main_thread().ident

    def is_fetching():
        stack = traceback.walk_stack(sys._current_frames()[main])
        return any(frame.f_code.co_name == "to_arrow_table" for frame, _ in stack)

    def press():
        wait_until(is_fetching)
        time.sleep(0.3)
        signal.pthread_kill(main, signal.SIGINT)

    threading.Thread(target=press, daemon=True).start()
    with pytest.raises(KeyboardInterrupt):
        fmlbench.query("slow.sql")


@pytest.mark.parametrize(
    "statement",
    [
        "SELECT " + "1 + " * 900 + "1",
        "SELECT " + "(" * 20_000 + "1" + ")" * 20_000,
        "FROM (" * 400 + "SELECT 1" + ")" * 400,
        "SELECT " + "abs(" * 400 + "1" + ")" * 400,
        "SELECT " + "[" * 150 + "1" + "]" * 150,
        " UNION ALL ".join(["SELECT 1"] * 900),
    ],
    ids=["sum", "brackets", "subqueries", "calls", "lists", "unions"],
)
def test_deeply_nested_sql_is_answered_or_refused(cli, statement):
    ran = cli("sql", statement, "--format", "json")
    assert ran.status == 0 or (ran.status == 2 and "Error:" in ran.err)


DEEP = ["1 + " * 1500 + "f()", "-" * 900 + "f()", "f" + ".a()" * 700, "(" * 300 + ")" * 300]


@pytest.mark.parametrize("deep", DEEP, ids=["sum", "signs", "chain", "brackets"])
def test_deeply_nested_python_is_edited_and_measured(deep):
    old = f"@d({deep})\ndef f():\n    raise E({deep})\n\nx = 1\n"
    new = old.replace("x = 1", f"x = {deep}")
    reply = f"model.py\n```python\n{new}```\n"
    assert apply_reply(reply, {"model.py": old, "other.py": ""}) == {"model.py": new}
    with pytest.raises(BadEdit, match="no path"):
        apply_reply(f"```python\n{deep}\n```\n\n{reply}", {"model.py": old, "other.py": ""})
    write_run([0.5], code=[old, new])
    assert fmlbench.query("step_changes").num_rows == 1


def test_a_name_that_is_not_utf_8_gets_a_message_or_works(cli, store):
    odd = os.fsdecode(b"r\xe9sultats")
    sealed_run("one")
    cli("export", "out")
    Path("out").rename(odd)
    for command in (["runs", "--store", odd], ["export", odd], ["import", "fmlbench", odd]):
        ran = cli(*command)
        assert (ran.status, "is not UTF-8" in ran.err) == (2, True)
    assert cli("runs", "--output", f"{odd}.csv").status == 0
    (store / f"runs/{odd}.parquet").touch()
    ran = cli("runs", "--format", "json")
    assert (len(ran.json), "is not named after a run" in ran.err) == (1, True)
    for option in ("--task", "--run", "--task-version", "--draw"):
        assert cli("runs", option, odd).status == 2
    assert cli("query", "compare", "--against", odd).status == 2
