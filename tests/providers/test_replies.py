import asyncio
import threading

import pytest

from ctxchat.core.model import Usage
from ctxchat.providers.stream.think import TailSplitter, ThinkSplitter
from tests.providers.samples import CLAUDE, ROUTES, TOOL, turn, user
from tests.server import Reply


@pytest.mark.parametrize("model", ROUTES)
async def test_text_reasoning_calls_and_usage_arrive(ask, server, model):
    calls = [("read_file", {"path": "世界.txt"}), ("read_file", "")]
    server.script(Reply("Let me look at both.", calls, reasoning="Two files are named."))
    deltas = []
    reply = await ask(model, tools=[TOOL], on_delta=deltas.append)

    assert (reply.text, reply.reasoning, reply.finish) == ("Let me look at both.", "Two files are named.", "done")
    assert [(call.name, call.parsed()) for call in reply.calls] == [(name, value or {}) for name, value in calls]
    assert "".join(delta.text for delta in deltas) == reply.text
    assert "".join(delta.reasoning for delta in deltas) == reply.reasoning
    assert "path" in "".join(delta.arguments for delta in deltas)
    assert reply.usage.input == server.last_request.tokens
    assert (reply.signed and reply.signed.fields) == (
        None if model == CLAUDE else {"reasoning_content": reply.reasoning}
    )

    await ask(model, [user("hi"), *turn(reply)], tools=[TOOL])
    assert [message["role"] for message in server.last_request.messages] == ["user", "assistant", "tool", "tool"]
    assert (server.last_request.tools, server.last_request.max_tokens) == (["read_file"], 100)


@pytest.mark.parametrize("model", ROUTES)
async def test_usage_that_the_provider_did_not_report_is_not_made_up(ask, server, model):
    server.script(Reply("Hello", usage=False))
    assert (await ask(model)).usage is None


@pytest.mark.parametrize("model", ROUTES)
async def test_a_reply_stopped_by_the_limit_says_so(ask, server, model):
    server.script(Reply("Hel", finish="length"))
    assert (await ask(model)).finish == "length"


@pytest.mark.parametrize("model", ROUTES[:2])
async def test_a_filtered_reply_says_so(ask, server, model):
    server.script(Reply("Hel", finish="content_filter"))
    assert (await ask(model)).finish == "filtered"


async def test_cache_marks_reach_anthropic_and_cached_tokens_count_once(ask, server):
    mark = {"cache_control": {"type": "ephemeral"}}
    server.script(Reply(calls=[("read_file", {})]))
    history = [{"role": "system", "content": "Be brief. " * 50} | mark, user("hi") | mark]
    first = await ask(CLAUDE, history, tools=[TOOL])
    call, result = turn(first)
    second = await ask(CLAUDE, [*history, call, result | mark], tools=[TOOL])

    sent = server.last_request
    assert ["cache_control" in message for message in sent.messages] == [True, True, False, True]
    assert second.usage == Usage(sent.tokens, second.usage.output, first.usage.cache_written, sent.cache_written)
    assert second.usage.cached > 100
    assert second.usage.cache_written > 0


async def test_cached_tokens_are_read_on_the_openai_route(ask, server):
    await ask()
    reply = await ask(messages=[user("hi"), {"role": "assistant", "content": "Noted."}, user("more")])
    assert 0 < reply.usage.cached == server.last_request.cached < reply.usage.input


async def test_signed_thinking_goes_back_unchanged(ask, server):
    server.script(Reply("", [("read_file", {"path": "a"})], reasoning=" I should read it first.\n", signed=True))
    reply = await ask(CLAUDE, tools=[TOOL])
    await ask(CLAUDE, [user("hi"), *turn(reply)], tools=[TOOL])

    assert reply.signed.model == CLAUDE
    assert server.last_request.messages[1]["thinking_blocks"] == reply.signed.fields["thinking_blocks"]
    assert reply.signed.fields["thinking_blocks"][0]["thinking"] == " I should read it first.\n"


