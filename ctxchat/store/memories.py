"""Facts that outlive a session. Every write starts from what is on disk, so other chats' edits are kept."""

import time

from ctxchat.core.entry import User
from ctxchat.core.error import ChatError
from ctxchat.core.recall import Memory
from ctxchat.store.database import Database
from ctxchat.store.index import ENTRY_BITS, index

SESSION = 0  # under which they are indexed


class Memories:
    def __init__(self, database: Database) -> None:
        self.database = database

    def visible(self, workspace: str) -> list[Memory]:
        """The user's own and this workspace's, oldest first."""
        return self._where("workspace IS NULL OR workspace = ? ORDER BY id", workspace)

    def get(self, number: int, workspace: str) -> Memory:
        if found := self._where("id = ? AND (workspace IS NULL OR workspace = ?)", number, workspace):
            return found[0]
        raise ChatError("usage", f"There is no memory {number}. /memory lists them.")

    def put(self, memory: Memory) -> Memory:
        """Adds one whose id is 0, and overwrites any other."""
        with self.database.transaction():
            fields = memory.text, memory.workspace, memory.source, time.time(), memory.proposed
            number = self.database.write(
                "INSERT OR REPLACE INTO memories VALUES (?, ?, ?, ?, ?, ?)", memory.id or None, *fields
            )
            self._unindex(number)
            index(self.database, SESSION, User(id=number, text=memory.text))
            return self._where("id = ?", number)[0]

    def forget(self, number: int) -> None:
        with self.database.transaction():
            self.database.write("DELETE FROM memories WHERE id = ?", number)
            self._unindex(number)

    def _unindex(self, number: int) -> None:
        first = number << ENTRY_BITS
        self.database.write("DELETE FROM passages WHERE rowid BETWEEN ? AND ?", first, first + (1 << ENTRY_BITS) - 1)

    def _where(self, condition: str, *values: object) -> list[Memory]:
        rows = self.database.read(
            f"SELECT id, text, workspace, source, time, proposed FROM memories WHERE {condition}", *values
        )
        return [
            Memory(number, text, folder, source, when, bool(proposed))
            for number, text, folder, source, when, proposed in rows
        ]
