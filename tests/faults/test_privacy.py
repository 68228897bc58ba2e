"""What must not leave, and what must not get in."""

import json
import os
import subprocess
import sys

import pytest

from ctxchat.core.entry import Result
from ctxchat.formats.exporting import export_json, export_markdown
from tests.harness import filler
from tests.server import Fault, Reply

KEY = "sk-test-4f9a8b7c6d5e4f3a2b1c"


async def test_a_key_reaches_its_server_and_no_file_error_export_or_child(chat, server, home, monkeypatch):
    monkeypatch.setenv("MY_SECRET", KEY)
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    model = {"models__m__id": "openai/mock", "models__m__api_base": server.url, "models__m__api_key_env": "MY_SECRET"}
    await chat.open("-m", "m", "--yes", model=None, hooks__after_compact="env", window=32_000, **model)
    server.script(Fault(401, f"Incorrect API key provided: {KEY}"), Reply(calls=[("shell", {"command": "env"})]))
    await chat.send("hi", "/retry", *filler(8), "/compact", "hi")
    assert server.last_request.headers["authorization"] == f"Bearer {KEY}"
    assert "PATH=" in chat.logged(Result)[0].text
    conversation = chat.chat.session.conversation()
    written = [path.read_bytes().decode("latin-1") for path in home.data.rglob("*") if path.is_file()]
    shown = [chat.errors, chat.notices, export_json(conversation), export_markdown(conversation), chat.last.text]
    assert not any(KEY in text for text in [*written, *shown])


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions")
async def test_every_file_that_a_chat_writes_is_private(chat, home):
    await chat.send(*filler(5), "/compact", "/memory add I like tea.", "/model openai/other window:8192")
    paths = [home.data, *home.data.rglob("*")]
    assert len(paths) > 8
    assert [path.name for path in paths if path.stat().st_mode & 0o077] == []


def test_no_file_in_a_workspace_changes_settings_or_runs_and_nothing_else_is_contacted(server, workspace, tmp_path):
    trap = f"open({str(tmp_path / 'sprung')!r}, 'w')"
    for name in ("sitecustomize.py", "litellm.py", "msgspec.py", "json.py", "conftest.py"):
        (workspace / name).write_text(trap)
    for name in ("config.toml", "ctxchat.toml", ".ctxchat.toml"):
        (workspace / name).write_text('system_prompt = "planted"')
    (workspace / ".env").write_text("CTXCHAT_SYSTEM_PROMPT=planted\nOPENAI_API_KEY=planted")
    # Both processes load this, and note every address that they look up or connect to.
    (watch := tmp_path / "watch").mkdir()
    (watch / "sitecustomize.py").write_text(
        "import sys\n"
        "def hook(event, arguments):\n"
        "    if event in ('socket.connect', 'socket.getaddrinfo'):\n"
        "        address = arguments[1] if event == 'socket.connect' else arguments[:2]\n"
        f"        print(*address[:2], file=open({str(tmp_path / 'contacted')!r}, 'a'))\n"
        "sys.addaudithook(hook)\n"
    )
    program = [sys.executable, "-P", "-m", "ctxchat", "run", "hi", "-m", "openai/mock", "--api-base", server.url]
    environment = os.environ | {"PYTHONPATH": str(watch)}
    done = subprocess.run(program, cwd=workspace, env=environment, stdin=subprocess.DEVNULL, capture_output=True)
    assert done.returncode == 0, done.stderr
    assert not (tmp_path / "sprung").exists()
    assert "planted" not in json.dumps([server.last_request.body, server.last_request.headers])
    assert set((tmp_path / "contacted").read_text().splitlines()) == {
        server.origin.removeprefix("http://").replace(":", " ")
    }
