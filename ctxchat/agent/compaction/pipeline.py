"""Makes room before each request: asks the planner for the next step, and carries it out."""

from dataclasses import replace
from typing import assert_never

from ctxchat.agent.compaction.cutter import AUTOMATIC, CompactionOrder, Cutter
from ctxchat.agent.forecast.forecaster import Forecaster
from ctxchat.agent.model.allowance import Allowance
from ctxchat.agent.model.window import ContextWindow
from ctxchat.agent.runtime import Explainer, FrontEnd
from ctxchat.agent.summary.background import BackgroundSummary
from ctxchat.agent.summary.summariser import Summariser
from ctxchat.context.cuts.paying import price_of_summary
from ctxchat.context.cuts.planner import idle_step, next_step
from ctxchat.context.cuts.steps import (
    Attempts,
    Send,
    ShrinkItems,
    Slide,
    StartHooks,
    StartSummary,
    Step,
    Summarise,
    TakeSummary,
    TooBig,
)
from ctxchat.context.cuts.working_set import InUse, working_set
from ctxchat.context.warner import SHORTER_INSTRUCTIONS, SHORTER_PROMPT
from ctxchat.core.entry import Shrink
from ctxchat.core.error import ChatError
from ctxchat.core.event import Activity, Notice
from ctxchat.core.gauge import PART_NAMES, Part
from ctxchat.core.handles import handle
from ctxchat.core.text import dollars
from ctxchat.signin import chatgpt

_WAYS_OUT: dict[Part, str] = {
    "system": SHORTER_PROMPT,
    "instructions": SHORTER_INSTRUCTIONS,
    "ledger": "Remove some with /unpin, or choose a model with a larger window.",
}


def _ends_the_chatgpt_plan(error: ChatError) -> bool:
    return error.kind == "plan_limit" or error.wanted_key == chatgpt.NAME


