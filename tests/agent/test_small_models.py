"""What a small model needs of a request, and what ctxchat makes of the replies that such a model writes."""

import json

import pytest

from ctxchat.agent.prompts import prompt
from ctxchat.core.entry import Assistant, Result
from ctxchat.core.model import Delta
from ctxchat.core.tool import Verdict
from tests.harness import Permitter, extends, filler, is_summary, prose
from tests.server import Reply

READ = '{"name": "read_file", "arguments": {"path": "a.txt", "offset": 0, "limit": null}}'
TAGGED = f"<tool_call>\n{READ}\n</tool_call>"


def streamed(chat):
    return "".join(delta.text for delta in chat.of(Delta))


@pytest.fixture(autouse=True)
def a_file(workspace):
    (workspace / "a.txt").write_text("the heron\nnests here")


async def test_a_reply_that_is_only_a_call_is_that_call_in_each_template_s_form(chat, server):
    forms = [
        TAGGED,
        f"<tool_call>{READ}",
        READ,
        f"```json\n{READ}\n```",
        f'{{"type": "function", "function": {READ}}}',
        '{"name": "read_file", "arguments": "{\\"path\\": \\"a.txt\\"}"}',
        '<|python_tag|>{"name": "read_file", "parameters": {"path": "a.txt"}}',
        '<function=read_file>{"path": "a.txt"}</function>',
        f"[TOOL_CALLS] [{READ}]",
        '[TOOL_CALLS]read_file[ARGS]{"path": "a.txt"}',
        f"<|tool_call|>[{READ}]",
        "<tool_call>\n<function=read_file>\n<parameter=path>\na.txt\n</parameter>\n"
        "<parameter=offset>\n0\n</parameter>\n</function>\n</tool_call>",
        "<tool_call>read_file\n<arg_key>path</arg_key>\n<arg_value>a.txt</arg_value>\n</tool_call>",
        '[read_file(path="a.txt", limit=None)]',
        '```tool_code\nread_file(path="a.txt")\n```',
        f"<think>I should look.</think>\n\n{TAGGED}",
    ]
    await chat.open(window=32_000)
    for form in forms:
        chat.events.clear()
        server.script(form, "Done.")
        await chat.send("Look.")
        assert [result.text for result in chat.logged(Result)] == ["the heron\nnests here"], form
        assert streamed(chat) == "Done."
        assert chat.last.messages[-2]["tool_calls"][0]["function"]["name"] == "read_file"


async def test_a_reply_that_explains_or_quotes_a_call_stays_text(chat, server):
    texts = [
        f"A call looks like this:\n{TAGGED}",
        f"{TAGGED}\nThat is how a call looks.",
        f"> {READ}",
        f"`{READ}`",
        '```python\nread_file(path="a.txt")\n```',
        'read_file(path="a.txt") would read it.',
        '{"name": "Ada", "arguments": {"path": "a.txt"}}',
        '<tool_call>{"name": "launch", "arguments": {}}</tool_call>',
        '{"name": "read_file", "description": "Reads.", "parameters": {"type": "object"}}',
        '[read_file(path=open("a.txt").read())]',
        '<tool_call>{"name": "read_file", "arguments": {"path": ',
        "[]",
        "```",
    ]
    await chat.open(window=32_000)
    for text in texts:
        chat.events.clear()
        server.script(text)
        await chat.send("Explain.")
        assert [reply.text for reply in chat.logged(Assistant)] == [text]
        assert streamed(chat) == text


async def test_a_call_that_was_cut_off_or_is_for_a_tool_that_is_off_does_not_run(chat, server):
    server.script(Reply(TAGGED, finish="length"), TAGGED)
    await chat.send("Look.", "/tools off read_file", "Look again.")
    assert [reply.text for reply in chat.logged(Assistant)] == [TAGGED, TAGGED]


async def test_written_calls_ask_like_any_others(chat, server, workspace):
    write = '<tool_call>{{"name": "write_file", "arguments": {{"path": "{}", "content": "one\ntwo"}}}}</tool_call>'
    await chat.open()
    chat.client.front.asker = user = Permitter(Verdict("once"), Verdict("no", "not that one"))
    server.script(f"{write.format('b.txt')}\n{write.format('c.txt')}", "Done.")
    await chat.send("Write both.")
    assert len(user.asked) == 2
    assert (workspace / "b.txt").read_text() == "one\ntwo"
    assert not (workspace / "c.txt").exists()


async def open_where_calls_are_not_parsed(chat, server):
    can = {"supports_tools": True, "supports_tool_calls": False}
    server.pages["/props"] = {"default_generation_settings": {"n_ctx": 8192}, "chat_template_caps": can}
    await chat.open(window=None)


async def test_a_call_after_other_words_does_not_run_and_the_model_is_asked_about_it_once(chat, server):
    explained = f"I would call this:\n{TAGGED}"
    await open_where_calls_are_not_parsed(chat, server)
    server.script(explained, explained)
    await chat.send("Explain.")
    assert len(chat.requests) == 2 and not chat.logged(Result)
    assert "your call did not run" in chat.last.messages[-1]["content"]

    server.script(explained, TAGGED, "Done.")
    await chat.send("Look.")
    assert [result.success for result in chat.logged(Result)] == [True]


