"""Recall, memory and tools on the screen."""

from tests.harness import filler, summarise
from tests.server import Reply


async def test_a_row_shows_what_recall_brought_back_and_is_dimmed_once_that_has_left(sit, server):
    async with sit() as person:
        server.respond = summarise
        server.script("Local birds.", "The heron nests behind the boathouse.")
        await person.send("Hello.", "What did you see?", *filler(3), "/compact keep:0")
        await person.send("Where does the heron nest?")
        await person.click("▸ recalled")
        assert "│ The heron nests behind the boathouse." in person.screen
        for command, is_dimmed in (("Thanks.", False), ("/drop recalled", True), ("/undo", False)):
            await person.send(command)
            assert "▾ recalled" in person.screen
            assert ("┊ ▾ recalled" in person.screen) == is_dimmed


async def test_a_hit_jumps_to_its_place_and_can_be_pinned(sit, chat):
    async with sit() as person:
        await chat.send("Local birds.", "The heron nests behind the boathouse.", *filler(40, words=10))
        await person.send("/new", f"/sessions {chat.client.sessions()[0].id}")
        assert "boathouse" not in person.screen
        await person.send("/recall heron")
        await person.sees("Recall: heron")
        await person.press("enter")
        assert "Recall: heron" not in person.screen
        assert "▎ The heron nests behind the boathouse." in person.screen
        await person.send("/recall heron")
        await person.sees("Recall: heron")
        await person.press("p")
        await person.idle()
        assert list(chat.chat.session.view.pins) == ["The heron nests behind the boathouse."]


async def test_the_memory_screen_lists_edits_and_forgets(sit, chat):
    async with sit(size=(80, 24)) as person:
        await person.send("/memory add I like [tea].", "/memory add I cycle.", "/memory")
        await person.sees("everywhere, from you")
        await person.press("f")
        await person.until(lambda: len(chat.chat.memories.all()) == 1)
        await person.sees("1. I like [tea].")
        await person.press("enter")
        await person.sees("Memory 1")


async def test_quitting_by_key_proposes_memories_first(sit, chat, server):
    async with sit(config="[memory]\nextract = true") as person:
        await person.send("I am a vet.")
        server.script("- The user is a vet.")
        await person.press("ctrl+d")
        await person.until(lambda: "Proposed for memory" in chat.notices)
    await chat.open()
    assert [(each.text, each.proposed) for each in chat.chat.memories.all()] == [("The user is a vet.", True)]


async def test_the_tools_screen_switches_a_tool_off(sit, chat, server):
    async with sit() as person:
        await person.send("/tools")
        await person.sees("15 definitions in each request")
        await person.press("down", "enter")
        await person.sees("off     read_file")
        await person.press("escape")
        server.script(Reply(calls=[("read_file", {"path": "a"})]))
        await person.send("hi")
        assert "read_file" not in chat.last.tools
        assert "✗ unknown tool" in person.screen


async def test_a_hit_from_another_session_opens_at_its_place(sit, chat):
    async with sit() as person:
        await chat.send("Local birds.", "The heron nests behind the boathouse.", *filler(40, words=10))
        await person.send("/new", "/recall in:all heron")
        await person.sees("user · Local birds.")
        await person.press("enter")
        await person.sees("▎ The heron nests behind the boathouse.")
