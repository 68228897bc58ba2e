"""Nothing that is typed or pasted is lost, doubled or sent early."""

import threading

from tests.pictures import plain
from tests.server import Reply
from tests.server.images import urls_of
from tests.tui.talk import said


async def test_a_typed_message_is_sent_and_answered(sit, server):
    server.script("Hello **there**.")
    async with sit() as person:
        await person.press(*"hix", "backspace", "ctrl+j", *"you", "shift+enter", "!")
        await person.sees("Ctrl+J newline")
        await person.press("enter")
        await person.sees("Hello there.")
        assert said(server.last_request) == ["hi\nyou\n!"]
        assert person.draft == ""


async def test_a_paste_is_one_draft_until_enter(sit, server):
    async with sit() as person:
        await person.paste("one\r\ntwo\x1b[2J\rthree\n")
        assert (person.draft, server.count) == ("one\ntwo\nthree\n", 0)
        await person.send("four")
        assert said(server.last_request) == ["one\ntwo\nthree\nfour"]


async def test_a_dragged_image_is_attached(sit, server, workspace):
    (workspace / "a shot.png").write_bytes(plain(11))
    async with sit() as person:
        await person.paste(f"'{workspace}/a shot.png' ")
        assert person.draft == f'@"{workspace}/a shot.png" '
        await person.send("What is it?")
        assert len(urls_of(server.last_request)) == 1


async def test_a_huge_paste_stays_whole_behind_its_chip(sit):
    huge = "a line of a long log file\n" * 40_000
    async with sit() as person:
        await person.paste(huge)
        await person.press("left", "left", "!")
        assert "[paste 1: 40,000 lines, 1M characters]!" in person.screen
        assert person.draft == huge + "!"
        await person.press("backspace", "backspace")
        assert person.draft == ""


async def test_a_path_is_a_message_and_a_wrong_command_comes_back(sit, server):
    async with sit() as person:
        await person.send("/etc/hosts is empty", "/compct now")
        assert said(server.last_request) == ["/etc/hosts is empty"]
        assert person.draft == "/compct now"


async def test_inputs_during_a_reply_are_queued_and_sent_once_in_order(sit, server):
    hold = threading.Event()
    server.script(Reply("Working on it", hold=hold))
    async with sit() as person:
        await person.enter("first")
        await person.sees("Working on it")
        await person.enter("second")
        await person.enter("third")
        await person.press(*"unsent")
        assert "queued › second" in person.screen
        hold.set()
        await person.idle()
        assert said(server.last_request) == ["first", "second", "third"]
        assert person.draft == "unsent"
        assert "queued" not in person.screen


async def test_escape_keeps_the_partial_reply_and_hands_back_the_queue(sit, server):
    hold = threading.Event()
    server.script(Reply("Half of it", hold=hold))
    async with sit() as person:
        await person.enter("first")
        await person.sees("Half of it")
        await person.enter("second")
        await person.enter("third")
        await person.press(*"typing", "escape")
        await person.sees("Incomplete: interrupted")
        hold.set()
        assert person.screen.count("Half of it") == 1
        assert person.draft.split() == ["second", "third", "typing"]


async def test_up_recalls_inputs_and_keeps_the_draft(sit):
    async with sit() as person:
        await person.send("one", "two")
        await person.press(*"draft", "up", "up")
        assert person.draft == "one"
        await person.press("down", "down")
        assert person.draft == "draft"


async def test_readline_keys(sit):
    async with sit() as person:
        await person.press(*"one two", "ctrl+w", "ctrl+a", "ctrl+y", "ctrl+d", "ctrl+f", "ctrl+k")
        assert person.draft == "twon"


async def test_enter_sends_a_command_file_that_is_named_in_full(sit, server, tmp_path):
    (tmp_path / ".claude/commands").mkdir(parents=True)
    (tmp_path / ".claude/commands/review.md").write_text("---\nargument-hint: [branch]\n---\nReview the change.")
    async with sit() as person:
        await person.paste("/review")
        await person.sees("[branch]")
        await person.press("enter")
        assert person.draft == ""
        await person.idle()
        assert server.requests[-1].mentions("Review the change.")


async def test_commands_are_completed(sit):
    async with sit() as person:
        await person.press(*"/comp")
        assert "❯ /compact" in person.screen
        await person.press("tab")
        assert person.draft.strip() == "/compact"


async def test_the_panel_counts_the_draft(sit):
    async with sit() as person:
        assert "■ messages" not in person.screen
        await person.paste("several words of a draft")
        assert "■ messages" in person.screen


async def test_ctrl_c_quits_only_the_second_time_and_the_draft_is_there_next_time(sit, monkeypatch):
    monkeypatch.setattr("ctxchat.tui.widgets.key_bar._NOTE_FOR", 60)
    async with sit() as person:
        await person.send("hello")
        await person.press(*"half a thought", "ctrl+d", "ctrl+c")
        assert "Ctrl+C again quits" in person.screen
        await person.pilot.press("ctrl+c")
        assert person.app.return_code == 0
    async with sit(resume=person.app.client.session_id) as person:
        assert person.draft == "half a thought"
        assert "Noted." in person.screen


async def test_a_prompt_from_the_command_line_is_sent_and_the_chat_stays_open(sit, server):
    server.script("It is 8443.", "Yes.")
    async with sit(prompt="which [b]port?") as person:
        await person.sees("It is 8443.")
        await person.enter("sure?")
        await person.sees("Yes.")
        assert server.count == 2 and server.last_request.mentions("which [b]port?", "sure?")
