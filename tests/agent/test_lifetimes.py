"""State lives as long as what it describes, and is shared with nothing else."""

import asyncio
import json
import sys

import pytest

from ctxchat.core.entry import Result, User
from ctxchat.core.event import Returned
from tests.harness import filler, is_summary, prose, reads
from tests.server import Fault, Reply


async def test_a_sub_agents_read_does_not_let_the_parent_overwrite_the_users_edit(chat, server, workspace):
    (workspace / "a").write_text("one")
    await chat.open("--yes")
    server.script(reads("a"))
    await chat.send("Read it.")
    (workspace / "a").write_text("the user's edit")
    delegate, write = ("delegate", {"task": "Look at a."}), ("write_file", {"path": "a", "content": "two"})
    server.script(Reply(calls=[delegate]), reads("a"), "Looked.", Reply(calls=[write]))
    await chat.send("Change it.")
    assert (workspace / "a").read_text() == "the user's edit"
    assert json.loads(chat.logged(Result)[-1].text)["error_type"] == "changed"


async def test_a_summary_refused_as_too_long_leaves_the_chats_window_alone(chat, server):
    server.respond = lambda request: (
        Fault(400, "Input is too long for requested model.") if is_summary(request) else None
    )
    await chat.send(*filler(8), "/compact", "hi")
    assert len(chat.summary_requests) > 1
    assert "history is intact" in chat.errors
    assert chat.client.gauge().window == 8192
    await chat.resume()
    assert chat.client.gauge().window == 8192


@pytest.mark.parametrize("ticks", range(8))
async def test_an_interrupt_at_any_tick_either_saves_the_message_or_gives_it_back(chat, ticks):
    await chat.open()
    chat.inbox.submit("my words")
    for _ in range(ticks):
        await asyncio.sleep(0)
    chat.inbox.interrupt()
    await chat.inbox.drain()
    assert [each.text for each in [*chat.logged(User), *chat.of(Returned)]] == ["my words"]


async def test_a_draft_stays_with_its_session_even_before_the_first_message(chat):
    await chat.send("Hello.")
    begun = chat.client.session_id
    await chat.open()
    chat.client.save_draft("half a thought")
    drafted = chat.client.session_id
    await chat.open()
    assert chat.client.draft == ""
    assert [each.title for each in chat.client.sessions()] == ["(unsent draft)", "Hello."]
    await chat.open("-c")
    assert chat.client.session_id == begun
    await chat.open("-r", drafted)
    assert chat.client.draft == "half a thought"
    chat.client.save_draft("")
    assert [each.title for each in chat.client.sessions()] == ["Hello."]


async def test_a_slow_hook_holds_up_no_message(chat, tmp_path):
    began, gate = tmp_path / "began", tmp_path / "gate"
    wait = f"import os, time\nopen({str(began)!r}, 'a').write('x')\n"
    wait += f"while not os.path.exists({str(gate)!r}): time.sleep(0.01)"
    await chat.open(hooks__before_compact=json.dumps([sys.executable, "-c", wait]), hooks__timeout=600)
    while chat.client.gauge().tokens < chat.client.gauge().trigger:
        await chat.send(prose(120))
    await chat.until(began.exists)
    await chat.send("Are you there?")
    assert (chat.last.mentions("Are you there?"), chat.cuts) == (True, [])
    gate.touch()
    await chat.until(lambda: chat.compactions)
    assert (began.read_text(), len(chat.summary_requests)) == ("x", 1)


@pytest.mark.parametrize("by", ["message", "interrupt"])
async def test_idle_work_gives_way(chat, by):
    await chat.open()
    working, stopped = asyncio.Event(), []

    async def endless():
        del chat.chat.session.index_backlog
        working.set()
        try:
            await asyncio.Event().wait()
        finally:
            stopped.append(True)

    chat.chat.session.index_backlog = endless
    chat.inbox.submit("one")
    await working.wait()
    chat.inbox.submit("two") if by == "message" else chat.inbox.interrupt()
    await chat.inbox.drain()
    assert stopped
    assert chat.last.mentions("two") == (by == "message")
