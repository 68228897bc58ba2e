"""Names a message or a call in a few words, for rows, cuts and completion."""

import re
from collections.abc import Iterable
from itertools import islice

from ctxchat.core.entry import Assistant, Item, Message, Result, User
from ctxchat.core.message import ToolCall
from ctxchat.core.text import one_line

_LONGEST = 80  # characters
_LINES = re.compile(r"\n\[Lines (\d+-\d+)")
_CHARACTERS = re.compile(r"\[characters (\d+-\d+)")


def call_subject(call: ToolCall, result: Result | None = None) -> str:
    """What a call is about, such as "utils.py:1-110" or a command."""
    call = call.meant()
    given, text = call.parsed() or {}, result.text if result else ""
    if isinstance(path := given.get("path"), str) and call.name in ("read_file", "write_file", "edit_file"):
        lines = _LINES.findall(text[-400:]) if call.name == "read_file" else []
        return one_line(path, _LONGEST) + "".join(f":{each}" for each in lines[-1:])
    values = [one_line(value, _LONGEST) for value in islice((v for v in given.values() if isinstance(v, str)), 2)]
    page = _CHARACTERS.match(text) if call.name == "read_stored" else None
    return " ".join(values) + (f":{page[1]}" if page else "")


def call_label(call: ToolCall, result: Result | None = None) -> str:
    return one_line(f"{call.meant().name} {call_subject(call, result)}", _LONGEST + 20)


def message_label(message: Message, asker: object = None) -> str:
    """`asker` is the reply that a result answers."""
    match message:
        case Result():
            calls = asker.calls[message.index :] if isinstance(asker, Assistant) else ()
            return call_label(calls[0], message) if calls else one_line(message.name, 40)
        case User():
            files = ", ".join([*(each.name for each in message.attachments), *["an image"] * bool(message.images)])
            return f"you{files and f' ({one_line(files, 40)})'}: {one_line(message.text, 60)}".removesuffix(": ")
        case Assistant() if message.calls and not message.text.strip():
            return one_line(f"calls {', '.join(map(call_label, message.calls))}", _LONGEST)
    return f"assistant: {one_line(message.text, 60)}"


def items_of(messages: Iterable[Message], most: int) -> tuple[Item, ...]:
    """Of whole units, in order. A reply that only calls is named by its results."""
    items, asker = list[Item](), None
    for message in messages:
        asker = asker if isinstance(message, Result) else message
        if not (isinstance(message, Assistant) and message.calls and not message.text.strip()):
            items.append(Item(message.id, message_label(message, asker)))
        if len(items) == most:
            break
    return tuple(items)
