"""Undo, resume and rewind, which all read the one log."""

from tests.harness import SUMMARY, filler, prose, reads
from tests.server import Fault


async def test_undo_restores_history_and_keeps_later_turns(chat):
    await chat.send("Hello.", "the port is 8443", *filler(8), "/compact", "carry on", "/undo", "which port?")
    assert chat.last.mentions("the port is 8443", "carry on", *filler(8))
    assert not chat.last.mentions(SUMMARY)
    assert chat.chat.session.status(chat.cuts[0].id) == "undone"
    assert chat.client.gauge().trigger == 4915


async def test_an_undone_automatic_cut_is_not_redone_until_the_window_is_full(chat, server):
    await chat.open()
    while not chat.cuts:
        await chat.send_patiently(prose(120))
    await chat.send("/undo", "hi")
    await chat.resume()
    await chat.send("hi")
    assert len(chat.cuts) == 1
    await chat.send_patiently(*filler(12))
    assert len(chat.cuts) == 2
    assert not server.refused


async def test_any_cut_can_be_undone_and_takes_the_compactions_built_on_it_along(chat):
    await chat.read_files(4)
    await chat.send("/clear-tools keep:0", *filler(3), "/compact keep:4 messages", *filler(3), "/compact")
    cleared, first, second = chat.cuts
    await chat.send(f"/undo e{first.id}", "hi")
    assert [chat.chat.session.status(cut.id) for cut in (cleared, first, second)] == ["live", "undone", "undone"]
    assert chat.last.mentions("Read file 1.")
    assert not chat.last.mentions("file1mark")
    await chat.send("/undo", "hi", "/undo", f"/undo e{first.id}")
    assert chat.last.mentions("file1mark")
    assert "nothing to undo" in chat.errors
    assert "not a cut that is in force" in chat.errors


async def test_a_retry_takes_back_the_summary_that_described_the_old_reply(chat, server):
    await chat.send(*filler(5))
    server.script(f"The old answer. {prose(200)}", "The new answer.")
    await chat.send("the question", "/compact keep:0", "/retry", "hi")
    assert chat.last.mentions("Note 1:", "the question", "The new answer.")
    assert not chat.last.mentions(SUMMARY)
    assert not chat.last.mentions("The old answer.")
    assert any("The old answer." in getattr(entry, "text", "") for entry in chat.chat.session.conversation().entries)


async def test_a_retry_after_a_failure_in_a_tool_loop_runs_nothing_twice(chat, server, workspace):
    (workspace / "a").write_text("alpha")
    server.script(reads("a"), Fault(400, "no"), "It says alpha.")
    await chat.send("Read a.", "/retry")
    assert chat.requests[-1].messages == chat.requests[-2].messages
    assert chat.outcome == "done"
