"""GPT's reasoning is bound to the request before it, so cuts and changes of effort have to respect that."""

from dataclasses import replace

import pytest
from msgspec import structs

from ctxchat.core.entry import Assistant, Spend
from ctxchat.core.event import Requested
from tests.harness import SUMMARY, filler, is_summary, prose, reads
from tests.server import Fault, Reply

GPT = "openai/gpt-sol-latest"
UNVERIFIED = "Your organization must be verified to generate reasoning summaries."


def think(chat, words=0):
    """From here on every reply has reasoning, which begins with its request's number. Gives the replies to come."""
    replies = []

    def respond(request):
        if is_summary(request):
            return SUMMARY
        reply = replies.pop(0) if replies else Reply("Noted.")
        return reply if isinstance(reply, Fault) else replace(reply, reasoning=f"t{len(chat.requests)} {prose(words)}")

    chat.server.respond = respond
    return replies


def thoughts(request):
    return [item["summary"][0]["text"].split()[0] for item in request.body["input"] if item.get("type") == "reasoning"]


def outline(request):
    """The request's own effort, and then the user's messages, the results and the updates in their order."""
    marks = [request.body["reasoning"].get("effort")]
    for item in request.body["input"]:
        if item.get("type") == "configuration_update":
            marks.append(item["reasoning"]["effort"])
        elif item.get("type") == "function_call_output":
            marks.append("result")
        elif item.get("role") == "user":
            marks.append("user")
    return marks


async def test_reasoning_behind_a_cut_is_neither_sent_nor_counted(chat, server, workspace):
    (workspace / "a").write_text(prose(400))
    await chat.open(model=GPT, window=32_000)
    replies = think(chat, words=500)
    replies += [Reply("Hello."), replace(reads("a"), text="Reading.")]
    await chat.send("Hello.", "Read it.", "Thanks.", "/clear-tools keep:0", "hi")
    assert (thoughts(chat.last), server.dropped_thinking) == (["t1", "t2"], 0)
    assert chat.cuts[-1].after == pytest.approx(chat.last.tokens, abs=100)
    phases = [item["phase"] for item in chat.last.body["input"] if item.get("role") == "assistant"]
    assert phases == ["final_answer", "commentary", "final_answer", "final_answer"]


async def test_a_remark_that_broke_off_goes_back_as_a_remark(chat, server):
    await chat.open(model=GPT, window=32_000)
    server.script(replace(reads("a"), text="I will read it.", fails_with="invalid_prompt"))
    await chat.send("Read it.", "Go on.")
    assert chat.logged(Assistant)[0].finish == "broken"
    assert [item["phase"] for item in chat.last.body["input"] if item.get("role") == "assistant"] == ["commentary"]


async def test_a_cut_within_a_turn_sends_nothing_that_openai_would_drop(chat, server, workspace):
    await chat.open(model=GPT)
    replies = think(chat)
    for number in range(14):
        (workspace / f"{number}.txt").write_text(prose(400, number))
        replies.append(reads(f"{number}.txt"))
    await chat.send("Read them all.")
    assert chat.cuts
    assert (chat.outcome, server.dropped_thinking) == ("done", 0)
    # Reasoning that was written after a cut goes back again, though what came before it does not.
    assert any("t2" not in sent and len(sent) > 1 for sent in map(thoughts, chat.requests))


async def test_a_change_of_effort_is_appended_and_keeps_the_cache_and_the_reasoning(chat, server):
    await chat.open(model=GPT)
    think(chat)
    await chat.send("/effort low", "one", "/effort medium", "/effort high", "two", "three")
    await chat.resume(model=None)
    await chat.send("/effort low", "four")
    assert outline(chat.last) == ["low", "user", "high", "user", "user", "low", "user"]
    assert [request.effort for request in chat.requests] == ["low", "high", "high", "low"]
    assert (thoughts(chat.last), server.dropped_thinking) == (["t1", "t2", "t3"], 0)
    earlier = chat.requests[-2].body["input"]
    assert chat.last.body["input"][: len(earlier)] == earlier
    assert "loses" not in chat.notices


async def test_a_change_of_effort_within_a_turn_follows_the_results(chat, server):
    await chat.open(model=GPT)
    think(chat).extend([reads("a"), Fault(401, "The key has expired.")])
    await chat.send("Read it.", "/effort high", "/retry", "next")
    assert outline(chat.last) == [None, "user", "result", "high", "user"]
    assert (thoughts(chat.last), server.dropped_thinking) == (["t1", "t3"], 0)


