"""Small values that are good to keep and no loss to miss."""

from typing import TypeVar

import msgspec

from ctxchat.store.database import Database

Value = TypeVar("Value")


class Scratch:
    def __init__(self, database: Database, session: int = 0) -> None:
        self._database, self._session = database, session

    def get(self, name: str, kind: type[Value]) -> Value | None:
        rows = self._database.read("SELECT value FROM scratch WHERE session = ? AND name = ?", self._session, name)
        try:
            return msgspec.json.decode(rows[0][0], type=kind) if rows else None
        except msgspec.DecodeError:
            return None

    def put(self, name: str, value: object) -> None:
        """None removes it."""
        if value is None:
            self._database.write("DELETE FROM scratch WHERE session = ? AND name = ?", self._session, name)
        else:
            text = msgspec.json.encode(value).decode()
            self._database.write("INSERT OR REPLACE INTO scratch VALUES (?, ?, ?)", self._session, name, text)
