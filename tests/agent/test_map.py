"""What the gauge says of the whole conversation, and of the turns until the next cut."""

import threading

import pytest

from ctxchat.core.entry import Result, User
from ctxchat.core.handles import handle
from tests.harness import filler, prose
from tests.server import Reply


def fate_of(chat, message):
    places = chat.client.gauge().map.places
    return [place.fate for place in places if place.first <= message.id <= place.last][-1]


async def test_the_map_says_what_the_model_has_of_each_message(chat):
    await chat.open(window=32_000, clear__keep=1)
    await chat.send("The harbour crane is called Brunhilde.", *filler(6), "/compact keep:2 messages")
    await chat.read_files(3)
    await chat.send("/clear-tools", "A secret.")
    asked = chat.logged(User)
    await chat.send(f"/drop {handle(asked[-1].id)}", "What is the harbour crane called?")
    messages = (asked[3], chat.logged(Result)[0], asked[-2], asked[-1])
    assert [fate_of(chat, each) for each in messages] == ["summarised", "cleared", "whole", "dropped"]


async def test_what_left_without_a_summary_is_cleared_until_it_is_recalled(chat):
    await chat.open(window=4096, context__strategy="window")
    chat.server.script("The harbour crane is called Brunhilde.")
    await chat.send("Name it.", *filler(24), "/compact keep:2 messages")
    answer = next(each for each in chat.client.history.log.forwards() if "Brunhilde" in getattr(each, "text", ""))
    assert fate_of(chat, answer) == "cleared"
    await chat.send("What is the harbour crane called?")
    assert fate_of(chat, answer) == "recalled"


async def test_no_cut_changes_how_much_was_said(chat):
    await chat.open(window=32_000, clear__keep=1)
    await chat.read_files(8, words=400)
    whole = chat.client.gauge().map
    assert whole.said == whole.in_view > 3200
    asked = chat.logged(User)
    stretch = f"/compact {handle(asked[1].id)}..{handle(asked[3].id)}"
    drop = f"/drop {handle(asked[4].id)}..{handle(asked[5].id)}"
    for command in (drop, stretch, "/clear-tools", "/compact keep:8 messages", "/compact keep:2 messages", "/undo"):
        await chat.send(command)
        assert chat.client.gauge().map.said == pytest.approx(whole.said, rel=0.03), command
    await chat.resume()
    resumed = chat.client.gauge().map
    assert resumed.said == pytest.approx(whole.said, rel=0.03)
    assert resumed.in_view < whole.said / 2


async def test_the_estimate_of_turns_only_falls_at_an_even_pace_and_is_left_out_during_a_turn(chat, server):
    estimates = []
    for number in range(12):
        await chat.send(prose(150 + 40 * (number % 3), number))
        estimates.append(chat.client.gauge().next_cut.turns)
    assert estimates[:3] == [None] * 3
    assert estimates[3:] == sorted(estimates[3:], reverse=True)

    held = threading.Event()
    server.script(Reply("Wait.", hold=held))
    chat.inbox.submit("One more.")
    await chat.until(lambda: chat.last.mentions("One more."))
    during = chat.client.gauge().next_cut.turns
    held.set()
    await chat.inbox.drain()
    assert during is None


async def test_there_is_no_estimate_of_turns_from_unlike_ones(chat):
    await chat.send("Yes.", prose(900), "No.", "Go on.", "Good.")
    assert chat.client.gauge().next_cut.turns is None
