"""Finds a session's passages by their words.

SQLite's own ranking weighs a word by every session in the database, and scores each row that has any word of the
query. Here a word is weighed within its session, and the work has a bound however long that is.
"""

import json
from bisect import bisect_left
from collections.abc import Iterable

from ctxchat.recall.index import in_any_form, unspaced
from ctxchat.recall.passages import MOST_PASSAGES, Posting, entry_of, rarity
from ctxchat.recall.query import Term, terms
from ctxchat.store.database import Database
from ctxchat.store.schema import rowids

_LISTED = 1000  # So many places of one term are listed. More find older passages, and slow every search.
_STALE = 1.25  # A common term is counted again once the session has grown by this factor.
_MOST_PAIRED = 6  # So many common terms are also looked up together with others, at one more query each.
_MOST_PARTNERS = 4
_MATCHING = "FROM passages WHERE passages MATCH ? AND rowid BETWEEN ? AND ?"


def match(database: Database, session: int, query: str) -> dict[int, float]:
    """Return the ids of the entries that are relevant to a query, each with the score of its best passage."""
    passages: dict[int, float] = {}
    for posting in look_up(database, Census(database, session), size(database, session), terms(query)):
        for place in posting.places:
            passages[place] = passages.get(place, 0) + posting.weight
    least = max(passages.values(), default=0) / 4
    best_last = sorted(passages, key=passages.__getitem__)
    return {entry_of(place): passages[place] for place in best_last if passages[place] >= least}


class Census:
    """Remembers how many passages have a common term, since that takes long to count and its share changes slowly."""

    def __init__(self, database: Database, session: int) -> None:
        self._database = database
        self.session = session
        self._common: dict[Term, tuple[int, int]] = {}  # its count, and the session's size at the time
        self._users: set[int] = set()
        self._last_user = 0

    def users(self) -> set[int]:
        """Return the ids of the user's messages."""
        sql = "SELECT id FROM entries WHERE session = ? AND kind = 'user' AND id > ? ORDER BY id"
        if fresh := [row[0] for row in self._database.read(sql, self.session, self._last_user)]:
            self._users.update(fresh)
            self._last_user = fresh[-1]
        return self._users

    def count(self, term: Term, total: int) -> int:
        count, total_then = self._common.get(term, (0, 0))
        if total <= total_then * _STALE and count:
            return count * total // total_then
        count = self._database.read(f"SELECT count(*) {_MATCHING}", in_any_form(term.text), *rowids(self.session))[0][0]
        if count >= _LISTED and total:
            self._common[term] = count, total
        return int(count)


def look_up(database: Database, census: Census, total: int, wanted: list[Term]) -> list[Posting]:
    """Return where each term is. Of a common one, list the latest places and those that it shares with other terms.

    `total` is the session's `size`, near enough.
    """
    first, last = rowids(census.session)

    def latest(query: str) -> list[int]:
        sql = f"SELECT json_group_array(rowid - {first}) FROM (SELECT rowid {_MATCHING} ORDER BY rowid DESC LIMIT ?)"
        return list(json.loads(database.read(sql, query, first, last, _LISTED)[0][0]))

    queries = {term: in_any_form(term.text) for term in wanted}
    places = {term: latest(query) for term, query in queries.items()}
    counts = {term: len(found) for term, found in places.items()}
    common = [term for term in wanted if counts[term] == _LISTED]
    for term in common:
        counts[term] = census.count(term, total)
    rarest = sorted((term for term in wanted if counts[term] and term.is_word), key=counts.__getitem__)
    for term in sorted(common, key=counts.__getitem__)[:_MOST_PAIRED]:
        others = [each for each in rarest if each != term]
        rare_others = [each for each in others if each not in common]
        partners = rare_others[:_MOST_PARTNERS] or others[:1]
        if partners:
            any_partner = " OR ".join(queries[each] for each in partners)
            places[term] += latest(f"{queries[term]} AND ({any_partner})")
    return [
        Posting(term.share, rarity(count, total), count, frozenset(places[term]), term)
        for term, count in counts.items()
    ]


def said_between(database: Database, session: int, total: int, start: float, end: float) -> Posting:
    """Return a posting for a span of time, as if it were a word that everything said in it has."""
    first, _ = rowids(session)
    last_id = database.read("SELECT max(id) FROM entries WHERE session = ?", session)[0][0] or 0
    ids = range(last_id + 1)

    def time_of(entry_id: int) -> float:
        sql = """
            SELECT json_extract(body, '$.time') FROM entries
            WHERE session = ? AND id <= ? AND json_valid(body) ORDER BY id DESC LIMIT 1
        """
        return next((row[0] or 0 for row in database.read(sql, session, entry_id)), 0)

    low = first + bisect_left(ids, start, key=time_of) * MOST_PASSAGES
    high = first + bisect_left(ids, end, key=time_of) * MOST_PASSAGES
    within = "FROM passages_docsize WHERE id >= ? AND id < ?"
    count = database.read(f"SELECT count(*) {within}", low, high)[0][0]
    places = frozenset(row - first for (row,) in database.read(f"SELECT id {within} LIMIT ?", low, high, 6 * _LISTED))
    return Posting(1.0 if count else 0.0, rarity(count, total), count, places)


def next_said(database: Database, session: int, place: int) -> int | None:
    """Return the place at which the user's next message after this place begins."""
    sql = "SELECT min(id) FROM entries WHERE session = ? AND kind = 'user' AND id > ?"
    entry_id = database.read(sql, session, entry_of(place))[0][0]
    return int(entry_id) * MOST_PASSAGES if entry_id else None


def size(database: Database, session: int) -> int:
    """Count the passages of a session."""
    # The table of sizes has one small row a passage, so counting there does not read the text.
    return int(database.read("SELECT count(*) FROM passages_docsize WHERE id BETWEEN ? AND ?", *rowids(session))[0][0])


def around(database: Database, session: int, place: int, reach: int) -> list[int]:
    """Return a place with up to `reach` places before it and after it, in order."""
    first, last = rowids(session)
    sql = """
        SELECT id FROM (SELECT id FROM passages_docsize WHERE id >= ?1 AND id < ?2 ORDER BY id DESC LIMIT ?4) UNION ALL
        SELECT id FROM (SELECT id FROM passages_docsize WHERE id > ?2 AND id <= ?3 ORDER BY id LIMIT ?4)
    """
    return sorted([place, *(row - first for (row,) in database.read(sql, first, first + place, last, reach))])


def texts(database: Database, session: int, places: Iterable[int]) -> dict[int, str]:
    first, _ = rowids(session)
    sql = (
        "SELECT passages.rowid, words FROM json_each(?) AS wanted CROSS JOIN passages ON passages.rowid = wanted.value"
    )
    rows = database.read(sql, json.dumps([first + place for place in places]))
    return {row - first: unspaced(words) for row, words in rows}
