"""The commands that show what the file tools changed, and take it back."""

import asyncio

from ctxchat.agent.chat import Chat
from ctxchat.commands.parse import entry_id
from ctxchat.core.error import ChatError
from ctxchat.core.event import Confirm
from ctxchat.core.report import Diffed, FilesStay, Report, Unchanged
from ctxchat.tools.showing import counted


async def diff(chat: Chat, arguments: str) -> Report:
    if not (changes := chat.reverter.since(0)):
        return Unchanged("no file changed")
    texts = await asyncio.to_thread(lambda: [each.diff for each in changes])
    counts, others = list(map(counted, texts)), await chat.reverter.changed_by_others(changes)
    added, removed = sum(each.added for each in counts), sum(each.removed for each in counts)
    return Diffed("\n".join(texts), len(changes), added, removed, tuple(others))


async def revert(chat: Chat, arguments: str) -> Report:
    words = arguments.lower().split()
    name = " ".join(word for word in words if word != "force")
    to = entry_id(name, "/revert, or /revert e12") if name else chat.reverter.last_turn()
    if name and to is not None and chat.session.entry(to) is None:
        raise ChatError("usage", f"There is no entry {name}. Write: /revert, or /revert e12")
    if to is None or not chat.reverter.since(to):
        return Unchanged("no file changed")
    return await chat.reverter.revert(to, force="force" in words)


async def offer_revert(
    chat: Chat, since: int, caution: str = "", *, leaving: bool = False
) -> tuple[bool, Report | None]:
    """For a command that goes back in the conversation, past changes to files. Says whether all were put back."""
    if not (paths := tuple(each.path for each in chat.reverter.since(since))):
        return False, None
    detail = "\n".join(filter(None, ["The model changed these files after that point:", *paths, caution]))
    if not await chat.runtime.front.asker.confirm(
        Confirm("Put the files back too?", detail, "Put them back", "Keep them")
    ):
        return False, FilesStay(paths, since, chat.session.record.id * leaving)
    done = await chat.reverter.revert(since)
    return not (done.contested or done.faults), done
