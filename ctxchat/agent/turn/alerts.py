"""Watches the limits of the window and of the running turn."""

from collections.abc import Callable

from ctxchat.agent.model.window import ContextWindow
from ctxchat.agent.turn.state import Turn
from ctxchat.config.settings import LimitSettings
from ctxchat.context import warner
from ctxchat.context.budget import Threshold
from ctxchat.context.cuts.compact import plan_by_hand
from ctxchat.core.event import Event, Warned
from ctxchat.core.gauge import Alert, Limit


class Alerts:
    def __init__(self, window: ContextWindow, limits: LimitSettings, emit: Callable[[Event], None]) -> None:
        self._window, self._limits, self._emit = window, limits, emit
        self._frees: tuple[object, dict[str, int]] | None = None
        self._announced: dict[Limit, bool] = {}

    def current(self, turn: Turn | None, coming: int = 0) -> list[Alert]:
        """Most pressing first. `coming` are the tokens being typed or streamed."""
        window, limits, budget = self._window, self._limits, self._window.budget
        tokens, alerts = window.tokens + coming, list[Alert]()
        if turn:
            alerts += warner.turn_alerts(turn.allowance.uses(), limits.warn_at, turn.short_of(2, tokens))
        limit = Threshold.of([limits.context_tokens], budget.tokens) if limits.context_tokens else window.trigger
        near = warner.nearness(limit, tokens, window.view.count)
        if near >= min(limits.warn_at, warner.URGENT):
            alerts.append(
                warner.context_alert(near, tokens, window.model.window, budget, window.trigger, self._gains())
            )
        if tier := warner.tier_alert(tokens, window.model.prices, budget):
            alerts.append(tier)
        return sorted(alerts, key=lambda alert: not alert.urgent)

    def announce(self, turn: Turn | None = None) -> None:
        """Tell the front end of each alert that is new or has risen."""
        alerts = self.current(turn)
        for alert in alerts:
            if alert.limit not in self._announced or alert.urgent > self._announced[alert.limit]:
                self._emit(Warned(alert))
        self._announced = {alert.limit: alert.urgent for alert in alerts}

    def _gains(self) -> dict[str, int]:
        """What each command would free."""
        window, weights, budget = self._window, self._window.weights, self._window.budget
        roughly = weights.tokens * 100 // budget.tokens, budget, window.view.compaction
        if self._frees is None or self._frees[0] != roughly:
            shrinker, split = window.shrinker, plan_by_hand(window.builder, window.view)
            summary = 0 if budget.strategy == "window" or not split else min(split.room, split.tokens // 3)
            gains = {
                "/compact": split.tokens - max(summary - weights.parts["summary"], 0) if split else 0,
                "/clear-tools": shrinker.frees(shrinker.clear(budget.clear_keep)),
                "/offload": shrinker.frees(shrinker.large()),
            }
            self._frees = roughly, {name: gain for name, gain in gains.items() if gain >= weights.tokens // 50}
        return self._frees[1]