async def test_the_effort_holds_through_retries_side_questions_and_cuts(chat, server):
    await chat.open(model=GPT)
    think(chat)
    await chat.send(*filler(4), "/effort high")
    start = len(server.requests)
    await chat.send("/btw why?", "/retry", "one", "/compact keep:0", "two", "three")
    assert {request.effort for request in server.requests[start:]} == {"high"}
    assert (outline(chat.last), server.dropped_thinking) == (["high", "user", "user", "user"], 0)


async def test_going_back_to_the_default_effort_says_what_it_costs(chat, server):
    await chat.open(model=GPT)
    think(chat)
    await chat.send("one", "/effort high", "two", "/effort default", "three")
    assert (chat.last.effort, thoughts(chat.last), server.dropped_thinking) == (None, ["t1"], 0)
    assert chat.notices.count("loses its earlier reasoning") == 1


async def test_where_updates_are_refused_the_request_gets_the_effort_and_goes_without_old_reasoning(chat, server):
    await chat.open(model=GPT)
    refusal = Fault(400, "The 'configuration_update' item type is not supported with pro or tournament models.")
    think(chat).extend([Reply("Noted."), refusal])
    await chat.send("one", "/effort high", "two", "three")
    assert (outline(chat.last), thoughts(chat.last)) == (["high", "user", "user", "user"], ["t3"])
    assert (chat.errors, server.dropped_thinking) == ("", 0)


async def test_a_model_without_updates_gets_the_effort_for_the_whole_request(chat):
    await chat.open(model="openai/gpt-5.6")
    think(chat)
    await chat.send("one", "/effort high", "two")
    assert (outline(chat.last), thoughts(chat.last)) == (["high", "user", "user"], ["t1"])


@pytest.mark.parametrize(
    ("refused", "fault"),
    [
        (lambda request: "reasoning" in request.body, Fault(400, UNVERIFIED)),
        (lambda request: "prompt_cache_key" in request.body, Fault(400, "Unknown parameter: 'prompt_cache_key'.")),
        (lambda request: request.protocol == "responses", Fault(404, "Not Found")),
    ],
)
@pytest.mark.parametrize("first", ["hi", "/btw hi"])
async def test_what_we_add_unasked_is_left_out_once_it_is_refused(chat, server, refused, fault, first):
    await chat.open(model=GPT)
    server.respond = lambda request: fault if refused(request) else None
    await chat.send(first, "again")
    await chat.resume()
    await chat.send("once more")
    assert (chat.errors, [refused(request) for request in server.requests]) == ("", [True, False, False, False])


async def test_a_cut_is_priced_with_the_cache_that_must_be_written_again(chat, server):
    await chat.open(model=GPT, window=32_000)
    await chat.send(*filler(3, words=600), "/system Be brief.", "hi")
    expected = chat.of(Requested)[-1].expected
    assert expected.cache_written == expected.input - expected.cached > 1800


@pytest.mark.parametrize(("minutes", "clears"), [(12, False), (31, True)])
async def test_results_are_cleared_for_free_only_once_openais_cache_has_expired(chat, server, home, minutes, clears):
    home.config.mkdir(parents=True, exist_ok=True)
    # Without a price, a model on this machine is taken to keep its cache for ever.
    home.config_file.write_text(f'[models.gpt]\nid = "{GPT}"\napi_base = "{server.url}"\ninput_price = 2\n')
    await chat.open("-m", "gpt", model=None, window=32_000)
    await chat.read_files(8, words=1200)
    connected = chat.agent.window.connected
    connected.cache = structs.replace(connected.cache, time=connected.cache.time - minutes * 60)
    assert chat.cuts == []
    await chat.send("I am back.")
    assert bool(chat.shrinks("clear")) == clears


async def test_a_session_keeps_one_key_that_is_its_own(chat, server):
    await chat.open(model=GPT)
    await chat.send(*filler(4), "/compact keep:0", "/btw why?")
    await chat.resume()
    await chat.send("hi")
    (key,) = {request.body["prompt_cache_key"] for request in server.requests}
    assert chat.client.session_id not in key
    await chat.send("/new", "hi")
    assert chat.last.body["prompt_cache_key"] != key


async def test_a_filtered_reply_fails_the_turn_and_its_explanation_reaches_no_model(chat, server, workspace):
    await chat.open("--yes", model="anthropic/claude-sonnet-latest")
    writing = ("write_file", {"path": "a", "content": "cut sho"})
    server.script(Reply("Hel", [writing], finish="content_filter", explanation="It could do harm."))
    await chat.send("hi")
    assert (chat.outcome, (workspace / "a").exists()) == ("failed", False)
    assert "content filter stopped the reply: It could do harm. " in chat.errors
    assert [(reply.text, reply.finish) for reply in chat.logged(Assistant)] == [("Hel", "filtered")]
    assert len(chat.logged(Spend)) == 1
    await chat.send("Something else.")
    assert (chat.outcome, chat.last.mentions("harm")) == ("done", False)
