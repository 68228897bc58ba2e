import json

import pytest

from ctxchat.agent.turn.inserts import GO_ON
from tests.server import Fault, Reply

PORT = {
    "type": "object",
    "properties": {"port": {"type": "integer"}},
    "required": ["port"],
    "additionalProperties": False,
}
GOOD, BAD = '{"port": 8443}', '{"port": "high"}'
READ = Reply(calls=[("read_file", {"path": "notes.txt"})])


@pytest.fixture
def ask(shell):
    def run(*words, schema=PORT):
        text = schema if isinstance(schema, str | bytes) else json.dumps(schema)
        return shell.run("--schema", shell.file("schema.json", text), *words, "which port?", window=32_000)

    return run


def formats(server):
    return [request.body.get("response_format", {}).get("json_schema", {}).get("schema") for request in server.requests]


@pytest.mark.parametrize("flags", [(), ("--quiet",)])
def test_stdout_is_only_the_json_also_after_tools_and_in_a_fence(ask, shell, server, flags):
    shell.file("notes.txt", "the port is 8443")
    server.script(Reply("Let me look.", calls=READ.calls), f"```json\n{GOOD}\n```")
    done = ask(*flags)
    assert (done.status, done.out) == (0, f"{GOOD}\n")
    assert server.last_request.text.count(json.dumps(PORT)) == 1


@pytest.mark.parametrize(
    ("model", "path"),
    [
        ("openai/gpt-4o", ("response_format", "json_schema", "schema")),
        ("anthropic/claude-sonnet-4-6", ("output_format", "schema")),
    ],
)
def test_a_provider_with_structured_output_gets_the_schema_beside_the_tools(ask, server, model, path):
    server.script(GOOD)
    done = ask("-m", model, "--api-base", server.url if "gpt" in model else server.origin)
    assert (done.status, done.json) == (0, {"port": 8443})
    sent = server.last_request.body
    for key in path:
        sent = sent[key]
    assert sent == PORT and "read_file" in server.last_request.tools


@pytest.mark.parametrize(("schema", "strict"), [(PORT, True), (PORT | {"required": []}, False)])
def test_only_a_closed_schema_is_sent_as_strict(ask, server, schema, strict):
    server.script(GOOD)
    ask("-m", "openai/gpt-4o", schema=schema)
    assert server.last_request.body["response_format"]["json_schema"]["strict"] is strict


def test_ollama_gets_the_schema_as_its_format(ask, server):
    server.kind, server.tools = "ollama", False
    server.script(GOOD)
    assert ask("-m", "ollama_chat/small", "--api-base", server.origin).status == 0
    assert server.last_request.body["format"] == PORT


@pytest.mark.parametrize(("first", "why"), [(BAD, "$.port: 'high' is not of type"), ("It is 8443.", "not JSON")])
def test_a_misfit_is_asked_for_again_with_the_reason_and_the_schema_in_place_of_tools(ask, server, first, why):
    server.script(first, GOOD)
    done = ask()
    assert (done.status, done.out) == (0, f"{GOOD}\n") and why in done.err
    assert formats(server) == [None, PORT] and [bool(each.tools) for each in server.requests] == [True, False]
    assert server.last_request.mentions(first, why) and not server.last_request.mentions(GO_ON)


@pytest.mark.parametrize("flags", [(), ("--quiet",), ("-m", "openai/gpt-4o")])
def test_a_second_misfit_fails_the_run_even_with_structured_output(ask, server, flags):
    server.script(BAD, '{"port": NaN}', GOOD)
    done = ask(*flags)
    assert (done.status, done.out, server.count) == (1, "", 2)
    assert "does not fit the schema either" in done.err


def test_a_server_that_refuses_structured_output_is_asked_without_and_still_checked(ask, server):
    server.script(Fault(400, "response_format is unknown"), BAD, GOOD)
    done = ask("-m", "openai/gpt-4o")
    assert (done.status, done.out, formats(server)) == (0, f"{GOOD}\n", [PORT, None, None])


def test_a_question_in_place_of_an_answer_fails_the_run(ask, server):
    server.script(Reply(calls=[("ask_user", {"question": "Which host?"})]))
    done = ask()
    assert (done.status, done.out) == (1, "") and "Which host?" in done.err


def test_each_turn_of_a_script_is_one_line_with_its_own_retry(shell, server):
    server.script(BAD, '{\n "port": 1\n}', BAD, '{"port": 2}')
    done = shell.script(["one", "two"], "--schema", shell.file("schema.json", json.dumps(PORT)))
    assert (done.status, done.events) == (0, [{"port": 1}, {"port": 2}])


def test_json_events_hold_the_checked_value(ask, server):
    server.script(GOOD)
    assert ask("--json").of("answer") == [{"type": "answer", "value": {"port": 8443}}]


def test_control_characters_in_the_answer_are_escaped_and_not_lost(ask, server):
    server.script(json.dumps("a\x1b[2J\x9bé"))
    done = ask(schema={"type": "string"})
    assert done.json == "a\x1b[2J\x9bé" and done.out.strip().isprintable()


def test_references_within_the_file_are_followed(ask, server):
    tree = {"type": "object", "properties": {"n": {"$ref": "#/parts/n"}, "next": {"$ref": "#"}}}
    server.script('{"next": {"n": "x"}}', '{"next": {"n": 1}}')
    done = ask(schema=json.dumps(tree | {"parts": {"n": {"type": "integer"}}}).encode("utf-16"))
    assert done.json == {"next": {"n": 1}} and "$.next.n" in done.err


@pytest.mark.parametrize(
    ("text", "why"),
    [
        ("", "is empty"),
        ('{"type": "object",}', "trailing comma"),
        ("[]", "got `array`"),
        (b"\x89PNG\r\n\x1a\n\0\0", "schema.json"),
        ('{"type": "integr"}', "integr"),
        ('{"pattern": "("}', "regex"),
        ('{"port": 8443}', "any answer would fit"),
        ('{"$ref": "#/$defs/gone"}', "#/$defs/gone"),
        ('{"$ref": "#/a/b", "a": [1]}', "#/a/b"),
        ('{"$ref": "#/a", "a": {"type": 3}}', "$.type"),
        pytest.param('{"not":' * 2000 + "{}" + "}" * 2000, "nested too deeply", id="deep"),
        pytest.param(" " * 300_000, "over 200 kB", id="large"),
    ],
)
def test_a_bad_schema_file_is_refused_before_any_request(ask, server, text, why):
    done = ask(schema=text)
    assert (done.status, done.out, server.count) == (2, "", 0)
    assert why in done.err and "schema.json" in done.err


@pytest.mark.parametrize("name", ["gone.json", ".", '{"type": "object"}'])
def test_a_schema_that_is_no_file_is_refused(shell, name):
    done = shell.run("--schema", name, "hi")
    assert done.status == 2 and "--schema takes a file" in done.err


@pytest.mark.parametrize(
    "text", ['{"$ref": "URL"}', '{"items": {"$dynamicRef": "URL"}}', '{"$ref": "#/a", "a": {"$ref": "URL"}}']
)
def test_a_remote_reference_is_never_fetched(ask, shell, server, text):
    server.pages["/port.json"] = PORT
    for url in (f"{server.origin}/port.json", shell.file("port.json", json.dumps(PORT)).as_uri()):
        done = ask(schema=text.replace("URL", url))
        assert (done.status, server.count, server.probes) == (2, 0, [])
        assert "Nothing is fetched" in done.err
