"""Watches the limits of the window and of the running turn."""

from msgspec.structs import replace

from ctxchat.agent.compaction.summariser import Summariser
from ctxchat.agent.model.window import ContextWindow
from ctxchat.agent.runtime import Runtime
from ctxchat.agent.turn.state import Turn
from ctxchat.context import warner
from ctxchat.context.budget import Threshold
from ctxchat.context.cuts.compact import plan_by_hand
from ctxchat.context.cuts.paying import Pricing
from ctxchat.core.entry import Assistant
from ctxchat.core.event import Warned
from ctxchat.core.gauge import Alert, Limit
from ctxchat.core.model import Usage
from ctxchat.core.text import dollars

_DEARER, _WORTH_A_LINE = 3, 0.05  # times the usual cost, and dollars above it


class Alerts:
    def __init__(self, runtime: Runtime, window: ContextWindow, summariser: Summariser) -> None:
        self._window, self._limits, self._emit = window, runtime.settings.limits, runtime.emit
        self._clock, self._summariser = runtime.clock, summariser
        self._cold: tuple[object, Alert | None] | None = None
        self._frees: tuple[object, dict[str, int]] | None = None
        self._announced: dict[Limit, bool] = {}

    def current(self, turn: Turn | None, coming: int = 0) -> list[Alert]:
        """Most pressing first. `coming` are the tokens that the next request has beyond the view."""
        window, limits, budget = self._window, self._limits, self._window.budget
        tokens, alerts = window.tokens + coming, list[Alert]()
        compacting = self._summariser.compactions > 0
        if turn:
            alerts += warner.turn_alerts(turn.allowance.uses(), limits.warn_at, turn.short_of(2, tokens))
        limit = Threshold.of([limits.context_tokens], budget.tokens) if limits.context_tokens else window.trigger
        near = warner.nearness(limit, tokens, window.view.count)
        if window.weights.fixed > budget.tokens:
            alerts.append(warner.no_room_alert(window.weights.fixed, window.weights.parts["instructions"], budget))
        elif near >= min(limits.warn_at, warner.URGENT):
            alerts.append(self._context(near, tokens, turn, compacting))
        if tier := warner.tier_alert(tokens, window.model.prices, budget, compacting=compacting):
            alerts.append(tier)
        if not (turn and turn.allowance.steps) and not compacting and (cold := self._cold_cache()):
            alerts.append(cold)
        return sorted(alerts, key=lambda alert: not alert.urgent)

    def announce(self, turn: Turn | None = None) -> None:
        """Tell the front end of each alert that is new or has risen."""
        alerts = self.current(turn)
        for alert in alerts:
            if alert.limit not in self._announced or alert.urgent > self._announced[alert.limit]:
                self._emit(Warned(alert))
        self._announced = {alert.limit: alert.urgent for alert in alerts}

    def _context(self, near: float, tokens: int, turn: Turn | None, compacting: bool) -> Alert:
        window, budget = self._window, self._window.budget
        if budget.strategy == "off":
            return warner.filling_alert(near, tokens, window.model.window, budget, {} if compacting else self._gains())
        under_way = compacting and window.trigger.reached(window.tokens, window.view.count)
        alert = warner.cut_alert(near, tokens, window.model.window, budget, window.trigger, under_way=under_way)
        # After a switch to a smaller model, or with a long draft, the user can still decide against the cut.
        return replace(alert, banner="each time") if tokens > budget.tokens and not (turn or compacting) else alert

    def _cold_cache(self) -> Alert | None:
        window, view, model, cache = self._window, self._window.view, self._window.model, self._window.connected.cache
        unused = not cache.keys and any(isinstance(unit.head, Assistant) for unit in view.units.values())
        if not (model.prices and cache.exists(model) and (unused or cache.expired(model, self._clock()))):
            return None
        if self._cold is None or self._cold[0] != (view, view.version):
            pricing, ways = Pricing(window.builder, view, cache, self._clock()), list[str]()
            cost, usual = pricing.next_cost(), model.prices.cost(Usage(window.tokens, 0, window.tokens))
            dear = cost >= max(_DEARER * usual, usual + _WORTH_A_LINE)
            if dear and (clear := window.shrinker.clear(window.budget.clear_keep)):
                ways.append(f"{dollars(pricing.next_cost(view.after(clear)))} after /clear-tools")
            if dear and (split := plan_by_hand(window.builder, view)):
                summary = pricing.summary_cost(split, self._summariser.model, on_prefix=False)
                ways.append(f"{dollars(pricing.after_compaction(split)[1])} after /compact")
                ways[-1] += f", whose summary costs {dollars(summary)}" if summary else ""
            text = f"The cache is cold, so the next request costs about {dollars(cost)}, not {dollars(usual)}."
            text += f" It would be {', or '.join(ways)}." * bool(ways)
            self._cold = (view, view.version), Alert("cache", False, text) if dear else None
        return self._cold[1]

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
