"""Work that the screen must not do. The benchmark `screen` times it."""

import asyncio
import random
import re

import chardet

from ctxchat.agent.forecast import forecaster
from ctxchat.tui import foresight
from ctxchat.tui.draw import flow
from ctxchat.tui.draw.block import markdown_blocks
from ctxchat.tui.draw.code import with_copy_links
from tests.server import Reply
from tests.tui.test_drawing import DOCUMENT, LONG

TABLE = "| name | value |\n|---|---|\n" + "".join(f"| row{at} | {'word ' * (at % 30)}|\n" for at in range(600))


def test_drafts_become_the_lines_of_the_whole_in_any_order():
    text = DOCUMENT * 30 + LONG["one paragraph"][:7000] + "\n\n" + LONG["open fence"][:7000]
    streamed, chance = flow.Flow(40), random.Random(1)
    for at in range(0, len(text), 700):
        streamed.feed(text[at : at + 700])
    assert streamed.lines != [line for block in markdown_blocks(text) for line in block.lines(40)]
    while streamed.deferred:
        streamed.finish(chance.choice(streamed.deferred))
    assert streamed.lines == [line for block in markdown_blocks(text) for line in block.lines(40)]


def test_code_is_copied_whole_before_it_is_laid_out():
    code = "\n".join(f"\tstep({at}, '{'漢 ' * (at % 40)}')  " + "\n" * (at % 3) for at in range(400)) + "\nend()"
    reply = flow.Flow(40)
    reply.feed(f"Run:\n\n```python\n{code}\n```\n\nDone.")
    assert reply.deferred
    assert with_copy_links(reply.lines)[1] == [code]


async def test_a_long_table_is_laid_out_only_where_it_is_seen(sit, server, monkeypatch):
    server.script(TABLE)
    async with sit() as person:
        await person.send("a table")
        work, lay_out = [], flow.lay_out
        monkeypatch.setattr(flow, "lay_out", lambda piece, *rest: (work.append(piece.text), lay_out(piece, *rest)))
        await person.pilot.resize_terminal(80, 40)
        await person.sees("row599")
        assert 0 < len("".join(work)) < len(TABLE) / 4
        seen = set()
        for _ in range(12):
            seen |= set(map(int, re.findall(r"row(\d+)", person.screen)))
            assert "|" not in person.screen
            await person.press("pageup")
        assert len(seen) > 80
        assert seen == set(range(min(seen), 600))


async def test_a_film_in_the_draft_is_refused_by_its_start_and_once(sit, workspace, monkeypatch):
    (workspace / "clip.mp4").write_bytes(b"\0\0\0\x18ftypmp42" + random.Random(1).randbytes(200_000))
    read, detect = [], chardet.detect
    monkeypatch.setattr(chardet, "detect", lambda data, **how: (read.append(len(data)), detect(data, **how))[1])
    async with sit() as person:
        await person.paste("@clip.mp4 ")
        await person.keys(*"see")
        assert "clip.mp4 is neither text nor" in person.screen
        assert 0 < sum(read) < 10_000


async def test_a_row_more_in_the_panel_does_not_lay_out_the_screen_and_emptying_the_box_plans_nothing(sit, monkeypatch):
    monkeypatch.setattr(foresight, "PAUSE", 1000)
    async with sit() as person:
        await person.sees("NEXT REQUEST")
        await person.keys("a", "backspace")
        panel, work = person.app.main.panel, []
        refresh, dry_run = panel.refresh, forecaster.dry_run
        monkeypatch.setattr(panel, "refresh", lambda *regions, **how: (work.extend(how), refresh(*regions, **how)))
        monkeypatch.setattr(forecaster, "dry_run", lambda *state: (work.append("plan"), dry_run(*state))[1])
        await person.keys("a")
        assert "■ messages" in person.screen
        await person.keys("backspace")
        assert "■ messages" not in person.screen
        assert not work


async def test_nothing_moves_beneath_a_question(sit, server):
    server.script(Reply(calls=[("write_file", {"path": "a.txt", "content": "x"})]), "Done.")
    async with sit() as person:
        await person.enter("write it")
        await person.sees("y Once")
        await person.settle()
        before = person.screen
        await asyncio.sleep(0.3)
        assert person.screen == before
        await person.keys("right", "enter")
        await person.sees("Done.")
