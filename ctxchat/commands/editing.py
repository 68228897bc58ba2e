"""The commands with which the user chooses what the model sees."""

from ctxchat.agent.chat import Chat
from ctxchat.agent.compaction import undoing
from ctxchat.commands.parse import selected
from ctxchat.core.entry import parse_handle
from ctxchat.core.error import ChatError
from ctxchat.core.event import Confirm
from ctxchat.core.report import Report, Restored, StillHeld, Unchanged
from ctxchat.core.text import dollars, short_count


async def drop(chat: Chat, arguments: str) -> Report | None:
    names = " ".join(word for word in arguments.split() if word.lower() != "rewrite")
    rewrite, agent = "rewrite" in arguments.lower().split(), await chat.agent()
    messages, editor = selected(chat.session, names, "/drop e12 e15, or /drop e10..e30"), agent.editor
    if (cut := editor.drop(messages)) is None and not rewrite:
        return Unchanged("dropped already")
    holders = editor.holders([each for each in messages if rewrite or (cut and each.id in cut.entries)])
    if holders and not rewrite:
        tokens, cost = editor.price_of_rewriting(holders)
        price = f"The summariser would read about {short_count(tokens)} tokens" + (
            f", for {dollars(cost)}" if cost else ""
        )
        detail = f"A summary may still hold what you dropped.\n{price}."
        rewrite = await chat.runtime.front.asker.confirm(
            Confirm("Write the summary again?", detail, "Write it again", "Leave it")
        )
    if holders and rewrite:
        try:
            await editor.rewrite(holders)
        except ChatError as error:
            raise ChatError(
                "summary", f"{error.text} The messages are dropped, and the summary is as it was."
            ) from error
    texts = {each.text.strip() for each in messages}
    pins = tuple(number for number, text in enumerate(chat.session.view.pins, 1) if text in texts)
    held = bool(holders) and not rewrite
    return StillHeld(names, held, pins) if held or pins else None if cut or holders else Unchanged("dropped already")


async def restore(chat: Chat, arguments: str) -> Report | None:
    agent = await chat.agent()
    window, messages = agent.window, selected(chat.session, arguments, "/restore e12, or /restore e10..e30")
    if (entry_id := parse_handle(arguments)) and (unit := window.view.unit_of(entry_id)):
        before = window.tokens
        undoing.restore(window, unit, entry_id)
        return Restored(entry_id, before, window.tokens)
    return None if await agent.editor.put_back(messages) else Unchanged("in view already")
