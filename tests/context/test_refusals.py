"""The model goes on knowing what the user refused, and why."""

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
