"""Brings back what was said: for the user, for the model's tool, and by itself with each input."""

import logging
from collections.abc import Callable, Iterable, Sequence

from msgspec import Struct

from ctxchat.agent.engine import Engine
from ctxchat.agent.staleness import Staleness
from ctxchat.context import ranking, recall, stubs
from ctxchat.context.piece import Piece, text_piece
from ctxchat.core.entry import Result, User
from ctxchat.core.passage import entry_of
from ctxchat.core.query import terms
from ctxchat.core.recall import Hit
from ctxchat.store import search
from ctxchat.tools.tool import Job, Tool, built_in
from ctxchat.tools.workspace import Workspace

_log = logging.getLogger(__name__)
_SEEDS = 60


class _Query(Struct):
    query: str


class Recaller:
    def __init__(self, engine: Engine, workspace: Workspace) -> None:
        self._engine, self._database = engine, engine.services.catalog.database
        self._staleness = Staleness(workspace)

    async def search(self, query: str) -> list[Hit]:
        engine = self._engine
        scores = ranking.matched(search.look_up(self._database, self._key, terms(query)))
        places = self._ranked(scores, ranking.best(scores, _SEEDS, self._held), self._held)
        taken = self._take(places, engine.services.settings.recall.budget, lambda hit: engine.meter.text(hit.text))
        return list(taken.values())

    async def for_input(self, user: User, room: int) -> tuple[list[Hit], Piece | None]:
        engine, view = self._engine, self._engine.view
        if room <= 0 or not recall.anything_hidden(view):
            return [], None

        def hidden(place: int) -> bool:
            return self._held(place) and not recall.in_full_view(view, entry_of(place))

        def live(place: int) -> bool:
            return entry_of(place) != user.id and recall.in_full_view(view, entry_of(place))

        try:
            postings = search.look_up(self._database, self._key, terms(user.text))
            scores = ranking.matched(postings)
            seeds = recall.wanted(postings, scores, ranking.best(scores, _SEEDS, hidden), live)
            places = self._ranked(scores, seeds, hidden)[: 2 * len(seeds)]
            taken = self._take(places, room - 30, lambda hit: engine.meter.text(recall.excerpt(hit)))
            while taken:
                piece = text_piece("recalled", "recalled", "user", recall.quoted(taken[key] for key in sorted(taken)))
                if engine.meter.tokens(piece) <= room:
                    return list(taken.values()), piece
                taken.popitem()
        except Exception:
            _log.exception("recall failed")
        return [], None

    def tool(self) -> Tool:
        async def prepare(arguments: _Query) -> Job:
            async def run() -> str:
                engine = self._engine
                text = recall.quoted(hits) if (hits := await self.search(arguments.query)) else "Nothing matches."
                return stubs.head(text, min(engine.budget.offload_over, engine.budget.tokens // 4), engine.meter.text)

            return Job(run)

        return built_in("recall", "Search all of this conversation, also what you no longer see.", _Query, prepare)

    def stale_note(self, entry_id: int) -> str:
        return self._staleness.note(self._engine.session.log, entry_id)

    def catch_up(self) -> None:
        pass

    def close(self) -> None:
        pass

    @property
    def _key(self) -> int:
        return self._engine.session.record.key or -1

    def _held(self, place: int) -> bool:
        return self._engine.session.branch.holds_id(entry_of(place))

    def _ranked(self, scores: dict[int, float], seeds: Iterable[int], allowed: Callable[[int], bool]) -> list[int]:
        rows = {seed: search.around(self._database, self._key, seed, ranking.REACH) for seed in seeds}
        return ranking.best(ranking.spread(scores, rows), 200, allowed)

    def _take(self, places: Sequence[int], room: int, cost: Callable[[Hit], int]) -> dict[int, Hit]:
        taken: dict[int, Hit] = {}
        texts = search.texts(self._database, self._key, places)
        for place in places:
            if entry := self._engine.session.log.entry(entry_of(place)):
                who = entry.name if isinstance(entry, Result) else type(entry).__name__.lower()
                note = self.stale_note(entry.id) if who == "read_file" else ""
                hit = Hit(entry.id, who, entry.time, texts[place].strip(), note)
                if (room := room - cost(hit)) < 0:
                    break
                taken[place] = hit
        return taken
