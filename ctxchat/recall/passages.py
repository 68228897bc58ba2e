"""Splits messages into the passages that search finds.

A passage is about a paragraph of a message. Its *place* is one integer that holds the entry's id and the passage's
number in it, so places sort in the order in which things were said. Passages tile the text, and the ends of each
follow from its number, so one can be cut out without reading those before it.
"""

import math
from collections.abc import Iterator

from msgspec import Struct

from ctxchat.core.entry import Assistant, Entry, Message, Result, full_text
from ctxchat.core.traits import traits_of
from ctxchat.recall.query import Term

PASSAGE_CHARS = 700  # A longer passage makes more sense alone, and takes more room when it is recalled.
MOST_PASSAGES = 1 << 16  # One message has no more than these. The passages of a huge one grow instead.
FEWEST = 100  # A session counts as having at least so many passages, since in a shorter one no word could be rare.
_BREAKS = ("\n", ". ", "。", " ", "，", ",")  # A passage ends after one of these, the first for choice.


class Posting(Struct, frozen=True):
    """Lists the places that have one term of a query."""

    share: float
    rarity: float
    count: int  # of the passages that have it, which may be more than are listed
    places: frozenset[int]
    term: Term | None = None

    @property
    def weight(self) -> float:
        return self.share * self.rarity

    def without(self, entry_id: int, total: int) -> "Posting":
        """Return the posting as it would be if this entry were not among the `total` passages."""
        first = entry_id * MOST_PASSAGES
        end = first + MOST_PASSAGES
        places = self.places - {place for place in self.places if first <= place < end}
        count = self.count - len(self.places) + len(places)
        return Posting(self.share, rarity(count, total), count, places, self.term)


def rarity(count: float, total: int) -> float:
    """Return the weight of a term that `count` of `total` passages have. This is BM25's inverse document frequency."""
    return math.log(1 + (max(max(total, FEWEST) - count, 0) + 0.5) / (count + 0.5))


def entry_of(place: int) -> int:
    return place // MOST_PASSAGES


def searchable(entry: Entry) -> str:
    """Return the text to index. Looking something up only repeats it, so such calls and results are left out."""
    if isinstance(entry, Assistant) and any(traits_of(call.name).quotes_stored_text for call in entry.calls):
        return entry.text
    return full_text(entry) if isinstance(entry, Message) and not is_echo(entry) else ""


def is_echo(entry: Entry) -> bool:
    return isinstance(entry, Result) and traits_of(entry.name).quotes_stored_text


def passage_count(text: str) -> int:
    """Count the passages of a text. A remainder of up to a quarter of a passage joins the one before it."""
    if not text:
        return 0
    stride = _stride(text)
    return max((len(text) + stride * 3 // 4) // stride, 1)


def passage_span(text: str, number: int) -> tuple[int, int]:
    """Return the offsets at which a passage starts and ends."""
    start = _break_before(text, number * _stride(text))
    if number + 1 >= passage_count(text):
        return start, len(text)
    return start, _break_before(text, (number + 1) * _stride(text))


def passages(text: str, numbers: range) -> Iterator[tuple[int, str]]:
    for number in numbers:
        start, end = passage_span(text, number)
        yield number, text[start:end]


def _stride(text: str) -> int:
    return max(PASSAGE_CHARS, len(text) // (MOST_PASSAGES - 1) + 1)


def _break_before(text: str, near: int) -> int:
    for mark in _BREAKS:
        if near and (found := text.rfind(mark, near - PASSAGE_CHARS // 3, near)) >= 0:
            return found + len(mark)
    return near
