"""Diffs in the transcript, in an approval and in /diff."""

import random
import re

import pytest

from ctxchat.core.tool import Permission
from ctxchat.tools.showing import as_logged, diff
from ctxchat.tui.draw.diff import UnfoldedDiff, diff_blocks, folded_diff
from ctxchat.tui.draw.line import copied
from tests.server import Reply
from tests.tui.talk import ask
from tests.tui.test_drawing import texts

ALLOWED = '[tools]\nallow = ["shell", "write_file"]'


def unified(old, new):
    return diff("a.py", "".join(f"{line}\n" for line in old), "".join(f"{line}\n" for line in new), "\n")


def hunks(old, new):
    return unified(old, new).hunks


def diff_lines(text, path, width):
    return UnfoldedDiff(text, path).lines(width, whole=True)


def with_role(lines, word):
    return ["".join(span.text for span in line.spans if word in span.role) for line in lines]


def test_a_diff_has_numbers_colours_and_the_changed_words_marked():
    old = ["import os", "wait = retry(3, slow)"]
    new = ["import os", "# Try for longer.", "wait = retry(30, slow)"]
    lines = diff_lines(hunks(old, new), "a.py", 40)
    assert texts(lines) == [
        "1   import os",
        "2 - wait = retry(3, slow)",
        "2 + # Try for longer.",
        "3 + wait = retry(30, slow)",
    ]
    assert with_role(lines, "underline") == ["", "3", "", "30"]
    assert with_role(lines, "code-keyword")[0] == "import"
    assert copied(lines[1].spans) == "-wait = retry(3, slow)"


@pytest.mark.parametrize("seed", range(4))
def test_each_line_of_a_long_diff_is_whole_and_has_its_number_in_its_file(seed):
    chance = random.Random(seed)
    old = [f"{chance.choice(['', '-', '+', '@@ ', ' '])}line {number}" for number in range(700)]
    new = [line + "!" if chance.random() < 0.05 or 200 < at < 600 else line for at, line in enumerate(old)]
    new[chance.randrange(700)] = "x" * 13_000
    del new[50:55]
    shown = []
    for line in diff_lines(hunks(old, new), "a.txt", 100):
        if number := line.lead[0].text.strip(" …"):
            shown.append([int(number), copied(line.spans)])
        elif line.spans:
            shown[-1][1] += copied(line.spans)
    for number, text in shown:
        assert text[1:] == (old if text[0] == "-" else new)[number - 1]
    assert len(shown) == len([line for line in hunks(old, new).split("\n") if not line.startswith("@@")])


def test_a_huge_diff_is_drawn_in_small_parts():
    blocks = diff_blocks(hunks([], ["x = 1"] * 20_000 + ["y" * 100_000]), "a.py")
    assert max(len(block.text) for block in blocks) <= 3000


@pytest.mark.parametrize("size", [1, 2, 5, 9, 40, 3000])
@pytest.mark.parametrize("earlier", range(0, 14, 3))
def test_a_fold_never_ends_between_a_removed_line_and_its_replacement(earlier, size):
    old = ["start", *(f"old {number}" for number in range(size)), "end"]
    new = [*["added"] * earlier, "start", *(f"new {number}" for number in range(size)), "end"]
    lines, _ = folded_diff(as_logged(unified(old, new)).text, "a.py", 60, 12)
    shown = "\n".join(texts(lines))
    assert re.findall(r"- old (\d+)", shown) == re.findall(r"\+ new (\d+)", shown)
    assert "+" in shown and len(lines) <= 16


async def test_diff_lists_the_files_and_shows_one_at_a_time(sit, server):
    calls = [("write_file", {"path": f"{name}.py", "content": f"{name} = 1\n"}) for name in ("ant", "bee", "cat")]
    async with sit(size=(80, 24), config=ALLOWED) as person:
        server.script(Reply(calls=calls), "Done.")
        await person.send("Write them.", "/diff")
        await person.sees("1 + ant = 1")
        assert re.search(r"cat\.py +\+1 −0", person.screen) and "bee = 1" not in person.screen
        await person.press("right")
        await person.sees("1 + bee = 1")
        await person.click("cat.py")
        await person.sees("1 + cat = 1")
        await person.press("c")
        assert "+++ b/ant.py\n@@ -0,0 +1,1 @@\n+ant = 1\n--- /dev/null" in person.app.clipboard


async def test_an_unfolded_diff_is_drawn_as_it_comes_into_view(sit, server):
    content = "".join(f"row_{number} = 1\n" for number in range(1, 401))
    async with sit(config=ALLOWED) as person:
        server.script(Reply(calls=[("write_file", {"path": "a.py", "content": content})]), "Done.")
        await person.send("Write it.")
        await person.click("… 388 more lines")
        transcript = person.app.main.transcript
        assert not any("row_250" in line.text for block in transcript.blocks for line in block.lines(80))
        transcript.scroll_lines(240)
        await person.sees("250 + row_250 = 1")


async def test_a_folded_command_shows_its_last_line(sit, server):
    async with sit(config=ALLOWED) as person:
        server.script(Reply(calls=[("shell", {"command": "printf 'fir%s\\n12 pas%s\\n' st sed"})]), "Done.")
        await person.send("Test it.")
        assert "│ 12 passed" in person.screen and "│ first" not in person.screen


async def test_a_small_approval_spends_its_rows_on_the_change_and_has_one_key_for_each_answer(sit):
    change = hunks([], [f"row_{number} = 1" for number in range(100)])
    permission = Permission("edit_file", "Edit a.py", "changing files", change, diff_of="a.py", rules=("x",))
    async with sit(size=(80, 24)) as person:
        asking = await ask(person, permission)
        await person.sees("row_13 ")
        assert re.search("y Once +2 This session +3 Always +n No +r Say why not", person.screen)
        assert "Esc stop the turn" in person.screen and "allow once" not in person.screen
        await person.press("y")
        assert (await asking).allow == "once"
