"""The commands that show and change the ledger."""

from ctxchat.agent.chat import Chat
from ctxchat.commands.parse import whole_number
from ctxchat.context.view import View
from ctxchat.core.entry import Pin, Unpin, parse_handle
from ctxchat.core.error import ChatError
from ctxchat.core.event import Notice
from ctxchat.core.text import one_line


async def pin(chat: Chat, arguments: str) -> None:
    engine = (await chat.agent()).engine
    view, text = engine.view, arguments
    if not arguments:
        text = next((unit.head.text for unit in reversed(view.units.values()) if unit.head.text.strip()), "")
    elif arguments[0] == "e" and parse_handle(arguments):
        text = chat.session.read_stored(arguments)
    if not (text := text.strip()):
        raise ChatError("usage", "There is no message to pin yet. Write: /pin TEXT")
    size = engine.meter.count(text)
    room = engine.budget.ledger - sum(engine.meter.count(other) for other in view.pins if other != text)
    if size > room:
        reason = f"That is {size:,} tokens, and the ledger has room for {max(room, 0):,} more."
        raise ChatError("usage", f"{reason} Pin just the part that matters (/pin TEXT), or /unpin something.")
    if text not in view.pins:
        chat.session.append(Pin(text=text))
    number = list(view.pins).index(text) + 1
    chat.services.emit(Notice(f"Pinned, word for word in every request: {one_line(text, 80)} (/unpin {number})"))


async def unpin(chat: Chat, arguments: str) -> None:
    if not arguments:
        await ledger(chat, "")
        return
    items, number = _items(chat.session.view), whole_number(arguments, "/unpin 1")
    if not 1 <= number <= len(items):
        raise ChatError("usage", f"The ledger has no item {number}. /ledger lists them.")
    chat.session.append(Unpin(text=items[number - 1][1]))
    chat.services.emit(Notice(f"Removed from the ledger: {one_line(items[number - 1][1], 80)}"))


async def ledger(chat: Chat, arguments: str) -> None:
    view, agent = chat.session.view, chat.joined
    left_out = agent.engine.projector.ledger(view).left_out if agent else ()
    lines = [
        f"{number}. {kind}{' (not sent: the ledger is full)' * (text in left_out)}: {one_line(text, 400)}"
        for number, (kind, text) in enumerate(_items(view), 1)
    ]
    files = {"changed": view.ledger.files_changed, "read": view.ledger.files_read}
    listed = [f"Files {verb}: {', '.join(paths)}" for verb, paths in files.items() if paths]
    if lines or listed:
        text = "\n".join(
            ["The ledger goes word for word into every request. /unpin N removes an item.", *lines, *listed]
        )
    else:
        text = "The ledger is empty. /pin adds to it, and your standing instructions move there at a compaction."
    chat.services.emit(Notice(text))


def _items(view: View) -> list[tuple[str, str]]:
    opening = [("opening", view.ledger.opening)] if view.ledger.opening else []
    return [*(("pin", text) for text in view.pins), *(("instruction", rule) for rule in view.ledger.rules), *opening]
