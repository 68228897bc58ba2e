"""A prompt as the argument, -s, --no-save and --quiet."""

import gc
import shutil
import subprocess
import sys
from contextlib import closing

import pytest

from ctxchat.cli.arguments import parse
from ctxchat.config.home import Home
from ctxchat.store.database import Database
from tests.harness import SUMMARY, filler
from tests.server import Fault, Reply

LOOK = Reply("Let me look.", calls=[("read_file", {"path": "notes.txt"})])


def files(home):
    """SQLite's -shm is shared memory, in which even a reader marks its place."""
    gc.collect()  # closes the connections of earlier calls, as their exit would
    found = (path for path in home.data.rglob("*") if not path.name.endswith("-shm"))
    return {path: path.is_file() and path.read_bytes() for path in found}


@pytest.mark.parametrize(
    ("words", "prompt"),
    [
        (["run the tests"], "run the tests"),
        (["what", "is", "-m", "run", "this?"], "what is this?"),
        (["-c", "--set", "a=b", "go on then"], "go on then"),
        (["--", "-1 is odd"], "-1 is odd"),
        (["这是什么"], "这是什么"),
    ],
)
def test_words_that_are_no_command_are_the_chats_prompt(words, prompt):
    arguments = parse(words)
    assert (arguments.command, " ".join(arguments.prompt)) == (None, prompt)


@pytest.mark.parametrize(
    ("words", "hint"),
    [
        (["sesions"], "`ctxchat sessions`"),
        (["exprot", "abc"], "`ctxchat export`"),
        (["-p", "hello"], 'ctxchat run "PROMPT"'),
        (["hello"], "ctxchat run hello"),
        (["what is this?"], "use `ctxchat run`"),
        (["--no-save", "what is this?"], "ctxchat run --no-save"),
        (["what is this?", "--schema", "x.json"], "ctxchat run --schema"),
    ],
)
def test_a_wrong_call_is_not_sent_to_a_model(shell, server, words, hint):
    done = shell(*shell.model(), *words)
    assert (done.status, server.count) == (2, 0) and hint in done.err


def test_a_system_prompt_stays_with_its_session_until_another_is_given(shell, server):
    shell.run("-s", "Speak French.", "one")
    shell.run("-c", "two")
    shell.run("-c", "--system", "Speak Dutch.", "three")
    shell.run("four")
    told = [(each.mentions("Speak French."), each.mentions("Speak Dutch.")) for each in server.requests]
    assert told == [(True, False), (True, False), (False, True), (False, False)]
    assert server.requests[0].messages[0]["content"].startswith("Speak French.")


def test_no_save_reads_a_session_and_changes_no_file(shell, server, home):
    shell.begin("the port is 8443")
    before = files(home)
    inputs = [*filler(8), "/compact", "/memory add I like tea", "/rename Other", "/model other", "/fork", "last"]
    done = shell.script(inputs, "--no-save", "-c", "-s", "Be brief.")
    assert done.status == 0, done.err
    assert server.requests[1].mentions("the port is 8443") and server.last_request.mentions(SUMMARY)
    server.script(Fault(400, "no thanks"))
    failed = shell.run("--no-save", "one-off")
    assert failed.status == 1 and "is saved" not in failed.err
    assert shell("run", "--no-save", "no model is chosen").status == 2
    assert files(home) == before
    shell.run("-c", "go on")
    assert shell.said() == ["the port is 8443", "go on"] and not server.last_request.mentions("tea")


def test_no_save_reads_the_journal_that_a_killed_program_left_and_leaves_it(shell, server, home, monkeypatch):
    killed = Home.under(home.data.with_name("killed"))
    with closing(Database(home.data)):
        shell.begin("the port is 8443")
        shutil.copytree(home.data, killed.data)
    monkeypatch.setenv("CTXCHAT_HOME", str(killed.data))
    before = files(killed)
    assert before[killed.data / "ctxchat.db-wal"]
    assert shell.run("--no-save", "-c", "which port?").status == 0
    assert server.last_request.mentions("the port is 8443") and files(killed) == before


def test_no_save_does_not_even_make_the_home(shell, home, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "nonexistent"))  # as for a container's user
    command = [sys.executable, "-m", "ctxchat", "run", *shell.model(), "--no-save", "hi"]
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=True)
    assert done.stdout == "Noted.\n" and not home.data.exists()


def test_quiet_prints_only_each_turns_final_answer(shell, server):
    shell.file("notes.txt", "the port is 8443")
    server.script(LOOK, "It is 8443.", "Yes.")
    assert shell.script(["which port?", "/pin 8443", "sure?"], "--quiet") == (0, "It is 8443.\nYes.\n", "")


def test_quiet_says_why_an_answer_is_missing_or_not_whole(shell, server):
    server.script(LOOK, Fault(400, "no thanks"), Reply("It is", finish="length"))
    failed, cut = shell.run("-q", "which port?"), shell.run("-q", "which port?")
    assert (failed.status, failed.out) == (1, "") and "no thanks" in failed.err
    assert cut.out == "It is\n" and "/continue" in cut.err
