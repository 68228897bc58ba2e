"""Finds out which format a file is in, and reads its conversations."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Protocol

from ctxchat.core.error import ChatError
from ctxchat.core.session import Conversation
from ctxchat.core.text import printable
from ctxchat.formats import native, openai
from ctxchat.formats.records import Record, Unreadable, read_records


class Format(Protocol):
    """A module that reads one format. `read` raises Unreadable."""

    def recognises(self, records: Sequence[Record]) -> bool: ...
    def read(self, records: Sequence[Record]) -> Iterator[Conversation]: ...


# The loosest comes last: our own export has "messages" too.
_FORMATS: tuple[Format, ...] = (native, openai)
_NOTHING = (
    "it holds no conversation that ctxchat can read. It takes its own JSON export, and messages in "
    'OpenAI\'s format, such as [{"role": "user", "content": "Hello"}]'
)


def read_conversations(path: Path) -> Iterator[Conversation]:
    """Yields at least one, or raises ChatError. A bad conversation raises once the ones before it are taken."""
    try:
        records = read_records(path)
        found = next((each for each in _FORMATS if each.recognises(records)), None)
        conversations = found.read(records) if found else iter(())
        if (first := next(conversations, None)) is None:
            raise Unreadable("", _NOTHING)
        yield first
        yield from conversations
    except Unreadable as error:
        place = f"{path}, {error.place}" if error.place else path
        raise ChatError("format", printable(f"{place}: {error.cause}.")) from None