async def test_deepseek_gets_its_reasoning_back_in_a_tool_turn(ask, server):
    server.script(Reply("", [("read_file", {})], reasoning="Read it."))
    reply = await ask("deepseek/deepseek-reasoner", tools=[TOOL])
    await ask("deepseek/deepseek-reasoner", [user("hi"), *turn(reply)], tools=[TOOL])
    assert server.last_request.messages[1]["reasoning_content"] == "Read it."


async def test_a_compaction_block_is_returned_and_accepted_back(ask, server):
    server.script("The port is 8443.")
    block = await ask(CLAUDE, "the port is 8443", compact=True)
    assert server.last_request.body["compaction"] == {"type": "summarize"}
    assert (block.text, block.finish, block.usage.input) == ("The port is 8443.", "done", server.last_request.tokens)

    await ask(CLAUDE, [{"role": "assistant", "content": "Summary."} | block.signed.fields, user("which port?")])
    assert server.last_request.body["messages"][0]["content"][0]["type"] == "compaction"
    assert "compact" in server.last_request.headers["anthropic-beta"]


async def test_an_empty_compaction_block_is_a_failure(fail, server):
    server.script(" ")
    error = await fail(CLAUDE, compact=True)
    assert (error.kind, error.passing) == ("server", False)


async def test_all_text_shows_while_the_server_pauses(ask, server):
    hold, seen = threading.Event(), []

    def on_delta(delta):
        seen.append(delta.text)
        if "".join(seen) == text:
            hold.set()

    text = " ".join(map(str, range(300)))
    server.script(Reply(text, hold=hold))
    assert (await asyncio.wait_for(ask(on_delta=on_delta), 60)).text == text


async def test_tiny_chunks_come_in_batches(ask, server):
    server.script(Reply(chunks=[{"content": f"{number} "} for number in range(600)]))
    deltas = []
    reply = await ask(on_delta=deltas.append)
    assert deltas[0].text == "0 "
    assert len(deltas) < 600
    assert "".join(delta.text for delta in deltas) == reply.text


async def test_odd_characters_are_made_storable_in_both_directions(ask, server):
    pieces = ["\ud83d", "\ude00", " a\0b ", "\ud83d"]
    server.script(Reply(calls=[("read_file", r'{"path": "\ud83d"}')], chunks=[{"content": piece} for piece in pieces]))
    deltas = []
    reply = await ask(messages="half \ud83d <|endoftext|>", on_delta=deltas.append)
    assert reply.text == "".join(delta.text for delta in deltas) == "😀 a\ufffdb \ufffd"
    assert reply.calls[0].parsed() == {"path": "\ufffd"}
    assert server.last_request.mentions("half \ufffd <|endoftext|>")


async def test_think_tags_in_a_stream_become_reasoning(ask, server):
    server.script("<think>Is 1 < 2? It is.</think>\n\nYes.")
    reply = await ask()
    assert (reply.reasoning, reply.text) == ("Is 1 < 2? It is.", "Yes.")


@pytest.mark.parametrize(
    ("written", "text", "reasoning"),
    [
        ("\n<think>a<b</think>\n c </think>", "c </think>", "a<b"),
        ("<think>never closed </thi", "", "never closed </thi"),
        ("Use <think> tags</think>", "Use <think> tags</think>", ""),
        ("  <thing>", "  <thing>", ""),
        ("<thi", "<thi", ""),
    ],
)
def test_think_tags_are_found_however_the_text_is_cut(written, text, reasoning):
    assert all_splits(written, ThinkSplitter) == {(text, reasoning)}


def test_a_marked_line_is_found_however_the_text_is_cut():
    assert all_splits("a [x:\n[y\n\n[x: b\nc", lambda: TailSplitter("[x:")) == {("a [x:\n[y\n", "[x: b\nc")}


