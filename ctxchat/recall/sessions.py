"""Finds saved sessions by what was said in them."""

from msgspec.structs import replace

from ctxchat.core.session import SessionInfo
from ctxchat.core.text import one_line, storable
from ctxchat.recall.index import all_of, unspaced
from ctxchat.store.catalog import Catalog
from ctxchat.store.schema import SESSION_BITS

_EXCERPTS = 200  # the hits of a search that get one


def search_sessions(catalog: Catalog, query: str = "") -> list[SessionInfo]:
    """Latest first: every session, or those with all the query's words in the title, or in one passage."""
    database, terms, places = catalog.database, storable(query).split()[:32], {}
    if match := all_of(terms):
        sql = f"SELECT rowid >> {SESSION_BITS}, max(rowid) FROM passages WHERE passages MATCH ? GROUP BY 1"
        places = dict(database.read(sql, match))
    found: list[SessionInfo] = []
    for key, info in catalog.listed().items():
        if key in places and len(found) < _EXCERPTS:
            text = database.read("SELECT words FROM passages WHERE rowid = ?", places[key])[0][0]
            info = replace(info, excerpt=_around(unspaced(text), terms))
        if key in places or all(term.casefold() in f"{info.id} {info.title}".casefold() for term in terms):
            found.append(info)
    return found


def _around(text: str, terms: list[str]) -> str:
    lowered = text.lower()
    at = min((found for term in terms if (found := lowered.find(term.lower()[:5])) >= 0), default=0)
    start = text.rfind(" ", 0, at - 20) + 1 if at > 30 else 0
    start = max(start, at - 40)
    return ("…" if start else "") + one_line(text[start:], 100)
