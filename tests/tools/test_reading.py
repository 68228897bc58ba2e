import json
import os
import random
import re

import pytest

from ctxchat.core.tool import ToolError
from ctxchat.tools.files import deadline
from tests.tools.desk import Desk


@pytest.fixture
def desk(workspace):
    return Desk(workspace)


async def pages(desk, **arguments):
    offset = 1
    while True:
        page = await desk.call("read_file", offset=offset, **arguments)
        note = re.search(r"\n\[Lines [^\n]*?(?:offset=(\d+)|End of file)\.\]\Z", page)
        yield page[: note.start()] if note else page
        if not note or not note[1]:
            return
        assert int(note[1]) > offset
        offset = int(note[1])


@pytest.mark.parametrize("codec", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
async def test_a_small_file_is_returned_as_it_is(desk, codec):
    desk.write({"a b/é.txt": "déjà\r\nvu\n".encode(codec)})
    expected = "déjà\r\nvu\n" + ("" if "utf-8" in codec else f"\n[Read as {codec.upper()}.]")
    assert await desk.call("read_file", path="a b/é.txt") == expected
    assert await desk.call("read_file", path=str(desk.root / "a b/é.txt"), offset=0, limit=0) == expected


async def test_every_page_and_search_names_the_encoding(desk):
    desk.write({"a.py": ("x = 1\n" + "# Привет, мир\n").encode("cp1251"), "b.py": "# мир\n"})
    assert "x = 1\n\n[Read as CP1251.]\n[Lines 1-1" in await desk.call("read_file", path="a.py", limit=1)
    found = await desk.call("search_files", pattern="мир")
    assert found == "a.py:2: # Привет, мир\nb.py:1: # мир\n[Read as CP1251: a.py.]"


@pytest.mark.parametrize(
    ("real", "asked"),
    [
        ("Screenshot at 9.41\u202fAM.txt", "Screenshot at 9.41 AM.txt"),
        ("re\u0301sume\u0301/cv.md", "résumé/cv.md"),
        ("Tom\u2019s \u2013 notes", "Tom's - notes"),
        ("a\u200b", "a"),
        ("a", "a\u200b"),
        ("b ", "b"),
        ("README.md", "readme.md"),
        ("source/utils.py", "sources/util.py"),
        ("app.tsx", "app.js"),
        ("server.ini", "./server/server.ini"),
        ("src/app.py", "project/src/app.py"),
        ("季度报告.txt", "季度报表.txt"),
    ],
)
async def test_not_found_names_the_real_file_so_that_it_can_be_read(desk, real, asked):
    desk.write({real: "found", "other.txt": ""})
    if (desk.root / asked).exists():
        pytest.skip("this file system takes both for one name")
    with pytest.raises(ToolError) as caught:
        await desk.call("read_file", path=asked)
    assert caught.value.error_type == "not_found"
    assert (await desk.refusal("edit_file", path=asked, old="a", new="b")).text == caught.value.text
    named = re.search(r'Did you mean (".*")\?', caught.value.text)[1]
    assert named.isprintable() and "\u0301" not in named
    assert await desk.call("read_file", path=json.loads(named)) == "found"


async def test_not_found_names_nothing_unlike_closed_or_outside(workspace):
    desk = Desk(workspace, protected=[workspace / "config.toml"])
    desk.write({"config.toml": "", "../outside/plan.txt": ""})
    (workspace / "link").symlink_to(workspace.parent / "outside")
    for path in ("config.tom", "etc/config.toml", "links/plan.txt", "top/link/plan.txt", "zebra"):
        with pytest.raises(ToolError, match="Use list_files"):
            await desk.call("read_file", path=path)


async def test_a_page_says_where_it_is_and_how_to_go_on(desk):
    desk.write({"a": "1\n2\n3\n4", "empty": ""})
    assert (
        await desk.call("read_file", path="a", offset=2, limit=2) == "2\n3\n\n[Lines 2-3 of 4. Continue with offset=4.]"
    )
    assert await desk.call("read_file", path="a", offset=4) == "4\n[Lines 4-4 of 4. End of file.]"
    assert await desk.failure("read_file", path="a", offset=5) == "bad_arguments"
    assert "empty" in await desk.call("read_file", path="empty")


@pytest.mark.parametrize(
    "text", ["x" * 450_001, "😀" * 120_000, "你" * 400_000, "line\r\n" * 80_000], ids=["ascii", "emoji", "cjk", "lines"]
)
async def test_pages_are_bounded_and_join_up_to_the_file(desk, text):
    desk.write({"big": text})
    found = [page async for page in pages(desk, path="big")]
    assert "".join(found) == text
    assert max(len(page.encode()) for page in found) <= 200_000


async def test_any_limit_reads_everything_once(desk):
    rng = random.Random(1)
    for _ in range(25):
        text = "".join(rng.choices(["a", "é", "\n", "\r\n", "\r", "\u2028", "b" * 49_999], k=rng.randrange(1, 14)))
        desk.write({"a": text})
        assert "".join([page async for page in pages(desk, path="a", limit=rng.randrange(4))]) == text


async def test_failures_are_told_apart(desk):
    desk.write({"folder/a": "x", "image": b"\x89PNG\r\n\x1a\n\0\0"})
    os.mkfifo(desk.root / "pipe")
    (desk.root / "loop").symlink_to("loop")
    (desk.root / "spiral").symlink_to("spiral/on")
    expected = {
        "missing": "not_found",
        "folder/a/b": "not_found",
        "loop": "not_found",
        "folder": "is_a_folder",
        "image": "bad_encoding",
        "pipe": "bad_arguments",
        "a\0b": "bad_arguments",
        "\ud83d": "bad_arguments",
        "n" * 5000: "bad_arguments",
    }
    assert {path: await desk.failure("read_file", path=path) for path in expected} == expected
    assert await desk.failure("read_file", path="spiral") in ("not_found", "bad_arguments")


@pytest.mark.skipif(os.geteuid() == 0, reason="root may read anything")
async def test_an_unreadable_file_is_no_permission(desk):
    desk.write({"a": "x"})
    (desk.root / "a").chmod(0)
    assert await desk.failure("read_file", path="a") == "no_permission"


async def test_a_read_is_bounded_in_time(desk, monkeypatch):
    desk.write({"a": "x"})
    monkeypatch.setattr(deadline, "SECONDS", 0)
    assert await desk.failure("read_file", path="a") == "timed_out"


async def test_the_workspace_knows_whether_a_file_changed_since_it_was_read(desk):
    desk.write({"a": "one"})
    path = desk.workspace.resolve("a")
    assert not desk.workspace.was_read(path)
    await desk.call("read_file", path="./a")
    desk.write({"a": "one"})
    assert desk.workspace.was_read(path) and not desk.workspace.changed_since_read(path)
    desk.write({"a": "two"})
    assert desk.workspace.changed_since_read(path)
    await desk.call("read_file", path="a")
    assert not desk.workspace.changed_since_read(path)
    path.unlink()
    assert desk.workspace.changed_since_read(path)
