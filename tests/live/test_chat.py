import json
from pathlib import Path

import pytest

from ctxchat.core.entry import Spend
from ctxchat.core.event import Requested, TurnEnded
from tests.harness import filler, prose
from tests.live import llama_cpp
from tests.live.program import ctxchat, of
from tests.live.serving import MODEL, WINDOW

pytestmark = [pytest.mark.live, pytest.mark.timeout(900)]

# The model calls no tools, so the result that /clear-tools needs comes in by import.
CALL = {"id": "one", "type": "function", "function": {"name": "read_file", "arguments": '{"path": "log.txt"}'}}
OPENING = [
    {"role": "user", "content": "What is in log.txt?"},
    {"role": "assistant", "content": None, "tool_calls": [CALL]},
    {"role": "tool", "tool_call_id": "one", "content": prose(130)},
    {"role": "assistant", "content": "Only loose words."},
]
NOTES = [f"{note}\nAnswer with one word: OK." for note in filler(13, 130)]


def use(home, model, address):
    """Left to itself, so small a model rambles until its room is used up."""
    home.config.mkdir(parents=True, exist_ok=True)
    table = f'id = "{model}"\napi_base = "{address}"\nmax_output = 200\nparams = {{ temperature = 0, stop = ["."] }}'
    (home.config / "config.toml").write_text(f'model = "small"\n[models.small]\n{table}\n')


@pytest.fixture
def on_ollama(home, ollama):
    use(home, f"ollama_chat/{MODEL}", ollama)


@pytest.fixture
def on_llama_cpp(home):
    with llama_cpp.serve() as address:
        use(home, f"openai/{MODEL}", address)
        yield


@pytest.mark.parametrize("place", ["on_ollama", "on_llama_cpp"])
def test_chat_past_the_window_make_room_quit_and_resume(place, request, tmp_path, workspace):
    def run(name, inputs):
        script = tmp_path / f"{name}.jsonl"
        script.write_text("\n".join(map(json.dumps, inputs)))
        printed = ctxchat("run", "-c", "--json", "--script", script, "--workspace", workspace, statuses=(0, 1))
        (tmp_path / f"{name}.events").write_text(printed)
        return [json.loads(line) for line in printed.splitlines()]

    request.getfixturevalue(place)
    (tmp_path / "opening.json").write_text(json.dumps(OPENING))
    ctxchat("import", tmp_path / "opening.json")
    inputs = ["/clear-tools keep:0", NOTES[0], "/offload", *NOTES[1:], "/quit", "This is never sent."]
    first = run("first", inputs)

    assert of(first, "session")[0]["window"] == WINDOW
    assert not of(first, "error")
    assert [event["outcome"] for event in of(first, "turn_end")] == ["done"] * len(NOTES)
    assert all(event["input_tokens"] <= WINDOW for event in of(first, "usage"))
    for kind in ("clear", "offload", "compaction"):
        assert of(first, kind)[0]["tokens_after"] < of(first, kind)[0]["tokens_before"]
    automatic = of(first, "compaction")[0]
    assert first.index(of(first, "warning")[0]) < first.index(automatic)
    assert any(event["purpose"] == "summary" for event in of(first, "request"))

    before = json.loads(ctxchat("context", "-c", "--json"))
    second = run("second", ["Say hello.", "/compact keep:2 messages", "Say goodbye."])

    assert of(second, "session")[0] == of(first, "session")[0]
    counted = next(event["input_tokens"] for event in of(second, "usage") if event["purpose"] == "chat")
    estimated = next(event["estimated_tokens"] for event in of(second, "request") if event["purpose"] == "chat")
    assert abs(counted - estimated) < WINDOW // 8
    # Where a summary is due, the forecast counts on one that this model may fail to write.
    assert before["cuts_first"] or abs(counted - before["tokens"]) < WINDOW // 8
    assert [event["outcome"] for event in of(second, "turn_end")] == ["done", "done"]
    # So small a model often writes an unusable summary. Asked for by hand, that is refused and nothing is cut.
    assert {event["kind"] for event in of(second, "error")} <= {"summary"}
    assert of(second, "compaction") or of(second, "error")
    assert "What is in log.txt?" in Path(automatic["transcript"]).read_text()
    exported = json.loads(ctxchat("export", "-c", "--format", "json"))
    said = [message["content"] for message in exported["messages"] if message["role"] == "user"]
    assert said == [OPENING[0]["content"], *NOTES, "Say hello.", "Say goodbye."]


async def test_a_message_during_a_background_summary_does_not_collide_with_it(on_llama_cpp, chat):
    await chat.open(model=None, window=None, context__background="true")
    notes = iter(NOTES)
    while chat.agent.pipeline.background.stage == "none":
        await chat.send(next(notes))
    await chat.until(lambda: any(event.purpose == "summary" for event in chat.of(Requested)))
    assert chat.agent.pipeline.background.stage == "writing"
    await chat.send(*notes)

    assert not chat.errors
    assert [event.outcome for event in chat.of(TurnEnded)] == ["done"] * len(NOTES)
    assert chat.compactions
    assert (chat.client.gauge().window, chat.client.gauge().window_source) == (WINDOW, "server")


async def test_llama_cpp_reads_only_the_instruction_for_a_summary(on_llama_cpp, chat):
    await chat.open(model=None, window=None, context__background="false", context__trigger="95%")
    await chat.send(*NOTES[:8], "/compact")
    usage = next(each.usage for each in chat.logged(Spend) if each.purpose == "summary")
    print(f"re-read {usage.input - usage.cached} of {usage.input} tokens")
    assert usage.input - usage.cached <= usage.input / 4
