"""Makes calls to a connected model, and logs what each cost."""

import asyncio
from collections.abc import Callable

from msgspec.structs import replace

from ctxchat.agent.model.connected import ConnectedModel
from ctxchat.agent.model.retry import with_retries
from ctxchat.agent.runtime import Runtime
from ctxchat.agent.session.session import Session
from ctxchat.context.budget import reserve_for
from ctxchat.core.entry import Spend
from ctxchat.core.error import ChatError, ModelError
from ctxchat.core.event import Requested
from ctxchat.core.model import Call, Completion, Delta, Purpose, Usage
from ctxchat.core.text import dollars

MOST_OVERFLOWS = 5
_SHORTEST_REPLY = 16  # tokens


class Caller:
    def __init__(self, runtime: Runtime, session: Session, connected: ConnectedModel, purpose: Purpose) -> None:
        self._runtime, self._session, self.connected, self._purpose = runtime, session, connected, purpose

    async def attempt(
        self, call: Call, tokens: int, on_delta: Callable[[Delta], None] | None = None, expected: Usage | None = None
    ) -> tuple[Completion, Spend]:
        traffic, event = self._runtime.traffic[call.model.spec.api_base], Requested(self._purpose, tokens, expected)
        try:
            return await traffic.send(lambda: self._billed(call, event, on_delta))
        except ModelError as error:
            if error.kind != "unaffordable" or not _SHORTEST_REPLY <= (most := error.limit or 0) < call.max_tokens:
                raise
        text = f"Your credit covers a reply of only {most:,} tokens, so this one is limited to that. Add some for more."
        self._runtime.front.tell_once(text, topic="unaffordable")
        return await traffic.send(lambda: self._billed(replace(call, max_tokens=most), event, on_delta))

    async def _billed(
        self, call: Call, event: Requested, on_delta: Callable[[Delta], None] | None
    ) -> tuple[Completion, Spend]:
        """Even if it breaks off."""
        tokens, output = event.estimated_tokens, 0

        def count(delta: Delta) -> None:
            nonlocal output
            output += len((delta.text + delta.reasoning + delta.arguments).encode("utf-8", "replace"))
            if on_delta:
                on_delta(delta)

        self._runtime.emit(event)
        try:
            completion = await self._runtime.transport.complete(call, count)
        except (ModelError, asyncio.CancelledError):
            if output:
                self._bill(Usage(tokens, output // 4 + 1), reported=False)
            raise
        usage = completion.usage
        if usage and tokens // 10 <= usage.input <= tokens * 10 + 5000:
            return completion, self._bill(usage, reported=True)
        written = "".join([completion.text, completion.reasoning, *(each.arguments for each in completion.calls)])
        return completion, self._bill(Usage(tokens, self.connected.meter.text(written)), reported=False)

    def _bill(self, usage: Usage, *, reported: bool) -> Spend:
        model = self.connected.model
        return self._session.append(Spend.of(self._purpose, model.spec.id, usage, model.prices, reported=reported))


class SideCaller(Caller):
    """For requests that are no part of the conversation. It adds up what they cost."""

    cost: float | None = 0.0
    most_cost: float | None = None  # what limits.cost leaves for them
    shown = True  # whether a wait for a retry is

    @property
    def reserve(self) -> int:
        return reserve_for(self.connected.model, self.connected.model.limit)

    def room(self, frame: str) -> int:
        """For quoted text, in a request whose other text is `frame`."""
        return self.connected.model.limit - self.reserve - self.connected.meter.ceiling(frame) - 60

    async def ask(self, text: str) -> Completion:
        call = Call(self.connected.model, [{"role": "user", "content": text}], [], self.reserve)
        completion = await self.send(call, self.connected.meter.text(text) + 7)
        if completion.usage:
            self.connected.meter.observe_text(text, completion.usage.input)
            self.connected.save(self._runtime.catalog.database)
        return completion

    async def send(
        self, call: Call, tokens: int, expected: Usage | None = None, on_delta: Callable[[Delta], None] | None = None
    ) -> Completion:
        async def attempt() -> Completion:
            self.afford(call.model.prices.cost(expected or Usage(tokens, 0)) if call.model.prices else None)
            return (await self.attempt(call, tokens, on_delta, expected))[0]

        return await with_retries(self._runtime, attempt, shown=self.shown)

    def afford(self, price: float | None) -> None:
        if self.most_cost is not None and price and (total := (self.cost or 0) + price) > self.most_cost:
            left = dollars(max(self.most_cost, 0))
            raise ChatError("summary", f"It would cost about {dollars(total)}, and limits.cost leaves {left}.")

    def _bill(self, usage: Usage, *, reported: bool) -> Spend:
        spend = super()._bill(usage, reported=reported)
        self.cost = None if self.cost is None or spend.cost is None else self.cost + spend.cost
        return spend
