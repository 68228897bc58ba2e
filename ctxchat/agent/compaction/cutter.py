"""Carries out cuts. The user's commands, the automatic triggers and the model's own request all end here."""

import asyncio
from dataclasses import dataclass
from typing import TypeVar

from msgspec.structs import replace

from ctxchat.agent.compaction.hooks import run_hook
from ctxchat.agent.compaction.summariser import Summariser, Task
from ctxchat.agent.model.window import ContextWindow
from ctxchat.agent.runtime import Runtime
from ctxchat.context.cuts import compact, stubs
from ctxchat.context.cuts.compact import Split, Summary
from ctxchat.context.view import View
from ctxchat.core.entry import Compaction, Cut, DropInserts, Revision, Shrink, handle
from ctxchat.core.error import ChatError
from ctxchat.core.event import Activity, Notice, Review
from ctxchat.core.report import Unchanged
from ctxchat.core.size import Size
from ctxchat.core.text import plural, short_count

AnyCut = TypeVar("AnyCut", bound=Cut | DropInserts)

_TOO_LITTLE = 80  # tokens: the words around a summary take about as many


@dataclass(frozen=True, slots=True)
class Order:
    """How a compaction was asked for."""

    focus: str = ""
    keep: Size | None = None
    preview: bool = False
    everything: bool = False  # also what earlier compactions took out
    automatic: bool = False
    most_cost: float | None = None  # what limits.cost leaves


AUTOMATIC = Order(automatic=True)


