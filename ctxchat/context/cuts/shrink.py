"""Plans the cuts that lose nothing: an item gives way to a stub that names its handle.

There are three. *Offloading* leaves a preview of a large message, *clearing* leaves one line of a tool's result, and
*shortening* takes the long arguments out of a call.

Changing an old message costs the provider's cache from there on, however little it frees. So such cuts wait, and are
made together in a *batch*: one trigger has to fire, those that are near come along, and the batch is made only if it
frees a good share of the request. Any cut also takes the old inserts with it, so these count towards its gain. A
result that the model has not seen yet is in no cache, and is offloaded at once.

A batch takes what is superseded or has gone unused, and spares the working set. Only the last resort takes that too.
"""

import math
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from functools import cached_property

from msgspec.structs import replace

from ctxchat.context.budget import Threshold
from ctxchat.context.cuts import stubs
from ctxchat.context.cuts.working_set import working_set
from ctxchat.context.request.builder import RequestBuilder
from ctxchat.context.request.messages import insert_piece
from ctxchat.context.view import Unit, View
from ctxchat.core.entry import Action, Assistant, DropInserts, Message, Result, Shrink, Stub, User
from ctxchat.core.labels import call_label, message_label
from ctxchat.core.traits import BUILT_IN_TOOLS, traits_of

_WITH_BULK_ARGUMENTS = [tool.name for tool in BUILT_IN_TOOLS if tool.has_bulk_arguments]
_WORTH = 0.1  # A batch must free this share of the request. Less keeps requests smaller, and breaks the cache more.
_PATIENCE = 1.5  # It must free so many times that while no compaction is due, since it can still grow.
_INSERTS_ALONE = 2  # Old inserts go by themselves only at so many times that, since recall soon refills a small gap.
_NEAR = 0.8  # From this share of its trigger, a kind of cut comes along with another, and spares a second break.
_NEAR_WHILE_COLD = 0.5  # The same holds from here when there is no cache to lose.
_SMALLEST_CLEARED = 40  # A result of up to so many tokens is hardly longer than its stub.
_STUB_MARGIN = 8  # A stub must save more than so many tokens.
_OFFLOAD_NOTE = 60  # The note before a preview takes about so many tokens.
_LAST_RESORT_CHARS = 400  # As a last resort, the arguments of any call are shortened from this length.
_LONGEST_PREVIEW = 500  # An automatic offload leaves a quarter of offload.over, up to so many tokens.
_LARGE = 1000  # /offload takes the items over so many tokens, or over a twentieth of a small budget.
_PREVIEW_BY_HAND = 200  # /offload leaves a fifth of an item that it names, up to so many tokens.


