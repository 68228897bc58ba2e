"""The one gate that keeps what the user dropped away from every model.

A dropped message lives on in copies: a summary, a pin, a recalled passage, the name of a file that it read. Any undo,
retry or fork may bring an old copy back into force. So nothing is erased at the drop. Instead every entry passes this
gate on its way from the log to a model, and the gate withholds what rests on a message that is dropped now.

It knows a copy in one of two ways. Most name their sources. But a model that writes notes, a summary or a brief sees
the whole request, and may repeat any of it. `/drop` looks for such lines once, and lists their checksums as its
*echoes*. A model's signed reasoning can be neither read in full nor changed, so all of it is withheld from the answers
that were written while a dropped message could be seen. A provider may refuse a call without its reasoning, so `/drop`
names such a reply instead.
"""

import zlib
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from typing import assert_never

from msgspec import Struct
from msgspec.structs import replace

from ctxchat.core.copies import FileUse, Ledger, Origin, Sources, Stretch, Summary
from ctxchat.core.entry import (
    Aside,
    Assistant,
    Compaction,
    Drop,
    DropInserts,
    DropReasoning,
    Entry,
    FileChange,
    Insert,
    JobStarted,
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
    SurroundingsChange,
    System,
    Undo,
    Unpin,
    User,
)

WITHHELD_RECORD = "(Withheld, since the user dropped one of these messages. The others can still be read.)"
WITHHELD_RESULT = "(Withheld, since it quoted a message that the user has dropped.)"


class Dropped(Struct, frozen=True):
    """Says what the user has dropped in one session. It holds no text, so it may outlive that session."""

    entries: frozenset[int] = frozenset()
    echoes: frozenset[int] = frozenset()
    latest: int = 0  # the id of the latest drop


def echo_of(line: str) -> int:
    """Return the checksum by which a drop names a line that repeats it."""
    return zlib.crc32(line.strip().encode("utf-8", "replace"))


class Gate:
    def __init__(self, here: Dropped, elsewhere: Callable[[str], Dropped], linked: Iterable[str] = ()) -> None:
        """`elsewhere` tells what another session has dropped. `linked` are the sessions that this one goes on from."""
        self._dropped = here.entries
        self._echoes = here.echoes.union(*(elsewhere(session).echoes for session in linked))
        self._dropped_in = cache(lambda session: sorted(elsewhere(session).entries if session else here.entries))
        self._written_in_sight_of_it = range(min(here.entries, default=here.latest), here.latest)
        self._withheld_results: set[int] = set()

    def blocks(self, sources: Sources) -> bool:
        """Return whether any of these entries is dropped."""
        return any(self._dropped_within(origin) for origin in sources)

    def passing(self, entries: Iterable[Entry]) -> Iterator[Entry]:
        """Yield what may be given to a model of these entries, which come oldest first."""
        return filter(None, map(self.admit, entries))

    def admit(self, entry: Entry) -> Entry | None:
        """Return the entry without the parts that rest on a dropped message, or None if all of it does."""
        match entry:
            case User() | Assistant() | Result():
                return self.message(entry)
            case Pin() | Insert():
                return None if self.blocks(entry.sources) else entry
            case Notes():
                return replace(entry, text=self._without_echoes(entry.text))
            case Compaction():
                return self._compaction(entry)
            case Rewrite():
                return replace(entry, summary=self._summary(entry.summary, entry.without))
            case Shrink():
                stubs = (stub for stub in entry.stubs if stub.entry not in self._withheld_results)
                return replace(entry, stubs=tuple(stubs))
            case Restore():
                return replace(entry, messages=tuple(filter(None, map(self.message, entry.messages))))
            case Drop():
                return replace(entry, ran=tuple(call for call in entry.ran if call.entry in self._dropped))
            case Started() | JobStarted() | FileChange() | Revert() | Spend() | Aside() | Link():
                return entry  # a model is given no text of a message through these
            case System() | SurroundingsChange() | Unpin() | Undo() | Rewind() | DropInserts() | DropReasoning():
                return entry  # nor through these
            case _:
                assert_never(entry)

    def message(self, message: Message) -> Message | None:
        if message.id in self._dropped:
            return None
        if isinstance(message, Result) and self.blocks(message.sources):
            self._withheld_results.add(message.id)  # the preview in its stub is a copy too
            return replace(message, text=WITHHELD_RESULT, images=(), sources=())
        could_see_it = message.id in self._written_in_sight_of_it
        if could_see_it and isinstance(message, Assistant) and message.signed and not message.calls:
            return replace(message, reasoning="", signed=None)
        return message

    def _dropped_within(self, origin: Origin) -> Sequence[int]:
        dropped = self._dropped_in(origin.session)
        return dropped[bisect_left(dropped, origin.first) : bisect_left(dropped, origin.last + 1)]

    def _compaction(self, cut: Compaction) -> Compaction:
        words = (said for said in cut.words if not self.blocks((Origin(said.entry, said.entry, said.session),)))
        return replace(
            cut,
            summary=self._summary(cut.summary, cut.without),
            outline=tuple(self._stretch(line, cut.without, instead="") for line in cut.outline),
            words=tuple(words),
            ledger=self._ledger(cut.ledger),
        )

    def _summary(self, summary: Summary, without: Sequence[int]) -> Summary:
        records = tuple(self._stretch(record, without, instead=WITHHELD_RECORD) for record in summary.records)
        block = summary.block if records == summary.records else None
        if records and self._rests_on_a_drop(summary.records[-1], without):
            return Summary(records)  # the goal and the hook's addition were written with the latest record
        return Summary(records, self._without_echoes(summary.goal), self._without_echoes(summary.added), block)

    def _stretch(self, stretch: Stretch, without: Sequence[int], instead: str) -> Stretch:
        if self._rests_on_a_drop(stretch, without):
            return replace(stretch, text=instead, topic="", withheld=True)
        text = self._without_echoes(stretch.text)
        topic = self._without_echoes(stretch.topic)
        if text == stretch.text:
            return replace(stretch, topic=topic)
        return replace(stretch, text=text or instead, topic=topic, withheld=True)

    def _rests_on_a_drop(self, stretch: Stretch, without: Sequence[int]) -> bool:
        """Return whether a message that the stretch was written from has been dropped since."""
        within = self._dropped_within(Origin(stretch.first, stretch.last))
        dropped = [*self._dropped.intersection(stretch.earlier), *within]
        return bool(dropped) and not set(without).issuperset(dropped)

    def _ledger(self, ledger: Ledger) -> Ledger:
        return replace(
            ledger,
            files_read=self._files(ledger.files_read),
            files_changed=self._files(ledger.files_changed),
            notes=self._without_echoes(ledger.notes),
        )

    def _files(self, files: Sequence[FileUse]) -> tuple[FileUse, ...]:
        return tuple(file for file in files if not self.blocks(file.sources))

    def _without_echoes(self, text: str) -> str:
        if not self._echoes:
            return text
        return "\n".join(line for line in text.split("\n") if echo_of(line) not in self._echoes)
