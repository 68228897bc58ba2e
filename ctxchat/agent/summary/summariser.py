"""Has a model write the summary, in as many requests as its window needs."""

import asyncio
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from msgspec.structs import replace

from ctxchat.agent.model.calls import MOST_OVERFLOWS, ModelAccess, SideCaller
from ctxchat.agent.model.connected import REPAIRS, ConnectedModel, is_about_size
from ctxchat.agent.model.image_limits import IMAGE_LIMITS
from ctxchat.agent.model.policy import unpriced
from ctxchat.agent.model.window import ContextWindow
from ctxchat.agent.prompts import prompt
from ctxchat.config.models import summary_spec
from ctxchat.config.settings import Settings
from ctxchat.context.cuts import stubs
from ctxchat.context.cuts.compact import NewSummary, with_lost_details
from ctxchat.context.cuts.images import within_limits
from ctxchat.context.cuts.paying import price_of_summary
from ctxchat.context.cuts.records import joined, oldest_to_merge, stretch_of
from ctxchat.context.cuts.split import Split
from ctxchat.context.cuts.summary import (
    Written,
    check_on_topic,
    fill,
    quote_units,
    read_summary,
    summary_request,
    take,
    without_invented_handles,
)
from ctxchat.context.cuts.summary_fields import RULES_SCHEMA, fields_schema, in_the_usual_form, sentences_meant
from ctxchat.context.cuts.words import typed
from ctxchat.context.notes import fence, quote, quote_model
from ctxchat.context.view import View
from ctxchat.core.copies import Stretch, Summary
from ctxchat.core.entry import Message, User, full_text
from ctxchat.core.error import ChatError, ModelError
from ctxchat.core.event import Activity
from ctxchat.core.message import Json
from ctxchat.core.model import Model, Purpose
from ctxchat.core.text import one_line

_LONGEST_TOPIC = 90  # characters
_LEAST_ROOM = 50  # tokens of quoted text in one request
_MOST_DIGESTED = 30_000  # tokens of a long text that are read for its digest
_LONGEST_DIGEST = 150  # tokens
_MOST_MISSES = 2  # in a row, after which a model is no longer asked at the end of the chat
# These faults come from the chat's own request, so a request with only quoted text may pass.
_MENDED_BY_QUOTING = (*REPAIRS, *IMAGE_LIMITS, "quota", "bad_request", "bad_call", "no_answer")


