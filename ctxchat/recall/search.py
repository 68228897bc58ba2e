"""Brings back what was said: for the user, for the model's tool, and by itself with each input.

Every search takes the same steps. The text becomes terms (`query.py`), the index says where each is (`postings.py`),
the places are scored (`ranking.py`), and the best are read and fitted into the room (`quoting.py`). A search that
nobody asked for also looks only at what is out of view, and first decides how much is called for (`choice.py`).
Other sessions join in through `across.py`.
"""

import asyncio
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import cache, lru_cache, partial
from itertools import islice
from typing import Protocol

from msgspec.structs import replace

from ctxchat.context.counting.meter import Meter
from ctxchat.context.view import View
from ctxchat.core.branch import Branch
from ctxchat.core.copies import Quoted, Said
from ctxchat.core.entry import Assistant, User
from ctxchat.core.recall import Hit, Scope
from ctxchat.core.traits import traits_of
from ctxchat.recall import choice, messages, postings, ranking, versions
from ctxchat.recall.across import WideSearch
from ctxchat.recall.archive import Archive
from ctxchat.recall.cues import Cues
from ctxchat.recall.embedding import Embeddings
from ctxchat.recall.index import IndexedLog
from ctxchat.recall.messages import Prose
from ctxchat.recall.passages import entry_of
from ctxchat.recall.period import period
from ctxchat.recall.query import gist, terms
from ctxchat.recall.quoting import PlacedHit, Quotation, RoomForRecall, message_key, quote, within
from ctxchat.recall.ranking import Scores
from ctxchat.recall.reading import each_text_once, found_at
from ctxchat.store.catalog import Record

# Raising either of the first two finds a little more, and slows every search.
_SEEDS = 60  # So many passages lend their score to their neighbours.
_MOST_HITS = 400
_BACKLOG_STEPS = 150  # A search waits for about a million tokens to be indexed. The rest is done when the user is idle.
_KEPT = 1000  # So many messages stay in memory once they are read.
_NEAR_THE_BEST = 0.5  # A passage of a document needs this share of the best score. Less brings more beside the point.
_LEAST_ROOM = 300  # Fewer tokens than this would not hold a passage and its correction.


class OpenSession(Protocol):
    """Describes an open session, as far as a search reads it."""

    record: Record
    log: IndexedLog
    branch: Branch
    view: View
    next_id: int
    writable: bool


def _share_of(room: int, share: float) -> int:
    return max(int(room * share), min(room, _LEAST_ROOM))


