"""The one forecast of the next request.

The panel, the banner, the warning to the model, a cut's figures and `ctxchat context` all read it, and a turn carries
it out. It adds to the planner's dry run (`context/forecast.py`) what needs the open session: the user's draft, the
summary in the background, and the inserts that the request would gain.
"""

import asyncio
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial

from msgspec import Struct, structs

from ctxchat.agent.model.window import ContextWindow
from ctxchat.agent.summary.background import BackgroundSummary
from ctxchat.agent.summary.summariser import Summariser
from ctxchat.agent.turn.briefing import Briefing
from ctxchat.agent.turn.inserts import Inserts
from ctxchat.agent.turn.state import Recollection, Turn
from ctxchat.config.settings import LimitSettings
from ctxchat.context import warner
from ctxchat.context.budget import Threshold
from ctxchat.context.cuts.planner import Situation
from ctxchat.context.cuts.steps import Attempts
from ctxchat.context.forecast import Plan, dry_run
from ctxchat.context.request.builder import Request
from ctxchat.context.request.messages import insert_piece
from ctxchat.context.view import View
from ctxchat.core.entry import Entry, Insert, System, User
from ctxchat.core.event import Event, Recalled
from ctxchat.core.gauge import Alert, Part

# While the user types, the cuts are planned again only at a pause, or when the draft's size has changed by this much.
_REPLAN_SHARE = 0.05  # of the budget


class Draft(Struct, frozen=True):
    """Holds the message that the user is writing."""

    message: User = User(text="")
    tokens: int = 0  # a quick estimate


NO_DRAFT = Draft()


@dataclass(frozen=True)
class Forecast:
    plan: Plan
    inserts: tuple[Insert, ...]  # that the request would gain after the plan's cuts
    parts: dict[Part, int]
    uncut: int  # the request's size without the plan's cuts
    draft_offloaded: bool = False  # it is too long to be sent whole

    @property
    def tokens(self) -> int:
        return sum(self.parts.values())

    @property
    def is_an_estimate(self) -> bool:
        """Return whether a summary is still to be written, or recall is still to search an offloaded draft."""
        return bool(self.plan.unwritten) or self.draft_offloaded

    def request(self) -> Request:
        return self.plan.after.builder.request(self.plan.view, self.inserts)


class _Planned(Struct, frozen=True):
    """Holds the latest dry run, and what it was made for."""

    state: object
    draft: Draft
    uncut: int
    plan: Plan


