"""Looks for what the user could talk to: keys, and servers on this machine. Everything here blocks."""

import os
from concurrent.futures import ThreadPoolExecutor
from datetime import date
from functools import cache
from typing import NamedTuple
from urllib.parse import urlsplit

from ctxchat.core.model import ModelSpec
from ctxchat.providers.catalog import keys, probe, table
from ctxchat.providers.catalog.endpoint import OLLAMA, PROVIDERS, resolve
from ctxchat.providers.catalog.table import Facts

VARIABLE = "CTXCHAT_LOCAL_SERVERS"
_OTHER_USUAL = ("http://127.0.0.1:8080", "http://127.0.0.1:1234")  # llama.cpp, LM Studio


class Hosted(NamedTuple):
    title: str
    liked: tuple[str, ...]  # mid-priced and good with tools; the first that the table still lists is offered


HOSTED = {
    "anthropic": Hosted("Anthropic", ("claude-sonnet-latest", "claude-sonnet-4-6")),
    "openai": Hosted("OpenAI", ("gpt-sol-latest", "gpt-5.5", "gpt-4o")),
    "gemini": Hosted("Gemini", ("gemini-flash-latest",)),
    "openrouter": Hosted("OpenRouter", ("deepseek/deepseek-v4-pro",)),
    "deepseek": Hosted("DeepSeek", ("deepseek-pro-latest", "deepseek-chat")),
    "groq": Hosted("Groq", ("qwen/qwen3.8-27b",)),
    "mistral": Hosted("Mistral", ("mistral-large-latest",)),
    "xai": Hosted("xAI", ("grok-latest",)),
}


class Server(NamedTuple):
    kind: str
    address: str  # for api_base
    models: tuple[str, ...]  # as litellm names them


class Listed(NamedTuple):
    name: str
    provider: str
    facts: Facts


def keys_at_hand() -> dict[str, str]:
    """For each provider that has a key, its variable."""
    stored = keys.places()
    found = {}
    for name, provider in PROVIDERS.items():
        in_environment = [each for each in provider.keys if os.environ.get(each, "").strip()]
        if variables := in_environment or [each for each in provider.keys if each in stored]:
            found[name] = variables[0]
    return found


def usual_model(provider: str) -> str:
    liked = [f"{provider}/{name}" for name in HOSTED[provider].liked]
    current = {each.name: each for each in listed_models() if each.provider == provider}
    able = [name for name, each in current.items() if each.facts.tools]
    return next((name for name in liked if name in current), able[-1] if able else liked[0])


@cache
def listed_models() -> tuple[Listed, ...]:
    """The table's chat models that have not been retired, each under a name that says its provider."""
    today, found = date.today().isoformat(), {}
    for key, row in table.chat_rows():
        if str(row.get("deprecation_date") or "9") <= today or key.startswith("ft:"):
            continue
        facts = table.read_row(row)
        provider = next((each for each in ("bedrock", "vertex_ai") if facts.provider.startswith(each)), facts.provider)
        if provider and not provider.startswith("ollama") and facts.window:
            name = key if key.startswith((f"{provider}/", f"{facts.provider}/")) else f"{provider}/{key}"
            found[name] = Listed(name, provider, facts)
    return tuple(found.values())


def addresses() -> list[str]:
    given = os.environ.get(VARIABLE)
    if given is None:
        ollama = resolve(ModelSpec(f"{OLLAMA}/any"))
        return [*([ollama.address] if ollama.address else []), *_OTHER_USUAL]
    named = [each for each in given.replace(",", " ").split() if each.lower() != "none"]
    return [each if "://" in each else f"http://{each}" for each in named]


def local_servers() -> list[Server]:
    places = list(dict.fromkeys(addresses()))
    with ThreadPoolExecutor(len(places) or 1) as pool:
        return [server for server in pool.map(server_at, places) if server]


def server_at(address: str) -> Server | None:
    """No key goes with these questions."""
    root = address.rstrip("/").removesuffix("/v1")
    try:
        bases = [address] if urlsplit(address).path.endswith("/v1") else [f"{root}/v1", root]
    except ValueError:
        return None
    with ThreadPoolExecutor(5) as pool:
        tags = pool.submit(_names, f"{root}/api/tags", "models", "name")
        studio = pool.submit(_names, f"{root}/api/v0/models", "data", "id")
        props = pool.submit(_names, f"{root}/props", "default_generation_settings", "")
        listings = {base: pool.submit(_names, f"{base}/models", "data", "id") for base in bases}
    # llama.cpp imitates Ollama's listing, but not its chat.
    if props.result() is None and (names := tags.result()) is not None:
        return Server("Ollama", root, tuple(f"{OLLAMA}/{name}" for name in names))
    kind = "llama.cpp" if props.result() is not None else "Server" if studio.result() is None else "LM Studio"
    for base, listing in listings.items():
        if (names := listing.result()) is not None:
            return Server(kind, base, tuple(f"openai/{name}" for name in names))
    return None


def _names(url: str, field: str, label: str) -> list[str] | None:
    """The chat models that a page lists. Without a label it is only asked whether it has the field."""
    try:
        items = probe.page(url)[field]
        names = [str(item[label]) for item in items or ()] if label else []
    except (LookupError, TypeError):
        return None
    return list(filter(_is_for_chat, names))


def served_beside(spec: ModelSpec) -> list[Listed]:
    """All that this model's server lists, if it is the user's own. The model's key goes with the question."""
    endpoint = resolve(spec)
    served = {} if endpoint.hosted else probe.served_models(endpoint)
    provider = endpoint.provider
    return [Listed(f"{provider}/{name}", provider, facts) for name, facts in served.items() if _is_for_chat(name)]


def _is_for_chat(name: str) -> bool:
    return name.isprintable() and "embed" not in name.lower()
