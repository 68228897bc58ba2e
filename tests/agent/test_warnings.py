"""The limit warner, as the user and the model meet it."""

import re
import threading

import pytest

from ctxchat.core.event import Warned
from ctxchat.formats.exporting import export_json
from tests.harness import SUMMARY, extends, filler, prose, reads
from tests.server import Reply

NOTICE = "[ctxchat: this is a notice"


async def test_without_compaction_the_banner_has_two_levels_advises_and_goes_with_its_cause(chat):
    await chat.open(clear__trigger="[]", context__strategy="off")
    await chat.read_files(4, words=400)
    while not (alerts := chat.client.gauge().alerts) or not alerts[0].urgent:
        await chat.send(prose(100))
    assert [event.alert.urgent for event in chat.of(Warned)] == [False, True]
    assert (alerts[0].banner, chat.cuts) == ("stays", [])
    assert all(command in alerts[0].text for command in ("/compact frees", "/clear-tools frees", "/offload frees"))
    promised = float(alerts[0].text.partition("/offload frees ")[2].rstrip("k.")) * 1000
    await chat.send("/offload")
    assert chat.cuts[0].before - chat.cuts[0].after == pytest.approx(promised, rel=0.1)
    assert not chat.client.gauge().alerts


async def test_nothing_advises_compact_while_it_runs(chat, server):
    await chat.open(context__strategy="off")
    while not chat.client.gauge().alerts:
        await chat.send(prose(400))
    assert "/compact" in chat.client.gauge().alerts[0].text
    server.script(Reply(SUMMARY, hold=(gate := threading.Event())))
    server.respond = None
    chat.inbox.submit("/compact")
    await chat.until(lambda: chat.summary_requests)
    during = chat.client.gauge().alerts[0].text
    gate.set()
    assert "/compact" not in during


@pytest.mark.parametrize("words", [3500, 4200, 20_000])
async def test_the_gauge_foretells_whether_a_paste_is_offloaded(chat, words):
    await chat.send(*filler(6))
    gauge = chat.client.gauge(paste := prose(words))
    await chat.send(paste)
    foretold = any("will be offloaded" in alert.text for alert in gauge.alerts)
    assert foretold == bool(chat.shrinks("offload")) == (words > 4000)
    if foretold:
        assert gauge.tokens == pytest.approx(chat.last.tokens, rel=0.1)


async def test_the_model_gets_one_calm_warning_which_stays_until_the_cut_and_is_nobodys_words(chat):
    await chat.open(context__background="false")
    notes = iter(filler(36))
    while not chat.compactions:
        await chat.send(next(notes))
    await chat.send(next(notes))
    warned = [request for request in chat.requests if NOTICE in request.text]
    assert 2 <= len(warned) <= 5
    warning = warned[0].messages[-1]["content"].partition(NOTICE)[2]
    assert "will soon be summarised" in warning
    assert not re.search(r"onclude|\d", warning)
    assert warned[0].tokens >= chat.client.gauge().trigger * 0.88
    assert all(request.text.count(NOTICE) == 1 and extends(request, warned[0]) for request in warned)
    assert NOTICE not in chat.last.text + export_json(chat.chat.session.conversation())


async def test_a_model_without_tools_is_not_warned_of_a_compaction(chat, server):
    table = {"models__m__id": "openai/mock", "models__m__api_base": server.url, "models__m__tools": "false"}
    await chat.open("-m", "m", model=None, window=4096, context__background="false", **table)
    await chat.send(*filler(24))
    assert chat.compactions
    assert not any(NOTICE in request.text for request in chat.requests)


async def test_near_the_iteration_limit_the_model_is_told_to_conclude_and_the_turn_can_go_on(chat, server, workspace):
    await chat.open(limits__iterations=8)
    for number in range(9):
        (workspace / str(number)).write_text("x")
    server.script(*(reads(str(number)) for number in range(9)))
    await chat.send("Read on and on.")
    assert ["onclude" in request.text for request in chat.requests] == [False] * 6 + [True] * 2
    assert chat.last.mentions("7 of 8 model calls", "last call")
    assert chat.outcome == "budget"
    assert all(word in chat.notices for word in ("8 of 8 model calls", "Established", "Missing", "/continue"))
    assert not chat.client.gauge().alerts
    await chat.send("/continue")
    assert chat.outcome == "done"


@pytest.mark.parametrize(("limit", "most"), [("total_tokens", 12_000), ("cost", 0.015)])
async def test_a_turn_ends_within_its_tokens_and_its_cost(chat, server, workspace, limit, most):
    (workspace / "a").write_text("x")
    await chat.open(model="anthropic/claude-sonnet-4-6", **{f"limits__{limit}": most})
    server.script(*[reads("a")] * 39)
    await chat.send("Read on and on.")
    totals = chat.client.gauge().totals
    assert chat.outcome == "budget"
    assert most * 0.7 < (totals.cost if limit == "cost" else totals.input + totals.output) <= most * 1.02
    assert limit in {event.alert.limit for event in chat.of(Warned)}
    assert chat.last.mentions("last call")


async def test_the_user_is_told_before_a_request_enters_a_dearer_tier(chat):
    await chat.open(model="openai/gpt-5.6", window=900_000, context__trigger="80%")
    assert not chat.client.gauge(prose(100_000)).alerts
    (alert,) = chat.client.gauge(prose(240_000)).alerts
    assert (alert.limit, alert.urgent) == ("price_tier", False)
    assert "272k" in alert.text
