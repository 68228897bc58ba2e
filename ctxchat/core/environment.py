"""Keeps the keys for models from the programs that ctxchat starts."""

import os
import re
from collections.abc import Collection

_MODEL_KEY = re.compile(r"_API_(?:KEY|TOKEN)$|_AUTH_TOKEN$|^AWS_(?:SECRET_|SESSION_|BEARER_)")
# litellm also signs in with these, whose names follow no pattern.
_OTHER_SECRETS = frozenset(
    """
    AIMLAPI_KEY AZURE_AD_TOKEN AZURE_CERTIFICATE_PASSWORD AZURE_CLIENT_SECRET AZURE_OPENAI_AD_TOKEN AZURE_PASSWORD
    COMETAPI_KEY DATABRICKS_CLIENT_SECRET DATAFORSEO_PASSWORD FIREWORKS_AI_TOKEN GIGACHAT_ACCESS_TOKEN
    GIGACHAT_CREDENTIALS HF_TOKEN JINA_AI_TOKEN SCW_SECRET_KEY VERCEL_OIDC_TOKEN VERTEXAI_CREDENTIALS VERTEX_CREDENTIALS
    VOYAGE_AI_TOKEN WATSONX_APIKEY WATSONX_TOKEN WATSONX_ZENAPIKEY
    """.split()  # noqa: SIM905
)


def without_keys(named: Collection[str]) -> dict[str, str]:
    """Return the environment without the keys for models. `named` are the variables that settings read keys from."""
    secrets = _OTHER_SECRETS.union(named)
    return {name: value for name, value in os.environ.items() if name not in secrets and not _MODEL_KEY.search(name)}
