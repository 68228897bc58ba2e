"""Carries out the cuts in which the user chose the messages."""

import asyncio
from collections.abc import Sequence
from typing import Literal

from msgspec.structs import replace

from ctxchat.agent.compaction.cutter import Cutter, Order
from ctxchat.agent.compaction.hooks import run_hook
from ctxchat.agent.compaction.summariser import Summariser
from ctxchat.agent.compaction.undoing import triggers_at
from ctxchat.agent.model.window import ContextWindow
from ctxchat.agent.runtime import Runtime
from ctxchat.context.cuts import loss
from ctxchat.context.cuts.compact import Split, Summary, exchanges, price_of, weighed_texts
from ctxchat.context.cuts.records import goal_of, records_of, stretch_of, summary_text
from ctxchat.context.cuts.words import carry
from ctxchat.context.view import Unit, covers
from ctxchat.core.describe import MOST_ITEMS
from ctxchat.core.entry import Drop, Fold, Message, PutBack, Rewrite, Stretch, full_text
from ctxchat.core.error import ChatError
from ctxchat.core.event import Activity, Review
from ctxchat.core.labels import items_of
from ctxchat.core.report import Unchanged
from ctxchat.core.text import plural, short_count
from ctxchat.core.words import key_words

EditKind = Literal["drop", "compact", "restore"]

_TOO_LITTLE = 120  # tokens: the words around a summary take about half as many
_SAMPLED = 2000  # characters of each dropped message, and as many messages
_MOST_PER_TOKEN = 20  # characters, to refuse a long stretch without counting it


