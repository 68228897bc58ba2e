"""Judges how near each limit is, and words that for the user and for the model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ctxchat.context.budget import Budget, Threshold
from ctxchat.context.notes import note
from ctxchat.core.entry import Insert
from ctxchat.core.gauge import Alert, Limit
from ctxchat.core.model import Prices
from ctxchat.core.text import dollars, short_count

URGENT = 0.9


@dataclass(frozen=True, slots=True)
class Use:
    """How much of one of a turn's limits is gone."""

    limit: Limit
    used: float
    most: float

    def __str__(self) -> str:
        match self.limit:
            case "iterations":
                return f"{self.used:.0f} of {self.most:.0f} model calls"
            case "cost":
                return f"{dollars(self.used)} of {dollars(self.most)}"
            case "seconds":
                return f"{self.used:.0f} of {self.most:g} seconds"
            case _:
                return f"{self.used:,.0f} of {self.most:,.0f} tokens"


def nearness(limit: Threshold, tokens: int, messages: int) -> float:
    return max(tokens / limit.tokens if limit.tokens else 0, messages / limit.messages if limit.messages else 0)


def context_alert(
    near: float, tokens: int, window: int, budget: Budget, trigger: Threshold, frees: Mapping[str, int]
) -> Alert:
    """`frees` says what each command would free."""
    text = f"{tokens / window:.0%} of the window."
    for_model = ""
    if budget.strategy != "off":
        at = f"{trigger.messages} messages" if trigger.tokens is None else f"{trigger.tokens / window:.0%}"
        text = f"{text[:-1]}; {'slides' if budget.strategy == 'window' else 'compacts'} at {at}."
        if near >= URGENT:
            fate = "leave the view" if budget.strategy == "window" else "be summarised"
            # No figure: this is sent again in later requests, where it would no longer be true.
            for_model = f"The context is nearly full. Older messages will soon {fate}. Carry on as usual."
    gains = [f"{command} frees {short_count(gain)}" for command, gain in frees.items() if gain > 0]
    return Alert("context_tokens", near >= URGENT, f"{text} {', '.join(gains)}." if gains else text, for_model)


def turn_alerts(uses: Sequence[Use], warn_at: float, last: Use | None) -> list[Alert]:
    """`last` is the limit that makes the next call the turn's last."""
    alerts: list[Alert] = []
    for use in uses:
        final = last is not None and use.limit == last.limit
        urgent = final or use.used >= URGENT * use.most
        if final:
            advice = "This is your last call, so use no tool. Conclude: say what is established and what is missing."
        else:
            advice = "Conclude now, with what you have." if urgent else "Start to conclude."
        if urgent or use.used >= warn_at * use.most:
            for_model = f"Up to here, this turn has used {use}. {advice} The next turn has a fresh budget."
            alert = Alert(use.limit, urgent, f"This turn has used {use}.", for_model, final)
            alerts.insert(0 if final else len(alerts), alert)
    return alerts


def tier_alert(tokens: int, prices: Prices | None, budget: Budget) -> Alert | None:
    if not (prices and prices.tier and prices.above and prices.input) or not URGENT * prices.tier <= tokens:
        return None
    if budget.tokens <= prices.tier:
        return None
    dearer = f"input costs {prices.above.input / prices.input:.1f}× as much"
    if tokens > prices.tier:
        return Alert(
            "price_tier", True, f"Over {short_count(prices.tier)} tokens, where {dearer}. /compact gets back under."
        )
    return Alert("price_tier", False, f"Past {short_count(prices.tier)} tokens, {dearer}. /compact stays under that.")


def warning_for_model(alerts: Sequence[Alert], turn: int) -> Insert | None:
    """The most pressing. Its key names the level, and for a turn's own limits the turn."""
    if (alert := next((alert for alert in alerts if alert.for_model), None)) is None:
        return None
    level = "last" if alert.final else "urgent" if alert.urgent else "near"
    key = f"{alert.limit} {level}" + f" {turn}" * (alert.limit != "context_tokens")
    text = note(f"this is a notice from the chat program, not from the user. {alert.for_model}")
    return Insert(topic="notice", text=text, keys=(key,))
