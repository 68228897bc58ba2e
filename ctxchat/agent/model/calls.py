"""Makes calls to a connected model, and logs what each one cost.

Every call that produced anything is billed, even one that broke off. The server's own count is used where it is
believable, and ours otherwise.
"""

import asyncio
import hashlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from msgspec.structs import replace

from ctxchat.agent.model.connected import REPAIRS, ConnectedModel
from ctxchat.agent.model.retry import with_retries
from ctxchat.agent.runtime import FrontEnd
from ctxchat.agent.session.session import Session
from ctxchat.agent.traffic import Traffic
from ctxchat.config.settings import RetrySettings
from ctxchat.context.budget import reserve_for
from ctxchat.core.entry import Spend
from ctxchat.core.error import ChatError, ModelError
from ctxchat.core.event import Notice, Requested
from ctxchat.core.images import image_urls, with_fitted_images
from ctxchat.core.message import Json
from ctxchat.core.model import Call, Completion, Delta, Purpose, Usage
from ctxchat.core.text import dollars, plural
from ctxchat.providers.litellm_files import cannot_with_this_litellm
from ctxchat.providers.transport import Transport
from ctxchat.store.database import Database

MOST_OVERFLOWS = 5
_SHORTEST_REPLY = 16  # tokens
_BYTES_A_TOKEN = 4  # for a reply that broke off
_PROMPT_OVERHEAD = 7  # tokens that a request of one message has beside its text
_QUOTING_MARGIN = 60  # tokens that are left free in a request which is filled with quoted text
_BELIEVABLE_FACTOR = 10  # by which a server's count may differ from ours
_HIDDEN_PROMPT = 5000  # tokens that a server may add to a request by itself


@dataclass(frozen=True)
class ModelAccess:
    """This is all that it takes to call a model, whichever model it is and whatever the call is for."""

    transport: Transport
    traffic: Mapping[str | None, Traffic]  # by api_base; it has an entry for any server that is asked for
    retry: RetrySettings
    front: FrontEnd
    database: Database  # keeps what answers teach about a model's way of counting
    clock: Callable[[], float]  # by which a prompt cache expires


def _conversation_key(session: Session) -> str:
    """A session's id is random, so this says nothing of the user, the machine or the conversation."""
    return hashlib.sha256(f"conversation {session.record.id}".encode()).hexdigest()[:32]


def refuse_if_filtered(completion: Completion, way_out: str) -> None:
    """Raise ChatError if the provider's filter stopped the reply, with the provider's reason if it gave one."""
    if completion.finish == "filtered":
        reason = f": {completion.explanation.rstrip('.')}" if completion.explanation else ""
        raise ChatError("filtered", f"The provider's content filter stopped the reply{reason}. {way_out}")


