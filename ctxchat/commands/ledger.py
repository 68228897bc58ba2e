"""The commands that show and change the ledger, which is all that is kept word for word."""

from ctxchat.agent.chat import Chat
from ctxchat.agent.tools.notes import write_notes
from ctxchat.commands.command import Completes, Handles, Response, command
from ctxchat.commands.kept import NumberedItem, items_in_use, numbered_items
from ctxchat.commands.parse import first_word, whole_number
from ctxchat.context.cuts.working_set import room_for_use
from ctxchat.context.view import View
from ctxchat.core.copies import Origin, Quoted, sources_of
from ctxchat.core.entry import Message, Pin, Result, Unpin, User
from ctxchat.core.error import ChatError
from ctxchat.core.event import Notice
from ctxchat.core.handles import handle, parse_handle
from ctxchat.core.labels import message_label
from ctxchat.core.recall import split_handle
from ctxchat.core.report import ContextWanted
from ctxchat.core.text import one_line
from ctxchat.recall.archive import Archive

_EDIT_USAGE = "/ledger edit N TEXT"


@command(
    "pin",
    "[TEXT | ENTRY]",
    "Keep a text, or the last message, in every request",
    completes=Completes(handles=Handles(first_word_only=True)),
)
async def pin(chat: Chat, arguments: str) -> Notice:
    window = (await chat.agent()).window
    quoted = _to_pin(chat, arguments)
    text = quoted.text.strip()
    if not text:
        raise ChatError("usage", "There is no message to pin yet. Write: /pin TEXT")
    named = _named_message(chat, arguments)
    has_images = isinstance(named, User | Result) and bool(named.images)
    if named and (has_images or window.meter.count(text) > await _room_for_text(chat, text)):
        return await _hold(chat, named)
    await _check_room(chat, text)
    if text not in window.view.pins:
        chat.session.append(Pin(text=text, sources=quoted.sources))
    number = list(window.view.pins).index(text) + 1
    return Notice(f"Pinned, word for word in every request: {one_line(text, 80)} (/unpin {number})")


@command(
    "unpin", "N | ENTRY | notes", "Stop keeping an item of /ledger, or the notes", during_turn="runs without arguments"
)
async def unpin(chat: Chat, arguments: str) -> Response:
    if not arguments:
        return await ledger.run(chat, "")
    if arguments.lower() == "notes":
        if not chat.session.view.notes:
            return Notice("There are no notes.")
        write_notes((await chat.agent()).window, "", by_user=True)
        return Notice("The notes are no longer kept.")
    if named := _named_message(chat, arguments):
        return _let_go(chat, named)
    text = _numbered(chat, arguments, "/unpin 1").text
    chat.session.append(Unpin(text=text))
    return Notice(f"No longer kept: {one_line(text, 80)}")


@command("ledger", "[edit N TEXT]", "Show or edit what is kept word for word", during_turn="runs without arguments")
async def ledger(chat: Chat, arguments: str) -> Response:
    if arguments:
        return await _reword(chat, arguments)
    return ContextWanted("kept", _in_words(chat))


def _in_words(chat: Chat) -> str:
    view = chat.session.view
    lines = [f"{item.number}. {item.label}: {one_line(item.text, 400)}" for item in numbered_items(chat)]
    for verb, files in (("changed", view.ledger.files_changed), ("read", view.ledger.files_read)):
        if files:
            lines.append(f"Files {verb}: {', '.join(file.path for file in files)}")
    if view.notes:
        lines.append(f"Notes: {view.notes}")
    lines += [f"In use: {handle(item.message.id)} {item.label}" for item in items_in_use(chat)]
    if not lines:
        return "Nothing is kept yet. /pin keeps a text, and your own words are kept when they are summarised."
    return "\n".join(["This goes word for word into every request. /unpin N removes an item.", *lines])


