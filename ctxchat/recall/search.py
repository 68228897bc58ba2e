"""Brings back what was said: for the user, for the model's tool, and by itself with each input."""

import asyncio
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from typing import NamedTuple, Protocol

from msgspec import Struct
from msgspec.structs import replace

from ctxchat.context.counting.meter import Meter
from ctxchat.context.notes import note
from ctxchat.context.view import View
from ctxchat.core.branch import Branch
from ctxchat.core.entry import Result, User
from ctxchat.core.recall import Hit
from ctxchat.recall import choice, postings, ranking
from ctxchat.recall.embedding import Embeddings
from ctxchat.recall.index import IndexedLog
from ctxchat.recall.passages import MOST_PASSAGES, entry_of, passage_span, searchable
from ctxchat.recall.period import period
from ctxchat.recall.query import asks, gist, terms
from ctxchat.recall.ranking import Scores

_SEEDS = 60  # passages that lend their score to their neighbours
_LEADS = 8  # passages whose words widen a search
_MOST_HITS = 400
_BACKLOG_STEPS = 150  # about a million tokens; the rest of a larger paste is indexed when the user is idle
_SMALLEST = 12  # tokens of an excerpt
_LITTLE = 150  # tokens: a smaller share of a small room would hold nothing whole


class OpenSession(Protocol):
    """An open session, as far as a search reads it."""

    log: IndexedLog
    branch: Branch
    view: View
    next_id: int
    writable: bool


class Quotation(NamedTuple):
    hits: tuple[Hit, ...] = ()  # best first
    text: str = ""  # in the order in which they were said
    keys: tuple[str, ...] = ()


class _Found(Struct, frozen=True):
    place: int
    hit: Hit
    offset: int  # in characters, as read_stored counts them

    @property
    def excerpt(self) -> str:
        return choice.excerpt(self.hit, self.offset)


