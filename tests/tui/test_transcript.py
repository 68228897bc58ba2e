import re
import threading

import pytest

from ctxchat.tui.widgets import transcript
from tests.server import Fault, Reply
from tests.tui.talk import SUMMARY, long_talk
from tests.tui.test_panel import panel_text

PARAGRAPH = "The quick brown fox jumps over the lazy dog, again and again. " * 4 + "FINIS"


async def test_scrolling_up_holds_while_a_reply_arrives(sit, server):
    hold = threading.Event()
    numbered = "\n".join(f"line {number}." for number in range(80))
    server.script(Reply(numbered, calls=[("list_files", {})], hold=hold), "The very end.\n\n" * 30)
    async with sit(size=(80, 24)) as person:
        await person.enter("count")
        await person.sees("line 79.")
        await person.press("pageup")
        before = person.screen.split("\n")[1:15]
        assert "more below" in person.screen
        hold.set()
        await person.idle()
        assert [line[:70].rstrip() for line in person.screen.split("\n")[1:15]] == [
            line[:70].rstrip() for line in before
        ]
        await person.click("more below")
        assert "The very end." in person.screen
        assert "more below" not in person.screen


async def test_older_messages_load_as_the_user_scrolls_up(sit, monkeypatch):
    monkeypatch.setattr(transcript, "PAGE", 4)
    async with sit(size=(80, 24)) as person:
        await person.send(*(f"question {number}." for number in range(16)))
    async with sit(size=(80, 24), resume=person.app.client.session_id) as person:
        assert len(person.app.main.transcript.blocks) < 32
        seen = person.screen
        for _ in range(8):
            await person.press("pageup")
            seen += person.screen
        assert all(f"▎ question {number}." in seen for number in range(16))
        assert len(person.app.main.transcript.blocks) == 32


async def test_tool_calls_and_reasoning_fold_by_mouse_and_by_keyboard(sit, server, workspace):
    (workspace / "notes.txt").write_text("the port is 8443\n")
    server.script(Reply(calls=[("read_file", {"path": "notes.txt"})]), Reply("Found.", reasoning="Let me ponder."))
    async with sit() as person:
        await person.send("look")
        assert "8443" not in person.screen
        assert "ponder" not in person.screen
        await person.click("read_file notes.txt")
        assert "the port is 8443" in person.screen
        await person.press("tab")
        await person.press("enter", "up", "enter")
        assert "Let me ponder." in person.screen
        assert "8443" not in person.screen
        await person.press(*"undo it")
        assert person.draft == "undo it"


async def test_a_cut_marks_what_it_took_and_can_be_opened_and_undone(sit, server):
    async with sit(window=8000, size=(120, 70)) as person:
        await long_talk(person, server)
        server.script(SUMMARY)
        await person.send("/compact keep:2 messages")
        assert re.search(r"┊ assistant e\d+ · summarised", person.screen)
        assert re.search(r"\d\d:\d\d \d+ messages summarised", panel_text(person))
        await person.click("open · undo")
        assert ".md" in person.screen
        assert "Question 0" in person.screen
        await person.press("escape")
        await person.click("undo")
        await person.idle()
        assert "· summarised" not in person.screen
        assert "undone" in person.screen


@pytest.mark.parametrize(
    ("command", "word"), [("/compact keep:2 messages", "cleared"), ("/offload history", "offloaded")]
)
async def test_messages_without_a_summary_are_not_called_summarised(sit, server, command, word):
    async with sit(window=8000, size=(120, 70), config='[context]\nstrategy = "window"') as person:
        await long_talk(person, server)
        await person.send(command)
        assert re.search(rf"┊ assistant e\d+ · {word}", person.screen)
        assert re.search(rf"▸ \d+ messages {word}, ", person.screen)


async def test_an_incomplete_reply_is_marked_and_a_failure_is_a_row(sit, server):
    server.script(Reply("Cut short", finish="length"), Fault(400, "Not like that"))
    async with sit() as person:
        await person.send("one", "two")
        assert person.screen.count("Cut short") == 1
        assert "▲ Incomplete: cut off at the length limit" in person.screen
        assert "✗ " in person.screen


async def test_an_edit_that_was_refused_does_not_look_like_one_that_was_made(sit, server, workspace):
    (workspace / "a.py").write_text("one")
    server.script(Reply(calls=[("edit_file", {"path": "a.py", "old": "one", "new": "two"})]))
    async with sit() as person:
        await person.send("change it")
        assert "edit_file a.py · ✗ not written" in person.screen


async def test_a_copy_has_no_borders_and_no_added_line_breaks(sit, server):
    server.script(f"{PARAGRAPH}\n\n```make\nall:\n\techo 你好 done\n```")
    async with sit(size=(80, 24)) as person:
        await person.send("go")
        await person.drag("The quick", "done")
        await person.press("ctrl+c")
        assert person.app.clipboard == f"{PARAGRAPH}\n\nall:\n\techo 你好 done"
        await person.click("FINIS", times=2)
        await person.press("ctrl+c", "x")
        assert (person.app.clipboard, person.draft) == ("FINIS", "x")
