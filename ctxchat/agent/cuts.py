"""Carries out cuts. The user's commands, the automatic triggers and the model's own request all end here."""

import asyncio
from collections.abc import Collection
from dataclasses import dataclass
from typing import TypeVar

from msgspec.structs import replace

from ctxchat.agent.engine import Engine
from ctxchat.agent.hooks import run_hook
from ctxchat.agent.summariser import write_digest, write_summary
from ctxchat.context.budget import Threshold
from ctxchat.context.cuts import compact, stubs
from ctxchat.context.cuts.compact import Split, Summary
from ctxchat.context.cuts.shrink import Shrinker
from ctxchat.context.view import View
from ctxchat.core.entry import Compaction, Cut, Restore, Revision, Shrink, Undo, handle
from ctxchat.core.error import ChatError
from ctxchat.core.event import Activity, Notice, Review
from ctxchat.core.size import Size
from ctxchat.core.text import plural, short_count

AnyCut = TypeVar("AnyCut", bound=Cut)

_TOO_LITTLE = 80  # tokens: the words around a summary take about as many


@dataclass(frozen=True, slots=True)
class Order:
    """How a compaction was asked for."""

    focus: str = ""
    keep: Size | None = None
    preview: bool = False
    everything: bool = False  # also what earlier compactions took out
    automatic: bool = False


