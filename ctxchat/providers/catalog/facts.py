"""Finds out what a model can do: from the settings, else its server, else litellm's table."""

import asyncio
from collections.abc import Callable

from msgspec.structs import replace

from ctxchat.core.error import ModelError
from ctxchat.core.model import SMALLEST_WINDOW, Model, ModelSpec, Prices, SchemaUse, WindowSource
from ctxchat.providers.catalog import probe
from ctxchat.providers.catalog.endpoint import OLLAMA, Endpoint, resolve, silence
from ctxchat.providers.catalog.load import load_model
from ctxchat.providers.catalog.table import Facts, embedding_rate, look_up, real_name, whole_number
from ctxchat.providers.local import embedded
from ctxchat.providers.rules import Rules, rules_for

GUESSED_WINDOW = 8192
_CLAUDE_RATIOS, _HOUR_WRITE = Prices(1, 5, 0.1, 1.25), 2  # to the price of input
_SERIAL_PORTS = (":11434", ":1234", ":8080")  # Ollama, LM Studio, llama.cpp


async def describe(spec: ModelSpec, load: Callable[[str], None] | None = None) -> Model:
    """Only with `load` may a server be made to load the model. It is given words for the wait, and "" after it."""
    if embedded.is_embedded(spec.id):
        return await asyncio.to_thread(_embedded, spec)
    endpoint = await asyncio.to_thread(resolve, spec)
    setting = _window_setting(spec, endpoint)
    served = await asyncio.to_thread(probe.ask, endpoint, window_known=bool(setting))
    # A router tells nothing of a model that it has not loaded, but Ollama keeps back only the window.
    if load and served.idle_on and not (setting and served.idle_on == "ollama"):
        load(f"Loading {endpoint.name}")
        try:
            served = await load_model(endpoint, served, silence(spec, endpoint))
        finally:
            load("")
    return await asyncio.to_thread(_describe, spec, endpoint, setting, served)


def listed_facts(spec: ModelSpec, endpoint: Endpoint) -> Facts:
    if endpoint.provider == OLLAMA:  # the table has the trained length, never the one that is loaded
        return Facts()
    if base := spec.params.get("base_model"):
        return look_up("", str(base)) or look_up(endpoint.provider, str(base).rpartition("/")[2]) or Facts()
    name = endpoint.name.removeprefix("responses/")
    # A gateway usually passes on a hosted model under its own name.
    return look_up(endpoint.provider, name) or (None if endpoint.hosted else look_up("", name)) or Facts()


def rules_of(spec: ModelSpec, endpoint: Endpoint) -> Rules:
    if endpoint.provider == OLLAMA:  # a model there has whatever name its owner gave it
        return rules_for(OLLAMA)
    names = (endpoint.model, str(spec.params.get("base_model", "")))
    known = (real_name(form) for name in names for form in (name, name.rpartition("/")[2]))
    return rules_for(endpoint.provider, " ".join(known))


def _window_setting(spec: ModelSpec, endpoint: Endpoint) -> int | None:
    if spec.window or endpoint.provider != OLLAMA:
        return spec.window
    options = spec.params.get("extra_body", {}).get("options", {})
    return whole_number((options | spec.params).get("num_ctx"))


def _describe(spec: ModelSpec, endpoint: Endpoint, setting: int | None, served: Facts) -> Model:
    listed = Facts() if served.at_most else listed_facts(spec, endpoint)
    window, source = _window(setting, served, listed)
    rules = rules_of(spec, endpoint)
    cap = served.output_cap or listed.output_cap
    return Model(
        spec,
        max(window, SMALLEST_WINDOW),
        source,
        output_cap=cap if cap and cap < window else None,
        tools=_able(spec.tools, served.tools, listed.tools),
        vision=_able(served.vision, listed.vision),
        prices=_prices(spec, served.prices or listed.prices, rules),
        cache_seconds=_cache_seconds(spec, endpoint, rules),
        reasons=served.reasons or listed.reasons,
        most_tools=rules.most_tools or None,
        one_call=served.one_call,
        system_role=served.system_role,
        served_window=setting or served.window,
        local=endpoint.local,
        serial=rules.serial or _seems_serial(endpoint, served) if spec.parallel is None else not spec.parallel,
        claude=rules.claude,
        binds=rules.binds,
        compacts=listed.compacts and rules.compacts,
        schema=_schema_use(endpoint, listed, rules),
    )


