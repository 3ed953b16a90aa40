import os
import socket

import pytest

from fmlbench.llm import client

from model_server import KEY, KEY_VARIABLES, ModelServer, shell_task

_OF_PROVIDERS = ("OPENAI_", "ANTHROPIC_", "AZURE_", "AWS_", "GOOGLE_", "CLOUD_ML_")


@pytest.fixture(autouse=True)
def made_up_keys_and_no_waiting(monkeypatch):
    for name in list(os.environ):
        if name.startswith(_OF_PROVIDERS) or name.upper().endswith("_PROXY"):
            monkeypatch.delenv(name)
    for name in KEY_VARIABLES:
        monkeypatch.setenv(name, KEY)
    monkeypatch.setattr(client, "BACK_OFF", lambda state: 0)


@pytest.fixture(autouse=True)
def only_loopback(monkeypatch):
    """Fails a test before it looks up any other host, which the SDKs do ahead of connecting."""
    look_up = socket.getaddrinfo

    def only_ours(host, *rest, **options):
        if host != "127.0.0.1":
            pytest.fail(f"{host} is not the test's own server")
        return look_up(host, *rest, **options)

    monkeypatch.setattr(socket, "getaddrinfo", only_ours)


@pytest.fixture
def task(tmp_path):
    return shell_task(tmp_path / "toy")


@pytest.fixture
def server():
    with ModelServer() as server:
        yield server
