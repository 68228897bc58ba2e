"""Command files, the instruction files of sub-folders, and imports, as they reach the model."""

import subprocess
from pathlib import Path

import pytest

from ctxchat.agent.surroundings.command_files import CommandFile
from ctxchat.core.tool import Verdict
from tests.agent.test_surroundings import write
from tests.harness import Permitter, extends, filler, prose, reads
from tests.server import Reply

FIX = """---
description: Fix an issue
argument-hint: [number] [why]
allowed-tools: Bash(*)
---
Fix issue $1 because $2, for $5.50. Status: !`cat status.txt`
See @notes.md, @.env and @../outside.md.
"""


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
async def test_a_command_file_is_sent_with_its_arguments_output_and_files_once_allowed(chat, workspace, encoding):
    write(workspace / ".claude/commands/git/fix.md", FIX.replace("\n", "\r\n").encode(encoding))
    texts = {"status.txt": "red, see @other.md", "notes.md": "Mind the gap."}
    texts |= dict.fromkeys(["other.md", ".env", "../outside.md"], "never sent")
    for name, text in texts.items():
        write(workspace / name, text)
    await chat.open("--trust")
    user = chat.client.front.asker = Permitter(Verdict("no"), Verdict("once"))
    suggestion = chat.client.complete("/git")[0]
    assert (suggestion.label, suggestion.arguments) == ("/git:fix", "[number] [why]")
    await chat.send("/git:fix 12")
    assert not chat.requests and "/git:fix was not sent, since it runs `cat status.txt`" in chat.errors
    await chat.send('/fix 12 "it leaks"')
    assert chat.last.mentions("Fix issue 12 because it leaks, for $5.50. Status: red, see", "Mind the gap.")
    assert "never sent" not in chat.last.text and "allowed-tools" not in chat.last.text
    assert user.asked[-1].title == "Run a command for /git:fix"
    assert "goes without .env: it may hold secrets" in chat.notices and "outside the project" in chat.notices


async def test_the_workspaces_commands_need_trust_and_then_come_before_the_users(chat, workspace, tmp_path):
    write(tmp_path / ".claude/commands/review.md", "The user's review.")
    write(tmp_path / ".claude/commands/diff.md", "Not ours.")
    write(workspace / ".claude/commands/review.md", "The project's review.")
    write(workspace / ".claude/commands/ship.md", "Ship it.")
    (workspace / ".claude/commands/circle").symlink_to(".")
    await chat.send("/ship", "/diff", "/review")
    assert "This folder's commands need /trust." in chat.errors
    assert len(chat.requests) == 1 and chat.last.mentions("The user's review.")
    await chat.send("/trust", "/review", "/skills")
    assert chat.last.mentions("The project's review.") and "/ship  Ship it." in chat.notices
    assert "circle" not in chat.notices


@pytest.mark.parametrize(
    ("body", "typed", "printed"),
    [
        ("!`echo $ARGUMENTS`", "a; echo $(echo b) `c`", "a; echo $(echo b) `c`"),
        ("""!`echo "<$ARGUMENTS>" '<$ARGUMENTS>'`""", 'it\'s "$0"', """<it's "$0"> <it's "$0">"""),
        ("""!`echo "$(echo $1)" "($(echo "$1"))"`""", "'a; $(echo b)'", "a; $(echo b) (a; $(echo b))"),
        ("!`echo $1 $2 | awk '{print $2, $0}'`", "a b", "b a b"),
        ("```!\necho $1 $0 $ARGUMENTS[2]$3\n```", "a b c", "b a c"),
    ],
)
def test_arguments_stay_text_in_a_command_files_shell_lines(body, typed, printed):
    passages = CommandFile("x", "", "", body, Path(), own=True).passages(typed, Path())
    (line,) = (each.text for each in passages if each.is_command)
    assert subprocess.run(["bash", "-c", line], capture_output=True, text=True, check=True).stdout.strip() == printed


async def test_a_sub_folders_instructions_come_with_the_first_read_beneath_it_and_then_stay(chat, server, workspace):
    texts = {"shop/AGENTS.md": "Count cents. @tax.md", "shop/tax.md": "Tax is apart.", "blog/CLAUDE.md": "Be brief."}
    texts |= {"shop/node_modules/x/AGENTS.md": "A stranger's."}
    texts |= dict.fromkeys(["shop/cart/a.py", "shop/node_modules/x/b.js", "blog/c.md"], "x")
    for name, text in texts.items():
        write(workspace / name, text)
    await chat.open("--trust", window=32_000)
    server.script(reads("shop/cart/a.py"), reads("./shop/node_modules/x/b.js"), "Read.")
    await chat.send("look")
    first, second, third = chat.requests
    assert "cents" not in first.text and second.mentions("For the files in shop/", "cents", "Tax is apart.")
    assert extends(second, first) and extends(third, second)
    server.script(Reply(calls=[("delegate", {"task": "Read the blog."})]), reads("blog/c.md"), "It is x.", "Done.")
    await chat.send("delegate")
    assert chat.requests[-2].mentions("Be brief.")
    await chat.send(*filler(3), "/compact keep:0")
    await chat.resume()
    await chat.send("go on")
    assert [chat.last.text.count(each) for each in ("cents", "Be brief.", "stranger")] == [1, 0, 0]
    server.script(reads("shop/cart/a.py"), "Read.")
    await chat.send("/trust off", "again")
    assert "cents" not in chat.last.text and "shop/AGENTS.md is left out: this folder is not trusted" in chat.notices


async def test_imports_are_followed_within_their_limits_and_guards(chat, home, workspace, tmp_path):
    top = "@docs/1.md, `@quoted.md`, ask @alice. @.env @link.md @../outside.md @gone.md @long.md @huge.md @logo.png"
    write(workspace / "CLAUDE.md", top)
    for depth in range(1, 7):
        write(workspace / f"docs/{depth}.md", f"Depth {depth}. @{depth + 1}.md @1.md @../CLAUDE.md")
    for name in ("quoted.md", ".env", "../outside.md"):
        write(workspace / name, "never sent")
    (workspace / "link.md").symlink_to(tmp_path / "outside.md")
    write(workspace / "long.md", prose(3000))
    write(workspace / "huge.md", "x" * 200_001)
    write(workspace / "logo.png", b"\x89PNG\r\n\x1a\n" + bytes(200))
    write(home.config / "AGENTS.md", f"@{tmp_path}/mine.md @config.toml")
    write(home.config_file, "# never sent")
    write(tmp_path / "mine.md", "From my notes.")
    await chat.open("--trust")
    await chat.send("hello")
    assert [chat.last.text.count(f"Depth {depth}.") for depth in range(1, 7)] == [1, 1, 1, 1, 1, 0]
    assert chat.last.mentions("From my notes.") and "never sent" not in chat.last.text
    reasons = ["secrets", "@link.md", "@../outside.md", "does not exist", "only 5 deep", "200,000 characters", "binary"]
    reasons += ["long.md is left out: imported", "ctxchat's own settings"]
    assert [each for each in reasons if each not in chat.notices] == [] and "alice" not in chat.notices


async def test_a_command_file_that_cannot_be_used_says_why_under_its_full_name(chat, workspace):
    write(workspace / ".claude/commands/git/ship.md", "---\ndescription: Ship it\n---\n")
    await chat.open("--trust")
    await chat.send("/git:ship")
    assert "ship.md is left out: it has no instructions" in chat.errors and not chat.requests
