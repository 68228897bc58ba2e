"""Has a model write the summary, in as many requests as its window needs."""

import asyncio
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from msgspec.structs import replace

from ctxchat.agent.model.calls import MOST_OVERFLOWS, SideCaller
from ctxchat.agent.model.connected import REPAIRS, ConnectedModel, is_about_size
from ctxchat.agent.model.policy import unpriced
from ctxchat.agent.model.window import ContextWindow
from ctxchat.agent.prompts import prompt
from ctxchat.agent.runtime import Runtime
from ctxchat.config.models import summary_spec
from ctxchat.context.cuts import stubs
from ctxchat.context.cuts.compact import Split, Summary, price_of
from ctxchat.context.cuts.records import joined, oldest_to_merge, records_of, stretch_of, summary_text
from ctxchat.context.cuts.summary import Written, check_on_topic, fill, quote_units, read_summary, summary_request, take
from ctxchat.context.notes import fence, quote, quote_model
from ctxchat.context.view import View
from ctxchat.core.entry import Message, full_text
from ctxchat.core.error import ChatError, ModelError
from ctxchat.core.model import Model, Purpose

_MOST_MISSES = 2  # in a row, after which a model is no longer asked at the end of the chat


@dataclass(frozen=True, slots=True)
class Task:
    view: View
    split: Split
    focus: str = ""
    most_cost: float | None = None  # what limits.cost leaves
    progress: Callable[[str], None] | None = None  # without it, the work goes unseen

    @property
    def messages(self) -> list[Message]:
        return [message for unit in self.split.leaving for message in unit.messages]

    @property
    def emphasis(self) -> str:
        return self.focus and f"\nGive most of the room to this topic: {self.focus}\n"

    def show(self, text: str) -> None:
        if self.progress:
            self.progress(text)


