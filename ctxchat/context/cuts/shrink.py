"""Plans the cuts that lose nothing: an item gives way to a stub that names its handle."""

from collections.abc import Collection, Iterable, Sequence
from functools import cached_property

from ctxchat.context.cuts import stubs
from ctxchat.context.request.builder import RequestBuilder
from ctxchat.context.request.messages import insert_piece
from ctxchat.context.view import Unit, View
from ctxchat.core.entry import Action, Assistant, DropInserts, Message, Result, Shrink, Stub, User

PAGED = ("read_stored", "recall")  # these return what is stored already, in pieces that fit
_WRITING = ("write_file", "edit_file")
_WORTH = 0.1  # of the request: a smaller gain does not make up for the provider's cache


class Shrinker:
    """Each plan is an entry to log, or None when there is nothing to gain."""

    def __init__(self, builder: RequestBuilder, view: View) -> None:
        self._builder, self._view, self._budget = builder, view, builder.budget
        self._weigh = builder.meter.text
        self._tokens = builder.weigh(view).tokens

    @cached_property
    def _sizes(self) -> dict[int, int]:
        pieces, tokens = self._builder.pieces(self._view), self._builder.meter.tokens
        sizes: dict[int, int] = {}
        for piece in pieces:
            if piece.message and piece.entry is not None:  # a result's images are a piece of their own
                sizes[piece.entry] = sizes.get(piece.entry, 0) + tokens(piece)
        return sizes

    def arrivals(self) -> Shrink | None:
        """Offload the large results that have just come in."""
        unit = self._view.unseen
        fresh = [each for each in unit.results if each.name not in PAGED and not unit.stub(each)] if unit else []
        return self._offload(each for each in fresh if self._size(each) > self._budget.offload_over)

    def oversize_input(self) -> Shrink | None:
        """Offload the input being answered, if no compaction could make room for it."""
        view, user = self._view, self._view.open_input
        if user is None or view.units[user.id].stub(user) or self._builder.spare(view) >= 0:
            return None
        alone = view.after(DropInserts()).only([view.units[user.id]])
        summary = self._budget.summary if len(view.units) > 1 else 0
        if self._builder.spare(alone) >= max(summary - self._builder.weigh(alone).parts["summary"], 0):
            return None
        return self._offload([user], preview=min(self._budget.tokens // 5, 4000))

    def arguments(self) -> Shrink | None:
        """Shorten the long arguments of old write and edit calls, at their trigger."""
        budget, weights = self._budget, self._builder.weigh(self._view).units
        if not budget.arguments_trigger.reached(self._tokens, self._view.count):
            return None
        old, tokens, messages, unseen = list(self._view.units.values()), 0, 0, self._view.unseen
        while old:
            tokens, messages = tokens + weights.get(old[-1].id, 0), messages + len(old[-1].messages)
            if not budget.arguments_keep.allows(tokens, messages):
                break
            old.pop()
        plan = self._shorten(
            (unit for unit in old if unit.results and unit is not unseen), budget.arguments_max_chars, _WRITING
        )
        return plan if self.frees(plan) >= self._tokens * _WORTH / 2 else None

    def batch(self, *, early: bool = False) -> list[Shrink | DropInserts]:
        """Drop old inserts, clear old results and offload old pastes, at their trigger and if that frees enough."""
        view = self._view
        trigger = self._budget.clear_trigger
        if not (trigger.reached(self._tokens, view.count) or (early and (trigger.tokens or trigger.messages))):
            return []
        answering, sizes = view.open_input, self._builder.weigh(view).units
        large = (view.units[unit] for unit, size in sizes.items() if size > self._budget.offload_over)
        pastes = [
            unit.head
            for unit in large
            if isinstance(unit.head, User) and unit.head is not answering and not unit.stub(unit.head)
        ]
        shrinks = (self.clear(self._budget.clear_keep, spare_unseen=True), self._offload(pastes))
        plans: list[Shrink | DropInserts] = [plan for plan in shrinks if plan]
        if self._old_inserts >= self._tokens * _WORTH:  # enough alone, and they are the least missed
            return [DropInserts()]
        return plans if plans and self.batch_frees(plans) >= self._tokens * _WORTH else []

    def batch_frees(self, plans: Sequence[Shrink | DropInserts]) -> int:
        """Any cut takes the old inserts with it."""
        return sum(self.frees(plan) for plan in plans if isinstance(plan, Shrink)) + self._old_inserts * bool(plans)

    @cached_property
    def _old_inserts(self) -> int:
        """The size of those that would not be inserted again at once."""
        view, answering = self._view, self._view.open_input
        old = [each for each in view.inserts.values() if not (answering and each.id > answering.id)]
        old = [each for each in old if each.topic != "pin"]
        old = old[1:] if old and old[0].topic == "memory" else old
        return self._builder.meter.size(list(map(insert_piece, old)))

    def clear(self, keep: int, *, spare_unseen: bool = False) -> Shrink | None:
        results = [(unit, result) for unit in self._view.units.values() for result in unit.results]
        unseen = self._view.unseen if spare_unseen else None
        old = [
            result
            for unit, result in results[: max(len(results) - keep, 0)]
            if unit is not unseen and unit.status(result.id) != "cleared" and self._size(result) > 40
        ]
        return self._plan("clear", [self._cleared(result) for result in old])

    def clear_named(self, ids: Collection[int]) -> Shrink | None:
        results = [result for unit in self._view.units.values() for result in unit.results if result.id in ids]
        return self._plan("clear", [self._cleared(result) for result in results])

    def large(self) -> Shrink | None:
        """Offload every large item, as the user asks with /offload."""
        over = min(1000, self._budget.tokens // 20)
        whole = (message for unit, message in self._view.messages() if not unit.stub(message))
        return self._offload((message for message in whole if self._size(message) > over), preview=over // 5)

    def named(self, ids: Collection[int]) -> Shrink | None:
        chosen = [message for unit, message in self._view.messages() if message.id in ids and not unit.stub(message)]
        return self._offload(chosen, preview=min([200, *(self._size(message) // 5 for message in chosen)]))

    def last_resort(self) -> Shrink | None:
        """The next cut for a request that still does not fit: arguments, then replies and results, then input."""
        view, small = self._view, self._budget.tokens // 50
        if plan := self._shorten(view.units.values(), 400, None):
            return plan
        messages = sorted((message for _, message in view.messages()), key=self._size, reverse=True)
        for chosen in ([each for each in messages if each is not view.open_input], messages):
            needed, taken = -self._builder.spare(view), []
            for message in chosen:
                if needed > 0 and self._size(message) > 2 * small + 60:
                    taken.append(message)
                    needed -= self._size(message) - small - 60
            if plan := self._offload(sorted(taken, key=lambda message: message.id), preview=small):
                return plan
        return None

    def frees(self, plan: Shrink | None) -> int:
        return sum(map(self._gain, plan.stubs)) if plan else 0

    def _size(self, message: Message) -> int:
        return self._sizes.get(message.id, 0)

    def _original(self, message: Message) -> int:
        unit = self._view.unit_of(message.id)
        stub = unit.stub(message) if unit else None
        return stub.tokens if stub else self._size(message)

    def _cleared(self, result: Result) -> Stub:
        return Stub(result.id, stubs.cleared(result, self._original(result)), self._original(result))

    def _offload(self, messages: Iterable[Message], preview: int | None = None) -> Shrink | None:
        shown = min(self._budget.offload_over // 4, 500) if preview is None else preview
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
        return now - self._weigh(stub.text) - 8

    def _plan(self, action: Action, found: list[Stub]) -> Shrink | None:
        useful = tuple(stub for stub in found if self._gain(stub) > 0)
        return Shrink(action=action, stubs=useful) if useful else None
