"""The projection of a log: what the model sees now."""

from collections.abc import Iterable, Iterator, Mapping
from copy import copy
from dataclasses import dataclass, field, replace

import msgspec

from ctxchat.core.entry import (
    Action,
    Assistant,
    Compaction,
    Entry,
    Ledger,
    Message,
    Notes,
    Pin,
    Restore,
    Result,
    Revision,
    Shrink,
    Started,
    Status,
    Stub,
    System,
    Undo,
    Unpin,
    User,
)
from ctxchat.core.message import Signed

_STATUS: dict[Action, Status] = {"clear": "cleared", "offload": "offloaded", "shorten": "shortened"}


def whole_text(message: Message) -> str:
    return message.whole if isinstance(message, User) else message.text


@dataclass(frozen=True, slots=True, eq=False)
class Unit:
    """A user message, or a reply with the results of its calls. No cut falls inside one."""

    head: User | Assistant
    results: tuple[Result, ...] = ()
    started: frozenset[int] = frozenset()
    stubs: Mapping[tuple[int, int | None], tuple[Stub, Action]] = field(default_factory=dict)

    @property
    def id(self) -> int:
        return self.head.id

    @property
    def messages(self) -> tuple[Message, ...]:
        return (self.head, *self.results)

    def stub(self, message: Message, call: int | None = None) -> Stub | None:
        found = self.stubs.get((message.id, call))
        return found[0] if found else None

    def text(self, message: Message) -> str:
        """The message as the model sees it."""
        stub = self.stub(message)
        return stub.text if stub else whole_text(message)

    def status(self, message_id: int) -> Status:
        actions = [action for (entry, _), (_, action) in self.stubs.items() if entry == message_id]
        return _STATUS[actions[-1]] if actions else "live"


class View:
    """Takes the entries that are in force, in order. An undo or a rewind needs a new view."""

    def __init__(self, entries: Iterable[Entry] = ()) -> None:
        self.system: str | None = None
        self.pins: dict[str, int] = {}  # text: the id of its entry
        self.unpinned: dict[str, int] = {}
        self.compaction: Compaction | None = None
        self.summary = ""
        self.block: Signed | None = None
        self.ledger = Ledger()
        self.notes = ""
        self.units: dict[int, Unit] = {}
        self.held = False
        self.signed_from = 0  # replies before this id go without their signed reasoning
        self.version = 0
        self._replies: dict[int, int] = {}  # a result's id: its unit's
        for entry in entries:
            self.apply(entry)

    def apply(self, entry: Entry) -> None:
        self.version += 1
        match entry:
            case User() | Assistant():
                self.units[entry.id] = Unit(entry)
            case Started() if unit := self.units.get(entry.reply):
                self.units[unit.id] = replace(unit, started=unit.started | {entry.index})
            case Result() if unit := self.units.get(entry.reply):
                self.units[unit.id] = replace(unit, results=(*unit.results, entry))
                self._replies[entry.id] = unit.id
            case Shrink():
                self._shrink(entry)
            case Compaction():
                self._compact(entry)
            case Revision() if self.compaction and entry.cut == self.compaction.id:
                self.summary, self.block = entry.summary, None
            case System():
                self.system = entry.text
            case Pin():
                self.pins[entry.text] = entry.id
            case Unpin():
                self._unpin(entry)
            case Notes():
                self.notes = entry.text
                self.ledger = msgspec.structs.replace(self.ledger, notes=entry.text) if entry.by_user else self.ledger
            case Restore() if unit := self.unit_of(entry.entry):
                others = {key: stub for key, stub in unit.stubs.items() if key[0] != entry.entry}
                self.units[unit.id], self.held = replace(unit, stubs=others), self.held or entry.hold
            case Undo():
                self.held = entry.hold

    def after(self, *entries: Entry) -> "View":
        """What the view would be, for trying out a plan."""
        other = copy(self)
        other.pins, other.unpinned = dict(self.pins), dict(self.unpinned)
        other.units, other._replies = dict(self.units), dict(self._replies)
        for entry in entries:
            other.apply(entry)
        return other

    def unit_of(self, message_id: int) -> Unit | None:
        return self.units.get(self._replies.get(message_id, message_id))

    def messages(self) -> Iterator[tuple[Unit, Message]]:
        return ((unit, message) for unit in self.units.values() for message in unit.messages)

    @property
    def count(self) -> int:
        """Of live messages."""
        return len(self.units) + len(self._replies)

    @property
    def last(self) -> Unit | None:
        return next(reversed(self.units.values()), None)

    @property
    def last_input(self) -> User | None:
        return next((unit.head for unit in reversed(self.units.values()) if isinstance(unit.head, User)), None)

    @property
    def open_input(self) -> User | None:
        """The user message that has no final answer yet."""
        last = self.last
        if last and isinstance(last.head, Assistant) and not last.head.calls and last.head.finish == "done":
            return None
        return self.last_input

    @property
    def unseen(self) -> Unit | None:
        """The latest reply, if the model has yet to see the results of its calls."""
        latest = next((unit for unit in reversed(self.units.values()) if isinstance(unit.head, Assistant)), None)
        return latest if latest and latest.results else None

    def _shrink(self, cut: Shrink) -> None:
        for stub in cut.stubs:
            if unit := self.unit_of(stub.entry):
                self.units[unit.id] = replace(unit, stubs={**unit.stubs, (stub.entry, stub.call): (stub, cut.action)})
        if (last := self.last) and any(stub.entry < last.id for stub in cut.stubs):
            self._past_changed(cut)

    def _compact(self, cut: Compaction) -> None:
        self.units = {key: unit for key, unit in self.units.items() if key >= cut.boundary or key == cut.kept_input}
        self._replies = {result: reply for result, reply in self._replies.items() if reply in self.units}
        self.compaction, self.summary, self.block, self.ledger = cut, cut.summary, cut.block, cut.ledger
        self._past_changed(cut)

    def _past_changed(self, cut: Shrink | Compaction) -> None:
        # The provider's cache is lost anyway, so this is the moment to let go of finished turns' reasoning.
        answering, last = self.open_input, self.last
        in_a_loop = last is not None and isinstance(last.head, Assistant) and bool(last.head.calls)
        self.signed_from = answering.id if answering else 0 if in_a_loop else cut.id
        self.held = False

    def _unpin(self, entry: Unpin) -> None:
        self.pins.pop(entry.text, None)
        self.unpinned[entry.text] = entry.id
        self.ledger = msgspec.structs.replace(
            self.ledger,
            rules=tuple(rule for rule in self.ledger.rules if rule != entry.text),
            opening="" if self.ledger.opening == entry.text else self.ledger.opening,
        )
