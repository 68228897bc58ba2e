"""The commands that look at the request and the log."""

from ctxchat.agent.chat import Chat
from ctxchat.commands.command import Completes, Handles, Response, command
from ctxchat.core.entry import Cut, Message
from ctxchat.core.event import Notice
from ctxchat.core.handles import handle
from ctxchat.core.report import Inspected, Stored, TextFound


@command("context", "", "Inspect the next request, item by item", during_turn="runs without arguments")
async def context(chat: Chat, arguments: str) -> Inspected:
    agent = await chat.agent()
    return Inspected(agent.panel.gauge(), tuple(agent.panel.items()))


@command(
    "open",
    "[ENTRY]",
    "Open a stored item, or the latest cut's transcript",
    during_turn="runs",
    completes=Completes(handles=Handles(Cut | Message)),
)
async def open_stored(chat: Chat, arguments: str) -> Response:
    name = arguments or next((handle(cut.id) for cut in chat.session.cuts(1)), None)
    if not name:
        return Notice("Nothing has been cut yet. /open e12 shows the message with that handle.")
    return Stored(name.lower(), chat.session.read_stored(name))


@command("find", "[TEXT]", "Find text in the transcript", during_turn="runs")
async def find(chat: Chat, arguments: str) -> TextFound:
    entries = chat.session.containing(arguments) if arguments else ()
    return TextFound(arguments, tuple(entries))
