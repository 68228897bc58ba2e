"""The view: what the model sees now.

A view is a projection of a log. It is given the entries that are in force, oldest first, and each one changes it a
little: a message joins it, a shrink puts a stub in a message's place, a compaction takes the older messages out. It
does no I/O, and is cheap to copy, so a cut can be tried out with `after` before it is made.
"""

import math
from collections.abc import Collection, Iterable, Iterator, Mapping
from copy import copy
from dataclasses import dataclass, field, replace
from typing import assert_never

from msgspec import structs

from ctxchat.context.notes import note
from ctxchat.core.copies import Ledger, Said, Summary
from ctxchat.core.entry import (
    Action,
    Aside,
    Assistant,
    Compaction,
    Cut,
    Drop,
    DropInserts,
    DropReasoning,
    Entry,
    FileChange,
    Insert,
    JobStarted,
    Kept,
    Link,
    Message,
    Notes,
    Pin,
    Restore,
    Result,
    Revert,
    Rewind,
    Rewrite,
    Shrink,
    Spend,
    Started,
    Status,
    Stub,
    SurroundingsChange,
    System,
    Undo,
    Unpin,
    User,
)
from ctxchat.core.surroundings import Surroundings

MOST_PATHS = 60  # in one list of files

_REVERTED = "the user has reverted your recent changes to these files. Read one again before you change it."
_REVERT_UNDONE = "the user has taken back a revert, so these files are again as they were before it."
_STATUS: dict[Action, Status] = {"clear": "cleared", "offload": "offloaded", "shorten": "shortened"}


def whole_text(message: Message) -> str:
    return message.whole if isinstance(message, User) else message.text


@dataclass(frozen=True, slots=True, eq=False)
class Unit:
    """A user message, or a reply with the results of its calls. No cut falls inside one.

    A cut can also leave a *stand-in* among the units: the summary of a stretch, or a line saying that a dropped call
    ran. Its head is no message of the log, and only holds that text.
    """

    head: User | Assistant
    results: tuple[Result, ...] = ()
    started: frozenset[int] = frozenset()  # the numbers of the calls that began to run
    stubs: Mapping[tuple[int, int | None], tuple[Stub, Action]] = field(default_factory=dict)
    left_by: Compaction | Drop | None = None  # the cut whose stand-in this is
    shrunk_by: tuple[int, ...] = ()  # the ids of the cuts that put stubs in it
    image_stubs: Mapping[tuple[int, int], Stub] = field(default_factory=dict)  # by the message's id and the index

    @property
    def id(self) -> int:
        return self.head.id

    @property
    def messages(self) -> tuple[Message, ...]:
        return (self.head, *self.results)

    @property
    def entries(self) -> tuple[int, ...]:
        """Return the ids of the messages of the log that it stands for."""
        if isinstance(self.left_by, Compaction):
            return self.left_by.entries
        return tuple(message.id for message in self.messages)

    def stub(self, message: Message, call: int | None = None) -> Stub | None:
        found = self.stubs.get((message.id, call))
        return found[0] if found else None

    def text(self, message: Message) -> str:
        """Return the message as the model sees it."""
        stub = self.stub(message)
        return stub.text if stub else whole_text(message)

    def status(self, message_id: int) -> Status:
        actions = [action for (entry, _), (_, action) in self.stubs.items() if entry == message_id]
        if actions:
            return _STATUS[actions[-1]]
        return "image_cleared" if any(entry == message_id for entry, _ in self.image_stubs) else "live"


