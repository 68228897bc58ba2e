"""Asks a model's own server what it knows. Everything here blocks, and a failure is just no answer."""

import json
import re
import ssl
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from ctxchat.core.message import Json
from ctxchat.core.model import Prices
from ctxchat.providers.catalog.endpoint import OLLAMA, Endpoint
from ctxchat.providers.catalog.table import Facts, read_row, whole_number
from ctxchat.providers.rules import rules_for

TIMEOUT = 2.0  # seconds of silence
_LONGEST_WAIT = 10.0  # seconds for a page that keeps coming
_MOST_REDIRECTS = 4
OPENROUTER = "https://openrouter.ai/api/v1"
SERVERS_DEFAULT = 4096  # the smallest window with which Ollama and LM Studio load a model unless told
_LARGEST_PAGE = 20_000_000
_NO_ANSWER = (OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError)

Probe = Callable[[Endpoint], Facts | None]


class _Refused(OSError):
    """Holds the status."""


def ask(endpoint: Endpoint) -> Facts:
    """Nothing says which program serves a compatible address, so every kind is asked at once."""
    probes = _probes(endpoint)
    with ThreadPoolExecutor(len(probes) or 1) as pool:
        answers = [facts for facts in pool.map(lambda probe: _attempt(probe, endpoint), probes) if facts]
    return next((facts for facts in answers if facts.window or facts.at_most), answers[0] if answers else Facts())


def served_names(endpoint: Endpoint) -> list[str]:
    label = "name" if endpoint.provider == OLLAMA else "id"
    try:
        return [str(model[label]) for model in _listing(endpoint)] if _probes(endpoint) else []
    except _NO_ANSWER:
        return []


def page(url: str) -> Any:
    """Asked for without a key. None where there is no JSON."""
    try:
        return _get(Endpoint("", "", url), url)
    except _NO_ANSWER:
        return None


def listing_status(endpoint: Endpoint) -> int | None:
    """The status with which the server answers a request for its models, or None if nothing answers."""
    try:
        _listing(endpoint)
    except _Refused as refusal:
        return int(refusal.args[0])
    except OSError:
        return None
    except _NO_ANSWER:
        pass  # an answer, though in another form
    return 200


def _probes(endpoint: Endpoint) -> list[Probe]:
    if endpoint.provider == "openrouter":
        return [_listed]
    if endpoint.hosted or rules_for(endpoint.provider).no_pages:
        return []
    if endpoint.provider == OLLAMA:
        return [_ollama]
    if endpoint.provider == "litellm_proxy":
        return [_proxy, _listed]
    return [_ollama, _llama_cpp, _lm_studio, _proxy, _listed]


def _attempt(probe: Probe, endpoint: Endpoint) -> Facts | None:
    try:
        return probe(endpoint)
    except _NO_ANSWER:
        return None


def _ollama(endpoint: Endpoint) -> Facts:
    names = (endpoint.name, f"{endpoint.name}:latest")
    running = _get(endpoint, f"{_root(endpoint)}/api/ps")["models"] or ()
    loaded = next((whole_number(model.get("context_length")) for model in running if model["name"] in names), None)
    try:
        shown = _get(endpoint, f"{_root(endpoint)}/api/show", {"model": endpoint.name})
    except _NO_ANSWER:
        shown = {}
    sizes = shown.get("model_info") or {}
    trained = whole_number(sizes.get(f"{sizes.get('general.architecture')}.context_length"))
    setting = re.search(r"^num_ctx\s+(\d+)", shown.get("parameters") or "", re.MULTILINE)
    window = loaded or (min(int(setting[1]), trained or int(setting[1])) if setting else None)
    # Only Ollama's own protocol lets us choose the window; on /v1 we get whatever it loads.
    at_most = trained if endpoint.provider == OLLAMA else min(trained or SERVERS_DEFAULT, SERVERS_DEFAULT)
    can = shown.get("capabilities")
    tools, vision = ("tools" in can, "vision" in can) if can else (None, None)
    return Facts(window, at_most, tools=tools, vision=vision, serial=True, reasons="thinking" in (can or ()))


