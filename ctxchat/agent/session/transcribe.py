"""The Markdown transcript of what a cut took out of the view."""

from collections.abc import Callable

from ctxchat.core.describe import cut_line
from ctxchat.core.entry import Compaction, Cut, Drop, Entry, Fold, Message, PutBack, Shrink, handle
from ctxchat.store.log import Log


def transcribe(cut: Cut, log: Log, wanted: Callable[[int], bool]) -> str:
    from ctxchat.formats.markdown import transcript

    title, entries = f"{handle(cut.id)}: {cut_line(cut)}", list[Entry | None]()
    match cut:
        case Shrink():
            entries += map(log.entry, dict.fromkeys(stub.entry for stub in cut.stubs))
        case Drop() | PutBack() | Fold():
            entries += map(log.entry, cut.entries)
        case Compaction():
            if cut.previous and isinstance(previous := log.entry(cut.previous), Compaction):
                title += f" (what came before is in {handle(previous.id)})"
                entries.append(log.entry(previous.kept_input or 0))
            entries += log.forwards(cut.first, cut.boundary)
    return transcript(title, [each for each in entries if isinstance(each, Message) and wanted(each.id)])


def transcribe_range(span: range, log: Log, wanted: Callable[[int], bool]) -> str:
    from ctxchat.formats.markdown import transcript

    held = (each for each in log.forwards(span.start, span.stop) if isinstance(each, Message) and wanted(each.id))
    return transcript(f"{handle(span.start)}..{handle(span.stop - 1)}", held)
