"""What can be done with the messages that the user has selected, in the transcript or in the inspector."""

from collections.abc import Collection
from typing import NamedTuple

from ctxchat.api.client import Client, EditKind
from ctxchat.core.entry import handle
from ctxchat.core.text import short_count
from ctxchat.tui.draw.line import Line, Span, cells


class Offer(NamedTuple):
    key: str
    label: str
    commands: tuple[str, ...]


def offers(client: Client, entries: Collection[int]) -> list[Offer]:
    """Each says how it would change the next request."""
    if not entries:
        return []
    ids, statuses = sorted(entries), {client.history.status(each) for each in entries}
    names, each_alone = " ".join(map(handle, ids)), [range(each, each + 1) for each in ids]
    stretch = f"{handle(ids[0])}..{handle(ids[-1])}"

    def change(kind: EditKind, spans: list[range]) -> str:
        freed = client.frees(kind, spans)
        return f"{kind} ({'frees' if freed >= 0 else 'adds'} {'~' * (kind == 'compact')}{short_count(abs(freed))})"

    found = [Offer("d", change("drop", each_alone), (f"/drop {names}",))] if statuses != {"dropped"} else []
    if statuses - {"dropped", "compacted"}:
        found.append(Offer("m", change("compact", [range(ids[0], ids[-1] + 1)]), (f"/compact {stretch}",)))
    if statuses != {"live"}:
        found.append(Offer("r", change("restore", each_alone), (f"/restore {names}",)))
    found.append(Offer("p", "pin", tuple(f"/pin {handle(each)}" for each in ids)))
    return [*found, Offer("k", "fork", (f"/fork {handle(ids[-1])}",))]


def offer_lines(about: str, offered: list[Offer], width: int) -> list[Line]:
    """On as many lines as it takes. A click is the same as the key."""
    rows = [[Span(f" {about} ", "background on-primary bold")]]
    for key, label, _ in offered:
        pair = [Span("  "), Span(key, "primary", f"key {key}"), Span(f" {label}", "", f"key {key}")]
        if cells([*rows[-1], *pair]) > width:
            rows.append([])
        rows[-1] += pair
    return [Line(tuple(row)) for row in rows]
