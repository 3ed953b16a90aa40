"""What each row of PROVIDERS must keep to."""

import pytest

from fmlbench.keys import known_secrets
from fmlbench.llm.providers import PROVIDERS


@pytest.mark.parametrize("prefix", PROVIDERS)
def test_a_providers_key_is_hidden_in_logs_and_goes_to_its_own_server(prefix, monkeypatch):
    info = PROVIDERS[prefix]
    assert info.key_variables
    for variable in info.key_variables:
        monkeypatch.setenv(variable, "a-key-that-is-long-enough")
        assert f"[key from ${variable}]" in known_secrets()
    # Without an address, the key would go to whoever made the SDK.
    assert info.url or info.form.startswith(f"{prefix}_")
