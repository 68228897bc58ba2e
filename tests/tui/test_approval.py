"""Approvals, the bell, and sessions of other folders."""

import asyncio

from textual import events

from ctxchat.core.event import Confirm
from ctxchat.core.tool import Permission
from ctxchat.tui import bell
from ctxchat.tui.screens import approval, questions
from tests.harness import prose
from tests.server import Reply
from tests.tui.talk import ask

PERMISSION = Permission("shell", "Run a command", "running it", "ls", "sh", rules=("shell(ls *)",))


async def test_one_key_allows_for_good_below_the_explanation_and_tools_removes_the_rule(sit, server):
    async with sit(size=(80, 24)) as person:
        explained = Reply(prose(300) + "\n\nThat is why.", calls=[("shell", {"command": "echo a"})])
        server.script(explained, Reply(calls=[("shell", {"command": "echo b"})]), "Done.")
        await person.enter("Go.")
        await person.sees("3 allows shell(echo <text>)")
        assert "2 allows, for this session, `echo` with no other options, on any text" in person.screen
        await person.until(lambda: "That is why." in person.screen)
        assert person.find("That is why.")[1] < person.find("Run a command")[1] >= 12  # the lower half
        await person.press("3")
        await person.idle()
        assert "Done." in person.screen and person.app.main.transcript.size.height > 15
        await person.send("/tools")
        await person.sees("Always allowed in this workspace: shell(echo <text>)")
        await person.press("enter")
        await person.until(lambda: "Always allowed" not in person.screen)
        assert person.app.client.tools().kept == ()


async def test_a_key_that_begins_a_word_or_comes_too_soon_goes_to_the_draft(sit, monkeypatch):
    monkeypatch.setattr(approval, "ALONE", 0.2)
    async with sit() as person:
        monkeypatch.setattr(questions, "PAUSE", 60)
        asking = await ask(person, PERMISSION)
        await person.press("3")
        monkeypatch.setattr(questions, "PAUSE", 0)
        await person.press(*" yes no")
        await person.press("y", "enter")
        await asyncio.sleep(0.4)
        assert not asking.done() and person.draft == "3 yes noy"
        assert "Your draft: 3 yes noy" in person.screen
        asking.cancel()


async def test_the_key_before_2_and_3_allows_once(sit):
    async with sit() as person:
        asking = await ask(person, PERMISSION)
        await person.press("1")
        await person.until(asking.done)
        assert (asking.result().allow, person.draft) == ("once", "")


async def test_a_confirmation_is_as_high_as_its_text(sit):
    async with sit() as person:
        asking = asyncio.create_task(person.app.client.front.asker.confirm(Confirm("Sure?", "one\ntwo", "Go", "Stay")))
        await person.sees("two")
        assert person.find("Stay")[1] - person.find("two")[1] == 2
        await person.keys("right", "enter")
        assert await asking


async def test_the_bell_rings_only_for_someone_who_is_elsewhere(sit, server, monkeypatch):
    async with sit() as person:
        rung = []
        monkeypatch.setattr(person.app, "bell", lambda: rung.append(True))

        async def rings_for_question():
            rung.clear()
            asking = await ask(person, PERMISSION)
            asking.cancel()
            await person.until(lambda: PERMISSION.title not in person.screen)
            return len(rung)

        async def rings_for(text):
            rung.clear()
            server.script("Yes.")
            person.app.main.submit(text)
            await person.idle()
            return len(rung)

        assert await rings_for_question() == 0
        person.app.post_message(events.AppBlur())
        await person.settle()
        assert (await rings_for_question(), await rings_for("short")) == (1, 0)
        monkeypatch.setattr(bell, "LONG_TURN", 0)
        assert await rings_for("long") == 1
        await rings_for("/set bell=false")
        assert (await rings_for_question(), await rings_for("long")) == (0, 0)


async def test_a_session_of_another_folder_says_so_and_offers_this_folders_latest(sit, chat, tmp_path):
    (other := tmp_path / "other").mkdir()
    await chat.open("--workspace", str(other))
    await chat.send("pears")
    theirs = chat.client.session_id
    async with sit() as person:
        chat.server.script("Yes.")
        await person.send("apples")
        ours = person.app.client.session_id
        await person.press("f3")
        assert "pears" in person.screen
        await person.press("tab")
        assert "pears" not in person.screen and "this folder" in person.screen
        await person.keys("escape")
        await person.send(f"/sessions {theirs}")
        shown = " ".join(" ".join(line[:84] for line in person.screen.splitlines()).split())
        assert "other/ · " in shown and "belongs to another folder" in shown and f"/sessions {ours}" in shown
