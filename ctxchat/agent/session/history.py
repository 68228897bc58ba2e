"""The reading side of an open session: its view, and every entry that it ever held.

Opening a session does not read its whole log. A compaction holds all that is kept of the messages before it, so the
view is built from the latest compaction's boundary on, from the units that it kept, and from the few older entries
that hold across compactions. Whatever may reach a model passes the gate on the way.
"""

from collections.abc import Iterable, Iterator
from itertools import chain, islice, takewhile
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from ctxchat.agent.session.transcribe import Transcript, transcript_of_cut, transcript_of_range
from ctxchat.context.view import Unit, View
from ctxchat.core.branch import BRANCH_KINDS, Branch
from ctxchat.core.copies import Quoted, sources_of
from ctxchat.core.describe import status_word
from ctxchat.core.entry import (
    CUTS,
    EDITS,
    Aside,
    Assistant,
    Compaction,
    Cut,
    DropInserts,
    Edit,
    Entry,
    Insert,
    Link,
    Message,
    Notes,
    Pin,
    Restore,
    Result,
    Rewrite,
    Shrink,
    Started,
    Status,
    SurroundingsChange,
    System,
    Undo,
    Unpin,
    User,
    can_be_undone,
    full_text,
    takes_the_oldest,
)
from ctxchat.core.error import ChatError
from ctxchat.core.gate import Gate
from ctxchat.core.handles import handle, parse_handle, parse_image_handle, parse_range
from ctxchat.core.recall import split_handle
from ctxchat.core.session import Conversation
from ctxchat.core.text import one_line
from ctxchat.recall.archive import Archive
from ctxchat.recall.index import IndexedLog
from ctxchat.store.catalog import Catalog, Record
from ctxchat.store.files import write_private
from ctxchat.store.gates import open_gate
from ctxchat.store.log import Log

_STANDING = (*BRANCH_KINDS, System, SurroundingsChange, Pin, Unpin, Link)
"""The kinds of entry that hold across compactions."""


class _Projection(NamedTuple):
    branch: Branch
    gate: Gate
    view: View