def all_splits(written, new_splitter):
    """Return the text and the reasoning that come of feeding a text in pieces of each size."""
    splits = set()
    for size in range(1, len(written) + 1):
        splitter = new_splitter()
        parts = [splitter.feed(written[at : at + size]) for at in range(0, len(written), size)]
        parts.append(splitter.feed("", last=True))
        splits.add(tuple(map("".join, zip(*parts, strict=True))))
    return splits


def fragment(arguments, name=None, **fields):
    return {"tool_calls": [{"function": {"name": name, "arguments": arguments}, **fields}]}


A, B = '{"n": 1}', '{"n": 2}'
STREAMS = {
    "no index": [fragment('{"n"', "f", id="a"), fragment(": 1}"), fragment(B, "f", id="b")],
    "no index, interleaved": [
        fragment('{"n"', "f", id="a"),
        fragment('{"n"', "f", id="b"),
        fragment(": 1}", id="a"),
        fragment(": 2}", id="b"),
    ],
    "no index or id": [fragment(A, "f"), fragment("", "f"), fragment(B)],
    "one index and id for both": [fragment(A, "f", id="call_0", index=0), fragment(B, "f", id="call_0", index=0)],
    "one id, two indexes": [fragment(A, "f", id="call_0", index=0), fragment(B, "f", id="call_0", index=1)],
    "name repeated to the end": [
        *(fragment(piece, "f", id="a", index=0) for piece in ('{"n"', ": 1}", "")),
        fragment(B, "f", id="b", index=1),
    ],
    "a new id on each fragment": [
        fragment('{"n"', "f", id="a", index=0),
        fragment(": 1}", id="b", index=0),
        fragment(B, "f", id="c", index=1),
    ],
    "fragments, then whole again": [
        *(fragment(piece, "f", id="a", index=0) for piece in ('{"n"', ":1}", A)),
        fragment(B, "f", id="b", index=1),
    ],
    "all again, under other indexes": [
        fragment(text, "f", id=name, index=index) for index, (name, text) in enumerate([("a", A), ("b", B)] * 2)
    ],
    "again without an id": [fragment(A, "f", id="a", index=0), fragment(A, "f", index=0), fragment(B, "f", index=1)],
    "again without a name": [
        fragment(A, "f", id="a"),
        fragment(A),
        fragment(B, "f", id="b"),
        fragment(B, id="b", index=5),
    ],
    "all so far each time": [*(fragment(A[:end], "f", id="a") for end in (2, 5, 8)), fragment(B, "f", id="b")],
    "begun, then whole elsewhere": [
        fragment(A[:3], "f", id="a"),
        fragment(A, "f", id="a", index=1),
        fragment(B, "f", id="b"),
    ],
    "an empty object first": [
        fragment("{}", "f", id="a"),
        fragment(A),
        *(fragment(text, "f", id="b") for text in ("{}", B)),
    ],
    "arguments as objects": [fragment({"n": 1}, "f", id="a", index=0), fragment({"n": 2}, "f", id="b", index=1)],
}


@pytest.mark.parametrize("chunks", STREAMS.values(), ids=STREAMS)
async def test_each_call_comes_out_once_however_it_is_streamed(ask, server, chunks):
    server.script(Reply(chunks=chunks))
    calls = (await ask()).calls
    assert [(call.name, call.arguments) for call in calls] == [("f", A), ("f", B)]
    assert all(call.id for call in calls)


async def test_equal_calls_with_ids_of_their_own_are_two(ask, server):
    server.script(Reply(calls=[("f", A), ("f", A)]))
    assert len((await ask()).calls) == 2


async def test_interleaved_and_broken_calls_keep_their_own_arguments(ask, server):
    server.script(Reply(calls=[("f", {"path": "a" * 30}), ("g", '{"path": "a.t')], ids=["x", "y"], interleave=True))
    good, broken = (await ask()).calls
    assert (good.id, good.parsed()) == ("x", {"path": "a" * 30})
    assert (broken.id, broken.arguments, broken.parsed()) == ("y", '{"path": "a.t', None)
