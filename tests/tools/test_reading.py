import os
import random
import re

import pytest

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
    assert await desk.call("read_file", path="a b/é.txt") == "déjà\r\nvu\n"
    assert await desk.call("read_file", path=str(desk.root / "a b/é.txt"), offset=0, limit=0) == "déjà\r\nvu\n"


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
