"""What a provider refuses is repaired once, and nothing false is learned from it."""

import json
import threading

import pytest

from ctxchat.core.entry import Result
from ctxchat.core.message import Image
from ctxchat.core.server import ServerState
from ctxchat.core.tool import Permission, Verdict
from ctxchat.tools.tool import Output, PreparedCall, Tool
from tests.harness import PNG, SUMMARY, Permitter, extends, filler, is_summary, prose, reads
from tests.server import Fault, Reply


@pytest.mark.parametrize(("window", "room"), [(400_000, 32_000), (32_000, 8000)])
async def test_a_reasoning_model_gets_more_room_and_a_reply_of_only_thinking_names_the_setting(
    chat, server, window, room
):
    await chat.open(model="anthropic/claude-sonnet-latest", window=window)
    server.script(Reply(reasoning="Hm.", finish="length"))
    await chat.send("hi")
    assert chat.last.max_tokens == room
    assert (chat.outcome, "max_output" in chat.errors) == ("failed", True)


async def test_blank_notes_are_a_read_and_only_erase_erases(chat, server):
    given = [{"text": "feed the heron"}, {"text": "", "append": False, "erase": False}, {"erase": True}, {}]
    server.script(*(Reply(calls=[("notes", each)]) for each in given))
    await chat.send("Go.")
    assert [each.text for each in chat.logged(Result)] == [
        "Saved.",
        "feed the heron",
        "Saved.",
        "There are no notes yet.",
    ]


async def test_a_quota_for_one_request_is_kept_to_and_is_not_the_window(chat, server):
    def free_plan(request):
        asked = request.tokens + request.max_tokens
        refusal = f"Request too large for model `m` on tokens per minute (TPM): Limit 8000, Requested {asked}, please"
        return Fault(413, refusal) if asked > 8000 else SUMMARY if is_summary(request) else None

    await chat.open(window=131_072)
    server.respond = free_plan
    await chat.send("hi", *filler(8, words=900))
    await chat.resume()
    await chat.send("hi")
    assert (chat.errors, chat.client.gauge().window) == ("", 131_072)
    assert sum(each.tokens + each.max_tokens > 8000 for each in server.requests) == 1
    assert chat.cuts
    assert "8,000 tokens a minute" in chat.notices


async def test_a_reply_is_limited_to_what_the_credit_covers(chat, server):
    await chat.open(window=128_000)
    server.script(
        Fault(402, "This request requires more credits. You requested up to 16000 tokens, but can only afford 3991.")
    )
    await chat.send("hi", "after a top-up")
    assert [each.max_tokens for each in chat.requests] == [16_000, 3991, 16_000]
    assert ("3,991" in chat.notices, chat.errors) == (True, "")


@pytest.mark.parametrize("ending", ["However, you requested {total} tokens.", "Please shorten it."])
async def test_a_stated_limit_is_the_window_and_the_estimate_learns(chat, server, ending):
    def counts_more(request):
        total = request.tokens * 3 // 2 + request.max_tokens
        refusal = f"This model's maximum context length is 8000 tokens. {ending.format(total=total)}"
        return Fault(400, refusal) if total > 8000 else Reply(SUMMARY, usage=False)

    await chat.open(window=8000, context__background="false")
    server.respond = counts_more
    await chat.send(*filler(8, words=500))
    assert "It counts more than we did" in chat.notices
    assert (chat.errors, chat.client.gauge().window) == ("", 8000)


async def test_an_overflow_beside_our_own_summary_teaches_no_window(chat, server):
    gate, refused = threading.Event(), []

    def shared_slots(request):
        if is_summary(request):
            return Reply(SUMMARY, hold=gate)
        if chat.summary_requests and not gate.is_set():
            refused.append(request)
            threading.Timer(0.3, gate.set).start()
            return Fault(500, "Context size has been exceeded.")
        return None

    server.respond = shared_slots
    await chat.open()
    while chat.summary_stage == "none":
        await chat.send(prose(120))
    await chat.until(lambda: chat.summary_requests)
    await chat.send("hi", "again")
    assert (len(refused), chat.errors, chat.client.gauge().window) == (1, "", 8192)


def one_call(messages):
    return all(len(each.get("tool_calls") or ()) < 2 for each in messages)


