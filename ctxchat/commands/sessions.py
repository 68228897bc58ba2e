"""The commands that name, open and leave a session."""

from ctxchat.agent.chat import Chat
from ctxchat.commands.command import Response, command
from ctxchat.core.event import Notice, Review
from ctxchat.core.handles import parse_handle
from ctxchat.core.recall import split_handle
from ctxchat.core.report import Arrived, Quit, SessionsListed
from ctxchat.store.catalog import Record

_MOST_LISTED = 30


@command("rename", "[TITLE]", "Give the session another title")
async def rename(chat: Chat, arguments: str) -> Notice | None:
    session = chat.session
    title = arguments or await chat.runtime.front.asker.review(Review("The session's title", session.record.title))
    if not title:
        return None
    session.rename(title)
    return Notice(f"The session is now called “{session.record.title}”.")


@command("new", "", "Begin a new session", aliases=("clear",))
async def new(chat: Chat, arguments: str) -> None:
    await chat.wind_up()
    chat.open(Record(chat.runtime.catalog.new_id(), ""))


@command("sessions", "[ID]", "Find and open a saved session", aliases=("resume",), during_turn="runs without arguments")
async def sessions(chat: Chat, arguments: str) -> Response:
    catalog = chat.runtime.catalog
    if not arguments:
        return SessionsListed(tuple(catalog.listed().values())[:_MOST_LISTED])
    session_id, entries = split_handle(arguments)
    record = catalog.find(session_id or arguments)
    arrival = None
    if session_id:  # the arguments name a message within the session
        first_entry = parse_handle(entries.partition("..")[0]) or 0
        arrival = Arrived(first_entry, chat.session.read_stored(arguments))
    await chat.wind_up()
    if record.id != chat.session.record.id:
        chat.open(record)
        chat.modes.narrow_to_launch()
    return arrival


@command("quit", "", "Leave; everything is saved", aliases=("exit", "q"), during_turn="interrupts")
async def leave(chat: Chat, arguments: str) -> None:
    try:
        await chat.wind_up()
    finally:  # Esc skips the wait, not the quitting
        chat.runtime.emit(Quit())
