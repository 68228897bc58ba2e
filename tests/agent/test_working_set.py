"""What the conversation is using stays in the request, and what it has left behind goes."""

import random

import pytest

from ctxchat.commands.kept import SECTIONS
from ctxchat.context.view import View
from ctxchat.core.entry import Result, User
from ctxchat.core.event import Recalled
from ctxchat.core.handles import handle
from ctxchat.formats.exporting import export_json
from ctxchat.formats.importing import read_conversations
from tests.harness import filler, prose, reads, summarise
from tests.server import Reply

SETTINGS = {"context__background": "false", "recall__auto": "false"}


def document(sentences):
    """Return a text that shares no phrase with the filler."""
    rng = random.Random(1)
    terms = ["tide", "reef", "kelp", "trench", "current", "plankton", "salt", "whale", "coral", "shelf", "gulf", "foam"]
    return "\n".join(f"Finding {number}: {' '.join(rng.sample(terms, 8))}." for number in range(sentences))


def sent_whole(chat, text):
    return all(map(chat.last.mentions, text.splitlines()))


async def send_document(chat, text):
    await chat.attach("sea.txt", text)
    await chat.send("What is this?")
    return handle(chat.logged(User)[-1].id)


async def discuss(chat, text, turns):
    for number in range(turns):
        chat.server.script(f"It says: {text.splitlines()[number]} {prose(200, number)}")
        await chat.send("Quote its best passage.")
        assert sent_whole(chat, text)


def listings(chat, count):
    """Return calls with long results that have nothing to do with any file."""

    async def listing(arguments):
        return prose(500, arguments["page"])

    chat.add_tool("listing", listing)
    return [Reply(prose(150, page), [("listing", {"page": page})]) for page in range(count)]


async def test_a_document_stays_while_the_talk_is_about_it_and_goes_once_it_has_moved_on(chat):
    await chat.open(**SETTINGS)
    text = document(200)
    await send_document(chat, text)
    await discuss(chat, text, 14)
    assert 1 <= len(chat.compactions) <= 3
    await chat.resume()
    await discuss(chat, text, 1)
    await chat.send(*filler(14, words=200))
    assert not sent_whole(chat, text)
    assert "no room" not in chat.notices


async def test_compacting_by_hand_takes_the_talk_about_a_document_that_stays(chat):
    await chat.open(window=32_000, **SETTINGS)
    text = document(600)
    await send_document(chat, text)
    await discuss(chat, text, 6)
    await chat.send("/compact", "And then?")
    assert chat.compactions[0].count >= 8
    assert sent_whole(chat, text)
    (with_document,) = [each["content"] for each in chat.last.messages if "<attachment" in str(each["content"])]
    assert with_document.endswith("What is this?")  # and is not joined to a later question


async def test_short_exchanges_do_not_show_that_the_talk_has_left_a_document(chat):
    await chat.open(**SETTINGS)
    text = document(220)
    await send_document(chat, text)
    await chat.send(*["Why is that?"] * 10)
    assert sent_whole(chat, text)


async def test_a_document_that_fits_the_window_stays_beyond_the_trigger(chat):
    await chat.open(window=32_000, context__trigger="3k", **SETTINGS)
    text = document(600)
    await send_document(chat, text)
    await discuss(chat, text, 12)
    assert 1 <= len(chat.compactions) <= 3


async def test_many_long_pastes_do_not_bring_a_compaction_at_every_turn(chat):
    await chat.open(**SETTINGS)
    await chat.send(*(prose(1100, seed) for seed in range(4)), *filler(16))
    assert 1 <= len(chat.compactions) <= 2


async def test_a_large_file_stays_whole_as_it_arrives_unless_the_user_has_set_a_limit(chat):
    text = document(120)
    (chat.workspace / "app.py").write_text(text)
    for settings, is_whole in (({}, True), ({"offload__over": "1k"}, False)):
        await chat.open(**settings)
        chat.server.script(reads("app.py"), "Done.")
        await chat.send("Look.")
        assert sent_whole(chat, text) == is_whole


async def test_a_read_does_not_outlast_a_later_change_to_its_file(chat):
    await chat.open("--yes", **SETTINGS)
    (chat.workspace / "app.py").write_text("untouched = 0\nold_value = 1\n")
    edit = Reply(calls=[("edit_file", {"path": "app.py", "old": "old_value = 1", "new": document(250)})])
    chat.server.script(reads("app.py"), edit, "Done.")
    await chat.send("Mend it.", "/compact", "Go on.")
    assert chat.compactions
    assert not chat.last.mentions("untouched = 0")


