"""What the user drops stays out, whichever copy holds it and whatever brings that copy back."""

import json

import pytest

from ctxchat.core.entry import Assistant, Result, Rewind, User
from ctxchat.recall.across import WideSearch
from ctxchat.recall.archive import Archive
from tests.commands.test_editing import SECRET, echoing, handle_of
from tests.harness import SUMMARY, Permitter, as_read, filler, is_summary, prose, reads
from tests.server import Reply


async def drop_the_secret(chat, *more):
    await chat.send(" ".join(["/drop", handle_of(chat, "Quillfeather"), *more]))


async def leaks_after(chat, *inputs):
    """Return the requests that hold the secret, of those that these inputs and one more message make."""
    start = len(chat.server.requests)
    await chat.send(*inputs, "What is the walrus called?")
    await chat.resume()
    await chat.send("And now?")
    assert not chat.server.refused
    return [request for request in chat.server.requests[start:] if "quillfeather" in as_read(request).lower()]


@pytest.mark.parametrize("way_back", ["/undo", "/undo e{latest}", "/edit e{edited} Something else.", "/fork e{edited}"])
async def test_an_older_summary_that_comes_back_is_withheld(chat, server, way_back):
    server.respond = echoing
    await chat.send(SECRET, *filler(6), "/compact keep:0", *filler(5, 150), "/compact keep:0")
    await drop_the_secret(chat, "rewrite")
    command = way_back.format(latest=chat.compactions[-1].id, edited=chat.logged(User)[-2].id)
    assert await leaks_after(chat, command) == []
    assert not chat.errors


@pytest.mark.parametrize("tool", ["recall", "read_stored", "read_stored of a range", "read_stored of that result"])
async def test_a_result_that_quoted_it_is_withheld_until_it_is_restored(chat, server, tool):
    await chat.send(SECRET, *filler(2))
    name = handle_of(chat, SECRET)
    arguments = {"query": "walrus"} if tool == "recall" else {"handle": "e1..e9" if "range" in tool else name}
    server.script(Reply(calls=[(tool.split()[0], arguments)]), "Found.")
    await chat.send("Look it up.")
    if "that result" in tool:
        server.script(Reply(calls=[("read_stored", {"handle": f"e{chat.logged(Result)[0].id}"})]), "Found.")
        await chat.send("Once more.")
    await chat.send(f"/offload e{chat.logged(Result)[-1].id}")
    assert "Quillfeather" in chat.logged(Result)[-1].text
    await drop_the_secret(chat)
    assert await leaks_after(chat) == []
    await chat.send(f"/restore {name}", "hi")
    assert not chat.last.mentions("Withheld")


async def test_a_result_from_after_the_drop_is_not_withheld(chat, server):
    await chat.send("First words.", SECRET, "Last words.")
    await drop_the_secret(chat)
    server.script(Reply(calls=[("read_stored", {"handle": "e1..e10"})]), "Found.")
    await chat.send("Look.")
    await chat.resume()
    await chat.send("hi")
    assert chat.last.text.count("First words.") == 2


@pytest.mark.parametrize("command", ["/pin e2", "/fork e3", "/edit e2 Another question.", "/restore e1..e9"])
async def test_a_message_with_an_attachment_stays_out(chat, command):
    await chat.attach("walrus.txt", SECRET)
    await chat.send("Read this.", *filler(3))
    if command.startswith("/pin"):
        await chat.send(command)
    await chat.send("/offload history")
    await drop_the_secret(chat)
    assert await leaks_after(chat, *([] if command.startswith("/pin") else [command])) == []
    assert not chat.errors


async def test_a_range_that_is_wholly_dropped_is_restored(chat):
    await chat.send(SECRET, "/drop e2..e4", "/restore e2..e4", "hi")
    assert chat.last.mentions(SECRET)


