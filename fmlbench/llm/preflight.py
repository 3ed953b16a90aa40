"""Asking a model's server what it will tell for free, before anything is set up."""

import fnmatch
import os
import re
from dataclasses import replace
from datetime import date
from typing import Any
from urllib.parse import quote, urlsplit

from fmlbench.errors import InputError, suggest
from fmlbench.llm.completion import CallFailed, dig, listed
from fmlbench.llm.endpoint import Endpoint, without_option
from fmlbench.llm.failures import explain
from fmlbench.llm.providers import PROVIDERS, Provider, open_provider
from fmlbench.terminal import one_line

SWITCH = "FMLBENCH_MODEL_CHECK"

_ANSWER_TO_ANY_NAME = ("llamacpp", "sglang")  # servers, as the `owned_by` of their models
_MAY_NOT_LIST = re.compile("scope|permission", re.IGNORECASE)  # said of a key that can still call


def check_server(endpoint: Endpoint) -> None:
    """Raise InputError if the server is absent, refuses the key or lacks the model.

    No completion is asked for. A server that has no list of models, or is busy, passes.
    """
    if os.environ.get(SWITCH) != "0" and (problem := _problem(endpoint)):
        raise InputError(f"{problem} To go on without this check, set {SWITCH}=0.")


def _problem(endpoint: Endpoint) -> str | None:
    provider = open_provider(endpoint)
    try:
        listing = provider.get("models")
    except CallFailed as failure:
        bad_key = failure.status == 401 and not _MAY_NOT_LIST.search(str(failure))
        if bad_key or not failure.connected:
            return explain(failure, endpoint)
        return _lacks_v1(endpoint) if failure.status == 404 else None
    if endpoint.provider and not PROVIDERS[endpoint.provider].lists_models:
        return None
    return _lacks_model(endpoint, provider, listing)


def _lacks_v1(endpoint: Endpoint) -> str | None:
    if not endpoint.url or urlsplit(endpoint.url).path.strip("/"):
        return None
    url = f"{endpoint.url.rstrip('/')}/v1"
    if listed(_or_nothing(open_provider(replace(endpoint, url=url)), "models"), "data"):
        return f"{endpoint.url} serves its models under /v1. Give --base-url {url}."
    return None


def _lacks_model(endpoint: Endpoint, provider: Provider, listing: Any) -> str | None:
    name, server = without_option(endpoint.name), endpoint.url or endpoint.provider
    models = [each for each in listed(listing, "data") if isinstance(each.get("id"), str)]
    if not models or any(each.get("owned_by") in _ANSWER_TO_ANY_NAME for each in models):
        return None
    model = next((each for each in models if _answers_to(each["id"], name)), None)
    if model is None:  # an alias is in no list, but can be looked up
        model = _or_nothing(provider, f"models/{quote(name, safe='')}")
    if _is_retired(model):
        return f"{server} has retired the model {name}. Choose a current one."
    if dig(model, "id") or dig(listing, "has_more"):
        return None
    names = [one_line(each["id"].removeprefix("models/"), 200) for each in models]
    return f"{server} has no model {name!r}. {suggest(name, names)}"


def _is_retired(model: Any) -> bool:
    """Tell whether Anthropic's or OpenAI's entry for a model says that calls to it now fail."""
    try:
        return date.fromisoformat(dig(model, "shutdown_date")[:10]) < date.today()
    except (TypeError, ValueError, KeyError):
        return bool(dig(model, "lifecycle") == "retired")


def _answers_to(served: str, name: str) -> bool:
    """Tell whether a listed name covers the given one."""
    served, name = served.lower(), name.lower()
    spellings = (
        name,
        f"models/{name}",  # Gemini
        f"{name}:latest",  # Ollama
    )
    # OpenRouter takes a way of routing, or a preset, after a name.
    routed = re.sub(r":(nitro|floor|online|exacto)$|@preset/.*", "", name)
    is_wildcard = "*" in served and fnmatch.fnmatchcase(name, served)  # as a proxy may list
    return served in spellings or routed in (served, "") or is_wildcard


def _or_nothing(provider: Provider, path: str) -> Any:
    try:
        return provider.get(path)
    except CallFailed:
        return None
