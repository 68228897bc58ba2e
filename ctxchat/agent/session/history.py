"""The reading side of an open session: its view, and every entry that it ever held."""

from collections.abc import Iterable, Iterator
from itertools import islice, takewhile
from pathlib import Path

from msgspec.structs import replace

from ctxchat.agent.session.transcribe import transcribe, transcribe_range
from ctxchat.context.view import Unit, View
from ctxchat.core.branch import Branch
from ctxchat.core.entry import (
    CUTS,
    Aside,
    Assistant,
    Compaction,
    Cut,
    Drop,
    Entry,
    Link,
    Message,
    Notes,
    Pin,
    PutBack,
    Restore,
    Result,
    Rewind,
    Shrink,
    Started,
    Status,
    SurroundingsChange,
    System,
    Undo,
    Unpin,
    User,
    full_text,
    handle,
    parse_handle,
    parse_range,
)
from ctxchat.core.error import ChatError
from ctxchat.core.recall import split_handle
from ctxchat.core.session import Conversation
from ctxchat.core.text import one_line
from ctxchat.recall.archive import Archive
from ctxchat.recall.index import IndexedLog
from ctxchat.store.catalog import Catalog, Record
from ctxchat.store.files import write_private
from ctxchat.store.log import Log

# These hold across compactions.
_STANDING = (System, SurroundingsChange, Pin, Unpin, Undo, Rewind, Drop, PutBack, Link)


class History:
    """Opening one reads what the model sees, however much came before."""

    def __init__(self, catalog: Catalog, record: Record) -> None:
        self._catalog, self.record = catalog, record
        self.log = IndexedLog(catalog.database, record.key)
        self.revision = 0  # rises when the past changes in a way that voids a summary of it
        self._cut_ids: set[int] = set()
        self._transcript: tuple[Cut | None, str] = (None, "")
        self.reload()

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

    def shown(self, before: int | None, limit: int) -> list[Entry]:
        """The latest messages and cuts before an id, oldest first."""
        return self._latest((User, Assistant, Result, Aside, *CUTS), before, limit)

    def cuts(self, limit: int) -> list[Cut]:
        return [each for each in self._latest(CUTS, None, limit) if isinstance(each, Cut)]

    def cuts_in_force(self) -> Iterator[Cut]:
        """Latest first."""
        found = filter(self.branch.in_force, self.log.backwards(*CUTS, page=20))
        return (each for each in found if isinstance(each, Cut))

    def status(self, entry_id: int) -> Status:
        if entry_id in self.branch.undone:
            return "undone"
        if unit := self.view.unit_of(entry_id):
            return unit.status(entry_id)
        if entry_id in self.branch.dropped:
            return "dropped"
        hiding = (self.view.compaction or self.view.folds) and entry_id not in self._cut_ids
        return "compacted" if hiding and isinstance(self.log.entry(entry_id), Message) else "live"

    def whole_units(self, spans: Iterable[range]) -> list[Message]:
        """The messages in these spans, oldest first. A call goes with its results, and a result with its call."""
        found: dict[int, Message] = {}
        for span in spans:
            page = min(len(span) + 10, 500)
            first = next(
                (each for each in self.log.forwards(span.start, span.stop, page) if isinstance(each, Message)), None
            )
            for entry in (
                self.log.forwards(first.reply if isinstance(first, Result) else first.id, page=page) if first else ()
            ):
                if entry.id >= span.stop and isinstance(entry, User | Assistant):
                    break
                if isinstance(entry, Message) and self.branch.holds(entry):
                    found[entry.id] = entry
        return [found[key] for key in sorted(found)]

    def units_between(self, first: int, last: int) -> list[Unit]:
        """Those that are not dropped, in view or not. What was offloaded on arrival has its stub."""
        entries = (each for each in self.log.forwards(first, last + 1) if isinstance(each, Message | Started | Shrink))
        units = View(filter(self.branch.in_force, entries)).units.values()
        return [self.view.unit_of(unit.id) or unit for unit in units if unit.id not in self.branch.dropped]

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
        if (named := split_handle(name))[0]:
            return Archive(self._catalog.database, "all", for_model=False).read(*named)
        if helper := self._catalog.sub_agent(name):
            from ctxchat.formats.markdown import transcript

            return transcript(f"Sub-agent: {helper.title}", Log(self._catalog.database, helper.key).forwards())
        if span := parse_range(name):
            return transcribe_range(span, self.log, self.branch.holds_id)
        entry = self.find(name)
        return full_text(entry) if isinstance(entry, Message) else self._transcribed(entry)

    def read_for_model(self, name: str) -> str:
        """Without what the user has dropped or taken back."""
        if not (self.branch.dropped or self.branch.rewound) or self._catalog.sub_agent(name):
            return self.read_stored(name)
        if span := parse_range(name):
            return transcribe_range(span, self.log, self.branch.for_model)
        if not self.branch.for_model((entry := self.find(name)).id):
            raise ChatError("usage", f"The user has taken {handle(entry.id)} out of the conversation.")
        return full_text(entry) if isinstance(entry, Message) else transcribe(entry, self.log, self.branch.for_model)

    def transcript_path(self, cut_id: int) -> Path:
        """Writes the file again if it was deleted."""
        path = self._catalog.folder(self.record) / f"{handle(cut_id)}.md"
        if not path.is_file():
            write_private(path, self.read_stored(handle(cut_id)))
        return path

    def conversation(self) -> Conversation:
        return self.log.conversation(self.record.title)

    def _latest(self, kinds: tuple[type, ...], before: int | None, limit: int) -> list[Entry]:
        found = list(islice(filter(self.branch.holds, self.log.backwards(*kinds, before=before, page=limit)), limit))
        self._cut_ids.update(each.id for each in found if isinstance(each, Cut))
        return found[::-1]

    def _transcribed(self, cut: Cut) -> str:
        cut = replace(cut, time=0)
        if self._transcript[0] != cut:
            self._transcript = cut, transcribe(cut, self.log, self.branch.holds_id)
        return self._transcript[1]
