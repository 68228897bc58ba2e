"""What /retry and /edit take back, and what they leave."""

import pytest

from tests.harness import filler, prose
from tests.server import Reply

CUTS = ["/compact keep:0 messages", "/compact", "/offload history", "/clear-tools keep:0"]


@pytest.mark.parametrize("cut", CUTS)
async def test_a_retry_runs_no_command_twice_whatever_was_cut(chat, server, workspace, cut):
    await chat.open("--yes")
    await chat.send(*filler(2))
    server.script(Reply(calls=[("shell", {"command": "echo x >> ran.txt"})]), prose(2500))
    await chat.send("Run it.", cut)
    server.script("Another answer.")
    await chat.send("/retry")
    assert chat.outcome == "done"
    # A model that was not shown the call would make it again.
    assert chat.last.mentions("Run it.", "echo x >> ran.txt")
    assert (workspace / "ran.txt").read_text() == "x\n"


async def test_a_retry_keeps_the_compaction_the_users_summary_and_pins(chat):
    await chat.send(*filler(8, 300), "short", "/compact", "/summary MY OWN", "/pin Use tabs.", "/retry")
    for _ in range(2):
        assert chat.last.mentions("MY OWN", "Use tabs.", "short")
        assert len(chat.last.messages) < 12
        await chat.resume()
        await chat.send("more")
    assert "Taken back" not in chat.notices


async def test_a_rewind_names_the_cuts_and_pins_that_go_with_it(chat, server):
    server.script("The first answer.")
    await chat.send("first", "/pin", *filler(8, 300), "/compact")
    await chat.send(f"/edit e{chat.chat.session.containing('first')[0]} another start")
    assert f"Taken back with it: e{chat.compactions[0].id}" in chat.notices
    assert "No longer pinned: The first answer." in chat.notices
    assert not chat.last.mentions("The first answer.")


async def test_an_edit_attaches_what_it_mentions(chat, workspace):
    (workspace / "a.txt").write_text("the file's words")
    await chat.send("hello", "/edit look at @a.txt")
    assert chat.last.mentions("the file's words")
