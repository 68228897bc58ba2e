"""The meter, the window and the room for the reply."""

import pytest

from ctxchat.core.entry import Spend
from ctxchat.core.error import ChatError
from ctxchat.core.event import Requested
from tests.harness import filler, is_summary, prose, reads
from tests.server import Reply
from tests.server.rules import OVERFLOW


@pytest.mark.parametrize("command", ["/compact", "/clear-tools keep:0", "/offload", "/offload history"])
async def test_the_meter_describes_the_next_request_at_once_after_a_cut(chat, command):
    await chat.read_files(6, words=400)
    before = chat.client.gauge()
    await chat.send(command)
    (cut,) = chat.cuts
    after = chat.client.gauge()
    assert (cut.before, cut.after) == (before.tokens, after.tokens)
    assert after.tokens < before.tokens * 0.6
    assert not after.alerts
    assert sum(line.tokens for line in chat.client.inspect()) == pytest.approx(after.tokens, abs=10)
    typed = chat.client.gauge("hi")
    await chat.send("hi")
    assert typed.tokens == pytest.approx(chat.last.tokens, rel=0.04)
    assert typed.tokens == pytest.approx(chat.of(Requested)[-1].estimated_tokens, abs=3)
    assert len(chat.cuts) == 1


@pytest.mark.parametrize("model", ["openai/mock", "anthropic/claude-sonnet-4-6"])
async def test_fullness_is_one_requests_size_with_cached_tokens_counted_once(chat, server, workspace, model):
    for name in "abc":
        (workspace / name).write_text(prose(500))
    await chat.open(model=model)
    server.script(reads("a"), reads("b"), reads("c"), f"<think>{prose(900)}</think>Done.")
    await chat.send("Read it thrice.")
    gauge = chat.client.gauge()
    assert chat.last.cached > 500
    assert gauge.tokens == pytest.approx(chat.last.tokens, abs=20)
    assert gauge.totals.input == sum(request.tokens for request in chat.requests)
    assert gauge.totals.cached == sum(request.cached for request in chat.requests)
    assert not gauge.estimated


@pytest.mark.parametrize("usage", [False, 10, 9_000_000])
async def test_without_believable_usage_the_estimate_drives_compaction_and_says_so(chat, server, usage):
    await chat.open(window=4096)
    server.script(*[Reply("Noted.", usage=usage)] * 25)
    await chat.send(*filler(25))
    assert chat.compactions
    assert chat.client.gauge().estimated
    assert not server.refused
    assert not any(spend.reported for spend in chat.logged(Spend) if spend.purpose == "chat")


async def test_a_server_that_cuts_the_prompt_silently_is_noticed(chat, server):
    await chat.open(window=32_000)
    server.script(Reply("Noted.", usage=2048))
    await chat.send(prose(8000))
    assert "cut prompts silently" in chat.notices
    assert chat.client.gauge().tokens > 8000


async def test_the_window_says_where_it_came_from_and_a_guess_is_announced(chat, server):
    await chat.open(window=None)
    assert (chat.client.gauge().window_source, chat.client.gauge().window) == ("guess", 8192)
    assert "assumes 8,192" in chat.notices
    server.kind, server.window = "llama.cpp", 3000
    await chat.open(window=None)
    assert (chat.client.gauge().window_source, chat.client.gauge().window) == ("server", 3000)
    await chat.open(window=2500)
    assert (chat.client.gauge().window_source, chat.client.gauge().window) == ("setting", 2500)


@pytest.mark.parametrize(
    ("window", "max_output", "reserve"), [(8192, 0, 2048), (200_000, 0, 16_000), (8192, 8192, 4096), (8192, 500, 500)]
)
async def test_the_reply_has_bounded_room_in_every_request(chat, server, window, max_output, reserve):
    model = {"models__m__id": "openai/mock", "models__m__api_base": server.url}
    await chat.open(
        "-m", "m", model=None, window=window, **model | ({"models__m__max_output": max_output} if max_output else {})
    )
    assert chat.client.gauge().reserve == reserve
    await chat.send("hi", prose(5000), prose(3000, 1))
    assert chat.requests[0].max_tokens == reserve
    assert all(request.tokens + request.max_tokens <= window for request in server.requests)


async def test_a_full_request_is_not_refused_when_its_new_text_counts_far_more_than_any_before(chat, server):
    await chat.open(window=4096, context__strategy="off")
    await chat.send(*filler(15))
    server.window -= 25  # as if the next message, of about 220 tokens, counted a tenth more
    await chat.send(prose(200))
    assert chat.last.max_tokens < chat.client.gauge().reserve
    assert chat.outcome == "done" and not server.refusals


