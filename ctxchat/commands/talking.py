"""The commands that run a turn again, or further."""

from ctxchat.agent.chat import Chat
from ctxchat.core.entry import Assistant, Rewind, User
from ctxchat.core.error import ChatError
from ctxchat.core.event import Opened


async def retry(chat: Chat, arguments: str) -> None:
    agent, session = await chat.agent(), chat.session
    asked = next(filter(session.branch.holds, session.log.backwards(User, page=4)), None)
    if asked is None:
        raise ChatError("usage", "There is nothing to retry yet.")
    last = session.view.last.head if session.view.last else None
    # After a failure in a tool loop the results stand, so that nothing is run twice.
    if last is None or (isinstance(last, Assistant) and not last.calls):
        session.append(Rewind(to=asked.id + 1 if last is None or last.finish == "done" else last.id))
        chat.services.emit(Opened())
    await agent.answer()


async def go_on(chat: Chat, arguments: str) -> None:
    agent = await chat.agent()
    if chat.session.view.last is None:
        raise ChatError("usage", "There is nothing to continue yet.")
    await agent.answer()
