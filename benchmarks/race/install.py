"""Installs each peer into a virtual environment of its own, under RACE_CACHE."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.race.peers import Peer

CACHE = Path(os.environ.get("RACE_CACHE") or Path(tempfile.gettempdir(), "ctxchat-race")).resolve()
ENCODINGS = CACHE / "encodings/litellm/litellm_core_utils/tokenizers"


def executable(peer: Peer) -> str | None:
    if peer.package:
        return shutil.which(CACHE / peer.name / "bin" / peer.name)
    found = shutil.which(os.environ.get("CTXCHAT_BIN") or Path(sys.executable).with_name(peer.name))
    return found and str(Path(found).absolute())


def install(peers: list[Peer]) -> int:
    tools = CACHE / "tools/bin"
    if not (tools / "uv").exists():
        subprocess.run([sys.executable, "-m", "venv", tools.parent], check=True)
        subprocess.run([tools / "python", "-m", "pip", "install", "-q", "uv"], check=True)
    # This interpreter where it fits, else one on PATH or under pyenv; none is downloaded.
    pyenv = Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv").glob("versions/3.1[2-9]*/bin")
    path = os.pathsep.join(map(str, [*sorted(pyenv), os.environ.get("PATH", os.defpath)]))
    env = os.environ | {"PATH": path, "UV_PYTHON_DOWNLOADS": "never"}

    def uv(*args: str | Path) -> bool:
        return subprocess.run([tools / "uv", "-q", *args], env=env, cwd=CACHE).returncode == 0

    # litellm's wheel carries the tiktoken encodings that the peers would otherwise download.
    ok = uv("pip", "install", "-p", tools / "python", "--no-deps", "--target", CACHE / "encodings", "litellm==1.81.10")
    for peer in peers:
        if peer.package:
            python = CACHE / peer.name / "bin/python"
            base = sys.executable if f"3.{sys.version_info.minor}" in peer.pythons else peer.pythons[0]
            done = python.exists() or uv("venv", "--clear", "-p", base, CACHE / peer.name)
            done = done and uv("pip", "install", "-p", python, "--compile-bytecode", peer.package)
            print(f"{peer.package}: {'installed' if done else 'FAILED'}")
            ok &= done
    return 0 if ok else 1