def _to_pin(chat: Chat, arguments: str) -> Quoted:
    """Return the last message, the one that a handle names, or else the text itself."""
    session = chat.session
    if not arguments:
        units = (unit for unit in reversed(session.view.units.values()) if unit.head.text.strip())
        last = next(units, None)
        return Quoted(last.head.text, sources_of(last.entries, session.branch.dropped)) if last else Quoted("")
    other_session, name = split_handle(arguments)
    if other_session:
        quoted = Archive(chat.runtime.catalog.database, "all", session.record, for_model=True).read(other_session, name)
        return Quoted(f"{quoted.text.strip()} (from {other_session}:{name})", quoted.sources)
    if arguments[0].lower() == "e" and (entry_id := parse_handle(arguments)):
        if entry_id in session.branch.dropped:
            raise ChatError("usage", f"{handle(entry_id)} is dropped. /restore {handle(entry_id)} puts it back.")
        return session.read_for_model(arguments)
    return Quoted(arguments)


def _named_message(chat: Chat, name: str) -> Message | None:
    """Return the message of this session that a handle such as e12 names."""
    entry_id = parse_handle(name) if name.lower().startswith("e") else None
    entry = chat.session.entry(entry_id) if entry_id else None
    return entry if isinstance(entry, Message) else None


async def _hold(chat: Chat, message: Message) -> Notice:
    """Pin a message that the ledger cannot take where it stands. If a cut has taken it, put it back first."""
    agent = await chat.agent()
    window = agent.window
    session = chat.session
    name = handle(message.id)
    sizes = window.builder.message_sizes(window.view)
    others = sum(sizes.get(other, 0) for other in window.view.held if other != message.id)
    room = room_for_use(window.builder, window.view) - others
    size = window.meter.count(session.read_for_model(name).text)
    if size > room:
        reason = f"That is {size:,} tokens, and this window has room to hold {max(room, 0):,}."
        raise ChatError("usage", f"{reason} {_ways_to_fit(window.view)}")
    unit = session.whole_units([range(message.id, message.id + 1)])
    await agent.editor.restore(unit, {message.id})
    label = message_label(message, unit[0])
    if message.id not in window.view.held:
        session.append(Pin(text=name, sources=(Origin(message.id, message.id),), entry=message.id))
    return Notice(f"Pinned, whole and in its place: {label} (/unpin {name})")


def _let_go(chat: Chat, message: Message) -> Notice:
    name = handle(message.id)
    item = next((each for each in items_in_use(chat) if each.message.id == message.id), None)
    if item is None and message.id not in chat.session.view.held:
        raise ChatError("usage", f"{name} is neither held in its place nor in use. /ledger lists what is kept.")
    label = item.label if item else message_label(message)
    chat.session.append(Unpin(text=name, entry=message.id))
    return Notice(f"No longer kept, so the next cut may take it: {label}")


def _numbered(chat: Chat, name: str, usage: str) -> NumberedItem:
    items = numbered_items(chat)
    number = whole_number(name, usage)
    if not 1 <= number <= len(items):
        raise ChatError("usage", f"There is no item {number}. /ledger lists what is kept.")
    return items[number - 1]


async def _room_for_text(chat: Chat, text: str, instead_of: str = "") -> int:
    window = (await chat.agent()).window
    others = (other for other in window.view.pins if other not in (text, instead_of))
    return window.budget.ledger - sum(map(window.meter.count, others))


async def _check_room(chat: Chat, text: str, instead_of: str = "") -> None:
    """Raise ChatError unless the pins have room for this text."""
    window = (await chat.agent()).window
    size = window.meter.count(text)
    room = await _room_for_text(chat, text, instead_of)
    if size > room:
        reason = f"That is {size:,} tokens, and pins have room for {max(room, 0):,} more."
        raise ChatError("usage", f"{reason} {_ways_to_fit(window.view)}")


def _ways_to_fit(view: View) -> str:
    more_room = "/unpin something" if view.pins or view.held else "choose a model with a larger window"
    return f"Pin just the part that matters (/pin TEXT), or {more_room}."


async def _reword(chat: Chat, arguments: str) -> Notice | None:
    """Give an item a new wording. Earlier words then become a pin, since they are no longer what was said."""
    verb, rest = first_word(arguments)
    name, text = first_word(rest)
    if verb.lower() != "edit" or not text:
        raise ChatError("usage", f"Write: /ledger, or {_EDIT_USAGE}")
    old = _numbered(chat, name, _EDIT_USAGE)
    if text == old.text:
        return None
    await _check_room(chat, text, instead_of=old.text)
    chat.session.append(Pin(text=text, sources=old.sources, replaces=old.text))
    return Notice(f"Pinned in its place: {one_line(text, 80)}")
