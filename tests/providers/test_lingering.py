"""The worker that stays warm between launches."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from ctxchat.providers.litellm import warm
from tests.server import StrictServer

pytestmark = pytest.mark.skipif(not warm.SUPPORTED, reason="a worker lingers only on Linux")


@pytest.fixture
def launch(home, server, workspace, tmp_path):
    """The output goes to pipes, so a process that kept one open would hang the test."""
    (packages := tmp_path / "more-packages").mkdir()

    def run(*words, linger=60, **variables):
        path = os.pathsep.join([str(packages), *filter(None, [os.environ.get("PYTHONPATH")])])
        environment = os.environ | {"CTXCHAT_WORKER__LINGER": str(linger), "PYTHONPATH": path} | variables
        words = words or ("run", "-m", "openai/mock", "--window", "8192", "hi")
        done = subprocess.run(
            [sys.executable, "-m", "ctxchat", *words],
            env={"OPENAI_API_BASE": server.url, "OPENAI_API_KEY": "sk-one"} | environment,
            cwd=workspace,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=100,
            check=True,
        )
        return done.stdout

    yield run
    warm.states(home.workers, stop=True)


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


def ends(pid):
    return any(not is_running(pid) or time.sleep(0.05) for _ in range(600))


def test_launches_share_it_and_leave_nothing_of_theirs_behind(launch, home, server, workspace):
    launch(OPENAI_API_KEY="sk-first-secret")
    ((pid, _, left),) = warm.states(home.workers)
    assert 0 < left <= 60
    with StrictServer() as proxy:
        proxy.window = 8192
        launch(
            OPENAI_API_KEY="sk-second", OPENAI_API_BASE="http://model.invalid/v1", HTTP_PROXY=proxy.origin, NO_PROXY=""
        )
        launch(OPENAI_API_KEY="sk-third")
        assert [each.headers["authorization"] for each in proxy.requests] == ["Bearer sk-second"]
    assert [each.headers["authorization"] for each in server.requests] == ["Bearer sk-first-secret", "Bearer sk-third"]
    assert [each.pid for each in warm.states(home.workers)] == [pid]

    process = Path(f"/proc/{pid}")
    assert b"sk-" not in (process / "environ").read_bytes()
    held = [str(each.readlink()) for each in (process / "cwd", *(process / "fd").iterdir())]
    assert not [each for each in held if each.startswith((str(workspace), "pipe:", "/dev/pts"))]
    assert home.workers.stat().st_mode & 0o077 == 0
    assert f"process {pid}" in launch("doctor") and f"process {pid}" in launch("worker")

    os.kill(pid, signal.SIGSTOP)
    try:
        assert launch() == "Noted.\n"
    finally:
        os.kill(pid, signal.SIGCONT)
    assert "Stopped" in launch("worker", "stop") and ends(pid)
    assert launch("worker") == "No worker is warm.\n"


def test_it_ends_when_a_package_is_installed_and_when_idle(launch, home, tmp_path):
    launch()
    ((pid, *_),) = warm.states(home.workers)
    (tmp_path / "more-packages" / "new.py").touch()
    assert ends(pid)
    launch(linger=2)
    ((other, *_),) = warm.states(home.workers)
    assert ends(other) and list(home.workers.iterdir()) == []


def test_where_none_can_start_a_launch_has_its_own(launch, home):
    home.data.mkdir()
    home.workers.write_text("in the way")
    assert launch() == "Noted.\n"
