"""Keeps an open session's log on disk and its view in memory in step.

Every change goes through `append`, which saves an entry before the view or any listener sees it. A new session has
no row and no lock until there is something worth saving, so that starting and quitting leaves nothing behind.
"""

import asyncio
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from itertools import islice
from pathlib import Path
from typing import TypeVar

from msgspec.structs import replace

from ctxchat.agent.session.history import History
from ctxchat.agent.session.long_import import slide_far_past
from ctxchat.agent.session.partial import rescue
from ctxchat.agent.session.repeats import Repeats, find_repeats
from ctxchat.agent.session.titles import renamed, titled_anew, titled_by_message, titled_by_summary
from ctxchat.agent.session.transcribe import transcript_of_cut
from ctxchat.core.branch import BRANCH_KINDS
from ctxchat.core.entry import Compaction, Cut, Entry, Message, Spend, User
from ctxchat.core.error import ChatError
from ctxchat.core.event import Event, Logged, Notice
from ctxchat.core.gauge import Sent, Totals
from ctxchat.core.handles import handle
from ctxchat.core.model import Choice
from ctxchat.core.text import plural, storable
from ctxchat.recall.index import IndexedLog
from ctxchat.store.catalog import Catalog, Record
from ctxchat.store.database import Database
from ctxchat.store.lock import SessionLock
from ctxchat.store.log import Log
from ctxchat.store.scratch import Scratch

AnyEntry = TypeVar("AnyEntry", bound=Entry)
Value = TypeVar("Value")

_SIZES_KEPT = 64  # of the latest requests
_INDEXING_PAUSE = 0.002  # seconds between two batches, which let other writers in


def _counted(purpose: str, totals: Totals) -> Totals:
    """Embedded tokens cost money, but are no input to a chat model."""
    return Totals(totals.calls, cost=totals.cost, unpriced=totals.unpriced) if purpose == "embedding" else totals


