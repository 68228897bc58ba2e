"""Gets one reply from the model, through overflows, passing faults and interrupts."""

import asyncio

from msgspec.structs import replace

from ctxchat.agent.engine import Engine
from ctxchat.agent.panel import Panel
from ctxchat.agent.pipeline import Pipeline
from ctxchat.agent.retry import with_retries
from ctxchat.agent.summariser import MOST_OVERFLOWS
from ctxchat.context.request.builder import Request
from ctxchat.context.request.messages import call_id
from ctxchat.core.entry import Assistant
from ctxchat.core.error import ChatError, ModelError
from ctxchat.core.event import Notice
from ctxchat.core.message import Finish, ToolCall
from ctxchat.core.model import Completion, Delta, Model
from ctxchat.core.text import storable


class Replier:
    """Good for one reply."""

    def __init__(self, engine: Engine, pipeline: Pipeline, panel: Panel, *, concluding: bool) -> None:
        self._engine, self._pipeline, self._panel, self._concluding = engine, pipeline, panel, concluding
        self._deltas: list[Delta] = []  # of the latest attempt that gave any
        self._fresh = True

    async def reply(self) -> Assistant:
        """Room has been made already. The reply is logged, and so is a part of one."""
        try:
            return await self._reply()
        except ChatError as error:
            if error.kind == "storage" and (text := "".join(delta.text for delta in self._deltas).strip()):
                self._engine.services.emit(Notice(f"This reply could not be saved, so copy it now:\n{text}"))
            raise

    async def _reply(self) -> Assistant:
        engine, overflows, stated = self._engine, 0, self._engine.speaker.model
        while True:
            request = self._panel.request()
            try:
                completion = await self._with_retries(request)
            except asyncio.CancelledError:
                self._keep_part("interrupted")
                raise
            except ModelError as error:
                if error.kind == "overflow" and (overflows := overflows + 1) <= MOST_OVERFLOWS:
                    self._learn_limit(error, request, overflows)
                elif error.kind == "no_tools" and request.call.tools:
                    engine.speaker.model = replace(engine.speaker.model, tools=False)
                    engine.services.emit(Notice(f"{engine.speaker.model.spec.id} takes no tools, so it chats without."))
                else:
                    if error.kind == "overflow":  # nothing smaller went through either, so size was not the cause
                        self._unlearn(stated)
                    self._keep_part("broken")
                    raise
                engine.configure()
                try:
                    await self._pipeline.make_room()
                except ChatError:
                    if not error.limit:  # only a guess led here
                        self._unlearn(stated)
                    raise
            else:
                return self._keep(completion, request)

    async def _with_retries(self, request: Request) -> Completion:
        engine, allowance = self._engine, self._engine.allowance

        async def attempt() -> Completion:
            self._fresh, engine.streamed = True, 0
            if allowance:
                allowance.steps += 1
            try:
                return (await engine.call(engine.speaker, engine.purpose, request.call, request.tokens, self._take))[0]
            finally:
                engine.streamed = 0

        return await with_retries(engine.services, attempt, allowed=lambda: not engine.short_of(1, request.tokens))

    def _take(self, delta: Delta) -> None:
        if self._fresh:
            self._deltas, self._fresh = [], False
        self._deltas.append(delta)
        self._engine.streamed += self._engine.meter.text(delta.text + delta.arguments)
        self._engine.services.emit(delta)

    def _learn_limit(self, refusal: ModelError, request: Request, attempt: int) -> None:
        engine, before = self._engine, self._engine.speaker.model.window
        if refusal.counted:
            engine.meter.observe(request.pieces, refusal.counted)
        engine.speaker.learn_window(refusal, (refusal.counted or request.tokens) + request.call.max_tokens, attempt)
        window = engine.speaker.model.window
        learned = (
            f"Its window is now taken to be {window:,} tokens" if window < before else "It counts more than we did"
        )
        engine.services.emit(
            Notice(f"The server refused the request as too long. {learned}; making room and sending again.")
        )

    def _unlearn(self, stated: Model) -> None:
        self._engine.speaker.model = stated
        self._engine.configure()

    def _keep_part(self, finish: Finish) -> None:
        text = storable("".join(delta.text for delta in self._deltas))
        reasoning = storable("".join(delta.reasoning for delta in self._deltas))
        if text.strip() or reasoning.strip():
            model = self._engine.speaker.model.spec.id
            self._engine.session.append(Assistant(text=text, reasoning=reasoning, model=model, finish=finish))

    def _keep(self, completion: Completion, request: Request) -> Assistant:
        engine, usage = self._engine, completion.usage
        if engine.meter.observe(request.pieces, usage.input if usage else None) == "short" and usage:
            text = (
                f"The server counted {usage.input:,} tokens in a request of about {request.tokens:,}, so it seems "
                "to cut prompts silently. Give ctxchat its real window (--window), or enlarge the server's."
            )
            engine.tell_once(text, topic="short")
        reply = engine.session.append(
            Assistant(
                text=completion.text,
                calls=self._with_own_ids(completion.calls),
                reasoning=completion.reasoning,
                signed=completion.signed,
                model=engine.speaker.model.spec.id,
                finish="budget"
                if self._concluding and completion.finish == "done" and not completion.calls
                else completion.finish,
            )
        )
        self._deltas = []
        piece = next((each for each in reversed(engine.projector.pieces(engine.view)) if each.entry == reply.id), None)
        if piece and usage and not completion.reasoning and not completion.signed:
            engine.meter.tell(piece, usage.output)
        engine.save()
        return reply

    def _with_own_ids(self, calls: tuple[ToolCall, ...]) -> tuple[ToolCall, ...]:
        """Some servers give every call the same id, or none."""
        heads = [unit.head for unit in self._engine.view.units.values()] if calls else []
        taken = {"", *(call.id for head in heads if isinstance(head, Assistant) for call in head.calls)}
        unique = []
        for index, call in enumerate(calls):
            unique.append(replace(call, id=call_id(self._engine.session.next_id, index)) if call.id in taken else call)
            taken.add(call.id)
        return tuple(unique)
