"""Carries out the edits that only the user makes: a drop, a restore, a summary's new wording, and an undo."""

from collections.abc import Collection, Sequence
from typing import Literal

from msgspec.structs import replace

from ctxchat.agent.compaction.cutter import Cutter, reworded
from ctxchat.agent.model.window import ContextWindow
from ctxchat.agent.summary.summariser import Summariser, SummaryTask
from ctxchat.context.cuts.paying import price_of_summary
from ctxchat.context.cuts.split import split_in_place
from ctxchat.context.view import View
from ctxchat.core.copies import Stretch, Summary
from ctxchat.core.describe import MOST_ITEMS
from ctxchat.core.entry import (
    Assistant,
    Compaction,
    Cut,
    Drop,
    DropInserts,
    Edit,
    Insert,
    Item,
    Message,
    Restore,
    Rewrite,
    Undo,
    full_text,
    takes_the_oldest,
)
from ctxchat.core.error import ChatError
from ctxchat.core.handles import handle
from ctxchat.core.labels import items_of

EditKind = Literal["drop", "compact", "restore"]

_ITS_OWN_SUMMARY = 120  # tokens: what is left of a stretch is quoted whole if it is shorter
_MOST_PER_TOKEN = 20  # characters, to refuse a long stretch without counting it
_AROUND_A_SUMMARY = 50  # tokens


