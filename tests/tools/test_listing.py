import os
import random
import shutil
import subprocess

import pytest

from tests.tools.desk import Desk


@pytest.fixture
def desk(workspace):
    return Desk(workspace)


async def test_files_and_folders_are_listed_by_their_workspace_paths(desk):
    assert "No files" in await desk.call("list_files")
    desk.write({"b": "", "src/a.py": "", ".git/HEAD": ""})
    os.mkfifo(desk.root / "pipe")
    assert await desk.call("list_files") == "b\nsrc/\nsrc/a.py"
    assert await desk.call("list_files", path="src") == "src/a.py"
    assert await desk.failure("list_files", path="missing") == "not_found"


@pytest.mark.parametrize(
    ("arguments", "found"),
    [
        ({"glob": "*.py"}, "a.py src/b.py src/deep/c.py"),
        ({"glob": "**/*"}, "a.py src/b.py src/d.md src/deep/c.py"),
        ({"glob": "./*.py"}, "a.py"),
        ({"glob": "src/*.{py,md}"}, "src/b.py src/d.md"),
        ({"glob": "src/**"}, "src/b.py src/d.md src/deep/c.py"),
        ({"glob": "deep/*", "path": "src"}, "src/deep/c.py"),
        ({"glob": "!*.py"}, "src/d.md"),
    ],
)
async def test_globs(desk, arguments, found):
    desk.write(dict.fromkeys(["a.py", "src/b.py", "src/deep/c.py", "src/d.md"], ""))
    assert await desk.files(**arguments) == found.split()


@pytest.mark.parametrize("glob", ["*a" * 30, "{a,b}" * 30, "a\\", "x" * 999], ids=len)
async def test_a_glob_that_is_broken_or_would_take_for_ever_is_refused(desk, glob):
    assert await desk.failure("list_files", glob=glob) == "bad_arguments"


async def test_a_long_list_keeps_the_top_and_says_that_it_is_cut(desk):
    desk.write({f"a/{number}": "" for number in range(600)} | {"z": ""})
    listed = (await desk.call("list_files")).split("\n")
    assert len(listed) == 501 and "z" in listed and "Narrow" in listed[-1]


async def test_what_git_ignores_is_left_out_unless_asked_for_by_name(desk):
    desk.write(dict.fromkeys(["a.log", "mine", "build/out", "src/keep.log", "src/b.log", "src/c"], "text"))
    desk.write({".gitignore": "\ufeff*.log\r\nbuild/\r\n", "src/.gitignore": "!keep.log", ".git/info/exclude": "mine"})
    assert await desk.files() == [".gitignore", "src/.gitignore", "src/c", "src/keep.log"]
    assert await Desk(desk.root / "src").files() == [".gitignore", "c", "keep.log"]
    assert await desk.files(path="build") == ["build/out"]
    assert await desk.call("search_files", pattern="text") == "src/c:1: text\nsrc/keep.log:1: text"
    assert await desk.call("read_file", path="a.log") == "text"


async def test_an_ignore_file_that_is_a_pipe_does_not_block(desk):
    desk.write({"a": ""})
    os.mkfifo(desk.root / ".gitignore")
    assert await desk.files() == ["a"]


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
async def test_random_ignore_rules_agree_with_git(desk):
    def git(*arguments):
        alone = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
        return subprocess.run(["git", *arguments], cwd=desk.root, env=alone, capture_output=True, text=True).stdout

    def rule():
        segments = rng.choices(["a", "b", "*", "**", "*.x", "c.?", "[ac]*", "d"], k=rng.choice([1, 1, 2, 3]))
        return rng.choice(["", "", "!"]) + rng.choice(["", "/"]) + "/".join(segments) + rng.choice(["", "", "/", " "])

    rng = random.Random(1)
    git("init")
    folders = ["", "a/", "b/", "a/a/", "a/b/", "b/a/", "a/b/a/"]
    desk.write({folder + name: "" for folder in folders for name in ("c.x", "d")})
    for _ in range(150):
        files = (".git/info/exclude", ".gitignore", "a/.gitignore")
        desk.write(rules := {name: "\n".join(rule() for _ in range(rng.randrange(4))) + "\n" for name in files})
        assert await desk.files() == sorted(git("ls-files", "--others", "--exclude-standard").split()), rules