def _llama_cpp(endpoint: Endpoint) -> Facts:
    props = _get(endpoint, f"{_root(endpoint)}/props")
    window = whole_number(props["default_generation_settings"].get("n_ctx"))
    return Facts(window, vision=props.get("modalities", {}).get("vision"), serial=props.get("total_slots", 1) == 1)


def _lm_studio(endpoint: Endpoint) -> Facts | None:
    for model in _get(endpoint, f"{_root(endpoint)}/api/v0/models")["data"]:
        if model["id"] == endpoint.name:
            at_most = min(whole_number(model["max_context_length"]) or SERVERS_DEFAULT, SERVERS_DEFAULT)
            window = whole_number(model.get("loaded_context_length"))
            return Facts(window, at_most, vision=model.get("type") == "vlm", serial=True)
    return None


def _proxy(endpoint: Endpoint) -> Facts | None:
    """Several deployments may share a name, and a request must fit any of them."""
    listed = _get(endpoint, f"{_root(endpoint)}/model/info")["data"]
    rows = [read_row(model["model_info"]) for model in listed if model["model_name"] == endpoint.name]
    return min(rows, key=lambda facts: facts.window or float("inf"), default=None)


def _listed(endpoint: Endpoint) -> Facts | None:
    model = next((model for model in _listing(endpoint) if model["id"] == endpoint.name), None)
    if model is None:
        return None
    fields = ("max_model_len", "context_length", "context_window", "max_context_length", "max_input_tokens")
    takes, reads = model.get("supported_parameters"), (model.get("architecture") or {}).get("input_modalities")
    return Facts(
        window=next(filter(None, (whole_number(model.get(field)) for field in fields)), None),
        output_cap=whole_number((model.get("top_provider") or {}).get("max_completion_tokens")),
        tools="tools" in takes if takes else None,
        vision="image" in reads if reads else None,
        reasons="reasoning" in (takes or ()),
        prices=_listed_prices(model.get("pricing") or {}),
    )


def _listed_prices(pricing: Json) -> Prices | None:
    """OpenRouter's form: dollars per token as strings, negative where they vary."""
    try:
        fresh, output = float(pricing["prompt"]), float(pricing["completion"])
        read, write = (float(pricing.get(f"input_cache_{use}") or fresh) for use in ("read", "write"))
    except _NO_ANSWER:
        return None
    return Prices(fresh, output, read, write) if fresh >= 0 and output >= 0 else None


def _listing(endpoint: Endpoint) -> list[Json]:
    if endpoint.provider == OLLAMA:
        return list(_get(endpoint, f"{_root(endpoint)}/api/tags")["models"])
    base = f"{_root(endpoint)}/v1" if endpoint.provider == "anthropic" else endpoint.address or OPENROUTER
    return list(_get(endpoint, f"{base}/models")["data"])


def _root(endpoint: Endpoint) -> str:
    return (endpoint.address or "").removesuffix("/v1")


def _get(endpoint: Endpoint, url: str, body: Json | None = None) -> Any:
    import httpx  # takes over 0.1 s, which a start with a hosted model never pays

    key = {"Authorization": f"Bearer {endpoint.key}"} if endpoint.key else {}
    deadline, data = time.monotonic() + _LONGEST_WAIT, bytearray()
    try:
        for _ in range(_MOST_REDIRECTS + 1):
            # Loading the certificates takes far longer than a local server takes to answer.
            trust = ssl.create_default_context() if url.startswith("https") else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
            client = httpx.Client(verify=trust, trust_env=not endpoint.local, timeout=TIMEOUT)
            with client, client.stream("POST" if body else "GET", url, json=body, headers=key) as response:
                if response.next_request:
                    url, key = str(response.next_request.url), {}
                    continue
                if not response.is_success:
                    break
                for piece in response.iter_bytes():
                    data += piece
                    if len(data) > _LARGEST_PAGE or time.monotonic() > deadline:
                        raise ValueError("the page does not end")
                return json.loads(data)
    except (httpx.HTTPError, httpx.InvalidURL, ImportError) as error:  # a SOCKS proxy needs another package
        raise OSError(error) from error
    raise _Refused(response.status_code)
