"""Stores a conversation from a file as a session."""

import hashlib

import msgspec

from ctxchat.agent.session import title_from
from ctxchat.core.entry import User
from ctxchat.core.session import Conversation, SessionInfo
from ctxchat.core.text import one_line
from ctxchat.store.catalog import Catalog, Record
from ctxchat.store.log import Log


def store_conversation(catalog: Catalog, conversation: Conversation) -> tuple[SessionInfo, bool]:
    """The session, and whether it is new: the same conversation is stored only once."""
    origin = hashlib.sha256(msgspec.json.encode(conversation)).hexdigest()
    first = next((entry.text for entry in conversation.entries if isinstance(entry, User) and entry.text.strip()), "")
    title = one_line(conversation.title, 200) or title_from(first)
    with catalog.database.transaction():
        if known := catalog.imported(origin):
            return known, False
        updated = max((entry.time for entry in conversation.entries), default=0) or None
        record = catalog.add(Record(catalog.new_id(), "", title=title), origin, updated)
        Log(catalog.database, record.key).append(conversation.entries, index_all=True)
        return catalog.info(record), True