async def test_a_file_s_name_as_a_handle_is_answered_with_the_tool_to_use(chat, server):
    server.script(Reply(calls=[("read_stored", {"handle": name}) for name in ("a.txt", "e999")]), "Done.")
    await chat.send("Look.")
    assert ["call read_file" in result.text for result in chat.logged(Result)] == [True, False]


async def test_a_template_that_drops_past_calls_gets_them_as_text(chat, server):
    await open_where_calls_are_not_parsed(chat, server)
    server.script(TAGGED, "Done.")
    await chat.send("Look.")
    *_, call, result = chat.last.messages
    assert "read_file" in chat.last.tools
    assert call == {"role": "assistant", "content": TAGGED}
    assert result["role"] == "user" and result["content"].endswith("the heron\nnests here")


async def test_a_path_in_an_invented_folder_is_refused_with_the_name_to_use(chat, server):
    paths = ["/path/to/a.txt", "/path/to/other.txt"]
    server.script(Reply(calls=[("read_file", {"path": path}) for path in paths]), "Done.")
    await chat.send("Look.")
    known, unknown = (json.loads(result.text)["error"] for result in chat.logged(Result))
    assert "Call again with the path a.txt" in known
    assert "Call again" not in unknown


async def test_the_model_is_told_how_to_work_with_files_only_when_it_can(chat):
    await chat.send("Hello.", "/tools off edit_file", "Hello again.")
    assert [request.mentions("first call read_file") for request in chat.requests] == [True, False]


async def test_a_tool_result_that_the_model_invents_is_not_shown_as_its_answer(chat, server):
    server.script("[ctxchat: the result of shell, quoted:]\n12 passed\n\nThe tests pass.", "I have not run them.")
    await chat.send("Do the tests pass?")
    assert streamed(chat) == "I have not run them."
    await chat.send("Thanks.")
    assert not chat.last.mentions("12 passed")


async def test_an_answer_stands_behind_a_note_that_only_speaks_of_a_result(chat, server):
    server.script("[ctxchat: The user wants the result of 2 + 2.]\nIt is 4.")
    await chat.send("What is 2 + 2?")
    assert streamed(chat) == "It is 4."


async def test_an_imitated_note_is_not_an_answer(chat, server):
    server.script("[ctxchat: The user asks about the budget.]", "[ctxchat: I recall it.]\n[ctxchat: Yes.]\nIt is 160.")
    await chat.send("What is our budget?")
    assert [reply.text for reply in chat.logged(Assistant)] == ["It is 160."]
    assert streamed(chat) == "It is 160."

    server.respond = lambda request: "[ctxchat: Nothing more.]"
    await chat.send("And then?")
    assert chat.outcome == "failed"
    assert "imitated one of ctxchat's notes instead of answering" in chat.errors


async def test_after_a_compaction_the_message_is_a_turn_of_its_own_and_comes_last(chat, server):
    server.script("Noted.", "The train to the valley leaves from Pinhão station.")
    await chat.send("Help me plan a trip.", "Go on.", *filler(6), "/compact keep:0")
    question = "Which station does our train leave from?"
    await chat.send(question)
    asked = chat.last
    assert [message["role"] for message in asked.messages] == ["system", "user", "assistant", "user"]
    recalled, message = asked.messages[-1]["content"].split("\n</recalled>\n\n")
    assert "Pinhão station" in recalled
    assert message == question

    await chat.send("Thanks.")
    assert extends(chat.last, asked)


async def test_a_question_about_what_only_the_model_said_brings_it_back(chat, server):
    server.script("Noted.", 'You could call the speech "Pulling Together".', "Run a backup each night at 03:20.")
    await chat.send("Help me.", "Go on.", "And then?", *filler(6), "/compact keep:0")
    await chat.send("Which title did you propose for the speech?")
    assert chat.last.mentions("Pulling Together")

    await chat.send("/compact keep:0", "At what hour and minute is the backup scheduled?")
    assert chat.last.mentions("03:20")


async def summary_after(chat, server, written):
    server.respond = lambda request: written if is_summary(request) else None
    await chat.send("We play chess by mail.", "I opened with e4.", *filler(6), "/compact keep:0")
    return chat.compactions[0].summary


async def test_a_goal_may_come_before_the_sections_of_a_summary(chat, server):
    written = "TOPIC: Chess\nRULE: none\nNOW: Choose a reply.\n- Then post it.\n## Known\nThe game is played by mail."
    summary = await summary_after(chat, server, written)
    assert summary.goal == "Choose a reply.\n- Then post it."
    assert summary.records[0].text == "## Known\nThe game is played by mail."


async def test_a_handle_that_the_summariser_never_saw_is_removed(chat, server):
    lines = ["## Known", "- The user opened with e4 (e912).", "- e913: The e2e tests are in e77.py, see e914..e920."]
    summary = await summary_after(chat, server, "\n".join([*lines, "## Artifacts", "- e915, `e916`", "- board.png"]))
    assert summary.records[0].text.splitlines() == [
        "## Known",
        "- The user opened with e4.",
        "- The e2e tests are in e77.py.",
        "## Artifacts",
        "- board.png",
    ]


async def test_a_line_of_the_form_that_was_only_copied_is_no_goal(chat, server):
    copied = next(line for line in prompt("record").splitlines() if line.startswith("NOW:"))
    known = "## Known\nThe game is played by mail, and the user has opened it. The other side has yet to post a reply."
    summary = await summary_after(chat, server, f"{copied}\n{known} {prose(30)}")
    assert summary.goal == ""
    assert summary.records[0].text.startswith(known)
