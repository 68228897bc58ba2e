import os
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from ctxchat.core.entry import User
from ctxchat.core.error import ChatError
from ctxchat.recall.index import IndexedLog
from ctxchat.recall.sessions import search_sessions
from ctxchat.store.catalog import Catalog, Record
from ctxchat.store.database import Database
from ctxchat.store.files import write_private
from ctxchat.store.lock import SessionLock
from ctxchat.store.schema import MIGRATIONS
from ctxchat.store.scratch import Scratch


def test_files_are_private_whatever_the_umask(tmp_path):
    folder, before = tmp_path / "data", os.umask(0)
    try:
        with closing(Database(folder)) as database:
            catalog = Catalog(database)
            record = catalog.add(Record("abc", ""))
            write_private(catalog.folder(record) / "e1.md", "text")
            lock = SessionLock(database, record.id)
            modes = {path.name: path.stat().st_mode & 0o077 for path in [folder, *folder.rglob("*")]}
            lock.release()
    finally:
        os.umask(before)
    assert {"ctxchat.db", "ctxchat.db-wal", "e1.md", "locks"} <= set(modes)
    assert not any(modes.values()), modes


def test_the_lock_keeps_others_out_until_its_holder_dies(tmp_path):
    code = "import sys, pathlib; from ctxchat.store.lock import SessionLock as Lock\n"
    code += "from ctxchat.store.database import Database\n"
    code += "lock = Lock(Database(pathlib.Path(sys.argv[1])), 'abc'); print(flush=True); input()"
    command, database = [sys.executable, "-c", code, tmp_path], Database(tmp_path)
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        holder.stdout.readline()
        with pytest.raises(ChatError, match="open in another"):
            SessionLock(database, "abc")
        SessionLock(database, "other").release()
        holder.kill()
    SessionLock(database, "abc").release()


def test_instances_that_start_together_share_one_database(tmp_path):
    def start(number):
        with closing(Database(tmp_path)) as database:
            return Catalog(database).add(Record(str(number), "")).key

    with ThreadPoolExecutor(6) as pool:
        assert sorted(pool.map(start, range(6))) == [1, 2, 3, 4, 5, 6]


def test_a_newer_format_is_refused_untouched(tmp_path):
    with closing(Database(tmp_path)) as database:
        database.write(f"PRAGMA user_version = {len(MIGRATIONS) + 1}")
    before = database.path.read_bytes()
    with pytest.raises(ChatError, match="newer ctxchat"):
        Database(tmp_path)
    assert database.path.read_bytes() == before


def test_a_file_that_is_no_database_is_refused_untouched(tmp_path):
    (tmp_path / "ctxchat.db").write_text("not a database " * 100)
    with pytest.raises(ChatError, match="is damaged"):
        Database(tmp_path)
    assert (tmp_path / "ctxchat.db").read_text() == "not a database " * 100


def test_a_failed_migration_changes_nothing(catalog, record, home, monkeypatch):
    monkeypatch.setattr("ctxchat.store.database.MIGRATIONS", (*MIGRATIONS, "DELETE FROM sessions;\nNONSENSE;\n"))
    with pytest.raises(ChatError):
        Database(home.data)
    assert catalog.find(record.id) == record
    with closing(sqlite3.connect(home.data / f"ctxchat.format-{len(MIGRATIONS)}.db")) as backup:
        assert backup.execute("SELECT id FROM sessions").fetchall() == [(record.id,)]


def test_deleting_leaves_no_text_anywhere(catalog, log, home):
    def holding(word):
        return [path.name for path in home.data.rglob("*") if path.is_file() and word in path.read_bytes()]

    doomed = catalog.add(Record("doomed", "", title="xyzzyqux"))
    child = catalog.add(Record("child", "", parent=doomed.key))
    for number in range(1, 40):
        log.append([User("this stays", id=number)])
        for each in (doomed, child):
            IndexedLog(catalog.database, each.key).append([User("the xyzzyqux " * number * 9, id=number)])
        if number == 20:
            catalog.database.flush()
    Scratch(catalog.database, doomed.key).put("draft", "xyzzyqux")
    write_private(catalog.folder(doomed) / "e1.md", "xyzzyqux")
    assert {"ctxchat.db", "ctxchat.db-wal", "e1.md"} <= set(holding(b"zzyqux"))
    catalog.delete(doomed)
    assert holding(b"zzyqux") == []
    assert [each.messages for each in search_sessions(catalog, "stays")] == [39]


def test_a_prefix_must_name_one_session(catalog, record):
    catalog.add(Record("abd00000", ""))
    assert catalog.find(" ABC ") == record
    for prefix, reason in [("ab", "Several"), ("", "No session"), ("%", "No session")]:
        with pytest.raises(ChatError, match=reason):
            catalog.find(prefix)