class Recaller:
    def __init__(
        self, session: OpenSession, embeddings: Embeddings, meter: Meter, caution: Callable[[int], str]
    ) -> None:
        """`caution` gives a note on a read of a file, such as that the file has changed since."""
        self._session, self._embeddings, self._meter, self._caution = session, embeddings, meter, caution
        self._database = session.log.database
        self._census = postings.Census(self._database, self._key)
        self._size = 0  # of the session, in passages
        self._recount_at = 0  # an entry's id: counting a long session takes longer than searching it

    async def for_user(self, query: str, room: int) -> list[Hit]:
        """The whole active branch, best first. Nothing here is sent, so only the texts count towards the room."""
        found, count = await self._search(query, self._held), self._meter.count
        return [each.hit for each in _within(found, query, room, lambda each: count(each.hit.text), count)]

    async def for_tool(self, query: str, room: int) -> Quotation:
        view = self._session.view
        asked = view.open_input
        itself = asked.id if asked and asked.id in choice.in_full_view(view) else None
        return self._quote(await self._search(query, lambda at: self._held(at) and entry_of(at) != itself), query, room)

    @property
    def _key(self) -> int:
        return self._session.log.session or -1  # an unsaved session has 0, where the memories are

    def _held(self, place: int) -> bool:
        return self._session.branch.holds_id(entry_of(place))

    async def _search(self, query: str, allowed: Callable[[int], bool]) -> Iterator[_Found]:
        scores = await self._score(query, allowed)
        if leads := postings.texts(self._database, self._key, ranking.best(scores.words, _LEADS, allowed)):
            shared = ranking.associates(leads.values(), gist(query))
            scores.add_associates(postings.look_up_rare(self._database, self._key, self._size, shared))
        spread = self._spread(scores, ranking.best(scores.total, _SEEDS, allowed))
        return self._read(ranking.best(spread, _MOST_HITS, allowed))

    async def for_input(self, user: User, room: int) -> Quotation:
        """What bears on the input and is out of view. A passage that an insert still quotes is in view."""
        view = self._session.view
        if room <= 0 or not choice.anything_hidden(view):
            return Quotation()
        visible, inserted, asking = choice.in_full_view(view), view.inserted, asks(user.text)

        def hidden(place: int) -> bool:
            return entry_of(place) not in visible and self._held(place)

        def unseen(places: Sequence[int]) -> list[int]:
            texts = postings.texts(self._database, self._key, (each for each in places if view.unit_of(entry_of(each))))
            return [each for each in places if not choice.shows(view, entry_of(each), texts.get(each, ""))]

        scores = await self._score(user.text, hidden, asking=asking)
        seeds = unseen(ranking.best(scores.total, _SEEDS, hidden))
        others = visible - {user.id}
        live = [place for place in scores.total if place // MOST_PASSAGES in others]
        if (demand := choice.demand(scores, seeds, live, asking=asking)) is None:
            return Quotation()
        spread = self._spread(scores, seeds)
        places = choice.chosen(scores, seeds, spread, unseen(ranking.best(spread, _MOST_HITS, hidden)), demand)
        places = [each for each in places if _key(each) not in inserted]
        return self._quote(self._read(places), user.text, max(int(room * demand.share), min(room, _LITTLE)))

    async def _score(self, query: str, allowed: Callable[[int], bool], *, asking: bool = True) -> Scores:
        """A statement goes by its words alone: its dates are not about the past, and it need not wait for a vector."""
        if not (wanted := terms(query)):
            return Scores([])
        for _ in range(_BACKLOG_STEPS if self._session.writable else 0):
            if not self._session.log.index_more():
                break
            self._recount_at = 0
            await asyncio.sleep(0)
        if (now := self._session.next_id) >= self._recount_at:
            self._size, self._recount_at = postings.size(self._database, self._key), now + now // 100
        if self._census.session != self._key:  # the session has been saved since
            self._census = postings.Census(self._database, self._key)
        if not asking and choice.is_commonplace(self._census.outline(wanted, self._size)):
            return Scores([])
        found = postings.look_up(self._database, self._census, self._size, wanted)
        if asking and (span := period(gist(query), time.time())):
            found.append(postings.said_between(self._database, self._key, self._size, *span))
        scores = Scores(found)
        if asking and self._embeddings.wanted:
            candidates = ranking.best(scores.words, 2 * _SEEDS, allowed)
            scores.add_closeness(await self._embeddings.closeness(self._session.log, gist(query), candidates))
        return scores

    def _spread(self, scores: Scores, seeds: Iterable[int]) -> dict[int, float]:
        return scores.spread({seed: postings.around(self._database, self._key, seed, ranking.REACH) for seed in seeds})

    def _read(self, places: Sequence[int]) -> Iterator[_Found]:
        """Each text once, however often it was said."""
        entry_at, note_on, seen = cache(self._session.log.entry), cache(self._caution), {""}
        for place in places:
            if entry := entry_at(entry_of(place)):
                whole = searchable(entry)
                start, end = passage_span(whole, place % MOST_PASSAGES)
                if (text := whole[start:end].strip("\n").rstrip()) not in seen:
                    seen.add(text)
                    who = entry.name if isinstance(entry, Result) else type(entry).__name__.lower()
                    caution = note_on(entry.id) if who == "read_file" else ""
                    yield _Found(place, Hit(entry.id, who, entry.time, text, caution), start)

    def _quote(self, found: Iterable[_Found], query: str, room: int) -> Quotation:
        """The room includes a line that introduces the quotation."""
        weigh = self._meter.text
        room -= weigh(note(choice.OPENING)) + 8
        taken = _within(found, query, room, lambda each: weigh(f"{each.excerpt}\n"), weigh)
        while taken:
            text = "\n".join(each.excerpt for each in sorted(taken, key=lambda each: each.place))
            if weigh(text) <= room:
                return Quotation(tuple(each.hit for each in taken), text, tuple(_key(each.place) for each in taken))
            taken.pop()
        return Quotation()


def _key(place: int) -> str:
    return f"passage {place}"


def _within(
    found: Iterable[_Found], query: str, room: int, cost: Callable[[_Found], int], weigh: Callable[[str], int]
) -> list[_Found]:
    """Up to the first that does not fit. If that is the best one, a part of it does."""
    taken: list[_Found] = []
    for each in found:
        tokens = weigh(each.hit.text) if not taken else 0
        while (over := (size := cost(each)) - room) > 0:
            if taken or (tokens := max(tokens - over, tokens // 2)) < _SMALLEST:
                return taken
            each = replace(
                each, hit=replace(each.hit, text=choice.narrowed(each.hit.text, terms(query), tokens, weigh))
            )
        taken.append(each)
        room -= size
    return taken
