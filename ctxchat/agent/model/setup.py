"""Finds the models that a user can choose from, for the set-up screen, the picker and a run without a model."""

import asyncio
import os
import re
from contextlib import suppress
from dataclasses import dataclass

from msgspec import Struct

from ctxchat.agent.model.chatgpt_plan import plan_models
from ctxchat.config.models import address
from ctxchat.config.settings import Settings
from ctxchat.core.error import ChatError
from ctxchat.core.model import ModelSpec, Prices
from ctxchat.core.text import one_line
from ctxchat.providers.catalog import discovery, keys, probe
from ctxchat.providers.catalog.discovery import HOSTED, Server
from ctxchat.providers.catalog.endpoint import PROVIDERS, server_key_name
from ctxchat.providers.catalog.table import Facts, look_up
from ctxchat.providers.local import embedded
from ctxchat.signin import chatgpt
from ctxchat.signin.chatgpt.records import is_signed_in

FREE = Prices(0, 0, 0, 0)
PLAN = chatgpt.NAME  # what a failure wants in place of a key, if the plan's sign-in has ended


@dataclass(frozen=True, slots=True)
class ModelOffer:
    name: str
    source: str = ""  # why it is within reach; empty when it is not
    api_base: str | None = None
    window: int | None = None
    prices: Prices | None = None

    @property
    def arguments(self) -> str:
        """Return the arguments for /model. They name the server, or it would stay on the present one."""
        return f"{self.name} api_base:{self.api_base or 'none'}"

    @property
    def price(self) -> str:
        """Return the prices of a million tokens in and out."""
        if not self.prices:
            return "plan" if chatgpt.is_plan(self.name) else ""
        if self.prices == FREE and self.source:
            return "free"
        return " / ".join(f"${rate * 1e6:.2f}".removesuffix(".00") for rate in (self.prices.input, self.prices.output))

    @property
    def flags(self) -> str:
        return f"-m {self.name}" + (f" --api-base {self.api_base}" if self.api_base else "")


class KeyPlace(Struct, frozen=True):
    """Says where a pasted key would go, and what is there already."""

    name: str  # a variable, or a server's address
    title: str
    provider: str  # empty unless it is one of the hosted ones on offer
    overruled: bool  # the variable is set, which comes before a pasted key
    kept: bool


async def at_hand(settings: Settings) -> list[ModelOffer]:
    """Return the user's own [models], and one model for each key."""

    def find() -> list[ModelOffer]:
        own = [_own(name, spec) for name, spec in settings.models.items()]
        found = discovery.keys_at_hand()
        return [*own, *(_usual(provider, found[provider]) for provider in HOSTED if provider in found)]

    return await asyncio.to_thread(find)


async def nearby() -> list[ModelOffer]:
    return [offer for server in await asyncio.to_thread(discovery.local_servers) for offer in _served(server)]


def has_plan() -> bool:
    return is_signed_in()


async def on_plan() -> list[ModelOffer]:
    return [ModelOffer(each.name, "ChatGPT plan", None, each.window) for each in await plan_models()]


async def served_at(text: str, key: str | None = None) -> tuple[str, list[ModelOffer]]:
    """Return the address in full, and the models that its server lists. The error says if it wants another key."""
    try:
        api_base = address(text)
    except ValueError as error:
        raise ChatError("usage", f"That {error}.") from None
    if server := await asyncio.to_thread(discovery.server_at, api_base, key):
        return server.address, _served(server)
    if await asyncio.to_thread(discovery.refuses_key, api_base, key):
        refusal = "The server refused that key. Paste another." if key else "The server wants a key."
        raise ChatError("auth", refusal, wanted_key=server_key_name(api_base))
    if fault := await asyncio.to_thread(probe.untrusted, api_base):
        raise ChatError("unreachable", fault.text("that server"))
    return api_base, []


async def listed() -> list[ModelOffer]:
    """Return litellm's chat models. Those with a key come first, then those of the best-known providers."""

    def find() -> list[ModelOffer]:
        found = discovery.keys_at_hand()
        usual = set(map(discovery.usual_model, HOSTED))

        def rank(each: discovery.Listed) -> tuple[bool, ...]:
            known = each.provider in found, each.name in usual, each.provider in HOSTED, "latest" in each.name
            return tuple(not quality for quality in known)

        models = sorted(discovery.listed_models(), key=rank)
        return [
            ModelOffer(name, found.get(owner, ""), None, facts.window, facts.prices) for name, owner, facts in models
        ]

    return await asyncio.to_thread(find)


