"""What a connection and a list of models tell before any set-up, and what they must let pass."""

import socket

import pytest

from fmlbench.llm.endpoint import find_endpoint
from fmlbench.llm.preflight import check_server

from model_server import KEY, ModelServer, Raw, error, scoring


def listing(*names, **fields):
    return Raw(200, {"data": [{"id": name, **fields} for name in names]})


@pytest.fixture
def closed_url():
    """The address of a port that the test holds, and at which nothing listens."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{held.getsockname()[1]}/v1"


@pytest.mark.parametrize(
    ("model", "models", "hint"),
    [
        ("qwen3-8", listing("qwen3-8b", "llama"), "Did you mean qwen3-8b"),
        ("anthropic/claude-sonet", listing("claude-sonnet"), "has no model 'claude-sonet'"),
        ("openai/old", listing("old", shutdown_date="2020-01-01"), "has retired"),
        ("anthropic/old", listing("old", lifecycle="retired"), "has retired"),
        ("openai/m", error(401, f"Incorrect key: {KEY}"), "Check OPENAI_API_KEY"),
        ("anthropic/m", Raw(401), "Check ANTHROPIC_API_KEY"),
        ("m", Raw(401), "write the model as openai/NAME"),
    ],
)
def test_a_list_of_models_stops_a_run_that_would_fail(
    model, models, hint, task, server, cli, tmp_path
):
    server.pages["/v1/models"] = models
    ran = cli("run", task, "aide", "--model", model, "--base-url", server.url)
    assert (ran.status, hint in ran.err, KEY in ran.err) == (2, True, False), ran.err
    assert all(path.startswith("/v1/models") for path in server.paths)
    assert not (tmp_path / "cache").exists()


def test_an_unusable_address_is_reported_before_any_set_up(
    task, server, closed_url, cli, tmp_path, monkeypatch
):
    def refusal(url):
        ran = cli("run", task, "aide", "--model", "m", "--base-url", url)
        assert ran.status == 2
        return ran.err

    server.pages["/v1/models"] = listing("m")
    assert "that the server is up" in refusal(closed_url)
    assert f"Give --base-url {server.url}" in refusal(server.url.removesuffix("/v1"))
    monkeypatch.setenv("ALL_PROXY", closed_url.replace("http", "socks4"))
    assert "socks5://" in refusal(server.url)
    assert not server.requests
    assert not (tmp_path / "cache").exists()


def test_a_sweep_is_checked_too_but_not_its_dry_run(task, server, cli, tmp_path):
    server.pages["/v1/models"] = listing("other")
    study = f'tasks = ["toy"]\nagents = ["aide"]\nmodels = ["m"]\nbase_url = "{server.url}"'
    (tmp_path / "study.toml").write_text(study)
    assert cli("sweep", "study.toml", "--dry-run", "--no-measure").status == 0
    assert not server.paths
    ran = cli("sweep", "study.toml")
    assert (ran.status, "has no model 'm'" in ran.err, server.requests) == (2, True, [])


def test_the_check_can_be_turned_off_for_a_list_that_is_wrong(task, server, cli, monkeypatch):
    server.pages["/v1/models"], server.script = listing("other"), [scoring(0.6)]
    arguments = ("run", task, "aide", *server.options, "--steps", 1)
    assert "set FMLBENCH_MODEL_CHECK=0" in cli(*arguments).err
    monkeypatch.setenv("FMLBENCH_MODEL_CHECK", "0")
    assert cli(*arguments).status == 0


@pytest.mark.parametrize(
    ("model", "models"),
    [
        *[("m", Raw(status)) for status in (0, 403, 404, 405, 429, 500, 501)],
        ("m", Raw(200, "<html>")),
        ("m", Raw(200, {"data": None})),
        ("m", listing()),
        ("openai/m", error(401, "Missing scopes: api.model.read")),
        ("qwen3", listing("qwen3:latest")),
        ("gemini/m", listing("models/m")),
        ("openrouter/maker/m:nitro", listing("maker/m")),
        ("maker/m", listing("maker/*")),
        ("any", listing("model.gguf", owned_by="llamacpp")),
        ("default", listing("maker/m", owned_by="sglang")),
        ("anthropic/m[1m]", listing("m")),
        ("anthropic/alias", listing("alias-20260101")),
        ("openai/m", listing("m", shutdown_date="2999-01-01")),
    ],
)
def test_a_server_that_may_work_passes(model, models):
    with ModelServer() as server:
        server.pages = {
            "/v1/models": models,
            "/v1/models/alias": Raw(200, {"id": "alias-20260101"}),
        }
        check_server(find_endpoint(model, server.url))
    assert server.paths[0].startswith("/v1/models")
    assert not server.requests
