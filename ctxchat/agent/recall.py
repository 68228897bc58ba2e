"""Brings back what was said: for the user, for the model's tool, and by itself with each input."""

import asyncio
import logging
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache

from msgspec import Struct
from msgspec.structs import replace

from ctxchat.agent.embedding import Embeddings
from ctxchat.agent.engine import Engine
from ctxchat.agent.staleness import Staleness
from ctxchat.context import ranking, recall
from ctxchat.context.counting.piece import Piece, text_piece
from ctxchat.context.ranking import Evidence
from ctxchat.core.entry import Result, User
from ctxchat.core.passage import MOST_PASSAGES, entry_of, passage_span, searchable
from ctxchat.core.period import period
from ctxchat.core.query import asks, gist, terms
from ctxchat.core.recall import Hit
from ctxchat.store import search
from ctxchat.tools.files.workspace import Workspace
from ctxchat.tools.tool import Job, Tool, built_in

_SEEDS = 60  # passages that lend their score to their neighbours
_LEADS = 8  # passages whose words widen a search
_MOST_HITS = 400
_BACKLOG_STEPS = 150  # about a million tokens; the rest of a larger paste is indexed when the user is idle
_SMALLEST = 12  # tokens of an excerpt
_LITTLE = 150  # tokens: a smaller share of a small room would hold nothing whole

_log = logging.getLogger(__name__)


class _Query(Struct):
    query: str


class _Found(Struct, frozen=True):
    place: int
    hit: Hit
    offset: int  # in characters, as read_stored counts them

    @property
    def excerpt(self) -> str:
        return recall.excerpt(self.hit, self.offset)