async def test_the_file_being_worked_on_outlasts_clearing_a_compaction_and_a_resume(chat):
    await chat.open("--yes", **SETTINGS)
    (chat.workspace / "app.py").write_text("first_version = 1\n" + document(10))
    rewrite = Reply(calls=[("write_file", {"path": "app.py", "content": "second_version = 2\n" + document(10)})])
    chat.server.script(reads("app.py"), rewrite, *listings(chat, 16), "Done.")
    await chat.send("Mend it.")
    assert chat.shrinks("clear") or len(chat.compactions) > 1
    await chat.send("/compact")
    await chat.resume()
    await chat.send("Go on.")
    assert chat.last.mentions("second_version = 2")
    assert not chat.last.mentions("first_version = 1")


async def test_a_read_that_was_read_again_is_not_kept(chat):
    await chat.open(**SETTINGS)
    (chat.workspace / "app.py").write_text(document(30))
    pages = [(3, 5), (1, 4), (5, 10), (20, 5)]
    calls = [("read_file", {"path": "app.py", "offset": offset, "limit": limit}) for offset, limit in pages]
    chat.server.script(*(Reply(calls=[call]) for call in calls), "Done.")
    await chat.send("Look.")
    assert [item.text for item in in_use(chat)] == [f"read_file app.py:{lines}" for lines in ("20-24", "5-14", "1-4")]


@pytest.mark.parametrize("loaded_by", ["model", "user"])
async def test_a_skill_outlasts_cuts(chat, loaded_by):
    folder = chat.workspace / ".agents/skills/release"
    folder.mkdir(parents=True)
    (folder / "SKILL.md").write_text(f"---\ndescription: Makes a release\n---\n{document(12)}")
    await chat.open("--yes", **SETTINGS)
    await chat.send("/trust")
    if loaded_by == "model":
        chat.server.script(Reply(calls=[("read_stored", {"handle": "skill:release"})]))
    chat.server.script(*listings(chat, 10), "Done.")
    await chat.send("Release it." if loaded_by == "model" else "/release now", *filler(8), "/compact", "Go on.")
    assert chat.compactions
    assert sent_whole(chat, document(12))


async def test_a_pin_brings_a_document_back_and_holds_it_until_it_is_unpinned(chat):
    await chat.open(**SETTINGS)
    text = document(150)
    name = await send_document(chat, text)
    await chat.send(*filler(8), "/compact", "Go on.")
    assert not sent_whole(chat, text)
    await chat.send(f"/pin {name}", *filler(14, words=200), "/offload", "/offload history")
    await chat.resume()
    await chat.send("Go on.")
    assert sent_whole(chat, text)
    (item,) = in_use(chat)
    await chat.send(item.remove, "/compact", "Go on.")
    assert not sent_whole(chat, text)


async def test_a_document_that_the_window_cannot_hold_is_not_pinned(chat):
    await chat.open(**SETTINGS)
    name = await send_document(chat, document(600))
    await chat.send(f"/pin {name}")
    assert "this window has room to hold" in chat.errors and "/unpin" not in chat.errors


async def test_what_a_compaction_kept_can_be_dropped_and_comes_back_with_an_undo(chat):
    await chat.open(**SETTINGS)
    (chat.workspace / "app.py").write_text("the_secret = 1")
    chat.server.script(reads("app.py"), prose(400))
    await chat.send("Look.", *filler(1, words=400), "/compact")
    assert chat.compactions[-1].kept
    await chat.send(f"/drop {handle(chat.logged(Result)[0].id)}", "Go on.")
    assert not chat.last.mentions("the_secret")
    await chat.send("/undo", "/fork", "Go on.")
    assert chat.last.mentions("the_secret = 1")


async def test_what_is_held_and_kept_survives_an_export(chat):
    await chat.open(**SETTINGS)
    text = document(150)
    name = await send_document(chat, text)
    await chat.send(f"/pin {name}", *filler(8), "/compact")
    (chat.workspace / "chat.json").write_text(export_json(chat.client.history.conversation()))
    (imported,) = read_conversations(chat.workspace / "chat.json")
    view = View(imported.entries)
    assert view.held == set(view.kept) == {chat.logged(User)[0].id}


async def test_the_user_is_told_when_a_document_has_to_go_and_each_question_brings_its_passages(chat):
    await chat.open(context__background="false")
    text = document(100) + "\nThe lighthouse keeper was called Brannock.\n" + document(100)
    name = await send_document(chat, text)
    chat.server.respond = lambda request: told.append(chat.notices) or summarise(request)
    told = []
    await chat.send(f"Compare it with this: {prose(2500)}")
    assert f"There is no room for the whole of {name} (sea.txt)" in told[-1]
    await chat.send("Tell me about its keeper.")
    assert chat.last.mentions("Brannock")
    await chat.send(*filler(2), "/compact", "Now the part on plankton and kelp.")
    assert {hit.entry for hit in chat.of(Recalled)[-1].hits} == {chat.logged(User)[0].id}


def in_use(chat):
    return next(section for section in (each(chat.chat) for each in SECTIONS) if section.title == "In use").items
