"""Lists what is kept word for word, with the commands that change each item. The screen's view Kept draws this list.

To show another kind of thing there, write a function that returns its `KeptSection`, and add that to `SECTIONS`.
"""

from collections.abc import Callable

from msgspec import Struct

from ctxchat.agent.chat import Chat
from ctxchat.context.cuts.working_set import InUse, Kind, working_set
from ctxchat.core.copies import Origin, Sources
from ctxchat.core.gauge import Part
from ctxchat.core.handles import handle
from ctxchat.core.text import day

_WHY_IN_USE: dict[Kind, str] = {
    "pinned": "You pinned this, so it stays whole and in its place.",
    "skill": "This skill stays in view while it may be needed.",
    "plan": "This stays in view while the plan is being carried out.",
    "document": "This stays in view while the conversation is about it.",
    "file": "This stays in view while the file is being worked on.",
}


class KeptItem(Struct, frozen=True):
    key: str  # tells it from every other item, and stays the same while others come and go
    label: str
    text: str
    about: str  # a sentence on how it is kept
    tokens: int
    remove: str = ""  # the command that removes it
    edit: str = ""  # the command that gives it the text that follows


class KeptSection(Struct, frozen=True):
    title: str
    part: Part  # of the request, which gives the section its colour
    when_empty: str  # says how something comes to be here
    items: list[KeptItem]


class NumberedItem(Struct, frozen=True):
    """Holds a pin, or some earlier words of the user's, under the number that commands know it by."""

    number: int
    label: str
    text: str
    sources: Sources
    is_pin: bool


def numbered_items(chat: Chat) -> list[NumberedItem]:
    view = chat.session.view
    pins = enumerate(view.pins.values(), 1)
    items = [NumberedItem(number, "pin", pin.text, pin.sources, is_pin=True) for number, pin in pins]
    words = chat.connected.window.builder.words(view) if chat.connected else view.words
    for number, said in enumerate(words, len(items) + 1):
        label = f"{said.handle} {day(said.time)}".strip() or "said earlier"
        sources = (Origin(said.entry, said.entry, said.session),) if said.entry else ()
        items.append(NumberedItem(number, label, said.text, sources, is_pin=False))
    return items


def _tokens(chat: Chat, text: str) -> int:
    return chat.connected.window.meter.count(text) if chat.connected else 0


def _kept(chat: Chat, item: NumberedItem, about: str) -> KeptItem:
    return KeptItem(
        key=f"{item.label} {item.text}",
        label=str(item.number),
        text=item.text,
        about=about,
        tokens=_tokens(chat, item.text),
        remove=f"/unpin {item.number}",
        edit=f"/ledger edit {item.number}",
    )


def _pins(chat: Chat) -> KeptSection:
    about = "This pin goes into every request."
    items = [_kept(chat, item, about) for item in numbered_items(chat) if item.is_pin]
    return KeptSection("Pins", "ledger", "/pin TEXT keeps a text in every request.", items)


def items_in_use(chat: Chat) -> tuple[InUse, ...]:
    return working_set(chat.connected.window.builder, chat.session.view).items if chat.connected else ()


def _in_use(chat: Chat) -> KeptSection:
    sizes = chat.connected.window.builder.message_sizes(chat.session.view) if chat.connected else {}
    items = []
    for item in items_in_use(chat):
        name = handle(item.message.id)
        about = _WHY_IN_USE[item.kind]
        items.append(KeptItem(f"in use {name}", name, item.label, about, item.size(sizes), remove=f"/unpin {name}"))
    return KeptSection("In use", "messages", "Documents, skills and files stay while they are in use.", items)


def _notes(chat: Chat) -> KeptSection:
    text = chat.session.view.notes
    about = "The model keeps these with its notes tool. They stay when messages are summarised."
    remove = "/unpin notes" if text else ""
    item = KeptItem("notes", "", text, about, _tokens(chat, text), remove, edit="/notes")
    return KeptSection("The model's notes", "ledger", "", [item])


def _files(chat: Chat) -> KeptSection:
    ledger = chat.session.view.ledger
    items = []
    for verb, files in (("changed", ledger.files_changed), ("read", ledger.files_read)):
        if text := ", ".join(file.path for file in files):
            about = f"The model is told that it {verb} these files in messages that it no longer sees."
            items.append(KeptItem(f"files {verb}", verb, text, about, _tokens(chat, text)))
    return KeptSection("Names of files", "ledger", "None yet. They are kept when their calls are summarised.", items)


def _words(chat: Chat) -> KeptSection:
    words = [item for item in numbered_items(chat) if not item.is_pin]
    items = [_kept(chat, item, f"Your words ({item.label}). If you edit them, they become a pin.") for item in words]
    return KeptSection(
        "Your earlier words", "words", "None yet. They are kept when your messages are summarised.", items
    )


SECTIONS: tuple[Callable[[Chat], KeptSection], ...] = (_pins, _notes, _in_use, _files, _words)
"""The sections stand in the order of the screen. The longest is the last."""
