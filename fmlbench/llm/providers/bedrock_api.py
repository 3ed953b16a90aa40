"""Amazon Bedrock: Claude through Anthropic's SDK, and the other models through OpenAI's."""

import os

import anthropic
import boto3
import openai
from botocore.exceptions import BotoCoreError
from openai.providers import bedrock

from fmlbench.errors import InputError
from fmlbench.llm.endpoint import Endpoint
from fmlbench.llm.providers import PROVIDERS, Provider
from fmlbench.llm.providers.anthropic_api import AnthropicProvider
from fmlbench.llm.providers.openai_api import OpenAIProvider
from fmlbench.llm.providers.transport import NO_KEY


def connect(endpoint: Endpoint) -> Provider:
    # Without a key the SDKs search the machine for a login, which the user must have asked for.
    key = endpoint.key or (None if PROVIDERS["bedrock"].has_login else NO_KEY)
    region = _region()
    if "anthropic." in endpoint.name or endpoint.name.startswith("arn:"):
        claude = anthropic.AnthropicBedrock(
            api_key=key, aws_region=region, base_url=endpoint.url, max_retries=0
        )
        return AnthropicProvider(endpoint, claude)
    try:
        cloud = bedrock(region=region, base_url=endpoint.url or openai.not_given, api_key=key)
        return OpenAIProvider(endpoint, openai.OpenAI(provider=cloud, max_retries=0))
    except openai.OpenAIError as error:
        raise InputError(f"Bedrock cannot be used: {error}") from None


def _region() -> str:
    """Return the region from the environment, or else from the AWS profile."""
    try:
        region: str | None = os.environ.get("AWS_REGION") or boto3.Session().region_name
    except BotoCoreError as error:
        raise InputError(f"Bedrock cannot be used: {error}. Check AWS_PROFILE.") from None
    if not region:
        raise InputError("A Bedrock model needs a region. Set AWS_REGION, as in us-east-1.")
    return region
