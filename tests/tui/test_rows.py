"""What can be done with a message, by key and by mouse, and finding one."""

from tests.server import Reply
from tests.tui.talk import said

LONG_LINE = "total = " + " + ".join(["one"] * 40)
CODE = f"First:\n\n```python\nif x:\n\t{LONG_LINE}\n\nend\n```\n\n- then:\n  ```sh\n  make 测试\n  ```"


async def test_the_last_reply_and_any_block_of_code_are_copied(sit, server):
    server.script(CODE)
    async with sit() as person:
        await person.send("how?")
        assert "copy" not in person.screen
        await person.press("f7")
        await person.until(lambda: person.app.clipboard == CODE)
        await person.press("f8")
        await person.until(lambda: person.app.clipboard == "make 测试")
        await person.keys("tab", "left", "left", "enter")
        assert person.app.clipboard == f"if x:\n\t{LONG_LINE}\n\nend"
        await person.keys("up", "enter")
        assert person.app.clipboard == "how?"


async def test_a_message_is_edited_and_a_reply_retried(sit, server):
    server.script("One.", "Two.", "Three.", "Four.")
    async with sit() as person:
        await person.send("first", "second")
        await person.keys("tab", "up", "up", "up", "right", "enter")
        await person.sees("Edit your message")
        await person.press(*" again", "enter")
        await person.sees("Three.")
        await person.idle()
        assert said(server.last_request) == ["first again"]
        await person.hover("Three.")
        await person.click("retry")
        await person.sees("Four.")
        assert "Three." not in person.screen


async def test_a_cut_off_reply_is_continued_pinned_and_forked(sit, server):
    server.script(Reply("The first half", finish="length"), "and the rest.")
    async with sit() as person:
        await person.send("go")
        await person.click("continue")
        await person.sees("and the rest.")
        await person.idle()
        assert "· continue" not in person.screen
        await person.hover("The first half")
        await person.click("pin")
        await person.sees("Pinned, word for word in every request: The first half")
        await person.click("fork")
        await person.sees("This is a copy")
        assert "and the rest." not in person.screen


async def test_find_reaches_unloaded_messages_and_folded_results(sit, server, workspace, monkeypatch):
    monkeypatch.setattr("ctxchat.tui.widgets.transcript.PAGE", 2)
    (workspace / "ci.log").write_text("fine\n" * 90 + "the Quince failed\n")
    server.script("A quince.\n\nAnother quince.", Reply(calls=[("read_file", {"path": "ci.log"})]), "- item\n" * 70)
    async with sit() as person:
        await person.send("fruit?", "read the log")
    async with sit(size=(80, 24), resume=person.app.client.session_id) as person:
        await person.keys(*"draft", "f6")
        await person.press(*"QUINCE")
        await person.sees("2 of 2 messages")
        assert "the Quince failed" in person.screen
        await person.keys("enter", "enter")
        assert "1 of 2 messages" in person.screen
        assert person.app.screen.get_style_at(*person.find("quince.")).reverse
        await person.press("x")
        await person.sees("No match")
        await person.keys("escape", "!")
        assert person.draft == "draft!"


async def test_a_link_by_reference_keeps_its_label_and_an_index_is_left_alone(sit, server):
    server.script("See [the docs][1] on grid[row][col].\n\n[1]: https://example.org/docs")
    async with sit() as person:
        await person.send("where?")
        assert "See the docs[1] on grid[row][col]." in person.screen
        assert "[1]: https://example.org/docs" in person.screen
