"""Says which saved sessions are within reach, and what may be read of them.

The scope gives the reach: the open session and those that it goes on from, those of its workspace too, or all of
them. A model gets nothing that the user has dropped, even where another session holds a copy of it.
"""

from collections.abc import Sequence
from functools import cache, cached_property

from msgspec.structs import replace

from ctxchat.core.branch import BRANCH_KINDS, Branch
from ctxchat.core.copies import Origin, Quoted, Sources, sources_of
from ctxchat.core.entry import Message, full_text
from ctxchat.core.error import ChatError
from ctxchat.core.handles import handle, parse_handle, parse_range
from ctxchat.core.recall import HitSession, Scope
from ctxchat.core.text import day, one_line, storable
from ctxchat.core.traits import traits_of
from ctxchat.recall.passages import is_echo
from ctxchat.recall.quoting import PlacedHit
from ctxchat.recall.reading import author, found_at
from ctxchat.store.catalog import Catalog, Record
from ctxchat.store.database import Database
from ctxchat.store.gates import open_gate
from ctxchat.store.log import Log
from ctxchat.store.schema import SESSION_BITS


class SavedSession:
    """Reads a session without its lock, so it may be open elsewhere."""

    def __init__(self, database: Database, key: int) -> None:
        self.log = Log(database, key)
        self.entry = cache(self.log.entry)

    @cached_property
    def branch(self) -> Branch:
        return Branch(self.log.backwards(*BRANCH_KINDS))


