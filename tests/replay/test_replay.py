"""`ctxchat replay`, from the command line."""

import json

import pytest

from ctxchat.core.entry import Assistant, User
from ctxchat.core.session import Conversation
from ctxchat.formats.exporting import export_json
from ctxchat.replay.questions import Question
from tests.harness import is_summary, prose, summarise


def conversation(turns=14):
    """It outgrows a small window, half by tool results, and its last reply uses a detail from its start."""
    messages = [{"role": "user", "content": "Hello."}, {"role": "assistant", "content": "Hi."}]
    messages += [{"role": "user", "content": "Never use tabs. The heron's ring number is 48213."}]
    for number in range(turns):
        call = {"id": "1", "type": "function", "function": {"name": "look", "arguments": "{}"}}
        messages += [
            {"role": "assistant", "content": None, "tool_calls": [call]},
            {"role": "tool", "tool_call_id": "1", "content": prose(200, number)},
            {"role": "assistant", "content": prose(200, -number)},
            {"role": "user", "content": "Go on."},
        ]
    return [
        *messages[:-1],
        {"role": "user", "content": "Which ring has the heron?"},
        {"role": "assistant", "content": "48213."},
    ]


@pytest.fixture
def replay(shell, worker, monkeypatch):
    monkeypatch.setattr(
        "ctxchat.cli.replay.Worker", lambda log: type("Shared", (), {"complete": worker.complete, "close": list})
    )
    return lambda *words: shell("replay", shell.file("talk.json", json.dumps(conversation())), "--window", 4096, *words)


def rows(done):
    assert done.status == 0, done.err
    return {row["name"]: row for row in done.json["settings"]}


def test_the_usual_settings_are_compared_without_any_request(replay, server, shell):
    done = replay("--json")
    uncut, window, clearing, summary, whole, _ = rows(done).values()
    assert not server.requests
    assert shell("sessions", "--json").json == []
    assert (uncut["cuts"], uncut["details"], uncut["peak"] > 4096, uncut["too_big"] > 0) == (0, 1, True, True)
    assert all(row["peak"] <= 3072 and row["cuts"] and row["rules"] == 1 for row in (window, summary, whole))
    assert uncut["sent"] > clearing["sent"] > window["sent"]
    assert whole["details"] == 1
    assert [row["estimated"] for row in (window, summary)] == [False, True]
    assert summary["summary_cost"] > 0 == window["summary_cost"]
    assert done.json["recommended"]["name"] in ("summary", "whole pipeline")


def test_without_cuts_the_cost_follows_the_models_cache_prices(replay):
    row = rows(replay("--json"))["no cuts"]
    assert row["sent"] == sum(row["sizes"])
    assert row["cached"] == pytest.approx(sum(size for size in row["sizes"][:-1] if size >= 1024), rel=0.01)
    input_cost = row["cached"] * 0.3e-6 + (row["sent"] - row["cached"]) * 3.75e-6
    assert row["cost"] == pytest.approx(input_cost + 14 * 220 * 15e-6, rel=0.08)


def test_the_text_has_a_table_a_plot_and_settings_that_load(replay, shell):
    done = replay("--grid", "context.trigger=60%,2,000 tokens", "--grid", "clear.trigger=[],50%")
    table, _, plot, _, toml = done.out.split("\n\n", 5)[1:]
    assert [line.split("  ")[0] for line in table.splitlines()[1:3]] == [
        "trigger=60% clear.trigger=[]",
        "trigger=60% clear.trigger=50%",
    ]
    assert len(table.splitlines()) == 5
    assert "~" in table
    assert "█" in plot
    assert shell("config", "--config", shell.file("pasted.toml", toml)).status == 0


def test_a_saved_session_is_replayed_by_its_id_or_by_default(shell):
    session = shell.begin("one", "two")
    for words in ([session[:6]], ["-c"], []):
        done = shell("replay", *words)
        assert "1 conversation, 2 requests" in done.out
        assert "Nothing was cut" in done.out


def test_real_summaries_are_priced_first_and_need_a_yes(replay, server):
    real = "--summary-model", "openai/gpt-4o", "--api-base", server.url, "--grid", "clear.trigger=[]", "--json"
    refused = replay(*real)
    assert (refused.status, server.requests) == (2, [])
    assert "about $0.0" in refused.err
    (row,) = rows(replay(*real, "--yes")).values()
    assert all(map(is_summary, server.requests))
    assert len(server.requests) >= row["summaries"] > 0
    assert not row["estimated"]


def test_questions_are_put_to_the_model_one_at_a_time_and_scored(replay, server, shell):
    def respond(request):
        return summarise(request) or (
            "It is 48213."
            if "48213" in request.text.partition("Which ring")[0] + request.messages[-1]["content"]
            else "No idea."
        )

    server.respond = respond
    asked = [
        {"question": "The heron's ring number?", "answer": 48213},
        {"Question": "Its name?", "Answer": ["Bob", "Rob"]},
    ]
    file = shell.file("questions.jsonl", "\n".join(map(json.dumps, asked)))
    (row,) = rows(
        replay(*shell.model(4096), "--questions", file, "--grid", "recall.auto=true", "--yes", "--json")
    ).values()
    assert (row["asked"], row["right"]) == (2, 1)
    assert not server.last_request.mentions("The heron's ring number?")


@pytest.mark.parametrize(
    ("words", "told"),
    [
        (["--grid", "context.trigger"], "such as"),
        (["--grid", "context.triger=1"], "context.trigger"),
        (["--grid", "context.trigger=90k"], "90,000"),
        (["--questions", "talk.json", "-m", "openai/mock"], "lacks its question"),
        (["--questions", "talk.json"], "needs a model"),
        (["missing.json"], "missing.json"),
    ],
)
def test_a_wrong_call_is_explained(replay, words, told):
    done = replay(*words)
    assert done.status in (1, 2)
    assert told in done.err


@pytest.mark.parametrize(
    ("answer", "reply", "right"),
    [
        ("7 May 2023", "On May 7, 2023.", True),
        ("no", "No.", True),
        ("no", "I know nothing", False),
        ("北京", "他住在北京。", True),
    ],
)
def test_an_answer_is_right_when_it_has_the_key_words(answer, reply, right):
    assert Question("?", (answer,)).is_answered_by(reply) is right


def test_the_cache_expires_by_the_recorded_times(shell):
    def cached(pause):
        times = range(1_700_000_000, 1_700_000_000 + 12 * pause, pause)
        said = [(User, Assistant)[at % 2](id=at + 1, time=time, text=prose(600, at)) for at, time in enumerate(times)]
        path = shell.file("timed.json", export_json(Conversation("Timed", tuple(said))))
        return rows(shell("replay", path, "--json"))["no cuts"]["cached"]

    assert cached(60) > 0 == cached(600)


def test_a_summary_is_billed_as_the_request_that_it_is_and_pays_is_compared(replay):
    row = rows(replay("--json"))["summary"]
    assert row["summary_sent"] / 2 < row["summary_cached"] < row["summary_sent"]
    assert '"pays" in the triggers would have saved' in replay().out
