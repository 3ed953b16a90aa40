"""What the viewer refuses, and what it says to bad input."""

import html
import http.client
import os
import socket
from types import SimpleNamespace
from urllib.parse import urlencode, urlsplit

import psutil
import pytest
from studies import write_run

from browsing import viewer
from support import wait_until

SLOW = urlencode(
    {"q": "SELECT sum(hash(a.range, b.range)) FROM range(9000000) a, range(9000000) b"}
)


def send(address, method="GET", **headers):
    parts = urlsplit(address)
    connection = http.client.HTTPConnection(parts.netloc)
    connection.request(method, f"{parts.path}?{parts.query}", headers=headers)
    return connection


def get(address, method="GET", **headers):
    connection = send(address, method, **headers)
    reply = connection.getresponse()
    text = html.unescape(reply.read().decode())
    connection.close()
    return SimpleNamespace(status=reply.status, headers=reply.headers, text=text)


def test_it_needs_its_token_host_and_origin_and_only_reads(study):
    assert get(study.address, Origin=study.origin).status == 200
    assert get(study.address, Host="localhost:9").status == 200  # as through `ssh -L`
    for path in ("/", f"/runs/{study.real}", "/sql", "/sql/result.csv", "/viewer.js", "/other"):
        for query in ("", "token=", "token=0", "token=%C3%A9"):
            assert get(f"{study.origin}{path}?{query}").status == 403
    for host in ("example.invalid", "localhost.example.invalid", "127.0.0.1@example.invalid", ""):
        assert get(study.address, Host=host).status == 403
    for origin in ("http://example.invalid", "http://127.0.0.1:9", "null"):
        assert get(study.address, Origin=origin).status == 403
    assert {get(study.address, method).status for method in ("POST", "PUT", "DELETE")} == {405}

    policy = get(study.address).headers["Content-Security-Policy"]
    assert policy.startswith("default-src 'none'") and "unsafe" not in policy
    sockets = psutil.Process(study.pid).net_connections()
    assert {each.laddr.ip for each in sockets if each.status == "LISTEN"} == {"127.0.0.1"}


def test_the_console_neither_writes_nor_reads_files_nor_reaches_a_server(study, tmp_path, web):
    (secret := tmp_path / "secret.csv").write_text("a\nclassified\n")
    refusals = {
        f"COPY runs TO '{tmp_path}/copy.csv'": "Only one read-only query",
        f"FROM read_text('{secret}')": "reads only the store",
        f"FROM '{secret}'": "reads only the store",
        f"FROM read_csv('{web.url}/a.csv')": "reads only the store",
    }
    for statement, refusal in refusals.items():
        reply = get(study.at("/sql/result.csv", urlencode({"q": statement})))
        assert reply.status == 400 and refusal in reply.text and "classified" not in reply.text
    assert not (tmp_path / "copy.csv").exists() and web.requests == []


def test_a_long_result_is_cut_on_the_page_and_whole_in_a_download(study):
    query = urlencode({"q": "FROM range(2000)"})
    assert "The first 500 rows" in get(study.at("/sql", query)).text
    assert len(get(study.at("/sql/result.csv", query)).text.split()) == 2001


@pytest.mark.parametrize(
    ("path", "query", "message"),
    [
        ("/runs/nothing", "", "There is no run 'nothing'"),
        ("/runs/{run}/9", "", "has no step 9. Its last is 2."),
        ("/runs/{run}/-1", "", "has no step -1."),
        ("/runs/{run}/" + "9" * 5000, "", "Its last is 2."),
        ("/nowhere", "", "There is no page /nowhere."),
        ("/", "page=-3&sort=nonsense&task=none&self=1&path=2", "No run matches"),
        ("/leaderboard", "at=many", "must be a whole number"),
        ("/leaderboard", "by=cost&at=nan", "a number from 0 up"),
        ("/leaderboard", "at=" + "9" * 400, "a whole number from 0 up"),
        ("/leaderboard", "by=joules", "A budget is in step, cost, tokens, time"),
        ("/compare", "a={run}&b=nothing", "There is no run 'nothing'"),
        ("/sql/result.exe", "q=FROM+runs", "Unknown format 'exe'"),
    ],
    ids=lambda text: text[:30],
)
def test_a_wrong_address_gets_a_message(study, path, query, message):
    assert message in get(study.at(path, query).replace("{run}", study.stayer)).text


def test_a_statement_stops_when_nobody_waits_for_it(study):
    def statements():
        return {each for each in psutil.Process(study.pid).children() if each.num_threads() > 1}

    others = statements()
    connection = send(study.at("/sql", SLOW))
    [running] = wait_until(lambda: statements() - others)
    assert get(study.address).status == 200
    connection.close()
    wait_until(lambda: not running.is_running())


def test_an_export_is_shown_and_a_slow_statement_is_stopped(study, cli, tmp_path):
    export = tmp_path / "export"
    assert cli("export", export, "--no-transcripts", "--store", study.store).status == 0
    before = sorted(export.rglob("*"))
    with viewer(export, "--sql-limit", "1s") as server:
        assert "took longer than 1.0s" in get(server.at("/sql", SLOW)).text
        assert "has no transcripts" in get(server.at(f"/runs/{study.real}/1")).text
    assert sorted(export.rglob("*")) == before


def test_a_read_only_store_is_shown(store):
    run_id = write_run([0.5])
    if os.geteuid() == 0:  # root may write anywhere, but not into a cache that is a file
        (store / "cache").touch()
    before = sorted(store.rglob("*"))
    for path in [*before, store]:
        path.chmod(0o555)
    with viewer(store) as server:
        assert "0.5000" in get(server.at(f"/runs/{run_id}")).text
        assert "0.500" in get(server.at("/leaderboard")).text
    assert sorted(store.rglob("*")) == before


def test_a_port_in_use_is_named(cli):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        ran = cli("view", "--no-open", "--port", port)
    assert (ran.status, ran.out) == (2, "")
    assert f"port {port}: address already in use. Choose another with --port" in ran.err
