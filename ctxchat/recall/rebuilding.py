"""Fills a search index that had to be emptied."""

from ctxchat.recall.index import IndexedLog
from ctxchat.recall.memories import index_memories
from ctxchat.store.database import Database


def reindex(database: Database) -> None:
    with database.transaction():
        index_memories(database)
    for (session,) in database.read("SELECT DISTINCT session FROM backlog"):
        log = IndexedLog(database, session)
        with database.transaction():
            while log.index_more():
                pass