class Recaller:
    def __init__(
        self, session: OpenSession, embeddings: Embeddings, meter: Meter, caution: Callable[[int], str], scope: Scope
    ) -> None:
        """`caution` gives a note on a read of a file, such as that the file has changed since."""
        self._session = session
        self._embeddings = embeddings
        self._meter = meter
        self._caution = caution
        self._scope = scope
        self._database = session.log.database
        self._census = postings.Census(self._database, self._key)
        self._size = 0  # of the session, in passages
        self._recount_at = 0  # an entry's id: counting a long session takes longer than searching it
        self._prose = lru_cache(_KEPT)(self._read_prose)

    async def for_user(self, query: str, room: int, scope: Scope | None = None) -> list[Hit]:
        """Search the whole active branch. Nothing here is sent, so only the texts count towards the room."""
        branch = self._session.branch
        count = self._meter.count
        found = await self._search(query, lambda at: branch.holds_id(entry_of(at)))
        if archive := self._archive(scope or self._scope, for_model=False):
            found = WideSearch(archive, query).hits(found)
        return [self._marked(each) for each in within(found, query, room, lambda each: count(each.hit.text), count)]

    async def for_tool(self, query: str, room: int) -> Quotation:
        view = self._session.view
        asked = view.open_input
        itself = asked.id if asked and asked.id in choice.in_full_view(view) else None
        found = await self._search(query, lambda at: self._model_may_read(at) and entry_of(at) != itself)
        if archive := self._archive(self._scope):
            found = WideSearch(archive, query).hits(found)
        return quote(found, query, room, self._meter.text)

    def would_find_again(self, hits: Iterable[Hit]) -> bool:
        """Return whether a search for a draft is as good as one for the sent message, and its hits are still true."""
        draft_search_is_weaker = self._session.log.has_backlog or (
            self._embeddings.wanted and not self._embeddings.free
        )
        if draft_search_is_weaker:
            return False
        reads_here = (hit for hit in hits if traits_of(hit.who).reads_a_file and not hit.source)
        return all(hit.note == self._caution(hit.entry) for hit in reads_here)

    def state_elsewhere(self) -> object:
        """Return a value that changes whenever another session within reach does."""
        archive = self._archive(self._scope)
        return archive.state() if archive else None

    def read_elsewhere(self, session: str, name: str) -> Quoted:
        """Read from another session for the model, and so only within its scope."""
        here = self._session
        return Archive(self._database, self._scope, here.record, here.view.linked, for_model=True).read(session, name)

    def _archive(self, scope: Scope, *, for_model: bool = True) -> Archive | None:
        """Return the sessions within reach, or None where the search stays in this one."""
        here = self._session
        archive = Archive(self._database, scope, here.record, here.view.linked, for_model=for_model)
        return archive if scope != "session" or archive.linked else None

    def _marked(self, found: PlacedHit) -> Hit:
        """Return the hit, marked with whether the model can see it and whether the user has dropped it."""
        hit = found.hit
        view = self._session.view
        if hit.source:
            return replace(hit, in_view=found.key in view.inserted)
        quoted = not view.inserted.isdisjoint([found.key, message_key(hit.entry)])
        in_view = quoted or choice.shows(view, hit.entry, hit.text)
        return replace(hit, in_view=in_view, dropped=hit.entry in self._session.branch.dropped)

    @property
    def _key(self) -> int:
        return self._session.log.session or -1  # an unsaved session has 0, where the memories are

    def _model_may_read(self, place: int) -> bool:
        return self._session.branch.for_model(entry_of(place))

    async def _search(self, query: str, allowed: Callable[[int], bool]) -> Iterator[PlacedHit]:
        scores = await self._score(query, allowed)
        spread = self._spread(scores, ranking.best(scores.total, _SEEDS, allowed))
        return self._read(ranking.best(spread, _MOST_HITS, allowed))

    async def for_input(
        self, user: User, view: View, room: int, carried: Iterable[Said] = (), *, draft: bool = False
    ) -> Quotation:
        """Find what bears on the input and is out of this view. `carried` are words that the request has anyway."""
        weigh = self._meter.text
        words = {(said.session, said.entry): said for said in carried}
        carried = [said for said in words.values() if not said.session]

        def is_carried(hit: Hit) -> bool:
            said = words.get((hit.source.id, hit.entry)) if hit.source else None
            return said is not None and hit.text.strip() in said.text

        if room <= 0 or not (archive := self._archive(self._scope)):
            return await self._from_here(user, view, room, carried, draft=draft)
        visible = choice.in_full_view(view) - {user.id}
        share, found = WideSearch(archive, user.text).for_input(visible, Cues.of(user))
        most = _share_of(room, share)
        # What is still quoted takes its room, so that asking twice adds nothing.
        lacking = (each for each in found if not is_carried(each.hit))
        best = within(lacking, user.text, most, lambda each: each.size(weigh), weigh)
        fresh = [each for each in best if each.key not in view.inserted]
        kept_free = weigh(quote(fresh, user.text, room // 2, weigh).text)
        own = await self._from_here(user, view, room - kept_free, carried, draft=draft)
        return quote(fresh, user.text, room - weigh(f"{own.text}\n"), weigh).followed_by(own)

    async def _from_here(self, user: User, view: View, room: int, carried: Iterable[Said], *, draft: bool) -> Quotation:
        """Quote what bears on the input from the part of this session that is out of view."""
        if room <= 0 or not choice.anything_hidden(view):
            return Quotation()
        visible = choice.in_full_view(view)
        cues = Cues.of(user)

        def hidden(place: int) -> bool:
            return entry_of(place) not in visible and self._model_may_read(place)

        def unseen(places: Sequence[int]) -> list[int]:
            texts = postings.texts(self._database, self._key, (each for each in places if view.unit_of(entry_of(each))))
            return [each for each in places if not choice.shows(view, entry_of(each), texts.get(each, ""))]

        def gone(entry_id: int) -> bool:
            return view.unit_of(entry_id) is None and self._session.branch.for_model(entry_id)

        scores = await self._score(user.text, hidden, asking=cues.asking, sent=user, draft=draft)
        seeds = unseen(ranking.best(scores.total, _SEEDS, hidden))
        others = visible - {user.id}
        live = [place for place in scores.total if entry_of(place) in others]
        users = self._census.users()
        if (demand := choice.demand(scores, cues, seeds, live, users)) is None:
            return Quotation()
        spread = self._spread(scores, seeds)
        ranked = unseen(ranking.best(spread, _MOST_HITS, hidden))
        places = choice.chosen(spread, ranked, demand)
        said = messages.users_messages(scores, users, gone, self._prose)
        reply = messages.best_reply(scores, [each for each in seeds if gone(entry_of(each))], said, users)
        room = _share_of(room, demand.share)
        recall_room = RoomForRecall(user.text, room, self._meter.text, view.inserted, carried)
        good_enough = (entry for entry, score in said.items() if score >= demand.said_floor)

        def with_messages(found: Iterable[PlacedHit]) -> Iterator[tuple[PlacedHit, Prose | None]]:
            return ((each, self._prose(each.hit.entry) if gone(each.hit.entry) else None) for each in found)

        return recall_room.fill(
            corrections=with_messages(self._later_versions(scores, places, said, hidden)),
            said=filter(None, map(self._prose, good_enough)),
            reply=self._prose(reply) if reply else None,
            passages=with_messages(self._read(places)),
        )

    def _later_versions(
        self, scores: Scores, places: Sequence[int], said: Iterable[int], hidden: Callable[[int], bool]
    ) -> list[PlacedHit]:
        """Return what may have replaced the best of these places, or the best of the user's messages `said`."""
        users = self._census.users()
        leads = list(places[:1])
        for entry in islice(said, versions.LEADS):
            leads += ranking.best(
                {place: score for place, score in scores.words.items() if entry_of(place) == entry}, 1
            )

        hit_at = self._hit_reader()  # the words of a long input lead to the same passages again and again

        def users_hits(wanted: Iterable[int]) -> Iterator[PlacedHit]:
            return each_text_once(hit_at(place) for place in wanted if entry_of(place) in users and hidden(place))

        next_said = cache(partial(postings.next_said, self._database, self._key))
        return versions.later_versions(self._read(leads), scores.postings, users_hits, next_said)

    async def from_documents(
        self, query: str, documents: Collection[int], view: View, room: int, *, draft: bool = False
    ) -> Quotation:
        """Quote the best passages of offloaded documents. The talk is about these, so any match is worth having."""
        if not documents or room <= 0:
            return Quotation()

        def in_a_document(place: int) -> bool:
            return entry_of(place) in documents

        scores = await self._score(query, in_a_document, draft=draft)
        spread = self._spread(scores, ranking.best(scores.total, _SEEDS, in_a_document))
        ranked = ranking.best(spread, _SEEDS, in_a_document)
        good = self._read([place for place in ranked if spread[place] >= _NEAR_THE_BEST * spread[ranked[0]]])
        unseen = (each for each in good if not choice.shows(view, each.hit.entry, each.hit.text))
        return quote((each for each in unseen if each.key not in view.inserted), query, room, self._meter.text)

    def _read_prose(self, entry_id: int) -> Prose | None:
        entry = self._session.log.entry(entry_id)
        return Prose.of(entry) if isinstance(entry, User | Assistant) else None

    async def _score(
        self,
        query: str,
        allowed: Callable[[int], bool],
        *,
        asking: bool = True,
        sent: User | None = None,
        draft: bool = False,
    ) -> Scores:
        """Score the passages for a query.

        For automatic recall, `sent` is the input. It does not count among the passages, so that it scores as its draft
        did, and the user's messages are also searched apart by meaning.
        """
        if not (wanted := terms(query)):
            return Scores()
        if self._session.writable and not draft:
            await self._index_backlog()
        self._refresh_counts()
        found = postings.look_up(self._database, self._census, self._size, wanted)
        if sent:
            found = [each.without(sent.id, self._size) for each in found]
        # The dates in a statement are not about the past.
        if asking and (span := period(gist(query), time.time())):
            found.append(postings.said_between(self._database, self._key, self._size, *span))
        scores = Scores(found, self._size)
        if self._embeddings.wanted and (self._embeddings.free or not draft):  # a draft must not leave this machine
            candidates = ranking.best(scores.words, 2 * _SEEDS, allowed)
            users = self._census.users() if sent else ()
            scores.add_closeness(await self._embeddings.closeness(self._session.log, gist(query), candidates, users))
        return scores

    async def _index_backlog(self) -> None:
        for _ in range(_BACKLOG_STEPS):
            if not await self._database.writer.when_free(self._session.log.index_more):
                return
            self._recount_at = 0
            await asyncio.sleep(0)

    def _refresh_counts(self) -> None:
        next_id = self._session.next_id
        if next_id >= self._recount_at:
            self._size = postings.size(self._database, self._key)
            self._recount_at = next_id + next_id // 100
        if self._census.session != self._key:  # The session has been saved since.
            self._census = postings.Census(self._database, self._key)

    def _spread(self, scores: Scores, seeds: Iterable[int]) -> dict[int, float]:
        return scores.spread({seed: postings.around(self._database, self._key, seed, ranking.REACH) for seed in seeds})

    def _read(self, places: Iterable[int]) -> Iterator[PlacedHit]:
        """Yield the hits at these places. Each text comes once, however often it was said."""
        return each_text_once(map(self._hit_reader(), places))

    def _hit_reader(self) -> Callable[[int], PlacedHit | None]:
        """Return a function that reads the hit at a place. It remembers what it read, so it serves one search."""
        entry_at = cache(self._session.log.entry)
        note_on = cache(self._caution)

        @cache
        def hit_at(place: int) -> PlacedHit | None:
            found = found_at(place, entry_at)
            if found and traits_of(found.hit.who).reads_a_file:
                return replace(found, hit=replace(found.hit, note=note_on(found.hit.entry)))
            return found

        return hit_at
