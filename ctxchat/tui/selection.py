"""Offers the commands that apply to the messages that the user has selected, in the transcript or in the inspector."""

from collections.abc import Collection
from typing import NamedTuple

from ctxchat.api.client import Client, EditKind
from ctxchat.core.handles import handle
from ctxchat.core.text import short_count
from ctxchat.tui.draw.line import Line, Span, cells


class SelectionOffer(NamedTuple):
    key: str
    label: str
    commands: tuple[str, ...]


def offers(client: Client, entries: Collection[int], *, figures: bool = True) -> list[SelectionOffer]:
    """Return what can be done with these entries.

    With `figures`, a label says by how much that would change the next request, which is too slow for every key.
    """
    if not entries:
        return []
    ids = sorted(entries)
    statuses = {client.history.status(each) for each in ids}
    names = " ".join(map(handle, ids))
    each_alone = [range(each, each + 1) for each in ids]
    found = []

    def label(kind: EditKind, spans: list[range]) -> str:
        verb = "summarise" if kind == "compact" else kind
        return f"{verb} ({_effect(client, kind, spans)})" if figures else verb

    if statuses != {"dropped"}:
        found.append(SelectionOffer("d", label("drop", each_alone), (f"/drop {names}",)))
    if statuses - {"dropped", "compacted"}:
        summarise = label("compact", [range(ids[0], ids[-1] + 1)])
        found.append(SelectionOffer("m", summarise, (f"/compact {handle(ids[0])}..{handle(ids[-1])}",)))
    if statuses != {"live"}:
        found.append(SelectionOffer("r", label("restore", each_alone), (f"/restore {names}",)))
    found.append(SelectionOffer("p", "pin", tuple(f"/pin {handle(each)}" for each in ids)))
    found.append(SelectionOffer("k", "fork", (f"/fork {handle(ids[-1])}",)))
    return found


def _effect(client: Client, kind: EditKind, spans: list[range]) -> str:
    freed = client.frees(kind, spans)
    effect = "frees" if freed >= 0 else "adds"
    roughly = "~" if kind == "compact" else ""  # the summary is not written yet
    return f"{effect} {roughly}{short_count(abs(freed))}"


def offer_lines(about: str, offered: list[SelectionOffer], width: int) -> list[Line]:
    """Draw the offers on as many lines as they take. A click on one is the same as its key."""
    rows = [[Span(f" {about} ", "background on-primary bold")]]
    for key, label, _ in offered:
        pair = [Span("  "), Span(key, "primary", f"key {key}"), Span(f" {label}", "", f"key {key}")]
        if cells([*rows[-1], *pair]) > width:
            rows.append([])
        rows[-1] += pair
    return [Line(tuple(row)) for row in rows]
