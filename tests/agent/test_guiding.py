"""A model with few parameters is held to its calls and to the summary's fields. No other model is."""

import json

import jsonschema
import pytest

from ctxchat.core.entry import Assistant
from ctxchat.core.tool import Verdict
from tests.harness import Permitter, extends, filler, is_summary
from tests.server import Fault

READ = json.dumps({"name": "read_file", "arguments": {"path": "a.txt"}}, indent=2)
EDIT = json.dumps({"name": "edit_file", "arguments": {"path": "a.txt", "old": "hren", "new": "heron"}})
FIELDS = {
    "topic": "Chess",
    "goal_and_next_step": "Choose a reply.",
    "facts_from_the_user": ["The game is played\nby mail."],
    "what_you_advised_or_did": ["I advised a quiet opening."],
}
RULES = {"standing_instructions": ["Always use long notation for moves.", "Never play without thinking."]}


@pytest.fixture(autouse=True)
def a_file(workspace):
    (workspace / "a.txt").write_text("the hren")


async def open_in_llama_cpp(chat, server, parameters=3_000_000_000):
    server.kind = "llama.cpp"
    server.pages["/v1/models"] = {"data": [{"id": "smol.gguf", "meta": {"n_params": parameters}}]}
    await chat.open(window=None)


def schema_of(request):
    return request.body.get("format") or request.body.get("response_format", {}).get("json_schema", {}).get("schema")


def held_to(request):
    return {call["properties"]["name"]["const"] for call in (schema_of(request) or {}).get("anyOf", [])}


async def test_after_an_order_it_must_call_until_the_file_has_changed(chat, server, workspace):
    await open_in_llama_cpp(chat, server)
    chat.client.front.asker = user = Permitter(Verdict("once"))
    server.script(READ, EDIT, "Done.")
    await chat.send("The bird in a.txt is misspelt. Please correct it.")
    first, second, third = chat.requests
    assert held_to(first) == {"read_file", "ask_user"}
    assert "shell" not in held_to(second)
    jsonschema.validate(json.loads(EDIT), schema_of(second))
    assert schema_of(third) is None and extends(third, first)
    assert len(user.asked) == 1 and (workspace / "a.txt").read_text() == "the heron"
    assert [reply.text for reply in chat.logged(Assistant)] == ["", "", "Done."]


async def test_its_first_look_is_at_a_file_that_was_named_and_then_it_may_search(chat, server):
    def may(request, name, **arguments):
        return jsonschema.Draft202012Validator(schema_of(request)).is_valid({"name": name, "arguments": arguments})

    await open_in_llama_cpp(chat, server)
    server.script(json.dumps({"name": "read_file", "arguments": {"path": "./b.test.js"}}), "It is not there.")
    await chat.send("Fix ./b.test.js, as in `~/old/a.txt`.")
    first, second = chat.requests
    assert may(first, "read_file", path="./b.test.js") and may(first, "read_file", path="~/old/a.txt")
    assert not may(first, "read_file", path="src/b.test.js") and not may(first, "list_files")
    assert may(second, "read_file", path="src/b.test.js", offset=9) and may(second, "list_files")
    assert may(second, "write_file", path="b.test.js", content="")
    await chat.send("Create c.txt with a greeting.")
    assert may(chat.last, "write_file", path="c.txt", content="Hello")


async def test_it_is_free_after_a_no_and_after_five_calls(chat, server):
    await open_in_llama_cpp(chat, server)
    chat.client.front.asker = Permitter(Verdict("no"))
    server.script(READ, EDIT, "As you like.", *[READ] * 5, "I cannot.")
    await chat.send("Fix a.txt.", "Now sort a.txt.")
    assert [bool(held_to(request)) for request in chat.requests] == [True, True, False, *[True] * 5, False]


async def test_only_a_plain_order_holds_it(chat, server):
    orders = ["Can you add a title to a.txt?", "Create notes/b.md with a greeting.", "Read a.txt and save it as b.txt"]
    others = [
        "What does a.txt say?",
        "How would I fix a.txt?",
        "Look at a.txt and fix it, but don't change anything yet.",
        "Write a summary of a.txt.",
        "Read a.txt, and tell me of a way to fix it.",
        "Change the subject.",
        "This fails:\n```\nset -e; rm a.txt\n```",
    ]
    await open_in_llama_cpp(chat, server)
    await chat.send(*orders, *others, "/mode plan", "Fix a.txt.")
    assert [bool(held_to(request)) for request in chat.requests] == [True] * len(orders) + [False] * (len(others) + 1)


async def test_a_server_that_refuses_the_schema_is_asked_without(chat, server):
    await open_in_llama_cpp(chat, server)
    server.script(Fault(400, "Cannot specify grammar with tools"), "I would not.")
    await chat.send("Fix a.txt.")
    assert [bool(held_to(request)) for request in chat.requests] == [True, False]
    assert chat.outcome == "done"


async def test_ollama_also_tells_the_size(chat, server):
    server.kind = "ollama"
    server.pages["/api/show"] = {"parameters": "num_ctx 8192", "model_info": {"general.parameter_count": 3_075_098_624}}
    await chat.open(model="ollama_chat/smol", window=None)
    await chat.send("Fix a.txt.")
    assert "read_file" in held_to(chat.last)


@pytest.mark.parametrize(("parameters", "is_answer"), [(3_000_000_000, False), (8_000_000_000, True)])
async def test_where_it_runs_on_into_a_note_of_ours_its_answer_has_ended(chat, server, parameters, is_answer):
    await open_in_llama_cpp(chat, server, parameters)
    answer, note = "It is 160.\n[1] says so, and not [ctxchat: this].\n", "[ctxchat: what is hidden.]\ne1..e9 A trip"
    server.script(f"{answer}\n{note}", "Two lines,\n[ct")
    await chat.send("What is our budget?", "Thanks.")
    first, second = chat.logged(Assistant)
    assert (first.text, first.reasoning) == ((f"{answer}\n{note}", "") if is_answer else (answer, note))
    assert chat.last.mentions("A trip") == is_answer
    assert second.text == "Two lines,\n[ct"


async def test_a_larger_model_gets_no_schema(chat, server):
    await open_in_llama_cpp(chat, server, parameters=8_000_000_000)
    await chat.send("Fix a.txt.", *filler(6), "/compact keep:0")
    assert chat.compactions and not any(map(schema_of, server.requests))


@pytest.mark.parametrize("command", ["/compact keep:0", "/compact e1..e9"])
async def test_its_summary_is_asked_for_as_fields_and_kept_as_text(chat, server, command):
    await open_in_llama_cpp(chat, server)
    forms = {"topic": json.dumps(FIELDS), "standing_instructions": json.dumps(RULES)}
    server.respond = lambda request: forms[schema_of(request)["required"][0]] if is_summary(request) else None
    await chat.send("We play chess by mail.", "I opened. Give moves in long notation.", *filler(6), command)
    jsonschema.validate(FIELDS, schema_of(next(filter(is_summary, server.requests))))
    asked_for_rules = server.requests[-1]
    assert asked_for_rules.mentions("long notation") and not asked_for_rules.tools
    await chat.send("Go on.")
    assert chat.last.mentions("## Known\n- The game is played by mail.\n## Proposed or done\n- I advised a quiet")
    assert not chat.last.mentions("facts_from_the_user")
    if command.endswith("keep:0"):
        [cut] = chat.compactions
        assert cut.summary.goal == "Choose a reply."
        assert "[…] Give moves in long notation." in [said.excerpt for said in cut.words]
