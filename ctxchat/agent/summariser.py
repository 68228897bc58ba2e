"""Has a model write the summary, in as many requests as its window needs."""

import asyncio
import math
from collections.abc import Callable
from itertools import count

from ctxchat.agent.engine import Engine
from ctxchat.agent.prompts import prompt
from ctxchat.agent.retry import with_retries
from ctxchat.agent.speaker import Speaker
from ctxchat.context.budget import reserve_for
from ctxchat.context.cuts import stubs
from ctxchat.context.cuts.compact import Split, Summary
from ctxchat.context.cuts.rules import Quotes
from ctxchat.context.cuts.summary import fence, fill, quote_units, read_summary, take
from ctxchat.context.view import View
from ctxchat.core.error import ChatError, ModelError
from ctxchat.core.model import Call, Completion, Purpose, Usage

MOST_OVERFLOWS = 5


class Scribe:
    """Makes requests of one message, outside the conversation, and adds up what they cost."""

    def __init__(self, engine: Engine, speaker: Speaker, purpose: Purpose = "summary", *, shown: bool = True) -> None:
        self._engine, self.speaker, self._purpose, self._shown = engine, speaker, purpose, shown
        self.cost: float | None = 0.0

    @property
    def reserve(self) -> int:
        return reserve_for(self.speaker.model, self.speaker.model.window)

    def room(self, frame: str) -> int:
        """For quoted text, in a request whose other text is `frame`."""
        return self.speaker.model.window - self.reserve - self.speaker.meter.ceiling(frame) - 60

    async def ask(self, text: str) -> Completion:
        call = Call(self.speaker.model, [{"role": "user", "content": text}], [], self.reserve)
        completion = await self.send(call, self.speaker.meter.text(text) + 7)
        if completion.usage:
            self.speaker.meter.observe_text(text, completion.usage.input)
            self._engine.save()
        return completion

    async def send(self, call: Call, tokens: int) -> Completion:
        completion, spend = await with_retries(
            self._engine.services,
            lambda: self._engine.call(self.speaker, self._purpose, call, tokens),
            shown=self._shown,
        )
        self.cost = None if self.cost is None or spend.cost is None else self.cost + spend.cost
        return completion


