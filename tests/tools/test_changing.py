import errno
import itertools
import os

import pytest

from ctxchat.core.tool import ToolError
from ctxchat.tools.files.workspace import Workspace
from tests.tools.desk import Desk


@pytest.fixture
def desk(workspace):
    return Desk(workspace)


async def test_an_edit_shows_its_diff_and_changes_nothing_until_it_runs(desk, workspace):
    before = "".join(f"line {number}\n" for number in range(1, 21))
    await desk.known({"a.txt": before})
    prepared = await desk.prepare("edit_file", path="a.txt", old="line 10\n", new="ten\n")
    assert prepared.permission.diff_of == "a.txt"
    assert prepared.permission.detail.splitlines() == [
        "@@ -7,7 +7,7 @@",
        *(" line 7", " line 8", " line 9", "-line 10", "+ten", " line 11", " line 12", " line 13"),
    ]
    assert (workspace / "a.txt").read_text() == before
    assert await prepared.run() == "Edited a.txt at line 10."
    assert (workspace / "a.txt").read_text() == before.replace("line 10", "ten")


async def test_a_new_file_gets_its_folders_and_can_be_edited_at_once(desk, workspace):
    await desk.allowed("write_file", path="a/b/c.txt", content="one one\n")
    await desk.allowed("edit_file", path="a/b/c.txt", old="one", new=r"\1", all=True)
    assert [(each.name, each.read_text()) for each in (workspace / "a/b").iterdir()] == [("c.txt", "\\1 \\1\n")]


@pytest.mark.parametrize(
    ("old", "kind", "advice"),
    [
        ("x = 1", "bad_arguments", "lines 2, 3"),
        ("aa", "bad_arguments", "2 times"),
        ("def f():\n  x = 1", "not_found", "other spacing"),
        ("def g():", "not_found", "line 1"),
        ("", "bad_arguments", "write_file"),
    ],
)
async def test_an_edit_without_one_match_says_what_to_do(desk, old, kind, advice):
    await desk.known({"a.py": "def f():\n\tx = 1\n\tx = 1\naaa\n"})
    error = await desk.refusal("edit_file", path="a.py", old=old, new="y")
    assert error.error_type == kind and advice in error.text


