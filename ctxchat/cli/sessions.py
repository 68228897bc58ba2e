"""`ctxchat sessions`: lists, searches and deletes."""

import sys
from argparse import Namespace

import msgspec

from ctxchat.cli.stored import open_catalog
from ctxchat.config.home import Home
from ctxchat.core.session import session_lines
from ctxchat.store.lock import SessionLock


def main(arguments: Namespace) -> int:
    home = Home.find()
    catalog = open_catalog(home)
    if arguments.delete is not None:
        record = catalog.find(arguments.delete)
        lock = SessionLock(home.data, record.id)
        try:
            catalog.delete(record)
        finally:
            lock.release()
        print(f"Deleted session {record.id}.", file=sys.stderr)
        return 0
    found = catalog.search(" ".join(arguments.query))
    if arguments.json:
        print(msgspec.json.encode(found).decode())
    else:
        print(session_lines(found), file=sys.stdout if found else sys.stderr)
    return 0