async def test_the_lines_of_the_notes_that_repeat_it_are_withheld_and_the_call_is_named(chat, server):
    server.script(Reply(calls=[("notes", {"text": "[ ] feed the heron\n[ ] greet Quillfeather"})]), "Noted.")
    await chat.send(SECRET, *filler(5), "/compact keep:0")
    await drop_the_secret(chat)
    assert "1 line of the model's notes" in chat.notices
    assert f"/drop e{chat.logged(Result)[0].reply} takes those too" in chat.notices
    await chat.send("hi")
    assert chat.last.mentions("feed the heron") and not chat.last.mentions("Quillfeather")


async def test_a_reply_that_repeats_it_is_offered_and_goes_in_the_same_edit(chat, server):
    server.script("Quillfeather it is.", "Nothing to add.")
    await chat.send(SECRET, "Anything else?")
    chat.client.front.asker = user = Permitter(True)
    await drop_the_secret(chat)
    assert "Quillfeather it is." in user.asked[0].detail and "Nothing to add." not in user.asked[0].detail
    assert "dropped either way" in user.asked[0].detail
    assert await leaks_after(chat) == []
    await chat.send("/undo", "hi")
    assert chat.last.mentions(SECRET, "Quillfeather it is.")


async def test_a_typed_pin_and_a_memory_that_repeat_it_are_named(chat):
    await chat.send(SECRET, "/pin Greet Quillfeather.", "/memory add My pet is Quillfeather.")
    await drop_the_secret(chat)
    assert "/unpin 1" in chat.notices.partition("A pin still has")[2]
    assert "/memory forget 1" in chat.notices.partition("A memory still has")[2]


async def test_the_name_of_a_file_that_a_dropped_call_read_leaves_the_ledger(chat, server, workspace):
    (workspace / "quillfeather.txt").write_text("A walrus.")
    server.script(reads("quillfeather.txt"), "Read it.")
    await chat.send("Read the file.", *filler(5), "/compact keep:0", "hi")
    assert chat.last.mentions("Files read: quillfeather.txt")
    await chat.send(f"/drop e{chat.logged(Result)[0].id}")
    assert await leaks_after(chat) == []


async def test_a_later_record_loses_only_the_line_that_repeats_it(chat, server):
    server.respond = echoing
    await chat.send(SECRET, *filler(6), "/compact keep:0", *filler(5, 150), "/compact keep:0")
    await drop_the_secret(chat)
    assert await leaks_after(chat) == []
    assert chat.last.text.count(SUMMARY) == 1


async def test_the_records_of_one_long_turn_do_not_overlap_and_all_rest_on_its_input(chat, server):
    await chat.open(context__background="false", context__trigger="8 messages", context__keep="2 messages")
    calls = [Reply(prose(150, number), calls=[("list_files", {"glob": f"{number}*"})]) for number in range(10)]
    server.respond = lambda request: SUMMARY if is_summary(request) else calls.pop() if calls else "Done."
    await chat.send(SECRET)
    view = chat.chat.session.view
    first, second, *_ = view.summary.records
    assert first.last < second.first and second.handles in [line.handles for line in view.compaction.outline]
    await drop_the_secret(chat)
    view = chat.chat.session.view
    assert all(each.withheld for each in (*view.summary.records, *view.compaction.outline))


async def test_the_details_that_were_appended_to_a_summary_are_withheld(chat):
    await chat.send("The key is in quillfeather_9000.txt.", *filler(6), "/compact keep:0", "hi")
    assert chat.last.mentions("Also mentioned: quillfeather_9000.txt")
    await drop_the_secret(chat)
    assert await leaks_after(chat) == []