TEMPLATES = {
    "Conversation roles must alternate user/assistant/user/assistant/...": lambda m: all(
        e["role"] != "tool" for e in m
    ),
    "This model only supports single tool-calls at once!": one_call,
    "System role not supported": lambda messages: messages[0]["role"] != "system",
}


@pytest.mark.parametrize("complaint", TEMPLATES)
async def test_a_templates_refusal_is_repaired_once_and_remembered(chat, server, workspace, complaint):
    for name in "ab":
        (workspace / name).write_text(f"{name}-content")
    server.script(reads("a", "b"))
    await chat.send("Read both.")
    server.respond = lambda request: None if TEMPLATES[complaint](request.messages) else Fault(500, complaint)
    await chat.send("hi")
    await chat.resume()
    await chat.send("again")
    assert (len(chat.requests), chat.errors) == (5, "")
    assert chat.last.mentions("helpful assistant", "a-content", "b-content")


async def test_reasoning_goes_back_until_the_server_refuses_the_field(chat, server):
    def picky(request):
        sent = any("reasoning_content" in message for message in request.messages)
        return Fault(400, "'messages.2': property 'reasoning_content' is unsupported") if sent else None

    server.script(*[Reply("Yes.", reasoning="Hm.")] * 4)
    await chat.send("one", "two")
    assert chat.last.messages[2]["reasoning_content"] == "Hm."
    server.respond = picky
    await chat.send("three")
    await chat.resume()
    await chat.send("four")
    assert (len(chat.requests), chat.errors) == (5, "")


@pytest.mark.parametrize(
    ("model", "sees"), [("openai/gpt-4o", True), ("anthropic/claude-sonnet-4-6", True), ("openai/mock", False)]
)
async def test_a_results_image_goes_to_a_model_that_sees(chat, server, model, sees):
    async def look(arguments):
        return Output("[image: a.png]", (Image(f"data:image/png;base64,{PNG}"),))

    server.kind = None if sees else "llama.cpp"
    await chat.open(model=model, window=None)
    chat.add_tool("look", look)
    server.script(Reply(calls=[("look", {}), ("look", {})]))
    await chat.send("Look.", "hi")
    assert json.dumps(chat.last.body).count(PNG) == 2 * sees
    assert (PNG in chat.last.text, chat.last.mentions("a.png"), extends(chat.last, chat.requests[-2])) == (
        False,
        True,
        True,
    )


def serve_tools(chat, names, words, instructions=""):
    ran, server = [], ServerState("git", "ready", tools=tuple(names), instructions=instructions)

    def tool(name):
        async def prepare(arguments):
            async def run():
                ran.append((name, arguments))
                return "clean"

            return PreparedCall(run, Permission(name, name, name))

        return Tool(name, prose(words, name), {"type": "object", "properties": {}}, prepare, True, server)

    chat.agent.offer([*chat.agent.tools[:7], *map(tool, names), *chat.agent.tools[7:]])
    return ran


async def test_tools_that_do_not_fit_are_looked_up_and_called_behind_the_same_prefix(chat, server):
    await chat.open()
    ran = serve_tools(chat, [f"git_{verb}" for verb in ("add", "commit", "diff", "log", "status")], 60, "Stage first.")
    chat.client.front.asker = user = Permitter(Verdict("once"))
    calls = [{"query": "status"}, {"name": "git_status", "arguments": '{"repo": "."}'}]
    server.script(*(Reply(calls=[("other_tools", each)]) for each in calls))
    await chat.send("What changed?", "hi")
    assert not any(name.startswith("git_") for name in chat.last.tools)
    assert "git_diff" in chat.last.body["tools"][-1]["function"]["description"]
    assert chat.logged(Result)[0].text.startswith('{"name":"git_status"')
    assert (ran, user.asked[0].tool) == ([("git_status", {"repo": "."})], "git_status")
    assert all(map(extends, chat.requests[1:], chat.requests))
    assert (chat.notices.count("leave out git_add"), chat.last.text.count("Stage first.")) == (1, 1)


async def test_openai_gets_128_tools_at_most_and_the_user_is_told(chat):
    await chat.open(model="openai/gpt-4o", window=128_000)
    serve_tools(chat, [f"git_{number}" for number in range(122)], 3)
    await chat.send("hi")
    assert (len(chat.last.tools), chat.last.tools[-1]) == (128, "other_tools")
    assert "takes 128 tools at most, so requests leave out git_120, git_121." in chat.notices
