"""The ways text gets into the box: history, the queue, files, the user's editor, the palette, a recording."""

import os
import shlex
import sys
import threading

import pytest

from ctxchat.core.event import Review
from ctxchat.core.report import SetupWanted
from ctxchat.tui.clipboard import copy_to_system
from ctxchat.tui.screens import questions
from tests.server import Reply
from tests.tui.talk import ask, said


@pytest.fixture
def editor(monkeypatch, tmp_path):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))

    def use(status):
        monkeypatch.setenv("OPENAI_API_KEY", " and a key")
        code = "import os, sys; more = os.environ.get('OPENAI_API_KEY', ' and more')"
        code += "; print(more, file=open(sys.argv[1], 'a'), flush=True)"
        code += f"; sys.exit({status})"
        monkeypatch.setenv("VISUAL", shlex.join([sys.executable, "-c", code]))

    return use


async def test_the_editor_changes_the_draft_and_a_failure_loses_nothing(sit, editor, monkeypatch, tmp_path):
    async with sit() as person:
        editor(0)
        await person.press(*"some", "ctrl+x", "ctrl+e")
        await person.until(lambda: person.draft == "some and more")
        assert not list(tmp_path.glob("ctxchat-*.md"))
        editor(3)
        await person.press("ctrl+g")
        await person.sees("✗")
        assert [path.read_text() for path in tmp_path.glob("ctxchat-*.md")] == ["some and more and more\n"]
        monkeypatch.setenv("VISUAL", "no-such-editor")
        await person.press("ctrl+g")
        await person.sees("Cannot run no-such-editor")
        assert person.draft == "some and more"

        editor(0)
        asking = await ask(person, Review("Use this?", "the summary"))
        await person.press("ctrl+g")
        await person.sees("the summary and more")
        await person.keys("tab", "enter")
        assert await asking == "the summary and more"


async def test_up_takes_back_a_queued_input_and_reaches_other_sessions(sit, server):
    hold = threading.Event()
    server.script(Reply("Working on it", hold=hold))
    async with sit() as person:
        await person.enter("//help is a command")
        await person.sees("Working on it")
        await person.enter("second")
        await person.press("up")
        hold.set()
        await person.idle()
        assert (person.draft, said(server.last_request)) == ("second", ["/help is a command"])
    async with sit() as person:
        await person.press("up")
        assert person.draft == "//help is a command"


async def test_a_mentioned_file_is_completed_priced_and_sent(sit, server, workspace):
    (workspace / "notes.txt").write_text("The port is 8443.")
    (workspace / "notes.txt.old").write_text("")
    async with sit() as person:
        await person.press(*"read @no", "tab", *".old")
        assert "✗ notes.txt.old is empty" in person.screen
        await person.press(*["backspace"] * 4)
        assert "+ notes.txt · ~" in person.screen
        await person.press("enter")
        await person.sees("Noted.")
        assert server.last_request.mentions("The port is 8443.")
        assert "+ notes.txt · ~" not in person.screen


async def test_the_palette_runs_a_command_or_begins_one_and_keeps_the_draft(sit):
    async with sit() as person:
        await person.keys(*"hi", "f5")
        await person.press(*"ledger", "enter")
        await person.sees("What the model keeps word for word")
        await person.press("escape")
        await person.press("f5")
        await person.press(*"change setting", "enter")
        await person.until(lambda: person.draft == "/set ")
        await person.send("theme=light")
        assert (person.app.themes.name, person.draft) == ("light", "hi")


async def test_a_recording_is_typed_and_sent_under_its_label(sit, server):
    server.script("One.", "Two.")
    async with sit(demo=[(0, "hi"), (0, "and?")]) as person:
        await person.sees("Two.")
        assert "recording" in person.screen.split("\n")[0]
        assert said(server.last_request) == ["hi", "and?"]


async def test_typing_under_way_goes_past_the_set_up_screen(sit, monkeypatch, no_other_models):
    monkeypatch.setattr(questions, "PAUSE", 60)
    async with sit() as person:
        await person.press(*"hel")
        person.app.client.front.emit(SetupWanted(""))
        await person.sees("Paste a key")
        await person.keys(*"lo", "down", "enter", "escape")
        assert "Choose a model" in person.screen
        assert person.draft == "hello"


@pytest.mark.skipif(os.name == "nt", reason="needs a shell script")
async def test_inside_tmux_a_copy_goes_to_its_buffer_even_where_that_is_old(monkeypatch, tmp_path):
    (tmp_path / "tmux").write_text(f'#!/bin/sh\n[ "$2" = - ] && /bin/cat > "{tmp_path}/buffer"\n')
    (tmp_path / "tmux").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("TMUX", "yes")
    await copy_to_system("时区", dict(os.environ))
    assert (tmp_path / "buffer").read_text(encoding="utf-8") == "时区"


async def test_enter_completes_a_path_that_names_nothing_yet_and_sends_one_that_does(sit, server, workspace):
    (workspace / "src").mkdir()
    (workspace / "src" / "notes.txt").write_text("The port is 8443.")
    async with sit() as person:
        await person.press(*"read @src/no", "enter")
        assert (person.draft, server.count) == ("read @src/notes.txt ", 0)
        await person.press("enter")
        await person.sees("Noted.")
        assert server.last_request.mentions("The port is 8443.")
        await person.press(*"list @src", "enter")
        assert person.draft == ""
        await person.press(*"list @src/", "enter")
        await person.sees("src is a folder")
        await person.settle()
        assert person.draft == "list @src/"


async def test_what_is_found_in_the_background_shows_without_another_key(sit, workspace):
    (workspace / "src").mkdir()
    (workspace / "src" / "my_parser.py").write_text("x = 1")
    async with sit() as person:
        await person.paste("@nope.py and @pars")
        await person.sees("src/my_parser.py")
        await person.sees("nope.py does not exist")
        await person.press("tab", *"too")
        assert person.draft == "@nope.py and @src/my_parser.py too"
