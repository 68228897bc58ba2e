"""The reference git and filesystem servers, through the whole program. The first use installs them into the cache."""

import base64
import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from filelock import FileLock

from ctxchat.core.entry import Result
from tests.server import Reply
from tests.tools.processes import until

pytestmark = [pytest.mark.live, pytest.mark.timeout(600)]

CACHE = Path(__file__).parents[2] / ".cache" / "mcp"
PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="


def installed(program, *commands):
    CACHE.mkdir(parents=True, exist_ok=True)
    with FileLock(CACHE / "lock"):
        for command in () if program.exists() else commands:
            subprocess.run(command, check=True, stdin=subprocess.DEVNULL)
    return program


@pytest.fixture(scope="session")
def git_server():
    return installed(
        CACHE / "git/bin/mcp-server-git",
        [sys.executable, "-m", "venv", CACHE / "git"],
        [CACHE / "git/bin/python", "-m", "pip", "install", "-q", "mcp-server-git==2026.10.19"],
    )


@pytest.fixture(scope="session")
def filesystem_server():
    if not shutil.which("npm"):
        pytest.skip("npm is not on the PATH, and this test uses it to install the filesystem server")
    package = "@modelcontextprotocol/server-filesystem@2026.8.31"
    return installed(
        CACHE / "files/node_modules/.bin/mcp-server-filesystem",
        ["npm", "install", "--ignore-scripts", "--prefix", CACHE / "files", package],
    )


async def results(chat, server, home, table, *calls):
    home.config.mkdir(exist_ok=True)
    home.config_file.write_text("[mcp.s]\n" + "".join(f"{key} = {json.dumps(value)}\n" for key, value in table.items()))
    await chat.open("--yes", window=64_000)
    await until(chat.chat.toolbox.servers.tools)
    server.script(*(Reply(calls=[call]) for call in calls), "Done.")
    await chat.send("Go.")
    return [result.text for result in chat.logged(Result)]


async def test_git_works_in_the_workspace(git_server, chat, server, home, workspace):
    subprocess.run(["git", "init", "-q", workspace], check=True)
    (workspace / "ferry.txt").touch()
    table = {"command": str(git_server), "args": ["--repository", "{workspace}"], "cwd": "{workspace}"}
    (status,) = await results(chat, server, home, table, ("s__git_status", {"repo_path": "."}))
    assert "ferry.txt" in status


async def test_the_filesystem_server_gets_the_workspace_and_no_more(filesystem_server, chat, server, home, workspace):
    (workspace / "a.txt").write_text("The ferry leaves at noon.")
    (workspace / "a.png").write_bytes(base64.b64decode(PIXEL))
    text, image, settings = await results(
        chat,
        server,
        home,
        {"command": str(filesystem_server), "args": ["."]},
        ("s__read_text_file", {"path": "a.txt"}),
        ("s__read_media_file", {"path": "a.png"}),
        ("s__read_text_file", {"path": str(home.config_file)}),
    )
    assert text == "The ferry leaves at noon."
    assert "image/png" in image and PIXEL not in image
    assert "Access denied" in settings
