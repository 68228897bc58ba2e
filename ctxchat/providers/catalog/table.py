"""Reads litellm's table of models without importing litellm."""

import difflib
import re
from collections.abc import Iterator
from functools import cache
from typing import Literal

import msgspec
from msgspec import Struct

from ctxchat.core.message import Json
from ctxchat.core.model import Prices, Tariff
from ctxchat.providers.catalog.off_peak import read_tariff
from ctxchat.providers.litellm_files import MODEL_TABLE
from ctxchat.providers.rules import ProfileValues

_TIER = re.compile(r"input_cost_per_token(?P<suffix>_above_(?P<thousands>\d+)k_tokens)")
_ALIAS_HOPS = 4
_MOST_SUGGESTIONS = 3
_SMALL = 5_000_000_000  # parameters; more would bind models that may well do without
_LARGEST_FIGURE = 1e12  # above this, a size is a way to say "no limit"


class Facts(Struct, frozen=True):
    """This is what one source, the table or a server, says about a model. None means that it does not say."""

    window: int | None = None
    at_most: int | None = None  # the model's server has not chosen a window yet, and it may be this small
    output_cap: int | None = None
    tools: bool | None = None
    vision: bool | None = None
    prices: Prices | None = None
    tariff: Tariff | None = None
    provider: str = ""
    serial: bool = False  # its server answers one request at a time
    idle_on: Literal["ollama", "llama.cpp", "lm_studio"] | None = None  # it tells the window only once it has loaded it
    shows_calls: bool | None = None
    parallel_calls: bool | None = None
    system_role: bool | None = None
    reasons: bool = False
    parameters: int | None = None  # how many the model has
    flags: frozenset[str] = frozenset()  # those that are set in a row of litellm's table

    def traits(self) -> ProfileValues:
        """Return the fields of the model's profile on which this source has something to say."""
        abilities = {
            "tools": self.tools,
            "vision": self.vision,
            "shows_calls": self.shows_calls,
            "parallel_calls": self.parallel_calls,
            "system_role": self.system_role,
        }
        traits: ProfileValues = {name: bool(able) for name, able in abilities.items() if able is not None}
        if self.output_cap:
            traits["output_cap"] = self.output_cap
        if self.reasons:
            traits["reasons"] = True
        if self.parameters:
            traits["small"] = self.parameters < _SMALL
        if self.serial:
            traits["serial"] = True
        return traits


def look_up(provider: str, name: str) -> Facts | None:
    """Read the row for `provider/name`, or the bare name's if it is that provider's. An empty provider matches any."""
    if provider and (row := _chat_row(f"{provider}/{name}")):
        return read_row(row)
    row = _chat_row(name)
    return read_row(row) if row and str(row.get("litellm_provider")).startswith(provider) else None


def embedding_rate(provider: str, name: str) -> float | None:
    """Return an embedding model's price in dollars per token, if the table has it."""
    row = _decoded(f"{provider}/{name}") or _decoded(name)
    rate = row.get("input_cost_per_token") if row.get("mode") == "embedding" else None
    return float(rate) if isinstance(rate, int | float) else None


def search_rate(provider: str) -> float | None:
    """Return the price of one web search in dollars, if the table has it. Few hits are asked for: the lowest tier."""
    row = _decoded(f"{provider}/search")
    tiers = row.get("tiered_pricing") or [row]
    rate = tiers[0].get("input_cost_per_query")
    return float(rate) if isinstance(rate, int | float) else None


def real_name(key: str) -> str:
    """Return what an alias stands for. Any other name stands for itself."""
    for _ in range(_ALIAS_HOPS):
        target = _decoded(key).get("alias_of")
        if not target:
            break
        key = target
    return key


def chat_rows() -> Iterator[tuple[str, Json]]:
    return ((key, row) for key in _rows() if (row := _chat_row(key)))


def is_missing() -> bool:
    """Return whether litellm no longer ships a table that can be read where we look."""
    return not _rows()


def has_row(key: str) -> bool:
    return key in _rows()


def keys_with(word: str) -> list[str]:
    return [key for key in _rows() if word in key.lower()]


def close_names(model: str) -> list[str]:
    prefix, slash, name = model.partition("/")
    close = difflib.get_close_matches(model, _rows(), n=8, cutoff=0.8)
    if slash:  # most of OpenAI's and Anthropic's keys have no prefix
        bare = difflib.get_close_matches(name, _rows(), n=8, cutoff=0.8)
        close = [f"{prefix}/{key}" for key in bare if "/" not in key and look_up(prefix, key)] + close
    usable = (key for key in dict.fromkeys(close) if _chat_row(key) or look_up(prefix, key.partition("/")[2]))
    return [key for key in usable if key != model][:_MOST_SUGGESTIONS]


def read_row(row: Json) -> Facts:
    """A LiteLLM proxy describes its models in the same words as the table."""
    prices = _prices(row)
    return Facts(
        window=whole_number(row.get("max_input_tokens")),
        output_cap=whole_number(row.get("max_output_tokens")),
        tools=row.get("supports_function_calling"),
        vision=row.get("supports_vision"),
        prices=prices,
        tariff=read_tariff(row, prices),
        provider=row.get("litellm_provider") or "",
        reasons=bool(row.get("supports_reasoning")),
        flags=frozenset(name for name, value in row.items() if value is True),
    )


def whole_number(value: object) -> int | None:
    return int(value) if isinstance(value, int | float) and 1 <= value < _LARGEST_FIGURE else None


@cache
def _rows() -> dict[str, msgspec.Raw]:
    """Rows stay undecoded, which makes this several times quicker than parsing the file."""
    try:
        return msgspec.json.decode(MODEL_TABLE.read_bytes(), type=dict[str, msgspec.Raw])
    except (OSError, msgspec.DecodeError):
        return {}


def _decoded(key: str) -> Json:
    row: Json = msgspec.json.decode(_rows().get(key, b"{}"))
    return row


def _chat_row(key: str) -> Json | None:
    row = _decoded(real_name(key))
    return row if row.get("mode") in ("chat", "responses") else None


def _prices(row: Json) -> Prices | None:
    """Link the row's tiers, from the dearest down. Without rates for the smallest prompts, the price is unknown."""
    tiers = _tiers(row)
    if min(tiers, default=None) != 0:
        return None
    prices = None
    next_start = None
    for start in sorted(tiers, reverse=True):
        prices = msgspec.structs.replace(tiers[start], tier=next_start, above=prices)
        next_start = start
    return prices


def _tiers(row: Json) -> dict[int, Prices]:
    """Return each set of rates under the size of prompt above which it applies. The table writes them in two ways."""
    if ranges := row.get("tiered_pricing"):
        tiers = {int(tier["range"][0]): _rates(tier, "") for tier in ranges if "range" in tier}
    else:
        tiers = {0: _rates(row, "")}
        for key in row:
            if match := _TIER.fullmatch(key):
                tiers[int(match["thousands"]) * 1000] = _rates(row, match["suffix"])
    return {start: rates for start, rates in tiers.items() if rates}


def _rates(row: Json, suffix: str) -> Prices | None:
    def rate(key: str) -> float | None:
        value = row.get(key + suffix)
        return float(value) if isinstance(value, int | float) else None

    fresh = rate("input_cost_per_token")
    output = rate("output_cost_per_token")
    if fresh is None or output is None:
        return None
    read = rate("cache_read_input_token_cost")
    write = rate("cache_creation_input_token_cost")
    return Prices(fresh, output, fresh if read is None else read, write or fresh)