@dataclass(frozen=True, slots=True)
class SummaryTask:
    view: View
    split: Split
    focus: str = ""
    most_cost: float | None = None  # what limits.cost leaves
    shown: bool = False  # the user waits for it, and is told how it gets on

    @property
    def emphasis(self) -> str:
        return f"\nGive most of the room to this topic: {self.focus}\n" if self.focus else ""

    @property
    def earlier(self) -> Summary:
        """Return the summary that the new records join. A stretch that the user chose is summarised by itself."""
        return Summary() if self.split.in_place else self.view.summary

    def words(self, room: int) -> str:
        """Return how many words to ask for. A model fills what it is given, even where the messages were shorter."""
        return _words_for(min(room, self.split.tokens // 2))

    def record(self, read: Sequence[Message], text: str, topic: str = "") -> Stretch:
        """Return the record of these messages. Where one stands in for a stretch, the record covers that too."""
        ids = {message.id for message in read}
        behind = (entry for unit in self.split.leaving if unit.left_by and unit.id in ids for entry in unit.entries)
        previous = None if self.split.in_place else self.view.compaction
        stretch = stretch_of(read, text, since=previous.boundary if previous else 0)
        return replace(stretch, last=max([read[-1].id, *behind]), topic=one_line(topic, _LONGEST_TOPIC))


class Summariser:
    """A summariser has its own connection, so that what its refusals teach never shrinks the chat's window."""

    def __init__(self, access: ModelAccess, window: ContextWindow, settings: Settings) -> None:
        self._access = access
        self._window = window
        self._settings = settings
        self._connected: tuple[Model, ConnectedModel] | None = None  # with the chat's model at the time
        self._misses = 0
        self.compactions = 0  # under way
        self.usable = True  # as far as is known; its settings may be wrong
        self.failed_at = 0  # the size of the chat's request when a summary last failed

    @contextmanager
    def compacting(self) -> Iterator[None]:
        self.compactions += 1
        try:
            yield
        finally:
            self.compactions -= 1

    @property
    def uses_prefix(self) -> bool:
        """Return whether it asks at the end of the chat's own request, which the provider's cache holds."""
        summary = self._settings.summary
        chat = self._window.model.spec
        same = not summary.model or replace(summary_spec(self._settings, chat), window=chat.window) == chat
        return same and summary.prompt is None and self._misses < _MOST_MISSES

    @property
    def model(self) -> Model:
        """Return the model that writes summaries. It is the chat's until another has been connected."""
        return self._connected[1].model if self._connected else self._window.model

    @property
    def blocks_the_chat(self) -> bool:
        """Return whether it shares a server with the chat, and that answers one request at a time."""
        server = self._window.model.spec.api_base
        return self.model.spec.api_base == server and (self.model.profile.serial or self._access.traffic[server].serial)

    async def try_to_connect(self) -> None:
        """A fault is kept for the compaction that meets it, since the chat can go on until then."""
        try:
            await self.connected()
        except ChatError:
            self.usable = False
        else:
            self.usable = True

    async def connected(self) -> ConnectedModel:
        settings = self._settings
        chat = self._window.model
        if self._connected is None or self._connected[0] is not chat:
            own = ConnectedModel(chat, self._window.meter, self._access.clock)
            if settings.summary.model:
                spec = summary_spec(settings, chat.spec)
                writable = self._window.session.writable
                access = self._access
                own = await ConnectedModel.load(
                    spec, access.database, access.front.emit, access.clock, for_use=writable
                )
            self._connected = chat, own
        return self._connected[1]

    async def caller(self, purpose: Purpose = "summary") -> SideCaller:
        return SideCaller(self._access, self._window.session, await self.connected(), purpose)

    async def write(self, task: SummaryTask) -> NewSummary:
        """Raise ChatError, having changed nothing, if no usable summary can be had."""
        by_provider = self._window.budget.strategy == "provider" and not task.split.in_place
        new = await self._by_provider(task) if by_provider else None
        new = new or await self._by_prompt(task)
        return await asyncio.to_thread(with_lost_details, task.view.after(), task.split, new, self._window.meter.text)

    async def digest(self, text: str) -> str:
        """Return a few lines on what a long text holds, from as much of it as one request takes."""
        caller = await self.caller()
        weigh = self._window.meter.text
        room = min(caller.room(prompt("digest")), _MOST_DIGESTED)
        quoted = stubs.head_and_tail(text, room, caller.connected.meter.ceiling)
        completion = await caller.ask(fill(prompt("digest"), messages=fence(quote(quoted))))
        digest = read_summary(completion, weigh, quoted, shaped=False).text
        return stubs.head(digest, min(self._window.budget.offload_over // 6, _LONGEST_DIGEST), weigh)

    async def _by_prompt(self, task: SummaryTask) -> NewSummary:
        caller = await self.caller()
        caller.shown = task.shown
        caller.most_cost = task.most_cost
        stated = caller.connected.model
        if caller.most_cost is not None and stated.prices is None:
            self._access.front.tell_once(f"limits.cost cannot cover summaries. {unpriced(stated)}")
        try:
            new = await self._on_prefix(caller, task) or await self._in_pieces(caller, task)
        except ChatError:
            caller.connected.model = stated  # no smaller request went through, so size was not the cause
            raise
        if task.split.in_place:
            text = "\n\n".join(record.text for record in new.summary.records)
            record = joined(new.summary.records, await self._shortened(caller, text, task.split.record))
            new = replace(new, summary=Summary((record,)))
        if stated.profile.small:
            new = replace(new, quotes=new.quotes + await _standing_instructions(caller, task.split.messages))
        return replace(new, cost=caller.cost)

    async def _on_prefix(self, caller: SideCaller, task: SummaryTask) -> NewSummary | None:
        """Ask at the end of the chat's own request. Return None where quoted text has to do, or is cheaper."""
        window = self._window
        view = task.view
        split = task.split
        cache = window.connected.cache
        now = self._access.clock()
        is_cached = cache.keys and not cache.expired(window.model, now)
        is_the_chats_past = view.compaction is window.view.compaction and not split.in_place
        if not (is_cached and is_the_chats_past and self.uses_prefix and split.tokens):
            return None
        size = min(split.record, window.model.limit // 6, caller.reserve * 2 // 3)
        form = fill(_record_prompt(window.model), focus=task.emphasis, words=task.words(size))
        request = summary_request(window.builder, view, split, prompt("summary_here"), form, size)
        if request is None:
            return None
        self._show(task, "Summarising")
        call = replace(request.call, guide=_guide(window.model, task.words(size)))
        try:
            completion = in_the_usual_form(
                await caller.send(call, request.tokens, window.expected(request.pieces, now))
            )
        except ModelError as error:
            if is_about_size(error) or error.kind in _MENDED_BY_QUOTING:
                return None
            raise
        if window.connected.cache is cache:
            window.connected.cache = replace(cache, time=now)  # reading it has kept it alive
        source = "\n".join([view.summary.text, *map(full_text, split.messages)])
        try:
            written = read_summary(completion, window.meter.text, source, instruction=form)
            check_on_topic(completion.text, source, mid_turn=view.unseen is view.last)
        except ChatError:
            self._misses += 1
            return None
        self._misses = 0
        # The definitions of the tools give a handle as an example.
        shown = "\n".join(piece.text for piece in request.pieces if piece.part != "tools")
        written = without_invented_handles(written, shown)
        return await self._with_record(caller, task, NewSummary(task.earlier), written, split.messages, size)

    async def _in_pieces(self, caller: SideCaller, task: SummaryTask) -> NewSummary:
        """Quote the messages in as many requests as it takes, each of which gives one record."""
        own = caller.connected
        weigh = self._window.meter.text
        split = task.split
        messages = split.messages
        users_prompt = self._settings.summary.prompt
        template = users_prompt or f"{prompt('summary')} {_record_prompt(own.model)}"
        focus = task.focus if users_prompt and "{focus}" in users_prompt else task.emphasis
        if "{focus}" not in template:
            template += "\n{focus}"
        caller.afford(price_of_summary(own.model, split).cost)  # half of a summary would be paid for in vain
        blocks = await asyncio.to_thread(quote_units, split.leaving, self._window.budget.tokens // 2, weigh)
        if not blocks:  # only the summary itself has to shrink
            summary = replace(task.earlier, added="", block=None)
            return NewSummary(await self._merged(caller, summary, split, split.record))

        new = NewSummary(task.earlier)
        overflows = 0
        while blocks:
            done = len(messages) - len(blocks)  # each message is one block
            size = min(split.asked if users_prompt else split.record, own.model.limit // 6, caller.reserve * 2 // 3)
            values = {"focus": focus, "words": _words_for(size) if users_prompt else task.words(size)}
            earlier = stubs.head_and_tail(quote_model(new.summary.text), own.model.limit // 4, own.meter.ceiling)
            if earlier:
                earlier = f"[earlier summary]\n{earlier}\n\n"
            room = caller.room(fill(template, messages=earlier, **values))
            if room < _LEAST_ROOM:
                raise ChatError("summary", f"The window of {own.model.spec.id} is too small for the summary prompt.")
            piece, rest, splits_a_message = await asyncio.to_thread(take, blocks, room, own.meter.ceiling)
            self._show(task, f"Summarising, {done / len(messages):.0%} done" if rest or done else "Summarising")
            request = fill(template, messages=fence(earlier + piece), **values)
            guide = None if users_prompt else _guide(own.model, values["words"])
            try:
                completion = in_the_usual_form(await caller.ask(request, guide))
            except ModelError as error:
                overflows += 1
                if not is_about_size(error) or overflows > MOST_OVERFLOWS:
                    raise
                if counted := own.learn_size(error, own.meter.text(request), caller.reserve, overflows):
                    own.meter.observe_text(request, counted)
                continue
            written = read_summary(completion, weigh, earlier + piece, shaped=not users_prompt, instruction=template)
            written = without_invented_handles(written, earlier + piece)
            # A message that is split between two requests belongs to both records.
            read = messages[done : len(messages) - len(rest) + (1 if splits_a_message else 0)]
            new = await self._with_record(caller, task, new, written, read, size)
            blocks = rest
        return new

    async def _with_record(
        self,
        caller: SideCaller,
        task: SummaryTask,
        new: NewSummary,
        written: Written,
        read: Sequence[Message],
        size: int,
    ) -> NewSummary:
        """Add what was written of the messages `read` to the summary so far."""
        weigh = self._window.meter.text
        if weigh(written.text) >= task.split.tokens + weigh(new.summary.text):
            raise ChatError("summary", "The summary was unusable: it was no shorter than what it would replace.")
        record = task.record(read, await self._shortened(caller, written.text, size), written.topic)
        records = (*new.summary.records, record)
        if self._settings.summary.prompt:  # that asks for a whole summary, which replaces the last
            records = (joined(records, record.text),)
        summary = Summary(records, goal=stubs.head(written.goal, max(size // 3, 20), weigh))
        return NewSummary(await self._merged(caller, summary, task.split, size), new.quotes + written.quotes)

    async def _merged(self, caller: SideCaller, summary: Summary, split: Split, size: int) -> Summary:
        """Only when room runs out are the oldest records written again, as one."""
        weigh = self._window.meter.text
        count = oldest_to_merge(summary, split.asked, size, weigh)
        if not count:
            return summary
        oldest = summary.records[:count]
        size = max(min(size, split.asked - weigh(summary.goal) - 10), 10)
        merged = joined(oldest, await self._shortened(caller, Summary(oldest).text, size))
        return replace(summary, records=(merged, *summary.records[count:]))

    async def _shortened(self, caller: SideCaller, text: str, size: int) -> str:
        weigh = self._window.meter.text
        template = prompt("merge")
        if weigh(text) > size:
            quoted = stubs.head_and_tail(quote_model(text), caller.room(template), caller.connected.meter.ceiling)
            with suppress(ChatError):
                completion = await caller.ask(fill(template, messages=fence(quoted), words=_words_for(size)))
                written = read_summary(completion, weigh, text, instruction=template)
                text = min(text, without_invented_handles(written, text).text, key=len)
        return stubs.head_and_tail(text, size, weigh)

    async def _by_provider(self, task: SummaryTask) -> NewSummary | None:
        """Have the provider compact the history, or return None where our own summary has to stand in."""
        window = self._window
        tell = self._access.front.tell_once
        weigh = window.meter.text
        if not window.model.profile.native_compaction:
            tell(f"{window.model.spec.id} offers no server-side summaries, so ctxchat writes them.")
            return None
        view = task.view
        split = task.split
        focus = task.focus
        past = view.only(split.leaving)
        if focus or not past.units or window.builder.spare(past) < 0:
            why = "takes no focus" if focus else "cannot take this history in one request"
            tell(f"The provider {why}, so ctxchat writes this summary.")
            return None
        self._show(task, "The provider is summarising")
        request = window.builder.request(within_limits(window.builder, past))
        caller = SideCaller(self._access, window.session, window.connected, "summary")
        caller.shown = task.shown
        caller.most_cost = task.most_cost
        completion = await caller.send(replace(request.call, compact=True), request.tokens)
        read_summary(completion, weigh, shaped=False)
        if weigh(completion.text) >= min(split.tokens + weigh(view.summary.text), window.budget.landing):
            tell("The provider's summary was too long for this window, so ctxchat writes its own.")
            return None
        record = joined([*view.summary.records, task.record(split.messages, "")], completion.text)
        return NewSummary(Summary((record,), block=completion.signed), cost=caller.cost)

    def _show(self, task: SummaryTask, text: str) -> None:
        if task.shown:
            self._access.front.emit(Activity(text))


async def _standing_instructions(caller: SideCaller, messages: Sequence[Message]) -> tuple[str, ...]:
    """Ask a small model which of the user's sentences these are. The summary is of use even if that fails."""
    said = [typed(message) for message in messages if isinstance(message, User)]
    if not any(said):
        return ()
    quoted = stubs.head_and_tail(quote("\n".join(said)), caller.room(prompt("rules")), caller.connected.meter.ceiling)
    try:
        completion = await caller.ask(fill(prompt("rules"), messages=fence(quoted)), RULES_SCHEMA)
    except ChatError:
        return ()
    return sentences_meant(completion.text, said)


def _record_prompt(model: Model) -> str:
    return prompt("record_fields" if model.profile.small else "record")


def _guide(model: Model, words: str) -> Json | None:
    return fields_schema(int(words)) if model.profile.small else None


def _words_for(tokens: int) -> str:
    """Return how many words to ask for. Models overshoot, and a word is more than one token."""
    return str(max(tokens // 2, 15))
