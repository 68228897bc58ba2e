"""The user chooses what the model sees."""

import pytest

from ctxchat.core.describe import cut_details
from ctxchat.core.entry import Assistant, Drop, Result, User
from tests.harness import SUMMARY, Permitter, filler, is_summary, prose
from tests.server import Reply

SECRET = "Always call the walrus Quillfeather."


def handle_of(chat, text):
    return f"e{chat.client.history.containing(text)[0]}"


def echoing(request):
    """A summariser that keeps the secret whenever it is shown it."""
    if is_summary(request):
        return f"{SUMMARY}\nThe walrus is Quillfeather." if "Quillfeather" in request.text else SUMMARY
    return None


@pytest.mark.parametrize("model", ["openai/mock", "anthropic/claude-sonnet-latest"])
@pytest.mark.parametrize("kind", [Assistant, Result])
async def test_a_call_is_dropped_with_its_results_and_comes_back(chat, server, model, kind):
    await chat.open(model=model)
    await chat.read_files(2)
    await chat.send(f"/drop e{chat.logged(kind)[0].id}", "next")
    await chat.resume()
    await chat.send("again")
    assert not chat.last.mentions("file0mark") and "0.txt" not in str(chat.last.messages)
    assert chat.last.mentions("Read file 0.", "Read 0.", "file1mark")
    assert cut_details(chat.cuts[0]) == [f"e{chat.logged(Result)[0].id} read_file 0.txt"]
    await chat.send("/undo", "and again")
    assert chat.last.mentions("file0mark")
    assert (server.refused, server.dropped_thinking) == ([], 0)


async def test_what_is_dropped_reaches_the_model_in_no_way(chat, server):
    server.respond = echoing
    await chat.send(SECRET, *filler(6))
    name = handle_of(chat, SECRET)
    await chat.send(f"/drop {name}")
    start = len(server.requests)
    await chat.send("/compact keep:0")
    calls = [("recall", {"query": "walrus"}), *(("read_stored", {"handle": each}) for each in (name, "e1..e9"))]
    server.script(Reply(calls=[*calls, ("read_stored", {"handle": f"e{chat.cuts[-1].id}", "limit": 300})]), "No idea.")
    await chat.send("What do I always call the walrus?", "/compact all", "hi", "/btw the walrus?", "/handoff", "hi")
    assert len(chat.logged(Result)) == 4
    assert [request.text for request in server.requests[start:] if "Quillfeather" in request.text] == []


async def test_a_summary_that_holds_a_dropped_message_is_withheld_and_can_be_written_again(chat, server):
    server.respond = echoing
    await chat.send(SECRET, *filler(6), "/compact keep:0", *filler(5, 150), "/compact keep:2 messages")
    name = handle_of(chat, SECRET)
    await chat.send(f"/drop {name}", "hi")
    assert f"/drop {name} rewrite" in chat.notices
    assert chat.last.mentions("Withheld, since the user dropped") and not chat.last.mentions("Quillfeather")
    await chat.send(f"/drop {name} rewrite")
    await chat.resume()
    await chat.send("hi again")
    assert not chat.last.mentions("Quillfeather") and chat.last.mentions("The user is chatting")


async def test_only_the_records_that_hold_it_are_written_again(chat):
    await chat.send(SECRET, *filler(6), "/compact keep:0", *filler(5, 150), "/compact keep:2 messages")
    asked = len(chat.summary_requests)
    await chat.send(f"/drop {handle_of(chat, SECRET)} rewrite")
    (request,) = chat.summary_requests[asked:]
    assert request.mentions(filler(1)[0]) and not request.mentions(filler(5, 150)[3])


async def test_on_the_screen_the_rewriting_is_offered(chat, server):
    server.respond = echoing
    await chat.send(SECRET, *filler(6), "/compact keep:0")
    chat.chat.runtime.front.asker = user = Permitter(True)
    await chat.send(f"/drop {handle_of(chat, SECRET)}", "hi")
    assert "would read about" in user.asked[0].detail
    assert not chat.last.mentions("Quillfeather")


@pytest.mark.parametrize("cut", ["/compact keep:0", "/offload history", "/drop e1..e999", "/compact e1..e999"])
async def test_any_hidden_message_comes_back_word_for_word_in_its_place(chat, server, cut):
    await chat.read_files(1)
    await chat.send(*filler(8), cut, "zebra", f"/restore e{chat.logged(Result)[0].id}", "last")
    await chat.resume()
    await chat.send("very last")
    text = chat.last.text
    assert text.index(chat.logged(Result)[0].text) < text.index("zebra")
    assert [message["role"] for message in chat.last.messages].count("tool") == 1
    await chat.send("/undo", "gone again")
    assert [message["role"] for message in chat.last.messages].count("tool") == 0
    assert server.refused == []


