"""Every change to the context is on one stack, and /undo takes back the top."""

import re

import pytest

from ctxchat.core.entry import Result, User
from tests.harness import SUMMARY, filler


@pytest.mark.parametrize("spelling", ["e{0}", "E{0}", "e{0}..e{0}"])
async def test_undo_takes_back_a_restore_however_it_was_spelt(chat, spelling):
    await chat.read_files(3)
    await chat.send("/clear-tools keep:0", "/restore " + spelling.format(chat.logged(Result)[0].id), "one")
    assert chat.last.mentions("file0mark") and not chat.last.mentions("file1mark")
    await chat.send("/undo", "two")
    assert "1 message restored" in chat.notices
    assert not any(chat.last.mentions(f"file{number}mark") for number in range(3))


async def test_a_small_undo_gives_sizes_that_differ(chat):
    await chat.send(*filler(6), "Hello there.", "Goodbye.")
    await chat.send(f"/drop e{chat.logged(User)[-2].id}", "/undo")
    sizes = re.search(r"went from (\d,\d{3}) to (\d,\d{3}) tokens", chat.notices)
    assert sizes and sizes[1] != sizes[2]


async def test_undo_takes_back_the_wording_of_a_summary_and_leaves_the_compaction(chat):
    await chat.send(*filler(6), "/compact keep:0", "/summary My own words.", "one")
    assert chat.last.mentions("My own words.") and not chat.last.mentions(SUMMARY)
    await chat.send("/undo", "two")
    assert "summary reworded" in chat.notices
    assert chat.last.mentions(SUMMARY) and not chat.last.mentions("My own words.")


async def test_a_summary_s_wording_goes_with_its_compaction(chat):
    await chat.send("/pin port 8443", *filler(6), "/compact keep:0", "/summary My own words.")
    await chat.send(f"/undo e{chat.compactions[0].id}", "/undo", "hi")
    assert not chat.last.mentions("port 8443")


async def test_edits_of_every_kind_come_off_in_the_reverse_order(chat):
    await chat.send("/pin first pin", *filler(6))
    edits = {
        "/system Be a pirate.": "Be a pirate.",
        "/notes [ ] feed the heron": "feed the heron",
        "/compact keep:0": SUMMARY,
        "/pin port 8443": "port 8443",
    }
    await chat.send(*edits, "/unpin 1", "hi")
    assert chat.last.mentions(*edits.values()) and not chat.last.mentions("first pin")
    await chat.send("/undo", "hi")
    assert chat.last.mentions("first pin") and "the removal of “first pin”" in chat.notices
    left = list(edits.values())
    while left:
        await chat.resume()
        await chat.send("/undo", "hi")
        assert not chat.last.mentions(left.pop()) and chat.last.mentions(*left)
    await chat.send("/undo", "/undo", "hi")
    assert "There is nothing to undo." in chat.errors
    assert chat.last.mentions("You are a helpful assistant")


async def test_a_handle_is_pinned_in_either_letter_case(chat):
    await chat.send("The heron nests behind the boathouse.")
    await chat.send(f"/pin E{chat.logged(User)[0].id}")
    assert list(chat.client.history.view.pins) == ["The heron nests behind the boathouse."]


async def test_what_a_handoff_brought_is_not_undone(chat):
    await chat.send("/pin port 8443", *filler(2), "/handoff", "/undo", "hi")
    assert "There is nothing to undo." in chat.errors
    assert chat.last.mentions("port 8443")
