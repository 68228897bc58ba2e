"""The command that shows the session's bill."""

from collections import Counter
from datetime import date
from typing import assert_never

from msgspec.structs import replace

from ctxchat.agent.chat import Chat
from ctxchat.commands.command import command
from ctxchat.context.cuts.paying import missed_saving
from ctxchat.core.describe import cut_details, cut_line
from ctxchat.core.entry import Compaction, Spend
from ctxchat.core.event import Notice
from ctxchat.core.gauge import Totals
from ctxchat.core.handles import handle
from ctxchat.core.pricing import PriceSource
from ctxchat.core.text import dollars, plural
from ctxchat.signin.chatgpt import USAGE_PAGE

_CUTS_LOOKED_AT = 50
_LEAST_SAVING = 0.005  # dollars; less would be shown as no cent at all


@command("cost", "", "Show what this session has cost", during_turn="runs without arguments")
async def cost(chat: Chat, arguments: str) -> Notice:
    by_purpose_and_model = chat.session.log.totals()
    spends = [each for each in chat.session.log.backwards(Spend) if isinstance(each, Spend)][::-1]
    lines = []
    for (purpose, model), totals in by_purpose_and_model.items():
        lines.append(f"{purpose} with {model}: {_spent(totals)}")
        if purpose not in ("embedding", "search"):
            lines += _charges(totals)
        lines += _sources([each for each in spends if (each.purpose, each.model) == (purpose, model)])
    if len(by_purpose_and_model) > 1:
        lines.append(f"In all: {_spent(sum(by_purpose_and_model.values(), Totals()))}")
    for cut in chat.session.cuts(_CUTS_LOOKED_AT):
        if isinstance(cut, Compaction) and cut.bill:
            lines.append(f"{handle(cut.id)}, {cut_line(cut)}: {cut_details(cut)[0]}")
    if not lines:
        return Notice("Nothing has been spent in this session.")
    saving = _missed_saving(chat, spends)
    if saving is not None:
        saved = f"roughly {dollars(saving)}, and lost detail sooner" if saving >= _LEAST_SAVING else "nothing so far"
        lines.append(f'"pays" in context.trigger would have saved {saved}.')
    return Notice("\n".join(lines))


def _missed_saving(chat: Chat, spends: list[Spend]) -> float | None:
    """Return what the trigger "pays" would have saved, or None if it is on or the model has no prices."""
    if chat.connected is None:
        return None
    window = chat.connected.window
    if not window.model.prices or window.budget.trigger.pays:
        return None
    usages = [each.usage for each in spends if each.purpose == "chat" and each.model == window.model.spec.id]
    return missed_saving(window.model, usages, window.weights.fixed)


def _spent(totals: Totals) -> str:
    if not totals.input:
        return f"{plural(totals.calls, 'call')}, {_price(totals)}"
    cached = totals.cached / totals.input
    tokens = f"{totals.input:,} tokens in ({cached:.0%} cached), {totals.output:,} out"
    return f"{plural(totals.calls, 'call')}, {tokens}, {_price(totals)}"


def _price(totals: Totals) -> str:
    if totals.on_plan == totals.calls:
        return "on your ChatGPT plan"
    unknown = totals.unpriced - totals.on_plan
    if unknown == totals.calls:
        return "price unknown"
    parts = []
    if totals.unpriced < totals.calls:
        parts.append(f"about {dollars(totals.cost)}" if totals.guessed else dollars(totals.cost))
    if unknown:
        parts.append(f"{unknown:,} unpriced")
    if totals.on_plan:
        parts.append(f"{totals.on_plan:,} on your ChatGPT plan")
    return " and ".join(parts)


def _sources(spends: list[Spend]) -> list[str]:
    """Return a line for each place that these calls had their prices from."""
    sources = [each.price_source for each in spends if each.price_source]
    calls = Counter(replace(each, off_peak=False) for each in sources)
    off_peak = Counter(replace(each, off_peak=False) for each in sources if each.off_peak)
    lines = []
    for source, count in calls.items():
        line = _source(source)
        if count < len(spends):
            line += f", for {plural(count, 'call')}"
        if off_peak[source]:
            line += f"; {plural(off_peak[source], 'call')} at the off-peak rate"
        lines.append(f"  {line}")
    return lines


def _source(source: PriceSource) -> str:
    match source.kind:
        case "stated":
            return "the cost as the provider stated it"
        case "setting":
            return "prices from your settings"
        case "server":
            return f"prices from the server's list {_age(source.date)}"
        case "table":
            return f"prices from litellm's table {_age(source.date)}"
        case "guess":
            return f"prices guessed from {source.model} in litellm's table {_age(source.date)}"
        case "plan":
            return f"manage usage at {USAGE_PAGE}"
        case _:
            assert_never(source.kind)


def _age(day: str) -> str:
    try:
        days = (date.today() - date.fromisoformat(day)).days
    except ValueError:
        return "of unknown age"
    return f"of {day} ({plural(days, 'day')} old)" if days > 0 else "of today"


def _charges(totals: Totals) -> list[str]:
    parts = (
        ("fresh input", totals.usage.fresh, totals.for_fresh),
        ("cache reads", totals.cached, totals.for_cached),
        ("cache writes", totals.cache_written, totals.for_cache_written),
        ("output", totals.output, totals.for_output),
    )
    priced = any(price for _, _, price in parts)
    lines = []
    for name, tokens, price in parts:
        line = f"  {name:<13}{tokens:>12,}"
        lines.append(f"{line}  {dollars(price)}" if priced else line)
    return lines
