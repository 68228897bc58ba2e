import json
import sqlite3
from contextlib import closing

import pytest

from ctxchat.store.database import Database
from ctxchat.store.lock import SessionLock
from tests.harness import filler, prose
from tests.server import Reply

TALK = [{"role": "user", "content": "Hello there"}, {"role": "assistant", "content": "Hi."}]


@pytest.fixture
def eventful(shell, server):
    """A session with every sort of cut."""
    shell.file("notes.txt", prose(300))
    server.script(Reply(calls=[("read_file", {"path": "notes.txt"})]))
    cuts = "/compact keep:2 messages", "/summary In my words.", prose(500), "/offload", "/undo"
    return shell.begin("read 它 \x1b[31m", "/clear-tools keep:0", "/pin port 8443", *filler(3), *cuts, "last", "/retry")


def imported(shell, *texts):
    talk = [{"role": "user", "content": "Title"}, *({"role": "assistant", "content": text} for text in texts)]
    return shell("import", "--json", shell.file("talk.json", json.dumps(talk))).json[0]["id"]


def test_sessions_are_listed_latest_first(shell):
    assert shell("sessions") == (0, "", "No sessions.\n")
    first, second = shell.begin("apples", "more"), shell.begin("pears")
    listed = [(each["id"], each["title"], each["messages"]) for each in shell("sessions", "--json").json]
    assert listed == [(second, "pears", 2), (first, "apples", 4)]
    assert [line.split()[0] for line in shell("sessions").out.splitlines()] == [second, first]


def test_sessions_name_their_folder_and_here_keeps_to_this_one(shell, tmp_path):
    (other := tmp_path / "other").mkdir()
    ours = shell.begin("apples")
    assert "no session to continue in" in shell("export", "-c", "--here", "--workspace", str(other)).err
    theirs = shell.begin("pears")
    moved = shell("run", "-r", theirs, "--workspace", str(other), "more")
    assert "another folder" not in moved.err
    assert shell("sessions", "--json").json[0]["workspace"] == str(other)
    assert shell("sessions").out.splitlines()[0].endswith("other)")
    assert [each["id"] for each in shell("sessions", "--here", "--json").json] == [ours]
    assert "apples" in shell("export", "-c", "--here").out
    assert "No session in" in shell("export", theirs, "--here").err
    told = shell("run", "-c", "go on").err
    assert "belongs to another folder" in told and "-c --here" in told


def test_search_takes_any_script_and_reads_query_syntax_as_text(shell):
    ids = {
        "chinese": imported(shell, "我们讨论数据库迁移的计划"),
        "syntax": imported(shell, 'Use NOT NULL in "title:x" (see a*b)'),
        "plain": imported(shell, "The café calls parseHeader"),
    }
    expected = {
        "chinese": ["数据库", "迁移 计划"],
        "syntax": ["NOT", "NOT NULL", '"title:x', "(see", "a*b"],
        "plain": ["CAFE", "header", "pars"],
        None: ["库数", "café OR null", "NEAR(a b)", "*", '"', "%", "\udcff"],
    }
    for name, queries in expected.items():
        for query in queries:
            found = [each["id"] for each in shell("sessions", "--json", query).json]
            assert found == ([ids[name]] if name else []), query
    assert "我们讨论数据库迁移的计划" in shell("sessions", "数据库").out


def test_delete_removes_one_session_with_its_files(shell, eventful, home):
    other = imported(shell, "stays")
    assert list(home.data.glob("transcripts/*/*.md"))
    assert shell("sessions", "--delete", eventful).status == 0
    assert [each["id"] for each in shell("sessions", "--json").json] == [other]
    assert not list(home.data.glob("transcripts/*"))


def test_an_open_session_can_be_read_but_not_written_or_deleted(shell, home):
    session = shell.begin("hello")
    lock = SessionLock(Database(home.data), session)
    refused = shell("run", "-c", "hi"), shell("sessions", "--delete", session)
    assert all(done.status == 2 and "open in another" in done.err for done in refused)
    assert shell("context", session).status == shell("export", session).status == 0
    lock.release()