class Editor:
    """Each method takes whole units, oldest first."""

    def __init__(self, runtime: Runtime, window: ContextWindow, summariser: Summariser, cutter: Cutter) -> None:
        self._runtime, self._window, self._summariser, self._cutter = runtime, window, summariser, cutter
        self._session = window.session

    def frees(self, kind: EditKind, messages: Sequence[Message]) -> int:
        """About how many tokens it would; below 0 for those that it would add."""
        window = self._window
        if kind == "restore" and (size := _least_tokens(self._hidden(messages))) > window.budget.tokens:
            return -size
        plan = self._cutter.weighed(PutBack(messages=self._hidden(messages)) if kind == "restore" else _drop(messages))
        freed = plan.before - plan.after
        return max(freed - min(self._split((), 0).record, freed // 3) - 50, 0) if kind == "compact" else freed

    def drop(self, messages: Sequence[Message]) -> Drop | None:
        fresh = [each for each in messages if each.id not in self._session.branch.dropped]
        return self._session.append(self._cutter.weighed(_drop(fresh))) if fresh else None

    async def put_back(self, messages: Sequence[Message]) -> PutBack | None:
        window = self._window
        if not (hidden := self._hidden(messages)):
            return None
        plan = PutBack(messages=hidden, items=items_of(hidden, MOST_ITEMS))
        if (lacking := _least_tokens(hidden) - window.budget.tokens) <= 0:
            await window.warm(after := window.view.after(plan))
            lacking = -window.builder.spare(after)
        if lacking > 0:
            way_out = "Restore less, make room with /drop or /compact, or read it with /open."
            raise ChatError("usage", f"That is at least {lacking:,} tokens too large to restore. {way_out}")
        plan = self._cutter.weighed(plan)
        return self._session.append(replace(plan, hold=triggers_at(window, plan.after, after.count)))

    async def fold(self, messages: Sequence[Message], order: Order) -> Fold | Unchanged:
        """Summarise, in their place, those that are in view. An earlier such summary among them is written anew."""
        named, view = {each.id for each in messages}, self._window.view
        chosen = [unit for unit in view.units.values() if not named.isdisjoint(unit.entries)]
        if not chosen:
            raise ChatError("usage", "None of those messages is in view. /context lists those that are.")
        if sum(self._window.weights.units.get(unit.id, 0) for unit in chosen) < _TOO_LITTLE:
            return Unchanged("little to compact")
        return await self._fold({entry for unit in chosen for entry in unit.entries}, order)

    def holders(self, dropped: Sequence[Message]) -> list[Stretch]:
        """The records of the summary, and the summaries of stretches, that may hold something of these messages."""
        view, ids = self._window.view, [each.id for each in dropped]
        words = key_words(" ".join(full_text(each)[:_SAMPLED] for each in dropped[-_SAMPLED:]))
        records = records_of(view)
        goals = dict.fromkeys(records[-1:], goal_of(view.summary))
        return [
            each
            for each in (*records, *(fold.stretch for fold in view.folds))
            if covers(each, ids) or self._borrows(each, words & key_words(f"{each.text} {goals.get(each, '')}"))
        ]

    def _borrows(self, stretch: Stretch, words: set[str]) -> bool:
        """Whether one of these words is in none of its own messages. A summariser sees more than it is asked about."""
        for entry in self._session.log.forwards(stretch.first, stretch.last + 1):
            if not words:
                break
            if isinstance(entry, Message) and self._session.branch.for_model(entry.id):
                words = words - key_words(full_text(entry))
        return bool(words)

    def price_of_rewriting(self, holders: Sequence[Stretch]) -> tuple[int, float | None]:
        """About how many tokens would be read, and what that would cost."""
        sizes = self._session.log.text_sizes()
        tokens = sum(size for entry, _, size in sizes if any(covers(each, [entry]) for each in holders)) // 4
        return tokens, price_of(self._summariser.model, self._split((), tokens))[1]

    async def rewrite(self, holders: Sequence[Stretch]) -> None:
        """Write them again from the originals that are not dropped."""
        for fold in [each for each in self._window.view.folds if each.stretch in holders]:
            await self._fold(set(fold.entries), Order(focus=fold.focus), again=True)
        view, records = self._window.view, list[Stretch]()
        old, goal = records_of(view), goal_of(view.summary) if view.records else ""
        if view.compaction is None or not any(each in holders for each in old):
            return
        for record in old:
            if record in holders:
                split = await self._counted(self._session.units_between(record.first, record.last))
                summary = await self._write(split, "") if split.tokens >= _TOO_LITTLE else _quoted(split.leaving)
                record, goal = replace(record, text=summary.text), summary.goal if record is old[-1] else goal
            records += [record] * bool(record.text)
        plan = Rewrite(cut=view.compaction.id, summary=summary_text(records, goal), records=tuple(records))
        self._session.append(self._cutter.weighed(plan))

    async def _fold(self, entries: set[int], order: Order, *, again: bool = False) -> Fold | Unchanged:
        window, units = self._window, self._session.units_between(min(entries), max(entries))
        split = await self._counted([unit for unit in units if unit.id in entries])
        messages = [message for unit in split.leaving for message in unit.messages]
        event = {"strategy": "summary", "focus": order.focus, "automatic": False}
        await run_hook(self._runtime, window, "before_compact", split, **event)
        short = again and split.tokens < _TOO_LITTLE
        summary = _quoted(split.leaving) if short else await self._write(split, order.focus)
        words = carry(
            (), exchanges(messages), summary.quotes, window.view.unpinned, min(window.budget.words, split.tokens // 10)
        )

        def plan(text: str) -> Fold:
            missing = loss.missing(weighed_texts(split.leaving), "\n".join([text, *(said.text for said in words)]))
            ids = tuple(each.id for each in messages)
            fold = Fold(
                entries=ids, stretch=stretch_of(messages, text), words=words, focus=order.focus, missing=tuple(missing)
            )
            return self._cutter.weighed(fold)

        fold = plan(summary.text)
        if fold.after >= fold.before and not again:
            raise ChatError("summary", "The summary was unusable: it was no shorter than what it would replace.")
        text: str | None = summary.text
        if order.preview:
            note = f"{plural(len(messages), 'message')}, {short_count(fold.before)} → {short_count(fold.after)} tokens"
            question = Review("Replace them with this summary?", summary.text, note)
            if not (text := await self._runtime.front.review_until_taken(question, self._cutter.checked)):
                return Unchanged("summary dropped")
        added = self._cutter.fitting(
            await run_hook(self._runtime, window, "after_compact", split, summary=text, **event)
        )
        return self._session.append(plan(f"{text}\n\n{added}".strip()))

    async def _write(self, split: Split, focus: str) -> Summary:
        try:
            return await self._summariser.write_record(split, focus, lambda text: self._runtime.emit(Activity(text)))
        finally:
            self._runtime.emit(Activity(""))

    async def _counted(self, units: Sequence[Unit]) -> Split:
        texts = (unit.text(each) if unit.stub(each) else full_text(each) for unit in units for each in unit.messages)
        return self._split(units, await asyncio.to_thread(lambda: sum(map(self._window.meter.text, texts))))

    def _split(self, units: Sequence[Unit], tokens: int) -> Split:
        budget = self._window.budget
        return Split(tuple(units), 0, tokens, budget.summary, budget.landing)

    def _hidden(self, messages: Sequence[Message]) -> tuple[Message, ...]:
        """Those of the units that are not wholly in view."""
        view = self._window.view
        return tuple(each for each in messages if (unit := view.unit_of(each.id)) is None or unit.stubs)


def _drop(messages: Sequence[Message]) -> Drop:
    return Drop(entries=tuple(each.id for each in messages), items=items_of(messages, MOST_ITEMS))


def _least_tokens(messages: Sequence[Message]) -> int:
    return sum(len(full_text(each)) for each in messages) // _MOST_PER_TOKEN


def _quoted(units: Sequence[Unit]) -> Summary:
    """So little is left that it is its own summary."""
    messages = (each for unit in units for each in unit.messages)
    return Summary("\n".join(f"{type(each).__name__}: {full_text(each)}" for each in messages))