class Forecaster:
    def __init__(
        self,
        window: ContextWindow,
        summariser: Summariser,
        background: BackgroundSummary,
        inserts: Inserts,
        briefing: Briefing,
        limits: LimitSettings,
        clock: Callable[[], float],
        emit: Callable[[Event], None],
    ) -> None:
        self._window = window
        self._summariser = summariser
        self._background = background
        self._inserts = inserts
        self._briefing = briefing
        self._limits = limits
        self._clock = clock
        self._emit = emit
        self.turn: Turn | None = None
        self._planned: _Planned | None = None
        self._foreseen: Recollection | None = None  # for the draft as it was at the last pause

    @contextmanager
    def during(self, turn: Turn) -> Iterator[None]:
        """Within this, the next request is one of this turn's."""
        self.turn = turn
        try:
            yield
        finally:
            self.turn = None
            self._foreseen = None

    def situation(self, attempts: Attempts | None = None, view: View | None = None) -> Situation:
        """Return what the planner needs to know of the open view, or of another."""
        return Situation(
            self._window.builder,
            view or self._window.view,
            self._summariser.model if self._summariser.usable else None,
            cache=self._window.connected.cache,
            time=self._clock(),
            on_prefix=self._summariser.uses_prefix,
            stage=self._background.stage,
            background=self._background.allowed,
            exclusive=self._summariser.blocks_the_chat,
            failed_at=self._summariser.failed_at,
            attempts=attempts or Attempts(),
        )

    def forecast(self, draft: Draft = NO_DRAFT) -> Forecast:
        """Describe the next request. This is quick enough for every frame."""
        planned = self._planned
        outgrown = planned and abs(draft.tokens - planned.draft.tokens) > self._window.budget.tokens * _REPLAN_SHARE
        emptied = planned and planned.draft.tokens and not draft.tokens
        if planned is None or planned.state != self._state() or outgrown or emptied:
            planned = self._planned = self._planning(draft)()
        # A message that is sent during a turn joins it later, so its draft is counted but not planned for.
        more = draft.tokens + self.turn.streamed if self.turn else draft.tokens - planned.draft.tokens
        forecast = self._with_inserts(planned.plan, draft, more)
        uncut = planned.uncut + more if planned.plan.cuts else forecast.tokens
        return replace(forecast, uncut=uncut, draft_offloaded=bool(draft.tokens) and self._offloads(planned.plan))

    async def foresee(self, draft: Draft) -> None:
        """Plan for exactly this draft, and find what recall would add to it. Nothing is logged or sent."""
        planned = self._planned
        if planned is None or planned.draft != draft or planned.state != self._state():
            planned = await asyncio.to_thread(self._planning(draft))
        if self.turn or planned.state != self._state():
            return
        foreseen = await self._inserts.recall(planned.plan.view, draft=True) if draft.message.text.strip() else None
        self._planned = planned
        self._foreseen = foreseen

    def size_of(self, view: View, cut: Entry | None = None) -> int:
        """Return the size that the next request would have with this view, which `cut` has led to."""
        next_id = cut.id + 1 if cut else self._window.session.next_id
        view, _ = self._with_draft(view, NO_DRAFT, next_id)
        return self._with_inserts(Plan(self.situation(view=view)), NO_DRAFT, 0).tokens

    def nearness(self, tokens: int, view: View) -> float:
        """Return how much of the way a request has gone to the size that warnings are about."""
        limit = self.situation(view=view).trigger
        if self._limits.context_tokens:
            limit = Threshold.of([self._limits.context_tokens], self._window.budget.tokens)
        return limit.nearness(tokens, view.count)

    def turn_alerts(self, tokens: int) -> list[Alert]:
        if self.turn is None:
            return []
        return warner.turn_alerts(self.turn.allowance.uses(), self._limits.warn_at, self.turn.short_of(2, tokens))

    async def recall_ahead(self, cuts: Sequence[Entry]) -> None:
        """Recall for the turn's input now, as things will stand after these cuts, so that their figures count it."""
        if not (self.turn and self.turn.recall_due):
            return
        next_id = self._window.session.next_id
        view = self._window.view.after(*(structs.replace(cut, id=number) for number, cut in enumerate(cuts, next_id)))
        now = self.situation(view=view)
        if view.compaction is not self._window.view.compaction:  # that voids the summary in the background
            now = replace(now, stage="none", attempts=Attempts(compactions=1))
        plan = await asyncio.to_thread(dry_run, now, next_id + len(cuts), self._background.prepared)
        if not plan.unwritten:  # else the compaction that follows will do this
            await self._recall(self.turn, plan.view)

    async def recall(self, turn: Turn) -> None:
        """Recall for the turn's input, unless a cut has done so, and tell the user what was found."""
        if turn.recall_due:
            await self._recall(turn, self._window.view)
        if turn.recalled and turn.recalled.insert and not turn.recall_told:
            self._emit(Recalled(turn.recalled.hits, self._window.meter.tokens(insert_piece(turn.recalled.insert))))
        turn.recall_told = True

    def log_inserts(self, turn: Turn) -> None:
        """Carry out the last part of the forecast, once room has been made."""
        for insert in self.forecast().inserts:
            self._window.session.append(insert)
        turn.advice = ""

    async def _recall(self, turn: Turn, view: View) -> None:
        foreseen = self._foreseen
        if foreseen and self._inserts.still_holds(foreseen, view):
            turn.recalled = foreseen  # what the panel showed is what is sent
        else:
            turn.recalled = await self._inserts.recall(view)
        self._foreseen = None
        turn.recall_due = False
        turn.recall_told = False

    def _state(self) -> object:
        """Return all that a dry run depends on, but for the draft."""
        now = self.situation()
        cache_expired = now.cache.expired(now.builder.model, now.time)
        versions = now.view.version, now.builder.meter.version, self._window.session.next_id
        phase = self.turn.room_is_made if self.turn else None
        return replace(now, time=0), cache_expired, versions, phase

    def _planning(self, draft: Draft) -> Callable[[], _Planned]:
        """Return the work of a dry run, on copies, so that a thread can do it."""
        view, next_id = self._with_draft(self._window.view, draft, self._window.session.next_id)
        now = self.situation(view=view)
        state = self._state()
        room_is_made = self.turn is not None and self.turn.room_is_made
        plan = partial(Plan, now) if room_is_made else partial(dry_run, now, next_id, self._background.prepared)
        return lambda: _Planned(state, draft, now.tokens, plan())

    def _with_draft(self, view: View, draft: Draft, next_id: int) -> tuple[View, int]:
        """Return the view as it would be once the draft is sent, and the next id after that."""
        if self.turn:
            return view, next_id
        added: list[Entry] = []
        if view.system is None:
            builder = self._window.builder
            added.append(System(text=builder.system(view), surroundings=builder.surroundings(view)))
        if draft.tokens or view.open_input is None:  # else the next request is that of /retry or /continue
            added.append(draft.message)
        numbered = [structs.replace(each, id=number, time=time.time()) for number, each in enumerate(added, next_id)]
        view = view.after(*numbered)
        next_id += len(added)
        if change := self._briefing.due(view):
            view.apply(structs.replace(change, id=next_id))
            next_id += 1
        return view, next_id

    def _with_inserts(self, plan: Plan, draft: Draft, more: int) -> Forecast:
        """`more` are tokens of messages that the plan's view does not hold."""
        window = self._window
        parts = dict(window.builder.weigh(plan.view).parts)
        parts["summary"] += plan.unwritten
        if self.turn or not self._offloads(plan):
            parts["messages"] += more

        def gain(insert: Insert) -> None:
            inserts.append(structs.replace(insert, id=window.session.next_id + len(inserts)))
            piece = insert_piece(inserts[-1])
            parts[piece.part] += window.meter.tokens(piece)

        inserts: list[Insert] = []
        foreseen = self._foreseen if draft.tokens else None
        for insert in self._inserts.due(plan.view, self.turn, draft.message.text, foreseen):
            gain(insert)
        warning = self._warning(plan, sum(parts.values()))
        if warning and plan.view.inserted.isdisjoint(warning.keys):
            gain(warning)
        return Forecast(plan, tuple(inserts), parts, sum(parts.values()))

    def _warning(self, plan: Plan, tokens: int) -> Insert | None:
        alerts = self.turn_alerts(tokens)
        is_urgent = self.nearness(tokens, plan.view) >= warner.URGENT
        # A model without tools can do nothing about a compaction, and a tiny one repeats the warning as its answer.
        if is_urgent and plan.next_cut and plan.next_cut.compacts and self._window.builder.tools(plan.view):
            alerts.append(warner.compaction_warning(plan.next_cut))
        alerts.sort(key=lambda alert: not alert.urgent)
        return warner.warning_for_model(alerts, self.turn.first_id if self.turn else 0)

    def _offloads(self, plan: Plan) -> bool:
        """Return whether the plan offloads the draft."""
        last = plan.view.last
        return last is not None and last.id >= self._window.session.next_id and last.stub(last.head) is not None