def _schema_use(endpoint: Endpoint, listed: Facts, rules: Rules) -> SchemaUse:
    """The user's own server is tried, since most take a schema and one that refuses it is asked again without."""
    if rules.claude:
        able = listed.native_schema and endpoint.provider == "anthropic"
    else:
        able = listed.takes_schema or not endpoint.hosted
    return "never" if not able else "with_tools" if rules.schema_with_tools else "without_tools"


def _embedded(spec: ModelSpec) -> Model:
    embedded.weights_of(spec.id)
    if reason := embedded.obstacle():
        raise ModelError("settings", reason)
    window = min(spec.window or embedded.WINDOW, embedded.LONGEST_WINDOW)
    source: WindowSource = "setting" if window == spec.window else "server"
    return Model(spec, window, source, tools=False, vision=False, prices=Prices(0, 0, 0, 0), local=True, serial=True)


def _window(setting: int | None, served: Facts, listed: Facts) -> tuple[int, WindowSource]:
    if setting:
        return setting, "setting"
    if served.window:
        return served.window, "server"
    if listed.window:
        return listed.window, "table"
    return min(served.at_most or GUESSED_WINDOW, GUESSED_WINDOW), "guess"


def _able(*answers: bool | None) -> bool:
    """The first answer there is. With none we try, and the server says if it cannot."""
    return next((bool(answer) for answer in answers if answer is not None), True)


def _seems_serial(endpoint: Endpoint, served: Facts) -> bool:
    # A server that does not answer yet, as while it starts, is known by its usual port.
    usual = not served.window and endpoint.root.endswith(_SERIAL_PORTS)
    return served.serial or (endpoint.local and usual)


def embedding_price(spec: ModelSpec) -> Prices | None:
    """A server on this machine costs nothing, unless the user says otherwise."""
    endpoint = resolve(spec)
    rate = embedding_rate(endpoint.provider, endpoint.name) if spec.input_price is None else spec.input_price / 1e6
    rate = 0 if endpoint.local and spec.input_price is None else rate
    return None if rate is None else Prices(rate, 0, rate, rate)


def _cache_seconds(spec: ModelSpec, endpoint: Endpoint, rules: Rules) -> int | None:
    if spec.cache_ttl:
        return 3600 if spec.cache_ttl == "1h" else 300
    own_server = endpoint.local and not rules.claude and not spec.input_price
    return None if own_server else 60 * (rules.cache_minutes or 5)


def _prices(spec: ModelSpec, known: Prices | None, rules: Rules) -> Prices | None:
    if spec.input_price is None and spec.output_price is None:
        return known and _with_cache_prices(known, spec, rules)
    if known is None and (spec.input_price is None or spec.output_price is None):
        return None
    prices = replace(known or (_CLAUDE_RATIOS if rules.claude else Prices(1, 1, 1, 1)), tier=None, above=None)
    if spec.input_price is not None:
        fresh = spec.input_price / 1e6
        read, write = (rate / prices.input if prices.input else 1 for rate in (prices.cache_read, prices.cache_write))
        prices = replace(prices, input=fresh, cache_read=fresh * read, cache_write=fresh * write)
    if spec.output_price is not None:
        prices = replace(prices, output=spec.output_price / 1e6)
    return _with_cache_prices(prices, spec, rules)


def _with_cache_prices(prices: Prices, spec: ModelSpec, rules: Rules) -> Prices:
    write = prices.input * _HOUR_WRITE if rules.claude and spec.cache_ttl == "1h" else prices.cache_write
    return replace(
        prices,
        cache_read=prices.cache_read if spec.cache_read_price is None else spec.cache_read_price / 1e6,
        cache_write=write if spec.cache_write_price is None else spec.cache_write_price / 1e6,
        above=prices.above and _with_cache_prices(prices.above, spec, rules),
    )
