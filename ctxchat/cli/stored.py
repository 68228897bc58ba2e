"""Finds the saved session that the options name."""

from argparse import Namespace

from ctxchat.config.home import Home
from ctxchat.core.error import ChatError
from ctxchat.store.catalog import Catalog, Record
from ctxchat.store.database import Database


def open_catalog(home: Home) -> Catalog:
    database = Database(home.data)
    database.reindex = _reindex
    return Catalog(database)


def _reindex(database: Database) -> None:
    from ctxchat.recall.rebuilding import reindex

    reindex(database)


def chosen_record(catalog: Catalog, arguments: Namespace) -> Record | None:
    if name := getattr(arguments, "id", None) or arguments.resume:
        return catalog.find(name)
    if arguments.latest:
        return catalog.latest()
    if arguments.command and (hasattr(arguments, "id") or arguments.resume == ""):
        raise ChatError("usage", "Name a session by its id, or the latest with -c. `ctxchat sessions` lists them.")
    return None
