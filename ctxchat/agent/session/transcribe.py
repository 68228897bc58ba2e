"""The Markdown transcript of what a cut took out of the view."""

from ctxchat.core.branch import Branch
from ctxchat.core.describe import cut_line
from ctxchat.core.entry import Compaction, Cut, Entry, Message, Shrink, handle
from ctxchat.store.log import Log


def transcribe(cut: Cut, log: Log, branch: Branch) -> str:
    from ctxchat.formats.markdown import transcript

    title, entries = f"{handle(cut.id)}: {cut_line(cut)}", list[Entry | None]()
    if isinstance(cut, Shrink):
        entries += map(log.entry, dict.fromkeys(stub.entry for stub in cut.stubs))
    else:
        if cut.previous and isinstance(previous := log.entry(cut.previous), Compaction):
            title += f" (what came before is in {handle(previous.id)})"
            entries.append(log.entry(previous.kept_input or 0))
        entries += [each for each in log.forwards(cut.first, cut.boundary) if branch.holds(each)]
    return transcript(title, [each for each in entries if isinstance(each, Message)])


def transcribe_range(span: range, log: Log, branch: Branch) -> str:
    from ctxchat.formats.markdown import transcript

    held = (each for each in log.forwards(span.start, span.stop) if isinstance(each, Message) and branch.holds(each))
    return transcript(f"{handle(span.start)}..{handle(span.stop - 1)}", held)