@pytest.mark.parametrize("deleted", [False, True])
async def test_a_drop_in_the_original_reaches_what_a_handoff_took_along(chat, server, deleted):
    brief = "Paint the fence.\nThe walrus is Quillfeather."
    server.respond = lambda request: brief if is_summary(request) else None
    await chat.send(SECRET, "/pin e2", *filler(2))
    original = chat.client.session_id
    await chat.send("/handoff", "Begin with the gate.")
    handed_on = chat.client.session_id
    await chat.send(f"/sessions {original}")
    await drop_the_secret(chat)
    await chat.send(f"/sessions {handed_on}")
    if deleted:
        chat.client.delete(original)
    assert await leaks_after(chat) == []
    assert chat.last.mentions("Paint the fence.")
    for_other_programs = Archive(chat.chat.runtime.catalog.database, "all", for_model=True)
    assert "Quillfeather" in chat.client.title
    assert {found.hit.source.title for found in WideSearch(for_other_programs, "gate").hits()} == {""}


async def test_a_dropped_call_that_changed_something_leaves_a_line(chat, server):
    await chat.open("--yes")
    server.script(Reply(calls=[("shell", {"command": "echo Quillfeather >> ran.txt"})]), Reply("", finish="length"))
    await chat.send("Run it.")
    await drop_the_secret(chat)
    assert await leaks_after(chat, "/continue") == []
    assert chat.last.mentions("A call of shell ran here")
    await chat.send("/undo", "hi")
    assert not chat.last.mentions("A call of shell ran here")


async def test_a_dropped_read_leaves_no_line(chat):
    await chat.read_files(1)
    await chat.send(f"/drop e{chat.logged(Result)[0].id}", "hi")
    assert not chat.last.mentions("ran here")


async def test_up_does_not_bring_it_back(chat):
    await chat.send(SECRET, "Hello.")
    await drop_the_secret(chat)
    assert chat.client.recent_inputs(10) == ["Hello."]


@pytest.mark.parametrize("then", ["/continue", "/retry"])
async def test_reasoning_that_was_written_in_sight_of_it_is_withheld(chat, server, then):
    await chat.open(model="anthropic/claude-sonnet-4-6")
    thinking = {"reasoning": "The walrus is Quillfeather.", "signed": True}
    server.script("Noted.", Reply("Hello.", **thinking), Reply("Half of", finish="length", **thinking))
    await chat.send(SECRET, "Hello.", "Tell me more.")
    await drop_the_secret(chat)
    start = len(server.requests)
    await chat.send(then)
    assert [("Quillfeather" in json.dumps(request.body)) for request in server.requests[start:]] == [False]


async def test_undoing_its_restore_deals_with_what_has_repeated_it_since(chat, server):
    await chat.send(SECRET)
    await drop_the_secret(chat)
    await chat.send(f"/restore {handle_of(chat, SECRET)}")
    restore = chat.cuts[-1]
    server.script(Reply(calls=[("notes", {"text": "[ ] feed the heron\n[ ] greet Quillfeather"})]), "Noted.")
    await chat.send(*filler(5), "/compact keep:0", f"/undo e{restore.id}")
    assert f"/drop e{chat.logged(Result)[0].reply} takes those too" in chat.notices
    await chat.resume()
    await chat.send("hi")
    assert chat.last.mentions("feed the heron") and not chat.last.mentions("Quillfeather")


async def test_a_fork_of_an_old_branch_names_the_reply_that_repeats_it(chat, server):
    server.script("Quillfeather it is.", "Noted.")
    await chat.send(SECRET, "/retry")
    await drop_the_secret(chat)
    await chat.send(f"/fork e{chat.logged(Rewind)[0].id}")
    assert f"/drop e{chat.logged(Assistant)[0].id} takes those too" in chat.notices


async def test_a_call_whose_reasoning_repeats_it_is_named_and_stays_valid(chat, server):
    await chat.open(model="anthropic/claude-sonnet-4-6")
    call = Reply(calls=[("recall", {"query": "heron"})], reasoning="It is Quillfeather.", signed=True)
    server.script("Noted.", call, Reply("", finish="length"))
    await chat.send(SECRET, "Look for a bird.")
    await drop_the_secret(chat)
    assert f"/drop e{chat.logged(Result)[0].reply} takes those too" in chat.notices
    await chat.send("/continue")
    assert not server.refused