class Pipeline:
    def __init__(
        self,
        window: ContextWindow,
        forecaster: Forecaster,
        summariser: Summariser,
        cutter: Cutter,
        background: BackgroundSummary,
        front: FrontEnd,
        explained: Explainer,
        most_cost: float | None,
    ) -> None:
        """`most_cost` is what a summary may cost outside a turn."""
        self._window = window
        self._forecaster = forecaster
        self._summariser = summariser
        self._cutter = cutter
        self.background = background
        self._front = front
        self._explained = explained
        self._most_cost = most_cost

    async def make_room(self, allowance: Allowance | None = None) -> None:
        """Cut until the request fits, or raise ChatError. A summary that it waits for is one step of the turn."""
        await self._summariser.try_to_connect()
        if not self._forecaster.situation().compaction_due:
            self.background.give_way()
        attempts = Attempts()
        while not isinstance(step := next_step(self._forecaster.situation(attempts)), Send):
            if allowance and isinstance(step, Summarise):
                allowance.step()
            attempts = await self._carry_out(step, attempts, allowance.money_left if allowance else self._most_cost)
        self.background.give_way()
        if step.crowded:
            self._tell_of_crowding()

    async def offload_arrivals(self) -> None:
        """Offload the large results that have just come in, before the model has seen them."""
        if cut := self._window.shrinker.arrivals():
            await self._cutter.offload(cut, automatic=True)

    async def between_turns(self) -> None:
        """Do what can be done while the user is idle. Cancelling this loses nothing."""
        await self._summariser.try_to_connect()
        attempts = Attempts()
        while step := idle_step(self._forecaster.situation(attempts)):
            attempts = await self._carry_out(step, attempts, self._most_cost)

    async def _carry_out(self, step: Step, attempts: Attempts, most_cost: float | None) -> Attempts:
        documents = working_set(self._window.builder, self._window.view).documents
        attempts = await self._take_step(step, attempts, most_cost)
        for document in documents:
            self._tell_if_gone(document)
        return attempts

    def _tell_if_gone(self, document: InUse) -> None:
        unit = self._window.view.unit_of(document.message.id)
        if not document.is_whole or (unit and not unit.stub(document.message)):
            return
        name = f"{handle(document.message.id)} ({', '.join(document.names) or document.label})"
        instead = "The model gets the passages that bear on each question instead, and can read the rest."
        self._front.emit(Notice(f"There is no room for the whole of {name}. {instead}"))

    async def _take_step(self, step: Step, attempts: Attempts, most_cost: float | None) -> Attempts:
        match step:
            case ShrinkItems((Shrink() as cut,), why="new results"):
                await self._cutter.offload(cut, automatic=True)
            case ShrinkItems():
                await self._cutter.shrink(step.cuts, automatic=True)
            case StartSummary():
                self.background.start(step.split, most_cost, exclusive=self._summariser.blocks_the_chat)
            case StartHooks():
                self.background.start_hooks()
            case Summarise() | TakeSummary():
                return await self._try_summary(step, attempts, most_cost)
            case Slide():
                self._explain_slide(step)
                await self._cutter.slide(step.split, AUTOMATIC)
            case TooBig():
                raise self._too_big()
            case Send():
                pass
            case _:
                assert_never(step)
        return attempts.after(step)

    async def _try_summary(
        self, step: Summarise | TakeSummary, attempts: Attempts, most_cost: float | None
    ) -> Attempts:
        try:
            if isinstance(step, Summarise):
                with self._summariser.compacting():
                    order = CompactionOrder(automatic=True, most_cost=most_cost)
                    await self._cutter.summarise(step.split, order, self._window.view)
            else:
                await self._take_prepared()
        except Exception as fault:
            error = self._explained(fault)
            if error.kind == "storage":
                raise
            self.background.discard()
            if isinstance(step, TakeSummary) and self._window.spare < 0:
                return attempts  # the next step writes another
            if self._window.spare < 0 and self._window.model.on_plan and _ends_the_chatgpt_plan(error):
                raise error from None  # the chat's request would fail too, so clearing messages would gain nothing
            self._note_failure(error)
            return replace(attempts, summary_failed=True)
        self._summariser.failed_at = 0
        return attempts.after(step)

    async def _take_prepared(self) -> None:
        waiting = self.background.stage != "ready"
        if waiting:
            self._front.emit(Activity("Waiting for the summary"))
        try:
            await self._cutter.take_prepared(*await self.background.finished())
        finally:
            if waiting:
                self._front.emit(Activity(""))

    def _note_failure(self, error: ChatError) -> None:
        if self._window.spare < 0:
            self._summariser.failed_at = 0
            then = "The window is full, so older messages are cleared instead; /undo takes that back."
        else:
            self._summariser.failed_at = self._window.tokens
            then = "It will be tried again."
        self._front.emit(Notice(f"The summary failed, and the history is intact. {error.text} {then}"))

    def _explain_slide(self, step: Slide) -> None:
        if step.why == "no room":
            self._front.tell_once("The window has no room for a summary, so older messages are cleared instead.")
        elif step.why == "too long":
            requests, cost = price_of_summary(self._summariser.model, step.split)
            price = f"about {requests:,} requests"
            if cost:
                price += f" and cost about {dollars(cost)}"
            text = f"A summary of so long a past would take {price}, so the older messages are cleared instead."
            self._front.emit(Notice(f"{text} Every word is still stored. /compact all writes that summary."))

    def _tell_of_crowding(self) -> None:
        part = self._largest_part()
        if part in _WAYS_OUT:
            size = f"{self._window.weights.parts[part]:,} of {self._window.budget.tokens:,} tokens"
            takes = "takes" if part == "system" else "take"
            text = f"The {PART_NAMES[part]} {takes} {size}, so a summary frees little. {_WAYS_OUT[part]}"
            self._front.tell_once(text, topic=part)

    def _too_big(self) -> ChatError:
        window = self._window
        part = self._largest_part()
        way_out = _WAYS_OUT.get(part, "Choose a model with a larger window.")
        if window.budget.strategy == "off" and part not in _WAYS_OUT:
            way_out = 'context.strategy is "off": make room with /compact or /offload history, then /retry.'
        return ChatError(
            "too_big",
            f"The request needs about {window.tokens:,} tokens, and there is room for {window.budget.tokens:,}. "
            f"Its largest part is the {PART_NAMES[part]}, with {window.weights.parts[part]:,}. {way_out}",
        )

    def _largest_part(self) -> Part:
        parts = self._window.weights.parts
        return max(parts, key=lambda part: parts[part])
