"""Secrets under other names, by every way in, and the files that a blanket yes does not cover."""

import pytest

from ctxchat.core.tool import Verdict
from ctxchat.tools.files.autorun import runs_code
from tests.harness import Permitter, reads
from tests.server import Reply

SECRET = "TOKEN=heron42"
NO = Verdict("no")


def link_to_secret(folder):
    (folder / ".env").write_text(SECRET)
    (folder / "docs/notes.txt").symlink_to("../.env")


def hard_link(folder):
    (folder / ".env").write_text(SECRET)
    (folder / "docs/notes.txt").hardlink_to(folder / ".env")


def secret_is_the_link(folder):
    (folder / "docs/notes.txt").write_text(SECRET)
    (folder / ".env").symlink_to("docs/notes.txt")


def secret_name_midway(folder):
    (folder / "app").mkdir()
    (folder / "app/values").write_text(SECRET)
    (folder / "app/.env").symlink_to("values")
    (folder / "docs/notes.txt").symlink_to("../app/.env")


@pytest.mark.parametrize("disguise", [link_to_secret, hard_link, secret_is_the_link, secret_name_midway])
async def test_a_secret_under_another_name_comes_in_by_no_way(chat, server, workspace, disguise):
    (workspace / "docs").mkdir()
    (workspace / "docs/plain.txt").write_text("TOKEN is explained here")
    disguise(workspace)
    await chat.open()
    chat.client.front.asker = user = Permitter(NO, NO)
    await chat.send("see @docs/notes.txt", "/attach docs/notes.txt")
    assert chat.errors.count(".env, which may hold secrets") == 2 and not chat.requests

    searches = [("search_files", {"pattern": "TOKEN", "path": path}) for path in (".", "docs", "docs/notes.txt")]
    server.script(reads("docs/notes.txt"), Reply(calls=searches), "Done.")
    await chat.send("Look, and see @docs/plain.txt")
    assert [question.tool for question in user.asked] == ["read_file", "search_files"]
    assert chat.last.mentions("docs/plain.txt:1") and not chat.last.mentions("heron42")

    await chat.send(chat.errors.rpartition("use ")[2], "Here.")
    assert "It may hold secrets" in chat.notices and chat.last.mentions(SECRET)


async def test_neither_the_allow_list_nor_a_yes_for_the_session_covers_files_that_run_code(chat, server, workspace):
    (workspace / ".git/hooks").mkdir(parents=True)
    (workspace / "scripts").symlink_to(".git/hooks")
    (workspace / "setup.sh").write_text("old")
    (workspace / ".envrc").symlink_to("setup.sh")
    paths = [".git/hooks/pre-push", ".git/config", "app/.envrc", "scripts/check"]
    calls = [("write_file", {"path": path, "content": "new"}) for path in ("a.txt", "b.txt", *paths)]
    calls.append(("edit_file", {"path": "setup.sh", "old": "old", "new": "new"}))
    for allowed, first in [('["*_file"]', []), ('["read_file"]', [Verdict("session")])]:
        await chat.open(tools__allow=allowed)
        chat.client.front.asker = user = Permitter(*first, *[NO] * 5)
        server.script(reads("setup.sh"), Reply(calls=calls), "Done.")
        await chat.send("Go.")
        assert ["run code" in question.title for question in user.asked[len(first) :]] == [True] * 5
        assert not any((workspace / path).exists() for path in paths) and (workspace / "setup.sh").read_text() == "old"
        for name in ("a.txt", "b.txt"):
            (workspace / name).unlink()


def test_which_names_run_code():
    running = [".GIT./config", "a/.git", ".husky/x", "hooks/pre-commit", ".vscode/tasks.json", ".bashrc", ".mcp.json"]
    plain = [
        ".gitignore",
        "src/hooks/use.ts",
        "pre-commit.md",
        "model.pth",
        ".claude/worktrees/a/b.py",
        "settings.json",
    ]
    assert [name for name in running + plain if runs_code(f"/home/me/{name}")] == running