def embedded_offer() -> ModelOffer:
    return ModelOffer(embedded.EMBEDDED, "" if embedded.obstacle() else "this machine", None, embedded.WINDOW, FREE)


def about_embedded() -> str:
    if obstacle := embedded.obstacle(brief=True):
        return obstacle
    weights = embedded.SIZES[embedded.USUAL]
    about = f"{weights.title} needs no key, but is tiny: it often gets things wrong and cannot use tools."
    if weights.fetched:
        return f"{about} It is downloaded already."
    return f"{about} Downloads {weights.megabytes} MB from Hugging Face, once."


def key_places() -> list[KeyPlace]:
    return [key_place(PROVIDERS[provider].keys[0]) for provider in HOSTED]


def key_place(name: str) -> KeyPlace:
    provider = next((each for each in HOSTED if name in PROVIDERS[each].keys), "")
    title = HOSTED[provider].title if provider else name
    overruled = bool(os.environ.get(name, "").strip())
    return KeyPlace(name, title, provider, overruled, kept=name in keys.places())


def read_key(pasted: str) -> str:
    """Return the key alone, though it was pasted with its variable or as a header."""
    key = re.sub(r"^(?:export\s+)?[A-Z_]+_KEY=|^Bearer\s+", "", pasted.strip()).strip("\"'")
    if not re.fullmatch(r"[!-~]+", key):
        raise ChatError("usage", "That is not a key, which is one word of Latin letters, digits and marks.")
    return key


async def keep_key(place: KeyPlace, key: str) -> str:
    """Store a key, and return words for the user on where it went."""
    where = await asyncio.to_thread(keys.store, place.name, key)
    return f"The key is kept in {where}. /setup forget {place.name} removes it."


async def first_model(place: KeyPlace) -> ModelOffer:
    """Return the model to begin with at the provider whose key this is."""
    return await asyncio.to_thread(_usual, place.provider, place.name)


async def forget_key(typed: str) -> str:
    """Remove the pasted key that a variable or a server's address names, and return its name."""
    stored = keys.places()
    names = [typed, typed.upper()]
    with suppress(ValueError):
        names.append(server_key_name(address(typed)))
    name = next((each for each in names if each in stored), None)
    if name is None:
        kept = f"Those kept are {', '.join(stored)}." if stored else "None has been pasted."
        raise ChatError("usage", f"Name a pasted key, as in /setup forget OPENAI_API_KEY. {kept}")
    await asyncio.to_thread(keys.forget, name)
    return name


async def advice(settings: Settings) -> str:
    """Say what could be chosen, for someone who has no screen to choose on."""
    keyed, planned, served = await asyncio.gather(at_hand(settings), on_plan(), nearby())
    lines = [f"  {one_line(offer.flags, 200)}  ({offer.source})" for offer in (*keyed, *planned[:5], *served[:5])]
    opening = "These were found:" if lines else "No key and no local server was found."
    if embedded_offer().source:
        lines.append(f"  -m {embedded.EMBEDDED}  ({about_embedded()})")
    if not planned:
        lines.append(f"With ChatGPT Plus or Pro, `{chatgpt.SIGN_IN_COMMAND}` needs no key.")
    return "\n".join([opening, *lines, "Or start `ctxchat` by itself, which sets one up and remembers it."])


def _facts(model: str) -> Facts:
    if chatgpt.is_plan(model):  # only the plan's own list knows
        return Facts()
    provider, slash, name = model.partition("/")
    return (look_up(provider, name) if slash else look_up("", model)) or Facts()


def _own(name: str, spec: ModelSpec) -> ModelOffer:
    facts = Facts() if spec.api_base else _facts(spec.id)
    prices = facts.prices
    if spec.input_price is not None and spec.output_price is not None:
        prices = Prices(spec.input_price / 1e6, spec.output_price / 1e6, 0, 0)
    return ModelOffer(name, "[models]", None, spec.window or facts.window, prices)


def _usual(provider: str, variable: str) -> ModelOffer:
    name = discovery.usual_model(provider)
    facts = _facts(name)
    return ModelOffer(name, variable, None, facts.window, facts.prices)


def _served(server: Server) -> list[ModelOffer]:
    return [ModelOffer(name, server.kind, server.address) for name in server.models]
