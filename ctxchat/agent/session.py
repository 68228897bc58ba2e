"""An open session: its log on disk and its view in memory, kept in step."""

import asyncio
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from itertools import islice, takewhile
from pathlib import Path
from typing import TypeVar

from msgspec.structs import replace

from ctxchat.agent.services import Services
from ctxchat.agent.transcribe import transcribe
from ctxchat.context.view import View
from ctxchat.core.branch import Branch
from ctxchat.core.entry import (
    Assistant,
    Compaction,
    Cut,
    Entry,
    Message,
    Notes,
    Pin,
    Restore,
    Result,
    Rewind,
    Shrink,
    Spend,
    Status,
    System,
    Undo,
    Unpin,
    User,
    handle,
    parse_handle,
)
from ctxchat.core.error import ChatError
from ctxchat.core.event import Logged, Notice
from ctxchat.core.gauge import Totals
from ctxchat.core.model import Choice
from ctxchat.core.passage import full_text
from ctxchat.core.session import Conversation
from ctxchat.core.text import one_line, plural, storable
from ctxchat.store.catalog import Record
from ctxchat.store.database import Database
from ctxchat.store.files import write_private
from ctxchat.store.lock import SessionLock
from ctxchat.store.log import Log
from ctxchat.store.scratch import Scratch

AnyEntry = TypeVar("AnyEntry", bound=Entry)
Value = TypeVar("Value")

_STANDING = (System, Pin, Unpin, Undo, Rewind)  # these hold across compactions
_HISTORY = 64


def title_from(text: str) -> str:
    return one_line(next((line for line in text[:2000].splitlines() if any(map(str.isalnum, line))), text), 60)


