"""The commands that show what the file tools changed, and take it back."""

import asyncio
from collections.abc import Sequence

from msgspec import Struct

from ctxchat.agent.chat import Chat
from ctxchat.agent.reverting import Reverted
from ctxchat.commands.command import Completes, Handles, Response, command
from ctxchat.commands.parse import entry_id
from ctxchat.core.entry import User
from ctxchat.core.error import ChatError
from ctxchat.core.event import Confirm, Notice
from ctxchat.core.handles import handle
from ctxchat.core.report import Diffed
from ctxchat.core.text import one_line, plural

_NOT_SHELL = "What shell commands did is not covered."
_NO_CHANGE = Notice(f"The file tools have left no file changed. {_NOT_SHELL}")
_REVERT_USAGE = "/revert, or /revert e12"
_MOST_PATHS = 10  # that a notice names


@command("diff", "", "Show all that the file tools changed", during_turn="runs without arguments")
async def diff(chat: Chat, arguments: str) -> Response:
    changes = chat.reverter.since(0)
    if not changes:
        return _NO_CHANGE
    files = await asyncio.to_thread(lambda: tuple(change.diff for change in changes))
    added = sum(file.added for file in files)
    removed = sum(file.removed for file in files)
    summary = f"{plural(len(changes), 'file')}, +{added:,} −{removed:,}. {_NOT_SHELL}"
    if others := await chat.reverter.changed_by_others(changes):
        summary += f" Also changed by you or a command: {_listed(others)}."
    return Diffed(files, summary)


@command(
    "revert",
    "[ENTRY] [force]",
    "Take back the last changes to files, or all since that message",
    completes=Completes(words=("force",), handles=Handles(User)),
)
async def revert(chat: Chat, arguments: str) -> Notice | None:
    words = arguments.lower().split()
    name = " ".join(word for word in words if word != "force")
    to = entry_id(name, _REVERT_USAGE) if name else chat.reverter.last_turn()
    if name and to is not None and chat.session.entry(to) is None:
        raise ChatError("usage", f"There is no entry {name}. Write: {_REVERT_USAGE}")
    if to is None or not chat.reverter.since(to):
        return _NO_CHANGE
    return revert_notice(await chat.reverter.revert(to, force="force" in words))


class FilesOutcome(Struct, frozen=True):
    """Says what became of the changed files when the conversation went back."""

    all_put_back: bool = False
    notice: Notice | None = None


async def offer_revert(chat: Chat, since: int, caution: str = "", *, leaving: bool = False) -> FilesOutcome:
    """Ask whether the files should go back with the conversation. `leaving` says that another session will open."""
    paths = [change.path for change in chat.reverter.since(since)]
    if not paths:
        return FilesOutcome()
    lines = ["The model changed these files after that point:", *paths]
    if caution:
        lines.append(caution)
    question = Confirm("Put the files back too?", "\n".join(lines), "Put them back", "Keep them")
    if not await chat.runtime.front.asker.confirm(question):
        where = f" in the session {chat.session.record.id}" if leaving else ""
        text = f"These files stay changed: {_listed(paths)}. /revert {handle(since)}{where} puts them back."
        return FilesOutcome(notice=Notice(text))
    done = await chat.reverter.revert(since)
    return FilesOutcome(all_put_back=not (done.contested or done.faults), notice=revert_notice(done))


def revert_notice(done: Reverted) -> Notice | None:
    """Say what a revert did and how to take it back, unless it had nothing to do."""
    opposite = f"/revert {handle(done.first)}"
    lines = []
    if done.restored:
        verb = "Changed again" if done.again else "Put back"
        lines.append(f"{verb}: {_listed(done.restored)}")
    if done.removed:
        verb = "Removed again" if done.again else "Removed"
        lines.append(f"{verb}: {_listed(done.removed)}")
    if lines and done.again:
        lines.append(f"The revert is taken back. {opposite} repeats it.")
    elif lines:
        lines.append(f"{_NOT_SHELL} /undo takes this back, and later so does {opposite}.")
    if done.contested:
        way_on = f"/revert {handle(done.to)} force overwrites them."
        lines.append(f"Left, since you or a command changed them as well: {_listed(done.contested)}. {way_on}")
    lines.extend(f"Not reverted: {fault}" for fault in done.faults)
    return Notice("\n".join(lines)) if lines else None


def _listed(paths: Sequence[str]) -> str:
    text = ", ".join(one_line(path, 100) for path in paths[:_MOST_PATHS])
    if len(paths) > _MOST_PATHS:
        text += f" and {len(paths) - _MOST_PATHS:,} more"
    return text
