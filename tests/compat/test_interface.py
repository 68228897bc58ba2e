"""The first release's settings, flags, commands, scripts and JSON mean what they meant."""

import dataclasses
import json

import pytest

from ctxchat.cli.arguments import parse
from ctxchat.commands.table import BY_NAME
from tests.compat.fixture import FIXTURE, recorded
from tests.compat.scripts import CONFIG, CONVERSATION, QUERIES, SCRIPTS, SESSIONS, SPELLINGS, Script, furnish
from tests.store.test_samples import within

NAMES = recorded("names")
FILES = {name: (["--config", FIXTURE / f"settings/{name}.toml"], {}) for name in ("example", "every-key")}
WAYS = FILES | SPELLINGS | {"defaults": ([], {})}
# Counts of tokens, handles, paths and our own wording may change. These fields may not.
EXACT = {"type", "purpose", "model", "window", "name", "arguments", "success", "outcome", "strategy", "kind"}
EXACT |= {"finish", "limit", "urgent", "automatic", "reported", "count"}
# These scripts go on after a compaction, with chatter that is all made of the same few words. Which of it brings
# recalled passages is the ranking's choice. So each has a question about a hidden message, which leaves it no choice.
RECALL_CHOOSES_ANEW = {"summary": "early1mark", "window": "slid0mark"}


@pytest.mark.parametrize("name", WAYS)
def test_settings_have_the_values_that_they_had(shell, monkeypatch, name):
    flags, variables = WAYS[name]
    for variable, value in variables.items():
        monkeypatch.setenv(variable, value)
    before, now = recorded(f"settings/{name}"), shell("config", "--json", *flags).json
    if now["recall.budget"]["origin"] == "default":
        before["recall.budget"] = None  # unless it is set, it now grows with the window
    if now["context.trigger"]["origin"] == "default":
        before["context.trigger"] = ["80%", "200,000 tokens"]  # the changelog has the step that brings the old one back
    assert {key: now[key]["value"] for key in before} == before


def test_a_new_flag_after_two_dashes_is_still_a_word():
    assert parse(["sessions", "--", "-q", "--schema"]).query == ["-q", "--schema"]
    assert parse(["run", "--", "-s", "--quiet"]).prompt == ["-s", "--quiet"]


@pytest.mark.parametrize("command", NAMES["flags"])
def test_every_flag_is_taken_where_it_was(command):
    needed = {"import": ["a.json"], "completion": ["bash"]}.get(command, [])
    call = [command, *needed] if command else []
    for flag, takes_value in NAMES["flags"][command].items():
        if flag in ("-h", "--help", "--version"):
            with pytest.raises(SystemExit, match="0"):
                parse([*call, flag])
            continue
        value = "json" if flag == "--format" else "4096"
        given = [flag, value] if takes_value else [flag]
        assert parse([*call, *given]) != parse(call), flag


def test_every_slash_command_and_alias_is_the_same_command_and_is_in_a_script():
    assert {name: BY_NAME[name].name for name in NAMES["commands"]} == NAMES["commands"]
    used = {each.split()[0] for script in (SESSIONS | SCRIPTS).values() for each in script.inputs}
    assert {f"/{name}" for name in NAMES["commands"]} <= used


def outline(event, fields):
    exact = EXACT | {"text"} if event["type"] == "reply" else EXACT
    return {name: event.get(name) if name in exact else type(event.get(name)).__name__ for name in fields}


def told(events, fields):
    """What a reader that knows only these types and fields makes of the events."""
    return [outline(event, fields[event["type"]]) for event in events if event["type"] in fields]


def as_typed_today(script):
    """Take the changelog's upgrade steps.

    A bare /undo now takes back a summary's new wording before its compaction, so that place needs two. A file that is
    read is offloaded at once only where offload.over is set.
    """
    inputs = list(script.inputs)
    if "/summary Short." in inputs:
        inputs.insert(inputs.index("/undo", inputs.index("/summary Short.")), "/undo")
    return dataclasses.replace(script, inputs=tuple(inputs), settings=("offload.over=14%", *script.settings))


@pytest.mark.parametrize("name", SESSIONS | SCRIPTS)
def test_a_script_does_what_it_did(shell, home, server, workspace, name):
    home.config.mkdir()
    home.config_file.write_text(CONFIG.format(origin=server.origin))
    furnish(workspace)
    before, now = recorded(f"runs/{name}"), shell(*as_typed_today((SESSIONS | SCRIPTS)[name]).call(server, workspace))
    # Restoring what is whole already was an error, and is now a notice, however it is spelt.
    before["events"] = [event for event in before["events"] if event.get("text") != "e7 is whole already."]
    known = [event for script in SESSIONS | SCRIPTS for event in recorded(f"runs/{script}")["events"]]
    fields = {event["type"]: event.keys() for event in known if event["type"] != "notice"}
    told_now, told_before = told(now.events, fields), told(before["events"], fields)
    if name in RECALL_CHOOSES_ANEW:
        kinds = [event["type"] for event in told_now]
        assert "recall" not in kinds[: kinds.index("compaction")]
        told_now = [event for event in told_now if not event.get("automatic")]
        told_before = [event for event in told_before if not event.get("automatic")]
    assert told_now == told_before
    assert now.status == before["status"]
    if mark := RECALL_CHOOSES_ANEW.get(name):
        later = Script(("ok", f"What did I say about {mark}?", "Thanks."), flags=("-c",))
        events = shell(*later.call(server, workspace)).events
        turns = [event["type"] for event in events if event["type"] in ("recall", "turn_end")]
        assert turns == ["turn_end", "recall", "turn_end", "turn_end"]
        (recall,) = (event for event in events if event["type"] == "recall")
        assert recall["automatic"] and fields["recall"] <= recall.keys()
        assert recall["hits"] and not any(hit["in_view"] for hit in recall["hits"])


def test_a_script_learns_the_id_of_each_session_that_it_opens_though_no_message_follows(shell):
    ids = [event["id"] for event in shell.script(["Hi.", "/fork", "/new", "/clear"], "--json").of("session")]
    assert len(ids) == len(set(ids)) == 4


def shape(value):
    if isinstance(value, dict):
        return {key: shape(each) for key, each in value.items()}
    return [shape(each) for each in value] if isinstance(value, list) else "plain"


def test_replay_prints_the_fields_that_it_did(shell):
    shell.file("conversation.json", json.dumps(CONVERSATION))
    assert within(shape(recorded("queries/replay")), shape(shell(*QUERIES["replay"], *shell.model(16000)).json))


def test_the_built_in_tools_take_the_arguments_that_they_took(shell):
    def described(context):
        return {tool["function"]["name"]: tool["function"]["parameters"] for tool in context["tools"]}

    now = described(shell("context", shell.begin("Hi."), "--json", "--window", "16000").json)
    for name, before in described(recorded("contexts/window")).items():
        assert before["properties"].keys() <= now[name]["properties"].keys()
        assert set(now[name].get("required", ())) <= set(before.get("required", ()))
