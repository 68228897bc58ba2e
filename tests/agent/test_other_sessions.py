"""Recall across sessions."""

import json
import os
import sys

import pytest
from mcp import Client, StdioServerParameters

from ctxchat.core.entry import User
from ctxchat.core.report import Searched
from ctxchat.recall import across
from tests.harness import filler
from tests.server import Reply

FACT = "The staging port is 8443."
SECRET = "The staging password is swordfish."
ASK = "Which port does staging use?"


async def earlier(chat, *inputs):
    """A session that is left behind. Returns the handle of each input, by its text."""
    await chat.send(*inputs)
    session = chat.client.session_id
    handles = {each.text: f"{session}:e{each.id}" for each in chat.logged(User)}
    await chat.send("/new")
    return handles


async def call(chat, name, **arguments):
    chat.server.script(Reply(calls=[(name, arguments)]), "Done.")
    await chat.send("ok")
    return chat.last.messages[-1]["content"]


async def hits(chat, arguments):
    await chat.send(f"/recall {arguments}")
    return {hit.text: hit for hit in chat.of(Searched)[-1].hits}


async def test_sessions_stay_apart_until_the_user_searches_or_pins(chat):
    where = (await earlier(chat, "Hello.", FACT))[FACT]
    await chat.send(ASK)
    await call(chat, "recall", query="staging port")
    assert "within reach" in await call(chat, "read_stored", handle=where)
    assert not chat.last.mentions("8443") and FACT not in await hits(chat, "staging")
    found = await hits(chat, "staging in:all")
    assert (found[FACT].handle, found[FACT].in_view, found[ASK].in_view) == (where, False, True)
    await chat.send(f"/pin {where}", "ok")
    assert chat.last.mentions(FACT, where)
    await chat.send("/recall in:everything port", f"/sessions {where}9")
    assert '"in:everything" is no scope' in chat.notices and "has no message" in chat.errors
    await chat.send(f"/sessions {where}")
    assert where.startswith(chat.client.session_id)


@pytest.mark.parametrize(("scope", "few"), [("workspace", 0), ("workspace", 40), ("all", 0)])
async def test_the_scope_bounds_automatic_recall_and_both_tools(chat, tmp_path, monkeypatch, scope, few):
    monkeypatch.setattr(across, "_FEW_SESSIONS", few)
    where = (await earlier(chat, "Deploying billing.", FACT))[FACT]
    far = "The staging port in Oslo is 9001."
    await chat.open("--workspace", str(tmp_path))
    there = (await earlier(chat, far))[far]
    await chat.open(recall__scope=scope)
    await chat.send("What is the capital of Peru?", "Which port do Spanish ferries sail from in winter?")
    assert not chat.last.mentions("8443")
    await chat.send(ASK, ASK)
    assert chat.last.mentions(f"{where} user", 'from another session, "Deploying billing."')
    assert chat.last.text.count(FACT) == 1
    assert where in await call(chat, "recall", query="staging")
    assert FACT in await call(chat, "read_stored", handle=where)
    await call(chat, "read_stored", handle=there)
    assert chat.last.mentions("9001") == (scope == "all")
    assert far not in await hits(chat, "in:workspace staging")


async def test_a_handoff_recalls_from_its_past_until_that_is_deleted(chat):
    await earlier(chat, "The staging port was once 1111.")
    await chat.send("Hello.", FACT, *filler(3))
    old = chat.client.session_id
    await chat.send("/handoff go on", ASK)
    assert chat.last.mentions(FACT, f"{old}:e") and FACT in await hits(chat, "staging")
    assert FACT in await call(chat, "recall", query="staging") and not chat.last.mentions("1111")
    chat.client.delete(old)
    await chat.send("Is the staging port open?")
    assert FACT not in await hits(chat, "staging") and not chat.errors and "failed" not in chat.notices
    assert "deleted" in await call(chat, "read_stored", handle=f"{old}:e2")


async def test_after_a_handoff_recall_does_not_repeat_the_words_that_came_along(chat):
    await chat.send("Paint the fence.", FACT, "/handoff go on", ASK)
    assert chat.last.text.count(FACT) == 1


async def withheld(chat):
    """A session whose first message is dropped, though a tool had quoted it, and whose last was edited."""
    await chat.send(SECRET, FACT)
    session = chat.client.session_id
    await call(chat, "recall", query="password")
    await chat.send("The staging user is mallory.")
    secret, *_, edited = (f"e{each.id}" for each in chat.logged(User))
    await chat.send(f"/edit {edited} Never mind.", f"/drop {secret}")
    assert "mallory" not in await call(chat, "read_stored", handle=edited)
    await chat.send("/new")
    return session, secret, edited


