"""The wheel, installed away from the checkout, does the main job."""

import json
import os
import subprocess
import sys
import sysconfig
from pathlib import Path

from tests.harness import SUMMARY, filler, summarise

ROOT = Path(__file__).parent.parent
THEMES = """
import ctxchat, pathlib
from ctxchat.tui import app, theme
styles = pathlib.Path(app.__file__).parent / app.ChatApp.CSS_PATH
print(ctxchat.__file__, styles.is_file(), theme.load_theme("light").dark)
"""


def test_the_wheel_chats_compacts_and_has_its_themes_prompts_and_samples(server, tmp_path, workspace):
    def run(*command):
        done = subprocess.run(command, cwd=workspace, stdin=subprocess.DEVNULL, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True)
    run(sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv")
    programs = tmp_path / "venv" / ("Scripts" if os.name == "nt" else "bin")
    python, ctxchat = programs / "python", programs / "ctxchat"
    run(sys.executable, "-m", "pip", "--python", python, "install", "--no-deps", "--no-index", *tmp_path.glob("*.whl"))
    # It borrows our dependencies, so that no network is needed. The checkout's own .pth file is not read from there.
    packages = Path(run(python, "-c", "import sysconfig; print(sysconfig.get_path('purelib'))").strip())
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))

    place, styled, dark = run(python, "-c", THEMES).rsplit(maxsplit=2)
    assert (Path(place).is_relative_to(packages), styled, dark) == (True, "True", "False")
    server.respond = summarise
    (workspace / "script").write_text("\n".join([*filler(5), "/compact", "hi"]))
    run(ctxchat, "run", "--script", "script", "-m", "openai/mock", "--api-base", server.url, "--window", "8192")
    assert server.last_request.mentions("You are a helpful assistant", SUMMARY)
    run(ctxchat, "config", "--init")
    assert "compaction" in {json.loads(line)["type"] for line in run(ctxchat, "demo", "--json").splitlines()}
