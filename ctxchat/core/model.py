"""Models, and the calls made to them."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from ctxchat.core.message import Finish, Json, Signed, ToolCall

Purpose = Literal["chat", "summary", "memory", "delegate", "embedding", "aside", "handoff"]
WindowSource = Literal["setting", "server", "table", "guess", "learned"]
SchemaUse = Literal["never", "without_tools", "with_tools"]
SMALLEST_WINDOW = 512


class ModelSpec(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """A model as the user describes it: one `[models.NAME]` table."""

    id: str
    api_base: str | None = None
    api_version: str | None = None
    api_key_env: str | None = None
    window: Annotated[int, Meta(ge=SMALLEST_WINDOW)] | None = None
    max_output: Annotated[int, Meta(ge=1)] | None = None
    tools: bool | None = None
    stream: bool = True
    parallel: bool | None = None  # whether its server answers several requests at once
    tokenizer: str = "o200k_base"
    timeout: Annotated[float, Meta(gt=0)] | None = None  # seconds of silence; longer by default for a local server
    input_price: Annotated[float, Meta(ge=0)] | None = None  # dollars per million tokens
    output_price: Annotated[float, Meta(ge=0)] | None = None
    cache_read_price: Annotated[float, Meta(ge=0)] | None = None
    cache_write_price: Annotated[float, Meta(ge=0)] | None = None
    cache_ttl: Literal["5m", "1h"] | None = None  # Claude is asked for it; of any other model it is assumed
    params: dict[str, Any] = {}


class Choice(Struct, frozen=True, omit_defaults=True):
    """A model's name and what flags laid over it. A session remembers this."""

    name: str | None = None
    api_base: str | None = None
    window: int | None = None
    effort: str | None = None  # of its reasoning


class Usage(Struct, frozen=True, omit_defaults=True):
    input: int  # the whole prompt, cache reads and writes included
    output: int
    cached: int = 0
    cache_written: int = 0

    @property
    def fresh(self) -> int:
        return max(self.input - self.cached - self.cache_written, 0)


class Charge(Struct, frozen=True, array_like=True):
    """Dollars, by what they paid for."""

    fresh: float = 0.0
    cached: float = 0.0
    cache_written: float = 0.0
    output: float = 0.0

    @property
    def total(self) -> float:
        return self.fresh + self.cached + self.cache_written + self.output


class Prices(Struct, frozen=True):
    """Dollars per token. A prompt over `tier` tokens is billed by `above`."""

    input: float
    output: float
    cache_read: float
    cache_write: float
    tier: int | None = None
    above: "Prices | None" = None

    def at(self, input_tokens: int) -> "Prices":
        return self.above.at(input_tokens) if self.above and self.tier and input_tokens > self.tier else self

    def charge(self, usage: Usage) -> Charge:
        rate = self.at(usage.input)
        cache = usage.cached * rate.cache_read, usage.cache_written * rate.cache_write
        return Charge(usage.fresh * rate.input, *cache, usage.output * rate.output)

    def cost(self, usage: Usage) -> float:
        return self.charge(usage).total


class Model(Struct, frozen=True):
    """A spec, with what could be found out about it."""

    spec: ModelSpec
    window: int
    window_source: WindowSource
    output_cap: int | None = None  # the longest reply that the provider allows
    tools: bool = True
    vision: bool = True
    prices: Prices | None = None  # None is unknown, not free
    reasons: bool = False  # it thinks before it answers, out of the same room
    most_tools: int | None = None  # definitions in one request
    one_call: bool = False  # its chat template takes one tool call a reply
    system_role: bool = True
    takes_reasoning: bool = True  # back, in later requests
    served_window: int | None = None  # the one that its server runs it with, whatever we have learned since
    local: bool = False  # served from this machine
    serial: bool = False  # its server answers one request at a time
    claude: bool = False  # takes cache marks, and counts images by Anthropic's rule
    cache_seconds: int | None = 300  # for which an unused prompt stays cached; None is until another takes its place
    binds: bool = False  # its reasoning is valid only behind the very request that led to it
    compacts: bool = False  # offers Anthropic's on-demand compaction
    schema: SchemaUse = "never"  # when its server can hold a reply to a JSON Schema
    quota: int | None = None  # the most that the account may ask for in one request, reply included

    @property
    def limit(self) -> int:
        """For a request with its reply."""
        return min(self.window, self.quota or self.window)


class Call(Struct, frozen=True):
    model: Model
    messages: list[Json]  # in OpenAI's chat format
    tools: list[Json]
    max_tokens: int
    compact: bool = False  # ask the provider for a compaction block instead of a reply
    schema: Json | None = None  # for the provider's structured output


class Delta(Struct, frozen=True):
    """What a reply has gained since the last delta."""

    text: str = ""
    reasoning: str = ""
    arguments: str = ""  # of tool calls; only for counting


class Completion(Struct, frozen=True):
    text: str = ""
    reasoning: str = ""
    calls: tuple[ToolCall, ...] = ()
    signed: Signed | None = None
    finish: Finish = "done"
    usage: Usage | None = None  # only what the provider itself reported


class Embedded(Struct, frozen=True):
    vectors: list[bytes] = []  # packed, one for each text
    tokens: int | None = None  # only what the provider itself reported
