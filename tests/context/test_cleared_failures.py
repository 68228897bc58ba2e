"""After old results are cleared, the model still knows which calls failed, and what the user refused and why."""

from ctxchat.core.tool import Verdict
from tests.harness import Permitter
from tests.server import Reply


async def test_clearing_old_results_leaves_a_refusal_and_its_reason(chat, server):
    reason = "Never write to the top folder, since the nightly job empties it. Put such files under drafts"
    await chat.open()
    chat.client.front.asker = Permitter(Verdict("no", reason))
    server.script(Reply(calls=[("write_file", {"path": "a.txt", "content": "a"})]), "Understood.")
    await chat.send("Go ahead.")
    await chat.read_files(2)
    await chat.send("/clear-tools keep:0", "What now?")
    assert not chat.last.mentions("file0mark")
    assert chat.last.mentions(reason)


async def test_a_cleared_result_says_whether_its_call_failed(chat, server):
    await chat.open()
    server.script(Reply(calls=[("read_file", {"path": "not/there/" * 20})]), "It is missing.")
    await chat.send("Read it.")
    await chat.read_files(1)
    await chat.send("/clear-tools keep:0", "What now?")
    assert chat.last.mentions("[ctxchat: read_file failed, result cleared", "[ctxchat: read_file result cleared")
