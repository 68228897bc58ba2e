import json
from pathlib import Path

import pytest

from tests.harness import filler, prose
from tests.live.ollama import MODEL, WINDOW
from tests.live.program import ctxchat, of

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


def test_chat_past_the_window_make_room_quit_and_resume(ollama, tmp_path, workspace):
    def run(name, inputs, *flags):
        script = tmp_path / f"{name}.jsonl"
        script.write_text("\n".join(map(json.dumps, inputs)))
        printed = ctxchat("run", "-c", "--json", "--script", script, "--workspace", workspace, *flags, statuses=(0, 1))
        (tmp_path / f"{name}.events").write_text(printed)
        return [json.loads(line) for line in printed.splitlines()]

    (tmp_path / "opening.json").write_text(json.dumps(OPENING))
    ctxchat("import", tmp_path / "opening.json")
    inputs = ["/clear-tools keep:0", NOTES[0], "/offload", *NOTES[1:], "/quit", "This is never sent."]
    first = run("first", inputs, "-m", f"ollama_chat/{MODEL}", "--api-base", ollama)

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
    assert abs(of(second, "usage")[0]["input_tokens"] - before["tokens"]) < WINDOW // 8
    assert [event["outcome"] for event in of(second, "turn_end")] == ["done", "done"]
    # So small a model often writes an unusable summary. Asked for by hand, that is refused and nothing is cut.
    assert {event["kind"] for event in of(second, "error")} <= {"summary"}
    assert of(second, "compaction") or of(second, "error")
    assert "What is in log.txt?" in Path(automatic["transcript"]).read_text()
    exported = json.loads(ctxchat("export", "-c", "--format", "json"))
    said = [message["content"] for message in exported["messages"] if message["role"] == "user"]
    assert said == [OPENING[0]["content"], *NOTES, "Say hello.", "Say goodbye."]
