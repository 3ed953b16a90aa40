import pytest


@pytest.fixture(autouse=True)
def compiled_once(monkeypatch):
    """These tests start some sixty processes, and each would compile the package anew."""
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
