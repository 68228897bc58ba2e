"""litellm's table of models, read without importing litellm."""

import difflib
import re
from collections.abc import Iterator
from functools import cache
from typing import Literal

import msgspec
from msgspec import Struct

from ctxchat.core.message import Json
from ctxchat.core.model import Prices
from ctxchat.providers.litellm_files import MODEL_TABLE

_TIER = re.compile(r"input_cost_per_token(_above_(\d+)k_tokens)")
_ALIAS_HOPS = 4


class Facts(Struct, frozen=True):
    """What one source says about a model. None is unknown."""

    window: int | None = None
    at_most: int | None = None  # the model's server has not chosen a window yet, and it may be this small
    output_cap: int | None = None
    tools: bool | None = None
    vision: bool | None = None
    prices: Prices | None = None
    provider: str = ""
    serial: bool = False  # its server answers one request at a time
    idle_on: Literal["ollama", "llama.cpp"] | None = None  # this server tells the window only once it has loaded it
    one_call: bool = False
    system_role: bool = True
    compacts: bool = False
    adaptive_thinking: bool = False
    reasons: bool = False
    takes_schema: bool = False
    native_schema: bool = False  # else litellm imitates Claude's structured output with a forced tool call


def look_up(provider: str, name: str) -> Facts | None:
    """The row for `provider/name`, or the bare name's if it is that provider's. No provider matches any."""
    if provider and (row := _row(f"{provider}/{name}")):
        return read_row(row)
    row = _row(name)
    return read_row(row) if row and str(row.get("litellm_provider")).startswith(provider) else None


def embedding_rate(provider: str, name: str) -> float | None:
    """Dollars per token."""
    row = msgspec.json.decode(_rows().get(key if (key := f"{provider}/{name}") in _rows() else name, b"{}"))
    rate = row.get("input_cost_per_token") if row.get("mode") == "embedding" else None
    return float(rate) if isinstance(rate, int | float) else None


def real_name(key: str) -> str:
    """What an alias stands for. Any other name stands for itself."""
    for _ in range(_ALIAS_HOPS):
        if key not in _rows() or not (target := msgspec.json.decode(_rows()[key]).get("alias_of")):
            break
        key = target
    return key


def chat_rows() -> Iterator[tuple[str, Json]]:
    return ((key, row) for key in _rows() if (row := _row(key)))


def close_names(model: str) -> list[str]:
    prefix, slash, name = model.partition("/")
    close = difflib.get_close_matches(model, _rows(), n=8, cutoff=0.8)
    if slash:  # most of OpenAI's and Anthropic's keys have no prefix
        bare = difflib.get_close_matches(name, _rows(), n=8, cutoff=0.8)
        close = [f"{prefix}/{key}" for key in bare if "/" not in key and look_up(prefix, key)] + close
    usable = (key for key in dict.fromkeys(close) if _row(key) or look_up(prefix, key.partition("/")[2]))
    return [key for key in usable if key != model][:3]


def read_row(row: Json) -> Facts:
    """A LiteLLM proxy describes its models in the same words as the table."""
    return Facts(
        window=whole_number(row.get("max_input_tokens")),
        output_cap=whole_number(row.get("max_output_tokens")),
        tools=row.get("supports_function_calling"),
        vision=row.get("supports_vision"),
        prices=_prices(row),
        provider=row.get("litellm_provider") or "",
        compacts=bool(row.get("supports_anthropic_compaction")),
        adaptive_thinking=bool(row.get("supports_adaptive_thinking")),
        reasons=bool(row.get("supports_reasoning")),
        takes_schema=bool(row.get("supports_response_schema")),
        native_schema=bool(row.get("supports_native_structured_output")),
    )


def whole_number(value: object) -> int | None:
    return int(value) if isinstance(value, int | float) and 1 <= value < 1e12 else None


@cache
def _rows() -> dict[str, msgspec.Raw]:
    """Rows stay undecoded, which makes this several times quicker than parsing the file."""
    try:
        return msgspec.json.decode(MODEL_TABLE.read_bytes(), type=dict[str, msgspec.Raw])
    except (OSError, msgspec.DecodeError):
        return {}


def _row(key: str) -> Json | None:
    row: Json = msgspec.json.decode(_rows().get(real_name(key), b"{}"))
    return row if row.get("mode") in ("chat", "responses") else None


def _prices(row: Json) -> Prices | None:
    """Each tier is (the prompt size above which it applies, its rates)."""
    if ranges := row.get("tiered_pricing"):
        tiers = [(int(tier["range"][0]), _rates(tier, "")) for tier in ranges if "range" in tier]
    else:
        marks = (match for key in row if (match := _TIER.fullmatch(key)))
        tiers = [(0, _rates(row, "")), *((int(mark[2]) * 1000, _rates(row, mark[1])) for mark in marks)]
    prices, start = None, None
    for above, rates in sorted(tiers, key=lambda tier: -tier[0]):
        if rates:
            prices, start = msgspec.structs.replace(rates, tier=start, above=prices), above
    return prices if start == 0 else None


def _rates(row: Json, suffix: str) -> Prices | None:
    def rate(key: str) -> float | None:
        value = row.get(key + suffix)
        return float(value) if isinstance(value, int | float) else None

    fresh, output = rate("input_cost_per_token"), rate("output_cost_per_token")
    if fresh is None or output is None:
        return None
    read, write = rate("cache_read_input_token_cost"), rate("cache_creation_input_token_cost")
    return Prices(fresh, output, fresh if read is None else read, write or fresh)
