"""Draws the latest cuts."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from ctxchat.core.describe import cut_name, cut_sizes
from ctxchat.core.entry import Compaction, Cut
from ctxchat.core.handles import handle
from ctxchat.core.text import day, dollars
from ctxchat.tui.draw.line import Line, Span, clip, hang, say
from ctxchat.tui.draw.panel.memory import moment_label
from ctxchat.tui.draw.panel.section import Section
from ctxchat.tui.draw.rows import cut_ink

EVENTS = "EVENTS"
MOST_EVENTS = 24  # the latest cuts, which are as many as the chart has room for


@dataclass(frozen=True, eq=False)
class CutEvent:
    """Is compared by identity, so that its lines can be cached without hashing a whole summary."""

    cut: Cut
    undone: bool


def events_section(events: Sequence[CutEvent], width: int) -> Section:
    """Draw the events, which come oldest first, with the newest at the top."""
    if not events:
        return Section(EVENTS, say("Nothing is cut yet.", width, "muted"))
    today = day(time.time())
    lines = [line for event in reversed(events) for line in _event(event, today, width)]
    return Section(EVENTS, lines, (Span("see all", "primary underline", "context cuts"),), least=2, step=2)


@lru_cache(maxsize=MOST_EVENTS)
def _event(event: CutEvent, today: str, width: int) -> list[Line]:
    cut = event.cut
    action = f"open {handle(cut.id)}"
    when = Span(moment_label(cut.time, today), "muted", action)
    name = Span(cut_name(cut), "muted strike" if event.undone else cut_ink(cut), action)
    sizes = cut_sizes(cut)
    if event.undone:
        sizes = "undone"
    elif isinstance(cut, Compaction) and cut.bill and cut.bill.cost:
        sizes += f" · {dollars(cut.bill.cost)}"
    room = width - len(when.text)
    return hang(when, [Line(clip([name], room)), Line(clip([Span(sizes, "muted", "context cuts")], room))])
