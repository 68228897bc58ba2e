import shlex
import subprocess
import sys

from ctxchat.core.entry import Result
from tests.harness import prose, reads
from tests.server import Reply

MODULES = 48
TASK = "Make the tests pass. Every scale function adds where it should multiply."
RUN_TESTS = f"{shlex.quote(sys.executable)} -B -S -m unittest"


def make_repository(folder):
    (folder / "shop").mkdir()
    tests = ["import unittest\nfrom importlib import import_module\n\nclass Scales(unittest.TestCase):\n"]
    for number in range(MODULES):
        code = f'"""{prose(250, number)}"""\n\n\ndef scale_{number}(value):\n    return value + {number + 3}\n'
        (folder / f"shop/part_{number}.py").write_text(code)
        call = f"import_module('shop.part_{number}').scale_{number}(10)"
        tests.append(f"    def test_{number}(self):\n        self.assertEqual({call}, {10 * (number + 3)})\n")
    (folder / "test_shop.py").write_text("".join(tests))
    git(folder, "init")
    git(folder, "add", ".")


def git(folder, *arguments):
    return subprocess.run(["git", *arguments], cwd=folder, capture_output=True, text=True, check=True).stdout


def call(name, **arguments):
    return Reply(calls=[(name, arguments)])


def steps():
    yield call("list_files")
    yield call("shell", command=RUN_TESTS)
    for number in range(MODULES):
        path = f"shop/part_{number}.py"
        yield call("search_files", pattern=rf"def scale_{number}\(")
        yield reads(path)
        yield call("edit_file", path=path, old="value + ", new="value * ")
        yield call("search_files", pattern="return", path=path)
        if number % 12 == 11:
            yield call("shell", command=RUN_TESTS)
    yield call("write_file", path="CHANGES.md", content="The scale functions multiply.\n")
    yield call("shell", command="git status --short")


async def test_a_job_of_200_steps_finishes_in_a_16k_window(chat, server, workspace):
    make_repository(workspace)
    await chat.open("--yes", window=16_384, limits__iterations=250)
    server.script(*steps(), "The tests pass.")
    await chat.send(TASK)

    results = chat.logged(Result)
    assert (chat.outcome, chat.errors, server.refused) == ("done", "", [])
    assert len(results) == 200 and all(result.success for result in results)
    assert chat.compactions and len(chat.cuts) > len(chat.compactions)
    assert all(request.mentions(TASK) for request in chat.requests)
    assert {"edit_file", "write_file", "shell"} <= set(chat.last.tools)

    runs = [result.text.splitlines()[-1] for result in results if result.name == "shell"][:-1]
    assert runs == [*(f"FAILED (failures={left})" for left in (48, 36, 24, 12)), "OK"]
    assert len(git(workspace, "diff", "--name-only").splitlines()) == MODULES