class History:
    def __init__(self, catalog: Catalog, record: Record) -> None:
        self._catalog = catalog
        self.record = record
        self.log = IndexedLog(catalog.database, record.key)
        self.revision = 0  # rises when the past changes in a way that voids a summary of it
        self._cut_ids: set[int] = set()  # of the cuts met so far, which saves reading them again
        self._transcript: tuple[Cut | None, str] = (None, "")  # the latest that was made, since it may be long
        self.reload()

    def reload(self) -> None:
        self.branch, self.gate, self.view = self._project()
        self.revision += 1

    def view_after(self, entry: Entry) -> View:
        """Return the view as it would be with one more entry, which has the next id."""
        if self._needs_a_new_view(entry):
            return self._project(entry).view
        return self.view.after(*self.gate.passing([entry]))

    def dropped_again_by_undo(self, edit_id: int | None) -> list[Message]:
        """Return the messages that would be dropped again if this edit, or else the latest, were taken back."""
        edit = next(self.edits_in_force(), None) if edit_id is None else self.log.entry(edit_id)
        if not isinstance(edit, Restore):
            return []
        then = Branch([*self.log.backwards(*BRANCH_KINDS), Undo(edit=edit.id)])
        return [each for each in edit.messages if each.id in then.dropped and each.id not in self.branch.dropped]

    def uncompacted(self) -> View:
        """Return the view as it would be had the oldest messages never been compacted."""
        entries = self._for_model(self.log.forwards())
        return View(entry for entry in entries if not takes_the_oldest(entry) or _is_brief(entry))

    def shown(self, before: int | None, limit: int) -> list[Entry]:
        """Return the latest messages and cuts before an id, oldest first."""
        return self._latest((User, Assistant, Result, Aside, *CUTS), before, limit)

    def recalls(self, first: int, before: int | None) -> list[Insert]:
        """Return what automatic recall brought from one id up to another, oldest first."""
        inserts = takewhile(lambda each: each.id >= first, self.log.backwards(Insert, before=before, page=20))
        return [each for each in inserts if isinstance(each, Insert) and self.is_first_recall(each)][::-1]

    def is_first_recall(self, insert: Insert) -> bool:
        """Return whether an insert is the first with its message's passages. A cut in the turn leads to another."""
        if not (insert.hits and self.branch.holds(insert)):
            return False
        earlier = self.log.backwards(Insert, before=insert.id, page=5)
        in_the_turn = filter(self.branch.holds, takewhile(lambda each: each.id > insert.brought_by, earlier))
        return not any(isinstance(each, Insert) and each.hits for each in in_the_turn)

    def is_still_recalled(self, first: Insert) -> bool:
        """Return whether the model has what was recalled for a message, in its first insert or in a later one."""
        later = (each for each in self.view.inserts.values() if each.id >= first.id)
        return any(each.hits and each.brought_by == first.brought_by for each in later)

    def all_cuts(self) -> Iterator[Cut | DropInserts]:
        """Yield every cut, the latest first, including those that were undone."""
        entries = filter(self.branch.holds, self.log.backwards(*CUTS, DropInserts, page=50))
        return (each for each in entries if isinstance(each, Cut | DropInserts))

    def cuts(self, limit: int) -> list[Cut]:
        return [each for each in self._latest(CUTS, None, limit) if isinstance(each, Cut)]

    def edits_in_force(self) -> Iterator[Edit]:
        """Yield the stack of edits from its top. What a hand-off brought along is not on it."""
        for entry in filter(self.branch.in_force, self.log.backwards(*EDITS, page=20)):
            if _is_brief(entry):
                return
            if can_be_undone(entry):
                yield entry

    def status(self, entry_id: int) -> Status:
        if entry_id in self.branch.undone:
            return "undone"
        if unit := self.view.unit_of(entry_id):
            return unit.status(entry_id)
        if entry_id in self.branch.dropped:
            return "dropped"
        may_be_hidden = (self.view.compaction or self.view.summaries_in_place) and entry_id not in self._cut_ids
        return "compacted" if may_be_hidden and isinstance(self.log.entry(entry_id), Message) else "live"

    def status_word(self, entry_id: int) -> str:
        """Return the user's word for an entry's status. Of the hidden messages, only some have a summary."""
        status = self.status(entry_id)
        if status != "compacted" or self._has_summary(entry_id):
            return status_word(status)
        latest = self.view.compaction
        offloaded = latest and latest.strategy == "offload" and entry_id >= latest.first
        return status_word("offloaded" if offloaded else "cleared")

    def _has_summary(self, entry_id: int) -> bool:
        if any(record.first <= entry_id <= record.last for record in self.view.summary.records):
            return True
        return any(entry_id in cut.entries for cut in self.view.summaries_in_place)

    def whole_units(self, spans: Iterable[range]) -> list[Message]:
        """Return the messages in these spans, oldest first. A call and its results always go together."""
        found: dict[int, Message] = {}
        for span in spans:
            page = min(len(span) + 10, 500)
            within = (each for each in self.log.forwards(span.start, span.stop, page) if isinstance(each, Message))
            if (first := next(within, None)) is None:
                continue
            for entry in self.log.forwards(first.reply if isinstance(first, Result) else first.id, page=page):
                if entry.id >= span.stop and isinstance(entry, User | Assistant):
                    break
                if isinstance(entry, Message) and self.branch.holds(entry):
                    found[entry.id] = entry
        return [found[key] for key in sorted(found)]

    def units_between(self, first: int, last: int) -> list[Unit]:
        """Return the units that are not dropped, in view or not. What was offloaded on arrival has its stub."""
        entries = (each for each in self.log.forwards(first, last + 1) if isinstance(each, Message | Started | Shrink))
        return [self.view.unit_of(unit.id) or unit for unit in View(self._for_model(entries)).units.values()]

    def entry(self, entry_id: int) -> Entry | None:
        return self.log.entry(entry_id)

    def find(self, name: str) -> Message | Cut:
        """Return the entry behind a handle."""
        entry_id = parse_handle(name)
        if entry_id is None or not isinstance(entry := self.log.entry(entry_id), Message | Cut):
            raise ChatError("usage", f'Nothing is stored as "{one_line(name, 40)}". A handle looks like e12.')
        return entry

    def containing(self, text: str) -> list[int]:
        """Return the ids of the messages that hold a text, in any letter case, oldest first."""
        wanted = text.casefold()
        said = filter(self.branch.holds, self.log.forwards())
        return [each.id for each in said if isinstance(each, Message) and wanted in full_text(each).casefold()]

    def read_stored(self, name: str) -> str:
        """Return what is behind a handle or a range, for the user, who may also read what is dropped."""
        session, rest = split_handle(name)
        if session:
            return Archive(self._catalog.database, "all", for_model=False).read(session, rest).text
        if helper := self._catalog.sub_agent(name):
            from ctxchat.formats.markdown import transcript

            return transcript(f"Sub-agent: {helper.title}", Log(self._catalog.database, helper.key).forwards())
        if span := parse_range(name):
            return transcript_of_range(span, self.log, self.branch).markdown
        entry = self.find(name)
        return full_text(entry) if isinstance(entry, Message) else self._transcribed(entry)

    def read_for_model(self, name: str) -> Quoted:
        """Return the same for a model, without what the user has dropped or taken back."""
        if self._catalog.sub_agent(name):
            return Quoted(self.read_stored(name))
        if span := parse_range(name):
            return self._quoted(transcript_of_range(span, self.log, self.branch))
        image = parse_image_handle(name)
        entry = self.find(handle(image[0]) if image else name)
        if not self.branch.for_model(entry.id):
            raise ChatError("usage", f"The user has taken {handle(entry.id)} out of the conversation.")
        if image:
            return self._quoted_image(entry, image[1])
        if isinstance(entry, Message):
            return self._quoted(Transcript("", [entry]))
        return self._quoted(transcript_of_cut(entry, self.log, self.branch))

    def transcript_path(self, cut_id: int) -> Path:
        """Return the file of a cut's transcript, which is written again if it was deleted."""
        path = self._catalog.folder(self.record) / f"{handle(cut_id)}.md"
        if not path.is_file():
            write_private(path, self.read_stored(handle(cut_id)))
        return path

    def conversation(self) -> Conversation:
        return self.log.conversation(self.record.title)

    def _needs_a_new_view(self, entry: Entry) -> bool:
        """Return whether the entry changes which earlier entries count, or reaches back past what the view holds."""
        if isinstance(entry, Compaction):
            current = self.view.compaction
            if any(each.entry not in self.view.units for each in entry.kept):
                return True
            return entry.in_place or (current is not None and entry.boundary < current.boundary)
        return isinstance(entry, (*BRANCH_KINDS, Rewrite))

    def _project(self, *coming: Entry) -> _Projection:
        """Build the view from the log, followed by entries that are not in it yet."""
        standing = list(self.log.backwards(*_STANDING))[::-1]
        branch = Branch([*standing, *coming])
        gate = open_gate(self._catalog.database, branch, [each.session for each in standing if isinstance(each, Link)])

        compactions = filter(branch.in_force, chain(coming, self.log.backwards(Compaction, page=2)))
        latest = next((each for each in compactions if isinstance(each, Compaction) and not each.in_place), None)
        start = latest.boundary if latest else 0

        earlier = [entry for entry in standing if entry.id < start]
        earlier += islice(filter(branch.in_force, self.log.backwards(Notes, before=start, page=1)), 1)
        if latest and latest.kept_input and (kept := self.log.entry(latest.kept_input)):
            shrinks = self.log.backwards(Shrink, before=start, page=20)
            earlier += [kept, *takewhile(lambda shrink: shrink.id > kept.id, shrinks)]
        if latest:
            earlier += self._kept_by(latest)
        earlier = sorted({entry.id: entry for entry in earlier}.values(), key=lambda entry: entry.id)

        # An older compaction may lie past the latest one's boundary, and must not take anything out again.
        later = chain(self.log.forwards(start), coming)
        later_in_force = (each for each in later if not takes_the_oldest(each) or (latest and each.id == latest.id))
        return _Projection(branch, gate, View(gate.passing(filter(branch.in_force, chain(earlier, later_in_force)))))

    def _kept_by(self, cut: Compaction) -> Iterator[Entry]:
        """Yield the entries before a compaction's boundary that make up the units which it left in view."""
        for kept in cut.kept:
            entries = self.log.forwards(kept.entry, kept.last + 1)
            yield from (each for each in entries if isinstance(each, Message | Started))
            yield from filter(None, (self.log.entry(shrink) for shrink in kept.shrunk_by if shrink < cut.boundary))

    def _for_model(self, entries: Iterable[Entry]) -> Iterator[Entry]:
        return self.gate.passing(filter(self.branch.in_force, entries))

    def _quoted(self, transcript: Transcript) -> Quoted:
        """Pass it through the gate. A transcript without a title is of one message, which is given as it is."""
        messages = list(filter(None, map(self.gate.message, transcript.messages)))
        sources = sources_of((message.id for message in messages), self.branch.dropped)
        sources += tuple(origin for each in messages if isinstance(each, Result) for origin in each.sources)
        if transcript.title:
            return Quoted(Transcript(transcript.title, messages).markdown, sources)
        return Quoted("".join(map(full_text, messages)), sources)

    def _quoted_image(self, entry: Message | Cut, index: int) -> Quoted:
        message = self.gate.message(entry) if isinstance(entry, Message) else None
        if not isinstance(message, User | Result) or index >= len(message.images):
            raise ChatError("usage", f"{handle(entry.id)} has no image {index + 1}.")
        sources = self._quoted(Transcript("", [message])).sources
        return Quoted(f"Image {index + 1} of {handle(entry.id)}.", sources, (message.images[index],))

    def _latest(self, kinds: tuple[type, ...], before: int | None, limit: int) -> list[Entry]:
        found = list(islice(filter(self.branch.holds, self.log.backwards(*kinds, before=before, page=limit)), limit))
        self._cut_ids.update(each.id for each in found if isinstance(each, Cut))
        return found[::-1]

    def _transcribed(self, cut: Cut) -> str:
        cut = replace(cut, time=0)
        if self._transcript[0] != cut:
            self._transcript = cut, transcript_of_cut(cut, self.log, self.branch).markdown
        return self._transcript[1]


def _is_brief(entry: Entry) -> bool:
    return isinstance(entry, Compaction) and entry.is_brief
