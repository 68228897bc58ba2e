"""An edit leaves every byte that it does not mean to change as it was."""

import random

import pytest

from tests.server import Reply
from tests.tools.desk import Desk

RUSSIAN = "Не удалось открыть файл настроек"
# Each has a mark, a codec, a phrase, and bytes that would not survive being decoded and encoded again.
FORMS = [
    (b"", "utf-8", RUSSIAN, b"\x92"),
    (b"", "utf-8", "😀 找不到文件", b"\xe4\xbd"),
    (b"\xef\xbb\xbf", "utf-8", RUSSIAN, b"\xff\0"),
    (b"\xff\xfe", "utf-16-le", RUSSIAN, b""),
    (b"\xfe\xff", "utf-16-be", "😀 找不到文件", b""),
    (b"\xff\xfe\0\0", "utf-32-le", RUSSIAN, b""),
    (b"\0\0\xfe\xff", "utf-32-be", RUSSIAN, b""),
    (b"", "cp1250", "Příliš žluťoučký kůň úpěl ďábelské ódy", b""),
    (b"", "cp1251", RUSSIAN, b""),
    (b"", "cp1252", "Die Größe der Datei wurde geändert", b""),
    (b"", "koi8-r", RUSSIAN, b""),
    (b"", "gbk", "无法打开配置文件，请检查路径", b""),
    (b"", "big5", "這是一個測試檔案", b"\xa2\xcc"),
    (b"", "cp932", "設定ファイルを読み込みます", b"\xfb\xfc"),
    (b"", "euc_jp", "設定ファイルを読み込みます", b""),
    (b"", "cp949", "설정 파일을 열 수 없습니다", b""),
]
ENDS = [["\n"], ["\r\n"], ["\r"], ["\n", "\r\n"], ["\n", "\r\n", "\r"]]


@pytest.mark.parametrize(("mark", "codec", "phrase", "odd"), FORMS, ids=[form[1] for form in FORMS])
async def test_only_the_changed_words_change(workspace, mark, codec, phrase, odd):
    desk = Desk(workspace)
    rng = random.Random(codec)
    for ends in ENDS * 3:
        before = mark
        for number in range(8):
            before += f"k{number} {phrase} ".encode(codec) + rng.choice([b"", odd]) + f" v{number}".encode(codec)
            if number < 7 or rng.random() < 0.5:
                before += rng.choice(ends).encode(codec)
        desk.write({"a": before})
        shown = (await desk.call("read_file", path="a")).partition("\n[Read as")[0].splitlines(keepends=True)
        lines = [line.replace("\r\n", "\n").replace("\r", "\n") for line in shown]
        first = rng.randrange(8)
        last = rng.randrange(first, 8)
        whole = rng.random() < 0.3 and len(ends) < 3
        old = "".join(lines if whole else lines[first : last + 1])
        new = old
        expected = before
        for word in (f"k{first}", f"v{last}"):
            other = rng.choice(["x", "other", phrase])
            new = new.replace(word, other)
            expected = expected.replace(word.encode(codec), other.encode(codec))
        if whole:
            await desk.allowed("write_file", path="a", content=new)
        else:
            await desk.allowed("edit_file", path="a", old=old, new=new)
        assert (workspace / "a").read_bytes() == expected


@pytest.mark.parametrize(
    ("before", "old", "new", "after"),
    [
        (b"a\nb\nc\r\nd\n", "c\n", "c\nnew\n", b"a\nb\nc\r\nnew\nd\n"),
        (b"a\nb\nc\r\nd\n", "c", "c\nnew", b"a\nb\nc\r\nnew\r\nd\n"),
        (b"a\r\nb\nc\r\n", "a\nb\nc", "b\nc", b"b\nc\r\n"),
        (b"a\r\nb", "b", "b\nc", b"a\r\nb\r\nc"),
        (b"a\rb\nc\n", "a\rb", "a\nb", b"a\nb\nc\n"),
        (b"a\nb\r\na\r\nb\n", "a\nb", "a\nB", b"a\nB\r\na\r\nB\n"),
        (b"\xc3\xa9 it\x92s\n", "it\ufffds", "it's", b"\xc3\xa9 it's\n"),
    ],
)
async def test_lines_and_damage_change_only_where_the_edit_says(workspace, before, old, new, after):
    desk = Desk(workspace)
    await desk.known({"a": before})
    await desk.allowed("edit_file", path="a", old=old, new=new, all=True)
    assert (workspace / "a").read_bytes() == after


async def test_a_guess_is_named_and_no_rule_lets_an_edit_rely_on_it(chat, server, workspace):
    (workspace / "a.csv").write_bytes("Dvořák;Plzeň;1\n".encode("cp1250"))
    await chat.open(tools__allow=["edit_file"])
    server.script(
        Reply(calls=[("read_file", {"path": "a.csv"})]),
        Reply(calls=[("edit_file", {"path": "a.csv", "old": "Plzeň;1", "new": "Plzeň;2"})]),
        Reply(calls=[("edit_file", {"path": "a.csv", "old": "Plzeň", "new": "Třebíč"})]),
        "Done.",
    )
    await chat.send("change it")
    assert "a.csv was read as CP1250, which is a guess" in chat.notices
    assert chat.last.mentions("Dvořák;Plzeň", "Read as CP1250", "Not allowed")
    assert (workspace / "a.csv").read_bytes() == "Dvořák;Plzeň;2\n".encode("cp1250")


async def test_a_yes_to_ordinary_edits_does_not_cover_writing_in_a_guess(workspace):
    desk = Desk(workspace)
    await desk.known({"a.csv": "Dvořák;Plzeň\n".encode("cp1250")})
    plain = await desk.prepare("edit_file", path="a.csv", old="Plzeň", new="Brno")
    accented = await desk.prepare("edit_file", path="a.csv", old="Plzeň", new="Třebíč")
    assert accented.permission.title == "Edit a.csv, writing non-ASCII characters in CP1250, which is a guess"
    assert accented.permission.scope != plain.permission.scope
    await accented.run()
    assert (workspace / "a.csv").read_bytes() == "Dvořák;Třebíč\n".encode("cp1250")
