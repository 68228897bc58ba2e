"""The commands that look at the request, the log and the bill."""

from ctxchat.agent.chat import Chat
from ctxchat.core.entry import Compaction, handle
from ctxchat.core.report import Costs, Found, Inspected, Report, Stored, Unchanged


async def context(chat: Chat, arguments: str) -> Inspected:
    agent = await chat.agent()
    return Inspected(agent.panel.gauge(agent.turn), tuple(agent.panel.items(agent.turn)))


async def open_stored(chat: Chat, arguments: str) -> Report:
    name = arguments or next((handle(cut.id) for cut in chat.session.cuts(1)), None)
    return Stored(name.lower(), chat.session.read_stored(name)) if name else Unchanged("no cut")


async def find(chat: Chat, arguments: str) -> Report:
    return Found(arguments, tuple(chat.session.containing(arguments) if arguments else ()))


async def cost(chat: Chat, arguments: str) -> Report:
    billed = (cut for cut in chat.session.cuts(50) if isinstance(cut, Compaction) and cut.bill)
    return Costs(chat.session.log.totals(), tuple(billed))