class Session(History):
    def __init__(
        self, catalog: Catalog, record: Record, emit: Callable[[Event], None], *, writable: bool = True
    ) -> None:
        self._lock = SessionLock(catalog.database, record.id) if record.key and writable else None
        if self._lock:
            rescue(catalog, record)
            slide_far_past(Log(catalog.database, record.key))
        super().__init__(catalog, record)
        self._emit = emit
        self.writable = writable
        self.next_id = self.log.last_id() + 1
        self.totals = sum((_counted(purpose, each) for (purpose, _), each in self.log.totals().items()), Totals())
        spends = islice(self.log.backwards(Spend, page=_SIZES_KEPT), _SIZES_KEPT)
        chats = (each for each in spends if isinstance(each, Spend) and each.purpose == "chat")
        sizes = [Sent(each.id, each.usage.input) for each in chats]
        self.sizes = deque(reversed(sizes), _SIZES_KEPT)
        self._damage_reported = 0
        self.indexing = False  # while it is, any other write has to wait its turn

    @property
    def scratch(self) -> Scratch:
        return Scratch(self._catalog.database, self.record.key or -1)  # 0 is for what belongs to no session

    @property
    def empty(self) -> bool:
        return self.next_id == 1

    @property
    def draft(self) -> str:
        return self.scratch.get("draft", str) or ""

    def save_draft(self, text: str) -> None:
        draft = storable(text) if text.strip() else None

        def write() -> None:
            self._write(self.record, lambda log: Scratch(log.database, log.session).put("draft", draft))

        writer = self._catalog.database.writer
        # A failure here would interrupt typing, and the next message that cannot be saved reports it anyway.
        with suppress(ChatError):
            if self.record.key:
                self.scratch.put("draft", draft)
            elif draft or writer.behind:  # an earlier draft may be among the deferred writes
                writer.write_soon(write)

    def append(self, entry: AnyEntry) -> AnyEntry:
        """Number the entry, save it, and only then let it be seen."""
        entry = replace(entry, id=self.next_id, time=time.time())
        self._save(entry)
        self.next_id += 1
        if isinstance(entry, Compaction):
            self._take_title_from(entry)
        if self._needs_a_new_view(entry):
            self.reload()
        elif isinstance(entry, Spend):
            self.totals += _counted(entry.purpose, Totals.of(entry))
            if entry.purpose == "chat":
                self.sizes.append(Sent(entry.id, entry.usage.input))
        elif admitted := self.gate.admit(entry):
            self.view.apply(admitted)
        if isinstance(entry, BRANCH_KINDS):
            self._take_title_from_messages()
        if isinstance(entry, Cut):
            self._cut_ids.add(entry.id)
            self._emit(Logged(entry, self._written_transcript(entry.id)))
        else:
            self._emit(Logged(entry))
        return entry

    def choose(self, choice: Choice) -> None:
        self._change(replace(self.record, choice=choice))

    def move(self, workspace: str) -> None:
        self._change(replace(self.record, workspace=workspace))

    def rename(self, title: str) -> None:
        self._change(renamed(self.record, title))

    async def index_backlog(self) -> None:
        """Index the entries that wait for it, until there are none or this is cancelled."""
        if not (self.writable and self.log.has_backlog):
            return
        stop = threading.Event()

        def work(log: IndexedLog) -> None:
            while log.index_more() and not stop.wait(_INDEXING_PAUSE):
                pass

        self.indexing = True
        try:
            await self._on_a_thread(work)
        finally:
            self.indexing = False
            stop.set()

    async def append_compaction(self, cut: Compaction) -> Compaction:
        """Append a compaction. Its transcript is long, so that is made first, without holding up the screen."""
        numbered = replace(cut, id=self.next_id)
        markdown = await self._on_a_thread(lambda log: transcript_of_cut(numbered, log, self.branch).markdown)
        self._transcript = numbered, markdown
        return self.append(cut)

    async def repeats_of(self, messages: Sequence[Message]) -> Repeats:
        """Find what repeats these messages, without holding up the screen."""
        return await self._on_a_thread(lambda log: find_repeats(log, self.record.id, self.branch, messages))

    def report_damage(self) -> None:
        if len(self.log.damaged) > self._damage_reported:
            self._damage_reported = len(self.log.damaged)
            names = ", ".join(map(handle, sorted(self.log.damaged)[:10]))
            count = plural(self._damage_reported, "record")
            self._emit(Notice(f"{count} of this session cannot be read ({names}). The rest is intact."))

    def close(self) -> None:
        if self._lock:
            self._lock.release()

    def _change(self, record: Record) -> None:
        if self.writable and record.key:
            self._catalog.database.writer.write_soon(lambda: self._catalog.update(record))
        self.record = record

    def _take_title_from(self, cut: Compaction) -> None:
        admitted = self.gate.admit(cut)
        if not isinstance(admitted, Compaction):
            return
        quoted = [origin for insert in self.view.inserts.values() for origin in insert.sources]
        quoted += [origin for pin in self.view.pins.values() for origin in pin.sources]
        self._retitle(titled_by_summary(self.record, admitted, tuple(quoted)))

    def _take_title_from_messages(self) -> None:
        inputs = (entry for entry in self.log.forwards() if isinstance(entry, User))
        self._retitle(titled_anew(self.record, (each for each in inputs if self.branch.for_model(each.id))))

    def _retitle(self, retitled: Record) -> None:
        record = self._unless_renamed(retitled)
        if record != self.record:
            self._change(record)

    def _unless_renamed(self, retitled: Record) -> Record:
        """Return the record with its new title, unless the user has meanwhile chosen one in another ctxchat."""
        if retitled == self.record:
            return retitled
        stored = self._catalog.by_key(self.record.key)
        if stored and stored.title and stored.title_basis == "final":
            return renamed(self.record, stored.title)
        return retitled

    def _save(self, entry: Entry) -> None:
        """A message of the user's is never deferred, since it is shown as sent once this returns."""
        if self.record.key and not isinstance(entry, User):
            self.log.append_soon(entry)
            return
        self._catalog.database.writer.catch_up()  # first, since a deferred draft may give the session its row
        record = self.record
        if isinstance(entry, User):
            record = self._unless_renamed(titled_by_message(record, entry))
        self._catalog.database.mended(lambda: self._write(record, lambda log: log.append([entry])))

    def _write(self, record: Record, write: Callable[[IndexedLog], None]) -> None:
        """A session gets its row, and its lock, with the first thing that is worth saving."""
        database = self._catalog.database
        if not record.key and not self._lock:
            self._lock = SessionLock(database, record.id)
        with database.transaction():
            if not record.key:
                record = self._catalog.add(record)
            elif record != self.record:
                self._catalog.update(record)
            log = self.log if record.key == self.log.session else IndexedLog(database, record.key)
            write(log)
        self.record = record
        self.log = log

    def _written_transcript(self, cut_id: int) -> Path | None:
        if not self._catalog.database.on_disk:
            return None
        try:
            return self.transcript_path(cut_id)
        except ChatError as error:
            self._emit(Notice(f"{error.text} The messages themselves are saved."))
            return None

    async def _on_a_thread(self, work: Callable[[IndexedLog], Value]) -> Value:
        """Use the log on a thread, through a connection of its own."""
        if not self._catalog.database.on_disk:  # it has only the one connection, and no screen waits
            return work(self.log)
        await self._catalog.database.writer.until_free()  # another connection cannot see what is deferred
        folder = self._catalog.database.folder
        key = self.record.key

        def connected() -> Value:
            with closing(Database(folder)) as database:
                return work(IndexedLog(database, key))

        return await asyncio.to_thread(connected)
