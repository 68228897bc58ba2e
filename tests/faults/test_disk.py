"""A disk that is full, read-only or damaged."""

import gc
import os
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

from ctxchat.core.entry import Assistant, User
from ctxchat.core.event import Returned
from ctxchat.store import database
from tests.faults.victim import formats
from tests.harness import filler, prose


@contextmanager
def full_disk(chat):
    """SQLite fails as it does on a full disk once its file may not grow."""
    store = chat.chat.runtime.catalog.database
    store.read("PRAGMA max_page_count = 1")
    yield
    store.read("PRAGMA max_page_count = 1000000")


async def test_on_a_full_disk_a_message_is_given_back_and_later_goes_through(chat, server):
    await chat.send("Hello.")
    long = prose(4000)
    with full_disk(chat):
        await chat.send(long)
    assert "Free some disk space" in chat.errors
    assert [event.text for event in chat.of(Returned)] == [long]
    assert len(server.requests) == 1
    await chat.send(long)
    await chat.resume()
    assert [entry.text for entry in chat.chat.session.shown(None, 9) if isinstance(entry, User)] == ["Hello.", long]


async def test_a_reply_that_cannot_be_saved_is_still_shown_and_can_be_asked_for_again(chat, server):
    await chat.send("Hello.")
    server.script(prose(4000))
    with full_disk(chat):
        await chat.send("Write a lot.")
    assert chat.outcome == "failed"
    assert f"copy it now:\n{prose(4000)}" in chat.notices
    await chat.send("/retry")
    assert (chat.outcome, chat.last.messages[-1]["content"]) == ("done", "Write a lot.")


async def test_a_transcript_that_cannot_be_written_does_not_stop_the_cut(chat, home):
    await chat.send(*filler(5))
    (home.data / "transcripts").write_text("in the way")
    await chat.send("/compact", "hi")
    assert "The messages themselves are saved" in chat.notices
    assert filler(1)[0] in chat.chat.session.read_stored(f"e{chat.cuts[0].id}")


async def test_an_unreadable_entry_is_reported_and_the_rest_goes_on(chat, server):
    await chat.read_files(3)
    await chat.send("/compact keep:8 messages")
    asker = [entry for entry in chat.logged(Assistant) if entry.calls][-1]
    for entry in (asker, chat.cuts[0]):
        chat.chat.runtime.catalog.database.write("UPDATE entries SET body = substr(body, 9) WHERE id = ?", entry.id)
    await chat.resume()
    await chat.send("hi")
    assert "2 records of this session cannot be read" in chat.notices
    assert chat.last.mentions("file0mark", "file1mark", "Read 2.")
    await chat.resume()
    assert chat.chat.session.shown(None, 2)[0].text == "hi"


@pytest.mark.parametrize("damage", ["header", "pages", "cut short"])
def test_a_damaged_database_is_named_and_never_overwritten(shell, home, damage):
    shell.begin(*filler(3))
    path = home.data / "ctxchat.db"
    with closing(sqlite3.connect(path)) as connection:
        connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    data = path.read_bytes()
    data = {
        "header": b"x" * 99 + data[99:],
        "pages": data[:4096] + b"x" * (len(data) - 4096),
        "cut short": data[:6000],
    }[damage]
    shutil.rmtree(home.data)
    home.data.mkdir()
    path.write_bytes(data)
    for done in (shell("sessions"), shell.run("my question")):
        assert done.status == 1
        assert "is damaged" in done.err
    assert path.read_bytes() == data


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions")
def test_a_read_only_store_can_be_listed_and_exported_and_says_why_it_cannot_go_on(shell, home, monkeypatch):
    session = shell.begin("the words")
    assert shell("sessions").status == shell("export", session).status == 0  # imports all that is needed below
    with tempfile.TemporaryDirectory() as name, closing(sqlite3.connect(home.data / "ctxchat.db")) as original:
        with closing(sqlite3.connect(Path(name, "ctxchat.db"))) as copy:
            original.backup(copy)
        Path(name, "ctxchat.db").chmod(0o444)
        Path(name).chmod(0o555)
        monkeypatch.setenv("CTXCHAT_HOME", name)
        assert shell("sessions", "--delete", "nothing").status == 2
        user = os.geteuid()
        os.seteuid(user or 65534)  # permissions do not bind root
        try:
            listed, exported, deleted = (
                shell("sessions"),
                shell("export", session),
                shell("sessions", "--delete", session),
            )
        finally:
            os.seteuid(user)
    assert session in listed.out
    assert "the words" in exported.out
    assert (deleted.status, "writable" in deleted.err) == (1, True)


