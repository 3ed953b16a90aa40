"""Azure OpenAI, whose v1 API is called with OpenAI's ordinary client."""

import openai

from fmlbench.llm.endpoint import Endpoint
from fmlbench.llm.providers import Provider
from fmlbench.llm.providers.openai_api import OpenAIProvider, own_headers_only
from fmlbench.llm.providers.transport import NO_KEY


def connect(endpoint: Endpoint) -> Provider:
    key = endpoint.key or NO_KEY
    headers = own_headers_only(endpoint) | {"api-key": key}
    client = openai.OpenAI(
        api_key=key, base_url=endpoint.url, default_headers=headers, max_retries=0
    )
    return OpenAIProvider(endpoint, client)