def test_context_shows_the_next_request_and_changes_nothing(shell, server, eventful):
    before, count = shell("export", eventful, "--json").out, server.count
    shown = shell("context", eventful, "--json").json
    assert (sum(shown["parts"].values()), shown["window"]) == (shown["tokens"], 8192)
    assert "summary" in shell("context", eventful).out
    assert (shell("export", eventful, "--json").out, server.count) == (before, count)
    shell("run", "-r", eventful, "next")
    assert server.last_request.messages == [*shown["messages"], {"role": "user", "content": "next"}]
    assert server.last_request.body["tools"] == shown["tools"]


def test_markdown_export_is_uncut(shell, eventful, workspace):
    text = shell("export", eventful).out
    assert all(each in text for each in (*filler(3), prose(500), "read_file"))
    assert "\x1b" not in text
    assert shell("export", eventful, "-o", "out.md") == (0, "", "")
    assert (workspace / "out.md").read_text("utf-8") == text
    assert shell("export", eventful, "-o", "absent/out.md").status == 1


def test_json_export_imports_without_loss(shell, eventful, workspace):
    shell("export", eventful, "-o", "out.json")
    [copy] = shell("import", "out.json", "--json").json
    assert copy["id"] != eventful
    assert shell("export", copy["id"], "--format", "json").out == (workspace / "out.json").read_text("utf-8")
    first, second = (shell("context", each, "--json", *shell.model()).json for each in (eventful, copy["id"]))
    assert first["messages"] == second["messages"]


@pytest.mark.parametrize("kind", ["system", "user", "assistant", "result", "compaction", "shrink"])
def test_a_damaged_session_exports_imports_and_goes_on(shell, eventful, home, kind):
    with closing(sqlite3.connect(home.data / "ctxchat.db")) as database, database:
        database.execute(
            "UPDATE entries SET body = '{' WHERE id = (SELECT min(id) FROM entries WHERE kind = ?)", [kind]
        )
    done = shell("export", eventful, "--format", "json")
    assert (done.status, done.err) == (0, "ctxchat: Left out 1 record that cannot be read.\n")
    [copy] = shell("import", shell.file("out.json", done.out), "--json").json
    assert shell("export", copy["id"], "--format", "json").out == done.out
    assert shell.run("-r", copy["id"], "go on")[:2] == (0, "Noted.\n")


@pytest.mark.parametrize("ids", [(1, 1), (2, 1), (0, 1), (1, 1 << 40)])
def test_an_export_whose_ids_do_not_rise_is_refused(shell, ids):
    export = {"version": 1, "entries": [{"kind": "user", "id": each, "text": "hi"} for each in ids]}
    done = shell("import", shell.file("bad.json", json.dumps(export)))
    assert done.status == 1
    assert "its id is" in done.err


def test_an_export_with_half_a_character_imports(shell):
    export = {"version": 1, "title": "\ud83d", "entries": [{"kind": "user", "id": 1, "text": "cut \ud83d"}]}
    assert shell("import", shell.file("odd.json", json.dumps(export))).status == 0
    assert shell.said() == ["cut \ufffd"]


def test_importing_twice_stores_once(shell):
    path = shell.file("talk.json", json.dumps(TALK))
    [first] = shell("import", path, "--json").json
    assert (first["title"], first["messages"]) == ("Hello there", 2)
    assert "imported before" in shell("import", path).err
    assert shell("sessions", "--json").json == [first]


def test_import_goes_on_after_a_bad_file(shell):
    done = shell("import", shell.file("bad.json", "[{"), "absent.json", "--json", shell.file("a", json.dumps(TALK)))
    assert (done.status, len(done.json)) == (1, 1)
    assert all(name in done.err for name in ("bad.json", "absent.json"))


def test_config_names_where_each_setting_came_from(shell):
    flags = "--config", shell.file("mine.toml", "[clear]\nkeep = 5"), "--set", "context.keep=10%"
    shown = shell("config", "--json", *flags).json
    assert (shown["clear.keep"]["value"], shown["context.keep"]["value"]) == (5, "10%")
    assert "mine.toml" in shown["clear.keep"]["origin"]
    assert "--set" in shown["context.keep"]["origin"]
    assert "clear.keep = 5" in shell("config", *flags).out
