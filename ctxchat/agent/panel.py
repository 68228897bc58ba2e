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
from ctxchat.core.gauge import CacheState, Gauge, RequestItem


class Panel:
    def __init__(self, runtime: Runtime, window: ContextWindow, alerts: Alerts, inserts: Inserts) -> None:
        self._runtime, self._window, self._alerts, self._inserts = runtime, window, alerts, inserts
        self._draft = ("", 0)

    def request(self, turn: Turn | None = None) -> Request:
        return self._window.builder.request(self._window.view, self._inserts.due(turn))

    def gauge(self, turn: Turn | None = None, draft: str = "", attached: int = 0) -> Gauge:
        window, view, budget = self._window, self._window.view, self._window.budget
        if draft != self._draft[0]:
            self._draft = draft, window.meter.text(draft, exact_up_to=8000) + 4 if draft.strip() else 0
        coming = self._draft[1] + attached + (turn.streamed if turn else 0)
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
        return Gauge(
            parts=parts,
            window=window.model.window,
            window_source=window.model.window_source,
            budget=budget.tokens,
            reserve=budget.reserve,
            trigger=trigger.tokens if cutting else None,
            estimated=coming > window.tokens // 10 or not window.weights.anchored,
            history=tuple(window.session.sizes),
            turns_left=turns_left(window.builder, view, trigger, window.tokens + coming) if cutting else None,
            totals=totals,
            cache=CacheState(usage.cached, cache.seconds_left(model, now)) if cache.exists(model) else None,
            next_cost=model.prices.cost(usage) if model.prices and model.prices.input else None,
            step=turn.allowance.steps if turn else 0,
            steps=self._runtime.settings.limits.iterations,
            spent=tuple(str(use) for use in turn.allowance.uses()[1:]) if turn else (),
            summary=view.summary,
            alerts=tuple(self._alerts.current(turn, coming)),
        )

    def items(self, turn: Turn | None = None) -> list[RequestItem]:
        """The items of the next request, in order. What frames a request counts with the system prompt."""
        (frame, *pieces), tokens = self.request(turn).pieces, self._window.meter.tokens
        framed = next((each for each in pieces if each.part == "system"), pieces[0] if pieces else None)
        return [
            RequestItem(each.part, each.label, tokens(each) + tokens(frame) * (each is framed), each.text, each.entry)
            for each in pieces
        ]
