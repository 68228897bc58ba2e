"""Keeps the full-text index over every message.

Each passage is one row of SQLite's FTS5 table, whose rowid holds its session, its entry and its number. The start of a
message is indexed as it is saved. The rest of a long one goes to a backlog, so that no paste holds up the screen.
"""

import re
from collections.abc import Iterable, Iterator

from ctxchat.core.entry import Entry, Message
from ctxchat.core.words import CJK
from ctxchat.recall.passages import passage_count, passages, searchable
from ctxchat.store.database import Database
from ctxchat.store.log import Log
from ctxchat.store.schema import ENTRY_BITS, SESSION_BITS

AT_ONCE = 40  # passages: a few milliseconds' work

_CJK = re.compile(f"([{CJK}])")
_HUMPED = re.compile(r"\b[A-Za-z]*[a-z][A-Z][a-z][A-Za-z0-9]*\b")
_HUMP = re.compile(r"(?<=[a-z0-9])(?=[A-Z])")
# SQLite's stemmer takes the last letter of these for a plural's, so it tells "alias" from "aliases".
_ENDING_IN_S = ("alias", "atlas", "bias", "bonus", "bus", "campus", "canvas", "gas", "lens", "status", "virus")


class IndexedLog(Log):
    """Indexes each message that is appended to the log."""

    _indexing = (0, "")  # the id and the text of the backlog's first entry, which is too long to read for each step

    def append(self, entries: Iterable[Entry], *, index_all: bool = False) -> None:
        """Save and index the entries. Unless `index_all` is set, the far parts of long ones wait for `index_more`."""

        def indexed() -> Iterator[Entry]:
            for entry in entries:
                yield entry
                if isinstance(entry, Message):
                    index(self.database, self.session, entry, most=None if index_all else AT_ONCE)

        super().append(indexed())

    @property
    def has_backlog(self) -> bool:
        return bool(self.database.read("SELECT 1 FROM backlog WHERE session = ? LIMIT 1", self.session))

    def index_more(self) -> bool:
        """Index a little of the backlog, and return whether there was any."""
        rows = self.database.read("SELECT entry, next FROM backlog WHERE session = ? LIMIT 1", self.session)
        if not rows:
            self._indexing = (0, "")
            return False
        entry_id, start = rows[0]
        if self._indexing[0] != entry_id:
            entry = self.entry(entry_id)
            self._indexing = entry_id, searchable(entry) if entry else ""
        with self.database.transaction():
            self.database.write("DELETE FROM backlog WHERE session = ? AND entry = ?", self.session, entry_id)
            _index_text(self.database, self.session, *self._indexing, start, AT_ONCE)
        return True


def index(database: Database, session: int, entry: Entry, most: int | None = AT_ONCE) -> None:
    """Index an entry's passages. Those beyond `most` go to the backlog."""
    _index_text(database, session, entry.id, searchable(entry), 0, most)


def _index_text(database: Database, session: int, entry_id: int, text: str, start: int, most: int | None) -> None:
    count = passage_count(text)
    stop = count if most is None else min(start + most, count)
    base = session << SESSION_BITS | entry_id << ENTRY_BITS
    rows = [(base | number, spaced(passage)) for number, passage in passages(text, range(start, stop))]
    database.write_many("INSERT OR REPLACE INTO passages (rowid, words) VALUES (?, ?)", rows)
    if stop < count:
        database.write("INSERT OR REPLACE INTO backlog VALUES (?, ?, ?)", session, entry_id, stop)


def spaced(text: str) -> str:
    """SQLite finds words between spaces: give each CJK character its own, and add the parts of camelCase names."""
    parts = " ".join(_HUMP.sub(" ", name) for name in dict.fromkeys(_HUMPED.findall(text)))
    text = text if text.isascii() else _CJK.sub("\u200a\\1\u200a", text)
    return f"{text}\0{parts}".replace("\0", " \u2063 ") if parts else text


def unspaced(text: str) -> str:
    """Return the text that `spaced` was given."""
    return text.partition(" \u2063")[0].replace("\u200a", "")


def phrase(term: str) -> str:
    """Quote a term as a phrase, so that nothing in it is read as query syntax."""
    return '"' + _CJK.sub(r" \1 ", term).replace('"', " ").replace("\0", " ") + '"'


def in_any_form(term: str) -> str:
    """Return a query for a term, and for its plural or singular where the stemmer would miss that."""
    singular = term.removesuffix("es")
    return f'("{singular}" OR "{singular}es")' if singular in _ENDING_IN_S else phrase(term)


def all_of(terms: Iterable[str]) -> str:
    """Return a query for passages with every term, where a term may be the start of a word."""
    return " AND ".join(f"({phrase(term)} OR {phrase(term)}*)" for term in terms if any(map(str.isalnum, term)))
