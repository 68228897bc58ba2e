"""Describes the next request: its size, its warnings, and its items."""

from dataclasses import replace

from ctxchat.agent.cuts import Cutter
from ctxchat.agent.memory import Keeper
from ctxchat.context import warner
from ctxchat.context.budget import Threshold
from ctxchat.context.counting.piece import Piece, text_piece
from ctxchat.context.cuts.forecast import turns_left
from ctxchat.context.request.builder import Request
from ctxchat.core.event import Warned
from ctxchat.core.gauge import Alert, Gauge, Limit, RequestItem


class Panel:
    def __init__(self, cutter: Cutter, keeper: Keeper) -> None:
        self._cutter, self._engine, self._keeper = cutter, cutter.engine, keeper
        self._frees: tuple[object, dict[str, int]] | None = None
        self._announced: dict[Limit, bool] = {}
        self._draft = ("", 0)

    def request(self, *, to_send: bool = True) -> Request:
        engine = self._engine
        return engine.projector.request(engine.view, self._tail(self.alerts()), to_send=to_send)

    def gauge(self, draft: str = "", attached: int = 0) -> Gauge:
        engine, view = self._engine, self._engine.view
        if draft != self._draft[0]:
            self._draft = draft, engine.meter.text(draft, exact_up_to=8000) + 4 if draft.strip() else 0
        coming = self._draft[1] + attached + engine.streamed
        parts, alerts = dict(engine.projector.weigh(view).parts), self.alerts(coming)
        parts["messages"] += coming
        for piece in self._tail(alerts, draft):
            parts[piece.part] += engine.meter.tokens(piece)
        model, cutting = engine.speaker.model, engine.budget.strategy != "off"
        trigger = replace(engine.trigger, tokens=engine.trigger.tokens or engine.budget.tokens)
        return Gauge(
            parts=parts,
            window=model.window,
            window_source=model.window_source,
            budget=engine.budget.tokens,
            reserve=engine.budget.reserve,
            trigger=trigger.tokens if cutting else None,
            estimated=coming > engine.tokens // 10 or not engine.projector.weigh(view).anchored,
            history=tuple(engine.session.history),
            turns_left=turns_left(engine.projector, view, trigger, engine.tokens + coming) if cutting else None,
            totals=engine.session.totals,
            step=engine.allowance.steps if engine.allowance else 0,
            steps=engine.services.settings.limits.iterations,
            spent=tuple(str(use) for use in engine.allowance.uses()[1:]) if engine.allowance else (),
            summary=view.summary,
            alerts=tuple(alerts),
        )

    def items(self) -> list[RequestItem]:
        """The items of the next request, in order. What frames a request counts with the system prompt."""
        frame, *pieces = self.request(to_send=False).pieces
        sizes = [self._engine.meter.tokens(piece) for piece in pieces]
        if pieces:
            sizes[next((at for at, each in enumerate(pieces) if each.part == "system"), 0)] += (
                self._engine.meter.tokens(frame)
            )
        return [
            RequestItem(each.part, each.label, size, each.text, each.entry)
            for each, size in zip(pieces, sizes, strict=True)
        ]

    def alerts(self, coming: int = 0) -> list[Alert]:
        """Most pressing first. `coming` are the tokens being typed or streamed."""
        engine, limits = self._engine, self._engine.services.settings.limits
        tokens, alerts = engine.tokens + coming, list[Alert]()
        if allowance := engine.allowance:
            alerts += warner.turn_alerts(allowance.uses(), limits.warn_at, engine.short_of(2, tokens))
        limit = Threshold.of([limits.context_tokens], engine.budget.tokens) if limits.context_tokens else engine.trigger
        near = warner.nearness(limit, tokens, engine.view.count)
        if near >= min(limits.warn_at, warner.URGENT):
            window = engine.speaker.model.window
            alerts.append(warner.context_alert(near, tokens, window, engine.budget, engine.trigger, self._gains()))
        if tier := warner.tier_alert(tokens, engine.speaker.model.prices, engine.budget):
            alerts.append(tier)
        return sorted(alerts, key=lambda alert: not alert.urgent)

    def announce(self) -> None:
        """Tell the front end of each alert that is new or has risen."""
        alerts = self.alerts()
        for alert in alerts:
            if alert.limit not in self._announced or alert.urgent > self._announced[alert.limit]:
                self._engine.services.emit(Warned(alert))
        self._announced = {alert.limit: alert.urgent for alert in alerts}

    def _tail(self, alerts: list[Alert], draft: str = "") -> list[Piece]:
        engine, text = self._engine, warner.warning_for_model(alerts)
        tail = [text_piece("tail", "warning", "user", text)] if text else []
        asides = engine.asides
        if not (asides or engine.allowance) and (remembered := self._keeper.piece(engine, draft[:2000])):
            asides = [remembered]
        room = engine.projector.spare(engine.view) if asides else 0
        for piece in reversed(asides):
            if (size := engine.meter.tokens(piece)) <= room:
                tail.insert(0, piece)
                room -= size
        return tail

    def _gains(self) -> dict[str, int]:
        """What each command would free."""
        engine, cutter = self._engine, self._cutter
        state = engine.projector.weigh(engine.view)
        roughly = state.tokens * 100 // engine.budget.tokens, engine.budget, engine.view.compaction
        if self._frees is None or self._frees[0] != roughly:
            shrinker, split = cutter.shrinker, cutter.plan()
            summary = 0 if engine.budget.strategy == "window" or not split else min(split.room, split.tokens // 3)
            gains = {
                "/compact": split.tokens - max(summary - state.parts["summary"], 0) if split else 0,
                "/clear-tools": shrinker.frees(shrinker.clear(engine.budget.clear_keep)),
                "/offload": shrinker.frees(shrinker.large()),
            }
            self._frees = roughly, {name: gain for name, gain in gains.items() if gain >= state.tokens // 50}
        return self._frees[1]