class Caller:
    def __init__(self, access: ModelAccess, session: Session, connected: ConnectedModel, purpose: Purpose) -> None:
        self.connected = connected
        self._access = access
        self._session = session
        self._purpose = purpose

    async def attempt(
        self, call: Call, tokens: int, on_delta: Callable[[Delta], None] | None = None, expected: Usage | None = None
    ) -> tuple[Completion, Spend]:
        """Make a call. If the server refuses a setting that we added unasked, make it again without."""
        call = replace(await self._fitted(call), conversation=_conversation_key(self._session))
        while True:
            try:
                return await self._affordable(call, Requested(self._purpose, tokens, expected), on_delta)
            except ModelError as error:
                if call.guide and error.kind in ("bad_request", "server"):
                    call = replace(call, guide=None)
                    continue
                repair = REPAIRS.get(error.kind)
                if not (repair and repair.same_messages) or getattr(call.model.profile, repair.fact) == repair.value:
                    raise
                if self.connected.learn_repair(error.kind):  # unless a call beside this one has taught it already
                    self._access.front.emit(Notice(f"{call.model.spec.id} {repair.told}."))
                call = replace(call, model=call.model.with_traits(**{repair.fact: repair.value}))

    async def _affordable(
        self, call: Call, event: Requested, on_delta: Callable[[Delta], None] | None
    ) -> tuple[Completion, Spend]:
        """If the user's credit covers only a shorter reply, ask for that instead."""
        traffic = self._access.traffic[call.model.spec.api_base]
        try:
            return await traffic.send(lambda: self._billed(call, event, on_delta))
        except ModelError as error:
            most = error.limit or 0
            if error.kind != "unaffordable" or not _SHORTEST_REPLY <= most < call.max_tokens:
                raise
        text = f"Your credit covers a reply of only {most:,} tokens, so this one is limited to that. Add some for more."
        self._access.front.tell_once(text, topic="unaffordable")
        return await traffic.send(lambda: self._billed(replace(call, max_tokens=most), event, on_delta))

    async def _fitted(self, call: Call) -> Call:
        if not (originals := image_urls(call)):
            return call
        call = await asyncio.to_thread(with_fitted_images, call)
        if damaged := len(originals) - len(image_urls(call)):
            self._access.front.tell_once(f"The request goes without {plural(damaged, 'damaged image')}.")
        return call

    async def _billed(
        self, call: Call, event: Requested, on_delta: Callable[[Delta], None] | None
    ) -> tuple[Completion, Spend]:
        tokens = event.estimated_tokens
        streamed_bytes = 0

        def count(delta: Delta) -> None:
            nonlocal streamed_bytes
            streamed_bytes += len((delta.text + delta.reasoning + delta.arguments).encode("utf-8", "replace"))
            if on_delta:
                on_delta(delta)

        self._access.front.emit(event)
        try:
            completion = await self._access.transport.complete(call, count)
        except (ModelError, asyncio.CancelledError):
            if streamed_bytes:
                self._bill(Usage(tokens, streamed_bytes // _BYTES_A_TOKEN + 1), reported=False)
            raise
        for feature in completion.lost_features:
            self._access.front.tell_once(cannot_with_this_litellm(feature))
        usage = completion.usage
        if usage and tokens // _BELIEVABLE_FACTOR <= usage.input <= tokens * _BELIEVABLE_FACTOR + _HIDDEN_PROMPT:
            return completion, self._bill(usage, reported=True, stated_cost=completion.cost)
        written = "".join([completion.text, completion.reasoning, *(each.arguments for each in completion.calls)])
        estimate = Usage(tokens, self.connected.meter.text(written))
        return completion, self._bill(estimate, reported=False, stated_cost=completion.cost)

    def _bill(self, usage: Usage, *, reported: bool, stated_cost: float | None = None) -> Spend:
        model = self.connected.model
        spend = Spend.of(
            self._purpose,
            model.spec.id,
            usage,
            model.prices,
            model.price_source,
            reported=reported,
            stated_cost=stated_cost,
        )
        return self._session.append(spend)


class SideCaller(Caller):
    """A side caller makes requests that are no part of the conversation, and adds up what they cost."""

    cost: float | None = 0.0  # None once a call had no price
    most_cost: float | None = None  # what limits.cost leaves for them
    shown = True  # whether the user sees the wait for a retry

    @property
    def reserve(self) -> int:
        return reserve_for(self.connected.model, self.connected.model.limit)

    def room(self, frame: str) -> int:
        """Return the room for quoted text in a request whose other text is `frame`."""
        return self.connected.model.limit - self.reserve - self.connected.meter.ceiling(frame) - _QUOTING_MARGIN

    async def ask(self, text: str, guide: Json | None = None) -> Completion:
        call = Call(self.connected.model, [{"role": "user", "content": text}], [], self.reserve, guide=guide)
        completion = await self.send(call, self.connected.meter.text(text) + _PROMPT_OVERHEAD)
        if completion.usage:
            self.connected.meter.observe_text(text, completion.usage.input)
            self.connected.save(self._access.database)
        return completion

    async def send(
        self, call: Call, tokens: int, expected: Usage | None = None, on_delta: Callable[[Delta], None] | None = None
    ) -> Completion:
        async def attempt() -> Completion:
            self.afford(call.model.prices.cost(expected or Usage(tokens, 0)) if call.model.prices else None)
            completion, _ = await self.attempt(call, tokens, on_delta, expected)
            return completion

        emit = self._access.front.emit if self.shown else None
        return await with_retries(attempt, self._access.retry, emit)

    def afford(self, price: float | None) -> None:
        """Raise ChatError if a call at this price would break `most_cost`."""
        if self.most_cost is None or not price:
            return
        total = (self.cost or 0) + price
        if total > self.most_cost:
            left = dollars(max(self.most_cost, 0))
            raise ChatError("summary", f"It would cost about {dollars(total)}, and limits.cost leaves {left}.")

    def _bill(self, usage: Usage, *, reported: bool, stated_cost: float | None = None) -> Spend:
        spend = super()._bill(usage, reported=reported, stated_cost=stated_cost)
        self.cost = None if self.cost is None or spend.cost is None else self.cost + spend.cost
        return spend