class Archive:
    """Serves one search or one read, since another program may drop a message or delete a session at any time."""

    def __init__(
        self,
        database: Database,
        scope: Scope,
        here: Record | None = None,
        linked: Sequence[str] = (),
        *,
        for_model: bool,
    ) -> None:
        """`here` is the open session. Unless `for_model`, what the user has dropped can be read."""
        self.database = database
        self._for_model = for_model
        self.own = here.key if here else 0
        self._scope = scope
        self._workspace = storable(here.workspace) if here else ""
        self.linked = self._keys(linked)
        self._saved = cache(lambda key: SavedSession(database, key))
        self._source = cache(self._read_source)

    @cached_property
    def sizes(self) -> dict[int, int]:
        """Return the keys of the sessions within reach, each with the number of its messages."""
        near = ", ".join(map(str, [self.own, *self.linked]))
        wide = {"session": "0 AND ?", "workspace": "workspace = ?", "all": "? IS NOT NULL"}[self._scope]
        sql = f"SELECT key, messages FROM sessions WHERE key IN ({near}) OR (parent IS NULL AND {wide})"
        return dict(self.database.read(sql, self._workspace))

    def state(self) -> object:
        """Return the title and the latest entry's id of each other session. A log only grows, so any change shows."""
        others = ", ".join(str(key) for key in self.sizes if key != self.own)
        latest = "SELECT max(id) FROM entries WHERE session = key"
        return list(self.database.read(f"SELECT key, title, ({latest}) FROM sessions WHERE key IN ({others})"))

    def allows(self, key: int, entry_id: int) -> bool:
        branch = self._saved(key).branch
        if not self._for_model:
            return branch.holds_id(entry_id)
        # A fork has copies of its original's messages. What was taken out here must not come back from there.
        if not branch.for_model(entry_id):
            return False
        for near_key in (self.own, *self.linked):
            if not near_key or near_key == key:
                continue
            near = self._saved(near_key)
            if not near.branch.for_model(entry_id) and near.entry(entry_id) == self._saved(key).entry(entry_id):
                return False
        return key in (self.own, *self.linked) or not self._is_dropped_anywhere(key, entry_id)

    def _is_dropped_anywhere(self, key: int, entry_id: int) -> bool:
        """Return whether any session, such as a fork or its original, has dropped its copy of this message."""
        others = map(self._saved, self._dropping.get(entry_id, ()))
        return any(
            entry_id in other.branch.dropped and other.entry(entry_id) == self._saved(key).entry(entry_id)
            for other in others
        )

    @cached_property
    def _dropping(self) -> dict[int, set[int]]:
        return Catalog(self.database).dropping()

    def found(self, row: int) -> PlacedHit | None:
        """Return the passage with this rowid in another session, unless the open session has a copy of its message."""
        key, place = divmod(row, 1 << SESSION_BITS)
        saved = self._saved(key)
        if not (found := found_at(place, saved.entry)) or not (source := self._source(key)):
            return None
        hit = found.hit
        if self.own and self._saved(self.own).entry(hit.entry) == saved.entry(hit.entry):
            return None
        note = "the file may have changed since" if traits_of(hit.who).reads_a_file else ""
        dropped = hit.entry in saved.branch.dropped
        return replace(found, place=row, hit=replace(hit, source=source, note=note, dropped=dropped))

    def read(self, session: str, name: str = "") -> Quoted:
        """Return a message in full, a range of messages, or without a name all of them."""
        record = self._within_reach(session)
        saved = self._saved(record.key)
        if (span := parse_range(name)) or not name.strip():
            entries = saved.log.forwards(span.start, span.stop) if span else saved.log.forwards()
            messages = [each for each in entries if isinstance(each, Message) and self.allows(record.key, each.id)]
            text = "\n\n".join(self._block(record, message) for message in messages)
            return Quoted(text or "There is no message to read there.", self._sources(record, messages))
        entry = saved.entry(parse_handle(name) or 0)
        if not isinstance(entry, Message):
            raise ChatError(
                "usage",
                f'Session {record.id} has no message "{one_line(name, 40)}". A handle looks like e12 or e10..e30.',
            )
        if not self.allows(record.key, entry.id):
            raise ChatError("usage", f"The user has taken {record.id}:{handle(entry.id)} out of its conversation.")
        return Quoted(self._text(entry), self._sources(record, [entry]))

    def _sources(self, record: Record, messages: Sequence[Message]) -> Sources:
        """A fork has copies of its original's messages, and a drop of either must reach the quotation."""
        there = sources_of((each.id for each in messages), self._saved(record.key).branch.dropped, record.id)
        if not self.own:
            return there
        here = self._saved(self.own)
        return there + sources_of((each.id for each in messages if here.entry(each.id) == each), here.branch.dropped)

    def _within_reach(self, session: str) -> Record:
        try:
            record = Catalog(self.database).find(session)
        except ChatError as error:
            if self._scope == "all" or error.kind != "session":
                raise
            record = None  # the error would name sessions that are out of reach
        if record is None or record.key not in self.sizes:
            raise ChatError(
                "session", f'No session "{one_line(session, 40)}" is within reach. It may have been deleted.'
            )
        return record

    def _block(self, record: Record, message: Message) -> str:
        heading = f"## {record.id}:{handle(message.id)} {one_line(author(message), 64)} {day(message.time)}"
        return f"{heading.rstrip()}\n{self._text(message)}"

    def _text(self, message: Message) -> str:
        # Such a result may quote a message that has been dropped since, or a session that is out of reach.
        return (
            "(It quoted other messages, and is left out.)"
            if self._for_model and is_echo(message)
            else full_text(message)
        )

    def _read_source(self, key: int) -> HitSession | None:
        record = Catalog(self.database).by_key(key)
        if record is None:
            return None
        withheld = self._for_model and not all(self._may_quote(key, origin) for origin in record.title_sources)
        return HitSession(record.id, "" if withheld else record.title)

    def _may_quote(self, key: int, origin: Origin) -> bool:
        """Return whether a model may be given a copy that the session `key` has of these messages."""
        if open_gate(self.database, self._saved(key).branch).blocks((origin,)):
            return False
        holders = self._keys([origin.session]) if origin.session else [key]
        return all(self.allows(holder, origin.first) for holder in holders)

    def _keys(self, sessions: Sequence[str]) -> list[int]:
        """Return the keys of those sessions that still exist."""
        return [
            key for each in sessions for (key,) in self.database.read("SELECT key FROM sessions WHERE id = ?", each)
        ]