class Recaller:
    def __init__(self, engine: Engine, workspace: Workspace) -> None:
        self._engine, self._database = engine, engine.services.catalog.database
        self._staleness = Staleness(workspace)
        self._embeddings = Embeddings(engine)
        self._census = search.Census(self._database, self._key)
        self._size = 0  # of the session, in passages
        self._recount_at = 0  # an entry's id: counting a long session takes longer than searching it

    async def search(self, query: str) -> list[Hit]:
        """The whole active branch, best first. Nothing here is sent, so only the texts count towards the budget."""
        count, room = self._engine.meter.count, self._engine.services.settings.recall.budget
        found = await self._search(query, self._held)
        return [each.hit for each in _within(found, query, room, lambda each: count(each.hit.text), count)]

    async def for_input(self, user: User, room: int) -> tuple[list[Hit], Piece | None]:
        """What bears on the input and is out of view, best first, and the piece of the tail that quotes it."""
        if room > 0 and recall.anything_hidden(self._engine.view):
            try:
                return await self._for_input(user, room)
            except Exception:
                _log.exception("recall failed")
                self._engine.tell_once("Automatic recall failed, so the message went without it. The log says why.")
        return [], None

    def tool(self) -> Tool:
        engine = self._engine

        async def prepare(arguments: _Query) -> Job:
            async def run() -> str:
                asked = engine.view.open_input
                itself = asked.id if asked and asked.id in recall.in_full_view(engine.view) else None
                found = await self._search(arguments.query, lambda at: self._held(at) and entry_of(at) != itself)
                budget = engine.budget
                room = min(engine.services.settings.recall.budget, budget.offload_over, budget.tokens // 6)
                _, piece = self._quote(found, arguments.query, room)
                return piece.text if piece else "Nothing matches. Try other words."

            return Job(run)

        description = "Search this whole conversation by key words, also what you no longer see."
        return built_in("recall", description, _Query, prepare)

    def stale_note(self, entry_id: int) -> str:
        return self._staleness.note(self._engine.session.log, entry_id)

    def catch_up(self) -> None:
        """Start embedding what is new."""
        self._embeddings.catch_up()

    async def caught_up(self) -> None:
        """Embed what is new, and wait until that has ended."""
        await self._embeddings.caught_up()

    def close(self) -> None:
        self._embeddings.close()

    @property
    def _key(self) -> int:
        return self._engine.session.record.key or -1  # an unsaved session has 0, where the memories are

    def _held(self, place: int) -> bool:
        return self._engine.session.branch.holds_id(entry_of(place))

    async def _search(self, query: str, allowed: Callable[[int], bool]) -> Iterator[_Found]:
        evidence = await self._evidence(query, allowed)
        if leads := search.texts(self._database, self._key, ranking.best(evidence.words, _LEADS, allowed)):
            shared = ranking.associates(leads.values(), gist(query))
            evidence.add_associates(search.look_up_rare(self._database, self._key, self._size, shared))
        scores = self._spread(evidence, ranking.best(evidence.scores, _SEEDS, allowed))
        return self._read(ranking.best(scores, _MOST_HITS, allowed))

    async def _for_input(self, user: User, room: int) -> tuple[list[Hit], Piece | None]:
        view = self._engine.view
        visible, asking = recall.in_full_view(view), asks(user.text)

        def hidden(place: int) -> bool:
            return entry_of(place) not in visible and self._held(place)

        def unseen(places: Sequence[int]) -> list[int]:
            texts = search.texts(self._database, self._key, (each for each in places if view.unit_of(entry_of(each))))
            return [each for each in places if not recall.shows(view, entry_of(each), texts.get(each, ""))]

        evidence = await self._evidence(user.text, hidden, asking=asking)
        seeds = unseen(ranking.best(evidence.scores, _SEEDS, hidden))
        others = visible - {user.id}
        live = [place for place in evidence.scores if place // MOST_PASSAGES in others]
        if (demand := recall.demand(evidence, seeds, live, asking=asking)) is None:
            return [], None
        scores = self._spread(evidence, seeds)
        places = recall.chosen(evidence, seeds, scores, unseen(ranking.best(scores, _MOST_HITS, hidden)), demand)
        return self._quote(self._read(places), user.text, max(int(room * demand.share), min(room, _LITTLE)))

    async def _evidence(self, query: str, allowed: Callable[[int], bool], *, asking: bool = True) -> Evidence:
        """A statement goes by its words alone: its dates are not about the past, and it need not wait for a vector."""
        if not (wanted := terms(query)):
            return Evidence([])
        for _ in range(_BACKLOG_STEPS if self._engine.session.writable else 0):
            if not self._engine.session.log.index_more():
                break
            self._recount_at = 0
            await asyncio.sleep(0)
        if (now := self._engine.session.next_id) >= self._recount_at:
            self._size, self._recount_at = search.size(self._database, self._key), now + now // 100
        if self._census.session != self._key:  # the session has been saved since
            self._census = search.Census(self._database, self._key)
        if not asking and recall.is_commonplace(self._census.outline(wanted, self._size)):
            return Evidence([])
        postings = search.look_up(self._database, self._census, self._size, wanted)
        if asking and (span := period(gist(query), time.time())):
            postings.append(search.said_between(self._database, self._key, self._size, *span))
        evidence = Evidence(postings)
        if asking and self._engine.services.settings.recall.embeddings:
            candidates = ranking.best(evidence.words, 2 * _SEEDS, allowed)
            evidence.add_closeness(await self._embeddings.closeness(gist(query), candidates))
        return evidence

    def _spread(self, evidence: Evidence, seeds: Iterable[int]) -> dict[int, float]:
        return evidence.spread({seed: search.around(self._database, self._key, seed, ranking.REACH) for seed in seeds})

    def _read(self, places: Sequence[int]) -> Iterator[_Found]:
        """Each text once, however often it was said."""
        entry_at, note_on, seen = cache(self._engine.session.log.entry), cache(self.stale_note), {""}
        for place in places:
            if entry := entry_at(entry_of(place)):
                whole = searchable(entry)
                start, end = passage_span(whole, place % MOST_PASSAGES)
                if (text := whole[start:end].strip("\n").rstrip()) not in seen:
                    seen.add(text)
                    who = entry.name if isinstance(entry, Result) else type(entry).__name__.lower()
                    note = note_on(entry.id) if who == "read_file" else ""
                    yield _Found(place, Hit(entry.id, who, entry.time, text, note), start)

    def _quote(self, found: Iterable[_Found], query: str, room: int) -> tuple[list[Hit], Piece | None]:
        meter = self._engine.meter
        spare = room - meter.text(recall.OPENING) - 8
        taken = _within(found, query, spare, lambda each: meter.text(f"{each.excerpt}\n"), meter.text)
        while taken:
            text = recall.quoted(each.excerpt for each in sorted(taken, key=lambda each: each.place))
            if meter.tokens(piece := text_piece("recalled", "recalled", "user", text)) <= room:
                return [each.hit for each in taken], piece
            taken.pop()
        return [], None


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
                each, hit=replace(each.hit, text=recall.narrowed(each.hit.text, terms(query), tokens, weigh))
            )
        taken.append(each)
        room -= size
    return taken
