"""Ranks the passages of many sessions, by words alone.

The ranking is that of `ranking.py`. A place is a whole rowid of the index here, called a *row*, so that it also says
which session it is in. To bound the work, only some rows of a common term are listed, and its count is estimated.
"""

import json
from collections.abc import Collection, Iterable, Iterator
from functools import cached_property
from itertools import chain, islice

from ctxchat.recall import choice, postings, ranking
from ctxchat.recall.archive import Archive
from ctxchat.recall.cues import Cues
from ctxchat.recall.index import in_any_form
from ctxchat.recall.passages import Posting, entry_of, rarity
from ctxchat.recall.query import Term, terms
from ctxchat.recall.quoting import PlacedHit
from ctxchat.recall.ranking import Scores
from ctxchat.recall.reading import each_text_once
from ctxchat.recall.versions import LEADS, later_versions
from ctxchat.store.schema import SESSION_BITS, rowids

_LISTED = 1000  # So many rows of one term are listed. More find older passages, and slow every search.
_FEW_SESSIONS = 40  # Up to here, seeking each session is quicker than passing over all the others.
_SEEDS = 40  # So many passages lend to their neighbours, at one query each.
_MOST_HITS = 200
_MOST_PAIRED = 4  # So many common terms are also looked up together with others, at up to two more queries each.
_MOST_PARTNERS = 4
_OWN_BY = 3  # The open session's best hit has this rank at the worst, since it may have been found by its meaning.


