"""Where a session's title comes from."""

import pytest

from ctxchat.agent.session import library
from ctxchat.agent.session.importing import store_conversation
from ctxchat.core.entry import Assistant, User
from ctxchat.core.session import Conversation
from ctxchat.recall.across import WideSearch
from ctxchat.recall.archive import Archive
from tests.harness import SUMMARY, filler, is_summary


async def compact_on(chat, topic):
    chat.server.respond = lambda request: f"TOPIC: {topic}\n{SUMMARY}" if is_summary(request) else None
    before = len(chat.compactions)
    await chat.send(*filler(5), "/compact")
    assert len(chat.compactions) > before


def titles_for_models(chat, word):
    archive = Archive(chat.chat.runtime.catalog.database, "all", for_model=True)
    return {found.hit.source.title for found in WideSearch(archive, word).hits()}


@pytest.mark.parametrize("greeting", ["hi", "Hello, are you there?", "你好", "Bonjour !"])
async def test_a_greeting_gives_way_to_the_first_message_of_substance(chat, greeting):
    await chat.send(greeting, "ok")
    assert chat.client.title == greeting
    await chat.resume()
    await chat.send("Hi again!\nFix the upload test", "And then the download test")
    assert [each.title for each in chat.client.sessions()] == ["Fix the upload test"]


async def test_the_title_passes_over_a_message_that_is_dropped_or_taken_back(chat):
    await chat.send("My password is Quillfeather", "Paint the fence")
    first = chat.logged(User)[0].id
    await chat.send(f"/drop e{first}")
    assert chat.client.title == "Paint the fence"
    await chat.resume()
    assert [each.title for each in chat.client.sessions()] == ["Paint the fence"]
    await chat.send("/undo")
    assert chat.client.title == "My password is Quillfeather"
    await chat.send(f"/edit e{first} Mend the gate")
    assert chat.client.title == "Mend the gate"


async def test_the_first_summary_names_the_session_for_good(chat):
    await chat.send("Fix the upload test")
    await compact_on(chat, "Expired links on CI")
    await chat.resume()
    assert chat.client.title == "Expired links on CI"
    await compact_on(chat, "Something later")
    assert chat.client.title == "Expired links on CI"


@pytest.mark.parametrize("dropped", [1, -1], ids=["summarised", "still in view"])
async def test_a_drop_of_anything_that_the_summariser_saw_withholds_its_title_from_models(chat, dropped):
    await chat.send("Paint the fence")
    await compact_on(chat, "Quillfeather's fence")
    assert titles_for_models(chat, "fence") == {"Quillfeather's fence"}
    await chat.send(f"/drop e{chat.logged(User)[dropped].id}")
    assert titles_for_models(chat, "fence") == {""}


@pytest.mark.parametrize("titled_by", ["message", "summary"])
async def test_a_fork_from_before_the_source_of_its_title_withholds_the_title_once_that_is_dropped(chat, titled_by):
    await chat.send("hello", "Quillfeather is my password")
    original = chat.client.session_id
    secret = chat.logged(User)[-1].id
    if titled_by == "summary":
        await compact_on(chat, "Quillfeather")
    await chat.send(f"/fork e{chat.logged(Assistant)[0].id}", "Paint the fence")
    assert titles_for_models(chat, "fence") == {chat.client.title} and "Quillfeather" in chat.client.title
    await chat.send(f"/sessions {original}", f"/drop e{secret}")
    assert titles_for_models(chat, "fence") == {""}


@pytest.mark.parametrize("elsewhere", [False, True])
async def test_a_chosen_title_stays(chat, elsewhere):
    await chat.send("hi")
    if elsewhere:
        library.rename(chat.chat.runtime.catalog, chat.client.session_id, "Mine")
    else:
        await chat.send("/rename Mine")
    await compact_on(chat, "Expired links on CI")
    assert [each.title for each in chat.client.sessions()] == ["Mine"]


async def test_an_import_keeps_its_title_and_says_where_it_came_from(chat):
    await chat.open()
    catalog = chat.chat.runtime.catalog
    entries = (User(id=1, text="hi"), Assistant(id=2, text="Hello."), User(id=3, text="Herons eat what?"))
    named, _ = store_conversation(catalog, Conversation.of_program("Claude Code", "12", "Birds", entries), "12.jsonl")
    unnamed, _ = store_conversation(catalog, Conversation("", entries), "talk.json")
    assert (named.imported_from, unnamed.imported_from) == ("Claude Code", "talk.json")
    assert unnamed.title == "Herons eat what?"
    await chat.send(f"/sessions {named.id}")
    await compact_on(chat, "Expired links on CI")
    assert chat.client.title == "Birds"
