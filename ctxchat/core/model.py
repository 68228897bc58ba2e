"""These types describe models, and the calls that are made to them."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct
from msgspec.structs import astuple, replace

from ctxchat.core.message import Finish, Json, Signed, ToolCall
from ctxchat.core.pricing import Hours, PriceSource

Purpose = Literal["chat", "summary", "memory", "delegate", "embedding", "aside", "handoff", "search"]
WindowSource = Literal["setting", "server", "table", "guess", "learned"]
ReasoningSwitch = Literal["display", "summary", "thoughts"]
"""The settings that ask for reasoning text: Claude's `thinking.display`, OpenAI's `reasoning.summary` and Gemini's
`includeThoughts`."""
SMALLEST_WINDOW = 512


class ModelSpec(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """The user describes a model with these, in one `[models.NAME]` table."""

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
    cache_ttl: Literal["5m", "1h"] | None = None  # asked for with cache marks, and otherwise assumed
    params: dict[str, Any] = {}

    @property
    def effort(self) -> str:
        """Return the reasoning effort that the params ask for, which is empty for the model's own default."""
        effort = self.params.get("reasoning_effort")
        if isinstance(effort, dict):
            effort = effort.get("effort")
        return str(effort or "")


class Choice(Struct, frozen=True, omit_defaults=True):
    """A session remembers its model's name, and what flags laid over it."""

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
    """A charge splits a call's dollars by what they paid for."""

    fresh: float = 0.0
    cached: float = 0.0
    cache_written: float = 0.0
    output: float = 0.0

    @property
    def total(self) -> float:
        return self.fresh + self.cached + self.cache_written + self.output

    def scaled_to(self, total: float) -> "Charge":
        """Return a charge of this total, whose parts keep their shares. This one's total must not be zero."""
        return Charge(*(part * total / self.total for part in astuple(self)))


class Prices(Struct, frozen=True):
    """Prices are in dollars per token. A prompt over `tier` tokens is billed by `above`."""

    input: float
    output: float
    cache_read: float
    cache_write: float
    tier: int | None = None
    above: "Prices | None" = None

    def at(self, input_tokens: int) -> "Prices":
        if self.above and self.tier and input_tokens > self.tier:
            return self.above.at(input_tokens)
        return self

    def charge(self, usage: Usage) -> Charge:
        rate = self.at(usage.input)
        return Charge(
            fresh=usage.fresh * rate.input,
            cached=usage.cached * rate.cache_read,
            cache_written=usage.cache_written * rate.cache_write,
            output=usage.output * rate.output,
        )

    def cost(self, usage: Usage) -> float:
        return self.charge(usage).total


class Tariff(Struct, frozen=True):
    """A model with a tariff is cheaper at certain hours."""

    peak: Prices
    off_peak: Prices
    off_peak_hours: tuple[Hours, ...]


class ModelProfile(Struct, frozen=True):
    """What a model takes and how it behaves, on the route by which it is reached.

    Each difference between models is one field, so no code outside `providers/rules.py` asks for a model's name.
    The values are laid over each other in this order, and the last one wins: the defaults here, litellm's table,
    our rules, what the server says, the user's settings, and what refusals have taught.
    """

    # Messages
    system_role: bool = True  # without one, the system prompt opens the first user message
    system_items: bool = True  # on the Responses API; without them, such an item gets the developer's role
    user_after_result: bool = False  # a user message may come straight after a tool result
    output_cap: int | None = None  # the longest reply that the provider allows, in tokens
    takes_reply_limit: bool = True  # a request may say how long its reply may be

    # Tools
    tools: bool = True  # it can call tools
    max_tools: int | None = None  # the most definitions that one request may hold
    shows_calls: bool = True  # its chat template shows the calls in a history; if not, they are sent as text
    parallel_calls: bool = True  # one reply may hold several calls
    tools_in_namespace: bool = False  # on the Responses API, it takes tools only as members of a namespace

    # Images
    vision: bool = True  # it can see images
    image_tokens_by_area: bool = False  # an image is counted by its area, and not in tiles
    high_resolution: bool = False  # counted by area, an image may take 4,784 tokens, and not only 1,568
    max_images: int | None = None  # in one request
    max_image_side: int | None = None  # in pixels
    max_side_among_many: int | None = None  # the same, in a request that has many images
    max_image_bytes: int | None = None  # of one image, in base64
    max_request_bytes: int | None = None  # of a whole request, with its images in base64

    # Structured output
    structured_output: bool = False  # its server can hold a reply to a JSON Schema
    small: bool = False  # it has so few parameters that a schema must hold it to its calls and to a summary's form
    schema_with_tools: bool = False  # elsewhere a schema is refused beside tools, or stops all calls

    # Reasoning
    reasons: bool = False  # it thinks before it answers, out of the same room
    thinking_budget: bool = False  # it refuses a budget for thinking that is not below `max_tokens`
    adaptive_thinking: bool = False  # it takes an effort as it is, so litellm does not turn that into a budget
    takes_reasoning: bool = True  # its reasoning may go back to it in later requests
    needs_reasoning: bool = False  # it refuses an assistant message that has no `reasoning_content`
    reasoning_field: str = ""  # carries plain reasoning back, on a route that is not in OpenAI's chat format
    bound_reasoning: bool = False  # its reasoning is valid only behind the very request that led to it
    drops_stale_reasoning: bool = False  # it can be told to drop invalid reasoning instead of refusing it
    reasoning_switch: ReasoningSwitch | None = None  # it shows its reasoning only if this setting asks for it
    effort_in_prefix: bool = False  # another effort for the request counts as a change at its very start
    effort_updates: bool = False  # on the Responses API, an item in the history changes the effort from there on

    # The prompt cache
    cache_marks: bool = False  # it caches a prompt only up to marks in the request, and charges for writing it
    cache_seconds: int | None = 300  # how long an unused prompt stays; None is until another takes its place
    paid_cache_writes: bool = False  # without any marks, it caches each prompt and charges for writing it
    cache_key: bool = False  # it takes a `prompt_cache_key`, which leads a conversation's requests to the same cache

    # The server
    serial: bool = False  # it answers one request at a time
    streams_only: bool = False  # it refuses a request for a reply in one piece
    states_cost: bool = False  # its `usage.cost` is what the call was charged, in dollars
    responses_api: bool = False  # litellm may take a call to OpenAI's Responses API
    prefers_responses: bool = False  # every call goes there, since it loses its reasoning or its tools elsewhere
    silence_seconds: float = 300  # how long it may think without a word
    native_compaction: bool = False  # it writes a compaction block when it is asked for one

    @property
    def appends_effort(self) -> bool:
        """Return whether a change of effort goes into the history, which needs every call to take the same route."""
        return self.effort_updates and self.prefers_responses


