from contextlib import closing

import pytest

from ctxchat.store.catalog import Catalog, Record
from ctxchat.store.database import Database
from ctxchat.store.log import Log


@pytest.fixture
def catalog(home):
    with closing(Database(home.data)) as database:
        yield Catalog(database)


@pytest.fixture
def record(catalog):
    return catalog.add(Record("abc12345", ""))


@pytest.fixture
def log(catalog, record):
    return Log(catalog.database, record.key)
