"""Google's Vertex AI: Claude through Anthropic's SDK, and the other models through OpenAI's."""

import os
import re
from dataclasses import replace

import anthropic
import openai
from openai.providers import vertex

from fmlbench.errors import InputError
from fmlbench.llm.endpoint import Endpoint
from fmlbench.llm.providers import PROVIDERS, Provider
from fmlbench.llm.providers.anthropic_api import AnthropicProvider
from fmlbench.llm.providers.openai_api import OpenAIProvider
from fmlbench.llm.providers.transport import NO_KEY


def connect(endpoint: Endpoint) -> Provider:
    # Without a token the SDKs search the machine for a login, which the user must have asked for.
    token = endpoint.key or (None if PROVIDERS["vertex"].has_login else NO_KEY)
    project = _setting("GOOGLE_CLOUD_PROJECT", "ANTHROPIC_VERTEX_PROJECT_ID")
    location = _setting("GOOGLE_CLOUD_LOCATION", "CLOUD_ML_REGION") or "global"
    if not project:
        raise InputError("A Vertex model needs a project. Set GOOGLE_CLOUD_PROJECT to its id.")
    claude = anthropic.AnthropicVertex(
        project_id=project,
        region=location,
        access_token=token,
        base_url=endpoint.url,
        max_retries=0,
    )
    if endpoint.name.startswith("claude"):
        return AnthropicProvider(endpoint, claude)
    root = str(claude.base_url).rstrip("/")  # only this SDK knows the host of every location
    cloud = vertex(
        base_url=f"{root}/projects/{project}/locations/{location}/endpoints/openapi",
        token_provider=(lambda: token) if token else None,
    )
    name = endpoint.name if "/" in endpoint.name else f"google/{endpoint.name}"
    return OpenAIProvider(
        replace(endpoint, name=name), openai.OpenAI(provider=cloud, max_retries=0)
    )


def _setting(*variables: str) -> str | None:
    """Return the value of the first of these that is set. It becomes part of an address."""
    for variable in variables:
        if value := os.environ.get(variable, "").strip():
            if not re.fullmatch(r"\w[\w.:-]*", value):
                raise InputError(f"{variable} holds {value!r}, which is no id. Set it again.")
            return value
    return None