class Cutter:
    def __init__(self, runtime: Runtime, window: ContextWindow, summariser: Summariser) -> None:
        self._runtime, self._window, self._summariser = runtime, window, summariser
        self._session, self._emit = window.session, runtime.emit

    def commit(self, cut: Shrink, *, automatic: bool = False) -> Shrink:
        return self._session.append(replace(self.weighed(cut), automatic=automatic))

    def drop_inserts(self) -> None:
        if any(insert.topic != "pin" for insert in self._window.view.inserts.values()):
            self._session.append(self.weighed(DropInserts()))

    async def offload(self, plan: Shrink | None, *, automatic: bool = False) -> Shrink | None:
        if plan and self._runtime.settings.offload.digest:
            plan = await self._with_digests(plan)
        return self.commit(plan, automatic=automatic) if plan else None

    async def compact(self, order: Order) -> Compaction | Unchanged:
        window = self._window
        view = self._session.uncompacted() if order.everything else window.view
        if order.everything:
            await window.warm(view)
        split = compact.plan_by_hand(window.builder, view, order.keep)
        if split is None or (split.tokens < _TOO_LITTLE and not order.everything):
            return Unchanged("little to compact")
        with self._summariser.compacting():
            if window.budget.strategy == "window" and not (order.focus or order.preview or order.everything):
                return await self.slide(split, order)
            return await self.summarise(split, order, view)

    async def slide(self, split: Split, order: Order) -> Compaction:
        await self._before(split, order, "window")
        cut = await self._slid(split)
        return await self._append(cut, await self._after(cut, split, order), order)

    async def offload_history(self) -> Compaction | None:
        window = self._window
        split = compact.plan_by_hand(window.builder, window.view)
        cut = replace(await self._slid(split), strategy="offload") if split else None
        if not (split and cut and cut.after < cut.before):
            return None
        await self._before(split, Order(), "offload")
        return await self._append(cut, await self._after(cut, split, Order()), Order())

    async def summarise(self, split: Split, order: Order, view: View) -> Compaction | Unchanged:
        """The history changes in one step, and only once a usable summary exists."""
        if split.room < compact.SHORTEST_SUMMARY:
            raise ChatError("summary", "The window has no room for a summary.")
        await self._before(split, order)
        try:
            task = Task(view, split, order.focus, order.most_cost, lambda text: self._emit(Activity(text)))
            summary = await self._summariser.write(task)
        finally:
            self._emit(Activity(""))
        cut = await self._drafted(split, summary, order, view)
        if order.preview:
            note = f"{plural(cut.count, 'message')}, {short_count(cut.before)} → {short_count(cut.after)} tokens"
            question = Review("Replace them with this summary?", cut.summary, note)
            if not (taken := await self._runtime.front.review_until_taken(question, self.checked)):
                return Unchanged("summary dropped")
            if taken != cut.summary:
                cut = replace(cut, summary=taken, records=(), block=None)
        return await self._append(cut, await self._after(cut, split, order), order, summary.cost, view)

    async def run_hooks(self, split: Split, summary: Summary) -> str:
        """For a summary that was written in the background. Gives what is to be added to it."""
        await self._before(split, AUTOMATIC)
        return await self._after(await self._drafted(split, summary, AUTOMATIC, self._window.view), split, AUTOMATIC)

    async def swap_in(self, split: Split, summary: Summary, added: str) -> None:
        await self._append(
            await self._drafted(split, summary, AUTOMATIC, self._window.view), added, AUTOMATIC, summary.cost
        )

    def revise(self, text: str) -> None:
        if compaction := self._window.view.compaction:
            self._session.append(Revision(cut=compaction.id, summary=self.checked(text)))

    async def _slid(self, split: Split) -> Compaction:
        view = self._window.view
        cut = await asyncio.to_thread(compact.slid, self._window.builder, view.after(), split)
        return await self._with_words(cut, view, split)

    async def _with_words(self, cut: Compaction, view: View, split: Split) -> Compaction:
        """The new texts are counted off the event loop."""
        window, cut = self._window, replace(cut, id=self._session.next_id)
        await window.warm(view.after(cut))
        cut = compact.with_words(window.builder, view, cut, split.landing)
        await window.warm(view.after(cut))
        return self.weighed(cut, view)

    async def _drafted(self, split: Split, summary: Summary, order: Order, view: View) -> Compaction:
        window = self._window
        cut = await asyncio.to_thread(compact.summarised, window.builder, view.after(), split, summary, order.focus)
        cut, by_count = (
            await self._with_words(cut, view, split),
            order.automatic and window.trigger.messages is not None,
        )
        if cut.after >= cut.before and not by_count and not order.everything:
            raise ChatError("summary", "The summary was unusable: it was no shorter than what it would replace.")
        return cut

    async def _append(
        self, cut: Compaction, added: str, order: Order, cost: float | None = None, view: View | None = None
    ) -> Compaction:
        window = self._window
        if added or order.preview:
            cut = self.weighed(replace(cut, summary=f"{cut.summary}\n\n{added}".strip()) if added else cut, view)
        if (prices := window.model.prices) and prices.input and cost is not None:
            caching = window.connected.cache.exists(window.model)
            cut = replace(cut, bill=compact.bill(cut, cost, prices, window.weights.fixed, caching))
        return await self._session.append_compaction(replace(cut, automatic=order.automatic))

    def checked(self, summary: str) -> str:
        size, most = self._window.meter.text(summary), self._window.budget.landing
        if size > most:
            raise ChatError(
                "usage", f"That summary has {size:,} tokens, and there is room for {most:,}. Nothing changed."
            )
        return summary.strip()

    def weighed(self, cut: AnyCut, view: View | None = None) -> AnyCut:
        window = self._window
        before, after = window.tokens, (view or window.view).after(replace(cut, id=self._session.next_id))
        return replace(cut, before=before, after=window.builder.weigh(after).tokens)

    async def _before(self, split: Split, order: Order, strategy: str = "") -> None:
        strategy = strategy or ("provider" if self._window.budget.strategy == "provider" else "summary")
        event = {"strategy": strategy, "focus": order.focus, "automatic": order.automatic}
        await run_hook(self._runtime, self._window, "before_compact", split, **event)

    async def _after(self, cut: Compaction, split: Split, order: Order) -> str:
        event = {"strategy": cut.strategy, "focus": order.focus, "automatic": order.automatic, "summary": cut.summary}
        if (added := await run_hook(self._runtime, self._window, "after_compact", split, **event)) in cut.summary:
            return ""
        return self.fitting(added)

    def fitting(self, added: str) -> str:
        """As much of a hook's output as a summary may gain."""
        fitting = stubs.head(added, max(self._window.budget.summary // 2, 20), self._window.meter.text)
        if fitting != added:
            self._emit(Notice("The after_compact hook printed too much. Only its start is used."))
        return fitting

    async def _with_digests(self, plan: Shrink) -> Shrink:
        found = []
        try:
            for stub in plan.stubs:
                self._emit(Activity(f"Writing a digest of {handle(stub.entry)}"))
                digest = await self._summariser.digest(self._session.read_stored(handle(stub.entry)))
                found.append(replace(stub, text=stubs.with_digest(stub.text, digest)))
        except ChatError as error:
            self._emit(Notice(f"The preview goes without a digest. {error.text}"))
        finally:
            self._emit(Activity(""))
        return replace(plan, stubs=(*found, *plan.stubs[len(found) :]))