class Shrinker:
    """Plans cuts for one view. Each plan is an entry to log, or None when there is nothing to gain."""

    def __init__(self, builder: RequestBuilder, view: View, tokens: int, messages: int) -> None:
        """`tokens` and `messages` are the size by which the triggers are judged."""
        self._builder = builder
        self._view = view
        self._budget = builder.budget
        self._weigh = builder.meter.text
        self._tokens = tokens
        self._messages = messages

    @cached_property
    def _sizes(self) -> dict[int, int]:
        return self._builder.message_sizes(self._view)

    @cached_property
    def _in_use(self) -> frozenset[int]:
        return working_set(self._builder, self._view).messages

    def arrivals(self) -> Shrink | None:
        """Offload the large results that have just come in, except for files that the working set has room for."""
        unit = self._view.unseen
        if unit is None:
            return None
        fresh = [each for each in unit.results if not traits_of(each.name).quotes_stored_text and not unit.stub(each)]
        large = (each for each in fresh if self._size(each) > self._budget.offload_over)
        spared = self._in_use if self._budget.spares_arrivals else self._view.held
        return self._offload(each for each in large if each.id not in spared)

    def oversize_input(self) -> Shrink | None:
        """Offload the input being answered, if no compaction could make room for it."""
        view = self._view
        user = view.open_input
        if user is None or view.units[user.id].stub(user) or self._builder.spare(view) >= 0:
            return None
        pinned = [unit for unit, message in view.messages() if message.id in view.held]
        alone = view.after(DropInserts()).only([*pinned, view.units[user.id]])
        summary = self._budget.summary if len(view.units) > 1 else 0
        summary_growth = max(summary - self._builder.weigh(alone).parts["summary"], 0)
        if self._builder.spare(alone) >= summary_growth:
            return None
        return self._offload([user], preview=self._budget.input_preview)

    def documents_without_room(self) -> Shrink | None:
        """Offload the documents under discussion that a compaction would have to take."""
        documents = working_set(self._builder, self._view).documents_without_room
        answered = (each for each in documents if each is not self._view.open_input)
        return self._offload(sorted(answered, key=lambda message: message.id))

    def batch(self, *, eager: bool = False) -> list[Shrink | DropInserts]:
        """Shorten old arguments, clear old results and offload old pastes, all at once and if that frees enough.

        One trigger has to fire, and then those that are near come along. `eager` is for when a compaction is due.
        """
        arguments_nearness = self._nearness(self._budget.arguments_trigger)
        clear_nearness = self._nearness(self._budget.clear_trigger)
        shortening_due = arguments_nearness >= 1
        clearing_is_on = clear_nearness > 0 or self._budget.clear_trigger.pays
        clearing_due = clear_nearness >= 1 or (eager and clearing_is_on)
        in_use = working_set(self._builder, self._view).tokens if eager else 0  # no compaction would free these either
        worthwhile = (self._tokens - in_use) * _WORTH
        if clearing_due and self._old_inserts >= worthwhile * _INSERTS_ALONE:  # They are the least missed.
            return [DropInserts()]
        if not shortening_due and not clearing_due:
            return []

        plans = self._lossless(shortening=arguments_nearness >= _NEAR, clearing=clearing_due or clear_nearness >= _NEAR)
        plans = self._without_early_strays(plans)
        shortenings = [plan for plan in plans if plan.action == "shorten"]
        # Shortening needs only half the gain.
        if shortening_due and self.batch_frees(shortenings) * 2 >= worthwhile:
            return list(plans)
        due = plans if clearing_due else shortenings
        patience = 1 if eager else _PATIENCE
        return list(plans) if self.batch_frees(due) / patience >= worthwhile else []

    def while_cold(self) -> list[Shrink | DropInserts]:
        """Plan the batch for when there is no cache to lose, so that any gain is worth having."""

        def is_near(trigger: Threshold) -> bool:
            return trigger.pays or self._nearness(trigger) >= _NEAR_WHILE_COLD

        clearing = is_near(self._budget.clear_trigger)
        if plans := self._lossless(shortening=is_near(self._budget.arguments_trigger), clearing=clearing):
            return list(plans)
        return [DropInserts()] if clearing and self._old_inserts > 0 else []

    def everything(self) -> list[Shrink | DropInserts]:
        """Plan the batch without regard to its triggers. The trigger "pays" is judged by this one."""
        shortening = self._budget.arguments_trigger != Threshold()
        if plans := self._without_early_strays(self._lossless(shortening=shortening, clearing=True)):
            return list(plans)
        return [DropInserts()] if self._old_inserts > 0 else []

    def _nearness(self, trigger: Threshold) -> float:
        return trigger.nearness(self._tokens, self._messages)

    def _lossless(self, *, shortening: bool, clearing: bool) -> list[Shrink]:
        plans = [self._old_arguments()] if shortening else []
        if clearing:
            plans += [self.clear(self._budget.clear_keep, automatic=True), self._old_pastes()]
        return [plan for plan in plans if plan]

    def _without_early_strays(self, plans: list[Shrink]) -> list[Shrink]:
        """All after the first change is paid for again, so a small item far ahead of the others is left alone."""
        if not plans:
            return []
        start = self._best_start(plans)
        kept = (replace(plan, stubs=tuple(stub for stub in plan.stubs if stub.entry >= start)) for plan in plans)
        return [plan for plan in kept if plan.stubs]

    def _best_start(self, plans: list[Shrink]) -> int:
        """Return the id of the unit from which on the plans gain the most, less the price of the cache that is lost."""
        view = self._view
        sizes = self._builder.weigh(view).units
        gains: Counter[int] = Counter()
        for plan in plans:
            for stub in plan.stubs:
                if unit := view.unit_of(stub.entry):
                    gains[unit.id] += self._gain(stub)
        lost_from = view.first_passing_insert  # the cache is lost from there on anyway
        start = 0
        best_worth = -math.inf
        worth = 0.0
        for key in reversed(view.units):
            price = sizes.get(key, 0) * _WORTH / 2 if key < lost_from else 0
            worth += gains[key] - price
            if gains[key] and worth > best_worth:
                start = key
                best_worth = worth
        return start

    def _old_arguments(self) -> Shrink | None:
        budget = self._budget
        sizes = self._builder.weigh(self._view).units
        unseen = self._view.unseen
        old = list(self._view.units.values())
        tokens = 0
        messages = 0
        while old:
            tokens += sizes.get(old[-1].id, 0)
            messages += len(old[-1].messages)
            if not budget.arguments_keep.allows(tokens, messages):
                break
            old.pop()
        answered = (unit for unit in old if unit.results and unit is not unseen)
        spared = self._view.held if budget.arguments_keep.chosen else self._in_use
        unused = (unit for unit in answered if spared.isdisjoint(unit.entries))
        return self._shorten(unused, budget.arguments_max_chars, _WITH_BULK_ARGUMENTS)

    def _old_pastes(self) -> Shrink | None:
        view = self._view
        sizes = self._builder.weigh(view).units
        answering = view.open_input
        large = (view.units[unit] for unit, size in sizes.items() if size > self._budget.offload_over)
        typed = (unit for unit in large if isinstance(unit.head, User) and unit.head is not answering)
        return self._offload(unit.head for unit in typed if not unit.stub(unit.head) and unit.id not in self._in_use)

    def batch_frees(self, plans: Sequence[Shrink | DropInserts]) -> int:
        """Return the tokens that the plans free, with the old inserts that any cut takes with it."""
        if not plans:
            return 0
        return sum(self.frees(plan) for plan in plans if isinstance(plan, Shrink)) + self._old_inserts

    @cached_property
    def _old_inserts(self) -> int:
        """Return the size of the inserts that would not be made again at once after a cut."""
        view = self._view
        answering = view.open_input
        old = [each for each in view.inserts.values() if not (answering and each.id > answering.id)]
        old = [each for each in old if each.topic != "pin"]
        if old and old[0].topic == "memory":  # the first memories would only be inserted again
            del old[0]
        return self._builder.meter.size(list(map(insert_piece, old)))

    def clear(self, keep: int, *, automatic: bool = False) -> Shrink | None:
        """Clear all results but the latest `keep` and the pinned. With `automatic`, spare the unread and used too."""
        results = [(unit, result) for unit in self._view.units.values() for result in unit.results]
        unseen = self._view.unseen if automatic else None
        spared = self._in_use if automatic else self._view.held
        old = [
            result
            for unit, result in results[: max(len(results) - keep, 0)]
            if unit is not unseen and unit.status(result.id) != "cleared" and self._size(result) > _SMALLEST_CLEARED
            if result.id not in spared and not _was_refused(result)
        ]
        return self._plan("clear", [self._cleared(result) for result in old])

    def clear_named(self, ids: Collection[int]) -> Shrink | None:
        results = [result for unit in self._view.units.values() for result in unit.results if result.id in ids]
        return self._plan("clear", [self._cleared(result) for result in results])

    def large(self) -> Shrink | None:
        """Offload every large item, as the user asks with /offload."""
        over = min(_LARGE, self._budget.tokens // 20)
        whole = (message for unit, message in self._view.messages() if not unit.stub(message))
        large = (message for message in whole if self._size(message) > over)
        return self._offload((message for message in large if message.id not in self._view.held), preview=over // 5)

    def named(self, ids: Collection[int]) -> Shrink | None:
        chosen = [message for unit, message in self._view.messages() if message.id in ids and not unit.stub(message)]
        fifths = [self._size(message) // 5 for message in chosen]
        return self._offload(chosen, preview=min([_PREVIEW_BY_HAND, *fifths]))

    def last_resort(self) -> Shrink | None:
        """Plan the next cut for a request that still does not fit: arguments, the unused, the used, input and pins."""
        view = self._view
        preview = self._budget.tokens // 50
        not_pinned = (unit for unit in view.units.values() if view.held.isdisjoint(unit.entries))
        if plan := self._shorten(not_pinned, _LAST_RESORT_CHARS, None):
            return plan
        messages = sorted((message for _, message in view.messages()), key=self._size, reverse=True)
        unpinned = [each for each in messages if each.id not in view.held]
        answered = [each for each in unpinned if each is not view.open_input]
        unused = [each for each in answered if each.id not in self._in_use]
        for chosen in (unused, answered, unpinned, messages):
            needed = -self._builder.spare(view)
            taken = []
            for message in chosen:
                if needed > 0 and self._size(message) > 2 * preview + _OFFLOAD_NOTE:
                    taken.append(message)
                    needed -= self._size(message) - preview - _OFFLOAD_NOTE
            if plan := self._offload(sorted(taken, key=lambda message: message.id), preview=preview):
                return plan
        return None

    def frees(self, plan: Shrink | None) -> int:
        return sum(map(self._gain, plan.stubs)) if plan else 0

    def _size(self, message: Message) -> int:
        return self._sizes.get(message.id, 0)

    def _original(self, message: Message) -> int:
        """Return the size that the message had before any stub took its place."""
        unit = self._view.unit_of(message.id)
        stub = unit.stub(message) if unit else None
        return stub.tokens if stub else self._size(message)

    def _cleared(self, result: Result) -> Stub:
        return Stub(result.id, stubs.cleared(result, self._original(result)), self._original(result))

    def _offload(self, messages: Iterable[Message], preview: int | None = None) -> Shrink | None:
        shown = min(self._budget.offload_over // 4, _LONGEST_PREVIEW) if preview is None else preview
        found = []
        for message in messages:
            tokens = self._original(message)
            if isinstance(message, Assistant) and message.calls:  # its size counts the calls, which stay
                tokens = self._weigh(message.text)
            text = stubs.offloaded(message, tokens, min(shown, tokens // 2), self._weigh)
            if self._weigh(text) < tokens:
                found.append(Stub(message.id, text, tokens))
        return self._plan("offload", found)

    def _shorten(self, units: Iterable[Unit], chars: int, tools: Collection[str] | None) -> Shrink | None:
        found = [
            Stub(unit.id, stubs.shortened(unit.head, index), self._weigh(call.arguments), index)
            for unit in units
            if isinstance(unit.head, Assistant)
            for index, call in enumerate(unit.head.calls)
            if len(call.arguments) > chars and (tools is None or call.name in tools)
            if not unit.stub(unit.head, index) and call.parsed()
        ]
        return self._plan("shorten", found)

    def _gain(self, stub: Stub) -> int:
        now = stub.tokens if stub.call is not None else min(self._sizes.get(stub.entry, 0), stub.tokens)
        return now - self._weigh(stub.text) - _STUB_MARGIN

    def _label(self, stub: Stub) -> str:
        unit = self._view.unit_of(stub.entry)
        assert unit
        if stub.call is not None and isinstance(unit.head, Assistant):
            return call_label(unit.head.calls[stub.call])
        return message_label(next(each for each in unit.messages if each.id == stub.entry), unit.head)

    def _plan(self, action: Action, found: list[Stub]) -> Shrink | None:
        useful = tuple(replace(stub, label=self._label(stub)) for stub in found if self._gain(stub) > 0)
        return Shrink(action=action, stubs=useful) if useful else None


def _was_refused(result: Result) -> bool:
    """Such a result holds the reason that the user gave, which a stub would hide."""
    return result.why_failed.kind == "denied"
