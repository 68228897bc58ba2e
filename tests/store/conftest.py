from contextlib import closing

import pytest

from ctxchat.recall.index import IndexedLog
from ctxchat.store.catalog import Catalog, Record
from ctxchat.store.database import Database


@pytest.fixture
def catalog(home):
    with closing(Database(home.data)) as database:
        yield Catalog(database)


@pytest.fixture
def record(catalog):
    return catalog.add(Record("abc12345", ""))


@pytest.fixture
def log(catalog, record):
    return IndexedLog(catalog.database, record.key)
