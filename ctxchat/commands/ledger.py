"""The commands that show and change the ledger."""

from msgspec.structs import replace

from ctxchat.agent.chat import Chat
from ctxchat.commands.parse import whole_number
from ctxchat.core.entry import Pin, Unpin, handle, parse_handle
from ctxchat.core.error import ChatError
from ctxchat.core.recall import split_handle
from ctxchat.core.report import LedgerItem, LedgerListed, Pinned, Report, Unpinned
from ctxchat.core.text import day
from ctxchat.recall.archive import Archive


async def pin(chat: Chat, arguments: str) -> Report:
    window = (await chat.agent()).window
    view, text = window.view, arguments
    if not arguments:
        text = next((unit.head.text for unit in reversed(view.units.values()) if unit.head.text.strip()), "")
    elif (named := split_handle(arguments))[0]:
        archive = Archive(chat.runtime.catalog.database, "all", for_model=True)
        text = f"{archive.read(*named).strip()} (from {':'.join(named)})"
    elif arguments[0] == "e" and (entry_id := parse_handle(arguments)):
        if entry_id in chat.session.branch.dropped:
            raise ChatError("usage", f"{handle(entry_id)} is dropped. /restore {handle(entry_id)} puts it back.")
        text = chat.session.read_stored(arguments)
    if not (text := text.strip()):
        raise ChatError("usage", "There is no message to pin yet. Write: /pin TEXT")
    size = window.meter.count(text)
    room = window.budget.ledger - sum(window.meter.count(other) for other in view.pins if other != text)
    if size > room:
        reason = f"That is {size:,} tokens, and the ledger has room for {max(room, 0):,} more."
        raise ChatError("usage", f"{reason} Pin just the part that matters (/pin TEXT), or /unpin something.")
    if text not in view.pins:
        chat.session.append(Pin(text=text))
    return Pinned(text, list(view.pins).index(text) + 1)


async def unpin(chat: Chat, arguments: str) -> Report:
    listed = await ledger(chat, "")
    if not arguments:
        return listed
    if not 1 <= (number := whole_number(arguments, "/unpin 1")) <= len(listed.items):
        raise ChatError("usage", f"The ledger has no item {number}. /ledger lists them.")
    return Unpinned(chat.session.append(Unpin(text=listed.items[number - 1].text)).text)


async def ledger(chat: Chat, arguments: str) -> LedgerListed:
    view = chat.session.view
    left_out = chat.connected.window.builder.ledger(view).left_out if chat.connected else ()
    items = [LedgerItem("pin", text) for text in view.pins]
    items += [LedgerItem("instruction", rule, rule not in left_out) for rule in view.ledger.rules]
    items += [LedgerItem("opening", view.ledger.opening)] if view.ledger.opening else []
    sent = chat.connected.window.builder.words(view) if chat.connected else view.words
    items += [LedgerItem(f"{handle(said.entry)} {day(said.time)}".strip(), said.text) for said in sent]
    return LedgerListed(tuple(items), replace(view.ledger, notes=view.notes))