def test_a_backup_precedes_a_migration_and_a_failed_one_changes_nothing(shell, home, monkeypatch):
    session = shell.begin("the words")
    monkeypatch.setattr(database, "MIGRATIONS", (*formats(1), "DELETE FROM entries;\nSELECT no_such_function();\n"))
    assert shell("sessions").status == 1
    monkeypatch.setattr(database, "MIGRATIONS", formats(1))
    assert shell.said(session) == ["the words"]
    (backup,) = home.data.glob("ctxchat.format-*.db")
    with closing(sqlite3.connect(backup)) as connection:
        assert connection.execute("PRAGMA user_version").fetchone() == (len(formats(0)),)
        assert connection.execute("SELECT count(*) FROM entries WHERE kind = 'user'").fetchone() == (1,)
    assert backup.stat().st_mode & 0o077 == 0


def test_an_export_that_does_not_fit_leaves_the_old_file(shell, home, workspace):
    resource = pytest.importorskip("resource")
    session, old = shell.begin(*filler(3)), shell.file("old.md", "the old export")
    assert shell("export", session).status == 0  # imports all that is needed below
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    with closing(sqlite3.connect(home.data / "ctxchat.db")) as reader:
        reader.execute("SELECT * FROM sessions").fetchall()  # keeps SQLite's side files, so only the export must grow
        gc.collect()  # closes the connections of the calls so far
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
        try:
            done = shell("export", session, "-o", old)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (done.status, "Nothing there was changed" in done.err) == (1, True)
    assert old.read_text() == "the old export"
    assert sorted(each.name for each in workspace.iterdir()) == ["in.jsonl", "old.md"]


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_output_to_a_full_disk_is_called_that(shell):
    session = shell.begin("the words")
    with Path("/dev/full").open("w") as full:
        done = subprocess.run(
            [sys.executable, "-m", "ctxchat", "export", session],
            stdout=full,
            stderr=subprocess.PIPE,
            text=True,
            check=False,
        )
    assert done.returncode == 1
    assert done.stderr.startswith("ctxchat: Cannot write the output: No space left")
    assert done.stderr.count("\n") == 1


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions")
def test_side_files_are_writable_again_with_the_database(shell, home):
    shell.begin("the words")
    with closing(sqlite3.connect(home.data / "ctxchat.db")) as reader:
        reader.execute("SELECT * FROM sessions").fetchall()
        sides = [home.data / "ctxchat.db-wal", home.data / "ctxchat.db-shm"]
        for path in sides:
            path.chmod(0o400)
        assert shell.run("-c", "more").status == 0
        assert [path.stat().st_mode & 0o777 for path in sides] == [0o600, 0o600]


@pytest.mark.parametrize("first", ["search", "message"])
def test_a_damaged_search_index_is_made_again(shell, home, first):
    session = shell.begin("the zebra crossing", "/memory add I keep bees", *filler(3))
    gc.collect()  # closes the connections of the calls so far
    path = home.data / "ctxchat.db"
    with closing(sqlite3.connect(path)) as connection:
        connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        (page,) = connection.execute("SELECT rootpage FROM sqlite_master WHERE name = 'passages_data'").fetchone()
    with path.open("r+b") as file:
        file.seek((page - 1) * 4096)
        file.write(b"x" * 4096)
    assert "Every session is whole" in shell("doctor").out
    if first == "message":
        assert shell.run("-c", "more").status == 0
    assert session in shell("sessions", "zebra").out
    assert "is intact" in shell("doctor").out


def test_a_deleted_session_is_in_no_backup_and_no_unsent_message(shell, home, monkeypatch):
    session, other = shell.begin("quokka first"), shell.begin("wombat stays")
    monkeypatch.setattr(database, "MIGRATIONS", (*formats(0), "CREATE TABLE later (x);\n"))
    assert "It is kept in" in shell("run", "-r", session, "--set", "nonsense=1", "quokka unsent").err
    assert shell("sessions", "--delete", session).status == 0
    (backup,) = home.data.glob("ctxchat.format-*.db")
    assert b"wombat" in backup.read_bytes()
    assert [path for path in home.data.rglob("*") if path.is_file() and b"quokka" in path.read_bytes()] == []
    assert shell.said(other) == ["wombat stays"]
