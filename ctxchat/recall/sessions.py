"""Finds saved sessions by what was said in them."""

from msgspec.structs import replace

from ctxchat.core.session import SessionInfo
from ctxchat.core.text import one_line, storable
from ctxchat.recall.index import all_of, unspaced
from ctxchat.store.catalog import Catalog
from ctxchat.store.database import Database
from ctxchat.store.schema import ENTRY_BITS, SESSION_BITS, rowids

_EXCERPTS = 200  # the hits of a search that get one


def search_sessions(catalog: Catalog, query: str = "") -> list[SessionInfo]:
    """Latest first: every session, or those with all the query's words in the title, one passage or one pin."""
    database, terms, places = catalog.database, storable(query).split()[:32], {}
    if match := all_of(terms):
        sql = f"SELECT rowid >> {SESSION_BITS}, max(rowid) FROM passages WHERE passages MATCH ? GROUP BY 1"
        places = dict(database.read(sql, match))
    found, pins = list[SessionInfo](), _pins_with(catalog.database, terms) if terms else {}
    for key, info in catalog.listed().items():
        if key in places:
            info = replace(info, entry=(places[key] - rowids(key)[0]) >> ENTRY_BITS)
        if key in places and len(found) < _EXCERPTS:
            text = database.read("SELECT words FROM passages WHERE rowid = ?", places[key])[0][0]
            info = replace(info, excerpt=_around(unspaced(text), terms))
        elif key in pins:
            info = replace(info, excerpt=f"pinned: {_around(pins[key], terms)}")
        if (
            key in places
            or key in pins
            or all(term.casefold() in f"{info.id} {info.title}".casefold() for term in terms)
        ):
            found.append(info)
    return found


def _pins_with(database: Database, terms: list[str]) -> dict[int, str]:
    """By session, of those that are still pinned."""
    rows = database.read(
        "SELECT session, json_extract(body, '$.text'), kind FROM entries WHERE session IN (SELECT key FROM sessions) "
        "AND kind IN ('pin', 'unpin') AND json_valid(body) ORDER BY +id"
    )
    pinned = (key for key, kind in {(session, text): kind for session, text, kind in rows}.items() if kind == "pin")
    return {session: text for session, text in pinned if all(term.casefold() in text.casefold() for term in terms)}


def _around(text: str, terms: list[str]) -> str:
    lowered = text.lower()
    at = min((found for term in terms if (found := lowered.find(term.lower()[:5])) >= 0), default=0)
    start = text.rfind(" ", 0, at - 20) + 1 if at > 30 else 0
    start = max(start, at - 40)
    return ("…" if start else "") + one_line(text[start:], 100)
