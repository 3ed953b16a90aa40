"""Azure, Bedrock and Vertex through their SDKs, on loopback and with made-up credentials."""

import pytest

from model_server import KEY, ModelServer, Say
from support import rows

BEDROCK_CLAUDE = "global.anthropic.claude-sonnet-4-6-v1:0"
IN_VERTEX = "/v1/projects/a-project/locations/global"
AWS_TOKEN = {"AWS_REGION": "us-east-1", "AWS_BEARER_TOKEN_BEDROCK": KEY}
AWS_KEYS = {"AWS_REGION": "us-east-1", "AWS_ACCESS_KEY_ID": "MADEUP", "AWS_SECRET_ACCESS_KEY": KEY}
GOOGLE = {"GOOGLE_CLOUD_PROJECT": "a-project", "GOOGLE_OAUTH_ACCESS_TOKEN": KEY}
BEARER, SIGNED = f"Bearer {KEY}", "AWS4-HMAC-SHA256 Credential=MADEUP/"
BEDROCK_PATH = f"/v1/model/{BEDROCK_CLAUDE}/invoke-with-response-stream"
VERTEX_PATH = f"{IN_VERTEX}/publishers/anthropic/models/claude-sonnet-4-6:streamRawPredict"
AGENT = """
def search(lab):
    reply = lab.ask("Hi", [{"function": {"name": "look"}}], max_tokens=99)
    lab.step({}, idea=reply.tool_calls[0]["function"]["arguments"])
"""


@pytest.fixture(autouse=True)
def no_login_of_this_machine(monkeypatch, tmp_path):
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("NO_GCE_CHECK", "true")
    for name in (
        "AWS_CONFIG_FILE",
        "AWS_SHARED_CREDENTIALS_FILE",
        "BOTO_CONFIG",
        "CLOUDSDK_CONFIG",
    ):
        monkeypatch.setenv(name, str(tmp_path / "absent"))
    (tmp_path / "mine.py").write_text(AGENT)


@pytest.fixture
def run(task, cli, monkeypatch):
    def run(model, environment, *options):
        for name, value in environment.items():
            monkeypatch.setenv(name, value)
        return cli("run", task, "mine.py", "--model", model, "--steps", 1, *options)

    return run


@pytest.mark.parametrize(
    ("model", "environment", "path", "login"),
    [
        (f"bedrock/{BEDROCK_CLAUDE}", AWS_TOKEN, BEDROCK_PATH, BEARER),
        (f"bedrock/{BEDROCK_CLAUDE}", AWS_KEYS, BEDROCK_PATH, SIGNED),
        ("bedrock/openai.gpt-5.4", AWS_KEYS, "/v1/chat/completions", SIGNED),
        ("vertex/claude-sonnet-4-6", GOOGLE, VERTEX_PATH, BEARER),
        (
            "vertex/gemini-3.8-flash",
            GOOGLE,
            f"{IN_VERTEX}/endpoints/openapi/chat/completions",
            BEARER,
        ),
    ],
    ids=["bedrock token", "bedrock keys", "bedrock gpt", "vertex claude", "vertex gemini"],
)
def test_a_clouds_call_is_signed_counted_and_priced(model, environment, path, login, run):
    with ModelServer("anthropic" if "claude" in model else "openai") as server:
        server.post_path, server.script = path, [Say("", calls=[("look", {"at": 1})])]
        ran = run(model, environment, "--base-url", server.url)
    assert ran.status == 0, (ran.err, server.paths)
    (headers,) = server.headers
    assert headers["authorization"].startswith(login)
    counts = ", ".join(server.count)
    assert rows(f"SELECT {counts}, cost_usd > 0 AS priced, idea FROM llm_calls, steps") == [
        {**server.count, "priced": True, "idea": '{"at": 1}'}
    ]


def test_azure_is_called_at_its_resource_with_the_renamed_cap(run, server):
    server.post_path, server.script = "/openai/v1/chat/completions", [Say(calls=[("look", {})])]
    environment = {
        "AZURE_OPENAI_ENDPOINT": server.url.removesuffix("v1"),
        "AZURE_OPENAI_API_KEY": "the-key-of-the-resource",
    }
    assert run("azure/gpt-5.4", environment).status == 0
    (request,), (headers,) = server.requests, server.headers
    assert (request["model"], request["max_completion_tokens"]) == ("gpt-5.4", 99)
    assert headers["api-key"] == "the-key-of-the-resource"
    assert KEY not in str(headers)
    assert rows("SELECT cost_usd > 0 AS priced FROM llm_calls") == [{"priced": True}]


@pytest.mark.parametrize(
    ("model", "environment", "hint"),
    [
        ("azure/m", {}, "Set AZURE_OPENAI_API_KEY"),
        ("azure/m", {"AZURE_OPENAI_API_KEY": KEY}, "Set AZURE_OPENAI_ENDPOINT"),
        ("bedrock/m", {}, "AWS_BEARER_TOKEN_BEDROCK or AWS_ACCESS_KEY_ID or AWS_PROFILE"),
        ("bedrock/m", {"AWS_BEARER_TOKEN_BEDROCK": KEY}, "Set AWS_REGION"),
        ("bedrock/m", {"AWS_PROFILE": "misspelt"}, "Check AWS_PROFILE"),
        ("vertex/m", {}, "GOOGLE_OAUTH_ACCESS_TOKEN or GOOGLE_APPLICATION_CREDENTIALS"),
        ("vertex/m", {"GOOGLE_OAUTH_ACCESS_TOKEN": KEY}, "Set GOOGLE_CLOUD_PROJECT"),
        ("vertex/m", GOOGLE | {"GOOGLE_CLOUD_LOCATION": "a/b"}, "GOOGLE_CLOUD_LOCATION holds"),
    ],
)
def test_a_missing_setting_is_named_before_any_set_up(model, environment, hint, run, tmp_path):
    ran = run(model, environment)
    assert (ran.status, hint in ran.err) == (2, True), ran.err
    assert not (tmp_path / "cache").exists()


@pytest.mark.parametrize(
    ("model", "login", "hint"),
    [
        (f"bedrock/{BEDROCK_CLAUDE}", {"AWS_ACCESS_KEY_ID": "MADEUP"}, "AWS_SECRET_ACCESS_KEY"),
        ("bedrock/openai.gpt-5.4", {"AWS_ACCESS_KEY_ID": "MADEUP"}, "AWS_ACCESS_KEY_ID"),
        ("vertex/claude-sonnet-4-6", {"GOOGLE_APPLICATION_CREDENTIALS": "absent"}, "CREDENTIALS"),
        ("vertex/gemini-3.8-flash", {"GOOGLE_APPLICATION_CREDENTIALS": "absent"}, "CREDENTIALS"),
    ],
)
def test_half_a_login_is_reported_before_any_request(model, login, hint, run, server):
    # A region of its own, since the SDK keeps the login that it found for each.
    place = {"AWS_REGION": "eu-west-1", "GOOGLE_CLOUD_PROJECT": "a-project"}
    ran = run(model, place | login, "--base-url", server.url)
    assert (ran.status, hint in ran.err, server.paths) == (2, True, []), ran.err
