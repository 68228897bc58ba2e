"""Makes room before each request: asks for the next step, and carries it out."""

from dataclasses import replace

from ctxchat.agent.compaction.background import BackgroundSummary
from ctxchat.agent.compaction.cutter import AUTOMATIC, Cutter
from ctxchat.agent.compaction.summariser import Summariser
from ctxchat.agent.model.allowance import Allowance
from ctxchat.agent.model.window import ContextWindow
from ctxchat.agent.runtime import Runtime
from ctxchat.context.cuts.compact import price_of
from ctxchat.context.cuts.steps import (
    Lossless,
    Offload,
    Send,
    Situation,
    Slide,
    StartHooks,
    StartSummary,
    Step,
    Summarise,
    TakeSummary,
    TooBig,
    idle_step,
    is_due,
    next_step,
)
from ctxchat.context.warner import SHORTER_INSTRUCTIONS
from ctxchat.core.entry import Shrink
from ctxchat.core.error import ChatError
from ctxchat.core.event import Activity, Notice
from ctxchat.core.gauge import PART_NAMES, Part
from ctxchat.core.text import dollars

_WAYS_OUT: dict[Part, str] = {
    "system": "Shorten it with /system, or choose a model with a larger window.",
    "instructions": SHORTER_INSTRUCTIONS,
    "ledger": "Remove some of it with /unpin, or choose a model with a larger window.",
}


class Pipeline:
    def __init__(self, runtime: Runtime, window: ContextWindow, summariser: Summariser, cutter: Cutter) -> None:
        self._runtime, self._window, self._summariser, self._cutter = runtime, window, summariser, cutter
        self.background = BackgroundSummary(runtime, window, summariser, cutter)
        self._failed_at = 0

    async def make_room(self, allowance: Allowance | None = None) -> None:
        """Afterwards the request fits. Else it raises ChatError. A summary that it waits for is one step of a turn."""
        window, now = self._window, await self._situation()
        now = replace(now, most_cost=allowance.money_left) if allowance else now
        if not is_due(window.builder, window.view):
            self.background.give_way()
        while not isinstance(step := next_step(window.builder, window.view, self._current(now)), Send):
            if allowance and isinstance(step, Summarise):
                allowance.step()
            now = await self._carry_out(step, now)
        self.background.give_way()
        if step.crowded and (part := self._largest()) in _WAYS_OUT:
            size = f"{window.weights.parts[part]:,} of {window.budget.tokens:,} tokens"
            takes = "take" if part == "instructions" else "takes"
            text = f"The {PART_NAMES[part]} {takes} {size}, so compacting frees little. {_WAYS_OUT[part]}"
            self._runtime.front.tell_once(text, topic=part)

    async def offload_arrivals(self) -> None:
        await self._cutter.offload(self._window.shrinker.arrivals(), automatic=True)

    async def between_turns(self) -> None:
        """Cancelling this loses nothing."""
        now = await self._situation()
        while step := idle_step(self._window.builder, self._window.view, self._current(now)):
            now = await self._carry_out(step, now)

    async def _situation(self) -> Situation:
        runtime, chat = self._runtime, self._window.model
        try:
            summariser = (await self._summariser.connected()).model
        except ChatError:
            return Situation(None)
        return Situation(
            summariser,
            cache=self._window.connected.cache,
            time=runtime.clock(),
            on_prefix=self._summariser.uses_prefix,
            most_cost=runtime.settings.limits.cost,
            background=runtime.settings.context.background and runtime.front.lasting,
            exclusive=(summariser.serial or runtime.traffic[chat.spec.api_base].serial)
            and summariser.spec.api_base == chat.spec.api_base,
        )

    def _current(self, now: Situation) -> Situation:
        return replace(now, stage=self.background.stage, failed_at=self._failed_at)

    async def _carry_out(self, step: Step, now: Situation) -> Situation:
        match step:
            case Offload(plan):
                await self._cutter.offload(plan, automatic=True)
            case Lossless(plans, forced):
                for each in plans:
                    self._cutter.commit(each, automatic=True) if isinstance(
                        each, Shrink
                    ) else self._cutter.drop_inserts()
                return replace(now, forced=now.forced + forced)
            case StartSummary(split):
                self.background.start(split, now.most_cost, exclusive=now.exclusive)
            case StartHooks():
                self.background.start_hooks()
            case Summarise() | TakeSummary():
                return await self._summarise(step, now)
            case Slide(split, why):
                self._explain_slide(step, now)
                await self._cutter.slide(split, AUTOMATIC)
                return replace(now, compactions=now.compactions + 1, forced=now.forced + (why == "forced"))
            case TooBig():
                raise self._too_big()
        return now

    async def _summarise(self, step: Summarise | TakeSummary, now: Situation) -> Situation:
        window, emit = self._window, self._runtime.emit
        waiting = isinstance(step, TakeSummary) and self.background.stage != "ready"
        try:
            if waiting:
                emit(Activity("Waiting for the summary"))
            if isinstance(step, Summarise):
                with self._summariser.compacting():
                    await self._cutter.summarise(step.split, replace(AUTOMATIC, most_cost=now.most_cost), window.view)
            else:
                await self.background.swap_in()
        except Exception as fault:
            if (error := self._runtime.explained(fault)).kind == "storage":
                raise
            full = window.spare < 0
            if full and isinstance(step, TakeSummary):  # the next step writes another
                return now
            self._failed_at = 0 if full else window.tokens
            then = (
                "The window is full, so it slides instead; /undo takes that back."
                if full
                else "It will be tried again."
            )
            emit(Notice(f"The summary failed, and the history is intact. {error.text} {then}"))
            return replace(now, failed=True)
        finally:
            if waiting:
                emit(Activity(""))
        self._failed_at = 0
        return replace(now, compactions=now.compactions + 1)

    def _explain_slide(self, step: Slide, now: Situation) -> None:
        if step.why == "no room":
            self._runtime.front.tell_once("The window has no room for a summary, so it slides instead.")
        elif step.why == "too long" and now.summariser:
            requests, cost = price_of(now.summariser, step.split)
            price = f"about {requests:,} requests" + (f" and cost about {dollars(cost)}" if cost else "")
            text = f"A summary of so long a past would take {price}, so the window slides instead."
            self._runtime.emit(Notice(f"{text} Every word is still stored. /compact all writes that summary."))

    def _too_big(self) -> ChatError:
        window, part = self._window, self._largest()
        way_out = _WAYS_OUT.get(part, "Choose a model with a larger window.")
        if window.budget.strategy == "off" and part not in _WAYS_OUT:
            way_out = 'context.strategy is "off": make room with /compact or /offload history, then /retry.'
        return ChatError(
            "too_big",
            f"The request needs about {window.tokens:,} tokens, and there is room for {window.budget.tokens:,}. "
            f"Its largest part is the {PART_NAMES[part]}, with {window.weights.parts[part]:,}. {way_out}",
        )

    def _largest(self) -> Part:
        parts = self._window.weights.parts
        return max(parts, key=parts.__getitem__)
