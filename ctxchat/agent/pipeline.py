"""Makes room before each request, by the cheapest step that is enough."""

from ctxchat.agent.background import Background
from ctxchat.agent.cuts import Cutter, Order
from ctxchat.agent.summariser import price_of
from ctxchat.context.cuts import compact
from ctxchat.context.cuts.compact import Split, Summary
from ctxchat.context.cuts.forecast import pace
from ctxchat.context.warner import nearness
from ctxchat.core.entry import Shrink
from ctxchat.core.error import ChatError
from ctxchat.core.event import Activity, Notice
from ctxchat.core.gauge import PART_NAMES, Part
from ctxchat.core.text import dollars

_AUTOMATIC = Order(automatic=True)
_LEAD_TURNS = 6  # how long before the window is full a summary should be under way
_FEW_REQUESTS = 4
_WAYS_OUT: dict[Part, str] = {
    "system": "Shorten it with /system, or choose a model with a larger window.",
    "ledger": "Remove some of it with /unpin, or choose a model with a larger window.",
}


class Pipeline:
    def __init__(self, cutter: Cutter, background: Background) -> None:
        self._cutter, self._engine, self._background = cutter, cutter.engine, background
        self._failed_at = 0  # the size at which a summary last failed

    @property
    def due(self) -> bool:
        engine = self._engine
        return engine.budget.strategy != "off" and (
            self._full or engine.trigger.reached(engine.tokens, engine.view.count)
        )

    async def make_room(self) -> None:
        """Afterwards the request fits. Else it raises ChatError, naming the part that is too big."""
        cutter = self._cutter
        if self._full:
            await self.offload_arrivals()
            self._commit(cutter.shrinker.oversize_input())
        if self._full or not self._engine.view.held:
            self._commit(cutter.shrinker.arguments())
            for plan in cutter.shrinker.batch(early=self.due):
                self._commit(plan)
        for _ in range(2):  # a summary that was prepared long ago may not be enough
            if self.due and not await self._compact():
                break
        await self._force()
        if not await self._background_blocks():
            self._look_ahead(exclusive=False)

    async def offload_arrivals(self) -> None:
        await self._cutter.offload(self._cutter.shrinker.arrivals(), automatic=True)

    async def between_turns(self) -> None:
        """Swap in a summary that is due, or begin the next one."""
        if self._engine.view.held:  # the user has just taken a cut back, and may want a larger model
            return
        if self.due and self._background.ready and not self._clearing_will_do():
            await self._swap()
        if self._engine.services.lasting:
            self._look_ahead(exclusive=await self._background_blocks())

    @property
    def _full(self) -> bool:
        return self._engine.projector.spare(self._engine.view) < 0

    def _commit(self, plan: Shrink | None) -> None:
        if plan:
            self._cutter.commit(plan, automatic=True)

    async def _background_blocks(self) -> bool:
        try:
            return await self._background.blocks_the_chat()
        except ChatError:  # the summary model's settings are wrong, which the compaction itself will report
            return True

    async def _compact(self) -> bool:
        """Whether the history changed."""
        engine, full = self._engine, self._full
        patient = not full and self._in_background and not await self._background_blocks()
        if self._background.split:
            if patient and not self._background.ready:
                return False
            if await self._swap():
                return True
            if not full:
                return False
        split = compact.plan_split(engine.projector, engine.view)
        if split is None or not (full or self._worth_it(split)):
            return False
        try:
            if await self._needs_no_model(split):
                await self._cutter.slide(split, _AUTOMATIC)
            elif not full and self._resting:
                return False
            elif patient:
                self._background.start(split, exclusive=False)
                return False
            else:
                await self._summarise(split)
        except ChatError as error:
            if error.kind == "storage":
                raise
            self._failed(error, full)
            if full and (split := compact.plan_split(engine.projector, engine.view)):
                await self._cutter.slide(split, _AUTOMATIC)
            return full
        return True

    async def _summarise(self, split: Split, ready: Summary | None = None) -> None:
        await self._cutter.summarise(split, _AUTOMATIC, ready=ready)
        self._failed_at = 0

    async def _swap(self) -> bool:
        emit = self._engine.services.emit
        try:
            if not self._background.ready:
                emit(Activity("Waiting for the summary"))
            split, outcome = await self._background.take()
            if isinstance(outcome, ChatError):
                raise outcome
            await self._summarise(split, outcome)
        except ChatError as error:
            if error.kind == "storage":
                raise
            if not self._full:
                self._failed(error, full=False)
            return False
        finally:
            emit(Activity(""))
        return True

    def _failed(self, error: ChatError, full: bool) -> None:
        self._failed_at = 0 if full else self._engine.tokens
        then = "The window is full, so it slides instead; /undo takes that back." if full else "It will be tried again."
        self._engine.services.emit(Notice(f"The summary failed, and the history is intact. {error.text} {then}"))

    @property
    def _resting(self) -> bool:
        return 0 <= self._engine.tokens - self._failed_at < self._engine.budget.tokens // 20 and self._failed_at > 0

    @property
    def _in_background(self) -> bool:
        services = self._engine.services
        return services.settings.context.background and services.lasting and self._engine.purpose == "chat"

    def _worth_it(self, split: Split) -> bool:
        """Without this, a request that is mostly system prompt would be compacted on every turn."""
        engine = self._engine
        by_count = engine.trigger.messages is not None and engine.view.count >= engine.trigger.messages
        if by_count or split.tokens >= engine.tokens * 0.15:
            return True
        part, size = self._largest()
        if part in _WAYS_OUT:
            text = (
                f"The {PART_NAMES[part]} takes {size:,} of {engine.budget.tokens:,} tokens, so compacting frees little."
            )
            engine.tell_once(f"{text} {_WAYS_OUT[part]}", topic=part)
        return False

    async def _needs_no_model(self, split: Split) -> bool:
        engine = self._engine
        if engine.budget.strategy == "window":
            return True
        if split.room < compact.SHORTEST_SUMMARY:
            engine.tell_once("The window has no room for a summary, so it slides instead.")
            return True
        requests, cost = price_of(await engine.writer(), split)
        if split.tokens <= _FEW_REQUESTS * engine.budget.tokens or requests <= _FEW_REQUESTS:
            return False
        price = f" and cost about {dollars(cost)}" if cost else ""
        text = (
            f"A summary of so long a past would take about {requests:,} requests{price}, so the window slides instead."
        )
        engine.services.emit(Notice(f"{text} Every word is still stored. /compact all writes that summary."))
        return True

    async def _force(self) -> None:
        engine = self._engine
        for _ in range(6 if engine.budget.strategy != "off" else 0):
            if not self._full or engine.projector.weigh(engine.view).fixed > engine.budget.tokens:
                break
            if plan := self._cutter.shrinker.last_resort():
                self._commit(plan)
            elif split := compact.split_all(engine.projector, engine.view):
                await self._cutter.slide(split, _AUTOMATIC)
        if self._full:
            part, size = self._largest()
            way_out = _WAYS_OUT.get(part, "Choose a model with a larger window.")
            if engine.budget.strategy == "off" and part not in _WAYS_OUT:
                way_out = 'context.strategy is "off": make room with /compact or /offload history, then /retry.'
            raise ChatError(
                "too_big",
                f"The request needs about {engine.tokens:,} tokens, and there is room for {engine.budget.tokens:,}. "
                f"Its largest part is the {PART_NAMES[part]}, with {size:,}. {way_out}",
            )

    def _largest(self) -> tuple[Part, int]:
        return max(self._engine.projector.weigh(self._engine.view).parts.items(), key=lambda item: item[1])

    def _clearing_will_do(self) -> bool:
        """Whether the next batch of clearing puts the compaction off for a good while."""
        engine, shrinker = self._engine, self._cutter.shrinker
        freed = sum(map(shrinker.frees, shrinker.batch(early=True)))
        return freed > 0 and nearness(engine.trigger, engine.tokens - freed, engine.view.count) < 0.8

    def _look_ahead(self, *, exclusive: bool) -> None:
        engine = self._engine
        budget, tokens, trigger = engine.budget, engine.tokens, engine.trigger
        summarising = budget.strategy in ("summary", "provider")
        if not (self._in_background and summarising) or self._background.split or self._resting:
            return
        near = nearness(trigger, tokens, engine.view.count)
        if near < 0.6 and tokens < budget.tokens * 0.6:
            return
        lead = _LEAD_TURNS * pace(engine.projector, engine.view)
        # A server that does one thing at a time needs it by the trigger. Any other has until the window is full.
        deadline = (trigger.tokens or budget.tokens) if exclusive else budget.tokens
        if (near < 0.9 and tokens + lead < deadline) or self._clearing_will_do():
            return
        growth = max((trigger.tokens or tokens) - tokens, 0)
        split = compact.plan_split(engine.projector, engine.view, growth=growth)
        if split and split.room >= compact.SHORTEST_SUMMARY and tokens * 0.3 <= split.tokens <= budget.tokens:
            self._background.start(split, exclusive=exclusive)