class View:
    """An undo, a rewind or a drop changes which entries are in force, and so needs a new view."""

    def __init__(self, entries: Iterable[Entry] = ()) -> None:
        self.system: str | None = None
        self.dated = 0.0  # when the system prompt was set, which is the date that it gives
        self.surroundings: Surroundings | None = None  # those at the start of the request
        self.updates: dict[int, Surroundings] = {}  # later ones, by the id of the insert that tells of them
        self.last_told: Surroundings | None = None  # the latest of either, even if a cut has taken its insert
        self.anew = True  # the start of the request has changed since the latest reply
        self.pins: dict[str, Pin] = {}  # by their text
        self.unpinned: dict[str, int] = {}  # for each text that the user took out, the id of that entry
        self.held: frozenset[int] = frozenset()  # the messages that are pinned in their places
        self.let_go: frozenset[int] = frozenset()  # those that the user took out of the working set
        self.kept: Mapping[int, Kept] = {}  # the units that the latest compaction left because they were in use
        self.compaction: Compaction | None = None  # the latest one that took the oldest messages
        self.summary = Summary()
        self.words: tuple[Said, ...] = ()
        self.ledger = Ledger()
        self.notes = ""
        self.reverted: tuple[str, ...] = ()  # the files that the user has put back, and the model has not changed since
        self.linked: tuple[str, ...] = ()  # the sessions that this one goes on from
        self.units: dict[int, Unit] = {}
        self.inserts: dict[int, Insert] = {}
        self.without_recall: frozenset[int] = frozenset()  # the messages whose recalled passages the user dropped
        self.restored_at: dict[int, int] = {}  # for each message that the user restored, the id of that entry
        self.cuts_paused = False  # the user has taken a cut back, so automatic cuts wait until the window is full
        self.last_cut = 0  # the id of the latest entry that changed what had been sent
        self.reasoning_from = 0  # the reasoning of earlier replies is sent only while its request is unchanged
        self.refused_before = 0  # the reasoning of replies before this id is never sent
        self.version = 0  # rises with every entry
        self._users_notes: str | None = None  # until they are in the ledger
        self._reply_of_result: dict[int, int] = {}
        for entry in entries:
            self.apply(entry)

    def apply(self, entry: Entry) -> None:
        self.version += 1
        match entry:
            case User():
                self.units[entry.id] = Unit(entry)
            case Assistant():
                self.units[entry.id] = Unit(entry)
                self.anew = False
            case Started():
                if unit := self.units.get(entry.reply):
                    self.units[unit.id] = replace(unit, started=unit.started | {entry.index})
            case Result():
                if unit := self.units.get(entry.reply):
                    self.units[unit.id] = replace(unit, results=(*unit.results, entry))
                    self._reply_of_result[entry.id] = unit.id
            case Shrink():
                self._shrink(entry)
            case Compaction():
                self._compact(entry)
            case Drop():
                self._drop(entry)
            case Restore():
                self._restore(entry)
            case Rewrite():
                self._rewrite(entry)
            case Undo():
                self._undo(entry)
            case Pin() if entry.entry:
                self.held |= {entry.entry}
                self.let_go -= {entry.entry}
            case Unpin() if entry.entry:
                self.held -= {entry.entry}
                self.let_go |= {entry.entry}
            case Pin():
                self._pin(entry)
            case Unpin():
                self._stop_keeping(entry.text, entry)
            case Notes():
                self._take_notes(entry)
            case System():
                self.system = entry.text
                self.dated = entry.time
                self.surroundings = entry.surroundings or self.surroundings
                self.last_told = entry.surroundings or self.last_told
                self._begin_anew(entry)
            case SurroundingsChange():
                self._change_surroundings(entry)
            case FileChange():
                if not entry.reverting:
                    self.reverted = tuple(path for path in self.reverted if path != entry.path)
            case Revert():
                self._revert(entry)
            case Link():
                self.linked += (entry.session,)
            case Insert():
                self.inserts[entry.id] = entry
            case DropInserts() if entry.chosen:
                self.inserts = {key: insert for key, insert in self.inserts.items() if key not in entry.chosen}
                self.without_recall = self.without_recall.union(entry.brought_by)
                self.last_cut = entry.id
            case DropInserts():
                self._drop_inserts(entry, changed_from=0)
            case DropReasoning():
                self.refused_before = entry.id
            case Aside() | Spend() | Rewind() | JobStarted():
                pass  # the model is not told of these
            case _:
                assert_never(entry)

    def after(self, *entries: Entry) -> "View":
        """Return what the view would be after these entries. This one stays as it is."""
        other = copy(self)
        other.pins = dict(self.pins)
        other.unpinned = dict(self.unpinned)
        other.units = dict(self.units)
        other.inserts = dict(self.inserts)
        other._reply_of_result = dict(self._reply_of_result)
        for entry in entries:
            other.apply(entry)
        return other

    def only(self, units: Iterable[Unit]) -> "View":
        """Return a view of just these units, with the inserts that were sent up to the last one's end."""
        other = self.after()
        other.units = {unit.id: unit for unit in units}
        first = min(other.units, default=0)
        end = next((key for key in self.units if key > first and key not in other.units), math.inf)
        other.inserts = {key: insert for key, insert in self.inserts.items() if first < key < end}
        return other

    def before(self, entry_id: int) -> "View":
        """Return the view without the messages and inserts from this one on."""
        other = self.after()
        other.units = {key: unit for key, unit in self.units.items() if key < entry_id}
        other.inserts = {key: insert for key, insert in self.inserts.items() if key < entry_id}
        return other

    def shows(self, text: str, before: int) -> bool:
        """Return whether an earlier message with this very text is in view, whole."""
        same = (unit for unit in self.units.values() if unit.id < before and unit.head.text.strip() == text)
        return any(not unit.stub(unit.head) for unit in same)

    @property
    def inserted(self) -> set[str]:
        """Return the keys of the inserts in view."""
        return {key for insert in self.inserts.values() for key in insert.keys}

    @property
    def first_passing_insert(self) -> float:
        """Return the id of the first insert that any cut takes with it, or infinity if there is none."""
        passing = (key for key, insert in self.inserts.items() if insert.topic in ("recall", "notice"))
        return next(passing, math.inf)

    def unit_of(self, message_id: int) -> Unit | None:
        """Return the unit that holds this message of the log, if it is in view."""
        unit = self.units.get(self._reply_of_result.get(message_id, message_id))
        return None if unit and unit.left_by else unit

    @property
    def summaries_in_place(self) -> list[Compaction]:
        """Return the compactions of chosen stretches whose summaries stand among the units."""
        return [unit.left_by for unit in self.units.values() if isinstance(unit.left_by, Compaction)]

    @property
    def summaries(self) -> list[tuple[Compaction, Summary]]:
        """Return each compaction whose summary is in view, with that summary as it now reads."""
        in_place = [(cut, cut.summary) for cut in self.summaries_in_place]
        return [(self.compaction, self.summary), *in_place] if self.compaction else in_place

    def messages(self) -> Iterator[tuple[Unit, Message]]:
        """Yield the messages of the log that are in view, each with its unit."""
        return ((unit, message) for unit in self.units.values() if not unit.left_by for message in unit.messages)

    @property
    def count(self) -> int:
        """Return the number of messages in view."""
        return len(self.units) + len(self._reply_of_result)

    @property
    def has_a_past(self) -> bool:
        """Return whether anything came before the latest message."""
        return self.compaction is not None or len(self.units) > 1

    @property
    def last(self) -> Unit | None:
        return next(reversed(self.units.values()), None)

    @property
    def last_input(self) -> User | None:
        return next((unit.head for unit in reversed(self.units.values()) if isinstance(unit.head, User)), None)

    @property
    def open_input(self) -> User | None:
        """Return the user message that has no final answer yet."""
        last = self.last
        if last and isinstance(last.head, Assistant) and not last.head.calls and last.head.finish == "done":
            return None
        latest = self.last_input
        return None if latest and latest.id in self.kept else latest

    @property
    def unseen(self) -> Unit | None:
        """Return the latest reply, if the model has yet to see the results of its calls."""
        latest = next((unit for unit in reversed(self.units.values()) if isinstance(unit.head, Assistant)), None)
        return latest if latest and latest.results and latest.id not in self.kept else None

    def _change_surroundings(self, change: SurroundingsChange) -> None:
        self.last_told = change.surroundings
        if change.update:
            self.updates = self.updates | {change.id: change.surroundings}
            self._announce(change, change.update, "The folder, its instruction files or the skills have changed.")
            return
        self.inserts = {key: insert for key, insert in self.inserts.items() if key not in self.updates}
        self.updates = {}
        self.surroundings = change.surroundings
        self.last_cut = change.id

    def _shrink(self, cut: Shrink) -> None:
        for stub in cut.stubs:
            if (unit := self.unit_of(stub.entry)) is None:
                continue
            unit = replace(unit, shrunk_by=tuple(dict.fromkeys([*unit.shrunk_by, cut.id])))
            if stub.image is not None:
                self.units[unit.id] = replace(unit, image_stubs={**unit.image_stubs, (stub.entry, stub.image): stub})
            else:
                stubs = {**unit.stubs, (stub.entry, stub.call): (stub, cut.action)}
                self.units[unit.id] = replace(unit, stubs=stubs)
        # What is shrunk as it arrives has never been sent, so nothing that was sent changes.
        if (last := self.last) and any(stub.entry < last.id for stub in cut.stubs):
            self._past_changed(cut)
            self._drop_inserts(cut, changed_from=min(stub.entry for stub in cut.stubs))

    def _compact(self, cut: Compaction) -> None:
        if cut.in_place:
            self._take_out(set(cut.entries))
            self._place_summary(cut)
            self._chosen_messages_changed(cut, cut.entries)
            return
        self.kept = {each.entry: each for each in cut.kept}
        self._keep_units(
            {key for key in self.units if key >= cut.boundary or key == cut.kept_input or key in self.kept}
        )
        self.compaction = cut
        self.summary = cut.summary
        self.words = cut.words
        self.ledger = cut.ledger
        self.reverted = cut.ledger.files_reverted
        self._users_notes = None  # its ledger has them
        self._past_changed(cut)
        self._begin_anew(cut)

    def _drop(self, cut: Drop) -> None:
        self._take_out(set(cut.entries))
        hidden_before = self.compaction.boundary if self.compaction else 0
        for call in cut.ran:
            if call.entry >= hidden_before or call.entry in self.kept:
                why = "The server refused its content" if cut.automatic else "The user has taken it out of view"
                text = f"A call of {call.label} ran here. {why}. Do not run it again."
                # It is no final answer, so the turn that it belongs to stays open.
                self.units[call.entry] = Unit(Assistant(id=call.entry, text=text, finish="interrupted"), left_by=cut)
        self._chosen_messages_changed(cut, cut.entries)

    def _restore(self, cut: Restore) -> None:
        self._take_out({message.id for message in cut.messages})
        for message in cut.messages:
            self.apply(message)
            if isinstance(message, Assistant):  # a call without a result may have run
                self.units[message.id] = Unit(message, started=frozenset(range(len(message.calls))))
        for message_id in cut.entries:
            if (unit := self.unit_of(message_id)) and (unit.stubs or unit.image_stubs):
                others = {place: stub for place, stub in unit.stubs.items() if place[0] != message_id}
                images = {place: stub for place, stub in unit.image_stubs.items() if place[0] != message_id}
                self.units[unit.id] = replace(unit, stubs=others, image_stubs=images)
        self.restored_at = self.restored_at | dict.fromkeys(cut.entries, cut.id)
        was_paused = self.cuts_paused
        self._chosen_messages_changed(cut, cut.entries)
        self.cuts_paused = was_paused or cut.pauses_cuts

    def _rewrite(self, rewrite: Rewrite) -> None:
        if self.compaction and self.compaction.id == rewrite.cut:
            self.summary = rewrite.summary
            self._begin_anew(rewrite)
        for cut in self.summaries_in_place:
            if cut.id == rewrite.cut:
                self._place_summary(structs.replace(cut, summary=rewrite.summary))
                self._chosen_messages_changed(rewrite, cut.entries)

    def _undo(self, undo: Undo) -> None:
        self.cuts_paused = undo.pauses_cuts
        if undo.keeps_inserts:
            self.last_cut = undo.id
        else:
            self._begin_anew(undo)

    def _take_out(self, ids: Collection[int]) -> None:
        """Remove these messages, also from the stretches that a summary stands for."""
        summaries = self.summaries_in_place
        summary_keys = {cut.entries[0] for cut in summaries}
        self._keep_units({key for key in self.units if key not in ids and key not in summary_keys})
        for cut in summaries:
            entries = tuple(each for each in cut.entries if each not in ids)
            words = tuple(said for said in cut.words if said.entry not in ids)
            if entries:
                self._place_summary(structs.replace(cut, entries=entries, words=words))

    def _keep_units(self, keys: Collection[int]) -> None:
        self.units = {key: unit for key, unit in self.units.items() if key in keys}
        self._reply_of_result = {result: reply for result, reply in self._reply_of_result.items() if reply in keys}

    def _place_summary(self, cut: Compaction) -> None:
        end = max((record.end for record in cut.summary.records), default=0)
        head = Assistant(id=cut.entries[0], time=end, text=cut.summary.text)
        self.units[head.id] = Unit(head, left_by=cut)

    def _chosen_messages_changed(self, cut: Cut, ids: Iterable[int]) -> None:
        self.units = dict(sorted(self.units.items()))
        self._past_changed(cut)
        self._drop_inserts(cut, changed_from=min(ids, default=0))

    def _pin(self, pin: Pin) -> None:
        if pin.replaces:
            self._reword(pin)
            return
        self.pins[pin.text] = pin
        if not self.shows(pin.text, before=pin.id):
            self._announce(pin, note("the user has pinned this, to hold from here on.", pin.text), pin.text)

    def _reword(self, pin: Pin) -> None:
        """The new wording of a pin takes its place among the others, so that their numbers stay."""
        in_order = [pin if each.text == pin.replaces else each for each in self.pins.values()]
        self.pins = {each.text: each for each in [*in_order, pin]}
        self._stop_keeping(pin.replaces, pin)

    def _stop_keeping(self, text: str, cause: Pin | Unpin) -> None:
        self.pins.pop(text, None)
        self.unpinned[text] = cause.id
        self.words = tuple(said for said in self.words if text not in (said.text, said.excerpt))
        self._begin_anew(cause)

    def _take_notes(self, notes: Notes) -> None:
        self.notes = notes.text
        if notes.by_user:
            self._users_notes = notes.text
            text = notes.text or "(nothing)"
            self._announce(notes, note("the user has rewritten your notes. They now read:", text), f"Notes: {text}")

    def _revert(self, revert: Revert) -> None:
        others = tuple(path for path in self.reverted if path not in revert.paths)
        self.reverted = others if revert.again else (*others, *revert.paths)
        what_happened = _REVERT_UNDONE if revert.again else _REVERTED
        paths = "\n".join(revert.paths[:MOST_PATHS])
        self._announce(revert, note(what_happened, paths), f"Files that /revert changed:\n{paths}")

    def _announce(self, entry: Entry, text: str, content: str) -> None:
        """Tell the model at the end of the request, since a change to the ledger would break the provider's cache."""
        self.inserts[entry.id] = Insert(id=entry.id, topic="pin", text=text, content=content)

    def _begin_anew(self, cause: Entry) -> None:
        """The request changes near its start anyway, so what was announced moves to the ledger, and all inserts go."""
        if self._users_notes is not None:
            self.ledger = structs.replace(self.ledger, notes=self._users_notes)
            self._users_notes = None
        self.ledger = structs.replace(self.ledger, files_reverted=self.reverted[-MOST_PATHS:])
        self.inserts = {}
        self.updates = {}
        self.last_cut = cause.id
        self.anew = True

    def _drop_inserts(self, cause: Entry, changed_from: int) -> None:
        """Pins stay. So do memories that lie ahead of every change, since they would only be inserted again."""
        first_change = min(changed_from, self.first_passing_insert)
        self.inserts = {key: each for key, each in self.inserts.items() if key < first_change or each.topic == "pin"}
        self.last_cut = cause.id

    def _past_changed(self, cut: Cut) -> None:
        """The provider's cache is lost anyway, so this is the moment to let go of finished turns' reasoning."""
        last = self.last
        if answering := self.open_input:
            self.reasoning_from = answering.id
        elif last and isinstance(last.head, Assistant) and last.head.calls:
            self.reasoning_from = 0  # a tool loop is under way, whose input is out of view
        else:
            self.reasoning_from = cut.id
        self.cuts_paused = False