def price_of(speaker: Speaker, split: Split) -> tuple[int, float | None]:
    """About how many requests a summary would take, and what they would cost."""
    model = speaker.model
    size = min(split.asked, model.window // 6)
    requests = math.ceil(split.tokens / max(model.window - reserve_for(model, model.window) - size - 400, 100))
    each = Usage(split.tokens // max(requests, 1) + size + 300, size)
    return requests, requests * model.prices.cost(each) if model.prices else None


async def write_summary(
    engine: Engine, view: View, split: Split, focus: str = "", progress: Callable[[str], None] | None = None
) -> Summary:
    """Raises ChatError, having changed nothing. Without `progress` it works unseen."""
    if engine.budget.strategy == "provider" and (found := await _by_provider(engine, view, split, focus, progress)):
        return found
    scribe = Scribe(engine, await engine.writer(), shown=progress is not None)
    custom = engine.services.settings.summary.prompt
    template = custom or prompt("summary")
    if not custom or "{focus}" not in custom:
        template += "" if "{focus}" in template else "\n{focus}"
        focus = focus and f"\nGive most of the room to this topic: {focus}\n"
    blocks = await asyncio.to_thread(quote_units, split.leaving, engine.budget.tokens // 2, engine.meter.text)
    whole, text, quotes, overflows = sum(map(len, blocks)) or 1, view.summary, Quotes(), 0
    for number in count(1):
        size = min(split.asked, scribe.speaker.model.window // 6, scribe.reserve * 2 // 3)
        values = {"focus": focus, "words": str(max(size // 2, 15))}
        if number == 1 and text and scribe.speaker.meter.ceiling(text) > 2 * size:
            blocks, text = [f"[earlier summary]\n{text}", *blocks], ""  # too long to carry along: it is read in pieces
        earlier = text and f"[earlier summary]\n{text}\n\n"
        room = scribe.room(fill(template, messages=earlier, **values))
        if room < 50:
            raise ChatError(
                "summary", f"The window of {scribe.speaker.model.spec.id} is too small for the summary prompt."
            )
        piece, rest = await asyncio.to_thread(take, blocks, room, scribe.speaker.meter.ceiling)
        if progress:
            done = 1 - sum(map(len, blocks)) / whole
            progress(f"Summarising, {max(done, 0):.0%} done" if rest or number > 1 else "Summarising")
        request = fill(template, messages=fence(earlier + piece), **values)
        try:
            completion = await scribe.ask(request)
        except ModelError as error:
            if error.kind != "overflow" or (overflows := overflows + 1) > MOST_OVERFLOWS:
                raise
            _learn(engine, scribe, error, request, overflows)
            continue
        text, found_quotes = read_summary(completion, engine.meter.text, shaped=not custom, instruction=template)
        text, quotes, blocks = await _bounded(engine, scribe, text, size, split), quotes + found_quotes, rest
        if not blocks:
            break
    return Summary(text, quotes, cost=scribe.cost)


async def write_digest(engine: Engine, text: str) -> str:
    """A few lines on what a long text holds, from as much of it as one request takes."""
    scribe = Scribe(engine, await engine.writer())
    room = min(scribe.room(prompt("digest")), 30_000)
    quoted = stubs.head_and_tail(text, room, scribe.speaker.meter.ceiling)
    completion = await scribe.ask(fill(prompt("digest"), messages=fence(quoted)))
    digest, _ = read_summary(completion, engine.meter.text, shaped=False)
    return stubs.head(digest, min(engine.budget.offload_over // 6, 150), engine.meter.text)


def _learn(engine: Engine, scribe: Scribe, refusal: ModelError, request: str, attempt: int) -> None:
    speaker = scribe.speaker
    if refusal.counted:
        speaker.meter.observe_text(request, refusal.counted)
    speaker.learn_window(refusal, (refusal.counted or speaker.meter.text(request)) + scribe.reserve, attempt)
    if speaker is engine.speaker:
        engine.configure()


async def _bounded(engine: Engine, scribe: Scribe, text: str, size: int, split: Split) -> str:
    weigh = engine.meter.text
    if weigh(text) >= split.tokens + weigh(engine.view.summary):
        raise ChatError("summary", "The summary was unusable: it was no shorter than what it would replace.")
    if weigh(text) > size:
        request = fill(prompt("shorten"), messages=fence(text), words=str(max(size // 2, 15)))
        try:
            shorter, _ = read_summary(await scribe.ask(request), weigh)
        except ChatError:
            shorter = text
        text = min(text, shorter, key=len)
    return stubs.head_and_tail(text, size, weigh)


async def _by_provider(
    engine: Engine, view: View, split: Split, focus: str, progress: Callable[[str], None] | None
) -> Summary | None:
    """Anthropic's own compaction, or None where ours has to stand in."""
    model = engine.speaker.model
    if not model.compacts:
        engine.tell_once(f"{model.spec.id} offers no server-side compaction, so ctxchat writes its summaries.")
        return None
    past = view.after()
    past.units = {unit.id: unit for unit in split.leaving}
    if focus or not past.units or engine.projector.spare(past) < 0:
        why = "takes no focus" if focus else "cannot take this history in one request"
        engine.tell_once(f"The provider's compaction {why}, so ctxchat writes this summary.")
        return None
    if progress:
        progress("The provider is compacting")
    request, scribe = (
        engine.projector.request(past, to_send=False),
        Scribe(engine, engine.speaker, shown=bool(progress)),
    )
    call = Call(model, request.call.messages, request.call.tools, request.call.max_tokens, compact=True)
    completion = await scribe.send(call, request.tokens)
    read_summary(completion, engine.meter.text, shaped=False)
    if engine.meter.text(completion.text) >= min(split.tokens + engine.meter.text(view.summary), engine.budget.landing):
        engine.tell_once("The provider's summary was too long for this window, so ctxchat writes its own.")
        return None
    return Summary(completion.text, block=completion.signed, cost=scribe.cost)
