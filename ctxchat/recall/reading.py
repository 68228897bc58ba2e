"""Turns the place of a passage into a hit."""

from collections.abc import Callable, Iterable, Iterator

from ctxchat.core.entry import Assistant, Entry, Result
from ctxchat.core.labels import call_label
from ctxchat.core.recall import Hit
from ctxchat.recall.passages import MOST_PASSAGES, entry_of, passage_span, searchable
from ctxchat.recall.quoting import PlacedHit


def found_at(place: int, entry_at: Callable[[int], Entry | None]) -> PlacedHit | None:
    if (entry := entry_at(entry_of(place))) is None:
        return None
    whole = searchable(entry)
    start, end = passage_span(whole, place % MOST_PASSAGES)
    text = whole[start:end].strip("\n").rstrip()
    label = ""
    if isinstance(entry, Result) and isinstance(calling_reply := entry_at(entry.reply), Assistant):
        label = next((call_label(call, entry) for call in calling_reply.calls[entry.index :]), "")
    shown = _as_calls(entry, start, end) if isinstance(entry, Assistant) and end > len(entry.text) else ""
    return PlacedHit(place, Hit(entry.id, author(entry), entry.time, text, label=label, shown=shown), start)


def each_text_once(found: Iterable[PlacedHit | None]) -> Iterator[PlacedHit]:
    seen = {""}
    for each in found:
        if each and each.hit.text not in seen:
            seen.add(each.hit.text)
            yield each


def author(entry: Entry) -> str:
    return entry.name if isinstance(entry, Result) else type(entry).__name__.lower()


def _as_calls(reply: Assistant, start: int, end: int) -> str:
    """Return a stretch of a reply's full text for the user to read, with each call named and its JSON decoded."""
    rows = [reply.text[start:end]]
    call_start = len(reply.text) + 1 if reply.text else 0
    for call in reply.calls:
        size = len(f"(calls {call.name} with {call.arguments})\n")
        if call_start < end and start < call_start + size:
            label = call_label(call)
            arguments = call.meant().parsed() or {}
            rest = " ".join(value for value in arguments.values() if isinstance(value, str) and value not in label)
            # Decoding shortens the arguments about evenly, so the stretch is at the same share of them.
            first = max(start - call_start, 0) * len(rest) // (size - 1)
            last = max(end - call_start, 0) * len(rest) // (size - 1)
            rows.append(f"calls {label}: {rest[first:last]}" if rest else f"calls {label}")
        call_start += size
    return "\n".join(filter(None, rows))