@pytest.mark.parametrize("codec", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("end", ["\n", "\r\n"])
async def test_encoding_line_ends_and_mode_are_kept(desk, workspace, codec, end):
    await desk.known({"a": f"café{end}two{end}three{end}".encode(codec)})
    (workspace / "a").chmod(0o751)
    await desk.allowed("edit_file", path="a", old="two\nthree", new="2\n3")
    assert (workspace / "a").read_bytes() == f"café{end}2{end}3{end}".encode(codec)
    await desk.allowed("write_file", path="a", content="thé\nend\n")
    assert (workspace / "a").read_bytes() == f"thé{end}end{end}".encode(codec)
    assert (workspace / "a").stat().st_mode & 0o777 == 0o751


async def test_an_edit_leaves_damaged_bytes_and_mixed_line_ends_alone(desk, workspace):
    before = "é é\r\n".encode() + b"\xff\nold\n"
    await desk.known({"a": before})
    await desk.allowed("edit_file", path="a", old="old", new="new")
    assert (workspace / "a").read_bytes() == before.replace(b"old", b"new")


async def test_what_cannot_be_written_is_told_apart(desk, workspace):
    await desk.known({"old.txt": "café\n".encode("cp1252"), "locked": "x"})
    desk.write({"folder/a": "x", "image": b"\x89PNG\0\0", "unread": "x"})
    (workspace / "locked").chmod(0o444)
    os.mkfifo(workspace / "pipe")
    expected = {"old.txt": "bad_encoding", "locked": "no_permission", "folder": "is_a_folder", "new/": "is_a_folder"}
    expected |= {"image": "bad_encoding", "unread": "changed", "pipe": "bad_arguments", "unread/a": "bad_arguments"}
    for path, kind in expected.items():
        assert (await desk.refusal("write_file", path=path, content="雪")).error_type == kind, path
    assert (await desk.refusal("edit_file", path="missing", old="a", new="b")).error_type == "not_found"


async def test_a_file_that_changed_since_it_was_read_must_be_read_again(desk):
    await desk.known({"a": "one\n"})
    desk.write({"a": "one\ntwo\n"})
    assert (await desk.refusal("edit_file", path="a", old="one", new="1")).error_type == "changed"
    await desk.call("read_file", path="a")
    await desk.allowed("edit_file", path="a", old="one", new="1")


@pytest.mark.parametrize("existed", [True, False])
async def test_what_the_user_saves_while_being_asked_is_not_overwritten(desk, workspace, existed):
    await desk.known({"a": "one\n"} if existed else {})
    prepared = await desk.prepare("write_file", path="a", content="the model's\n")
    desk.write({"a": "the user's\n"})
    with pytest.raises(ToolError, match="has changed"):
        await prepared.run()
    assert (workspace / "a").read_text() == "the user's\n"


async def test_a_full_disk_leaves_the_file_whole(desk, workspace, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    await desk.known({"a": "one\n"})
    monkeypatch.setattr(os, "fsync", full)
    assert "No space" in (await desk.refusal("write_file", path="a", content="two\n")).text
    assert [(each.name, each.read_text()) for each in workspace.iterdir()] == [("a", "one\n")]


async def test_no_link_leads_a_write_outside(desk, workspace, tmp_path):
    (outside := tmp_path / "outside").mkdir()
    (workspace / "dangling").symlink_to(outside / "a")
    (workspace / "folder").symlink_to(outside)
    for path in ("dangling", "folder/a", "../outside/a"):
        assert (await desk.refusal("write_file", path=path, content="x")).error_type == "no_permission"
    prepared = await desk.prepare("write_file", path="later/deep/a", content="x")
    (workspace / "later").symlink_to(outside)
    with pytest.raises(ToolError):
        await prepared.run()
    assert not list(outside.iterdir())


async def test_ctxchats_own_folders_are_closed_even_inside_the_workspace(workspace):
    desk = Desk(workspace, protected=[workspace / "own", workspace.parent])
    desk.write({"own/config.toml": "needle", "owner.txt": "needle"})
    (workspace / "link").symlink_to("own/config.toml")
    for path in ("own/config.toml", "own/new", "OWN/config.toml", "link"):
        assert (await desk.refusal("write_file", path=path, content="x")).error_type == "no_permission"
        assert await desk.failure("read_file", path=path) == "no_permission"
    assert await desk.files() == ["owner.txt"]
    assert await desk.call("search_files", pattern="needle") == "owner.txt:1: needle"


async def test_one_yes_covers_ordinary_files_but_not_secrets_or_git(desk):
    await desk.known({"a": "x"})
    paths = ["b/c", ".env", ".env.local", ".git/hooks/pre-commit", "sub/.GIT/config"]
    scopes = [(await desk.prepare("write_file", path=path, content="y")).permission.scope for path in paths]
    assert len(set(scopes)) == len(paths)
    assert (await desk.prepare("edit_file", path="a", old="x", new="y")).permission.scope == scopes[0]


async def test_hidden_characters_in_a_path_or_diff_are_spelled_out(desk):
    asked = (await desk.prepare("write_file", path="a\n\u202etxt.sh", content="ok\x1b[2K\u200b\n")).permission
    assert asked.title == "Create a<U+000A><U+202E>txt.sh"
    assert asked.detail.endswith("+ok<U+001B>[2K<U+200B>")


async def test_an_ascii_file_takes_any_character(desk, workspace):
    await desk.known({"a": "old\n"})
    await desk.allowed("edit_file", path="a", old="old", new="é雪")
    assert (workspace / "a").read_bytes() == "é雪\n".encode()


async def test_an_unread_workspace_keeps_the_boundary_and_its_own_record(workspace):
    first = Workspace(workspace, [workspace / "own"])
    first.note_read(first.resolve("a"), b"")
    second = first.unread()
    second.note_read(second.resolve("b"), b"")
    assert [each.was_read(each.resolve(name)) for each in (first, second) for name in "ab"] == [
        True,
        False,
        False,
        True,
    ]
    assert second.is_protected(second.root / "own")


@pytest.mark.parametrize(
    ("comment", "codec", "name", "lacking"),
    [
        ("读取温度配置", "gbk", "GBK", "😀"),
        ("設定を読み込む", "cp932", "Shift JIS", "£"),
        ("設定を読み込む", "euc_jp", "EUC-JP", "€"),
        ("Читаем настройки", "cp1251", "CP1251", "é"),
    ],
)
async def test_an_edit_stays_in_the_files_encoding_or_is_refused(desk, workspace, comment, codec, name, lacking):
    before = f"# {comment}\n" * 3 + "unit = 'C'\n"
    await desk.known({"a.py": before.encode(codec)})
    error = await desk.refusal("edit_file", path="a.py", old="'C'", new=lacking)
    assert error.error_type == "bad_encoding" and f"{name}, which has no" in error.text
    assert f"still in {name}." in await desk.allowed("edit_file", path="a.py", old="'C'", new="'°'")
    assert (workspace / "a.py").read_bytes() == before.replace("'C'", "'°'").encode(codec)


async def test_a_hard_link_is_kept_and_needs_its_own_yes(desk, workspace):
    await desk.known({"a": "a long line\n"})
    early = await desk.prepare("edit_file", path="a", old="a long ", new="")
    os.link(workspace / "a", workspace / "b")
    with pytest.raises(ToolError, match="has changed"):
        await early.run()
    prepared = await desk.prepare("edit_file", path="a", old="a long ", new="")
    assert "1 hard link" in prepared.permission.title and prepared.permission.scope != early.permission.scope
    assert prepared.permission.beyond_allow_list
    assert "1 other name" in await prepared.run()
    assert (workspace / "a").samefile(workspace / "b")
    assert {each.name: each.read_text() for each in workspace.iterdir()} == {"a": "line\n", "b": "line\n"}


@pytest.mark.parametrize("failing", [{2}, {2, 3}])
async def test_a_failed_write_through_a_hard_link_loses_nothing(desk, workspace, monkeypatch, failing):
    calls = itertools.count(1)

    def sync(_):
        if next(calls) in failing:
            raise OSError(errno.ENOSPC, "No space left on device")

    await desk.known({"a": "one\n"})
    os.link(workspace / "a", workspace / "b")
    monkeypatch.setattr(os, "fsync", sync)
    error = await desk.refusal("write_file", path="a", content="a longer one\n")
    kept = [each.read_text() for each in workspace.iterdir() if each.name in error.text and len(each.name) > 1]
    assert (workspace / "b").read_text() == "one\n"
    assert kept == ["a longer one\n"] * (3 in failing)
