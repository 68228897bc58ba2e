"""What the real servers of the live tests have in common: installing one, running it, and its model."""

import shutil
import signal
import socket
import subprocess
import sys
import time
import urllib.request
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

import pytest

MODEL = "smol"
WINDOW = 2048
CACHES = (Path(__file__).parents[2] / ".cache").resolve()

_WEIGHTS = "HuggingFaceTB/SmolLM2-135M-Instruct"
_FILES = (
    "model.safetensors",
    "config.json",
    "generation_config.json",
    "tokenizer.json",
    "tokenizer_config.json",
    "special_tokens_map.json",
)
_START_LIMIT = 120


def install(package: str, program: Path) -> None:
    """The program lies in the `bin` folder of an environment of its own."""
    if program.exists():
        return
    if not shutil.which("micromamba"):
        pytest.skip(f"micromamba is not on the PATH, and the live tests use it to install {program.name}")
    run(
        "micromamba",
        "create",
        "-q",
        "-y",
        "-p",
        program.parents[1],
        "--override-channels",
        "-c",
        "conda-forge",
        package,
    )


def fetch_weights(folder: Path) -> None:
    from huggingface_hub import hf_hub_download

    for name in _FILES:
        hf_hub_download(_WEIGHTS, name, local_dir=folder)


def run(*command: str | Path, env: Mapping[str, str] | None = None) -> None:
    done = subprocess.run(command, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"{command[0]} {command[1]} failed:\n{done.stderr[-2000:]}")


def free_port() -> int:
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


@contextmanager
def running(command: Sequence[str | Path], env: Mapping[str, str], log: Path, ready: str) -> Iterator[None]:
    """Enters once the page at `ready` answers."""
    with log.open("w") as output:
        server = subprocess.Popen(command, env=env, stdin=subprocess.DEVNULL, stdout=output, stderr=output)
    try:
        if not _answers(server, ready):
            raise RuntimeError(f"{command[0]} did not start. See {log}.")
        yield
    finally:
        server.terminate()  # it stops the processes of its models on the way out
        try:
            server.wait(15)
        except subprocess.TimeoutExpired:
            server.kill()
            server.wait()


def serve_by_hand(server: AbstractContextManager[str], provider: str) -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with suppress(KeyboardInterrupt), server as address:
            print(address, flush=True)
            print(f"Try: ctxchat -m {provider}/{MODEL} --api-base {address}\nCtrl+C stops the server.", file=sys.stderr)
            signal.pause()
    except pytest.skip.Exception as obstacle:
        sys.exit(obstacle.msg)


def _answers(server: subprocess.Popen, url: str) -> bool:
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    deadline = time.monotonic() + _START_LIMIT
    while server.poll() is None and time.monotonic() < deadline:
        with suppress(OSError), direct.open(url, timeout=2):
            return True
        time.sleep(0.1)
    return False