class Editor:
    def __init__(self, window: ContextWindow, summariser: Summariser, cutter: Cutter) -> None:
        self._window = window
        self._session = window.session
        self._summariser = summariser
        self._cutter = cutter

    def frees(self, kind: EditKind, messages: Sequence[Message]) -> int:
        """Estimate how many tokens this command would free on these units. It is below 0 where it would add some."""
        if kind == "restore":
            edit: Cut = self._restore_of(messages, {each.id for each in messages})
            if (least := _least_tokens(messages)) > self._window.budget.tokens:
                return -least
        else:
            edit = Drop(entries=tuple(each.id for each in messages))
        edit = self._cutter.with_figures(edit)
        freed = edit.before - edit.after
        if kind != "compact":
            return freed
        summary = min(split_in_place(self._window.budget, (), 0).record, freed // 3)
        return max(freed - summary - _AROUND_A_SUMMARY, 0)

    def drop(
        self,
        messages: Sequence[Message],
        echoes: Collection[int],
        harmless: Collection[str],
        *,
        automatic: bool = False,
    ) -> Drop:
        """Drop whole units. `harmless` are the tools whose calls change nothing."""
        ran = []
        for reply in messages:
            if isinstance(reply, Assistant) and (unit := self._window.view.unit_of(reply.id)):
                begun = {*unit.started, *(result.index for result in unit.results if result.success)}
                names = [call.meant().name for index, call in enumerate(reply.calls) if index in begun]
                if changing := [name for name in dict.fromkeys(names) if name not in harmless]:
                    ran.append(Item(reply.id, ", ".join(changing)))
        cut = Drop(
            entries=tuple(each.id for each in messages),
            items=items_of(messages, MOST_ITEMS),
            ran=tuple(ran),
            echoes=tuple(sorted(echoes)),
            automatic=automatic,
        )
        return self._cutter.commit(cut)

    def drop_recalled(self, inserts: Sequence[Insert]) -> None:
        self._cutter.commit(DropInserts.of_recalled(inserts))

    async def restore(self, messages: Sequence[Message], named: Collection[int]) -> Restore | None:
        """Put back the units that are out of view, and those of the `named` messages that are shrunk."""
        window = self._window
        cut = self._restore_of(messages, named)
        if not cut.entries:
            return None
        lacking = _least_tokens(cut.messages) - window.budget.tokens
        if lacking <= 0:
            after = self._session.view_after(cut)
            await window.warm(after)
            lacking = -window.builder.spare(after)
        if lacking > 0:
            way_out = "Restore less, make room with /drop or /compact, or read it with /open."
            raise ChatError("usage", f"That is at least {lacking:,} tokens too large to restore. {way_out}")
        pauses_cuts = self._is_past_a_trigger(window.builder.weigh(after).tokens, after.count)
        return self._cutter.commit(replace(cut, pauses_cuts=pauses_cuts))

    def reword(self, text: str) -> None:
        """Replace the summary with the user's own text."""
        view = self._window.view
        if view.compaction:
            summary = reworded(view.compaction, view.summary, self._cutter.checked(text))
            self._cutter.commit(Rewrite(cut=view.compaction.id, summary=summary, by_user=True))

    def reword_record(self, cut: Compaction, summary: Summary, record: Stretch, text: str) -> None:
        """Replace one record of a compaction's summary with the user's own text, and keep the others."""
        own = replace(record, text=text.strip(), withheld=False)
        records = tuple(own if each is record else each for each in summary.records)
        self._reword_part(cut, replace(summary, records=records))

    def reword_goal(self, text: str) -> None:
        view = self._window.view
        if view.compaction:
            self._reword_part(view.compaction, replace(view.summary, goal=text.strip()))

    def _reword_part(self, cut: Compaction, summary: Summary) -> None:
        """A provider's own form of the summary cannot be changed, so it gives way to the text."""
        self._cutter.checked(summary.text)
        self._cutter.commit(Rewrite(cut=cut.id, summary=replace(summary, block=None), by_user=True))

    def withheld_records(self) -> list[Stretch]:
        """Return the records of which the gate withholds something."""
        return [record for _, summary in self._window.view.summaries for record in summary.records if record.withheld]

    def price_of_rewriting(self) -> tuple[int, float | None]:
        """Estimate how many tokens `rewrite` would read, and what that would cost."""
        records = self.withheld_records()
        sizes = self._session.log.text_sizes()
        tokens = sum(size for entry, _, size in sizes if any(record.covers(entry) for record in records)) // 4
        return tokens, price_of_summary(self._summariser.model, split_in_place(self._window.budget, (), tokens)).cost

    async def rewrite(self) -> None:
        """Write each withheld record again, from those of its messages that are not dropped."""
        for cut, summary in self._window.view.summaries:
            if not any(record.withheld for record in summary.records):
                continue
            records: list[Stretch] = []
            goal = summary.goal
            for record in summary.records:
                again = await self._written_again(record, cut) if record.withheld else Summary((record,))
                records += again.records
                if record is summary.records[-1] and not cut.in_place:
                    goal = again.goal or goal
            self._cutter.commit(Rewrite(cut=cut.id, summary=Summary(tuple(records), goal, summary.added)))

    def undo(self, edit_id: int | None = None, echoes: Collection[int] = ()) -> list[Edit]:
        """Take back the latest edit, or the one named. Compactions that were built on a compaction go with it."""
        built_on_it: list[Edit] = []
        for edit in self._session.edits_in_force():
            if edit_id is None or edit.id == edit_id:
                undone = [*built_on_it, edit] if takes_the_oldest(edit) else [edit]
                for each in undone:
                    pauses_cuts = each is edit and self._pauses_cuts(edit)
                    undo = Undo(edit=each.id, pauses_cuts=pauses_cuts, echoes=tuple(sorted(echoes)))
                    self._session.append(replace(undo, keeps_inserts=isinstance(each, DropInserts)))
                return undone
            if edit.id < edit_id:
                break
            if takes_the_oldest(edit):
                built_on_it.append(edit)
        if edit_id is None:
            raise ChatError("usage", "There is nothing to undo.")
        raise ChatError("usage", f"{handle(edit_id)} is not a cut that is in force. /undo alone takes back the latest.")

    def _restore_of(self, messages: Sequence[Message], named: Collection[int]) -> Restore:
        view = self._window.view
        hidden = [each for each in messages if view.unit_of(each.id) is None]
        shrunk = [each for each in messages if each.id in named and self._is_shrunk(each)]
        returning = sorted([*hidden, *shrunk], key=lambda message: message.id)
        ids = tuple(each.id for each in returning)
        items = tuple(item for item in items_of(messages, len(messages)) if item.entry in ids)
        return Restore(entries=ids, messages=tuple(hidden), items=items[:MOST_ITEMS])

    def _is_shrunk(self, message: Message) -> bool:
        unit = self._window.view.unit_of(message.id)
        return unit is not None and unit.status(message.id) != "live"

    async def _written_again(self, record: Stretch, cut: Compaction) -> Summary:
        units = self._session.units_between(record.first, record.last)
        if cut.in_place:
            units = [unit for unit in units if unit.id in cut.entries]
        if not units:
            # A hand-off's brief has no messages here, so it stays without the lines that are withheld.
            only_lines_went = not any(map(record.covers, self._session.branch.dropped))
            return Summary((replace(record, withheld=False),) if only_lines_went else ())
        split = await self._cutter.stretch(units)
        if split.tokens < _ITS_OWN_SUMMARY:
            text = "\n".join(f"{type(each).__name__}: {full_text(each)}" for each in split.messages)
            return Summary((replace(record, text=text, withheld=False),))
        task = SummaryTask(View(), split, cut.focus if cut.in_place else "", shown=True)
        with self._summariser.compacting():
            written = await self._cutter.write(task)
        return written.summary

    def _pauses_cuts(self, undone: Edit) -> bool:
        """Return whether automatic cuts have to wait, because they would make this edit again at once."""
        window = self._window
        if not isinstance(undone, Cut) or isinstance(undone, Rewrite):
            return window.view.cuts_paused
        freed = undone.before - undone.after
        messages = window.view.count + (undone.count if isinstance(undone, Compaction) else 0)
        return freed > 0 and self._is_past_a_trigger(window.tokens + freed, messages)

    def _is_past_a_trigger(self, tokens: int, messages: int) -> bool:
        budget = self._window.budget
        triggers = (budget.trigger, budget.clear_trigger, budget.arguments_trigger)
        return any(trigger.reached(tokens, messages) for trigger in triggers)


def _least_tokens(messages: Sequence[Message]) -> int:
    return sum(len(full_text(each)) for each in messages) // _MOST_PER_TOKEN
