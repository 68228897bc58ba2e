"""The list of sessions."""

import os
import shutil
import time
from pathlib import Path

import msgspec

from ctxchat.core.error import ChatError
from ctxchat.core.model import Choice
from ctxchat.core.session import SessionInfo
from ctxchat.core.text import one_line, storable
from ctxchat.store.database import Database

_INFO = "id, title, messages, updated, model"
_EXCERPTS = 200  # the hits of a search that get one


class Record(msgspec.Struct, frozen=True):
    """A session's row. Its key is 0 until the session has something worth saving."""

    id: str
    workspace: str
    choice: Choice = Choice()
    title: str = ""
    key: int = 0
    parent: int | None = None


class Catalog:
    def __init__(self, database: Database) -> None:
        self.database = database

    def new_id(self) -> str:
        while self.database.read("SELECT 1 FROM sessions WHERE id = ?", fresh := os.urandom(4).hex()):
            pass
        return fresh

    def add(self, record: Record, origin: str | None = None, updated: float | None = None) -> Record:
        now = time.time()
        key = self.database.write(
            "INSERT INTO sessions (id, title, model, choice, workspace, created, updated, origin, parent) "
            "VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
            record.id,
            *_changing(record),
            now,
            now if updated is None else updated,
            origin,
            record.parent,
        )
        return msgspec.structs.replace(record, key=key)

    def update(self, record: Record) -> None:
        sql = "UPDATE sessions SET title = ?, model = ?, choice = ?, workspace = ? WHERE key = ?"
        self.database.write(sql, *_changing(record), record.key)

    def find(self, prefix: str) -> Record:
        """The session with this id, or the only one whose id begins so."""
        prefix = storable(prefix.strip().lower())
        found = self._records("substr(id, 1, ?) = ? ORDER BY updated DESC LIMIT 6", len(prefix), prefix)
        if len(found) == 1 and prefix:
            return found[0]
        if found and prefix:
            ids = ", ".join(record.id for record in found[:5])
            raise ChatError("session", f"Several sessions begin with {prefix}: {ids}. Give more of the id.")
        raise ChatError("session", f'No session has the id "{one_line(prefix, 40)}". `ctxchat sessions` lists them.')

    def latest(self) -> Record:
        """The session last written to or imported."""
        if found := self._records("parent IS NULL ORDER BY max(updated, created) DESC, key DESC LIMIT 1"):
            return found[0]
        raise ChatError("session", "There is no session to continue yet. Run `ctxchat` to begin one.")

    def latest_keys(self, count: int) -> list[int]:
        """Of sessions that were held here, not merely imported."""
        sql = "SELECT key FROM sessions WHERE parent IS NULL AND model != '' ORDER BY updated DESC LIMIT ?"
        return [key for (key,) in self.database.read(sql, count)]

    def errand(self, name: str) -> Record | None:
        """A sub-agent's session. A fork names those of its original."""
        return next(iter(self._records("parent IS NOT NULL AND id = ?", storable(name.strip().lower()))), None)

    def imported(self, origin: str) -> SessionInfo | None:
        return next(iter(self._infos("origin = ?", origin)), None)

    def imported_like(self, start: str, most: int) -> list[Record]:
        """The latest sessions whose origin begins so."""
        return self._records("origin > ?1 AND origin < ?1 || '~' ORDER BY key DESC LIMIT ?2", start, most)

    def info(self, record: Record) -> SessionInfo:
        return self._infos("key = ?", record.key)[0]

    def search(self, query: str = "") -> list[SessionInfo]:
        """Latest first: every session, or those with all the query's words in the title, or in one passage."""
        terms = storable(query).split()[:32]
        if not terms:
            return self._infos("parent IS NULL ORDER BY updated DESC, key DESC")
        from ctxchat.store.index import SESSION_BITS, all_of, unspaced

        match, places = all_of(terms), {}
        if match:
            sql = f"SELECT rowid >> {SESSION_BITS}, max(rowid) FROM passages WHERE passages MATCH ? GROUP BY 1"
            places = dict(self.database.read(sql, match))
        found: list[SessionInfo] = []
        sql = f"SELECT key, {_INFO} FROM sessions WHERE parent IS NULL ORDER BY updated DESC, key DESC"
        for key, *fields in self.database.read(sql):
            info, excerpt = SessionInfo(*fields), ""
            if key in places and len(found) < _EXCERPTS:
                text = self.database.read("SELECT words FROM passages WHERE rowid = ?", places[key])[0][0]
                excerpt = _around(unspaced(text), terms)
            if key in places or all(term.casefold() in f"{info.id} {info.title}".casefold() for term in terms):
                found.append(msgspec.structs.replace(info, excerpt=excerpt))
        return found

    def folder(self, record: Record) -> Path:
        """Of its transcript files."""
        return self.database.folder / "transcripts" / record.id

    def delete(self, record: Record) -> None:
        """Remove a session's text from the log, the index and the files. The caller holds its lock."""
        from ctxchat.store.index import rowids

        family = [*self._records("parent = ?", record.key), record]
        with self.database.transaction():
            for each in family:
                self.database.write("DELETE FROM passages WHERE rowid BETWEEN ? AND ?", *rowids(each.key))
                self.database.write("DELETE FROM scratch WHERE session = ?", each.key)
                self.database.write("DELETE FROM sessions WHERE key = ?", each.key)
        for each in family:
            shutil.rmtree(self.folder(each), ignore_errors=True)
        self.database.scrub()

    def _infos(self, where: str, *values: object) -> list[SessionInfo]:
        return [SessionInfo(*row) for row in self.database.read(f"SELECT {_INFO} FROM sessions WHERE {where}", *values)]

    def _records(self, where: str, *values: object) -> list[Record]:
        rows = self.database.read(
            f"SELECT id, workspace, choice, title, key, parent FROM sessions WHERE {where}", *values
        )
        return [Record(id_, workspace, _choice(choice), *rest) for id_, workspace, choice, *rest in rows]


def _changing(record: Record) -> tuple[str, ...]:
    choice = msgspec.json.encode(record.choice).decode()
    return record.title, record.choice.name or "", choice, storable(record.workspace)


def _choice(text: str) -> Choice:
    try:
        return msgspec.json.decode(text, type=Choice)
    except (msgspec.DecodeError, TypeError):
        return Choice()


def _around(text: str, terms: list[str]) -> str:
    lowered = text.lower()
    at = min((found for term in terms if (found := lowered.find(term.lower()[:5])) >= 0), default=0)
    start = text.rfind(" ", 0, at - 20) + 1 if at > 30 else 0
    start = max(start, at - 40)
    return ("…" if start else "") + one_line(text[start:], 100)