async def test_what_was_dropped_or_taken_back_reaches_no_model(chat):
    await chat.open(recall__scope="all")
    session, secret, edited = await withheld(chat)
    await chat.send(f"/pin {session}:{secret}", "What is the staging password?", "Who is the staging user?")
    await call(chat, "recall", query="staging password user")
    for name in (secret, edited, "e1..e99"):
        await call(chat, "read_stored", handle=f"{session}:{name}")
    assert chat.last.mentions(FACT) and not chat.last.mentions("swordfish") and not chat.last.mentions("mallory")
    found = await hits(chat, "staging")
    assert found[SECRET].dropped and not found[FACT].dropped and "mallory" not in str(found)


async def test_a_message_dropped_in_a_fork_does_not_come_back_from_its_original(chat):
    await chat.open(recall__scope="all")
    await chat.send(SECRET, "Thanks.")
    original, secret = chat.client.session_id, f"e{chat.logged(User)[0].id}"
    await chat.send("/fork")
    fork = chat.client.session_id
    await chat.send(
        f"/sessions {original}", FACT, f"/sessions {fork}", f"/drop {secret}", "What is the staging password?"
    )
    await call(chat, "recall", query="staging password")
    await call(chat, "read_stored", handle=f"{original}:{secret}")
    assert chat.last.mentions(FACT) and not chat.last.mentions("swordfish")


async def test_a_drop_names_the_fork_that_keeps_a_copy_and_no_third_session_gets_that(chat):
    await chat.open(recall__scope="all")
    await chat.send(FACT, SECRET)
    original, (fact, secret) = chat.client.session_id, (f"e{each.id}" for each in chat.logged(User))
    await chat.send(f"/fork {fact}")
    early_fork = chat.client.session_id
    await chat.send("Something else.", f"/sessions {original}", "/fork")
    fork = chat.client.session_id
    await chat.send(f"/sessions {original}", f"/drop {secret}")
    assert f"Session {fork} goes on with its own copy" in chat.notices
    assert early_fork not in chat.notices

    await chat.send("/new", "What is the staging password?")
    await call(chat, "recall", query="staging password")
    await call(chat, "read_stored", handle=f"{fork}:e1..e99")
    assert chat.last.mentions(FACT) and not chat.last.mentions("swordfish")

    await chat.send(f"/sessions {fork}", "Hi.")
    assert chat.last.mentions("swordfish")
    await chat.send(f"/drop {secret}")
    assert f"Session {original} goes on" not in chat.notices


async def test_a_call_is_shown_as_a_call(chat):
    await chat.read_files(1)
    await call(chat, "write_file", path="birds.txt", content='a "heron"\nflew')
    await chat.send("/compact keep:0", "/recall heron", "/recall file0mark")
    assert 'assistant: calls write_file birds.txt: a "heron" flew' in chat.notices
    assert " read_file 0.txt: " in chat.notices and '{"path"' not in chat.notices


async def test_other_programs_read_the_archive_over_mcp(chat):
    session, secret, edited = await withheld(chat)
    environment = os.environ | {"CTXCHAT_HOME": str(chat.home.data)}
    program = StdioServerParameters(command=sys.executable, args=["-m", "ctxchat", "mcp"], env=environment)
    async with Client(program) as client:
        tools = (await client.list_tools()).tools
        assert {tool.name for tool in tools if tool.annotations.read_only_hint} == {"search_sessions", "read_session"}
        found = (await client.call_tool("search_sessions", {"query": 'staging "port'})).structured_content["result"]
        assert (found[0]["id"], found[0]["text"]) == (session, FACT)
        one = await client.call_tool("read_session", {"id": session, "handle": found[0]["handle"]})
        whole = (await client.call_tool("read_session", {"id": session})).content[0].text
        assert one.content[0].text == FACT and FACT in whole and "Never mind." in whole
        assert not any(word in whole + json.dumps(found) for word in ("swordfish", "mallory"))
        for wrong in ({"handle": secret}, {"handle": edited}, {"handle": "e999"}, {"offset": -1}, {"id": "nope"}):
            assert (await client.call_tool("read_session", {"id": session} | wrong)).is_error
        await chat.send("The heron nests here.")
        assert "nests" in str(await client.call_tool("search_sessions", {"query": "heron"}))


async def test_the_mcp_server_keeps_to_a_workspace_that_is_named(chat, tmp_path):
    await chat.send(FACT)
    await chat.open("--workspace", str(tmp_path))
    await chat.send("The staging port in Oslo is 9001.")
    environment = os.environ | {"CTXCHAT_HOME": str(chat.home.data)}
    words = ["-m", "ctxchat", "mcp", "--workspace", str(chat.workspace)]
    async with Client(StdioServerParameters(command=sys.executable, args=words, env=environment)) as client:
        found = str(await client.call_tool("search_sessions", {"query": "staging"}))
        assert FACT in found and "Oslo" not in found
        assert (await client.call_tool("read_session", {"id": chat.client.session_id})).is_error