class Model(Struct, frozen=True):
    """A model is the user's spec together with what could be found out about it."""

    spec: ModelSpec
    window: int
    window_source: WindowSource
    profile: ModelProfile = ModelProfile()
    prices: Prices | None = None  # None is unknown, not free
    served_window: int | None = None  # the one that its server runs it with, whatever we have learned since
    local: bool = False  # served from this machine
    quota: int | None = None  # the most that the account may ask for in one request, reply included
    price_source: PriceSource | None = None
    tariff: Tariff | None = None  # `prices` are those of its two that are in force
    relative: str = ""  # for a model that litellm's table lacks, the row there from which its facts are guessed

    @property
    def limit(self) -> int:
        """Return the most tokens that a request and its reply may take together."""
        return min(self.window, self.quota or self.window)

    @property
    def on_plan(self) -> bool:
        """Return whether the user's plan pays for the calls, so that they have no price."""
        return self.price_source is not None and self.price_source.kind == "plan"

    def priced_at(self, time: float) -> "Model":
        """Return this model with the prices that hold at a time. It is the same object unless they have changed."""
        if self.tariff is None or self.price_source is None:
            return self
        off_peak = any(hours.include(time) for hours in self.tariff.off_peak_hours)
        if off_peak == self.price_source.off_peak:
            return self
        prices = self.tariff.off_peak if off_peak else self.tariff.peak
        return replace(self, prices=prices, price_source=replace(self.price_source, off_peak=off_peak))

    def with_traits(self, **traits: object) -> "Model":
        """Return this model with some fields of its profile changed."""
        return replace(self, profile=replace(self.profile, **traits))


class Call(Struct, frozen=True):
    model: Model
    messages: list[Json]  # in OpenAI's chat format
    tools: list[Json]
    max_tokens: int
    compact: bool = False  # ask the provider for a compaction block instead of a reply
    schema: Json | None = None  # for the provider's structured output
    guide: Json | None = None  # a schema that we add unasked for a small model, and leave out if it is refused
    conversation: str = ""  # a key that the requests of one session share, and that tells nothing about it
    first_effort: str | None = None  # is asked for in place of the model's effort, where messages hold updates to it


class Delta(Struct, frozen=True):
    """A delta is what a reply has gained since the last one."""

    text: str = ""
    reasoning: str = ""
    arguments: str = ""  # of tool calls; only for counting
    phase: str = ""  # of the latest text, for a reply that breaks off


class Completion(Struct, frozen=True):
    text: str = ""
    reasoning: str = ""
    calls: tuple[ToolCall, ...] = ()
    signed: Signed | None = None
    finish: Finish = "done"
    usage: Usage | None = None  # only what the provider itself reported
    cost: float | None = None  # in dollars, where the provider states it
    lost_features: tuple[str, ...] = ()  # what ctxchat cannot do with the installed release of litellm
    phase: str = ""  # OpenAI's label for the text: a remark along the way, or the final answer
    explanation: str = ""  # why the provider's filter stopped the reply, in the provider's words


class Embedded(Struct, frozen=True):
    vectors: list[bytes] = []  # packed, one for each text
    tokens: int | None = None  # only what the provider itself reported
