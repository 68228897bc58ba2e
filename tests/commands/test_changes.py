"""Seeing what the file tools changed, and taking it back."""

import pytest

from ctxchat.core.entry import Result, User
from tests.harness import Permitter, filler
from tests.server import Reply

OLD = b"\xef\xbb\xbfone\r\ntwo\r\nthree"


def call(name, **arguments):
    return Reply(calls=[(name, arguments)])


@pytest.fixture
async def edited(chat, server, workspace):
    """After a turn that edited a.txt and made pkg/deep/b.txt."""
    (workspace / "a.txt").write_bytes(OLD)
    (workspace / "a.txt").chmod(0o755)
    await chat.open("--yes", window=32_000)
    await chat.send("Hello.")
    server.script(
        call("read_file", path="a.txt"),
        call("edit_file", path="a.txt", old="two", new="2\n2.5"),
        call("write_file", path="pkg/deep/b.txt", content="new\n"),
        "Done.",
    )
    await chat.send("Change it.")
    return chat


def files(workspace):
    return {
        path.relative_to(workspace).as_posix(): path.is_file() and path.read_bytes() for path in workspace.rglob("*")
    }


async def test_the_diff_is_of_all_changes_together(edited, server, workspace):
    assert [each.diff and (each.diff.added, each.diff.removed) for each in edited.logged(Result)] == [
        None,
        (2, 1),
        (1, 0),
    ]
    server.script(
        call("edit_file", path="a.txt", old="2.5", new="2.7"),
        call("edit_file", path="a.txt", old="no", new="x"),
        "Done.",
    )
    await edited.send("More.")
    (workspace / "pkg/deep/b.txt").write_text("mine")
    await edited.send("/diff")
    assert "-two\n+2\n+2.7\n" in edited.notices and "2.5" not in edited.notices
    assert "2 files, +3 −1" in edited.notices and "by you or a command: pkg/deep/b.txt" in edited.notices


@pytest.mark.parametrize("between", ["/cost", "/compact keep:0"])
async def test_a_revert_restores_every_byte_after_a_resume_and_tells_the_model(edited, server, workspace, between):
    await edited.send(*filler(3), between)
    await edited.resume()
    await edited.send("/revert", "And now?")
    assert files(workspace) == {"a.txt": OLD}
    assert (workspace / "a.txt").stat().st_mode & 0o777 == 0o755
    assert "shell commands did is not covered" in edited.notices
    assert edited.last.mentions("has reverted your recent changes", "pkg/deep/b.txt")
    await edited.send(*filler(3), "/compact keep:0", "Still?")
    assert edited.last.mentions("the user reverted your changes: a.txt, pkg/deep/b.txt")


async def test_a_revert_can_be_undone_and_repeated_ones_go_further_back(edited, server, workspace):
    first = files(workspace)
    server.script(call("edit_file", path="a.txt", old="one", new="1"), "Done.")
    await edited.send("More.")
    second = files(workspace)
    await edited.send("/revert")
    assert files(workspace) == first
    await edited.send("/undo", "hi")
    assert files(workspace) == second and edited.last.mentions("has taken back a revert")
    await edited.send("/revert", "/revert")
    assert files(workspace) == {"a.txt": OLD}
    await edited.send("/revert")
    assert edited.notices.endswith("have left no file changed. What shell commands did is not covered.")


async def test_a_revert_is_told_as_one_however_often_it_is_taken_back_and_repeated(edited, workspace):
    changed = files(workspace)
    for _ in range(3):
        await edited.send("/revert")
        assert files(workspace) == {"a.txt": OLD} and "Put back: a.txt" in edited.notices.rsplit("repeats it.")[-1]
        await edited.send("/undo")
        assert files(workspace) == changed and edited.notices.endswith("repeats it.")
    await edited.send("/undo")
    assert files(workspace) == changed


@pytest.mark.parametrize("answer", [False, True])
async def test_a_later_change_by_the_user_is_overwritten_only_after_a_yes(edited, workspace, answer):
    (workspace / "a.txt").write_text("my own work")
    edited.chat.runtime.front.asker = user = Permitter(answer)
    await edited.send("/revert")
    assert "a.txt" in user.asked[0].detail
    assert files(workspace) == {"a.txt": OLD if answer else b"my own work"}
    await edited.send("/undo" if answer else "/revert force")
    assert files(workspace)["a.txt"] == (b"my own work" if answer else OLD)


async def test_a_change_by_the_user_between_two_of_the_models_is_not_lost_unasked(edited, server, workspace):
    (workspace / "a.txt").write_text("my own work")
    server.script(call("read_file", path="a.txt"), call("edit_file", path="a.txt", old="work", new="play"), "Done.")
    await edited.send("More.", f"/revert e{edited.logged(User)[0].id}")
    assert files(workspace) == {"a.txt": b"my own play"}


async def test_a_revert_does_not_follow_a_link_out_of_the_workspace(edited, workspace, tmp_path):
    (tmp_path / "outside").write_text("not ours")
    (workspace / "a.txt").unlink()
    (workspace / "a.txt").symlink_to(tmp_path / "outside")
    await edited.send("/revert force")
    assert "Not reverted: a.txt leads outside" in edited.notices
    assert (tmp_path / "outside").read_text() == "not ours"


@pytest.mark.parametrize("command", ["/retry", "/edit Do it otherwise.", "/fork e2"])
@pytest.mark.parametrize("answer", [False, True])
async def test_going_back_past_changed_files_offers_to_revert(edited, workspace, command, answer):
    edited.chat.runtime.front.asker = Permitter(answer)
    await edited.send(command)
    assert (files(workspace) == {"a.txt": OLD}) == answer
    assert ("These files stay changed: a.txt, pkg/deep/b.txt" in edited.notices) != answer
    if command == "/retry":
        assert edited.last.mentions("Edited a.txt") != answer


async def test_an_undo_just_after_an_edit_points_to_revert(edited, server, workspace):
    await edited.send("/undo")
    assert "/revert takes back changes to files" in edited.errors
    server.script(*["Noted."] * 3, call("write_file", path="c.txt", content="c"), "Done.")
    await edited.send(*filler(3), "/offload history", "Write c.")
    edited.chat.runtime.front.asker = user = Permitter(False)
    await edited.send("/undo")
    assert "messages offloaded" in user.asked[0].detail and "/revert" in user.asked[0].detail
    assert edited.client.history.status(edited.cuts[0].id) == "live"


async def test_a_message_sent_during_a_turn_joins_its_next_step(chat, server):
    async def slow(arguments):
        for text in ("stop, wrong folder", "/compact", "after that"):
            chat.inbox.submit(text)
        return "listed"

    await chat.open(model="anthropic/claude-sonnet-latest")
    chat.add_tool("look", slow)
    server.script(Reply(calls=[("look", {})], reasoning="Hm.", signed=True), "Stopping.")
    await chat.send("Look around.")
    assert [(each.mentions("wrong folder"), each.mentions("after that")) for each in chat.requests] == [
        (False, False),
        (True, False),
        (True, True),
    ]
    assert server.refused == []


def test_a_commands_output_goes_with_the_next_message_and_a_script_sends_a_bang(shell, server):
    shell.script(["/shell echo $((6*7)); exit 3", "Why?", "!echo $((5*5))"])
    assert server.requests[0].mentions("[Exit status 3.]\n42", "Why?")
    assert server.requests[1].messages[-1]["content"] == "!echo $((5*5))"
