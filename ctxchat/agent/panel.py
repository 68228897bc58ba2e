"""Describes the next request: its size, its warnings, and its items."""

from dataclasses import replace

from ctxchat.agent.model.window import ContextWindow
from ctxchat.agent.runtime import Runtime
from ctxchat.agent.turn.alerts import Alerts
from ctxchat.agent.turn.inserts import Inserts
from ctxchat.agent.turn.state import Turn
from ctxchat.context.cuts.forecast import turns_left
from ctxchat.context.request.builder import Request
from ctxchat.context.request.messages import insert_piece
from ctxchat.context.warner import long_draft_alert
from ctxchat.core.gauge import CacheState, Gauge, RequestItem

_FOR_A_STUB = 50  # tokens: the note ahead of an offloaded message's preview


class Panel:
    def __init__(self, runtime: Runtime, window: ContextWindow, alerts: Alerts, inserts: Inserts) -> None:
        self._runtime, self._window, self._alerts, self._inserts = runtime, window, alerts, inserts
        self._draft = ("", 0)
        self._input_room: tuple[object, int] | None = None

    def request(self, turn: Turn | None = None) -> Request:
        return self._window.builder.request(self._window.view, self._inserts.due(turn))

    async def foresee(self, draft: str, attached: int) -> None:
        """Afterwards the gauge of a draft includes what recall would add to this one."""
        await self._inserts.foresee(draft, self._typed(draft) + attached)

    def gauge(self, turn: Turn | None = None, draft: str = "", attached: int = 0) -> Gauge:
        window, view, budget = self._window, self._window.view, self._window.budget
        typed = self._typed(draft) + attached
        too_long = window.weights.fixed <= budget.tokens and self._would_be_offloaded(typed)
        coming = (budget.input_preview + _FOR_A_STUB if too_long else typed) + (turn.streamed if turn else 0)
        parts = dict(window.weights.parts)
        parts["messages"] += coming
        for piece in map(insert_piece, self._inserts.due(turn, draft, coming)):
            parts[piece.part] += window.meter.tokens(piece)
        cutting, trigger = (
            budget.strategy != "off",
            replace(window.trigger, tokens=window.trigger.tokens or budget.tokens),
        )
        now, cache, model, totals = self._runtime.clock(), window.connected.cache, window.model, window.session.totals
        more, reply = sum(parts.values()) - window.tokens, totals.output // max(totals.calls, 1)
        usage = window.expected(window.builder.pieces(view), now, more, reply)
        alerts = self._alerts.current(turn, more)
        if too_long:
            alerts = [
                long_draft_alert(typed),
                *(each for each in alerts if each.banner == "stays" or each.limit != "context_tokens"),
            ]
        return Gauge(
            parts=parts,
            window=window.model.window,
            window_source=window.model.window_source,
            budget=budget.tokens,
            reserve=budget.reserve,
            trigger=trigger.tokens if cutting else None,
            estimated=more > window.tokens // 10 or not window.weights.anchored,
            history=tuple(window.session.sizes),
            turns_left=turns_left(window.builder, view, trigger, window.tokens + more) if cutting else None,
            totals=totals,
            cache=CacheState(usage.cached, cache.seconds_left(model, now)) if cache.exists(model) else None,
            next_cost=model.prices.cost(usage) if model.prices and model.prices.input else None,
            step=turn.allowance.steps if turn else 0,
            steps=self._runtime.settings.limits.iterations,
            spent=tuple(str(use) for use in turn.allowance.uses()[1:]) if turn else (),
            summary=view.summary,
            alerts=tuple(alerts),
            notes=view.notes,
            turn_seconds=turn.allowance.seconds if turn else 0,
            turn_tokens=turn.allowance.written + turn.streamed if turn else 0,
        )

    def _typed(self, draft: str) -> int:
        if draft != self._draft[0]:
            self._draft = draft, self._window.meter.text(draft, exact_up_to=8000) + 4 if draft.strip() else 0
        return self._draft[1]

    def _would_be_offloaded(self, typed: int) -> bool:
        window = self._window
        if typed <= max(window.spare, window.budget.input_preview + _FOR_A_STUB):
            return False
        state = window.builder, window.view, window.view.version
        if self._input_room is None or self._input_room[0] != state:
            self._input_room = state, window.shrinker.input_room()
        return typed > self._input_room[1]

    def items(self, turn: Turn | None = None) -> list[RequestItem]:
        """The items of the next request, in order. What frames a request counts with the system prompt."""
        (frame, *pieces), tokens = self.request(turn).pieces, self._window.meter.tokens
        framed = next((each for each in pieces if each.part == "system"), pieces[0] if pieces else None)
        return [
            RequestItem(each.part, each.label, tokens(each) + tokens(frame) * (each is framed), each.text, each.entry)
            for each in pieces
        ]
