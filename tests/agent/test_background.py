"""The summary that is written before it is needed."""

import asyncio
import threading

import pytest

from tests.harness import SUMMARY, filler, is_summary, prose, summarise
from tests.server import Reply


@pytest.fixture
def gate(server):
    """Summaries do not end until this is set."""
    event = threading.Event()
    server.respond = lambda request: Reply(SUMMARY, hold=event) if is_summary(request) else None
    yield event
    event.set()


async def talk_until(chat, condition):
    for number in range(60):
        if condition():
            return
        await chat.send(f"Turn {number}: {prose(120, number)}")
    pytest.fail("It never came to that.")


async def talk_until_it_is_asked_for(chat):
    """No turn passes between the summary's start and its request, however long that takes."""
    asked = len(chat.summary_requests)
    await talk_until(chat, lambda: chat.summary_stage != "none")
    await chat.until(lambda: len(chat.summary_requests) > asked)


async def talk_until_it_is_ready(chat):
    await talk_until_it_is_asked_for(chat)
    await chat.until(lambda: chat.summary_stage == "ready")


async def test_turns_go_on_while_the_summary_is_written_and_it_is_swapped_in_between_them(chat, gate):
    await chat.open()
    await talk_until_it_is_asked_for(chat)
    assert chat.client.gauge().tokens < chat.client.gauge().trigger
    await talk_until(chat, lambda: chat.client.gauge().tokens > chat.client.gauge().trigger + 200)
    assert not chat.cuts
    await chat.send("the latest words")
    gate.set()
    await chat.until(lambda: chat.compactions)
    await chat.send("hi")
    assert len(chat.summary_requests) == 1
    assert chat.last.mentions(SUMMARY, "the latest words")


async def test_a_ready_summary_waits_for_the_trigger_and_lands_at_half_the_budget(chat):
    await chat.open()
    await talk_until_it_is_ready(chat)
    assert not chat.cuts
    await talk_until(chat, lambda: chat.cuts)
    assert chat.cuts[0].before >= chat.client.gauge().trigger
    gauge = chat.client.gauge()
    assert chat.cuts[0].after - gauge.parts["recalled"] <= gauge.budget / 2
    assert len(chat.summary_requests) == 1


async def test_a_full_window_waits_for_the_summary_under_way(chat, server, gate):
    await chat.open()
    await talk_until_it_is_asked_for(chat)
    chat.inbox.submit(prose(2500))
    await chat.until(lambda: any(getattr(event, "text", "") == "Waiting for the summary" for event in chat.events))
    gate.set()
    await chat.inbox.drain()
    assert chat.compactions[0].strategy == "summary"
    assert not server.refused


async def test_it_is_thrown_away_when_its_part_of_the_history_changes(chat, server):
    await chat.open()
    await chat.send(*filler(4), "/compact")
    await talk_until_it_is_ready(chat)
    await chat.send("/summary The cat is called Miso.")
    await talk_until(chat, lambda: len(chat.compactions) == 2)
    assert [request.mentions("Miso") for request in chat.summary_requests] == [False, False, True]


async def test_it_never_holds_up_quitting(chat, gate):
    await chat.open()
    await talk_until_it_is_asked_for(chat)
    await chat.close()
    assert await asyncio.to_thread(chat.summary_requests[0].abandoned.wait, 30)
    assert not gate.is_set()


async def test_none_is_paid_for_where_clearing_will_do(chat):
    await chat.open(clear__trigger="79%")
    await chat.read_files(16, words=400)
    assert chat.shrinks("clear")
    assert not chat.summary_requests


async def test_a_server_that_does_one_thing_at_a_time_is_asked_only_while_the_user_is_idle(chat, server, gate):
    server.kind = "ollama"
    await chat.open(model="ollama_chat/mock")
    await talk_until(chat, lambda: chat.summary_stage != "none")
    assert not chat.summary_requests
    await chat.until(lambda: chat.summary_requests)
    await chat.send("hi")
    assert await asyncio.to_thread(chat.summary_requests[0].abandoned.wait, 30)
    assert chat.outcome == "done"


async def test_an_undo_is_not_redone_while_the_user_is_idle(chat):
    await chat.open(context__words=0)
    await talk_until(chat, lambda: chat.cuts)
    await chat.send(*filler(12), "/undo")
    assert "does not fit" in chat.notices
    assert chat.summary_stage == "none"


async def test_a_compaction_by_hand_takes_the_place_of_the_one_under_way(chat, server, gate):
    await chat.open()
    await talk_until_it_is_asked_for(chat)
    server.respond = summarise
    await chat.send("/compact")
    gate.set()
    await chat.send("hi", "hi")
    assert [cut.automatic for cut in chat.compactions] == [False]


async def test_an_unforeseen_fault_in_the_summary_strands_nothing(chat, monkeypatch):
    monkeypatch.setattr("ctxchat.agent.summary.summariser.Summariser.write", lambda *_: 1 / 0)
    await chat.open()
    await talk_until(chat, lambda: chat.cuts)
    assert "ZeroDivisionError" in chat.notices
    assert chat.outcome == "done"