async def test_a_reply_stopped_by_its_limit_is_marked_and_can_be_continued(chat, server):
    server.script(Reply("One, two,", finish="length"), " three.")
    await chat.send("Count.")
    assert chat.chat.session.shown(None, 1)[0].finish == "length"
    assert "/continue" in chat.notices
    await chat.send("/continue", "Thanks.")
    assert chat.last.mentions("One, two,", "three.")


@pytest.mark.parametrize("wording", OVERFLOW)
async def test_an_overflow_in_any_wording_teaches_the_limit_and_the_turn_goes_on(chat, server, wording):
    await chat.open(window=32_000)
    await chat.send(*filler(5, words=1200))
    server.window, server.wording = 6000, wording
    await chat.send("the question")
    assert chat.outcome == "done"
    assert chat.last.mentions("the question")
    assert chat.client.gauge().window_source == "learned"
    # A summary in the background finds the limit for itself, with as many tries as it has time for.
    assert 1 <= sum(not is_summary(request) for request in server.refused) <= 3
    refused = len(server.refused)
    await chat.resume(window=None)
    server.window = 6000
    await chat.send("hi")
    assert len(server.refused) == refused
    await chat.send("/model openai/mock window:32000")
    assert chat.client.gauge().window == 32_000


async def test_overflows_that_never_end_are_given_up_on(chat, server):
    await chat.open()
    server.window, server.wording = 10, "bedrock"
    await chat.send("hi")
    assert chat.outcome == "failed"
    assert 2 <= len(server.requests) <= 6
    assert chat.client.gauge().window == 8192
    await chat.resume()
    assert chat.client.gauge().window == 8192


@pytest.mark.parametrize("how", ["switch", "resume"])
async def test_a_smaller_model_just_works(chat, server, how):
    await chat.open(window=32_000, context__trigger="22000 tokens")
    await chat.send("The code word is heron.", *filler(10, words=1800))
    assert not chat.cuts
    if how == "switch":
        server.window = 8192
        await chat.send("/model openai/small window:8192")
    else:
        await chat.resume(model="openai/small", window=8192)
    assert chat.client.gauge().window == 8192
    assert "22,000" in chat.notices
    await chat.send("hi")
    assert (chat.last.model, chat.outcome) == ("small", "done")
    assert [cut.strategy for cut in chat.compactions] in ([], ["summary"])
    await chat.send("/new", "hi")
    assert not chat.errors
    assert not server.refused


@pytest.mark.parametrize(
    ("settings", "numbers"),
    [
        ({"context__trigger": "100k"}, ["100,000", "8,192"]),
        ({"context__trigger": "3000", "context__keep": "60%"}, ["3,686", "3,000"]),
        ({"clear__trigger": "7000"}, ["7,000", "6,144"]),
    ],
)
async def test_a_size_that_cannot_work_is_refused_with_both_numbers(chat, settings, numbers):
    with pytest.raises(ChatError) as refusal:
        await chat.open(**settings)
    assert all(number in refusal.value.text for number in numbers)


async def test_set_refuses_such_a_size_and_keeps_the_old_one(chat):
    await chat.send("/set context.trigger=100k")
    assert "100,000" in chat.errors
    assert chat.client.gauge().trigger == 4915
    await chat.send("/set context.trigger=50%")
    assert chat.client.gauge().trigger == 3072


async def test_max_tokens_keeps_requests_under_it_in_a_larger_window(chat):
    await chat.open(window=200_000, context__max_tokens=3000)
    await chat.send(*filler(20))
    assert chat.compactions
    assert max(request.tokens + request.max_tokens for request in chat.requests) <= 3000
    assert chat.client.gauge().window == 200_000


def count_words(text):
    return len(text.split()) * 3


async def test_a_custom_tokenizer_does_the_counting(chat, server):
    model = {"models__m__id": "openai/mock", "models__m__api_base": server.url}
    await chat.open("-m", "m", model=None, models__m__tokenizer=f"{__name__}:count_words", **model)
    assert chat.client.gauge("word " * 100).tokens - chat.client.gauge().tokens == 304


@pytest.mark.parametrize(("window", "trigger"), [(16_000, 9600), (200_000, 147_200), (922_000, 200_000)])
async def test_the_default_trigger_is_four_fifths_or_200k_whichever_is_less(chat, window, trigger):
    await chat.open(window=window)
    gauge = chat.client.gauge()
    assert (gauge.trigger, gauge.next_cut.tokens) == (trigger, trigger)
    assert not chat.notices


async def test_a_size_out_of_reach_is_passed_over_where_another_can_fire(chat):
    await chat.open(context__trigger='["200k", "10 messages"]', context__background=False)
    await chat.send(*filler(6))
    assert chat.compactions and not chat.errors
