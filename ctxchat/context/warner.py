"""Judges how near each limit is, and words that for the user and for the model."""

from collections.abc import Mapping, Sequence
from typing import assert_never

from msgspec import Struct

from ctxchat.context.budget import Budget
from ctxchat.context.notes import note
from ctxchat.core.describe import takes_line
from ctxchat.core.entry import Insert
from ctxchat.core.gauge import Alert, ComingCut, Limit, Taken, fullness
from ctxchat.core.model import Prices
from ctxchat.core.text import dollars, short_count

SHORTER_PROMPT = "Shorten it with /system, or choose a model with a larger window."
SHORTER_INSTRUCTIONS = (
    "Shorten them and read them again with /trust, leave them out with /trust off, or choose a larger window."
)
URGENT = 0.9


class Use(Struct, frozen=True):
    """Says how much of one of a turn's limits is gone."""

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
            case "context_tokens" | "total_tokens" | "price_tier" | "cache":
                return f"{self.used:,.0f} of {self.most:,.0f} tokens"
            case _:
                assert_never(self.limit)


def cut_alert(tokens: int, window: int, coming: ComingCut, *, urgent: bool, under_way: bool) -> Alert:
    """Warn of the next cut. It comes by itself, so nothing is advised."""
    if under_way and coming.compacts:
        plan = "Older messages are being summarised."
    elif coming.messages:
        plan = f"At {coming.messages} messages, {takes_line(coming.takes)}."
    elif coming.tokens > tokens:
        plan = f"At {coming.tokens:,} tokens, {takes_line(coming.takes)}."
    else:
        plan = f"Soon, {takes_line(coming.takes)}."
    text = f"{_how_full(tokens, window)} {plan} Every word stays stored."
    return Alert("context_tokens", urgent, text, banner="once")


def cuts_first_alert(takes: Sequence[Taken], uncut: int, tokens: int, *, may_decide: bool) -> Alert:
    """Tell of the cuts that sending will make. With `may_decide`, the user can still choose a larger model."""
    sizes = f"{short_count(uncut)} → about {short_count(tokens)}"
    text = f"To make room for the next request, {takes_line(takes)} ({sizes}). Every word stays stored."
    return Alert("context_tokens", True, text, banner="each time" if may_decide else "once")


def compaction_warning(coming: ComingCut) -> Alert:
    """Warn the model. There is no figure, since this is sent again in later requests, where it would be wrong."""
    fate = "leave the view" if coming.takes[0].kind == "slide" else "be summarised"
    text = f"The context is nearly full. Older messages will soon {fate}. Carry on as usual."
    return Alert("context_tokens", True, "", for_model=text)


def filling_alert(near: float, tokens: int, window: int, budget: Budget, frees: Mapping[str, int]) -> Alert:
    """Warn of a filling window where nothing compacts by itself. `frees` says what each command would free."""
    limit = f"Automatic summaries are off, so nothing over {budget.tokens:,} tokens can be sent."
    text = f"{_how_full(tokens, window)} {limit}"
    gains = [f"{command} frees {short_count(gain)}" for command, gain in frees.items() if gain > 0]
    if gains:
        text += f" {', '.join(gains)}."
    return Alert("context_tokens", near >= URGENT, text, banner="stays" if near >= URGENT else "each time")


def no_room_alert(fixed: int, instructions: int, budget: Budget) -> Alert:
    if instructions * 2 > fixed:
        text = f"The instruction files take {instructions:,} tokens, and a request may have {budget.tokens:,}."
        return Alert("context_tokens", True, f"{text} {SHORTER_INSTRUCTIONS}", banner="stays")
    text = f"The system prompt and tools take {fixed:,} tokens, and a request may have {budget.tokens:,}."
    return Alert("context_tokens", True, f"{text} {SHORTER_PROMPT}", banner="stays")


def long_draft_alert(tokens: int) -> Alert:
    text = f"This message has about {short_count(tokens)} tokens, too many to send whole, so it will be offloaded."
    return Alert("context_tokens", False, f"{text} The model gets its start and end, and can read the rest.")


def _how_full(tokens: int, window: int) -> str:
    return f"{fullness(tokens, window)} of the window." if tokens <= window else "More than the window holds."


def turn_alerts(uses: Sequence[Use], warn_at: float, last: Use | None) -> list[Alert]:
    """Warn of each of the turn's limits that is near. `last` is the one that makes the next call the turn's last."""
    alerts: list[Alert] = []
    for use in uses:
        final = last is not None and use.limit == last.limit
        urgent = final or use.used >= URGENT * use.most
        if final:
            advice = "This is your last call, so use no tool. Conclude: say what is established and what is missing."
        elif urgent:
            advice = "Conclude now, with what you have."
        else:
            advice = "Start to conclude."
        if urgent or use.used >= warn_at * use.most:
            for_model = f"Up to here, this turn has used {use}. {advice} The next turn has a fresh budget."
            alert = Alert(use.limit, urgent, f"This turn has used {use}.", for_model, final)
            alerts.insert(0 if final else len(alerts), alert)
    return alerts


def tier_alert(tokens: int, prices: Prices | None, budget: Budget, *, compacting: bool) -> Alert | None:
    """Warn when the request is near or over the size from which the model's price is higher."""
    if not (prices and prices.tier and prices.above and prices.input):
        return None
    if tokens < URGENT * prices.tier or budget.tokens <= prices.tier:
        return None
    dearer = f"input costs {prices.above.input / prices.input:.1f}× as much"
    over = tokens > prices.tier
    if over:
        text = f"Over {short_count(prices.tier)} tokens, where {dearer}."
        advice = "/compact gets back under."
    else:
        text = f"Past {short_count(prices.tier)} tokens, {dearer}."
        advice = "/compact stays under that."
    return Alert("price_tier", over, text if compacting else f"{text} {advice}")


def warning_for_model(alerts: Sequence[Alert], turn: int) -> Insert | None:
    """Return the most pressing warning as an insert. Its key names the level, and for a turn's own limits the turn."""
    if (alert := next((alert for alert in alerts if alert.for_model), None)) is None:
        return None
    if alert.final:
        level = "last"
    elif alert.urgent:
        level = "urgent"
    else:
        level = "near"
    key = f"{alert.limit} {level}"
    if alert.limit != "context_tokens":
        key += f" {turn}"
    text = note(f"this is a notice from the chat program, not from the user. {alert.for_model}")
    return Insert(topic="notice", text=text, keys=(key,))
