"""Examines a database without changing it, which opening it as a `Database` would do by migrating it."""

import sqlite3
from contextlib import closing
from pathlib import Path
from typing import Literal, NamedTuple

from ctxchat.store.schema import MIGRATIONS


class Health(NamedTuple):
    state: Literal["intact", "unreadable", "damaged", "newer"]
    reason: str = ""  # in SQLite's words


def health_of(path: Path) -> Health:
    try:
        with closing(sqlite3.connect(path)) as connection:
            connection.execute("PRAGMA query_only = ON")
            version = connection.execute("PRAGMA user_version").fetchone()[0]
            integrity = connection.execute("PRAGMA integrity_check(1)").fetchone()[0]
    except sqlite3.OperationalError as error:
        return Health("unreadable", str(error))
    except sqlite3.Error as error:
        return Health("damaged", str(error))
    if integrity != "ok":
        return Health("damaged", integrity)
    return Health("newer" if version > len(MIGRATIONS) else "intact")