class Cutter:
    def __init__(self, engine: Engine) -> None:
        self.engine = engine

    @property
    def shrinker(self) -> Shrinker:
        return Shrinker(self.engine.projector, self.engine.view)

    def commit(self, cut: Shrink, *, automatic: bool = False) -> Shrink:
        return self.engine.session.append(replace(self._weighed(cut), automatic=automatic))

    def plan(self, keep: Size | None = None, view: View | None = None) -> Split | None:
        """For a compaction that was asked for, which must free something however empty the window is."""
        engine, view = self.engine, view or self.engine.view
        kept = Threshold.of([keep], engine.budget.tokens) if keep else engine.budget.keep
        if not keep and kept.tokens is not None:
            messages = sum(engine.projector.weigh(view).units.values())
            kept = Threshold(min(kept.tokens, messages // 4), kept.messages)
        return compact.plan_split(engine.projector, view, kept)

    async def compact(self, order: Order) -> Compaction | None:
        """None when there is nothing to gain, or the user drops the preview."""
        engine = self.engine
        view = engine.session.uncompacted() if order.everything else engine.view
        if order.everything:
            await engine.warm(view)
        split = self.plan(order.keep, view)
        if split is None or (split.tokens < _TOO_LITTLE and not order.everything):
            engine.services.emit(Notice("There is too little to compact. Nothing changed."))
            return None
        if engine.budget.strategy == "window" and not (order.focus or order.preview or order.everything):
            return await self.slide(split, order)
        return await self.summarise(split, order, view=view)

    async def slide(self, split: Split, order: Order) -> Compaction:
        engine = self.engine
        await run_hook(engine, "before_compact", split, strategy="window", focus="", automatic=order.automatic)
        cut = await asyncio.to_thread(compact.slid, engine.projector, engine.view, split)
        cut = self._weighed(await self._with_hook(cut, split, order))
        return await engine.session.append_compaction(replace(cut, automatic=order.automatic))

    async def summarise(
        self, split: Split, order: Order, *, view: View | None = None, ready: Summary | None = None
    ) -> Compaction | None:
        """The history changes in one step, and only once a usable summary exists."""
        engine, emit, view = self.engine, self.engine.services.emit, view or self.engine.view
        if split.room < compact.SHORTEST_SUMMARY:
            raise ChatError("summary", "The window has no room for a summary.")
        strategy = "provider" if engine.budget.strategy == "provider" else "summary"
        await run_hook(engine, "before_compact", split, strategy=strategy, focus=order.focus, automatic=order.automatic)
        if engine.allowance and ready is None:
            engine.allowance.steps += 1  # one, however many pieces: half a summary would be paid for in vain
        try:
            summary = ready or await write_summary(engine, view, split, order.focus, lambda text: emit(Activity(text)))
        finally:
            emit(Activity(""))
        cut = await asyncio.to_thread(compact.summarised, engine.projector, view, split, summary, order.focus)
        cut = self._weighed(cut, view)
        by_count = order.automatic and engine.trigger.messages is not None
        if cut.after >= cut.before and not by_count and not order.everything:
            raise ChatError("summary", "The summary was unusable: it was no shorter than what it would replace.")
        if order.preview:
            note = f"{plural(cut.count, 'message')}, {short_count(cut.before)} → {short_count(cut.after)} tokens"
            taken: list[str] = []
            question = Review("Replace them with this summary?", cut.summary, note)
            await engine.services.review_until_taken(question, lambda answer: taken.append(self._checked(answer)))
            if not any(taken):
                emit(Notice("The summary was dropped. Nothing changed."))
                return None
            if taken[0] != cut.summary:
                cut = replace(cut, summary=taken[0], block=None)
        if (final := await self._with_hook(cut, split, order)) is not cut or order.preview:
            cut = self._weighed(final, view)
        if (prices := engine.speaker.model.prices) and prices.input and summary.cost is not None:
            fixed, caching = engine.projector.weigh(engine.view).fixed, engine.session.totals.cached > 0
            cut = replace(cut, bill=compact.bill(cut, summary.cost, prices, fixed, caching))
        cut = await engine.session.append_compaction(replace(cut, automatic=order.automatic))
        if left_out := engine.projector.ledger(engine.view).left_out:
            count = plural(len(left_out), "standing instruction")
            engine.tell_once(
                f"The ledger is full: there is no room for {count}. /ledger lists them, /unpin makes room."
            )
        return cut

    def offload_history(self) -> Compaction | None:
        engine, split = self.engine, self.plan()
        cut = self._weighed(compact.outlined(engine.projector, engine.view, split)) if split else None
        return engine.session.append(cut) if cut and cut.after < cut.before else None

    async def offload(self, plan: Shrink | None, *, automatic: bool = False) -> Shrink | None:
        if plan and self.engine.services.settings.offload.digest:
            plan = await self._with_digests(plan)
        return self.commit(plan, automatic=automatic) if plan else None

    async def offload_named(self, ids: Collection[int]) -> Shrink | None:
        if gone := [handle(each) for each in ids if self.engine.view.unit_of(each) is None]:
            raise ChatError("usage", f"{', '.join(gone)}: no such message is in view. /context lists those that are.")
        return await self.offload(self.shrinker.named(ids))

    def undo(self, cut_id: int | None = None) -> list[Cut]:
        """Take back a cut, and the later compactions that were built on it."""
        engine, cuts = self.engine, list[Cut]()
        for cut in engine.session.cuts_in_force():
            if cut_id is None or cut.id <= cut_id:
                if cut_id not in (None, cut.id):
                    break
                cuts = [*cuts, cut] if isinstance(cut, Compaction) else [cut]
                for each in cuts:
                    engine.session.append(Undo(cut=each.id, hold=each is cut and self._would_be_redone(cut)))
                return cuts
            cuts += [cut] if isinstance(cut, Compaction) else []
        if cut_id is None:
            raise ChatError("usage", "There is no cut to undo.")
        raise ChatError("usage", f"{handle(cut_id)} is not a cut that is in force. /undo alone takes back the latest.")

    def restore(self, entry_id: int) -> None:
        """Put one cleared, offloaded or shortened message back whole."""
        engine = self.engine
        if (unit := engine.view.unit_of(entry_id)) is None:
            raise ChatError("usage", f"{handle(entry_id)} is not in view. /undo brings back what was compacted.")
        if unit.status(entry_id) == "live":
            raise ChatError("usage", f"{handle(entry_id)} is whole already.")
        after = engine.view.after(Restore(entry=entry_id))
        if (spare := engine.projector.spare(after)) < 0:
            raise ChatError("usage", f"{handle(entry_id)} is {-spare:,} tokens too large to restore. /open shows it.")
        hold = self._triggers_at(engine.projector.weigh(after).tokens, after.count)
        engine.session.append(Restore(entry=entry_id, hold=hold))

    def revise(self, text: str) -> None:
        if compaction := self.engine.view.compaction:
            self.engine.session.append(Revision(cut=compaction.id, summary=self._checked(text)))

    def _would_be_redone(self, cut: Cut) -> bool:
        messages = self.engine.view.count + (cut.count if isinstance(cut, Compaction) else 0)
        return self._triggers_at(self.engine.tokens + cut.before - cut.after, messages)

    def _triggers_at(self, tokens: int, messages: int) -> bool:
        budget = self.engine.budget
        return any(
            each.reached(tokens, messages) for each in (budget.trigger, budget.clear_trigger, budget.arguments_trigger)
        )

    def _checked(self, summary: str) -> str:
        size, most = self.engine.meter.text(summary), self.engine.budget.landing
        if size > most:
            raise ChatError(
                "usage", f"That summary has {size:,} tokens, and there is room for {most:,}. Nothing changed."
            )
        return summary.strip()

    def _weighed(self, cut: AnyCut, view: View | None = None) -> AnyCut:
        engine = self.engine
        before = engine.tokens
        after = (view or engine.view).after(replace(cut, id=engine.session.next_id))
        return replace(cut, before=before, after=engine.projector.weigh(after).tokens)

    async def _with_hook(self, cut: Compaction, split: Split, order: Order) -> Compaction:
        event = {"strategy": cut.strategy, "focus": order.focus, "automatic": order.automatic, "summary": cut.summary}
        if not (added := await run_hook(self.engine, "after_compact", split, **event)) or added in cut.summary:
            return cut
        fitting = stubs.head(added, max(self.engine.budget.summary // 2, 20), self.engine.meter.text)
        if fitting != added:
            self.engine.services.emit(Notice("The after_compact hook printed too much. Only its start is used."))
        return replace(cut, summary=f"{cut.summary}\n\n{fitting}".strip())

    async def _with_digests(self, plan: Shrink) -> Shrink:
        engine, found = self.engine, []
        try:
            for stub in plan.stubs:
                engine.services.emit(Activity(f"Writing a digest of {handle(stub.entry)}"))
                digest = await write_digest(engine, engine.session.read_stored(handle(stub.entry)))
                found.append(replace(stub, text=stubs.with_digest(stub.text, digest)))
        except ChatError as error:
            engine.services.emit(Notice(f"The preview goes without a digest. {error.text}"))
        finally:
            engine.services.emit(Activity(""))
        return replace(plan, stubs=(*found, *plan.stubs[len(found) :]))
