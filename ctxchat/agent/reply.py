"""Gets one reply from the model, through refusals, passing faults and interrupts.

A passing fault is met by sending the same request again. A refusal teaches something about the model, such as its real
window or a thing that it does not take, so room is made anew and a different request goes out. However it ends, the
text that has arrived is logged. A refusal that gives no usable reason goes to the `Rescuer`.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable

from msgspec.structs import replace

from ctxchat.agent.model.calls import MOST_OVERFLOWS, Caller, ModelAccess, refuse_if_filtered
from ctxchat.agent.model.connected import REPAIRS, is_about_size
from ctxchat.agent.model.image_limits import IMAGE_LIMITS, lowered_limit
from ctxchat.agent.model.retry import with_retries
from ctxchat.agent.model.window import ContextWindow
from ctxchat.agent.rescue import MOST_RESCUES, Rescuer
from ctxchat.agent.session.partial import SAVE_AFTER, keep_partial
from ctxchat.agent.turn.state import Turn
from ctxchat.context.request.builder import Request
from ctxchat.context.request.messages import call_id
from ctxchat.core.entry import Assistant, DropReasoning, Spend
from ctxchat.core.error import ChatError, ModelError
from ctxchat.core.event import Notice
from ctxchat.core.message import Finish, Json, ToolCall
from ctxchat.core.model import Completion, Delta, Purpose
from ctxchat.core.text import short_count, storable

_WAY_PAST_A_FILTER = "It may do so again while the cause is in view: reword it with /edit, /drop it, or use /model."


class Replier:
    """A replier serves for one reply only."""

    def __init__(
        self,
        access: ModelAccess,
        window: ContextWindow,
        turn: Turn,
        purpose: Purpose,
        prepare: Callable[[], Awaitable[None]],
        rescuer: Rescuer,
    ) -> None:
        """`prepare` makes room again after a refusal."""
        self._access = access
        self._front = access.front
        self._window = window
        self._turn = turn
        self._prepare = prepare
        self._rescuer = rescuer
        self._image_refusals = 0
        self._rescues = 0
        self._caller = Caller(access, window.session, window.connected, purpose)
        self._deltas: list[Delta] = []  # of the latest attempt that gave any
        self._new_attempt = True  # its first delta replaces those of the attempt before
        self._save_timer: asyncio.TimerHandle | None = None
        self._has_saved_partial = False

    async def reply(self, *, concluding: bool, guide: Json | None) -> Assistant:
        """Get the reply and log it, or log the part of it that arrived. The caller has made room already."""
        try:
            return await self._reply(concluding, guide)
        except ChatError as error:
            if error.kind == "storage" and (text := "".join(delta.text for delta in self._deltas).strip()):
                self._front.emit(Notice(f"This reply could not be saved, so copy it now:\n{text}"))
            raise
        finally:
            if self._save_timer:
                self._save_timer.cancel()
            if self._has_saved_partial:
                keep_partial(self._window.session.scratch, None)

    async def _reply(self, concluding: bool, guide: Json | None) -> Assistant:
        window = self._window
        connected = window.connected
        model_before = window.model
        overflows = 0
        while True:
            request = self._with_schema(window.builder.request(window.view))
            if guide:
                request = Request(replace(request.call, guide=guide), request.pieces, request.tokens)
            try:
                completion = await self._with_retries(request)
            except asyncio.CancelledError:
                self._keep_part("interrupted")
                raise
            except ModelError as error:
                if is_about_size(error):
                    overflows += 1
                if is_about_size(error) and overflows <= MOST_OVERFLOWS:
                    self._learn_limit(error, request, overflows)
                elif not await self._recover(error, request):
                    if is_about_size(error) or self._image_refusals:  # nothing smaller passed, so size was no cause
                        connected.model = model_before
                    self._keep_part("broken")
                    raise
                try:
                    await self._prepare()
                except ChatError:
                    if not error.limit:  # only a guess led here
                        connected.model = model_before
                    raise
            else:
                reply = self._keep(completion, request, concluding)
                refuse_if_filtered(completion, _WAY_PAST_A_FILTER)
                return reply

    def _with_schema(self, request: Request) -> Request:
        """Where a schema would keep the model from its tools, only the second try has it, and goes without them."""
        schema = self._turn.schema
        call = request.call
        model = call.model
        if not schema or not model.profile.structured_output or model.spec.id in schema.refused_by:
            return request
        if model.profile.schema_with_tools or not call.tools:
            return Request(replace(call, schema=schema.schema), request.pieces, request.tokens)
        if not self._turn.misfit:
            return request
        pieces = [piece for piece in request.pieces if piece.part != "tools"]
        tokens = request.tokens - self._window.weights.parts["tools"]
        return Request(replace(call, schema=schema.schema, tools=[]), pieces, tokens)

    async def _recover(self, refusal: ModelError, request: Request) -> bool:
        """Return whether a way has been found to a request that may pass."""
        if self._repair(refusal, request) or await self._learn_image_limit(refusal, request):
            return True
        self._rescues += 1
        if self._rescues > MOST_RESCUES or is_about_size(refusal):
            return False
        return await self._rescuer.rescue(refusal, request, self._turn.allowance.money_left)

    async def _learn_image_limit(self, refusal: ModelError, request: Request) -> bool:
        if refusal.kind not in IMAGE_LIMITS or self._image_refusals >= MOST_OVERFLOWS:
            return False
        lesson = await asyncio.to_thread(lowered_limit, refusal, request)
        if lesson is None:
            return False
        self._image_refusals += 1
        connected = self._window.connected
        connected.model = connected.model.with_traits(**{lesson.field: lesson.value})
        self._front.emit(Notice(f"{connected.model.spec.id} refused the request, so from now on {lesson.told}."))
        return True

    def _repair(self, refusal: ModelError, request: Request) -> bool:
        """Leave out from now on what the server refused, and return whether that changes anything."""
        if refusal.kind == "bad_request" and request.call.schema is not None and self._turn.schema:
            name = request.call.model.spec.id
            self._turn.schema.refused_by.add(name)
            self._front.emit(Notice(f"{name} refused a request with structured output, so it is sent without."))
            return True
        stale = refusal.kind == "stale_reasoning"
        if stale and not any(piece.kind == "reasoning" for piece in request.pieces):
            return False
        if stale:
            self._window.session.append(DropReasoning())
        if repaired := self._window.connected.learn_repair(refusal.kind) or stale:
            self._front.emit(Notice(f"{self._window.model.spec.id} {REPAIRS[refusal.kind].told}."))
        return repaired

    async def _with_retries(self, request: Request) -> Completion:
        turn = self._turn

        async def attempt() -> Completion:
            self._new_attempt = True
            began = self._access.clock()
            expected = self._window.expected(request.pieces, began)
            turn.allowance.step()
            turn.allowance.expect(expected, request.call.model.prices)  # should it have to be sent again
            try:
                completion, spend = await self._caller.attempt(request.call, request.tokens, self._take, expected)
            finally:
                turn.streamed = 0
            self._follow_cache(request, began, spend)
            turn.allowance.expect(spend.usage, request.call.model.prices)
            return completion

        return await with_retries(
            attempt, self._access.retry, self._front.emit, allowed=lambda: not turn.short_of(1, request.tokens)
        )

    def _follow_cache(self, request: Request, began: float, spend: Spend) -> None:
        connected = self._window.connected
        usage = spend.usage
        if spend.reported and (why := connected.cache.why_missed(request.pieces, connected.model, began, usage)):
            read = f"{short_count(usage.cached)} of {short_count(usage.input)} tokens"
            self._front.emit(Notice(f"Only {read} came from the prompt cache: {why}."))
        connected.cache = connected.cache.after(request.pieces, began, usage)

    def _take(self, delta: Delta) -> None:
        if self._new_attempt:
            self._deltas = []
            self._new_attempt = False
        self._deltas.append(delta)
        self._turn.streamed += self._window.meter.text(delta.text + delta.arguments)
        if self._save_timer is None:
            self._save_timer = asyncio.get_running_loop().call_later(SAVE_AFTER, self._save_partial)
        self._front.emit(delta)

    def _save_partial(self) -> None:
        self._save_timer = None
        session = self._window.session
        if part := self._part("interrupted"):
            keep_partial(session.scratch, replace(part, id=session.next_id, time=time.time()))
            self._has_saved_partial = True

    def _learn_limit(self, refusal: ModelError, request: Request, attempt: int) -> None:
        window = self._window
        before = window.model.window
        if counted := window.connected.learn_size(refusal, request.tokens, request.call.max_tokens, attempt):
            window.meter.observe(request.pieces, counted)
        window.connected.cache = replace(window.connected.cache, keys=())  # so that no summary extends this request
        now = window.model.window
        if refusal.kind == "quota":
            text = f"Your plan takes {refusal.limit:,} tokens a minute, so a request and its reply now stay within that"
        elif now < before:
            text = f"The server refused the request as too long. Its window is now taken to be {now:,} tokens"
        else:
            text = "The server refused the request as too long. It counts more than we did"
        self._front.emit(Notice(f"{text}; making room and sending again."))

    def _part(self, finish: Finish) -> Assistant | None:
        text = storable("".join(delta.text for delta in self._deltas))
        reasoning = storable("".join(delta.reasoning for delta in self._deltas))
        if not text.strip() and not reasoning.strip():
            return None
        model = self._window.model.spec.id
        return Assistant(text=text, reasoning=reasoning, model=model, finish=finish, phase=self._deltas[-1].phase)

    def _keep_part(self, finish: Finish) -> None:
        if part := self._part(finish):
            self._window.session.append(part)

    def _keep(self, completion: Completion, request: Request, concluding: bool) -> Assistant:
        window = self._window
        usage = completion.usage
        if window.meter.observe(request.pieces, usage.input if usage else None) == "short" and usage:
            text = (
                f"The server counted {usage.input:,} tokens in a request of about {request.tokens:,}, so it seems "
                "to cut prompts silently. Give ctxchat its real window (--window), or enlarge the server's."
            )
            self._front.tell_once(text, topic="short")
        finish = completion.finish
        if concluding and finish == "done" and not completion.calls:
            finish = "budget"
        reply = window.session.append(
            Assistant(
                text=completion.text,
                calls=self._with_own_ids(completion.calls),
                reasoning=completion.reasoning,
                signed=completion.signed,
                request_checksum=request.checksum if completion.signed else 0,
                model=window.model.spec.id,
                finish=finish,
                phase=completion.phase,
                effort=window.model.spec.effort if window.model.profile.appends_effort else None,
            )
        )
        self._deltas = []
        piece = next((each for each in reversed(window.builder.pieces(window.view)) if each.entry == reply.id), None)
        if piece and usage and not completion.reasoning and not completion.signed:
            window.meter.tell(piece, usage.output)
        window.connected.save(self._access.database, window.session.scratch)
        return reply

    def _with_own_ids(self, calls: tuple[ToolCall, ...]) -> tuple[ToolCall, ...]:
        """Some servers give every call the same id, or none."""
        if not calls:
            return ()
        heads = [unit.head for unit in self._window.view.units.values()]
        taken = {"", *(call.id for head in heads if isinstance(head, Assistant) for call in head.calls)}
        unique = []
        for index, call in enumerate(calls):
            if call.id in taken:
                unique.append(replace(call, id=call_id(self._window.session.next_id, index)))
            else:
                unique.append(call)
            taken.add(call.id)
        return tuple(unique)
