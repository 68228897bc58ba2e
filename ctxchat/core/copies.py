"""What ctxchat keeps of messages that have left the view: the summary, the user's words and the names of files.

Each of these is a copy, and names the entries that it came from. That lets the gate (`core/gate.py`) withhold it when
the user drops one of them. These types are part of the stored format.
"""

from collections.abc import Collection, Iterable

from msgspec import Struct

from ctxchat.core.message import Image, Signed
from ctxchat.core.text import day


class Origin(Struct, frozen=True, array_like=True):
    """Names the entries `first` to `last`, both included, from which a text was copied."""

    first: int
    last: int
    session: str = ""  # empty for the session that holds the copy


Sources = tuple[Origin, ...]


def sources_of(ids: Iterable[int], dropped: Collection[int] = (), session: str = "") -> Sources:
    """Return the fewest runs that take in all of `ids` and none of `dropped`."""
    runs: list[Origin] = []
    run_is_open = False
    for entry_id in sorted({*ids, *dropped}):
        if entry_id in dropped:
            run_is_open = False
        elif run_is_open:
            runs[-1] = Origin(runs[-1].first, entry_id, session)
        else:
            runs.append(Origin(entry_id, entry_id, session))
            run_is_open = True
    return tuple(runs)


def seen_from_elsewhere(sources: Sources, session: str) -> Sources:
    """Return the sources of a copy that leaves `session` for another one."""
    return tuple(Origin(each.first, each.last, each.session or session) for each in sources)


class Quoted(Struct, frozen=True):
    """Holds stored text that is read for a model."""

    text: str
    sources: Sources = ()
    images: tuple[Image, ...] = ()


class Said(Struct, frozen=True, array_like=True):
    """Holds a hidden message of the user's, word for word but for its code and long pastes."""

    entry: int  # 0 where it is not known
    time: float
    text: str
    rank: float  # where not all fit, the highest are sent
    session: str = ""  # the earlier session in which it was said, after a hand-off
    excerpt: str = ""  # the sentences that go on by themselves where the whole text does not
    excerpt_rank: float = 0.0
    borrowed_rank: float = 0.0  # the rank of earlier words that the excerpt may correct

    @property
    def order(self) -> tuple[bool, float, int]:
        """Return a key that sorts the oldest first. Within one session ids decide, since an import may lack times."""
        if self.session:
            return False, self.time, self.entry
        return True, 0, self.entry

    @property
    def handle(self) -> str:
        if not self.entry:
            return ""
        return f"{self.session}:e{self.entry}" if self.session else f"e{self.entry}"


class Stretch(Struct, frozen=True, omit_defaults=True):
    """Holds a text about the messages `first` to `last`: a record of the summary, or a line of the outline."""

    first: int
    last: int
    start: float  # the time of the first message; 0 where an import gave none
    end: float
    text: str
    topic: str = ""  # of a record, in a few words
    withheld: bool = False  # the gate has taken out some or all of the text
    earlier: tuple[int, ...] = ()  # messages before `first` that it was also written from, such as a long turn's input

    @property
    def handles(self) -> str:
        return f"e{self.first}..e{self.last}"

    @property
    def label(self) -> str:
        """Return a label such as "e5..e40, 2026-03-02 to 2026-03-04"."""
        days = dict.fromkeys(day(moment) for moment in (self.start, self.end) if moment)
        return f"{self.handles}, {' to '.join(days)}" if days else self.handles

    def covers(self, entry_id: int) -> bool:
        return self.first <= entry_id <= self.last or entry_id in self.earlier


class Summary(Struct, frozen=True, omit_defaults=True):
    """Holds what the model reads in place of the messages that were summarised."""

    records: tuple[Stretch, ...] = ()  # oldest first
    goal: str = ""  # as it stood at the latest record, with the steps that were still open
    added: str = ""  # by the user's after_compact hook
    block: Signed | None = None  # a provider's own form of the one record, which goes back to it as it came

    @property
    def text(self) -> str:
        if len(self.records) > 1:
            parts = [f"# {record.label}\n{record.text}" for record in self.records]
        else:
            parts = [record.text for record in self.records]
        if self.goal:
            parts.append(f"# Now\n{self.goal}")
        if self.added:
            parts.append(self.added)
        return "\n\n".join(parts)


class FileUse(Struct, frozen=True, array_like=True):
    """Names a file that a hidden call read or changed."""

    path: str
    sources: Sources = ()  # the reply that made the latest such call


class Ledger(Struct, frozen=True, omit_defaults=True):
    """Holds the names of files and the model's notes, as they stood at a compaction."""

    files_read: tuple[FileUse, ...] = ()
    files_changed: tuple[FileUse, ...] = ()
    files_reverted: tuple[str, ...] = ()
    notes: str = ""
