"""This module declares every setting, with its default."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from ctxchat.core.mode import Mode
from ctxchat.core.model import SMALLEST_WINDOW, ModelSpec
from ctxchat.core.server import ServerSpec
from ctxchat.core.size import Size

Positive = Annotated[int, Meta(ge=1)]
Amount = Annotated[float, Meta(gt=0)]
Trigger = tuple[Size, ...]
"""Any one of the sizes fires it. The user may write a single size."""
PayingTrigger = tuple[Size | Literal["pays"], ...]
"""The word fires it as soon as the cut is expected to lower the bill."""


class _Table(Struct, frozen=True, forbid_unknown_fields=True):
    pass


class ContextSettings(_Table, frozen=True):
    strategy: Literal["summary", "window", "provider", "off"] = "summary"
    trigger: PayingTrigger = (Size(0.8, "share"), Size(200_000, "tokens"))
    keep: Size = Size(0.2, "share")
    words: Size = Size(0.25, "share")  # never in messages
    background: bool = True
    max_tokens: Annotated[int, Meta(ge=SMALLEST_WINDOW)] | None = None


class SummarySettings(_Table, frozen=True):
    model: str | None = None
    prompt: str | None = None  # holds {messages}, and may hold {focus}


class ClearSettings(_Table, frozen=True):
    trigger: PayingTrigger = (Size(0.7, "share"),)
    keep: Annotated[int, Meta(ge=0)] = 3


class OffloadSettings(_Table, frozen=True):
    over: Size = Size(0.15, "share")  # never in messages
    digest: bool = False


class ArgumentSettings(_Table, frozen=True):
    trigger: Trigger = (Size(0.6, "share"),)
    keep: Size = Size(20, "messages")
    max_chars: Positive = 2000


class LimitSettings(_Table, frozen=True):
    iterations: Positive = 40
    warn_at: Annotated[float, Meta(gt=0, le=1)] = 0.75
    context_tokens: Size | None = None  # never in messages
    total_tokens: Positive | None = None
    cost: Amount | None = None
    seconds: Amount | None = None


class RecallSettings(_Table, frozen=True):
    auto: bool = True
    scope: Literal["session", "workspace", "all"] = "session"
    budget: Positive | None = None  # tokens; unset, it grows with the window
    embeddings: str | None = None  # a litellm embedding model, a name from [models], or "local"


class MemorySettings(_Table, frozen=True):
    extract: bool = False


class RetrySettings(_Table, frozen=True):
    attempts: Positive = 4  # the first one included
    delay: Annotated[float, Meta(ge=0)] = 1.0  # seconds before the second; doubles from there


class ToolSettings(_Table, frozen=True):
    mode: Mode = "ask"
    enabled: tuple[str, ...] | None = None
    allow: tuple[str, ...] = ()
    timeout: Amount = 120.0  # seconds for a shell command


class WebSettings(_Table, frozen=True):
    search: str | None = None  # a search provider of litellm's
    search_url: str | None = None


class HookSettings(_Table, frozen=True):
    before_compact: str | tuple[str, ...] | None = None
    after_compact: str | tuple[str, ...] | None = None
    timeout: Amount = 10.0


class WorkerSettings(_Table, frozen=True):
    linger: Annotated[float, Meta(ge=0)] = 900  # seconds that it stays warm after a launch


class Settings(_Table, frozen=True):
    model: str | None = None
    system_prompt: str | None = None
    theme: str | None = None
    bell: bool = True
    models: dict[str, ModelSpec] = {}
    context: ContextSettings = ContextSettings()
    summary: SummarySettings = SummarySettings()
    clear: ClearSettings = ClearSettings()
    offload: OffloadSettings = OffloadSettings()
    arguments: ArgumentSettings = ArgumentSettings()
    limits: LimitSettings = LimitSettings()
    recall: RecallSettings = RecallSettings()
    memory: MemorySettings = MemorySettings()
    retry: RetrySettings = RetrySettings()
    tools: ToolSettings = ToolSettings()
    web: WebSettings = WebSettings()
    mcp: dict[str, ServerSpec] = {}
    hooks: HookSettings = HookSettings()
    worker: WorkerSettings = WorkerSettings()

    @property
    def key_variables(self) -> set[str]:
        """Return the names of the variables that the user's own models read their keys from."""
        return {spec.api_key_env for spec in self.models.values() if spec.api_key_env}
