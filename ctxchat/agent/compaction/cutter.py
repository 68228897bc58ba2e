"""Carries out cuts. The user's commands, the automatic triggers and the model's own request all end here.

A compaction always takes the same way, whether it is of the oldest messages or of a stretch that the user chose:
the `before_compact` hook, the summary, the entry (`context/cuts/compact.py`), the user's review, the `after_compact`
hook, and the log. The history changes in that last step alone, so a failure on the way loses nothing.
"""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, TypeVar

from msgspec.structs import replace

from ctxchat.agent.forecast.forecaster import Forecaster
from ctxchat.agent.model.window import ContextWindow
from ctxchat.agent.runtime import FrontEnd
from ctxchat.agent.summary.hooks import Hooks, Occasion
from ctxchat.agent.summary.summariser import Summariser, SummaryTask
from ctxchat.context.cuts import stubs
from ctxchat.context.cuts.compact import NewSummary, compaction, missing_details
from ctxchat.context.cuts.paying import bill
from ctxchat.context.cuts.records import joined
from ctxchat.context.cuts.split import SHORTEST_SUMMARY, Split, plan_by_hand, split_in_place
from ctxchat.context.view import Unit, View
from ctxchat.core.copies import Stretch, Summary
from ctxchat.core.entry import Compaction, Cut, DropInserts, Rewrite, Shrink, full_text
from ctxchat.core.error import ChatError
from ctxchat.core.event import Activity, Notice, Review
from ctxchat.core.handles import handle
from ctxchat.core.size import Size
from ctxchat.core.text import plural, short_count

AnyCut = TypeVar("AnyCut", bound=Cut | DropInserts)

_TOO_LITTLE = 80  # tokens: the words around a summary take about as many
_TOO_SHORT_A_STRETCH = 120  # tokens: a summary in place has its own words around it


@dataclass(frozen=True, slots=True)
class CompactionOrder:
    """An order says how a compaction was asked for."""

    focus: str = ""
    keep: Size | None = None
    preview: bool = False
    everything: bool = False  # also what earlier compactions took out
    stretch: frozenset[int] = frozenset()  # only the units of these messages, in their place
    automatic: bool = False
    most_cost: float | None = None  # what limits.cost leaves

    def occasion(self, split: Split, strategy: str) -> Occasion:
        return Occasion(split, strategy, self.focus, self.automatic)


AUTOMATIC = CompactionOrder(automatic=True)


