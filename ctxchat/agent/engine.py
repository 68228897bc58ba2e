"""One session joined to one model: the state that turns, cuts and the panel share."""

import asyncio
from collections.abc import Callable, Sequence

from msgspec import Struct
from msgspec.structs import replace

from ctxchat.agent.allowance import Allowance
from ctxchat.agent.policy import plan_budget
from ctxchat.agent.prompts import prompt
from ctxchat.agent.services import Services
from ctxchat.agent.session import Session
from ctxchat.agent.speaker import Speaker
from ctxchat.config.models import resolve_model
from ctxchat.context.budget import Budget, Threshold
from ctxchat.context.counting.meter import Meter, Readings
from ctxchat.context.counting.piece import Piece
from ctxchat.context.cuts.rules import wordings
from ctxchat.context.request.builder import Projector
from ctxchat.context.view import View
from ctxchat.context.warner import Use
from ctxchat.core.entry import Spend
from ctxchat.core.error import ModelError
from ctxchat.core.event import Notice, Requested
from ctxchat.core.model import Call, Choice, Completion, Delta, Purpose, Usage
from ctxchat.store.scratch import Scratch
from ctxchat.tools.tool import Tool


class _Learned(Struct):
    """Kept with the session, so that a resumed one carries on exactly."""

    model: str
    stated_window: int
    window: int
    tools: bool
    readings: Readings


class Engine:
    def __init__(self, services: Services, session: Session, speaker: Speaker, purpose: Purpose = "chat") -> None:
        self.services, self.session, self.speaker, self.purpose = services, session, speaker, purpose
        self.tools: dict[str, Tool] = {}  # the most needed first
        self.allowance: Allowance | None = None  # while a turn runs
        self.calls_to_spare = 0  # of the allowance, for others
        self.streamed = 0  # tokens of the reply under way
        self.asides: list[Piece] = []  # this turn's part of the tail
        self.projector: Projector
        self._stated_window = speaker.model.window
        self._writer: tuple[str, Speaker] | None = None
        self._told: set[str] = set()
        learned = session.scratch.get("learned", _Learned) if session.record.key else None
        if learned and learned.model == speaker.name:
            speaker.meter.readings = learned.readings
            if learned.window < learned.stated_window == speaker.model.window:
                speaker.model = replace(speaker.model, window=learned.window, window_source="learned")
            if not learned.tools and speaker.model.spec.tools is None:
                speaker.model = replace(speaker.model, tools=False)

    @property
    def view(self) -> View:
        return self.session.view

    @property
    def budget(self) -> Budget:
        return self.projector.budget

    @property
    def meter(self) -> Meter:
        return self.speaker.meter

    @property
    def tokens(self) -> int:
        """Of the next request, without its tail."""
        return self.projector.weigh(self.view).tokens

    @property
    def trigger(self) -> Threshold:
        """The compaction trigger in force."""
        budget = self.budget
        if self.view.held or budget.strategy == "off":
            return Threshold(budget.tokens)
        return budget.trigger

    @property
    def system_prompt(self) -> str:
        """For a session that has none yet."""
        chosen = self.services.settings.system_prompt
        return prompt("system") if chosen is None else chosen

    @property
    def offered(self) -> list[str]:
        """The names of the tools that the next request has room to describe."""
        return [each["function"]["name"] for each in self.projector.tools(self.view)]

    @property
    def changing(self) -> list[str]:
        """The names of the tools with side effects."""
        return [name for name, tool in self.tools.items() if tool.side_effects]

    def short_of(self, calls: int, tokens: int | None = None) -> Use | None:
        """The limit of the running turn that so many more requests would break."""
        size = self.tokens if tokens is None else tokens
        return self.allowance.short_of(calls + self.calls_to_spare, size) if self.allowance else None

    def configure(self, tools: Sequence[Tool] | None = None, *, strict: bool = False) -> None:
        """Take up a change of settings, tools or window."""
        budget, notices = plan_budget(self.services.settings, self.speaker.model, strict=strict)
        if tools is not None:
            self.tools = {tool.name: tool for tool in tools}
        definitions = [tool.definition for tool in self.tools.values()]
        self.projector = Projector(self.speaker.model, budget, self.meter, self.system_prompt, definitions)
        for notice in notices:
            self.tell_once(notice)

    async def warm(self, view: View | None = None) -> None:
        """Count what has not been counted, off the event loop: an imported history can be long."""
        await asyncio.to_thread(wordings)
        await asyncio.to_thread(self.meter.prepare, self.projector.pieces(view or self.view))

    async def writer(self) -> Speaker:
        """The model that writes summaries."""
        settings = self.services.settings
        if not settings.summary.model:
            return self.speaker
        if self._writer is None or self._writer[0] != settings.summary.model:
            spec = resolve_model(settings, Choice(settings.summary.model))
            own = self.speaker.model.spec
            if settings.summary.model not in settings.models and own.id.split("/")[0] == spec.id.split("/")[0]:
                # Another model of the chat's provider is on the chat's server, not on the provider's public one.
                spec = replace(spec, api_base=own.api_base, api_version=own.api_version, api_key_env=own.api_key_env)
            self._writer = settings.summary.model, await Speaker.load(spec, self._shared)
        return self._writer[1]

    async def call(
        self,
        speaker: Speaker,
        purpose: Purpose,
        call: Call,
        tokens: int,
        on_delta: Callable[[Delta], None] | None = None,
    ) -> tuple[Completion, Spend]:
        """One attempt, which is billed even if it breaks off."""
        output = 0

        def count(delta: Delta) -> None:
            nonlocal output
            output += len((delta.text + delta.reasoning + delta.arguments).encode("utf-8", "replace"))
            if on_delta:
                on_delta(delta)

        self.services.emit(Requested(purpose, tokens))
        try:
            completion = await self.services.backend.complete(call, count)
        except (ModelError, asyncio.CancelledError):
            if output:
                self._bill(speaker, purpose, Usage(tokens, output // 4 + 1), reported=False)
            raise
        usage = completion.usage
        if usage and tokens // 10 <= usage.input <= tokens * 10 + 5000:
            return completion, self._bill(speaker, purpose, usage, reported=True)
        written = "".join([completion.text, completion.reasoning, *(each.arguments for each in completion.calls)])
        return completion, self._bill(speaker, purpose, Usage(tokens, speaker.meter.text(written)), reported=False)

    def save(self) -> None:
        """What the meter and the server's refusals have taught."""
        model = self.speaker.model
        learned = _Learned(self.speaker.name, self._stated_window, model.window, model.tools, self.meter.readings)
        with self.services.catalog.database.transaction():
            self.session.scratch.put("learned", learned)
            self.speaker.save(self._shared)
            if self._writer:
                self._writer[1].save(self._shared)

    def tell_once(self, text: str, topic: str = "") -> None:
        if (topic or text) not in self._told:
            self._told.add(topic or text)
            self.services.emit(Notice(text))

    @property
    def _shared(self) -> Scratch:
        return Scratch(self.services.catalog.database)

    def _bill(self, speaker: Speaker, purpose: Purpose, usage: Usage, *, reported: bool) -> Spend:
        model = speaker.model
        cost = model.prices.cost(usage) if model.prices else None
        spend = Spend(purpose=purpose, model=model.spec.id, usage=usage, reported=reported, cost=cost)
        if self.allowance:
            self.allowance.charge(spend, model.prices)
        return self.session.append(spend)
