"""Figures as plain text, for commands and for the command line."""

from collections.abc import Sequence

from ctxchat.agent.chat import Chat
from ctxchat.core.describe import cut_details, cut_line
from ctxchat.core.entry import Compaction, handle
from ctxchat.core.event import Notice, Show
from ctxchat.core.gauge import PART_NAMES, WINDOW_SOURCES, Gauge, RequestItem, Totals
from ctxchat.core.text import dollars, one_line, plural


def context_text(gauge: Gauge, items: Sequence[RequestItem]) -> str:
    about, source = "~" * gauge.estimated, WINDOW_SOURCES[gauge.window_source]
    rows = [
        f"{about}{gauge.tokens:,} of {gauge.window:,} tokens ({gauge.tokens / gauge.window:.0%}); window from {source}"
    ]
    rows += [f"  {PART_NAMES[part]:<20}{tokens:>9,}" for part, tokens in gauge.parts.items() if tokens]
    rows.append(f"  {'kept for the reply':<20}{gauge.reserve:>9,}")
    rows += [f"  {'compacts at':<20}{gauge.trigger:>9,}"] if gauge.trigger else []
    rows += [alert.text for alert in gauge.alerts]
    rows += ["", "The next request:"]
    for item in items:
        name = handle(item.entry) if item.entry else ""
        rows.append(f"{name:>7} {item.tokens:>7,}  {one_line(item.label, 16):<17}{one_line(item.text, 46)}")
    return "\n".join(rows)


async def context(chat: Chat, arguments: str) -> None:
    panel = (await chat.agent()).panel
    chat.services.emit(Show("context", context_text(panel.gauge(), panel.items())))


async def open_stored(chat: Chat, arguments: str) -> None:
    name = arguments or next((handle(cut.id) for cut in chat.session.cuts(1)), None)
    if name is None:
        chat.services.emit(Notice("Nothing has been cut yet. /open e12 shows the message with that handle."))
    else:
        chat.services.emit(Show("stored", chat.session.read_stored(name), name.lower()))


async def find(chat: Chat, arguments: str) -> None:
    found = ", ".join(map(handle, chat.session.containing(arguments))) if arguments else ""
    chat.services.emit(Show("find", f"Found in: {found or 'no message'}.", arguments))


async def cost(chat: Chat, arguments: str) -> None:
    rows = [f"{purpose} with {model}: {_spent(each)}" for (purpose, model), each in chat.session.log.totals().items()]
    if len(rows) > 1:
        rows.append(f"In all: {_spent(chat.session.totals)}")
    for cut in chat.session.cuts(50):
        if isinstance(cut, Compaction) and cut.bill:
            rows.append(f"{handle(cut.id)}, {cut_line(cut)}: {cut_details(cut)[0]}")
    chat.services.emit(Notice("\n".join(rows) or "Nothing has been spent in this session."))


def _spent(totals: Totals) -> str:
    price = dollars(totals.cost)
    if totals.unpriced:
        price = "price unknown" if totals.unpriced == totals.calls else f"{price} and {totals.unpriced:,} unpriced"
    tokens = f"{totals.input:,} tokens in ({totals.cached / max(totals.input, 1):.0%} cached), {totals.output:,} out"
    return f"{plural(totals.calls, 'call')}, {tokens}, {price}"
