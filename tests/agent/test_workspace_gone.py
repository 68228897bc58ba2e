"""A session whose folder has been removed."""

import shutil

import pytest

from tests.harness import Permitter
from tests.server import Reply

WRITE = Reply(calls=[("write_file", {"path": "new.txt", "content": "x"})])


@pytest.fixture
def other(shell, workspace, tmp_path, monkeypatch):
    shell.begin("hello")
    (tmp_path / "other").mkdir()
    monkeypatch.chdir(tmp_path / "other")
    shutil.rmtree(workspace)
    return tmp_path / "other"


def test_a_run_goes_on_without_file_tools_and_says_so(shell, server, workspace, other):
    server.script(WRITE, "Done.")
    done = shell.run("-c", "--yes", "Write it.", window=32_000)
    assert f"{workspace} no longer exists" in done.err
    assert not {"write_file", "shell", "read_file"} & {
        each["function"]["name"] for each in server.requests[-1].body["tools"]
    }
    assert list(other.iterdir()) == []
    server.script(WRITE, "Done.")
    assert "no longer exists" not in shell.run("-c", "--yes", "--workspace", other, "Again.", window=32_000).err
    assert (other / "new.txt").read_text() == "x"


@pytest.mark.parametrize("answer", [True, False])
async def test_the_user_is_asked_once_before_tools_work_elsewhere(
    chat, server, workspace, tmp_path, monkeypatch, answer
):
    (tmp_path / "other").mkdir()
    monkeypatch.chdir(tmp_path / "other")
    await chat.open("--yes", window=32_000)
    chat.chat.runtime.front.asker = user = Permitter(answer)
    shutil.rmtree(workspace)
    server.script(WRITE, "Done.")
    await chat.send("Write it.", "Thanks.")
    assert len(user.asked) == 1
    assert (tmp_path / "other" / "new.txt").exists() == answer
