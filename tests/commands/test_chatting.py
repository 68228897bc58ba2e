"""Branches, attachments, copies and exports."""

import base64
import json

import pytest

from ctxchat.agent.session import library
from ctxchat.api.completion import complete
from ctxchat.core.entry import Result, User
from ctxchat.core.error import ChatError
from ctxchat.core.event import Returned
from ctxchat.core.report import Copy
from tests.harness import PNG, SUMMARY, filler, prose


def contents(request):
    return [message["content"] for message in request.messages[1:]]


async def test_an_edit_goes_on_from_there_and_the_old_branch_opens_as_a_fork(chat, server):
    server.script("A", "B", "C", "D")
    await chat.send("one", "two", "three")
    await chat.send(f"/edit e{chat.logged(User)[1].id} TWO")
    assert contents(chat.last) == ["one", "A", "TWO"]
    await chat.send("/branches")
    command = chat.notices.splitlines()[-1].partition("  ")[0]
    await chat.send(command, "four")
    assert contents(chat.last) == ["one", "A", "two", "B", "three", "C", "four"]


async def test_a_fork_has_the_same_request_and_leaves_the_original_alone(chat):
    await chat.read_files(2)
    await chat.send(*filler(5), "/compact", "/pin a pin")
    original, request = chat.client.session_id, chat.agent.panel.request().call.messages
    await chat.send("/fork")
    assert (await chat.chat.agent()).panel.request().call.messages == request
    await chat.send("only in the fork", "/undo", f"/sessions {original}", "hi")
    assert chat.last.mentions(SUMMARY)
    assert not chat.last.mentions("only in the fork")
    await chat.send(f"/fork e{chat.logged(Result)[0].reply}", "hi")
    assert chat.last.mentions("file0mark")
    assert not chat.last.mentions("file1mark")


async def test_a_file_goes_once_by_attach_or_by_mention_and_its_cost_shows_first(chat, workspace):
    (workspace / "my notes.txt").write_bytes(f"café\r{prose(500)}\r\n".encode("utf-16"))
    (workspace / "b.md").write_text("bee")
    await chat.open()
    empty = chat.client.gauge("See").tokens
    ((name, size),) = chat.client.attached(r"See @my\ notes.txt, and ask @nobody or me@b.md about `@b.md`")
    assert (name, 500 < size < 650) == ("my notes.txt", True)
    await chat.send("/attach my notes.txt")
    assert chat.client.gauge("See").tokens == pytest.approx(empty + size, abs=5)
    await chat.send("See @b.md.", "hi")
    assert chat.last.text.count('<attachment name="my notes.txt (read as UTF-16)">\ncafé\n') == 1
    assert chat.last.mentions('<attachment name="b.md">\nbee')


async def test_an_image_is_attached_and_kept_through_a_resume(chat, workspace):
    (workspace / "dot.png").write_bytes(base64.b64decode(PNG))
    await chat.send("What is @dot.png?")
    await chat.resume()
    await chat.send("hi")
    assert chat.last.messages[1]["content"][1]["image_url"]["url"] == f"data:image/png;base64,{PNG}"


@pytest.mark.parametrize(
    ("typed", "told"),
    [
        ("/attach missing", "missing does not exist"),
        ("/attach .", "not a file"),
        ("/attach empty.png", "is empty"),
        ("/attach broken.png", "neither text nor"),
        ("Look at @.env", "may hold secrets"),
    ],
)
async def test_what_cannot_be_attached_is_explained_and_the_text_given_back(chat, server, workspace, typed, told):
    for name, data in {"empty.png": b"", "broken.png": b"\x89PNG" + bytes(range(256)), ".env": b"KEY=1"}.items():
        (workspace / name).write_bytes(data)
    await chat.send(typed)
    assert told in chat.errors
    assert [event.text for event in chat.of(Returned)] == [typed]
    assert not server.requests


def test_paths_complete_after_an_at_sign_and_after_attach(workspace):
    (workspace / "src").mkdir()
    (workspace / "src" / "my app.py").touch()
    assert [each.text for each in complete("see @s", workspace)] == ["see @src/"]
    assert [each.text for each in complete("see @src/m", workspace)] == [r"see @src/my\ app.py "]
    assert [each.text for each in complete("/attach src/my a", workspace)] == ["/attach src/my app.py"]
    assert complete("me@s", workspace) == []


async def test_copy_takes_the_reply_or_one_of_its_code_blocks(chat, server):
    reply = "First:\n```sh\nls -l\n```\n1. Then:\n   ```py\n   if x:\n       y()\n   ```"
    server.script(reply, "Welcome.")
    await chat.send("How?", "/copy", "Thanks.", "/copy code", "/copy code 1", "/copy code 3")
    assert [event.text for event in chat.of(Copy)] == [reply, "if x:\n    y()", "ls -l"]
    assert "has 2 blocks" in chat.errors


async def test_export_writes_everything_and_overwrites_nothing(chat, workspace):
    await chat.send(
        "../Plan: a/b?", *filler(4), "/compact", "/export", "/export", "/export all.json", "/export all.json"
    )
    assert sorted(path.name for path in workspace.iterdir()) == ["all.json", "plan-a-b-2.md", "plan-a-b.md"]
    assert filler(1)[0] in (workspace / "plan-a-b.md").read_text()
    assert len(json.loads((workspace / "all.json").read_text())["messages"]) == 11
    assert "exists already" in chat.errors


async def test_one_item_is_cleared_and_restored_also_across_a_resume(chat):
    await chat.read_files(2)
    first = chat.logged(Result)[0].id
    await chat.send(f"/clear-tools e{first}", "hi")
    assert (chat.last.mentions("file0mark"), chat.last.mentions("file1mark")) == (False, True)
    await chat.send(f"/restore e{first}")
    await chat.resume()
    await chat.send("hi")
    assert chat.last.mentions("file0mark")


async def test_input_history_spans_sessions_and_goes_with_a_deleted_one(chat):
    await chat.send("about cats", "/rename Cats")
    first, catalog = chat.client.session_id, chat.chat.runtime.catalog
    with pytest.raises(ChatError, match="open"):
        library.delete(catalog, first)
    await chat.send("/new", "about dogs")
    assert [each.title for each in chat.client.sessions()] == ["about dogs", "Cats"]
    assert library.recent_inputs(catalog, chat.chat.session.record, 9) == ["about cats", "about dogs"]
    library.delete(catalog, first)
    assert library.recent_inputs(catalog, chat.chat.session.record, 9) == ["about dogs"]