class Summariser:
    """It has a connection of its own, so that what its refusals teach never shrinks the chat's window."""

    def __init__(self, runtime: Runtime, window: ContextWindow) -> None:
        self._runtime, self._window = runtime, window
        self._connected: tuple[Model, ConnectedModel] | None = None  # with the chat's model at the time
        self._misses = 0
        self.compactions = 0  # under way

    @contextmanager
    def compacting(self) -> Iterator[None]:
        self.compactions += 1
        try:
            yield
        finally:
            self.compactions -= 1

    @property
    def uses_prefix(self) -> bool:
        """Whether it asks at the end of the chat's own request, which the provider's cache holds."""
        summary, chat = self._runtime.settings.summary, self._window.model.spec
        same = not summary.model or replace(summary_spec(self._runtime.settings, chat), window=chat.window) == chat
        return same and summary.prompt is None and self._misses < _MOST_MISSES

    @property
    def model(self) -> Model:
        """The chat's, until another has been connected."""
        return self._connected[1].model if self._connected else self._window.model

    async def connected(self) -> ConnectedModel:
        settings, chat = self._runtime.settings, self._window.model
        if self._connected is None or self._connected[0] is not chat:
            own = ConnectedModel(chat, self._window.meter)
            if settings.summary.model:
                spec, writable = summary_spec(settings, chat.spec), self._window.session.writable
                own = await ConnectedModel.load(spec, self._runtime, for_use=writable)
            self._connected = chat, own
        return self._connected[1]

    async def caller(self, purpose: Purpose = "summary") -> SideCaller:
        return SideCaller(self._runtime, self._window.session, await self.connected(), purpose)

    async def write(self, task: Task) -> Summary:
        """Raises ChatError, having changed nothing."""
        if self._window.budget.strategy == "provider" and (found := await self._by_provider(task)):
            return found
        caller = await self.caller()
        caller.shown, caller.most_cost, stated = task.progress is not None, task.most_cost, caller.connected.model
        if caller.most_cost is not None and stated.prices is None:
            self._runtime.front.tell_once(f"limits.cost cannot cover summaries. {unpriced(stated)}")
        try:
            return await self._on_prefix(caller, task) or await self._in_pieces(caller, task)
        except ChatError:
            caller.connected.model = stated  # no smaller request went through, so size was not the cause
            raise

    async def write_record(self, split: Split, focus: str, progress: Callable[[str], None]) -> Summary:
        """Of one stretch by itself, from quoted text."""
        caller = await self.caller()
        with self.compacting():
            summary = await self._in_pieces(caller, Task(View(), split, focus, progress=progress))
            text = "\n\n".join(record.text for record in summary.records) or summary.text
            return replace(summary, text=await self._shortened(caller, text, split.record))

    async def digest(self, text: str) -> str:
        """A few lines on what a long text holds, from as much of it as one request takes."""
        caller, weigh = await self.caller(), self._window.meter.text
        quoted = stubs.head_and_tail(text, min(caller.room(prompt("digest")), 30_000), caller.connected.meter.ceiling)
        completion = await caller.ask(fill(prompt("digest"), messages=fence(quote(quoted))))
        digest = read_summary(completion, weigh, quoted, shaped=False).text
        return stubs.head(digest, min(self._window.budget.offload_over // 6, 150), weigh)

    async def _on_prefix(self, caller: SideCaller, task: Task) -> Summary | None:
        """None where quoted text has to do, or is cheaper since no cache holds the chat."""
        window, view, split, now = self._window, task.view, task.split, self._runtime.clock()
        cache, weigh = window.connected.cache, window.meter.text
        warm = cache.keys and not cache.expired(window.model, now)
        if not (warm and self.uses_prefix and split.tokens and view.compaction is window.view.compaction):
            return None
        size = min(split.record, window.model.limit // 6, caller.reserve * 2 // 3)
        form = fill(prompt("record"), focus=task.emphasis, words=str(max(size // 2, 15)))
        request = summary_request(window.builder, view, split, prompt("summary_here"), form, size)
        if request is None:
            return None
        task.show("Summarising")
        try:
            completion = await caller.send(request.call, request.tokens, window.expected(request.pieces, now))
        except ModelError as error:
            if is_about_size(error) or error.kind in (*REPAIRS, "bad_request", "bad_call"):
                return None
            raise
        if window.connected.cache is cache:
            window.connected.cache = replace(cache, time=now)  # reading it has kept it alive
        source = "\n".join([view.summary, *map(full_text, task.messages)])
        try:
            written = read_summary(completion, weigh, source, instruction=form)
            check_on_topic(completion.text, source, mid_turn=view.unseen is view.last)
        except ChatError:
            self._misses += 1
            return None
        self._misses, earlier = 0, Summary(view.summary, records=tuple(records_of(view)))
        return replace(await self._with_record(caller, earlier, written, task.messages, split, size), cost=caller.cost)

    async def _in_pieces(self, caller: SideCaller, task: Task) -> Summary:
        """A record for each request. A prompt of the user's own asks for a whole summary, which replaces the last."""
        own, weigh, custom = caller.connected, self._window.meter.text, self._runtime.settings.summary.prompt
        view, split, messages = task.view, task.split, task.messages
        template = custom or f"{prompt('summary')} {prompt('record')}"
        focus = task.focus if custom and "{focus}" in custom else task.emphasis
        template += "" if "{focus}" in template else "\n{focus}"
        caller.afford(price_of(own.model, split)[1])  # half of a summary would be paid for in vain
        blocks = await asyncio.to_thread(quote_units, split.leaving, self._window.budget.tokens // 2, weigh)
        summary, whole, overflows = Summary(view.summary, records=tuple(records_of(view))), len(blocks), 0
        while blocks:
            size = min(split.asked if custom else split.record, own.model.limit // 6, caller.reserve * 2 // 3)
            values = {"focus": focus, "words": str(max(size // 2, 15))}
            earlier = stubs.head_and_tail(quote_model(summary.text), own.model.limit // 4, own.meter.ceiling)
            earlier = earlier and f"[earlier summary]\n{earlier}\n\n"
            if (room := caller.room(fill(template, messages=earlier, **values))) < 50:
                raise ChatError("summary", f"The window of {own.model.spec.id} is too small for the summary prompt.")
            piece, rest = await asyncio.to_thread(take, blocks, room, own.meter.ceiling)
            task.show(
                f"Summarising, {1 - len(blocks) / whole:.0%} done" if rest or len(blocks) < whole else "Summarising"
            )
            request = fill(template, messages=fence(earlier + piece), **values)
            try:
                completion = await caller.ask(request)
            except ModelError as error:
                if not is_about_size(error) or (overflows := overflows + 1) > MOST_OVERFLOWS:
                    raise
                if counted := own.learn_size(error, own.meter.text(request), caller.reserve, overflows):
                    own.meter.observe_text(request, counted)
                continue
            written = read_summary(completion, weigh, earlier + piece, shaped=not custom, instruction=template)
            read = messages[whole - len(blocks) : max(whole - len(rest), whole - len(blocks) + 1)]
            summary = replace(summary, records=()) if custom else summary
            summary, blocks = await self._with_record(caller, summary, written, read, split, size), rest
        if not whole:  # only the summary itself has to shrink
            summary = await self._merged(caller, summary, split, split.record)
        return replace(summary, records=() if custom else summary.records, cost=caller.cost)

    async def _with_record(
        self, caller: SideCaller, summary: Summary, written: Written, read: Sequence[Message], split: Split, size: int
    ) -> Summary:
        weigh = self._window.meter.text
        if weigh(written.text) >= split.tokens + weigh(summary.text):
            raise ChatError("summary", "The summary was unusable: it was no shorter than what it would replace.")
        record = stretch_of(read, await self._shortened(caller, written.text, size))
        summary = replace(
            summary,
            records=(*summary.records, record),
            goal=stubs.head(written.goal, max(size // 3, 20), weigh),
            topic=written.topic or summary.topic,
            quotes=summary.quotes + written.quotes,
        )
        return await self._merged(caller, summary, split, size)

    async def _merged(self, caller: SideCaller, summary: Summary, split: Split, size: int) -> Summary:
        """Only when room runs out are the oldest records written again, as one."""
        records, weigh = summary.records, self._window.meter.text
        if count := oldest_to_merge(records, summary.goal, split.asked, size, weigh):
            size = max(min(size, split.asked - weigh(summary.goal) - 10), 10)
            text = await self._shortened(caller, summary_text(records[:count]), size)
            records = (joined(records[:count], text), *records[count:])
        return replace(summary, text=summary_text(records, summary.goal), records=records)

    async def _shortened(self, caller: SideCaller, text: str, size: int) -> str:
        weigh, template = self._window.meter.text, prompt("merge")
        if weigh(text) > size:
            quoted = stubs.head_and_tail(quote_model(text), caller.room(template), caller.connected.meter.ceiling)
            with suppress(ChatError):
                completion = await caller.ask(fill(template, messages=fence(quoted), words=str(max(size // 2, 15))))
                text = min(text, read_summary(completion, weigh, text, instruction=template).text, key=len)
        return stubs.head_and_tail(text, size, weigh)

    async def _by_provider(self, task: Task) -> Summary | None:
        """Anthropic's own compaction, or None where ours has to stand in."""
        window, tell, weigh = self._window, self._runtime.front.tell_once, self._window.meter.text
        if not window.model.compacts:
            tell(f"{window.model.spec.id} offers no server-side compaction, so ctxchat writes its summaries.")
            return None
        view, split, focus = task.view, task.split, task.focus
        past = view.only(split.leaving)
        if focus or not past.units or window.builder.spare(past) < 0:
            why = "takes no focus" if focus else "cannot take this history in one request"
            tell(f"The provider's compaction {why}, so ctxchat writes this summary.")
            return None
        task.show("The provider is compacting")
        request = window.builder.request(past)
        caller = SideCaller(self._runtime, window.session, window.connected, "summary")
        caller.shown, caller.most_cost = task.progress is not None, task.most_cost
        completion = await caller.send(replace(request.call, compact=True), request.tokens)
        read_summary(completion, weigh, shaped=False)
        if weigh(completion.text) >= min(split.tokens + weigh(view.summary), window.budget.landing):
            tell("The provider's summary was too long for this window, so ctxchat writes its own.")
            return None
        return Summary(completion.text, block=completion.signed, cost=caller.cost)
