"""A session as lists show it, and as it travels in files."""

from msgspec import Struct

from ctxchat.core.entry import Entry


class SessionInfo(Struct, frozen=True):
    id: str
    title: str
    messages: int
    updated: float
    model: str
    excerpt: str = ""  # where a search matched


class Conversation(Struct, frozen=True):
    """A whole log, its entries numbered from 1."""

    title: str
    entries: tuple[Entry, ...]
