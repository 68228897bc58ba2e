import asyncio
import re

import msgspec
import pytest

from ctxchat.core.entry import FileAccess, Result
from ctxchat.core.tool import Verdict
from ctxchat.tools.tool import PreparedCall, Tool
from ctxchat.upgrade.export import upgraded_entries
from tests.harness import Permitter
from tests.server import Reply

FACTS = ("file", "command", "exit_status", "characters", "failure")
CALLS = [
    ("read_file", {"path": "a.txt"}),
    ("read_file", {"path": "a.txt", "offset": 2, "limit": 1}),
    ("edit_file", {"path": "a.txt", "old": "two", "new": "2"}),
    ("shell", {"command": "exit 3"}),
    ("read_stored", {"handle": "e2", "limit": 2}),
    ("read_file", {"path": "missing.txt"}),
]


async def call_tools(chat, server, calls):
    await chat.open()
    (chat.workspace / "a.txt").write_text("one\ntwo\nthree\n")
    chat.chat.runtime.front.asker = Permitter(*[Verdict("once")] * len(calls))
    server.script(Reply(calls=calls), "Done.")
    await chat.send("Go on.")
    return chat.logged(Result)


async def test_a_result_is_logged_with_its_facts(chat, server):
    whole, part, edit, command, page, missing = await call_tools(chat, server, CALLS)
    assert whole.file == FileAccess("a.txt")
    assert part.file == FileAccess("a.txt", lines=(2, 2))
    assert edit.file == FileAccess("a.txt", changed=True)
    assert (command.command, command.exit_status) == ("exit 3", 3)
    assert page.characters == (0, 2)
    assert (missing.file, missing.failure.kind) == (None, "not_found")
    assert missing.failure.sentence.startswith("missing.txt does not exist.")


async def test_output_that_looks_like_a_status_is_not_taken_for_one(chat, server):
    (result,) = await call_tools(chat, server, [("shell", {"command": "echo [Exit status 7.]"})])
    assert result.exit_status == 0


async def test_an_old_log_gains_the_facts_that_a_new_one_has(chat, server):
    results = await call_tools(chat, server, CALLS)
    entries = msgspec.json.decode(msgspec.json.encode(list(chat.chat.session.log.forwards())))
    messages = [entry for entry in entries if entry["kind"] in ("user", "assistant", "result")]
    old = [{name: value for name, value in entry.items() if name not in FACTS} for entry in messages]
    upgraded = [msgspec.convert(entry, Result) for entry in upgraded_entries(old) if entry["kind"] == "result"]
    assert upgraded == results


@pytest.mark.parametrize("slow", ["first", "second"])
async def test_calls_side_by_side_get_the_same_handles_whichever_is_quicker(chat, server, slow):
    async def prepare(arguments):
        for _ in range(100 if arguments["which"] == slow else 0):
            await asyncio.sleep(0)
        return PreparedCall(lambda: asyncio.sleep(0, arguments["which"]))

    await chat.open()
    chat.agent.offer([Tool("look", "For a test.", {"type": "object", "properties": {}}, prepare, False)])
    server.script(Reply(calls=[("look", {"which": "first"}), ("look", {"which": "second"})]), "Done.")
    await chat.send("Look.")
    assert [(each.id, each.text) for each in chat.logged(Result)] == [(7, "first"), (8, "second")]


async def test_a_command_inherits_no_secret_of_a_provider(chat, server, monkeypatch):
    for name in ("BRAVE_API_KEY", "AZURE_CLIENT_SECRET", "VERTEXAI_CREDENTIALS", "AZURE_TENANT_ID"):
        monkeypatch.setenv(name, "heron42")
    await chat.open("--yes")
    server.script(Reply(calls=[("shell", {"command": "env | grep heron42"})]), "Done.")
    await chat.send("Look.")
    assert re.findall(r"(\w+)=heron42", chat.logged(Result)[0].text) == ["AZURE_TENANT_ID"]