async def test_a_stretch_is_summarised_in_its_place(chat, server):
    await chat.send("before", SECRET, *filler(4, 200), "after")
    users = chat.logged(User)
    await chat.send(f"/compact e{users[1].id}..e{users[-1].id - 1} focus:rivers", "next")
    assert chat.summary_requests[0].mentions("rivers") and not chat.summary_requests[0].mentions("[e2 user]\nbefore")
    await chat.resume()
    await chat.send("more")
    text = chat.last.text
    assert text.index("before") < text.index("The user is chatting") < text.index(SECRET) < text.index("after")
    assert not chat.last.mentions(filler(4, 200)[2])
    assert chat.client.history.status(users[2].id) == "compacted"
    await chat.send("/compact keep:0", "still")
    assert chat.last.mentions(SECRET)
    await chat.send(f"/undo e{chat.compactions[0].id}", "/undo", "whole")
    assert chat.last.mentions(*filler(4, 200))


async def test_recall_finds_what_a_stretchs_summary_hides(chat, server):
    server.script("The kiln fires at 1240 degrees.")
    await chat.send(*filler(8, 60), "/compact e1..e20", "How hot does the kiln fire?")
    assert chat.last.mentions("1240 degrees")


async def test_the_preview_is_what_a_drop_frees(chat):
    await chat.read_files(3)
    entry = chat.logged(Result)[1].id
    freed = chat.client.frees("drop", [range(entry, entry + 1)])
    await chat.send(f"/drop e{entry}")
    (cut,) = chat.logged(Drop)
    assert freed == cut.before - cut.after == -chat.client.frees("restore", [range(entry, entry + 1)]) > 150


@pytest.mark.parametrize(
    ("command", "told"),
    [
        ("/drop", "Write: /drop e12"),
        ("/drop e900", "names no message"),
        ("/drop the lot", "is not a handle"),
        ("/restore e900..e950", "names no message"),
        ("/compact e2..e4 keep:0", "A range takes only"),
        ("/restore e1..e999", "too large to restore"),
    ],
)
async def test_a_wrong_selection_changes_nothing(chat, command, told):
    await chat.send_patiently(*filler(4, 2500))
    before = len(chat.cuts)
    await chat.send(command)
    assert told in chat.errors
    assert len(chat.cuts) == before


async def test_a_retry_does_not_repeat_a_dropped_call(chat, server, workspace):
    await chat.open("--yes")
    server.script(Reply(calls=[("shell", {"command": "echo x >> ran.txt"})]), "Done.")
    await chat.send("Run it.")
    await chat.send(f"/drop e{chat.logged(Result)[0].id}", "/retry")
    assert "/restore it first" in chat.errors


async def test_handles_complete_with_what_they_name(chat):
    await chat.read_files(2)
    result = chat.logged(Result)[0].id
    assert [(each.text, each.help) for each in chat.client.complete("/drop e2..0.txt")][:1] == [
        (f"/drop e2..e{result}", "read_file 0.txt")
    ]
    assert chat.client.complete("/restore ") == chat.client.complete("/compact ") == []
    await chat.send(f"/drop e{result}")
    assert f"/restore e{result}" in [each.text for each in chat.client.complete("/restore ")]


async def test_a_cut_names_the_file_and_lines_and_the_command(chat, server, workspace):
    await chat.open("--yes", window=32_000)
    (workspace / "utils.py").write_text("".join(f"{prose(8, each)}\n" for each in range(300)))
    pages = [("read_file", {"path": "utils.py", "offset": start, "limit": 110}) for start in (1, 111)]
    server.script(Reply(calls=[*pages, ("shell", {"command": "head -50 utils.py"})]), "Done.")
    await chat.send("Read.", "/clear-tools keep:0")
    labels = [line.split(" ", 1)[1].rpartition(" (")[0] for line in cut_details(chat.cuts[-1])]
    assert labels == ["read_file utils.py:1-110", "read_file utils.py:111-220", "shell head -50 utils.py"]


def test_edits_are_told_as_json_and_outlast_an_export(shell, server):
    inputs = [*filler(8), "/drop e2", "/compact e5..e14", "/restore e2", "/drop e17..e18", "/btw why?"]
    done = shell.script(inputs, "--json")
    assert done.status == 0, done.out
    first = done.of("drop")[0]
    assert (first["count"], first["tokens_after"] < first["tokens_before"]) == (1, True)
    assert done.of("request")[-1]["purpose"] == "aside"
    before = shell("context", "-c", "--json").json["messages"]
    assert "1 message dropped" in (text := shell("export", "-c").out) and "why?" in text
    copy = shell.file("copy.json", shell("export", "-c", "--format", "json").out)
    assert shell("sessions", "--delete", done.of("session")[0]["id"]).status == 0
    assert shell("import", copy).status == 0
    assert shell("context", "-c", "--json", *shell.model()).json["messages"] == before
