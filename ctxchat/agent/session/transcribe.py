"""Finds the messages behind a cut's handle or a range, and writes them as Markdown."""

from collections.abc import Iterable
from typing import NamedTuple, assert_never

from ctxchat.core.branch import Branch
from ctxchat.core.describe import cut_line
from ctxchat.core.entry import Compaction, Cut, Drop, Entry, Message, Restore, Rewrite, Shrink
from ctxchat.core.handles import handle
from ctxchat.store.log import Log


class Transcript(NamedTuple):
    title: str
    messages: list[Message]

    @property
    def markdown(self) -> str:
        from ctxchat.formats.markdown import transcript

        return transcript(self.title, self.messages)


def transcript_of_cut(cut: Cut, log: Log, branch: Branch) -> Transcript:
    """Return what the cut took out of the view, or put back."""
    title = f"{handle(cut.id)}: {cut_line(cut)}"
    entries: list[Entry | None] = []
    match cut:
        case Shrink():
            entries += map(log.entry, dict.fromkeys(stub.entry for stub in cut.stubs))
        case Drop() | Restore() | Compaction(in_place=True):
            entries += map(log.entry, cut.entries)
        case Compaction():
            if cut.previous and isinstance(previous := log.entry(cut.previous), Compaction):
                title += f" (what came before is in {handle(previous.id)})"
                staying = {each.entry for each in cut.kept}
                for kept in previous.kept:
                    if kept.entry not in staying:
                        entries += log.forwards(kept.entry, kept.last + 1)
                entries.append(log.entry(previous.kept_input or 0))
            entries += log.forwards(cut.first, cut.boundary)
        case Rewrite():
            pass
        case _:
            assert_never(cut)
    return Transcript(title, _messages(entries, branch))


def transcript_of_range(span: range, log: Log, branch: Branch) -> Transcript:
    title = f"{handle(span.start)}..{handle(span.stop - 1)}"
    return Transcript(title, _messages(log.forwards(span.start, span.stop), branch))


def _messages(entries: Iterable[Entry | None], branch: Branch) -> list[Message]:
    return [entry for entry in entries if isinstance(entry, Message) and branch.holds(entry)]