class WideSearch:
    def __init__(self, archive: Archive, query: str) -> None:
        self._archive = archive
        self._terms = terms(query)

    def hits(self, own: Iterable[PlacedHit] = ()) -> Iterator[PlacedHit]:
        """Yield the hits, best first. The open session has a better ranking, `own`, to fill the ranks that it wins."""
        own = iter(own)
        seen = {""}
        for found in self._by_rank(own):
            if found and found.hit.text not in seen:
                seen.add(found.hit.text)
                yield found
        yield from (each for each in own if each.hit.text not in seen)

    def _by_rank(self, own: Iterator[PlacedHit]) -> Iterator[PlacedHit | None]:
        spread = self._spread(ranking.best(self._scores.total, _SEEDS, self._allowed))
        own_has_won = False
        for rank, row in enumerate(ranking.best(spread, _MOST_HITS, self._allowed), 1):
            if self._is_own(row):
                own_has_won = True
                yield next(own, None)
                continue
            if rank == _OWN_BY and not own_has_won:
                yield next(own, None)
            yield self._archive.found(row)

    def for_input(self, visible: Collection[int], cues: Cues) -> tuple[float, Iterator[PlacedHit]]:
        """Return the share of the room that other sessions deserve, and their passages. `visible` are ids in view."""
        scores = self._scores
        linked = self._archive.linked
        good = choice.well_matched(scores, asking=cues.asking)

        def foreign(row: int) -> bool:
            return not self._is_own(row) and self._allowed(row)

        likely = {row: score for row, score in scores.total.items() if row in good or row >> SESSION_BITS in linked}
        seeds = ranking.best(likely, _SEEDS, foreign)
        live = [row for row in scores.total if self._is_own(row) and _entry_id(row) in visible]
        if not seeds:
            return 0, iter(())
        # Who wrote a passage is not known here, so each seed counts as the user's.
        demand = choice.demand(scores, cues, seeds, live, users=set(map(entry_of, seeds)))
        if demand is None:
            return 0, iter(())
        spread = self._spread(seeds)
        rows = choice.chosen(spread, ranking.best(spread, _MOST_HITS, foreign), demand)

        def users_hits(wanted: Iterable[int]) -> Iterator[PlacedHit]:
            found = self._read(islice(filter(foreign, wanted), _SEEDS))
            return (each for each in found if each.hit.who == "user")

        corrections = later_versions(self._read(rows[:LEADS]), scores.postings, users_hits, self._next_said)
        return demand.share, each_text_once(chain(corrections, self._read(rows)))

    def _read(self, rows: Iterable[int]) -> Iterator[PlacedHit]:
        return filter(None, map(self._archive.found, rows))

    def _next_said(self, row: int) -> int | None:
        session, place = divmod(row, 1 << SESSION_BITS)
        found = postings.next_said(self._archive.database, session, place)
        return found and row - place + found

    def _is_own(self, row: int) -> bool:
        return row >> SESSION_BITS == self._archive.own

    def _allowed(self, row: int) -> bool:
        return self._archive.allows(row >> SESSION_BITS, _entry_id(row))

    def _spread(self, seeds: Iterable[int]) -> dict[int, float]:
        neighbourhoods = {}
        for seed in seeds:
            session = seed >> SESSION_BITS
            first_row, _ = rowids(session)
            places = postings.around(self._archive.database, session, seed - first_row, ranking.REACH)
            neighbourhoods[seed] = [first_row + place for place in places]
        return self._scores.spread(neighbourhoods)

    @cached_property
    def _scores(self) -> Scores:
        """Of a common term, only the latest places are listed, and those that it shares with other terms."""
        if not self._archive.sizes:
            return Scores()
        queries = {term: in_any_form(term.text) for term in self._terms}
        places = {term: self._latest(query) for term, query in queries.items()}
        counts = {term: self._count(rows) for term, rows in places.items()}
        rarest = sorted((term for term in queries if counts[term] and term.is_word), key=counts.__getitem__)
        common = [term for term in rarest if len(places[term]) == _LISTED]
        rare = [term for term in rarest if term not in common]
        paired = common[:_MOST_PAIRED]
        if rare:
            any_rare = " OR ".join(queries[term] for term in rare[:_MOST_PARTNERS])
            for term in paired:
                places[term] += self._latest(f"{queries[term]} AND ({any_rare})")
        # Ever more of the common terms are asked for together, until few passages have them all.
        for size in range(2, len(paired) + 1):
            together = paired[:size]
            rows = self._latest(" AND ".join(queries[term] for term in together))
            for term in together:
                places[term] += rows
            if len(rows) < _LISTED // 10:
                break
        total = max([sum(self._archive.sizes.values()), *counts.values()])
        return Scores([_posting(term, counts[term], total, places[term]) for term in queries], total)

    def _count(self, rows: list[int]) -> int:
        """Counting a common term would take longer than the search, so the latest sessions stand for all."""
        if len(rows) < _LISTED:
            return len(rows)
        sizes = self._archive.sizes
        oldest_reached = min(rows) >> SESSION_BITS
        searched = sum(size for key, size in sizes.items() if key >= oldest_reached)
        return _LISTED * sum(sizes.values()) // (searched or 1)

    @cached_property
    def _keys(self) -> list[int]:
        return sorted(self._archive.sizes, reverse=True)

    @cached_property
    def _keys_json(self) -> str:
        return json.dumps(self._keys)

    def _latest(self, query: str) -> list[int]:
        if len(self._keys) <= _FEW_SESSIONS:
            rows = f"""
                SELECT passages.rowid AS place FROM json_each(?2) CROSS JOIN passages WHERE passages MATCH ?1
                AND passages.rowid >= value << {SESSION_BITS} AND passages.rowid < (value + 1) << {SESSION_BITS}
            """
        else:
            rows = f"""
                SELECT rowid AS place FROM passages WHERE passages MATCH ?1
                AND rowid BETWEEN {rowids(self._keys[-1])[0]} AND {rowids(self._keys[0])[1]}
                AND rowid >> {SESSION_BITS} IN (SELECT value FROM json_each(?2)) ORDER BY rowid DESC
            """
        sql = f"SELECT json_group_array(place) FROM ({rows} LIMIT {_LISTED})"
        return list(json.loads(self._archive.database.read(sql, query, self._keys_json)[0][0]))


def _posting(term: Term, count: int, total: int, rows: list[int]) -> Posting:
    return Posting(term.share, rarity(count, total), count, frozenset(rows), term)


def _entry_id(row: int) -> int:
    return entry_of(row % (1 << SESSION_BITS))