class Session:
    """Opening one reads what the model sees, however much came before."""

    def __init__(self, services: Services, record: Record, *, writable: bool = True) -> None:
        self._services, self._catalog = services, services.catalog
        self.record, self.writable = record, writable
        self._lock = SessionLock(self._catalog.database.folder, record.id) if record.key and writable else None
        self.log = Log(self._catalog.database, record.key)
        self.next_id = self.log.last_id() + 1
        self.revision = 0  # rises when the past changes in a way that voids a summary of it
        self.totals = sum(self.log.totals().values(), Totals())
        spends = islice(self.log.backwards(Spend, page=_HISTORY), _HISTORY)
        sizes = [each.usage.input for each in spends if isinstance(each, Spend) and each.purpose == "chat"]
        self.history = deque(reversed(sizes), _HISTORY)
        self._cut_ids: set[int] = set()
        self._reported = 0
        self._transcript: tuple[Cut | None, str] = (None, "")
        self.indexing = False  # while it is, any other write has to wait its turn
        self.reload()

    @property
    def scratch(self) -> Scratch:
        return Scratch(self._catalog.database, self.record.key)

    @property
    def draft(self) -> str:
        return self.scratch.get("draft", str) or ""

    def save_draft(self, text: str) -> None:
        # A failure here would interrupt typing, and the next message that cannot be saved reports it anyway.
        with suppress(ChatError):
            self.scratch.put("draft", storable(text) or None)

    def reload(self) -> None:
        standing = list(self.log.backwards(*_STANDING))
        self.branch = Branch(standing)
        latest = next(filter(self.branch.in_force, self.log.backwards(Compaction, page=2)), None)
        start, kept = (latest.boundary, latest.kept_input) if isinstance(latest, Compaction) else (0, None)
        earlier = [entry for entry in reversed(standing) if entry.id < start]
        earlier = [*islice(filter(self.branch.holds, self.log.backwards(Notes, before=start, page=1)), 1), *earlier]
        if kept and (entry := self.log.entry(kept)):
            shrinks = takewhile(lambda each: each.id > kept, self.log.backwards(Shrink, Restore, before=start, page=20))
            earlier = sorted([*earlier, entry, *shrinks], key=lambda each: each.id)
        # An older compaction may lie past the latest one's boundary, and must not take anything out again.
        later = (each for each in self.log.forwards(start) if not isinstance(each, Compaction) or each == latest)
        self.view = View(filter(self.branch.in_force, [*earlier, *later]))
        self.revision += 1

    def uncompacted(self) -> View:
        """The view as it would be had nothing ever been compacted."""
        entries = filter(self.branch.in_force, self.log.forwards())
        return View(entry for entry in entries if not isinstance(entry, Compaction))

    def append(self, entry: AnyEntry) -> AnyEntry:
        """Number the entry, save it, and only then let it be seen."""
        entry = replace(entry, id=self.next_id, time=time.time())
        self._save(entry)
        self.next_id += 1
        if isinstance(entry, Undo | Rewind) or self._brings_back(entry):
            self.reload()
        elif isinstance(entry, Spend):
            self.totals += Totals.of(entry)
            self.history += [entry.usage.input] if entry.purpose == "chat" else []
        else:
            self.view.apply(entry)
        if isinstance(entry, Cut):
            self._cut_ids.add(entry.id)
            self._services.emit(Logged(entry, self._written_transcript(entry.id)))
        else:
            self._services.emit(Logged(entry))
        return entry

    def choose(self, choice: Choice) -> None:
        self._change(replace(self.record, choice=choice))

    def rename(self, title: str) -> None:
        self._change(replace(self.record, title=one_line(title, 200)))

    def shown(self, before: int | None, limit: int) -> list[Entry]:
        """The latest messages and cuts before an id, oldest first."""
        return self._latest((User, Assistant, Result, Compaction, Shrink), before, limit)

    def cuts(self, limit: int) -> list[Cut]:
        return [each for each in self._latest((Compaction, Shrink), None, limit) if isinstance(each, Cut)]

    def cuts_in_force(self) -> Iterator[Cut]:
        """Latest first."""
        found = filter(self.branch.in_force, self.log.backwards(Compaction, Shrink, page=20))
        return (each for each in found if isinstance(each, Cut))

    def status(self, entry_id: int) -> Status:
        if entry_id in self.branch.undone:
            return "undone"
        if unit := self.view.unit_of(entry_id):
            return unit.status(entry_id)
        gone = self.view.compaction and entry_id not in self._cut_ids and not isinstance(self.log.entry(entry_id), Cut)
        return "compacted" if gone else "live"

    def entry(self, entry_id: int) -> Entry | None:
        return self.log.entry(entry_id)

    def find(self, name: str) -> Message | Cut:
        """The entry behind a handle."""
        entry_id = parse_handle(name)
        if entry_id is None or not isinstance(entry := self.log.entry(entry_id), Message | Cut):
            raise ChatError("usage", f'Nothing is stored as "{one_line(name, 40)}". A handle looks like e12.')
        return entry

    def containing(self, text: str) -> list[int]:
        """The messages that hold a text, in any letter case, oldest first."""
        wanted, said = text.casefold(), filter(self.branch.holds, self.log.forwards())
        return [each.id for each in said if isinstance(each, Message) and wanted in full_text(each).casefold()]

    def read_stored(self, name: str) -> str:
        if errand := self._catalog.errand(name):
            from ctxchat.formats.markdown import transcript

            return transcript(f"Sub-agent: {errand.title}", Log(self._catalog.database, errand.key).forwards())
        entry = self.find(name)
        return full_text(entry) if isinstance(entry, Message) else self._transcribed(entry)

    def transcript_path(self, cut_id: int) -> Path:
        """Writes the file again if it was deleted."""
        path = self._catalog.folder(self.record) / f"{handle(cut_id)}.md"
        if not path.is_file():
            write_private(path, self.read_stored(handle(cut_id)))
        return path

    def conversation(self) -> Conversation:
        return self.log.conversation(self.record.title)

    async def index_while(self, idle: Callable[[], bool]) -> None:
        """Work off the index's backlog."""
        if not (self.writable and self.log.has_backlog):
            return
        stop = threading.Event()

        def work(log: Log) -> None:
            while idle() and log.index_more() and not stop.wait(0.002):  # the pause lets other writers in
                pass

        self.indexing = True
        try:
            await self._aside(work)
        finally:
            self.indexing = False
            stop.set()

    async def append_compaction(self, cut: Compaction) -> Compaction:
        """Its transcript is long, so that is made first, without holding up the screen."""
        numbered = replace(cut, id=self.next_id)
        self._transcript = numbered, await self._aside(lambda log: transcribe(numbered, log, self.branch))
        return self.append(cut)

    def report_damage(self) -> None:
        if len(self.log.damaged) > self._reported:
            self._reported = len(self.log.damaged)
            names = ", ".join(map(handle, sorted(self.log.damaged)[:10]))
            count = plural(self._reported, "record")
            self._services.emit(Notice(f"{count} of this session cannot be read ({names}). The rest is intact."))

    def close(self) -> None:
        if self._lock:
            self._lock.release()

    def _change(self, record: Record) -> None:
        if self.writable and record.key:
            self._catalog.update(record)
        self.record = record

    def _save(self, entry: Entry) -> None:
        record = self.record
        if isinstance(entry, User) and not record.title:
            record = replace(record, title=title_from(entry.text or " ".join(each.name for each in entry.attachments)))
        if not record.key and not self._lock:
            self._lock = SessionLock(self._catalog.database.folder, record.id)
        with self._catalog.database.transaction():
            if not record.key:
                record = self._catalog.add(record)
            elif record != self.record:
                self._catalog.update(record)
            log = self.log if record.key == self.log.session else Log(self._catalog.database, record.key)
            log.append([entry])
        self.record, self.log = record, log

    def _brings_back(self, entry: Entry) -> bool:
        now = self.view.compaction
        return isinstance(entry, Compaction) and now is not None and entry.boundary < now.boundary

    def _latest(self, kinds: tuple[type, ...], before: int | None, limit: int) -> list[Entry]:
        found = list(islice(filter(self.branch.holds, self.log.backwards(*kinds, before=before, page=limit)), limit))
        self._cut_ids.update(each.id for each in found if isinstance(each, Cut))
        return found[::-1]

    def _written_transcript(self, cut_id: int) -> Path | None:
        try:
            return self.transcript_path(cut_id)
        except ChatError as error:
            self._services.emit(Notice(f"{error.text} The messages themselves are saved."))
            return None

    def _transcribed(self, cut: Cut) -> str:
        cut = replace(cut, time=0)
        if self._transcript[0] != cut:
            self._transcript = cut, transcribe(cut, self.log, self.branch)
        return self._transcript[1]

    async def _aside(self, work: Callable[[Log], Value]) -> Value:
        """Use the log on a thread, through a connection of its own."""
        folder, key = self._catalog.database.folder, self.record.key

        def connected() -> Value:
            with closing(Database(folder)) as database:
                return work(Log(database, key))

        return await asyncio.to_thread(connected)