class Cutter:
    def __init__(
        self,
        window: ContextWindow,
        forecaster: Forecaster,
        summariser: Summariser,
        hooks: Hooks,
        front: FrontEnd,
        *,
        digests: bool,
    ) -> None:
        """With `digests`, a model writes a few lines on each item that is offloaded."""
        self._window = window
        self._session = window.session
        self._forecaster = forecaster
        self._summariser = summariser
        self._hooks = hooks
        self._front = front
        self._digests = digests

    def commit(self, cut: AnyCut) -> AnyCut:
        """Log a cut, with the size of the next request before and after it."""
        return self._session.append(self.with_figures(cut))

    def with_figures(self, cut: AnyCut) -> AnyCut:
        cut = replace(cut, id=self._session.next_id)
        if isinstance(cut, Compaction | Rewrite):
            cut = replace(cut, without=tuple(sorted(self._session.branch.dropped)))
        before = self._forecaster.size_of(self._window.view)
        return replace(cut, before=before, after=self._forecaster.size_of(self._session.view_after(cut), cut))

    async def shrink(self, cuts: Sequence[Shrink | DropInserts], *, automatic: bool = False) -> None:
        await self._forecaster.recall_ahead(cuts)
        for cut in cuts:
            self.commit(replace(cut, automatic=automatic) if isinstance(cut, Shrink) else cut)

    async def offload(self, cut: Shrink, *, automatic: bool = False) -> None:
        await self.shrink([await self._with_digests(cut) if self._digests else cut], automatic=automatic)

    def drop_inserts(self) -> None:
        if any(insert.topic != "pin" for insert in self._window.view.inserts.values()):
            self.commit(DropInserts())

    async def compact(self, order: CompactionOrder) -> Compaction | None:
        """Make a compaction that the user or the model asked for. If nothing changes, tell the user why."""
        view = self._window.view
        if order.everything:
            view = self._session.uncompacted()
            await self._window.warm(view)
        split = await self._chosen_split(order, view)
        if split is None:
            self._front.emit(Notice("There is too little to summarise. Nothing changed."))
            return None
        wants_a_summary = order.focus or order.preview or order.everything or order.stretch
        with self._summariser.compacting():
            if self._window.budget.strategy == "window" and not wants_a_summary:
                return await self.slide(split, order)
            return await self.summarise(split, order, view)

    async def summarise(self, split: Split, order: CompactionOrder, view: View) -> Compaction | None:
        """Return None if the user rejects the summary. Raise ChatError if no usable one can be had."""
        if split.room < SHORTEST_SUMMARY:
            raise ChatError("summary", "The window has no room for a summary.")
        by_provider = self._window.budget.strategy == "provider" and not split.in_place
        await self._hooks.before(order.occasion(split, "provider" if by_provider else "summary"))
        new = await self.write(SummaryTask(view, split, order.focus, order.most_cost, shown=True))
        cut = await self._entry(view, split, new, order)
        if order.preview:
            reviewed = await self._reviewed(cut)
            if reviewed is None:
                self._front.emit(Notice("The summary was rejected. Nothing changed."))
                return None
            cut = replace(cut, summary=reviewed)
        cut = replace(cut, summary=await self._hooks.after(order.occasion(split, cut.strategy), cut.summary))
        return await self._log(cut, new.cost)

    async def take_prepared(self, split: Split, new: NewSummary) -> None:
        """Compact with a summary that was written in the background, and has been through the hooks."""
        await self._log(await self._entry(self._window.view, split, new, AUTOMATIC), new.cost)

    async def slide(
        self, split: Split, order: CompactionOrder, strategy: Literal["window", "offload"] = "window"
    ) -> Compaction:
        view = self._window.view.after()
        await self._hooks.before(order.occasion(split, strategy))
        cut = await self._entry(view, split, None, order)
        missing = await asyncio.to_thread(missing_details, view, split, cut.summary)
        summary = await self._hooks.after(order.occasion(split, strategy), cut.summary)
        return await self._log(replace(cut, strategy=strategy, summary=summary, missing=tuple(missing)), None)

    async def offload_history(self) -> Compaction | None:
        """Slide once, if that frees anything."""
        view = self._window.view
        split = plan_by_hand(self._window.builder, view, spares="pinned")
        if split is None or not self._frees_room(await self._entry(view, split, None, CompactionOrder())):
            return None
        return await self.slide(split, CompactionOrder(), "offload")

    async def write(self, task: SummaryTask) -> NewSummary:
        try:
            return await self._summariser.write(task)
        finally:
            self._front.emit(Activity(""))

    async def stretch(self, units: Sequence[Unit]) -> Split:
        """Return the split that summarises these units by themselves."""
        texts = [unit.text(each) if unit.stub(each) else full_text(each) for unit in units for each in unit.messages]
        tokens = await asyncio.to_thread(sum, map(self._window.meter.text, texts))
        return split_in_place(self._window.budget, units, tokens)

    def checked(self, summary: str) -> str:
        """Return a summary that the user has written, or raise ChatError if it is too long."""
        size = self._window.meter.text(summary)
        room = self._window.budget.landing
        if size > room:
            reason = f"That summary has {size:,} tokens, and there is room for {room:,}."
            raise ChatError("usage", f"{reason} Nothing changed.")
        return summary.strip()

    async def _chosen_split(self, order: CompactionOrder, view: View) -> Split | None:
        if not order.stretch:
            split = plan_by_hand(self._window.builder, view, order.keep)
            return split if split and (split.tokens >= _TOO_LITTLE or order.everything) else None
        chosen = [unit for unit in view.units.values() if not order.stretch.isdisjoint(unit.entries)]
        if not chosen:
            raise ChatError("usage", "None of those messages is in view. /context lists those that are.")
        if sum(self._window.weights.units.get(unit.id, 0) for unit in chosen) < _TOO_SHORT_A_STRETCH:
            return None
        # An earlier summary among them is written anew, from its own messages.
        entries = {entry for unit in chosen for entry in unit.entries}
        originals = [unit for unit in self._session.units_between(min(entries), max(entries)) if unit.id in entries]
        return await self.stretch(originals) if originals else None

    async def _entry(self, view: View, split: Split, new: NewSummary | None, order: CompactionOrder) -> Compaction:
        """Its texts are long, so it is made off the event loop."""
        builder = self._window.builder
        cut = await asyncio.to_thread(compaction, builder, view.after(), split, new, self._session.next_id)
        await self._window.warm(view.after(cut))
        may_grow = order.everything or (order.automatic and self._window.trigger.messages is not None)
        if new and not may_grow and not self._frees_room(cut):
            raise ChatError("summary", "The summary was unusable: it was no shorter than what it would replace.")
        return replace(cut, focus=order.focus, automatic=order.automatic)

    def _frees_room(self, cut: Compaction) -> bool:
        return self._window.builder.weigh(self._window.view.after(cut)).tokens < self._window.tokens

    async def _reviewed(self, cut: Compaction) -> Summary | None:
        cut = self.with_figures(cut)
        figures = f"{plural(cut.count, 'message')}, {short_count(cut.before)} → {short_count(cut.after)} tokens"
        question = Review("Replace them with this summary?", cut.summary.text, figures)
        text = await self._front.review_until_taken(question, self.checked)
        if not text:
            return None
        return cut.summary if text == cut.summary.text else reworded(cut, cut.summary, text)

    async def _log(self, cut: Compaction, cost: float | None) -> Compaction:
        window = self._window
        await self._forecaster.recall_ahead([cut])
        cut = self.with_figures(cut)
        if (prices := window.model.prices) and prices.input and cost is not None:
            caching = window.connected.cache.exists(window.model)
            cut = replace(cut, bill=bill(cut, cost, prices, window.weights.fixed, caching=caching))
        return await self._session.append_compaction(cut)

    async def _with_digests(self, cut: Shrink) -> Shrink:
        digested = []
        try:
            for stub in cut.stubs:
                self._front.emit(Activity(f"Writing a digest of {handle(stub.entry)}"))
                digest = await self._summariser.digest(self._session.read_for_model(handle(stub.entry)).text)
                digested.append(replace(stub, text=stubs.with_digest(stub.text, digest)))
        except ChatError as error:
            self._front.emit(Notice(f"The preview goes without a digest. {error.text}"))
        finally:
            self._front.emit(Activity(""))
        return replace(cut, stubs=(*digested, *cut.stubs[len(digested) :]))


def reworded(cut: Compaction, summary: Summary, text: str) -> Summary:
    """Return the user's own wording of a compaction's summary, which is one record of all that it hides."""
    if not text:
        return Summary()
    covered = [*cut.outline, *summary.records] or [Stretch(1, max(cut.boundary - 1, 1), 0, 0, "")]
    return Summary((joined(covered, text),))
